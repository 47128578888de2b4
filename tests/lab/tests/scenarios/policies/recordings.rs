//! `--record` and `policy replay`.

use std::fs;

use super::desk::{Desk, Ran, released_base};
use super::*;

const SECRET: &str = "made-up-secret";

#[tokio::test]
async fn a_recorded_drain_replays_without_its_cluster() {
    let recording = record_a_drain().await;
    assert!(recording.contains("DATABASE_PASSWORD"), "the pod's JSON is not in the recording at all");
    assert!(!recording.contains(SECRET), "the recording holds a secret:\n{recording}");

    let desk = Desk::new();
    desk.write("drain.jsonl", &recording);
    let calls = recording.lines().count() - 1;
    the_same_policies_change_nothing(&desk, calls).await;
    another_policy_shows_what_it_would_change(&desk).await;
    a_difference_fails_only_on_request(&desk).await;
    what_was_not_recorded_gets_a_warning(&desk).await;
    damage_is_reported_by_its_line(&desk, &recording).await;
    a_cut_off_last_line_is_left_out(&desk, &recording).await;
}

#[tokio::test]
async fn a_roll_under_a_released_base_is_recorded_and_replays_its_selection() {
    let lab = Lab::bare().await;
    lab.add_nodes(["a", "b"]).await;
    lab.write_file("old.wasm", released_base());
    let roll = "roll a b --name first --run true --until exit --base old.wasm --record roll.jsonl";
    lab.bailiff(roll).timeout(PATIENCE).await.assert_success();
    for node in lab.list(Kind::NODE, "").await {
        assert!(
            node.annotation("bailiff/rolled").is_some() && !node.is_cordoned(),
            "{node:?} was not rolled"
        );
    }

    let desk = Desk::new();
    desk.write("old.wasm", released_base());
    desk.write("roll.jsonl", fs::read(lab.folder().join("roll.jsonl")).unwrap());
    replay(&desk, "roll.jsonl --exit-code").await.assert_code(0);

    let freeze = json!({"name": "always", "start": "2000-01-01", "end": "2999-01-01"});
    let windows = json!({"policy": "windows", "settings": {"freezes": [freeze]}});
    desk.write("frozen.yaml", json!({"version": 1, "policies": [windows]}).to_string());
    let frozen = desk.bailiff("policy replay roll.jsonl --base old.wasm --config frozen.yaml").await;
    frozen.assert_code(0).assert_says("node/b selection: start -> wait").assert_says("[windows]");
}

#[tokio::test]
async fn a_mistyped_command_leaves_no_recording_in_the_way_of_the_corrected_one() {
    let desk = Desk::new();
    desk.write("shop.yaml", include_str!("../../../../../host/examples/shop.yaml"));
    let flags = "--ignore-daemonsets --record plan.jsonl";
    for (mistyped, cause) in [("node-1 -f shpo.yaml", "shpo.yaml"), ("node-9 -f shop.yaml", "node-9")] {
        desk.bailiff(&format!("plan {mistyped} {flags}")).await.assert_code(1).assert_says(cause);
        assert!(!desk.path("plan.jsonl").exists(), "plan {mistyped} has left a recording");
    }

    desk.bailiff(&format!("plan node-1 -f shop.yaml {flags}")).await.assert_code(0);
    replay(&desk, "plan.jsonl --exit-code").await.assert_code(0);
}

async fn record_a_drain() -> String {
    let lab = Lab::bare().await;
    let container = json!({
        "name": "client",
        "image": "client",
        "command": ["login", SECRET],
        "args": [SECRET],
        "env": [{"name": "DATABASE_PASSWORD", "value": SECRET}],
    });
    let web = pod("web")
        .annotation("owner", "Zo\u{eb}")
        .annotation("kubectl.kubernetes.io/last-applied-configuration", &container.to_string())
        .merge_pod(json!({"spec": {"containers": [container]}}));
    place(&lab, "a", web).await;
    lab.deploy(pod("batch").on("a").annotation("karpenter.sh/do-not-disrupt", "true")).await;
    // It asks for each pod's JSON, which is where secrets would be.
    let rule = json!({"name": "never", "when": "pod.metadata.name == 'nobody'", "action": "hold"});
    configure(&lab, "cel.yaml", "cel", json!({"rules": [rule]}));

    let earlier = lab.write_file("earlier.jsonl", "an earlier recording");
    drain(&lab, "a --force --record earlier.jsonl").await.assert_code(1).assert_stderr("earlier.jsonl");
    assert_eq!(fs::read_to_string(earlier).unwrap(), "an earlier recording");
    assert!(lab.writes(User::Bailiff).await.is_empty());

    drain(&lab, "a --force --config cel.yaml --record drain.jsonl").await.assert_success();
    assert_empty(&lab, "a").await;
    fs::read_to_string(lab.folder().join("drain.jsonl")).unwrap()
}

