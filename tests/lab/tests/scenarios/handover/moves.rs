//! Handovers that go through.

use super::*;

#[tokio::test]
async fn a_handover_loses_no_replica() {
    let lab = Lab::start().await;
    a_plan_names_the_flag_and_models_it(&lab).await;
    a_single_autoscaled_replica_moves(&lab).await;
    gitops_has_nothing_to_undo(&lab).await;
    max_surge_holds_across_nodes(&lab).await;
    all_go_at_once_whatever_the_configuration_says(&lab).await;
    another_policys_claim_still_binds(&lab).await;
}

#[tokio::test]
async fn every_command_that_evicts_hands_over() {
    let lab = Lab::start().await;
    evict_does(&lab).await;
    two_drainers_share_a_node(&lab).await;
    surge_yields_to_it(&lab).await;
    serve_does(&lab).await;
}

async fn a_plan_names_the_flag_and_models_it(lab: &Lab) {
    deploy_single(lab, "stuck").await;
    lab.deploy_in_pool("down", deployment("down", 1)).await;
    lab.deploy_in_pool("slow", deployment("slow", 3).start_delay(secs(2))).await;
    lab.protect(budget("slow").max_unavailable(1)).await;

    for (name, exit, finding) in [("stuck", 3, "Blockers"), ("down", 0, "Goes down"), ("slow", 0, "The pace")]
    {
        lab.add_spare(name).await;
        let plain = lab.bailiff(&format!("plan {name}-node")).await;
        plain.assert_code(exit).assert_stdout(finding).assert_stdout("with --handover");
        let handed_over = lab.bailiff(&format!("plan {name}-node --handover")).await;
        handed_over.assert_success().assert_never_says("Goes down").assert_never_says("with --handover");
    }
    assert!(lab.writes(User::Bailiff).await.is_empty());
}

async fn a_single_autoscaled_replica_moves(lab: &Lab) {
    lab.create(json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "solo", "namespace": "default"},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "solo"},
            "maxReplicas": 5,
        },
    }))
    .await;
    let (mut run, only) = release_single(lab, "solo").await;
    let witness = lab.witness().await;

    let waits = |event: &Value| event["state"] == "waiting" && event["reason"]["code"] == "handover";
    assert_eq!(run.wait_for_event("it to serve", waits).await["object"]["name"], only.name());
    lab.add_spare("solo").await;

    assert_eq!(run.wait().await.assert_success().standing(only.name()), "evicted");
    assert_moved(lab, &witness, "solo", 1).await;
    let writes = lab.writes(User::Bailiff).await;
    assert!(writes.iter().any(|write| write.is_eviction() && write.name == only.name()));
    assert!(writes.iter().all(|write| !["deployments", "replicasets"].contains(&write.resource.as_str())));
}

async fn gitops_has_nothing_to_undo(lab: &Lab) {
    let wanted = deployment("synced", 2);
    lab.deploy_in_pool("synced", wanted.clone()).await;
    lab.protect(budget("synced").min_available(2)).await;
    lab.add_spare("synced").await;
    let (wanted, witness) = (Value::from(wanted.in_pool("synced")), lab.witness().await);

    let mut run = hand_over(lab, "synced").spawn();
    wait_until("the drain ends", async || {
        lab.patch(Kind::DEPLOYMENT, "synced", wanted.clone()).await;
        !run.is_running()
    })
    .await;

    run.wait().await.assert_success();
    assert_moved(lab, &witness, "synced", 2).await;
}

async fn max_surge_holds_across_nodes(lab: &Lab) {
    lab.add_to_pool("wide", "wide-other").await;
    let spread = deployment("wide", 6).spreading("wide", "kubernetes.io/hostname");
    lab.deploy_in_pool("wide", surging_by(spread, 2)).await;
    assert_eq!(lab.pods_on("wide-other").await.len(), 3);
    let witness = lab.witness().await;

    let mut run = drain(lab, "wide-node wide-other --max-nodes 2 --handover").spawn();
    told(&mut run, "handover", "max-surge").await;
    wait_for_released(lab, "wide", 2).await;
    // The spread would keep replacements off a spare while the drained nodes count as empty domains.
    for name in ["wide-node", "wide-other"] {
        lab.patch(Kind::NODE, name, json!({"metadata": {"labels": {"pool": null}}})).await;
    }
    lab.add_spare("wide").await;

    run.wait().await.assert_success();
    assert_empty(lab, "wide-other").await;
    assert_moved(lab, &witness, "wide", 6).await;
    assert_eq!(most_released(&witness.history().await, "wide"), 2);
}

