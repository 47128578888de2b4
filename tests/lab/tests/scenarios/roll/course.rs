//! A roll in which nothing goes wrong.

use super::*;

const APPS: [&str; 4] = ["web", "api", "search", "mail"];
const REPLICAS: u32 = 3;

#[tokio::test]
async fn the_readmes_roll_reboots_each_node_once_and_keeps_every_app_up() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 6).await;
    let outsider = lab.create(node("outsider")).await;
    for app in APPS {
        fleet.deploy(deployment(app, REPLICAS)).await;
        lab.protect(budget(app).max_unavailable(1)).await;
    }
    let witness = lab.witness().await;

    let output = fleet.reboot("--max-nodes 3 -o text").await;

    output.assert_success();
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
    assert_eq!(fleet.node("outsider").await, outsider);
    let (nodes, pods) = (fleet.history().await, witness.history().await);
    for app in APPS {
        assert_eq!(pods.min_ready(&format!("app={app}")), 2, "{app}");
    }
    assert_the_canary_went_alone(&nodes);
    assert!((2..=3).contains(&nodes.most(Object::is_cordoned)), "{output}");
    assert_each_was_empty_and_shielded_while_down(&nodes, &pods);
    assert_each_was_well_at_its_uncordon(&nodes, &pods);
    assert_pods_moved_to_finished_nodes(&fleet, &nodes, &pods);
    for name in &fleet.nodes {
        output.assert_stdout(&format!("node/{name} rolled"));
        wait_for_events(&lab, name, &["DrainStarted", "Drained", "ActionStarted", "Rolled"]).await;
    }

    a_finished_roll_is_not_done_again(&fleet).await;
}

fn assert_the_canary_went_alone(nodes: &History<NodeSighting>) {
    let second = nodes.cordons()[1].revision;
    let finished = nodes.at(second).into_iter().filter(|seen| has_finished(&seen.node, "kernel")).count();
    assert_eq!(finished, 1, "nodes that had finished when the second was cordoned");
}

fn assert_each_was_empty_and_shielded_while_down(nodes: &History<NodeSighting>, pods: &History) {
    let falls = nodes.turns(|before, after| before.is_ready() && !after.is_ready());
    assert_eq!(falls.len(), 6);
    for NodeSighting { node, revision, .. } in falls.into_iter().chain(nodes.boots()) {
        assert!(node.is_cordoned() && shields(node) == 4, "{node:?} was exposed: {}", node["metadata"]);
        assert_eq!(node.mark(ROLLING)["step"], "acting", "{node:?}");
        let mut left = pods.at(*revision);
        left.retain(|pod| pod.node == node.name() && !pod.matches("app=agent"));
        assert!(left.is_empty(), "{node:?} was down with {left:?}");
    }
}

fn assert_each_was_well_at_its_uncordon(nodes: &History<NodeSighting>, pods: &History) {
    let boots = nodes.boots();
    for NodeSighting { node, revision, .. } in nodes.uncordons() {
        let has_rebooted =
            boots.iter().any(|boot| boot.node.uid() == node.uid() && boot.revision < *revision);
        let has_agent = pods
            .at(*revision)
            .iter()
            .any(|pod| pod.node == node.name() && pod.matches("app=agent") && pod.ready);
        assert!(has_rebooted && node.is_ready() && has_agent, "{node:?} was uncordoned too soon");
    }
}

/// The canary's pods have no finished node to go to, so they move twice. Without the taints, most pods would.
fn assert_pods_moved_to_finished_nodes(fleet: &Fleet<'_>, nodes: &History<NodeSighting>, pods: &History) {
    let canary = nodes.cordons()[0];
    let taint = json!({"key": WAITING, "value": "roll", "effect": "PreferNoSchedule"});
    for NodeSighting { node, .. } in nodes.at(canary.revision) {
        if node.label("pool") == Some(fleet.pool) && node.uid() != canary.node.uid() {
            assert_eq!(node.taint(WAITING), Some(&taint), "{node:?}");
        }
    }
    let moves = pods.terminations();
    let from_canary = moves.iter().filter(|pod| pod.node == canary.node.name()).count();
    // The scheduler may place a pod before it has seen that a node is back.
    let most = APPS.len() * REPLICAS as usize + from_canary + 2;
    assert!(moves.len() <= most, "{} moves, {from_canary} of them from the canary", moves.len());
}

async fn wait_for_events(lab: &Lab, node: &str, reasons: &[&str]) {
    wait_until(&format!("{node} has the Events {reasons:?}"), async || {
        let mut events = lab.list(Kind::EVENT, "").await;
        events.retain(|event| event["involvedObject"]["name"] == node);
        reasons.iter().all(|&reason| events.iter().any(|event| event["reason"] == reason))
    })
    .await;
}

async fn a_finished_roll_is_not_done_again(fleet: &Fleet<'_>) {
    let writes = fleet.lab.writes(User::Bailiff).await.len();

    let output = fleet.reboot("--max-nodes 3").await;

    for name in &fleet.nodes {
        assert_ending(output.assert_success(), name, "already-rolled");
    }
    fleet.assert_each_acted_on_once();
    assert_eq!(fleet.lab.writes(User::Bailiff).await.len(), writes);
}

#[tokio::test]
async fn a_share_of_the_nodes_goes_at_once_and_json_tells_each_step() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 5).await;

    // Half of five is two.
    let (run, canary) = fleet.hold(fleet.reboot("--max-nodes 50% --soak 100ms")).await;
    lab.power_on(&canary).await;
    for node in [fleet.wait_until_down(2).await, fleet.wait_until_down(3).await] {
        fleet.release(&node).await;
    }
    let output = run.wait().await;

    output.assert_success();
    fleet.assert_each_acted_on_once();
    assert_eq!(fleet.history().await.most(Object::is_cordoned), 2);
    for name in &fleet.nodes {
        assert_steps(&output, name, &["cordoned", "drained", "acting", "recovering", "uncordoned", "rolled"]);
        assert_ending(&output, name, "rolled");
    }
    assert_progress_adds_up(&output, 5);
    let last = output.json_lines().pop().unwrap();
    assert_eq!((&last["event"], &last["conclusion"]), (&json!("finished"), &json!("done")));
}

/// Other states may come between.
fn assert_steps(output: &Output, node: &str, steps: &[&str]) {
    let events = events_of(output, "node");
    let mut states = events.iter().filter(|event| event["node"] == node).map(|event| &event["state"]);
    for &step in steps {
        assert!(states.any(|state| state == step), "expected {steps:?} in order for {node} from {output}");
    }
}

fn assert_progress_adds_up(output: &Output, size: u64) {
    let progress = events_of(output, "progress");
    for event in &progress {
        let counts = ["done", "active", "waiting", "failed"].map(|field| event[field].as_u64().unwrap());
        assert!(event["name"] == "kernel" && counts.iter().sum::<u64>() == size, "{event}");
    }
    assert!(progress.iter().any(|event| event["done"] == 1 && event["secondsLeft"].is_u64()), "{output}");
    assert_eq!(progress.last().unwrap()["done"], size, "{output}");
}
