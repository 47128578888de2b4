//! `--run-pod`, with the template, the flags and the rights of the component `run-pod`. Reboots are played.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;

use super::requests::{in_seconds, names, waits_in_service, window};
use super::triggers::{set_condition, triggers};
use super::*;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../host/deploy");
const ASKS: &str = "RebootRequired";
const ZONE: &str = "topology.kubernetes.io/zone";
/// Each begins with its zone.
const NODES: [&str; 4] = ["a-1", "a-2", "b-1", "b-2"];

#[tokio::test]
async fn nodes_that_ask_are_rebooted_in_the_window_one_zone_at_a_time() {
    let lab = Lab::start().await;
    let args = install(&lab).await;
    lab.create_all(NODES.map(|name| node(name).zone(&name[..1]))).await;
    lab.create(node("well").zone("a")).await;
    lab.deploy(daemon_set("agent")).await;
    lab.deploy(deployment("web", 3).on("a-1")).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    configure(&lab, &recipe(2 * 3600));

    let mut server = lab.serve(&format!("{args} --max-nodes 4")).user(User::Alice).ready().await;
    each_node_that_asks_is_rebooted_once(&lab, &mut server).await;
    server.stop().await.assert_success();

    let mut server = lab.serve(&format!("{args} --return-timeout 3s")).user(User::Alice).ready().await;
    a_node_that_does_not_return_stops_the_rest(&lab, &mut server).await;
    server.stop().await.assert_success();

    lab.delete(Kind::NODE, "next").await;
    let mut server = lab.serve(&format!("{args} --return-timeout 5s")).user(User::Alice).ready().await;
    a_node_that_is_deleted_in_its_reboot_stops_the_rest(&lab).await;
    server.stop().await.assert_success();

    let requests = lab.requests(User::Deployed).await;
    let forbidden: Vec<_> = requests.iter().filter(|request| request.code == Some(403)).collect();
    assert!(forbidden.is_empty(), "it lacks rights: {forbidden:#?}");
    for right in ["create pods -n bailiff", "create pods -n default", "delete pods -n default"] {
        let asked = lab.kubectl(&format!("auth can-i {right} --as {}", User::Deployed.name())).await;
        asked.assert_code(1).assert_stdout("no");
    }
}

/// Writes the folder `overlay`, with the base and one component. It has no pods, since no container would run.
pub(super) fn write_overlay(lab: &Lab, component: &str) {
    symlink(DEPLOY, lab.folder().join("deploy")).unwrap();
    let kustomization = json!({
        "resources": ["../deploy/base"],
        "components": [format!("../deploy/components/{component}")],
        "replicas": [{"name": "bailiff", "count": 0}],
    });
    lab.write_file("overlay/kustomization.yaml", kustomization.to_string());
}

