//! Each constraint of the scheduler that the model follows, met and not met.

use super::*;

/// `web` has a pod on `old-1` in the east and on `old-2` in the west, under a budget that allows one to go.
/// So their drain finishes only if the first replacement fits on the node `new`.
async fn plan_onto(web: &Workload, cluster: Sketch) -> Plan {
    let old = [node("old-1").zone("east"), node("old-2").zone("west")];
    let sketch = cluster.with_all(old).running(web.clone(), &["old-1", "old-2"]);
    sketch.protected(budget("web").max_unavailable(1)).plan("old-1 old-2").await
}

async fn assert_decides(web: Workload, fitting: Sketch, unfit: Sketch) {
    plan_onto(&web, fitting).await.assert_verdict(FINISHES);
    plan_onto(&web, unfit).await.assert_verdict(STICKS).assert_loss("stays-pending", "web");
}

fn web() -> Workload {
    deployment("web", 2)
}

/// A cluster of one node, which `shape` describes.
fn new_node(shape: impl FnOnce(Node) -> Node) -> Sketch {
    Sketch::of_nodes(&[]).with(shape(node("new")))
}

/// A node with this much room, on which `tenant` runs.
fn shared_with(tenant: Workload, room: Value) -> Sketch {
    new_node(|node| with_room(node, room)).running(tenant, &["new"])
}

fn beside(tenant: Workload) -> Sketch {
    shared_with(tenant, json!({}))
}

#[tokio::test]
async fn a_replacement_needs_its_cpu_to_the_last_millicore() {
    let taking = |cpu: &str| shared_with(pod("tenant").requesting("cpu", cpu), json!({"cpu": "2"}));
    assert_decides(web().requesting("cpu", "0.5"), taking("1500m"), taking("1501m")).await;
}

#[tokio::test]
async fn a_replacement_needs_its_memory_in_any_unit() {
    let taking =
        |memory: &str| shared_with(pod("tenant").requesting("memory", memory), json!({"memory": "2Gi"}));
    assert_decides(web().requesting("memory", "1Gi"), taking("1024Mi"), taking("1.1G")).await;
}

#[tokio::test]
async fn a_replacement_needs_its_extended_resources() {
    let plain = new_node(|node| node);
    let equipped = new_node(|node| with_room(node, json!({"example.com/gpu": "1"})));
    assert_decides(web().requesting("example.com/gpu", "1"), equipped, plain).await;
}

#[tokio::test]
async fn a_replacement_needs_a_place_in_the_pod_count() {
    let holding = |pods: &str| shared_with(pod("tenant"), json!({"pods": pods}));
    assert_decides(web(), holding("2"), holding("1")).await;
}

#[tokio::test]
async fn a_replacement_may_take_the_room_of_a_finished_pod() {
    let full = shared_with(pod("tenant"), json!({"pods": "1"}));
    let freed = full.clone().reporting("tenant", |_| json!({"phase": "Succeeded"}));
    assert_decides(web(), freed, full).await;
}

#[tokio::test]
async fn a_replacement_must_tolerate_taints_that_are_more_than_a_preference() {
    let tainted = |key: &str, effect: &str| new_node(|node| node.taint(key, effect));
    assert_decides(web().tolerating("gpu"), tainted("gpu", "NoSchedule"), tainted("spot", "NoSchedule"))
        .await;
    assert_decides(web(), tainted("gpu", "PreferNoSchedule"), tainted("gpu", "NoExecute")).await;
}

#[tokio::test]
async fn a_replacement_keeps_off_a_cordoned_node() {
    assert_decides(web(), new_node(|node| node), new_node(Node::cordoned)).await;
}

#[tokio::test]
async fn a_replacement_follows_its_node_selector_and_node_affinity() {
    let of = |generation: &str| new_node(|node| node.label("generation", generation));
    assert_decides(web().selecting_nodes("generation", "5"), of("5"), of("4")).await;
    assert_decides(web().requiring_nodes("generation", "NotIn", &["3", "4"]), of("5"), of("4")).await;
    assert_decides(web().requiring_nodes("generation", "Gt", &["9"]), of("10"), of("9")).await;
}

#[tokio::test]
async fn a_replacement_follows_its_pod_affinity_within_its_namespace() {
    let stranger = beside(pod("cache").namespace("other")).with(namespace("other"));
    assert_decides(web().near("cache", HOST), beside(pod("cache")), stranger).await;
}

#[tokio::test]
async fn a_replacement_follows_its_own_anti_affinity_and_that_of_others() {
    assert_decides(web().away_from("rival", HOST), beside(pod("friend")), beside(pod("rival"))).await;
    let shunning = |app: &str| beside(pod("hermit").away_from(app, HOST));
    assert_decides(web(), shunning("db"), shunning("web")).await;
}

/// A zone whose nodes are all cordoned still counts, which is how a spread stops a real drain.
#[tokio::test]
async fn a_replacement_keeps_its_topology_spread() {
    let in_the = |zone: &str| new_node(|node| node.zone(zone));
    assert_decides(web().spreading("web", ZONE), in_the("east"), in_the("west")).await;
}

#[tokio::test]
async fn a_replacement_needs_its_host_port() {
    let taking = |port: u16| beside(pod("tenant").host_port(port));
    assert_decides(web().host_port(8080), taking(8081), taking(8080)).await;
}

#[tokio::test]
async fn a_replacement_must_reach_its_volume() {
    let in_the = |zone: &str| {
        new_node(|node| node.zone(zone)).with_all(bound_volume("default", "data", ZONE, &["east", "west"]))
    };
    assert_decides(web().claiming("data"), in_the("east"), in_the("north")).await;
}
