//! Several servers with one Lease, and what a leader leaves behind.

use jiff::Timestamp;

use super::*;

#[tokio::test]
async fn one_replica_acts_at_a_time_and_the_next_goes_on_from_it() {
    let lab = Lab::start().await;
    // The successor runs as another user, so that the audit log tells the two apart.
    lab.grant(User::Alice, &[("*", "*")]).await;
    another_finishes_the_drain_of_a_killed_leader(&lab).await;
    a_stopped_leader_undoes_its_scale_up_but_not_its_cordon(&lab).await;
}

async fn another_finishes_the_drain_of_a_killed_leader(lab: &Lab) {
    lab.deploy_in_pool("web", deployment("web", 3)).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    let witness = lab.witness().await;
    // The first must lead throughout, and a short Lease is lost by one slow renewal.
    let mut first = lab.serve_webhook("").ready().await;
    first.wait_for_events("leading", 1).await;
    let mut second = lab.serve_webhook("").user(User::Alice).ready().await;
    second.wait_for_events("standing-by", 1).await;
    let first_holder = leader(lab).await;

    // With no spare node, the first pod's replacement cannot start, and the budget holds the other two.
    request_drain(lab, "web-node").await;
    wait_until("one pod has gone", async || lab.pods_on("web-node").await.len() == 2).await;
    reaches(lab, "web-node", "Draining", "").await;

    let remaining = lab.pods_on("web-node").await.remove(0).key();
    for (server, leads) in [(&mut first, 1.0), (&mut second, 0.0)] {
        assert_eq!(server.metric("bailiff_leader", &[]).await, leads);
        server.review(&remaining).await.assert_allowed();
    }

    assert_eq!(first.kill().await.code(), None);
    let killed = Timestamp::now();
    lab.add_spare("web").await;

    drained(lab, "web-node").await;
    assert_eq!(witness.history().await.min_ready("app=web"), 2);
    assert_ne!(leader(lab).await, first_holder);
    assert_eq!(second.metric("bailiff_leader", &[]).await, 1.0);
    let mut acts = lab.writes(User::Alice).await;
    acts.retain(|write| write.resource != "leases");
    assert!(acts.iter().all(|write| write.time > killed), "it acted beside the leader: {acts:#?}");
    assert_eq!(acts.iter().filter(|write| write.is_eviction() && write.succeeded()).count(), 2);

    // The cordon is a dead process's, and still Bailiff's own.
    call_off(lab, "web-node").await;
    wait_until("it is uncordoned", async || !lab.get(Kind::NODE, "web-node").await.is_cordoned()).await;
    second.stop().await.assert_success();
}

async fn a_stopped_leader_undoes_its_scale_up_but_not_its_cordon(lab: &Lab) {
    let only = lab.deploy_in_pool("solo", deployment("solo", 1)).await.remove(0);
    lab.protect(budget("solo").min_available(1)).await;
    let witness = lab.witness().await;
    let has_size = async |size: u32| lab.get(Kind::DEPLOYMENT, "solo").await["spec"]["replicas"] == size;
    // The successor cannot wait this Lease out, so it leads only if it is released.
    let args = "--policy surge --allow scale --lease-duration 1h";
    let mut first = lab.serve(args).ready().await;
    request_drain(lab, "solo-node").await;
    wait_until("it has scaled up", async || has_size(2).await).await;

    first.stop().await.assert_success();

    assert!(has_size(1).await, "the extra replica was left");
    assert!(lab.get(Kind::NODE, "solo-node").await.is_cordoned());
    assert!(lab.is_untouched(&only).await);

    // Or it could start on the spare node just before it is deleted, and pass for room in the budget.
    wait_until("the extra replica is gone", async || lab.list(Kind::POD, "app=solo").await.len() == 1).await;
    lab.add_spare("solo").await;
    let _second = lab.serve(args).ready().await;
    drained(lab, "solo-node").await;
    assert_eq!(witness.history().await.min_ready("app=solo"), 1);
    wait_until("it has scaled back", async || has_size(1).await).await;
}