async fn replay(desk: &Desk, args: &str) -> Ran {
    desk.bailiff(&format!("policy replay {args} -o json")).await
}

fn events(ran: &Ran, kind: &str) -> Vec<Value> {
    ran.assert_code(0).json_lines().into_iter().filter(|event| event["event"] == kind).collect()
}

async fn the_same_policies_change_nothing(desk: &Desk, calls: usize) {
    let lines = replay(desk, "drain.jsonl").await.assert_code(0).json_lines();
    let [summary] = lines.as_slice() else { panic!("expected only a summary: {lines:#?}") };
    assert_eq!(summary["calls"], calls);
    assert_eq!(summary["changes"], 0);
    assert!(summary["verdicts"].as_u64() >= Some(4), "each pod has a drain and an eviction verdict");

    // As Windows saves it.
    let text =
        format!("\u{feff}{}", fs::read_to_string(desk.path("drain.jsonl")).unwrap().replace('\n', "\r\n"));
    for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        desk.write("saved.jsonl", bytes);
        assert_eq!(replay(desk, "saved.jsonl").await.assert_code(0).json_lines(), lines);
    }

    // Named again, a policy keeps its recorded settings.
    assert_eq!(replay(desk, "drain.jsonl --policy cel").await.assert_code(0).json_lines(), lines);
}

async fn another_policy_shows_what_it_would_change(desk: &Desk) {
    let differences = events(&replay(desk, "drain.jsonl --policy annotations").await, "difference");
    assert!(!differences.is_empty());
    for difference in &differences {
        let (before, after) = (&difference["recorded"], &difference["replayed"]);
        let seen = json!([after["object"]["name"], before["decision"], after["decision"], after["code"]]);
        assert_eq!(seen, json!(["batch", "allow", "hold", "do-not-disrupt"]));
    }
    let text = desk.bailiff("policy replay drain.jsonl --policy annotations").await;
    text.assert_code(0).assert_says("pod/batch eviction: allow -> hold").assert_says("[annotations]");
}

async fn a_difference_fails_only_on_request(desk: &Desk) {
    replay(desk, "drain.jsonl --exit-code").await.assert_code(0);
    let lenient = replay(desk, "drain.jsonl --policy annotations").await;
    let strict = replay(desk, "drain.jsonl --policy annotations --exit-code").await;
    assert_eq!(strict.assert_code(1).json_lines(), lenient.assert_code(0).json_lines());
}

async fn what_was_not_recorded_gets_a_warning(desk: &Desk) {
    let warnings = events(&replay(desk, "drain.jsonl --policy pace").await, "warning");
    assert!(warnings.iter().any(|warning| warning["reason"]["code"] == "not-recorded"), "{warnings:?}");
}

async fn damage_is_reported_by_its_line(desk: &Desk, recording: &str) {
    let mut lines: Vec<_> = recording.lines().collect();
    lines[1] = &lines[1][..10];
    desk.write("damaged.jsonl", lines.join("\n"));
    replay(desk, "damaged.jsonl").await.assert_code(1).assert_says("damaged.jsonl").assert_says("line 2");

    desk.write("other.jsonl", "{}\n");
    replay(desk, "other.jsonl").await.assert_code(1).assert_says("not a recording");
}

/// A full disk cuts a file at any byte, even inside a character.
async fn a_cut_off_last_line_is_left_out(desk: &Desk, recording: &str) {
    let inside_a_character = recording.rfind('\u{eb}').expect("the annotation is recorded") + 1;
    for length in [recording.len() - 10, inside_a_character] {
        let kept = &recording.as_bytes()[..length];
        desk.write("cut.jsonl", kept);
        let ran = replay(desk, "cut.jsonl").await;
        ran.assert_says("cut-short");
        let summary = events(&ran, "replayed").remove(0);
        let whole_lines = kept.iter().filter(|&&byte| byte == b'\n').count();
        assert_eq!(summary["calls"], whole_lines - 1);
        assert_eq!(summary["changes"], 0);
    }
}
