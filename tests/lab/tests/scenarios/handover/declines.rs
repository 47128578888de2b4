//! Pods that are left to an ordinary eviction.

use super::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const QUOTA: Kind = Kind::namespaced("v1", "resourcequotas");

#[tokio::test]
async fn a_handover_is_declined_with_a_reason() {
    let lab = Lab::start().await;
    for_what_the_deployment_says(&lab).await;
    during_a_rollout(&lab).await;
    for_what_selects_on_the_hash(&lab).await;
    for_a_replacement_that_cannot_run_beside_the_pod(&lab).await;
    a_zero_budget_stays_shut_unless_the_settings_open_it(&lab).await;
}

/// Drains the app's node, and asserts that its pod was evicted with a warning, and never released.
async fn assert_declined(lab: &Lab, name: &str, code: &str, fragment: &str) {
    let witness = lab.witness().await;
    let output = hand_over(lab, name).await;
    let warning = reason_in(output.assert_success(), "handover", code);
    assert_eq!(warning["event"], "warning");
    assert!(warning["reason"]["message"].as_str().unwrap().contains(fragment), "{warning}");
    assert_empty(lab, &format!("{name}-node")).await;
    assert_eq!(most_released(&witness.history().await, name), 0);
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

async fn for_what_the_deployment_says(lab: &Lab) {
    let recreating = deployment("recreate", 1).merge(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    for (code, workload, fragment) in [
        ("recreate", recreating, "Recreate"),
        ("no-surge", surging_by(deployment("no-surge", 1), 0), "maxSurge"),
        ("not-ready", deployment("not-ready", 1).never_ready(), "not Ready"),
    ] {
        lab.deploy_in_pool(code, workload).await;
        assert_declined(lab, code, code, fragment).await;
    }

    lab.deploy_in_pool("paused", deployment("paused", 1)).await;
    lab.patch(Kind::DEPLOYMENT, "paused", json!({"spec": {"paused": true}})).await;
    assert_declined(lab, "paused", "paused", "default/paused").await;
}

async fn during_a_rollout(lab: &Lab) {
    lab.deploy_in_pool("rolling", deployment("rolling", 1)).await;
    let unplaceable = json!({"spec": {"nodeSelector": {"pool": "none"}}});
    lab.patch(Kind::DEPLOYMENT, "rolling", json!({"spec": {"template": unplaceable}})).await;
    wait_until("the rollout has begun", async || lab.list(Kind::POD, "app=rolling").await.len() == 2).await;
    assert_declined(lab, "rolling", "rolling-out", "rollout").await;
}

async fn for_what_selects_on_the_hash(lab: &Lab) {
    for kind in ["Service", "NetworkPolicy", "PodDisruptionBudget"] {
        let name = kind.to_lowercase();
        let pods = lab.deploy_in_pool(&name, deployment(&name, 1)).await;
        let labels = json!({HASH: pods[0].label(HASH)});
        let (api_version, spec) = match kind {
            "Service" => ("v1", json!({"selector": labels, "ports": [{"port": 80}]})),
            "NetworkPolicy" => ("networking.k8s.io/v1", json!({"podSelector": {"matchLabels": labels}})),
            _ => ("policy/v1", json!({"selector": {"matchLabels": labels}, "maxUnavailable": 1})),
        };
        lab.create(object(api_version, kind, "default", &name, spec)).await;
        assert_declined(lab, &name, "selects-hash", &format!("{kind} default/{name}")).await;
    }
}

async fn for_a_replacement_that_cannot_run_beside_the_pod(lab: &Lab) {
    let [mut volume, mut claim] = crate::plan::bound_volume("default", "data", "pool", &["disk"]);
    for each in [&mut volume, &mut claim] {
        each["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
    }
    lab.create_all([volume, claim]).await;
    lab.deploy_in_pool("disk", deployment("disk", 1).claiming("data")).await;
    assert_declined(lab, "disk", "single-writer", "claim data").await;

    // The lab has no quota controller to count the pod.
    lab.create(namespace("full")).await;
    lab.deploy_in_pool("full", deployment("full", 1).namespace("full").requesting("cpu", "600m")).await;
    let hard = json!({"requests.cpu": "1"});
    lab.create(object("v1", "ResourceQuota", "full", "tight", json!({"hard": hard}))).await;
    lab.patch_status(QUOTA, "full/tight", json!({"hard": hard, "used": {"requests.cpu": "600m"}})).await;
    assert_declined(lab, "full", "no-quota", "requests.cpu of ResourceQuota full/tight").await;

    lab.create(node("zonal-node").label("pool", "zonal").zone("east")).await;
    lab.deploy(deployment("zonal", 1).in_pool("zonal").away_from("zonal", ZONE)).await;
    lab.create(node("zonal-spare").label("pool", "zonal").zone("east")).await;
    assert_declined(lab, "zonal", "anti-affinity", ZONE).await;

    let pinned = deployment("pinned", 1).selecting_nodes("kubernetes.io/hostname", "pinned-node");
    lab.deploy_in_pool("pinned", pinned).await;
    assert_declined(lab, "pinned", "stays-on-node", "pinned").await;
}

async fn a_zero_budget_stays_shut_unless_the_settings_open_it(lab: &Lab) {
    for (name, zero) in
        [("none", budget("none").max_unavailable(0)), ("all", budget("all").min_available("100%"))]
    {
        let only = lab.deploy_in_pool(name, deployment(name, 1)).await.remove(0);
        lab.protect(zero).await;
        lab.add_spare(name).await;
        let witness = lab.witness().await;

        let mut run = hand_over(lab, name).spawn();
        told(&mut run, "handover", "zero-budget").await;
        run.wait_for_event("it to wait", |event| event["state"] == "waiting").await;
        interrupt(run).await;
        assert!(lab.is_untouched(&only).await);
        assert_eq!(most_released(&witness.history().await, name), 0);

        hand_over_with(lab, name, json!({"openZeroBudgets": true})).await.assert_success();
        assert_moved(lab, &witness, name, 1).await;
    }
}
