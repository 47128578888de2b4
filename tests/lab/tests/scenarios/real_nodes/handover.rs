//! What a client of a Service sees of a drain.

use super::*;

const SLICE: Kind = Kind::namespaced("discovery.k8s.io/v1", "endpointslices");

#[tokio::test]
async fn a_service_with_one_replica_always_has_a_ready_endpoint() {
    let lab = Lab::builder().with_endpoint_slices().start().await;
    let _machines = tokio::join!(lab.boot("node-1").into_future(), lab.boot("node-2").into_future());
    lab.deploy(deployment("web", 1).on("node-1").running(&on_sigterm("exit 0"))).await;
    lab.create(json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"namespace": "default", "name": "web"},
        "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]},
    }))
    .await;
    wait_until("it is served", async || serving_nodes(&lab).await == ["node-1"]).await;
    let witness = lab.witness().await;

    assert_eq!(polls_without_an_endpoint(&lab, "drain node-1 --handover", "node-2").await, 0);
    assert_eq!(witness.history().await.min_ready("app=web"), 1);

    // The same client does see the gap that an ordinary drain leaves.
    lab.bailiff("uncordon node-1").await.assert_success();
    assert_ne!(polls_without_an_endpoint(&lab, "drain node-2", "node-1").await, 0);
}

/// Polls from the start of the command until it has ended and the Service is served from `destination` alone.
async fn polls_without_an_endpoint(lab: &Lab, command: &str, destination: &str) -> usize {
    let (mut run, mut gaps) = (lab.bailiff(command).timeout(DRAIN_TIMEOUT).spawn(), 0);
    wait_until(&format!("it is served from {destination}"), async || {
        let nodes = serving_nodes(lab).await;
        gaps += usize::from(nodes.is_empty());
        nodes == [destination] && !run.is_running()
    })
    .await;
    run.wait().await.assert_success();
    gaps
}

/// The nodes of the Service's ready endpoints.
async fn serving_nodes(lab: &Lab) -> Vec<String> {
    let slices = lab.list(SLICE, "kubernetes.io/service-name=web").await;
    let endpoints = slices.iter().filter_map(|slice| slice["endpoints"].as_array()).flatten();
    let ready = endpoints.filter(|endpoint| endpoint["conditions"]["ready"] == true);
    ready.map(|endpoint| endpoint["nodeName"].as_str().unwrap().to_owned()).collect()
}
