//! Handovers that fail, are called off, or lose their drainer.

use super::*;

#[tokio::test]
async fn a_released_pod_is_given_back_or_goes_with_its_app() {
    let lab = Lab::start().await;
    when_the_replacement_has_no_room(&lab).await;
    on_ctrl_c(&lab).await;
    on_a_timeout_but_not_in_a_dry_run(&lab).await;
    by_uncordon(&lab).await;
    by_a_sweep_once_nothing_drains_its_node(&lab).await;
    deleting_the_deployment_takes_it_along(&lab).await;
    a_ready_replacement_goes_and_no_sibling(&lab).await;
}

#[tokio::test]
async fn a_plain_drain_finishes_a_killed_handover() {
    let lab = Lab::start().await;
    killed_while_the_replacement_is_pending(&lab).await;
    killed_before_the_eviction(&lab).await;
    killed_half_way_through_giving_back(&lab).await;
}

/// With no budget, so that nothing but Bailiff keeps the pod.
async fn when_the_replacement_has_no_room(lab: &Lab) {
    let only = lab.deploy_in_pool("cramped", deployment("cramped", 1)).await.remove(0);

    let output = hand_over_with(lab, "cramped", json!({"waitSeconds": 2})).await;

    output.assert_code(3).assert_stdout("given-back");
    assert_eq!(output.standing(only.name()), "blocked handover-failed");
    assert_given_back(lab, &only).await;
}

async fn on_ctrl_c(lab: &Lab) {
    let (run, only) = release_single(lab, "stopped").await;
    interrupt(run).await.assert_stdout("given-back");
    assert_given_back(lab, &only).await;
}

async fn on_a_timeout_but_not_in_a_dry_run(lab: &Lab) {
    let only = deploy_single(lab, "timed").await;
    hand_over(lab, "timed").arg("--dry-run=server").await.assert_success();
    lab.bailiff("evict -l app=timed --handover --wait=false")
        .await
        .assert_code(3)
        .assert_says("--wait=false");
    assert!(lab.writes(User::Bailiff).await.iter().all(|write| write.name != only.name()));

    hand_over(lab, "timed")
        .args(["--timeout", "4s", "--via", "direct"])
        .await
        .assert_code(4)
        .assert_stdout("given-back");

    assert_given_back(lab, &only).await;
}

async fn by_uncordon(lab: &Lab) {
    let (run, only) = release_single(lab, "reopened").await;
    kill(run).await;
    lab.bailiff("uncordon reopened-node").await.assert_success();
    assert_given_back(lab, &only).await;
}

async fn by_a_sweep_once_nothing_drains_its_node(lab: &Lab) {
    let (run, only) = release_single(lab, "forgotten").await;
    kill(run).await;

    lab.bailiff("sweep -o json").await.assert_success().assert_stdout(r#""code":"released""#);
    assert!(lab.get(Kind::POD, &only.key()).await.label(MARK).is_some());

    lab.set_cordoned("forgotten-node", false).await;
    lab.wait_for_ready("app=forgotten", 2).await;
    lab.bailiff("sweep").await.assert_success();
    assert_given_back(lab, &only).await;
}

async fn deleting_the_deployment_takes_it_along(lab: &Lab) {
    let (run, _) = release_single(lab, "deleted").await;
    kill(run).await;
    lab.delete(Kind::DEPLOYMENT, "deleted").await;
    wait_until("its pods are gone", async || lab.list(Kind::POD, "app=deleted").await.is_empty()).await;
}

/// Left to itself, a ReplicaSet deletes one of the pods that share a node.
async fn a_ready_replacement_goes_and_no_sibling(lab: &Lab) {
    let pods = lab.deploy_in_pool("trio", surging_by(deployment("trio", 3), 1)).await;
    let run = hand_over(lab, "trio").spawn();
    wait_for_released(lab, "trio", 1).await;
    kill(run).await;
    lab.add_spare("trio").await;
    lab.wait_for_ready("app=trio", 4).await;

    lab.bailiff("uncordon trio-node").await.assert_success();

    wait_until("one pod has gone", async || lab.list(Kind::POD, "app=trio").await.len() == 3).await;
    for pod in &pods {
        assert!(lab.is_untouched(pod).await, "{pod:?} went in the replacement's place");
    }
}

/// With no flag, no grant and no budget.
async fn killed_while_the_replacement_is_pending(lab: &Lab) {
    lab.deploy_in_pool("early", deployment("early", 1)).await;
    let witness = lab.witness().await;
    let run = hand_over(lab, "early").spawn();
    wait_for_released(lab, "early", 1).await;
    kill(run).await;

    let mut run = drain(lab, "early-node").spawn();
    run.wait_for_line("serves until").await;
    lab.add_spare("early").await;

    run.wait().await.assert_success();
    assert_moved(lab, &witness, "early", 1).await;
}

async fn killed_before_the_eviction(lab: &Lab) {
    deploy_single(lab, "late").await;
    lab.add_spare("late").await;
    let witness = lab.witness().await;
    let proxy = lab.proxy(|request| if request.is_eviction() { Fault::Stall } else { Fault::Pass }).await;
    let run = hand_over(lab, "late").through(&proxy).spawn();
    lab.wait_for_ready("app=late", 2).await;
    wait_until("its eviction is under way", async || proxy.has_stalled()).await;
    kill(run).await;

    drain(lab, "late-node").await.assert_success();

    assert_moved(lab, &witness, "late", 1).await;
}

/// The replacement has been picked to go, and the pod does not have its label back yet.
async fn killed_half_way_through_giving_back(lab: &Lab) {
    deploy_single(lab, "torn").await;
    let witness = lab.witness().await;
    let gives_back = |request: &ProxiedRequest| request.body["metadata"]["labels"][HASH].is_string();
    let proxy = lab.proxy(move |request| if gives_back(request) { Fault::Stall } else { Fault::Pass }).await;
    let run = hand_over(lab, "torn").through(&proxy).spawn();
    wait_for_released(lab, "torn", 1).await;
    run.interrupt();
    wait_until("it is being given back", async || proxy.has_stalled()).await;
    run.kill();
    run.wait().await;
    lab.add_spare("torn").await;

    drain(lab, "torn-node").await.assert_success();

    assert_moved(lab, &witness, "torn", 1).await;
}
