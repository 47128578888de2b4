//! The README's main command, and static pods.

use super::*;

const MIRROR: &str = "etcd-node-1";

#[tokio::test]
async fn the_readmes_command_moves_running_pods_and_leaves_those_of_the_node() {
    let lab = Lab::start().await;
    let first = lab.boot("node-1").static_pod(pod("etcd").running(&on_sigterm("exit 0")));
    let _machines = tokio::join!(first.into_future(), lab.boot("node-2").into_future());
    lab.wait_for_ready("app=etcd", 1).await;

    a_drain_keeps_to_a_budget_and_leaves_daemons_and_static_pods(&lab).await;
    a_deleted_mirror_comes_back_and_its_pod_never_stops(&lab).await;
}

async fn a_drain_keeps_to_a_budget_and_leaves_daemons_and_static_pods(lab: &Lab) {
    lab.deploy(daemon_set("agent").running(&on_sigterm("exit 0"))).await;
    let staying = lab.pods_on("node-1").await;
    assert_eq!(staying.len(), 2);
    let web = lab.deploy(deployment("web", 3).on("node-1").running(&on_sigterm("exit 0"))).await;
    assert!(web.iter().all(|pod| pod.node() == "node-1"));
    lab.wait_for_ready("app=web", 3).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    let witness = lab.witness().await;

    let output = lab.bailiff("drain node-1 --ignore-daemonsets").timeout(DRAIN_TIMEOUT).await;

    output.assert_success().assert_stdout("node/node-1 drained");
    assert_eq!(lab.pods_on("node-1").await.len(), staying.len());
    for pod in &staying {
        assert!(lab.is_untouched(pod).await, "{pod:?} was touched by {output}");
    }
    for pod in &web {
        assert_eq!(end_of(&last_state(lab, pod).await)["exitCode"], 0, "{pod:?} did not stop on SIGTERM");
    }
    assert!(lab.wait_for_ready("app=web", 3).await.iter().all(|pod| pod.node() == "node-2"));
    assert_eq!(witness.history().await.min_ready("app=web"), 2);
}

async fn a_deleted_mirror_comes_back_and_its_pod_never_stops(lab: &Lab) {
    let old = lab.get(Kind::POD, MIRROR).await;

    let output = lab.bailiff("delete pod").arg(MIRROR).await;

    output.assert_success().assert_stdout("the kubelet will bring it back");
    let new = lab.wait_for_ready("app=etcd", 1).await.remove(0);
    assert_eq!(new.name(), MIRROR);
    assert_ne!(new.uid(), old.uid());
    assert_eq!(container(&new)["containerID"].as_str().unwrap(), container(&old)["containerID"]);
}
