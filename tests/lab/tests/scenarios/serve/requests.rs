//! Whose turn it is among requests by annotation, and what a node that waits is spared.

use jiff::Timestamp;

use super::drains::{bring_back, event_about};
use super::*;
use crate::policies::desk::Desk;

const WAITING: &str = "bailiff/waiting";

#[tokio::test]
async fn requests_wait_in_service_for_their_turn() {
    let lab = Lab::bare().await;
    configure(&lab, &[holding()]);
    lab.add_nodes(["stuck", "low", "high", "urgent", "fickle"]).await;
    let args = format!("{CONFIG} --force --max-out-of-service 2");
    let mut server = lab.serve(&args).ready().await;
    let witness = lab.node_witness().await;

    a_held_pod_gets_an_event(&lab).await;
    a_waiting_node_is_tainted_until_it_is_called_off(&lab).await;
    a_higher_priority_goes_first(&lab).await;
    // Only the nodes can tell a new server that two are out already.
    server.stop().await.assert_success();
    let mut server = lab.serve(&args).ready().await;
    drained_nodes_fill_the_cap_which_only_a_deadline_passes(&lab).await;

    assert_eq!(names(&witness.history().await.cordons()), ["stuck", "high", "urgent", "low"]);
    bring_back(&lab, "low").await;
    a_node_waits_for_its_window(&lab, &mut server).await;
}

#[tokio::test]
async fn flags_that_could_do_nothing_are_refused() {
    let desk = Desk::new();
    desk.write("pod.yaml", Value::from(pod("reboot")).to_string());
    let mistakes = [
        ("--until rebooted", "--run-pod"),
        ("--return-timeout 5m", "--run-pod"),
        ("--soak 1m", "--run-pod"),
        ("--max-failures 1", "--run-pod"),
        ("--run-pod pod.yaml --until replaced", "only a roll"),
        ("--max-out-of-service 0", "from 1 up"),
    ];

    for (flags, cause) in mistakes {
        desk.bailiff(&format!("serve --listen 127.0.0.1:0 {flags}")).await.assert_code(2).assert_says(cause);
    }
}

pub(super) fn names<'a>(sightings: &[&'a NodeSighting]) -> Vec<&'a str> {
    sightings.iter().map(|seen| seen.node.name()).collect()
}

/// A whole second, as the cluster's own times are.
pub(super) fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + seconds).unwrap()
}

/// A daily window of two hours for every node.
pub(super) fn window(opens: Timestamp) -> Value {
    let [start, end] = [opens, opens + secs(2 * 3600)].map(|time| time.strftime("%H:%M:%S").to_string());
    json!({"policy": "windows", "settings": {"windows": [{"start": start, "end": end}]}})
}

/// Waits until the node says that it waits, and steers new pods away. It must not be cordoned.
pub(super) async fn waits_in_service(lab: &Lab, node: &str, text: &str) {
    reaches(lab, node, "Queued", text).await;
    let found = wait_for(&format!("{node} is tainted"), async || {
        Some(lab.get(Kind::NODE, node).await).filter(|found| found.taint(WAITING).is_some())
    })
    .await;
    assert_eq!(found.taint(WAITING).unwrap()["effect"], "PreferNoSchedule");
    assert!(!found.is_cordoned(), "{node} is cordoned");
}

/// Requests a drain with one more annotation, in the same write.
async fn request_with(lab: &Lab, node: &str, key: &str, value: &str) {
    lab.patch(Kind::NODE, node, json!({"metadata": {"annotations": {REQUEST: "kernel update", key: value}}}))
        .await;
}

/// The node `stuck` then has the only place.
async fn a_held_pod_gets_an_event(lab: &Lab) {
    lab.create(namespace("shop")).await;
    let held = lab.deploy(pod("cart").namespace("shop").label("hold", "true").on("stuck")).await.remove(0);

    request_drain(lab, "stuck").await;

    let event = event_about(lab, "cart", "EvictionHeld", HELD).await;
    assert_eq!(event.namespace(), "shop");
    assert_eq!(event["involvedObject"]["uid"], held.uid());
}

async fn a_waiting_node_is_tainted_until_it_is_called_off(lab: &Lab) {
    request_drain(lab, "fickle").await;
    waits_in_service(lab, "fickle", "").await;

    bring_back(lab, "fickle").await;

    wait_until("its taint is off", async || lab.get(Kind::NODE, "fickle").await.taint(WAITING).is_none())
        .await;
}

async fn a_higher_priority_goes_first(lab: &Lab) {
    request_drain(lab, "low").await;
    waits_in_service(lab, "low", "").await;
    request_with(lab, "high", "bailiff/drain-priority", "10").await;
    waits_in_service(lab, "high", "").await;

    unlabel(lab, "shop/cart", "hold").await;

    drained(lab, "stuck").await;
    drained(lab, "high").await;
}

async fn drained_nodes_fill_the_cap_which_only_a_deadline_passes(lab: &Lab) {
    lab.deploy(pod("spot").on("urgent")).await;
    request_with(lab, "urgent", "bailiff/drain-deadline", &in_seconds(600).to_string()).await;
    drained(lab, "urgent").await;
    bring_back(lab, "urgent").await;
    assert_eq!(lab.get(Kind::NODE, "urgent").await.annotation("bailiff/drain-deadline"), None);
    waits_in_service(lab, "low", "").await;

    bring_back(lab, "stuck").await;

    drained(lab, "low").await;
}

async fn a_node_waits_for_its_window(lab: &Lab, server: &mut Serving<'_>) {
    let later = in_seconds(2 * 3600);
    swap(lab, server, &[window(later)]).await;
    let spared = place(lab, "early", pod("early")).await;
    let witness = lab.node_witness().await;

    request_drain(lab, "early").await;

    waits_in_service(lab, "early", &later.to_string()).await;
    assert_untouched(lab, &spared).await;

    let soon = in_seconds(3);
    swap(lab, server, &[window(soon)]).await;

    drained(lab, "early").await;
    let cordoned = witness.history().await.cordons()[0].time;
    assert!(cordoned >= soon, "cordoned at {cordoned}, but the window opened at {soon}");
}
