//! SIGKILL, and the same command again. Each new run first waits 3 s for a sign of the killed one.

use jiff::Timestamp;

use super::actions::{pods_created_on, run_pod};
use super::*;

/// The label of the nodes that `web` may be scheduled on.
const WELCOME: &str = "welcomes-web";

/// At each step something holds the canary until the kill, and is taken away for the next run.
#[tokio::test]
async fn killed_at_each_step_a_roll_goes_on_and_acts_on_no_node_twice() {
    let lab = start().await;
    let fleet = Fleet::shaped(&lab, "a", 2, |_, node| node.label(WELCOME, "true")).await;
    fleet.deploy(deployment("web", 2).away_from("web", HOSTNAME).selecting_nodes(WELCOME, "true")).await;
    for node in &fleet.nodes {
        lab.deploy(pod(&format!("stuck-{node}")).on(node).never_stops()).await;
    }
    set_welcome(&fleet, Value::Null).await;
    fleet.datacenter.set_usual(Aftermath::StaysDown);
    let witness = lab.witness().await;
    let roll = || fleet.reboot("--force").args(["--check", "test -e well"]);

    let begins_a_node = |request: &ProxiedRequest| request.body.to_string().contains("draining");
    let proxy =
        lab.proxy(move |request| if begins_a_node(request) { Fault::Stall } else { Fault::Pass }).await;
    let run = roll().through(&proxy).spawn();
    wait_until("the first node is about to begin", async || proxy.has_stalled()).await;
    kill(run).await;
    assert!(fleet.present().await.iter().all(|node| node.mark(ROLLING)["step"] == "waiting"));

    let run = roll().spawn();
    let canary = fleet.wait_for_step("draining").await;
    wait_until("its drain has begun", async || !witness.history().await.terminations().is_empty()).await;
    kill(run).await;

    for node in &fleet.nodes {
        lab.force_delete(Kind::POD, &format!("stuck-{node}")).await;
    }
    let run = roll().spawn();
    assert_eq!(fleet.wait_until_down(1).await, canary);
    kill(run).await;

    let run = fleet.take_over(roll()).await;
    fleet.release(&canary).await;
    assert_eq!(fleet.wait_for_step("recovering").await, canary);
    kill(run).await;

    lab.write_file("well", "");
    let run = roll().spawn();
    assert_eq!(fleet.wait_for_step("settling").await, canary);
    kill(run).await;

    // Only the mark says that a pod is still missing.
    let run = fleet.take_over(roll()).await;
    set_welcome(&fleet, json!("true")).await;
    run.wait().await.assert_success();

    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
    assert_eq!(fleet.history().await.most(Object::is_cordoned), 1);
    assert_eq!(witness.history().await.min_ready("app=web"), 1);
}

async fn set_welcome(fleet: &Fleet<'_>, value: Value) {
    for node in &fleet.nodes {
        fleet.lab.patch(Kind::NODE, node, json!({"metadata": {"labels": {WELCOME: value}}})).await;
    }
}

#[tokio::test]
async fn an_action_that_may_have_begun_is_repeated_only_without_proof() {
    let lab = start().await;
    a_lost_reboot_is_repeated_once_its_time_is_up(&lab).await;
    a_pod_that_has_succeeded_meanwhile_is_not_run_again(&lab).await;
}

async fn a_lost_reboot_is_repeated_once_its_time_is_up(lab: &Lab) {
    let fleet = Fleet::new(lab, "lost", 1).await;
    fleet.datacenter.set_usual(Aftermath::Nothing);
    let run = fleet.reboot("--return-timeout 6s").spawn();
    let node = fleet.datacenter.wait_for_request(1).await;
    kill(run).await;
    let began: Timestamp =
        serde_json::from_value(fleet.node(&node).await.mark(ROLLING)["at"].take()).unwrap();
    fleet.datacenter.set_usual(Aftermath::Reboots);

    let output = fleet.reboot("--return-timeout 6s").await;

    assert_warns(output.assert_success(), "action-repeated");
    assert_eq!(fleet.datacenter.requests(), [node.as_str(); 2]);
    let repeated = fleet.history().await.turns(|_, after| !after.is_ready())[0].time;
    assert!(repeated >= began + secs(6), "begun at {began}, and repeated at {repeated}");
    fleet.assert_finished("kernel").await;
}

async fn a_pod_that_has_succeeded_meanwhile_is_not_run_again(lab: &Lab) {
    let fleet = Fleet::new(lab, "patched", 1).await;
    let run = run_pod(&fleet, pod("patch"), "--until exit").spawn();
    let action = lab.wait_for_ready(ACTION_PODS, 1).await.remove(0);
    kill(run).await;
    lab.patch_status(Kind::POD, &action.key(), json!({"phase": "Succeeded"})).await;

    run_pod(&fleet, pod("patch"), "--until exit").await.assert_success();

    assert_eq!(pods_created_on(lab, action.node()).await.len(), 1);
    fleet.assert_finished("patch").await;
}
