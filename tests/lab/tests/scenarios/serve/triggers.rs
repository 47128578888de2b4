//! Drains that policies ask for.

use jiff::Timestamp;

use super::drains::{back_in_service, event_about};
use super::requests::{in_seconds, names};
use super::*;

const FAULT: &str = "KernelDeadlock";
/// Enough for a busy machine to end a fault before then.
const LASTING_SECONDS: u64 = 5;
const TRIGGERED: &str = "bailiff/triggered";

#[tokio::test]
async fn sick_nodes_are_drained_until_too_many_are() {
    let lab = Lab::bare().await;
    configure(&lab, &[on_fault("stay")]);
    let args = format!("{CONFIG} --force");
    let mut server = lab.serve(&args).ready().await;
    let witness = lab.node_witness().await;

    only_a_fault_that_lasts_drains_its_node(&lab).await;
    everything_names_the_policy_and_its_reason(&lab, &mut server).await;
    let spared = the_breaker_counts_drained_nodes(&lab, &mut server).await;

    let mark = lab.get(Kind::NODE, "lasting").await.mark(TRIGGERED);
    server.stop().await.assert_success();
    recover(&lab, "lasting").await;
    let mut server = lab.serve(&args).ready().await;

    // The new server keeps the node that has recovered, and still counts it.
    breaker_is(&mut server, 1.0).await;
    place(&lab, "later", pod("later")).await;
    drain(&lab, "later").await;
    assert_eq!(reaches(&lab, "lasting", "Drained", FAULT).await.mark(TRIGGERED), mark);
    assert_untouched(&lab, &spared).await;

    a_node_that_stays_is_put_back_by_an_uncordon(&lab, &mut server).await;
    a_node_that_may_return_does_so_when_its_fault_clears(&lab, &mut server).await;
    let history = witness.history().await;
    assert_eq!(names(&history.cordons()), ["lasting", "second", "later", "third"]);
    assert_eq!(names(&history.uncordons()), ["lasting", "second"]);
}

#[tokio::test]
async fn a_rule_can_be_tried_out_and_a_notice_passes_routine_work() {
    let lab = Lab::bare().await;
    for (name, version) in [("old", "v1.33.4"), ("current", "v1.34.1"), ("asked", "v1.34.1")] {
        lab.create(node(name).merge(json!({"status": {"nodeInfo": {"kubeletVersion": version}}}))).await;
    }
    let when = "semver(node.status.nodeInfo.kubeletVersion, true).minor() < 34";
    let rule = json!({"name": "old-kubelet", "when": when, "action": "drain", "maxNodes": 3});
    configure(&lab, &[json!({"policy": "cel", "settings": {"nodeRules": [rule]}})]);

    report_only_leaves_the_node_alone(&lab).await;

    let mut server = lab.serve(&format!("{CONFIG} --force")).ready().await;
    drained(&lab, "old").await;
    reaches(&lab, "old", "Drained", "(asked for by cel: ").await;
    assert!(writes_to(&lab, "current").await.is_empty());

    a_spot_notice_passes_a_drain_that_is_stuck(&lab, &mut server).await;
}

pub(super) fn triggers(settings: Value) -> Value {
    json!({"policy": "triggers", "settings": settings})
}

pub(super) fn on_fault(when_cleared: &str) -> Value {
    let fault = json!({"type": FAULT, "status": "True", "forSeconds": LASTING_SECONDS});
    triggers(json!({"conditions": [fault], "maxNodes": 2, "whenCleared": when_cleared}))
}

