//! Others who write to a Deployment that has been scaled up, or once was.

use super::*;

#[tokio::test]
async fn surge_copes_with_other_writers() {
    let lab = Lab::start().await;
    tokio::join!(
        it_scales_again_after_a_rollback(&lab),
        it_tries_again_after_a_reset(&lab),
        it_does_not_fight_one_that_always_resets(&lab),
        it_scales_back_though_its_mark_is_gone(&lab),
    );
}

fn unmarked() -> Value {
    json!({"labels": {MARK: null}, "annotations": {MARK: null}})
}

/// The ReplicaSet keeps a copy of the mark, and a rollback puts that back on the Deployment without its label.
async fn it_scales_again_after_a_rollback(lab: &Lab) {
    let (run, _) = surge_half_way(lab, "rolled").await;
    wait_until("the ReplicaSet has the mark", async || {
        lab.list(Kind::REPLICA_SET, "app=rolled").await[0].annotation(MARK).is_some()
    })
    .await;
    interrupt(run).await;
    lab.kubectl("set image deployment/rolled main=next").await.assert_success();
    wait_until("it has a second revision", async || {
        lab.list(Kind::REPLICA_SET, "app=rolled").await.len() == 2
    })
    .await;
    lab.kubectl("rollout undo deployment/rolled").await.assert_success();
    assert!(lab.get(Kind::DEPLOYMENT, "rolled").await.annotation(MARK).is_some());
    wait_until("only the first pod is left", async || lab.list(Kind::POD, "app=rolled").await.len() == 1)
        .await;
    lab.add_spare("rolled").await;

    surging_drain(lab, "rolled").await.assert_success();

    assert_eq!(sizes_written(lab, "rolled").await, [2, 1, 2, 1]);
    assert_unmarked_at(lab, "rolled", 1).await;
}

/// kedacore/keda#5572: automatic sync puts the replicas back.
async fn it_tries_again_after_a_reset(lab: &Lab) {
    let (mut run, only) = surge_half_way(lab, "synced").await;
    let witness = lab.witness().await;

    lab.patch(Kind::DEPLOYMENT, "synced", json!({"spec": {"replicas": 1}})).await;

    let is_told =
        |event: &Value| event["object"]["name"] == only.name() && event["reason"]["code"] == "surge-undone";
    assert_about(
        &run.wait_for_event("the reset", is_told).await,
        only.name(),
        "waiting",
        &["default/synced", "GitOps"],
    );
    lab.add_spare("synced").await;
    run.wait().await.assert_success();
    assert_unmarked_at(lab, "synced", 1).await;
    assert_eq!(witness.history().await.min_ready("app=synced"), 1);
}

async fn it_does_not_fight_one_that_always_resets(lab: &Lab) {
    let (run, _) = surge_half_way(lab, "replaced").await;

    for _ in 0..3 {
        wait_until("it is scaled up", async || {
            lab.get(Kind::DEPLOYMENT, "replaced").await["spec"]["replicas"] == 2
        })
        .await;
        lab.patch(Kind::DEPLOYMENT, "replaced", json!({"metadata": unmarked(), "spec": {"replicas": 1}}))
            .await;
    }

    interrupt(run).await.assert_says("surge-undone");
    let mut surges = writes_to(lab, "deployments", "replaced").await;
    surges.retain(|write| write.succeeded() && write.body["spec"]["replicas"] == 2);
    let pauses: Vec<_> =
        surges.windows(2).map(|pair| pair[1].time.duration_since(pair[0].time).as_secs()).collect();
    assert!(matches!(pauses[..], [(5..), (20..)]), "it paused for {pauses:?} s");
    assert_unmarked_at(lab, "replaced", 1).await;
}

async fn it_scales_back_though_its_mark_is_gone(lab: &Lab) {
    let (mut run, _) = surge_half_way(lab, "stripped").await;

    lab.patch(Kind::DEPLOYMENT, "stripped", json!({"metadata": unmarked()})).await;

    run.wait_for_line("surge-unmarked").await;
    lab.add_spare("stripped").await;
    run.wait().await.assert_success();
    assert_eq!(sizes_written(lab, "stripped").await, [2, 1]);
    assert_unmarked_at(lab, "stripped", 1).await;
}
