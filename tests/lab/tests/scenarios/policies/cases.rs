//! `policy test`, for cases about nodes.

use super::desk::{Desk, Ran, released_base};
use super::*;

/// Ten minutes, and one minute, before the time of a case.
const LONG_AGO: &str = "2026-01-14T11:50:00Z";
const LATELY: &str = "2026-01-14T11:59:00Z";

async fn test(desk: &Desk, policy: &str, mut case: Value, nodes: &[Node]) -> Ran {
    (case["apiVersion"], case["kind"]) = (json!("bailiff/v1"), json!("Case"));
    let documents = std::iter::once(case).chain(nodes.iter().cloned().map(Value::from));
    desk.write("case.yaml", documents.map(|it| it.to_string()).collect::<Vec<_>>().join("\n---\n"));
    desk.bailiff(&format!("policy test case.yaml --policy {policy}")).await
}

fn deadlocked(name: &str, since: &str) -> Node {
    let condition = json!({"type": "KernelDeadlock", "status": "True", "lastTransitionTime": since});
    node(name).merge(json!({"status": {"conditions": [condition]}}))
}

#[tokio::test]
async fn a_roll_s_case_has_stages_decisions_and_an_order_under_any_base() {
    let desk = Desk::new();
    desk.write("old.wasm", released_base());
    let nodes = [node("a"), node("b"), node("c"), node("other").cordoned()];
    let case = |flags: &str, now: &str, order: Value| {
        json!({
            "command": format!("roll a b c --run false --until exit {flags}"),
            "now": now,
            "settings": {"windows": [{"start": "22:00", "end": "04:00"}]},
            "nodes": {"a": {"stage": "acting"}},
            "order": order,
            "expect": {"node/a": {"selection": {"stage": "acting"}}, "node/other": {"selection": {"stage": "aside"}}},
        })
    };

    for flags in ["", "--base old.wasm"] {
        let mut closed = case(flags, "2026-01-14T12:00:00Z", json!([]));
        closed["expect"]["node/b"] = json!({
            "selection": {"decision": "wait", "policy": "windows", "until": "2026-01-14T22:00:00Z"},
            "drain": {"decision": "done"},
        });
        test(&desk, "windows", closed, &nodes).await.assert_code(0).assert_says("windows selection: fuel");
        let open = case(flags, "2026-01-14T23:00:00Z", json!(["b", "c"]));
        test(&desk, "windows", open, &nodes).await.assert_code(0);
    }

    let wrong = case("", "2026-01-14T23:00:00Z", json!(["c", "b"]));
    test(&desk, "windows", wrong, &nodes)
        .await
        .assert_code(1)
        .assert_says("order: expected [c, b], got [b, c]");

    // A slip must not leave a node at another stage than was meant.
    for (key, slip, words) in [
        ("nodes", json!({"z": {"stage": "acting"}}), "nodes.z"),
        ("nodes", json!({"a": {"stage": "akting"}}), "akting"),
        ("nodes", json!({"a": {"stage": "drained"}}), "only serve"),
        ("command", json!("drain a"), "only for the commands roll and serve"),
    ] {
        let mut slipped = case("", "2026-01-14T23:00:00Z", json!(["b", "c"]));
        slipped[key] = slip;
        test(&desk, "windows", slipped, &nodes).await.assert_code(1).assert_says(words);
    }
}

#[tokio::test]
async fn a_server_s_case_has_asks_and_requests() {
    let desk = Desk::new();
    let nodes = [
        deadlocked("sick", LONG_AGO),
        deadlocked("queasy", LATELY),
        node("routine").annotation("bailiff/drain", "upgrade"),
        node("spot").annotation("bailiff/drain", "notice").annotation("bailiff/drain-priority", "10"),
    ];
    let trigger = json!({"type": "KernelDeadlock", "status": "True", "forSeconds": 300});
    let mut case = json!({
        "command": "serve",
        "settings": {"conditions": [trigger], "maxNodes": "50%"},
        "order": ["spot", "routine"],
        "expect": {
            "node/sick": {"selection": {"stage": "idle", "ask": {"policy": "triggers", "withheld": false}}},
            "node/queasy": {"selection": {"ask": null, "until": "2026-01-14T12:04:00Z"}},
        },
    });
    test(&desk, "triggers", case.clone(), &nodes).await.assert_code(0);

    // The one node that it may take is out already.
    let nodes = [deadlocked("sick", LONG_AGO), deadlocked("first", LONG_AGO), node("a"), node("b")];
    case["settings"]["maxNodes"] = json!("25%");
    case["nodes"] = json!({"first": {"stage": "drained", "askedBy": "triggers"}});
    case["order"] = json!([]);
    case["expect"] = json!({
        "node/first": {"selection": {"stage": "drained", "ask": {"withheld": false}}},
        "node/sick": {"selection": {"ask": {"withheld": true}}},
    });
    test(&desk, "triggers", case.clone(), &nodes).await.assert_code(0);

    case["expect"]["node/sick"]["selection"]["ask"] = Value::Null;
    test(&desk, "triggers", case, &nodes).await.assert_code(1).assert_says("ask: expected nothing, got");
}
