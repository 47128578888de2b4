//! Kinds of pod that need more than an eviction, or less.

use super::*;

#[tokio::test]
async fn each_kind_of_pod_is_treated_as_what_it_is() {
    let lab = Lab::bare().await;
    a_node_agent_can_be_skipped(&lab).await;
    what_an_empty_dir_loses_is_listed(&lab).await;
    a_finished_job_holds_nothing_up(&lab).await;
    a_bare_pod_needs_consent_and_a_mirror_stays(&lab).await;
}

/// kubernetes-sigs/cluster-api#11024: the drain kept killing a storage agent that no DaemonSet owns.
async fn a_node_agent_can_be_skipped(lab: &Lab) {
    let owner = controlled_by("core.libopenstorage.org/v1", "StorageCluster", "px", "px-uid");
    let agent = place_as(lab, "portworx", |pod| pod.merge(owner).tolerating("")).await;
    lab.deploy(pod("consumer").on("portworx-node")).await;

    drain(lab, "portworx-node --force --pod-selector app!=portworx").await.assert_success();

    assert_eq!(lab.pod_names_on("portworx-node").await, ["portworx"]);
    assert!(lab.is_untouched(&agent).await);
}

/// kubernetes/kubernetes#80228: one flag covers scratch space and real data alike, so name each volume.
async fn what_an_empty_dir_loses_is_listed(lab: &Lab) {
    let volume = |name: &str| json!({"spec": {"volumes": [{"name": name, "emptyDir": {}}]}});
    place_as(lab, "sidecar", |pod| pod.merge_pod(volume("sockets"))).await;
    lab.deploy(pod("ledger").on("sidecar-node").merge_pod(volume("accounts"))).await;

    let refused = drain(lab, "sidecar-node --force").await;
    refused.assert_code(3).assert_reason("sidecar", "local-data", &["sockets", "--delete-emptydir-data"]);
    refused.assert_reason("ledger", "local-data", &["accounts"]);
    assert_eq!(lab.pod_names_on("sidecar-node").await, ["ledger", "sidecar"]);

    let accepted = drain(lab, "sidecar-node --force --delete-emptydir-data").await;
    accepted.assert_success().assert_reason(WARNING, "local-data", &["default/sidecar", "sockets"]);
    accepted.assert_reason(WARNING, "local-data", &["default/ledger", "accounts"]);
    assert!(lab.pods_on("sidecar-node").await.is_empty());
}

/// kubernetes-sigs/cluster-api#12920: a drain went on waiting for a pod that had completed.
async fn a_finished_job_holds_nothing_up(lab: &Lab) {
    lab.add_nodes(["batch-node"]).await;
    let ends = [("passed", "Succeeded"), ("failed", "Failed")];
    let mut running = Vec::new();
    for (name, _) in ends {
        let task = pod(name).on("batch-node").label("app", "batch").empty_dir();
        let task = task.label("cluster.x-k8s.io/drain", "wait-completed");
        running.extend(lab.deploy(task.merge_pod(json!({"spec": {"restartPolicy": "Never"}}))).await);
    }
    guard(lab, "batch").await;

    drain(lab, "batch-node --pod-selector cluster.x-k8s.io/drain!=wait-completed").await.assert_success();
    for task in &running {
        assert!(lab.is_untouched(task).await);
    }

    for (name, phase) in ends {
        lab.patch_status(Kind::POD, name, json!({"phase": phase})).await;
    }
    // Neither the budget, the emptyDir nor the lack of an owner matters any more.
    drain(lab, "batch-node").await.assert_success();
    assert!(lab.pods_on("batch-node").await.is_empty());
}

/// kubernetes-sigs/karpenter#2185: pods with no owner were mistaken for static pods.
async fn a_bare_pod_needs_consent_and_a_mirror_stays(lab: &Lab) {
    let bare = place(lab, "bare").await;
    let mirror = lab.deploy(pod("static").on("bare-node").mirror()).await.remove(0);

    drain(lab, "bare-node").await.assert_code(3).assert_reason("bare", "no-controller", &["--force"]);
    assert!(lab.is_untouched(&bare).await);

    let output = drain(lab, "bare-node --force").await;
    output.assert_success().assert_reason(WARNING, "no-controller", &["default/bare"]);
    output.assert_state("static", "left").assert_reason("static", "mirror", &["keeps running"]);
    assert_eq!(lab.pod_names_on("bare-node").await, ["static"]);
    assert!(lab.is_untouched(&mirror).await);
}
