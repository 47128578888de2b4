//! A leader that loses its Lease while it can still write everything else.

use jiff::Timestamp;

use super::*;

#[tokio::test]
async fn a_leader_that_loses_its_lease_writes_nothing_more() {
    let lab = Lab::bare().await;
    // The successor runs as another user, so that the audit log tells the two apart.
    lab.grant(User::Alice, &[("*", "*")]).await;
    configure(&lab, &[holding()]);
    it_stops_when_another_takes_the_lease(&lab).await;
    it_stops_when_a_renewal_gets_no_answer(&lab).await;
}

#[tokio::test]
async fn a_leader_that_cannot_renew_leaves_its_scale_up_to_the_next() {
    let lab = Lab::start().await;
    lab.grant(User::Alice, &[("*", "*")]).await;
    lab.deploy_in_pool("solo", deployment("solo", 1)).await;
    lab.protect(budget("solo").min_available(1)).await;
    let witness = lab.witness().await;
    let has_size = async |size: u32| lab.get(Kind::DEPLOYMENT, "solo").await["spec"]["replicas"] == size;
    let args = format!("--policy surge --allow scale {SHORT_LEASE}");
    let proxy = lab.proxy(|_| Fault::Pass).await;
    let mut first = lab.serve(&args).through(&proxy).ready().await;
    request_drain(&lab, "solo-node").await;
    wait_until("it has scaled up", async || has_size(2).await).await;

    fail_renewals(&proxy, &mut first, Fault::Cut).await;

    assert!(has_size(2).await, "it undid a scale-up that may be the next leader's by now");
    lab.add_spare("solo").await;
    let _second = lab.serve(&args).user(User::Alice).ready().await;
    drained(&lab, "solo-node").await;
    wait_until("it has scaled back", async || has_size(1).await).await;
    assert_eq!(witness.history().await.min_ready("app=solo"), 1);
    let acts = acts_of_the_first(&lab).await;
    assert!(!acts.iter().any(|write| write.is_eviction() && write.succeeded()), "{acts:#?}");
}

async fn it_stops_when_another_takes_the_lease(lab: &Lab) {
    let mut first = lab.serve(&holding_args("bailiff")).ready().await;
    drain_until_idle(lab, "taken").await;

    // The rival keeps renewing, because the leader's last renewal puts its own short duration back.
    wait_until("it has stood down", async || {
        let has_stood_down = !leads(&mut first).await;
        let now = format!("{:.6}", Timestamp::now());
        let spec = json!({"holderIdentity": "rival", "renewTime": now, "leaseDurationSeconds": 3600});
        lab.patch(LEASE, "bailiff", json!({"spec": spec})).await;
        has_stood_down
    })
    .await;

    // Under another Lease, since the first might win this one back if the rival let go of it.
    only_a_successor_goes_on(lab, &mut first, "taken", "another").await;
    assert_eq!(leader(lab).await.as_deref(), Some("rival"));
}

async fn it_stops_when_a_renewal_gets_no_answer(lab: &Lab) {
    let proxy = lab.proxy(|_| Fault::Pass).await;
    let mut first = lab.serve(&holding_args("stalled")).through(&proxy).ready().await;
    drain_until_idle(lab, "stalled").await;

    fail_renewals(&proxy, &mut first, Fault::Stall).await;

    only_a_successor_goes_on(lab, &mut first, "stalled", "stalled").await;
}

fn holding_args(lease: &str) -> String {
    format!("{CONFIG} --force {SHORT_LEASE} --lease {lease}")
}

/// The Event is the last write of a drain that is held, so none is on its way when the Lease is lost.
async fn drain_until_idle(lab: &Lab, node: &str) {
    drain_half_way(lab, node).await;
    let is_it = |event: &Object| event["involvedObject"]["name"] == node && event["reason"] == "DrainWaiting";
    wait_until("the wait has its Event", async || lab.list(Kind::EVENT, "").await.iter().any(is_it)).await;
}

/// Gives every request for a Lease this fault, and waits until the server has stood down.
async fn fail_renewals(proxy: &Proxy, server: &mut Serving<'_>, fault: Fault) {
    proxy.set_rule(move |request| if request.path.contains("/leases") { fault } else { Fault::Pass });
    wait_until("it has stood down", async || !leads(server).await).await;
}

async fn leads(server: &mut Serving<'_>) -> bool {
    server.metric("bailiff_leader", &[]).await > 0.0
}

/// Frees the node's pod and asks for a second drain. A server that still worked would get to both while
/// its successor was starting.
async fn only_a_successor_goes_on(lab: &Lab, first: &mut Serving<'_>, node: &str, lease: &str) {
    let earlier = acts_of_the_first(lab).await.len();
    let next = format!("{node}-next");
    lab.add_nodes([&next]).await;
    request_drain(lab, &next).await;
    unlabel(lab, node, "hold").await;

    let mut second = lab.serve(&holding_args(lease)).user(User::Alice).ready().await;
    drained(lab, node).await;
    drained(lab, &next).await;

    first.stop().await.assert_success();
    second.stop().await.assert_success();
    let later = acts_of_the_first(lab).await.split_off(earlier);
    assert!(later.is_empty(), "it acted without the Lease: {later:#?}");
}

async fn acts_of_the_first(lab: &Lab) -> Vec<AuditEntry> {
    let mut acts = lab.writes(User::Bailiff).await;
    acts.retain(|write| write.resource != "leases");
    acts
}
