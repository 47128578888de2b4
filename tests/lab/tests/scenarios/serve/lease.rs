//! What a server makes of its Lease, when clocks differ or the API server falters.

use jiff::{SignedDuration, Timestamp};

use super::*;

#[tokio::test]
async fn a_lease_is_judged_by_when_it_was_seen_to_change() {
    let lab = Lab::bare().await;
    let renew = async |skew: SignedDuration| {
        let time = format!("{:.6}", Timestamp::now() + skew);
        let spec = json!({"holderIdentity": "rival", "renewTime": time, "leaseDurationSeconds": 5});
        lab.patch(LEASE, "bailiff", json!({"spec": spec})).await;
    };
    let metadata = json!({"name": "bailiff", "namespace": "default"});
    lab.create(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata})).await;
    let hour = SignedDuration::from_hours(1);
    renew(-hour).await;
    let mut server = lab.serve(SHORT_LEASE).serving();

    // A holder whose clock is behind keeps the Lease while it renews, for longer than its duration.
    wait_until("the server has looked ten times", async || {
        assert_eq!(leader(&lab).await.as_deref(), Some("rival"));
        renew(-hour).await;
        let requests = lab.requests(User::Bailiff).await;
        requests.iter().filter(|request| request.resource == "leases").count() >= 10
    })
    .await;
    assert!(server.events("leading").is_empty());

    // One whose clock is ahead loses it when it stops.
    renew(hour).await;
    server.wait_for_events("leading", 1).await;
}

#[tokio::test]
async fn a_passing_refusal_does_not_cost_a_leader_its_lease() {
    let lab = Lab::bare().await;
    lab.grant(User::Alice, &[("get list watch", "nodes")]).await;
    let grant = async || lab.grant(User::Alice, &[("get patch create", "leases")]).await;
    let bindings = Kind::cluster_scoped("rbac.authorization.k8s.io/v1", "clusterrolebindings");
    let earlier = lab.list(bindings, "").await;
    grant().await;
    let mut added = lab.list(bindings, "").await;
    added.retain(|binding| earlier.iter().all(|other| other.uid() != binding.uid()));
    let mut server = lab.serve("--lease-duration 60s").user(User::Alice).ready().await;
    server.wait_for_events("leading", 1).await;
    let last_answer =
        async || lab.requests(User::Alice).await.into_iter().rfind(|it| it.resource == "leases")?.code;

    lab.delete(bindings, added[0].name()).await;
    wait_until("a renewal is refused", async || last_answer().await == Some(403)).await;
    assert_eq!(server.metric("bailiff_leader", &[]).await, 1.0);
    grant().await;
    wait_until("a renewal succeeds", async || last_answer().await == Some(200)).await;

    assert_eq!((server.events("leading").len(), server.events("error").len()), (1, 0));
}
