//! Pods that have been told to go, and stay.

use super::*;

const FINALIZER: &str = "example.com/report";

#[tokio::test]
async fn a_drain_names_what_keeps_a_terminating_pod() {
    let lab = Lab::bare().await;
    tokio::join!(
        a_dead_nodes_pods_are_unconfirmed_until_it_is_declared_off(&lab),
        a_finalizer_is_named_and_removed_only_on_request(&lab),
        a_finalizer_is_not_taken_for_a_stopped_pod(&lab),
    );
}

/// kubernetes-sigs/cluster-api#2998: a broken machine's pods never finished terminating.
async fn a_dead_nodes_pods_are_unconfirmed_until_it_is_declared_off(lab: &Lab) {
    place_as(lab, "lost", |pod| pod.grace(1)).await;
    lab.set_node_ready("lost-node", false).await;

    let unsure = drain(lab, "lost-node --force").await;
    unsure.assert_code(3).assert_reason("lost", "unconfirmed", &["lost-node is not Ready", "out-of-service"]);
    let skipped = drain(lab, "lost-node --force --skip-wait-for-delete-timeout 1").await;
    skipped.assert_success().assert_reason("lost", "skip-wait", &["not confirmed"]);
    assert_eq!(lab.get(Kind::POD, "lost").await["metadata"]["deletionGracePeriodSeconds"], 1);

    let off =
        json!({"key": "node.kubernetes.io/out-of-service", "value": "nodeshutdown", "effect": "NoExecute"});
    lab.patch(Kind::NODE, "lost-node", json!({"spec": {"taints": [off]}})).await;
    drain(lab, "lost-node --force").await.assert_success();
    assert!(lab.pods_on("lost-node").await.is_empty());
}

/// kubernetes/test-infra#26611: a leftover finalizer kept a stopped pod, and so the node.
async fn a_finalizer_is_named_and_removed_only_on_request(lab: &Lab) {
    place_as(lab, "prow", |pod| pod.finalizer(FINALIZER)).await;
    let mut run = drain(lab, "prow-node --force").spawn();
    told(&mut run, "prow", "finalizers", &[FINALIZER, "since", "--remove-finalizer"]).await;

    told(&mut run, "prow", "finalizers", &["containers have stopped"]).await;

    let remove = format!("delete pod prow --remove-finalizer {FINALIZER}");
    lab.bailiff(&remove).await.assert_code(3).assert_says("--allow remove-finalizers");
    assert_eq!(lab.get(Kind::POD, "prow").await["metadata"]["finalizers"], json!([FINALIZER]));
    assert!(run.is_running());

    lab.bailiff(&format!("{remove} --allow remove-finalizers")).await.assert_success();
    run.wait().await.assert_success();
}

/// kubernetes/test-infra#26611: removing a finalizer is harmless only once the containers have stopped.
async fn a_finalizer_is_not_taken_for_a_stopped_pod(lab: &Lab) {
    place_as(lab, "alive", |pod| pod.finalizer(FINALIZER).grace(1).never_stops()).await;
    let mut run = drain(lab, "alive-node --force").spawn();

    told(&mut run, "alive", "finalizers", &[FINALIZER, "may still be running"]).await;

    assert!(run.is_running());
    assert!(writes_to(lab, "alive").await.iter().all(AuditEntry::is_eviction));
}