/// Writes a condition as node-problem-detector does, beside the others.
pub(super) async fn set_condition(lab: &Lab, node: &str, r#type: &str, status: &str, since: Timestamp) {
    let condition = json!({"type": r#type, "status": status, "reason": r#type, "lastTransitionTime": since});
    let patch = json!({"status": {"conditions": [condition]}}).to_string();
    lab.kubectl(&format!("patch node {node} --subresource status -p")).arg(patch).await.assert_success();
}

/// The fault has lasted long enough already.
pub(super) async fn fall_sick(lab: &Lab, node: &str) {
    set_condition(lab, node, FAULT, "True", in_seconds(-60)).await;
}

async fn recover(lab: &Lab, node: &str) {
    set_condition(lab, node, FAULT, "False", in_seconds(0)).await;
}

async fn writes_to(lab: &Lab, node: &str) -> Vec<AuditEntry> {
    let mut writes = lab.writes(User::Bailiff).await;
    writes.retain(|write| write.resource == "nodes" && write.name == node);
    writes
}

async fn breaker_is(server: &mut Serving<'_>, open: f64) {
    wait_until(&format!("the breaker shows {open}"), async || {
        server.metric("bailiff_breaker_open", &[("policy", "triggers")]).await == open
    })
    .await;
}

async fn only_a_fault_that_lasts_drains_its_node(lab: &Lab) {
    let spared = place(lab, "passing", pod("passing")).await;
    place(lab, "lasting", pod("lasting")).await;
    let since = in_seconds(1);

    set_condition(lab, "passing", FAULT, "True", since).await;
    set_condition(lab, "lasting", FAULT, "True", since).await;
    recover(lab, "passing").await;

    drained(lab, "lasting").await;
    let first = writes_to(lab, "lasting").await[0].time;
    assert!(first >= since + secs(LASTING_SECONDS), "it was sick from {since}, and taken at {first}");
    assert!(writes_to(lab, "passing").await.is_empty());
    assert_untouched(lab, &spared).await;
}

async fn everything_names_the_policy_and_its_reason(lab: &Lab, server: &mut Serving<'_>) {
    let cause = format!("has the condition {FAULT}=True");
    reaches(lab, "lasting", "Drained", "(asked for by triggers: ").await;
    reaches(lab, "lasting", "Drained", &cause).await;
    let event = event_about(lab, "lasting", "DrainTriggered", &cause).await;
    assert!(event["message"].to_string().contains("triggers"), "{}", *event);

    lab.bailiff("status").await.assert_success().assert_stdout("triggers").assert_stdout(&cause);
    let status = lab.bailiff("status -o json").await.assert_success().json_lines().remove(0);
    let request = &status["requests"][0];
    let (reason, expected) = (&request["reason"], ["lasting", "drained", "triggers", "node-condition"]);
    assert_eq!(
        [&request["node"], &request["state"], &reason["policy"], &reason["code"]].map(Value::clone),
        expected
    );

    let labels = [("policy", "triggers"), ("reason", "node-condition"), ("state", "drained")];
    assert_eq!(server.metric("bailiff_triggered_nodes", &labels).await, 1.0);
}

/// Returns the pod of the node `third`, which is sick and stays in service.
async fn the_breaker_counts_drained_nodes(lab: &Lab, server: &mut Serving<'_>) -> Object {
    lab.add_nodes(["second"]).await;
    let spared = place(lab, "third", pod("third")).await;
    fall_sick(lab, "second").await;
    drained(lab, "second").await;
    breaker_is(server, 0.0).await;

    fall_sick(lab, "third").await;

    assert_eq!(event_about(lab, "third", "DrainWithheld", "maxNodes").await["type"], "Warning");
    breaker_is(server, 1.0).await;
    assert!(writes_to(lab, "third").await.is_empty());
    spared
}

/// That makes room, so the breaker closes.
async fn a_node_that_stays_is_put_back_by_an_uncordon(lab: &Lab, server: &mut Serving<'_>) {
    lab.kubectl("uncordon lasting").await.assert_success();

    assert_eq!(reaches(lab, "third", "Drained", FAULT).await.mark(TRIGGERED)["policy"], "triggers");
    breaker_is(server, 0.0).await;
    is_forgotten(lab, "lasting").await;
}

async fn a_node_that_may_return_does_so_when_its_fault_clears(lab: &Lab, server: &mut Serving<'_>) {
    swap(lab, server, &[on_fault("return")]).await;

    recover(lab, "second").await;

    back_in_service(lab, "second").await;
    is_forgotten(lab, "second").await;
}

async fn is_forgotten(lab: &Lab, node: &str) {
    let what = format!("{node} is no longer marked as triggered");
    wait_until(&what, async || lab.get(Kind::NODE, node).await.mark(TRIGGERED).is_null()).await;
}

async fn report_only_leaves_the_node_alone(lab: &Lab) {
    let spared = lab.deploy(pod("old").on("old")).await.remove(0);

    let mut server = lab.serve(&format!("{CONFIG} --force --report-only")).ready().await;

    event_about(lab, "old", "DrainReported", "cel").await;
    server.wait_for_event("warning", |event| event["reason"]["code"] == "would-drain").await;
    // An annotation still drains, which also gives a drain that should not be the time to show itself.
    drain(lab, "asked").await;
    let labels = [("policy", "cel"), ("reason", "old-kubelet"), ("state", "reported")];
    assert_eq!(server.metric("bailiff_triggered_nodes", &labels).await, 1.0);
    server.stop().await.assert_success();
    assert!(writes_to(lab, "old").await.is_empty());
    assert_untouched(lab, &spared).await;
}

async fn a_spot_notice_passes_a_drain_that_is_stuck(lab: &Lab, server: &mut Serving<'_>) {
    swap(lab, server, &[holding(), triggers(json!({"presets": ["aws-node-termination-handler"]}))]).await;
    let held = drain_half_way(lab, "routine").await;
    place(lab, "spot", pod("spot")).await;

    lab.kubectl("taint node spot aws-node-termination-handler/spot-itn=1:NoSchedule").await.assert_success();

    drained(lab, "spot").await;
    assert!(lab.get(Kind::NODE, "spot").await.mark(TRIGGERED)["deadline"].is_string());
    reaches(lab, "routine", "Draining", HELD).await;
    assert_untouched(lab, &held).await;
}
