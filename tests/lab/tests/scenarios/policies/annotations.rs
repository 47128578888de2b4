//! What pods tell Karpenter, cluster-autoscaler and Cluster API.

use super::*;

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const DRAIN_LABEL: &str = "cluster.x-k8s.io/drain";

#[tokio::test]
async fn annotations_honours_what_pods_tell_other_drainers() {
    let lab = Lab::bare().await;
    do_not_disrupt_holds_a_pod_until_it_is_removed(&lab).await;
    a_duration_counts_from_the_pods_start(&lab).await;
    a_value_that_means_nothing_gets_a_warning(&lab).await;
    a_pod_that_is_not_safe_to_evict_blocks_its_node(&lab).await;
    a_pod_that_is_safe_to_evict_needs_no_flags(&lab).await;
    local_volumes_must_all_be_listed(&lab).await;
    the_drain_label_leaves_a_pod_or_waits_for_it(&lab).await;
}

async fn do_not_disrupt_holds_a_pod_until_it_is_removed(lab: &Lab) {
    let held = place(lab, "a", pod("held").annotation(DO_NOT_DISRUPT, "true")).await;
    lab.deploy(pod("neighbour").on("a")).await;

    let mut run = drain(lab, "a --force --policy annotations").spawn();
    assert_about(
        &told(&mut run, "annotations", "do-not-disrupt").await,
        "held",
        "waiting",
        &[DO_NOT_DISRUPT],
    );
    wait_until_gone(lab, "neighbour").await;
    assert_untouched(lab, &held).await;

    lab.patch(Kind::POD, "held", json!({"metadata": {"annotations": {DO_NOT_DISRUPT: null}}})).await;
    run.wait().await.assert_success();
    assert_empty(lab, "a").await;
}

async fn a_duration_counts_from_the_pods_start(lab: &Lab) {
    let young = place(lab, "b", pod("young").annotation(DO_NOT_DISRUPT, "1h30m")).await;
    let mut run = drain(lab, "b --force --policy annotations").spawn();
    assert_about(&told(&mut run, "annotations", "do-not-disrupt").await, "young", "waiting", &["until"]);
    assert_untouched(lab, &young).await;

    // After this, nothing changes but the time.
    let ends = seconds_from_now(3);
    lab.patch_status(Kind::POD, "young", json!({"startTime": ends - secs(90 * 60)})).await;
    run.wait().await.assert_success();
    let evicted = writes_to(lab, "pods", "young").await[0].time;
    assert!(evicted >= ends, "evicted at {evicted}, but protected until {ends}");
}

async fn a_value_that_means_nothing_gets_a_warning(lab: &Lab) {
    place(lab, "c", pod("mistaken").annotation(DO_NOT_DISRUPT, "1d")).await;
    let output = drain(lab, "c --force --policy annotations").await;
    assert_eq!(reason_in(output.assert_success(), "annotations", "ignored-value")["event"], "warning");
    assert_empty(lab, "c").await;
}

async fn a_pod_that_is_not_safe_to_evict_blocks_its_node(lab: &Lab) {
    let fragile = place(lab, "d", pod("fragile").annotation(SAFE_TO_EVICT, "false")).await;
    for command in ["drain d --force", "evict fragile"] {
        let output = lab.bailiff(&format!("{command} --policy annotations -o json")).await;
        let event = reason_in(output.assert_code(3), "annotations", "not-safe-to-evict");
        assert_about(&event, "fragile", "blocked", &[SAFE_TO_EVICT]);
    }
    assert_untouched(lab, &fragile).await;
    assert!(!lab.get(Kind::NODE, "d").await.is_cordoned());

    configure(lab, "deaf.yaml", "annotations", json!({"clusterAutoscaler": false}));
    drain(lab, "d --force --config deaf.yaml").await.assert_success();
    assert_empty(lab, "d").await;
}

async fn a_pod_that_is_safe_to_evict_needs_no_flags(lab: &Lab) {
    place(lab, "e", pod("willing").empty_dir().annotation(SAFE_TO_EVICT, "true")).await;
    drain(lab, "e").await.assert_code(3);
    drain(lab, "e --policy annotations").await.assert_success();
    assert_empty(lab, "e").await;
}

async fn local_volumes_must_all_be_listed(lab: &Lab) {
    let second = json!({"spec": {"volumes": [{"name": "data", "emptyDir": {}}]}});
    let listing =
        |name, listed| pod(name).empty_dir().merge_pod(second.clone()).annotation(SAFE_VOLUMES, listed);

    let partly = place(lab, "f", listing("partly", "scratch")).await;
    let refused = drain(lab, "f --force --policy annotations").await;
    assert_about(&reason_in(refused.assert_code(3), "standard", "local-data"), "partly", "blocked", &[]);
    assert_untouched(lab, &partly).await;

    place(lab, "g", listing("wholly", "scratch,data")).await;
    // The list says nothing of the pod's missing controller.
    drain(lab, "g --policy annotations").await.assert_code(3);
    drain(lab, "g --force --policy annotations").await.assert_success();
    assert_empty(lab, "g").await;
}

async fn the_drain_label_leaves_a_pod_or_waits_for_it(lab: &Lab) {
    let skipped = place(lab, "h", pod("skipped").label(DRAIN_LABEL, "skip")).await;
    let awaited = lab.deploy(pod("awaited").on("h").label(DRAIN_LABEL, "wait-completed")).await.remove(0);

    // Neither is to be evicted, so neither needs --force.
    let mut run = drain(lab, "h --policy annotations").spawn();
    assert_about(&told(&mut run, "annotations", "wait-completed").await, "awaited", "waiting", &[]);
    assert_untouched(lab, &awaited).await;

    finish(lab, "awaited").await;
    let output = run.wait().await;
    assert_about(&reason_in(output.assert_success(), "annotations", "drain-skip"), "skipped", "left", &[]);
    assert_untouched(lab, &skipped).await;
}
