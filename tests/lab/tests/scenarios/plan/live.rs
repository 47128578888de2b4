//! Plans of a live cluster. A case is a function with nodes and pods of its own, and they share a lab.

use super::answer::{mentions, name_of};
use super::*;

#[tokio::test]
async fn a_plan_says_how_a_live_drain_would_end_and_writes_nothing() {
    let lab = Lab::start().await;
    lab.add_nodes(["spare"]).await;
    with_no_room_one_pod_goes_and_two_are_blocked(&lab).await;
    a_pinned_volume_leaves_its_pod_pending(&lab).await;
    the_timeline_has_the_grace_that_was_asked_for(&lab).await;
    every_kind_of_write_stays_in_the_model(&lab).await;
    // Last, since it covers every pod.
    an_eviction_webhook_is_an_unknown_and_is_not_called(&lab).await;
    lab.bailiff("snapshot").await.assert_success();

    let requests = lab.requests(User::Bailiff).await;
    assert!(requests.iter().any(|request| request.resource == "pods"), "the audit log shows no reads");
    let writes = lab.writes(User::Bailiff).await;
    assert!(writes.is_empty(), "expected no write, not even a dry run: {writes:#?}");
}

async fn with_no_room_one_pod_goes_and_two_are_blocked(lab: &Lab) {
    lab.create(node("full").label("pool", "web")).await;
    let pods = lab.deploy(deployment("web", 3).selecting_nodes("pool", "web").requesting("cpu", "1")).await;
    lab.create(with_room(node("small").label("pool", "web"), json!({"cpu": "900m"}))).await;
    lab.protect(budget("web").max_unavailable(1)).await;

    let plan = plan_in(lab, "full").await;
    plan.assert_verdict(STICKS).assert_loss("stays-pending", "web");
    let [eviction] = plan.steps("evict", "web")[..] else { panic!("expected one eviction in {plan}") };
    let others = pods.iter().map(Object::name).filter(|&name| name != name_of(&eviction["object"]));
    assert!(others.eq(plan.blocked_pods()), "expected the other two of {pods:?} to be blocked in {plan}");
    let causes = &plan.entry("blockers", "budget-exhausted")["causes"];
    assert!(mentions(causes, "pending"), "expected the Pending replacement as the cause in {plan}");
}

async fn a_pinned_volume_leaves_its_pod_pending(lab: &Lab) {
    lab.add_nodes(["disk"]).await;
    lab.create_all(bound_volume("default", "data", HOST, &["disk"])).await;
    lab.deploy(stateful_set("db", 1).claiming("data")).await;

    let plan = plan_in(lab, "disk").await;
    plan.assert_verdict(FINISHES).assert_loss("stays-pending", "db-0").assert_mentions("losses", "volume");
}

async fn the_timeline_has_the_grace_that_was_asked_for(lab: &Lab) {
    lab.add_nodes(["slow"]).await;
    lab.deploy(pod("batch").on("slow").grace(45)).await;

    for (flags, action, grace) in [
        ("", "evict", 45),
        ("--grace-period 7", "evict", 7),
        ("--grace-period 90 --disable-eviction", "delete", 90),
    ] {
        let plan = plan_in(lab, &format!("slow --force {flags}")).await;
        plan.assert_verdict(FINISHES).assert_times(action, "batch", &[0]).assert_times(
            "gone",
            "batch",
            &[grace],
        );
        assert_eq!(plan.steps(action, "batch")[0]["graceSeconds"], grace, "{plan}");
    }
}

async fn every_kind_of_write_stays_in_the_model(lab: &Lab) {
    lab.create(node("tight").label("pool", "solo")).await;
    lab.deploy(deployment("solo", 1).selecting_nodes("pool", "solo")).await;
    lab.create(node("roomy").label("pool", "solo")).await;
    lab.protect(budget("solo").min_available(1)).await;

    let plan = plan_in(lab, "tight --via direct --policy surge --allow scale").await;
    plan.assert_verdict(FINISHES);
    for action in ["cordon", "scale", "budget", "gone", "drained"] {
        assert!(!plan.steps(action, "").is_empty(), "expected the action {action} in {plan}");
    }
}

async fn an_eviction_webhook_is_an_unknown_and_is_not_called(lab: &Lab) {
    lab.add_nodes(["guarded"]).await;
    lab.deploy(pod("ward").on("guarded")).await;
    let webhook = lab.eviction_webhook("guard.example.com", |_| Admission::Allow).await;

    let plan = plan_in(lab, "guarded --force").await;
    plan.assert_hangs_on("eviction-webhook").assert_mentions("unknowns", "guard.example.com");
    assert_eq!(webhook.requests(), Vec::<Value>::new());
}
