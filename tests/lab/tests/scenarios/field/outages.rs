//! Outages that a successful drain causes.

use super::*;

const ATTACHMENT: Kind = Kind::cluster_scoped("storage.k8s.io/v1", "volumeattachments");
const CLAIM: Kind = Kind::namespaced("v1", "persistentvolumeclaims");
const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

#[tokio::test]
async fn a_drain_warns_of_the_workloads_that_it_will_take_down() {
    let lab = Lab::start().await;
    losing_every_replica_is_announced_before_the_cordon(&lab).await;
    a_pod_with_a_local_volume_keeps_it_and_comes_back(&lab).await;
}

#[tokio::test]
async fn storage_and_load_balancers_get_their_time() {
    let lab = Lab::bare().await;
    critical_pods_go_once_the_others_are_gone(&lab).await;
    a_node_is_drained_only_when_its_volumes_are_detached(&lab).await;
    the_wait_for_a_detach_is_bounded(&lab).await;
    tokio::join!(load_balancers_let_go_before_pods_do(&lab), another_tools_exclusion_stays(&lab));
}

/// Creates the claim `NAME`, bound to the volume `pv-NAME`, and returns the fields that give it to a pod.
async fn claim(lab: &Lab, name: &str) -> Value {
    let bound = json!({"pv.kubernetes.io/bind-completed": "yes"});
    lab.create(json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "namespace": "default", "annotations": bound},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
            "volumeName": format!("pv-{name}"),
        },
    }))
    .await;
    json!({"spec": {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}}]}})
}

async fn attach(lab: &Lab, name: &str, node: &str) {
    let source = json!({"persistentVolumeName": format!("pv-{name}")});
    lab.create(json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "VolumeAttachment",
        "metadata": {"name": name},
        "spec": {"attacher": "csi.example.com", "nodeName": node, "source": source},
    }))
    .await;
    lab.patch_status(ATTACHMENT, name, json!({"attached": true})).await;
}

/// kubernetes/kubernetes#31487: every replica of a Deployment shared one node.
async fn losing_every_replica_is_announced_before_the_cordon(lab: &Lab) {
    deploy_with_spare(lab, "web", deployment("web", 2)).await;
    let loss = ["Deployment default/web", "all 2 replicas", "PodDisruptionBudget"];

    let rehearsal = drain(lab, "web-node --dry-run=client").await;
    rehearsal.assert_success().assert_reason(WARNING, "loses-every-replica", &loss);

    let output = drain(lab, "web-node").await;
    output.assert_success().assert_reason(WARNING, "loses-every-replica", &loss);
    let events = output.events();
    let mut before_the_cordon = events.iter().take_while(|event| event["state"] != "cordoned");
    assert!(before_the_cordon.any(|event| event["reason"]["code"] == "loses-every-replica"), "{output}");
}

/// rancher/local-path-provisioner#476: an evicted pod had nowhere to go. That is fine for a reboot, as
/// long as the loss is announced and the data is left alone.
async fn a_pod_with_a_local_volume_keeps_it_and_comes_back(lab: &Lab) {
    let here = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["search-node"]});
    lab.create(json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": "pv-index"},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "claimRef": {"namespace": "default", "name": "index"},
            "local": {"path": "/data"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        },
    }))
    .await;
    let volume = claim(lab, "index").await;
    deploy_with_spare(lab, "search", stateful_set("search", 1).merge_pod(volume)).await;

    let output = drain(lab, "search-node").await;

    output.assert_success().assert_reason(
        WARNING,
        "loses-every-replica",
        &["default/search", "only replica"],
    );
    assert!(lab.pods_on("search-node").await.is_empty());
    assert!(!lab.get(CLAIM, "index").await.is_terminating());
    lab.bailiff("uncordon search-node").await.assert_success();
    assert_eq!(lab.wait_for_ready("app=search", 1).await[0].node(), "search-node");
}

