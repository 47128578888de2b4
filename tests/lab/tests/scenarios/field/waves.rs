//! Waves that wait for a later one, and waves that are only slow.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;

/// Longer than a wave that cannot move holds the next.
const SLOW: Duration = secs(15);

#[tokio::test]
async fn a_wave_yields_only_if_it_cannot_move() {
    let lab = Lab::start().await;
    tokio::join!(
        a_budget_that_waits_for_a_later_wave_is_outlasted(&lab),
        a_webhook_that_waits_for_a_later_wave_is_outlasted(&lab),
        a_slow_wave_holds_the_next(&lab, "starting", deployment("web", 2).start_delay(SLOW)),
        a_slow_wave_holds_the_next(&lab, "stopping", deployment("web", 1).stop_delay(SLOW)),
    );
}

/// Runs `first` and then a critical pod on the node of a new site, adds a spare, and returns the pods of
/// each.
async fn two_waves(lab: &Lab, site: &str, first: Workload) -> (Vec<Object>, Vec<Object>) {
    add_site(lab, site).await;
    let first = lab.deploy(at(site, first)).await;
    let last =
        lab.deploy(at(site, deployment("critical", 1).priority_class("system-cluster-critical"))).await;
    lab.add_spare(site).await;
    (first, last)
}

/// Asserts that all of `earlier` were gone before any of `later` began to leave.
fn assert_left_in_order(history: &History, earlier: &[Object], later: &[Object], output: &Output) {
    let revision = |sightings: Vec<&Sighting>, pod: &Object| {
        let sighting = sightings.into_iter().find(|sighting| sighting.uid == pod.uid());
        sighting.unwrap_or_else(|| panic!("{pod:?} is still there after {output}")).revision
    };
    let gone = earlier.iter().map(|pod| revision(history.removals(), pod)).max();
    let leaving = later.iter().map(|pod| revision(history.terminations(), pod)).min();
    assert!(gone < leaving, "{later:?} did not wait for {earlier:?} in {output}");
}

/// longhorn/longhorn#1286: a storage pod's budget is lifted only once its users have left.
async fn a_budget_that_waits_for_a_later_wave_is_outlasted(lab: &Lab) {
    let (storage, users) = two_waves(lab, "longhorn", deployment("storage", 1)).await;
    let guard = budget("storage").namespace("longhorn").min_available(1);
    let _operator = lab.budget_lifter(guard, users.clone()).await;
    let witness = lab.witness().await;

    let output = drain(lab, "longhorn-node --timeout 60s").await;

    output.assert_success();
    assert!(lab.pods_on("longhorn-node").await.is_empty());
    assert_left_in_order(&witness.history().await, &users, &storage, &output);
}

/// juicedata/juicefs-csi-driver#856: the same wait, for a mount pod. Here it is a webhook that keeps it.
async fn a_webhook_that_waits_for_a_later_wave_is_outlasted(lab: &Lab) {
    let (mounts, users) = two_waves(lab, "juicefs", deployment("mount", 1)).await;
    let is_used = Arc::new(AtomicBool::new(true));
    let judge = {
        let (mount, is_used) = (mounts[0].name().to_owned(), Arc::clone(&is_used));
        move |request: &Value| {
            if request["name"] == mount.as_str() && is_used.load(Ordering::Relaxed) {
                return Admission::deny(429, "the mount is in use");
            }
            Admission::Allow
        }
    };
    let _webhook = lab.eviction_webhook_in("juicefs", "mounts.example.com", judge).await;
    let witness = lab.witness().await;
    let run = drain(lab, "juicefs-node").spawn();

    wait_until("the mount's user has gone", async || lab.find(Kind::POD, &users[0].key()).await.is_none())
        .await;
    is_used.store(false, Ordering::Relaxed);

    let output = run.wait().await;
    output.assert_success();
    assert!(lab.pods_on("juicefs-node").await.is_empty());
    assert_left_in_order(&witness.history().await, &users, &mounts, &output);
}

/// A pod that is stopping, or whose budget waits for a replacement to start, may still need the critical
/// ones.
async fn a_slow_wave_holds_the_next(lab: &Lab, site: &str, web: Workload) {
    let (web, critical) = two_waves(lab, site, web).await;
    lab.protect(budget("web").namespace(site).max_unavailable(1)).await;
    let witness = lab.witness().await;

    let output = drain(lab, &format!("{site}-node")).await;

    output.assert_success();
    assert_left_in_order(&witness.history().await, &web, &critical, &output);
}