/// Returns the flags with which a server has the component's own, and its service account.
async fn install(lab: &Lab) -> String {
    write_overlay(lab, "run-pod");
    lab.kubectl("apply -k overlay").await.assert_success();
    let issued = lab.kubectl("create token bailiff -n bailiff").await;
    let deployed = lab.get(Kind::DEPLOYMENT, "bailiff/bailiff").await;
    let container = &deployed["spec"]["template"]["spec"]["containers"][0];
    let mut mounts = container["volumeMounts"].as_array().into_iter().flatten();
    let folder = mounts.find(|mount| mount["name"] == "action").and_then(|mount| mount["mountPath"].as_str());
    let args = container["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let added: Vec<_> = args.skip_while(|arg| !arg.starts_with("--run-pod")).collect();
    let added =
        added.join(" ").replace(folder.expect("the template is mounted"), "deploy/components/run-pod");
    format!("{CONFIG} {added} -n bailiff --token {}", issued.assert_success().stdout.trim())
}

/// The manual's, with a window that opens so many seconds from now.
fn recipe(opens_in: i64) -> [Value; 3] {
    [
        triggers(json!({"conditions": [{"type": ASKS, "status": "True"}], "maxNodes": "100%"})),
        window(in_seconds(opens_in)),
        json!({"policy": "zones", "settings": {"nodesOnly": true}}),
    ]
}

/// Waits until an action runs on a node that is not one of `done`, and returns that node.
async fn next_action(lab: &Lab, done: &[String]) -> String {
    wait_for("an action's pod runs", async || {
        let pods = lab.list(Kind::POD, "bailiff/action=true").await;
        let mut nodes = pods.iter().filter(|pod| pod.phase() == "Running").map(|pod| pod.node().to_owned());
        nodes.find(|node| !done.contains(node))
    })
    .await
}

/// The node of each pod that the server has created, in order.
async fn actions(lab: &Lab) -> Vec<Value> {
    let mut writes = lab.writes(User::Deployed).await;
    writes.retain(|write| write.verb == "create" && write.resource == "pods" && !write.is_eviction());
    writes
        .iter()
        .filter(|write| write.succeeded())
        .map(|write| write.body["spec"]["nodeName"].clone())
        .collect()
}

async fn completed(lab: &Lab, node: &str) {
    assert!(!reaches(lab, node, "Completed", "").await.is_cordoned(), "{node} is still cordoned");
    wait_until(&format!("{node} has no request, mark or taint left"), async || {
        let found = lab.get(Kind::NODE, node).await;
        let keys = [REQUEST, "bailiff/triggered", "bailiff/rolling", "bailiff/cordoned"];
        keys.iter().all(|key| found.annotation(key).is_none()) && found.taint("bailiff/waiting").is_none()
    })
    .await;
}

async fn each_node_that_asks_is_rebooted_once(lab: &Lab, server: &mut Serving<'_>) {
    let (pods, nodes) = (lab.witness().await, lab.node_witness().await);
    for name in NODES {
        set_condition(lab, name, ASKS, "True", in_seconds(0)).await;
        waits_in_service(lab, name, "window").await;
    }
    assert!(nodes.history().await.cordons().is_empty());

    swap(lab, server, &recipe(-60)).await;

    let mut rebooted = Vec::new();
    while rebooted.len() < NODES.len() {
        let name = next_action(lab, &rebooted).await;
        assert!(reaches(lab, &name, "Acting", ASKS).await.is_cordoned());
        assert!(lab.pods_on(&name).await.iter().all(|pod| pod.label("app") != Some("web")));
        lab.reboot(&name, millis(200)).await;
        // It is not well while it still asks.
        assert!(reaches(lab, &name, "Recovering", "").await.is_cordoned());
        set_condition(lab, &name, ASKS, "False", in_seconds(0)).await;
        rebooted.push(name);
    }
    for name in NODES {
        completed(lab, name).await;
    }

    assert_eq!(actions(lab).await.len(), NODES.len());
    assert!(lab.pods_in("bailiff-actions").await.is_empty());
    assert_eq!(pods.history().await.min_ready("app=web"), 2);
    let history = nodes.history().await;
    assert_eq!(history.cordons().len(), NODES.len());
    for cordon in history.cordons() {
        let out = history.at(cordon.revision).into_iter().filter(|seen| seen.node.is_cordoned());
        let zones: BTreeSet<_> = out.map(|seen| seen.node.label(ZONE)).collect();
        assert_eq!(zones.len(), 1, "{zones:?} were out together");
    }
    assert_eq!(history.most(Object::is_cordoned), 2, "a zone's nodes did not go together");
}

async fn a_node_that_does_not_return_stops_the_rest(lab: &Lab, server: &mut Serving<'_>) {
    lab.add_nodes(["lost", "next"]).await;
    let witness = lab.node_witness().await;
    request_drain(lab, "lost").await;
    assert_eq!(next_action(lab, &[]).await, "lost");
    request_drain(lab, "next").await;

    lab.power_off("lost").await;

    wait_until("it has failed", async || {
        lab.get(Kind::NODE, "lost").await.mark("bailiff/rolling")["failure"]["code"] == "no-proof"
            && server.metric("bailiff_nodes", &[("state", "failed")]).await == 1.0
    })
    .await;
    waits_in_service(lab, "next", "fail").await;

    lab.power_on("lost").await;

    completed(lab, "lost").await;
    assert_eq!(next_action(lab, &[]).await, "next");
    assert_eq!(actions(lab).await[NODES.len()..], ["lost", "next"]);
    let history = witness.history().await;
    assert_eq!(names(&history.cordons()), ["lost", "next"]);
    assert!(history.cordons()[1].revision > history.boots()[0].revision, "the next node did not wait");
}

async fn a_node_that_is_deleted_in_its_reboot_stops_the_rest(lab: &Lab) {
    // No garbage collector need have removed their pods yet.
    let done = ["next", "deleted"].map(str::to_owned);
    lab.add_nodes(["deleted", "last"]).await;
    request_drain(lab, "deleted").await;
    assert_eq!(next_action(lab, &done[..1]).await, "deleted");

    lab.delete(Kind::NODE, "deleted").await;

    request_drain(lab, "last").await;
    waits_in_service(lab, "last", "such as deleted").await;

    lab.add_nodes(["deleted"]).await;

    assert_eq!(next_action(lab, &done).await, "last");
}
