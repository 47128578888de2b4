//! Whose cordon it is, and what a drain leaves on the node.

use super::*;

const MARK: &str = "bailiff/cordoned";

/// rancher/system-upgrade-controller#341: automation uncordoned a node that a person had cordoned.
#[tokio::test]
async fn bailiff_undoes_only_its_own_cordon() {
    let lab = Lab::bare().await;
    a_drains_cordon_is_marked_and_can_be_undone(&lab).await;
    an_earlier_cordon_stays(&lab).await;
    a_later_cordon_does_not_inherit_the_mark(&lab).await;
    a_known_blocker_leaves_the_node_untouched(&lab).await;
    a_failure_undoes_only_the_cordons_that_it_should(&lab).await;
}

#[tokio::test]
async fn an_uncordon_stops_the_drain_and_the_node_tells_the_story() {
    let lab = Lab::bare().await;
    let held = place(&lab, "held").await;
    guard(&lab, "held").await;
    let mut run = drain(&lab, "held-node --force").spawn();
    told(&mut run, "held", "budget-never-opens", &[]).await;

    lab.kubectl("uncordon held-node").await.assert_success();

    run.wait().await.assert_code(3).assert_reason("held-node", "uncordoned", &[]);
    assert!(!is_cordoned(&lab, "held-node").await);
    assert!(lab.is_untouched(&held).await);
    assert_eq!(node_event(&lab, "held-node", "DrainStarted").await["type"], "Normal");
    let failure = node_event(&lab, "held-node", "DrainFailed").await;
    assert_eq!(failure["type"], "Warning");
    assert!(failure["message"].to_string().contains("uncordoned"));

    lab.set_budget_status("held", 2, 1).await;
    drain(&lab, "held-node --force").await.assert_success();
    assert_eq!(node_event(&lab, "held-node", "Drained").await["type"], "Normal");
    lab.kubectl("describe node held-node").await.assert_success().assert_stdout("DrainStarted");
}

async fn node_event(lab: &Lab, name: &str, reason: &str) -> Object {
    wait_for(&format!("node {name} has the Event {reason}"), async || {
        lab.list(Kind::EVENT, "").await.into_iter().find(|event| {
            let about = &event["involvedObject"];
            about["kind"] == "Node" && about["name"] == name && event["reason"] == reason
        })
    })
    .await
}

/// Null if the node has none.
async fn mark(lab: &Lab, name: &str) -> Value {
    let stored = lab.get(Kind::NODE, name).await;
    serde_json::from_str(stored.annotation(MARK).unwrap_or("null")).expect("a mark is JSON")
}

async fn assert_is_not_ours(lab: &Lab, name: &str) {
    let output = lab.bailiff(&format!("uncordon {name} --if-ours")).await;
    output.assert_success().assert_stdout(&format!("node/{name} left cordoned"));
    assert!(is_cordoned(lab, name).await);
}

async fn a_drains_cordon_is_marked_and_can_be_undone(lab: &Lab) {
    lab.add_nodes(["ours"]).await;

    drain(lab, "ours").await.assert_success();

    let first = mark(lab, "ours").await;
    assert_eq!(first["command"], "drain");
    assert_eq!(first["wasCordoned"], false);
    assert!(first["by"].as_str().is_some_and(|by| !by.is_empty()) && first["at"].is_string(), "{first}");
    // One write, so that no crash can leave a cordon without its mark.
    let cordon = writes_to(lab, "ours").await.remove(0);
    assert_eq!(cordon.body["spec"]["unschedulable"], true);
    assert!(cordon.body["metadata"]["annotations"][MARK].is_string());

    drain(lab, "ours").await.assert_success().assert_state("ours", "already-cordoned");
    assert_eq!(mark(lab, "ours").await, first, "a second run must not disown the first one's cordon");

    lab.bailiff("uncordon ours --if-ours").await.assert_success().assert_stdout("node/ours uncordoned");
    assert!(!is_cordoned(lab, "ours").await);
    assert!(mark(lab, "ours").await.is_null());
}

async fn an_earlier_cordon_stays(lab: &Lab) {
    lab.add_nodes(["by-kubectl", "by-bailiff"]).await;
    lab.kubectl("cordon by-kubectl").await.assert_success();
    lab.bailiff("cordon by-bailiff").await.assert_success();

    for name in ["by-kubectl", "by-bailiff"] {
        drain(lab, name).await.assert_success().assert_state(name, "already-cordoned");
        assert_is_not_ours(lab, name).await;
    }

    assert_eq!(mark(lab, "by-kubectl").await["wasCordoned"], true);
    lab.bailiff("uncordon by-kubectl").await.assert_success();
    assert!(!is_cordoned(lab, "by-kubectl").await);
}

/// `kubectl uncordon` leaves the mark behind.
async fn a_later_cordon_does_not_inherit_the_mark(lab: &Lab) {
    lab.add_nodes(["reused"]).await;
    drain(lab, "reused").await.assert_success();
    lab.kubectl("uncordon reused").await.assert_success();
    lab.kubectl("cordon reused").await.assert_success();

    assert_is_not_ours(lab, "reused").await;

    drain(lab, "reused").await.assert_success();
    assert_eq!(mark(lab, "reused").await["wasCordoned"], true);
    assert_is_not_ours(lab, "reused").await;
}

async fn a_known_blocker_leaves_the_node_untouched(lab: &Lab) {
    place_as(lab, "blocker", Workload::empty_dir).await;
    lab.deploy(pod("bystander").on("blocker-node")).await;
    let writes_before = lab.writes(User::Bailiff).await.len();

    drain(lab, "blocker-node --force").await.assert_code(3);

    assert_eq!(lab.writes(User::Bailiff).await.len(), writes_before);
}

async fn a_failure_undoes_only_the_cordons_that_it_should(lab: &Lab) {
    for name in ["undone", "theirs", "default"] {
        place(lab, name).await;
        guard(lab, name).await;
    }
    lab.add_nodes(["done"]).await;
    lab.set_cordoned("theirs-node", true).await;
    let flags = "--force --timeout 15s --max-nodes 3";

    let (undoing, plain) = tokio::join!(
        drain(lab, &format!("undone-node theirs-node done {flags} --uncordon-on-failure")).spawn().wait(),
        drain(lab, &format!("default-node {flags}")).spawn().wait(),
    );

    undoing.assert_code(4).assert_state("undone-node", "uncordoned").assert_state("done", "drained");
    plain.assert_code(4);
    assert!(!is_cordoned(lab, "undone-node").await);
    assert!(mark(lab, "undone-node").await.is_null());
    for name in ["theirs-node", "done", "default-node"] {
        assert!(is_cordoned(lab, name).await, "{name} was uncordoned");
    }
}