/// kubernetes/kubectl#1347: storage pods went first, and their clients could never unmount.
async fn critical_pods_go_once_the_others_are_gone(lab: &Lab) {
    let storage = place_as(lab, "ceph", |pod| pod.priority_class("system-node-critical")).await;
    lab.deploy(pod("client").on("ceph-node").never_stops()).await;
    let mut run = drain(lab, "ceph-node --force").spawn();

    told(&mut run, "client", "terminating", &[]).await;
    told(&mut run, "ceph", "later-wave", &[]).await;
    assert!(lab.is_untouched(&storage).await);
    assert!(writes_to(lab, "ceph").await.is_empty());

    lab.force_delete(Kind::POD, "client").await;
    run.wait().await.assert_success().assert_state("ceph", "evicted");
}

/// kubernetes-sigs/aws-ebs-csi-driver#1955: the node went away before its volumes were detached.
async fn a_node_is_drained_only_when_its_volumes_are_detached(lab: &Lab) {
    let (data, logs) = (claim(lab, "data").await, claim(lab, "logs").await);
    place_as(lab, "db", |pod| pod.merge_pod(data)).await;
    let driver = daemon_pod(lab, "csi").await.on("db-node").merge_pod(logs);
    let driver = lab.deploy(driver).await.remove(0);
    attach(lab, "data", "db-node").await;
    attach(lab, "logs", "db-node").await;
    attach(lab, "elsewhere", "another-node").await;
    let mut run = drain(lab, "db-node --force --ignore-daemonsets --wait-for-detach").spawn();

    told(&mut run, "db-node", "volumes-attached", &["pv-data"]).await;
    assert_eq!(lab.pod_names_on("db-node").await, ["csi"]);
    assert!(run.is_running());

    lab.delete(ATTACHMENT, "data").await;
    run.wait().await.assert_success().assert_never_says("pv-logs").assert_never_says("pv-elsewhere");
    assert!(lab.is_untouched(&driver).await);
}

/// kubernetes-sigs/aws-ebs-csi-driver#1955: a volume that never detaches is no success, and no hang.
async fn the_wait_for_a_detach_is_bounded(lab: &Lab) {
    let volume = claim(lab, "jammed").await;
    place_as(lab, "queue", |pod| pod.merge_pod(volume)).await;
    attach(lab, "jammed", "queue-node").await;
    lab.write_file(
        "brief.yaml",
        "version: 1\nbase: {policy: standard, settings: {detachTimeoutSeconds: 1}}\n",
    );

    let output = drain(lab, "queue-node --force --wait-for-detach --config brief.yaml").await;

    output.assert_code(3).assert_reason("queue-node", "volumes-attached", &["pv-jammed"]);
    drain(lab, "queue-node").await.assert_success();
}

/// aws/aws-node-termination-handler#316: the node died while its load balancer still sent it traffic.
async fn load_balancers_let_go_before_pods_do(lab: &Lab) {
    place(lab, "ingress").await;

    let output = drain(lab, "ingress-node --force --load-balancer-hold 4s").await;

    output.assert_success().assert_reason("ingress", "load-balancer-hold", &[]);
    let node_writes = writes_to(lab, "ingress-node").await;
    let exclusion = node_writes.iter().find(|write| write.body["metadata"]["labels"][EXCLUDED].is_string());
    let eviction = writes_to(lab, "ingress").await.remove(0);
    assert!(seconds_between(exclusion.expect("the node was not excluded").time, eviction.time) >= 3.99);
    assert!(lab.get(Kind::NODE, "ingress-node").await.label(EXCLUDED).is_some());

    lab.bailiff("uncordon ingress-node").await.assert_success();
    assert_eq!(lab.get(Kind::NODE, "ingress-node").await.label(EXCLUDED), None);
    drain(lab, "ingress-node").await.assert_success();
    assert_eq!(lab.get(Kind::NODE, "ingress-node").await.label(EXCLUDED), None, "the hold is opt-in");
}

/// aws/aws-node-termination-handler#316: the label comes off only if Bailiff put it on. A node with no
/// pods takes traffic too, so it is held as well.
async fn another_tools_exclusion_stays(lab: &Lab) {
    lab.create(node("edge").label(EXCLUDED, "true")).await;

    let output = drain(lab, "edge --load-balancer-hold 3s").await;
    output.assert_success().assert_reason("edge", "load-balancer-hold", &[]);
    assert!(output.elapsed >= secs(3));
    lab.bailiff("uncordon edge").await.assert_success();

    assert_eq!(lab.get(Kind::NODE, "edge").await.label(EXCLUDED), Some("true"));
}
