//! `bailiff status`, after real commands have left their marks.

use bailiff_lab::*;

const LOUD: &str = "spot\u{1b}[2J";

async fn status(lab: &Lab, user: User) -> Value {
    let lines = lab.bailiff("status -o json").user(user).await.assert_success().json_lines();
    let [line] = lines.as_slice() else { panic!("expected one line: {lines:#?}") };
    line.clone()
}

/// For each entry of a list, its values at these pointers.
fn columns(list: &Value, pointers: &[&str]) -> Value {
    let row = |entry: &Value| json!(pointers.iter().map(|at| entry.pointer(at)).collect::<Vec<_>>());
    list.as_array().unwrap().iter().map(row).collect()
}

#[tokio::test]
async fn status_shows_what_commands_have_left_and_only_reads() {
    let lab = Lab::bare().await;
    lab.add_nodes(["a", "b", "drained", "reopened"]).await;
    lab.bailiff("status").await.assert_success().assert_stdout("Found no unfinished roll");

    lab.bailiff("roll a b --name kernel --run false --until exit").await.assert_code(1);
    lab.bailiff("drain drained reopened").await.assert_success();
    lab.kubectl("uncordon reopened").await.assert_success();
    lab.create(node("asked").annotation("bailiff/drain", LOUD).annotation("bailiff/drain-priority", "7"))
        .await;
    lab.deploy(pod("stray").on("b").label("bailiff/action", "true")).await;

    lab.grant(User::Alice, &[("list", "nodes pods deployments statefulsets")]).await;
    let all = status(&lab, User::Alice).await;
    assert_eq!(json!([all["version"], all["event"], all["warnings"]]), json!([1, "status", []]));
    let rolls = columns(&all["rolls"], &["/name", "/state", "/waiting", "/failed", "/nodes/0/failure/code"]);
    assert_eq!(rolls, json!([["kernel", "stopped", 1, 1, "action-failed"]]), "{all:#}");
    assert_eq!(
        columns(&all["cordons"], &["/node", "/command"]),
        json!([["a", "roll"], ["drained", "drain"]])
    );
    let requests = columns(&all["requests"], &["/node", "/state", "/reason/message", "/priority"]);
    assert_eq!(requests, json!([["asked", null, LOUD, 7]]));
    let leftovers = columns(&all["leftovers"], &["/object/name", "/reason/code"]);
    assert_eq!(leftovers, json!([["reopened", "cordon-mark"], ["stray", "action-pod"]]));

    let text = lab.bailiff("status").user(User::Alice).await;
    text.assert_success().assert_stdout("Roll kernel").assert_stdout("It has stopped");
    text.assert_stdout(r"spot\u{1b}[2J").assert_never_says(LOUD);
    assert!(lab.writes(User::Alice).await.is_empty());

    what_may_not_be_read_is_named(&lab, &all).await;
    each_remedy_works(&lab, &all).await;
}

async fn what_may_not_be_read_is_named(lab: &Lab, all: &Value) {
    lab.bailiff("status").user(User::Bob).await.assert_code(1).assert_stderr("Node");

    lab.grant(User::Bob, &[("list", "nodes")]).await;
    let some = status(lab, User::Bob).await;
    assert_eq!(some["rolls"], all["rolls"]);
    assert_eq!(
        columns(&some["warnings"], &["/code"]),
        json!([["unreadable"], ["unreadable"], ["unreadable"]])
    );
    lab.bailiff("status").user(User::Bob).await.assert_success().assert_stderr("StatefulSet");
}

async fn each_remedy_works(lab: &Lab, all: &Value) {
    for leftover in all["leftovers"].as_array().unwrap() {
        let remedy = match leftover["reason"]["remedy"].as_str().unwrap().split_once(' ') {
            Some(("bailiff", args)) => lab.bailiff(args),
            Some(("kubectl", args)) => lab.kubectl(args),
            _ => panic!("expected a command in {leftover}"),
        };
        remedy.await.assert_success();
    }
    assert_eq!(status(lab, User::Alice).await["leftovers"], json!([]));
}
