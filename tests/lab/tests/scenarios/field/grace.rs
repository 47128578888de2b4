//! How much grace a drained pod gets.

use bailiff_host::{Drain, Pick};

use super::*;

#[tokio::test]
async fn a_pod_gets_its_own_grace_or_the_one_that_was_asked_for() {
    let lab = Lab::bare().await;
    unset_means_the_pods_own(&lab).await;
    a_long_grace_is_not_capped(&lab).await;
    the_grace_is_chosen_once_and_shortening_is_best_effort(&lab).await;
}

/// Drains the node of the pod `name`, and returns the grace with which the pod began to go.
async fn grace_given(lab: &Lab, name: &str, own: u32, flags: &str) -> Option<i64> {
    place_as(lab, name, |pod| pod.grace(own)).await;
    let witness = lab.witness().await;
    drain(lab, &format!("{name}-node --force {flags}")).await.assert_success();
    let history = witness.history().await;
    history.terminations().iter().find(|pod| pod.name == name)?.grace
}

/// kubereboot/kured#237: a library's zero value meant no grace at all.
async fn unset_means_the_pods_own(lab: &Lab) {
    assert_eq!(Drain::new(Pick::names(["a"])).grace_seconds, None);
    assert_eq!(grace_given(lab, "unset", 300, "").await, Some(300));
    assert_eq!(grace_given(lab, "negative", 300, "--grace-period=-1").await, Some(300));
    assert_eq!(grace_given(lab, "deleted", 300, "--disable-eviction").await, Some(300));

    let spared = place_as(lab, "spared", |pod| pod.grace(300)).await;
    let refused = lab.bailiff("evict spared --grace-period=0 -o json").await;
    refused.assert_code(3).assert_reason("spared", "needs-force-delete", &[]);
    assert!(lab.is_untouched(&spared).await);
}

/// kubernetes/kubernetes#94435: pods with a long grace died at a drainer's hidden cap of ten minutes.
async fn a_long_grace_is_not_capped(lab: &Lab) {
    assert_eq!(grace_given(lab, "direct", 3600, "--via direct").await, Some(3600));
    assert_eq!(grace_given(lab, "limited", 3600, "--timeout 10m --deadline 10m").await, Some(3600));

    place_as(lab, "long", |pod| pod.grace(3600).never_stops()).await;
    let mut run = drain(lab, "long-node --force").spawn();
    told(&mut run, "long", "terminating", &["3600 s"]).await;
    lab.force_delete(Kind::POD, "long").await;
    run.wait().await.assert_success();
}

/// kubernetes/kubernetes#83916: a kubelet waits out the first grace, whatever a second delete says.
async fn the_grace_is_chosen_once_and_shortening_is_best_effort(lab: &Lab) {
    assert_eq!(grace_given(lab, "chosen", 120, "--grace-period 60").await, Some(60));
    assert_eq!(writes_to(lab, "chosen").await.len(), 1);

    place_as(lab, "deaf", |pod| pod.grace(120).never_stops()).await;
    lab.delete(Kind::POD, "deaf").await;
    let mut run = drain(lab, "deaf-node --force --grace-period 60").spawn();
    told(&mut run, "deaf", "terminating", &["60 s"]).await;

    let shortened = lab.bailiff("delete pod deaf --grace-period 1 --wait=false -o json").await;
    shortened.assert_success().assert_reason("deaf", "shortened", &["kubelet"]);
    // The shortened grace runs out, but only the pod's end counts.
    told(&mut run, "deaf", "overdue", &["kubelet"]).await;
    assert!(run.is_running());
    lab.force_delete(Kind::POD, "deaf").await;
    run.wait().await.assert_success();
}
