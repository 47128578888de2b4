//! One zone at a time, across StatefulSets.

use std::collections::BTreeSet;

use super::*;

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
const ZONES: [&str; 2] = ["east", "west"];
const FLAGS: &str = "--config zones.yaml --allow read=StatefulSet";

#[tokio::test]
async fn zones_disrupts_a_group_in_one_zone_at_a_time() {
    let lab = Lab::start().await;
    configure(&lab, "zones.yaml", "zones", json!({"groupLabel": "group"}));
    it_needs_the_grant_to_read_stateful_sets(&lab).await;
    a_whole_zone_goes_together_and_the_other_waits(&lab).await;
    a_second_process_sees_the_gap_and_budgets_still_hold(&lab).await;
}

/// For each zone, the StatefulSet `GROUP-ZONE` with two pods on the node `GROUP-ZONE-node`.
async fn deploy_group(lab: &Lab, group: &str) {
    for zone in ZONES {
        let name = format!("{group}-{zone}");
        add_node(lab, group, zone, "node").await;
        let set = stateful_set(&name, 2)
            .label("group", group)
            .label("zone", zone)
            .merge(json!({"spec": {"podManagementPolicy": "Parallel"}}))
            .merge_pod(json!({"spec": {"nodeSelector": {"pool": group, ZONE_LABEL: zone}}}));
        lab.deploy(set).await;
    }
}

async fn add_node(lab: &Lab, group: &str, zone: &str, suffix: &str) {
    lab.create(node(&format!("{group}-{zone}-{suffix}")).label("pool", group).zone(zone)).await;
}

/// A pod is down from when it starts to go until its namesake is Ready.
fn assert_one_zone_at_a_time(history: &History, group: &str) {
    let selector = format!("group={group}");
    let mut down = BTreeSet::new();
    for pod in history.changes().iter().filter(|pod| pod.matches(&selector)) {
        let entry = (&pod.labels["zone"], &pod.name);
        if pod.ready && !pod.is_leaving() {
            down.remove(&entry);
        } else {
            down.insert(entry);
        }
        let zones: BTreeSet<_> = down.iter().map(|(zone, _)| zone).collect();
        assert!(zones.len() <= 1, "{down:?} were down at once");
    }
}

async fn it_needs_the_grant_to_read_stateful_sets(lab: &Lab) {
    lab.add_nodes(["empty"]).await;
    drain(lab, "empty --config zones.yaml").await.assert_code(1).assert_says("--allow read=StatefulSet");
    assert!(lab.writes(User::Bailiff).await.is_empty());
}

async fn a_whole_zone_goes_together_and_the_other_waits(lab: &Lab) {
    deploy_group(lab, "ingest").await;
    let witness = lab.witness().await;

    let mut run = drain(lab, &format!("ingest-east-node ingest-west-node --max-nodes 2 {FLAGS}")).spawn();
    told(&mut run, "zones", "other-zone-disrupted").await;
    // Nothing can be replaced yet, so the second did not wait for the first.
    wait_until("two pods have gone", async || witness.history().await.removals().len() >= 2).await;

    for zone in ZONES {
        add_node(lab, "ingest", zone, "spare").await;
    }
    run.wait().await.assert_success();
    let history = witness.history().await;
    assert_eq!(history.removals().len(), 4);
    assert_one_zone_at_a_time(&history, "ingest");
}

async fn a_second_process_sees_the_gap_and_budgets_still_hold(lab: &Lab) {
    deploy_group(lab, "store").await;
    add_node(lab, "store", "west", "spare").await;
    lab.protect(budget("store-west").max_unavailable(1)).await;
    let witness = lab.witness().await;

    drain(lab, &format!("store-east-node {FLAGS}")).await.assert_success();
    let mut run = drain(lab, &format!("store-west-node {FLAGS}")).spawn();
    let event = told(&mut run, "zones", "other-zone-disrupted").await;
    assert!(event["reason"]["message"].to_string().contains("zone east"), "{event}");

    add_node(lab, "store", "east", "spare").await;
    run.wait().await.assert_success();
    assert_empty(lab, "store-west-node").await;
    let history = witness.history().await;
    assert_one_zone_at_a_time(&history, "store");
    assert_eq!(history.min_ready("app=store-west"), 1);
}