async fn all_go_at_once_whatever_the_configuration_says(lab: &Lab) {
    lab.deploy_in_pool("eager", surging_by(deployment("eager", 4), 1)).await;
    lab.protect(budget("eager").max_unavailable(1)).await;
    configure(lab, "eager.yaml", "handover", json!({"pace": "maxSurge", "waitSeconds": 777}));
    let witness = lab.witness().await;

    let run = drain(lab, "eager-node --handover=all --config eager.yaml").spawn();
    wait_for_released(lab, "eager", 4).await;
    let mark = lab.pods_on("eager-node").await[0].annotation(MARK).map(serde_json::from_str::<Value>);
    assert_eq!(mark.unwrap().unwrap()["waitSeconds"], 777, "the file's other settings stand");
    lab.add_spare("eager").await;

    run.wait().await.assert_success();
    assert_moved(lab, &witness, "eager", 4).await;
}

async fn another_policys_claim_still_binds(lab: &Lab) {
    lab.deploy_in_pool("paced", deployment("paced", 3)).await;
    lab.add_spare("paced").await;
    let witness = lab.witness().await;

    drain(lab, "paced-node --handover=all --policy pace").await.assert_success();

    assert_moved(lab, &witness, "paced", 3).await;
    assert_eq!(most_released(&witness.history().await, "paced"), 1);
}

async fn evict_does(lab: &Lab) {
    let only = lab.deploy_in_pool("chosen", deployment("chosen", 1).start_delay(secs(1))).await.remove(0);
    lab.protect(budget("chosen").min_available(1)).await;
    let witness = lab.witness().await;

    lab.bailiff("evict -l app=chosen --handover").await.assert_success().assert_says("serves until");

    assert!(lab.find(Kind::POD, &only.key()).await.is_none());
    assert_eq!(witness.history().await.min_ready("app=chosen"), 1);
}

async fn two_drainers_share_a_node(lab: &Lab) {
    lab.deploy_in_pool("shared", deployment("shared", 4)).await;
    lab.protect(budget("shared").max_unavailable(1)).await;
    lab.add_spare("shared").await;
    let witness = lab.witness().await;

    for run in [hand_over(lab, "shared").spawn(), hand_over(lab, "shared").spawn()] {
        run.wait().await.assert_success();
    }

    assert_moved(lab, &witness, "shared", 4).await;
}

async fn surge_yields_to_it(lab: &Lab) {
    deploy_single(lab, "both").await;
    lab.add_spare("both").await;
    let witness = lab.witness().await;

    let output = hand_over(lab, "both").args(["--policy", "surge", "--allow", "scale"]).await;

    reason_in(output.assert_success(), "surge", "surge-yields");
    assert_moved(lab, &witness, "both", 1).await;
    assert_eq!(lab.get(Kind::DEPLOYMENT, "both").await["metadata"]["generation"], 1);
}

async fn serve_does(lab: &Lab) {
    let only = deploy_single(lab, "served").await;
    let witness = lab.witness().await;
    let mut server = lab.serve("--handover").ready().await;
    let request = async |reason: Option<&str>| {
        let annotations = json!({"bailiff/drain": reason});
        lab.patch(Kind::NODE, "served-node", json!({"metadata": {"annotations": annotations}})).await;
    };

    request(Some("kernel update")).await;
    wait_for_released(lab, "served", 1).await;
    request(None).await;
    assert_given_back(lab, &only).await;

    request(Some("kernel update")).await;
    wait_for_released(lab, "served", 1).await;
    lab.add_spare("served").await;
    server.wait_for_event("node", |event| event["state"] == "drained").await;
    assert_moved(lab, &witness, "served", 1).await;
    server.stop().await.assert_success();
}
