//! The moment at which new policies or a cancel take hold. Only the library lets a scenario pick that moment.

use std::sync::Arc;

use bailiff_host::{Admission, Cluster, Conclusion, Drain, Pick, Policies, Review, Run, Sandbox, Via};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, watch};

use super::*;
use crate::embedder;

/// Where two things are ready at once tokio picks one at random, so one round could pass by luck.
const ROUNDS: usize = 8;
/// How many pods of a batch the direct route works on at once.
const DELETES_AT_ONCE: usize = 16;
const FROZEN: &str = "under freeze launch";

struct Sets {
    lenient: Policies,
    /// Holds a pod while it has the label `hold`.
    holding: Policies,
    /// Holds every pod.
    frozen: Policies,
}

#[tokio::test]
async fn nothing_goes_on_the_word_of_policies_that_have_been_replaced() {
    let lab = Lab::bare().await;
    let sandbox = Sandbox::with_cache(None);
    let lenient = Policies::new(sandbox.load("standard").unwrap());
    let forever = json!({"freezes": [{"name": "launch", "start": "2000-01-01", "end": "2200-01-01"}]});
    let sets = Sets {
        holding: lenient.clone().with(sandbox.load(guest("hold")).unwrap()),
        frozen: lenient.clone().with(sandbox.load("windows").unwrap().with_settings(&forever).unwrap()),
        lenient,
    };
    let cluster = embedder::cluster(&lab.kubeconfig(User::Bailiff)).await;

    the_very_next_review_has_the_new_set(&lab, &cluster, &sets).await;
    a_drain_sees_what_changed_meanwhile_with_the_new_set(&lab, &cluster, &sets).await;
    what_the_old_set_was_deciding_is_not_sent(&lab, &cluster, &sets).await;
    nor_is_what_was_being_decided_at_a_cancel(&lab, &cluster, &sets).await;
    a_direct_batch_is_broken_off(&lab, &sets).await;
}

/// Drains the node `name` on request, under the sets that the sender is given.
fn serve(cluster: &Cluster, name: &str, via: Via, first: &Policies) -> (Run, watch::Sender<Policies>) {
    let mut job = Drain::new(Pick::names([name]));
    (job.force, job.via) = (true, via);
    let (current, policies) = watch::channel(first.clone());
    (cluster.drain_on_request(job, policies), current)
}

/// Sends `set`, and returns once the drain is in a call to it. It stays there until the guard is dropped.
async fn stall_in(current: &watch::Sender<Policies>, set: &Policies) -> OwnedMutexGuard<()> {
    let (gate, arrival) = (Arc::new(Mutex::new(())), Arc::new(Notify::new()));
    let (closed, arrived) = (gate.clone().lock_owned().await, arrival.clone().notified_owned());
    current.send_replace(set.clone().observed_by(move |_| {
        arrival.notify_waiters();
        drop(gate.blocking_lock());
    }));
    tokio::time::timeout(secs(90), arrived).await.expect("the new set was never asked");
    closed
}

async fn assert_frozen(lab: &Lab, pod: &Object) {
    tokio::select! {
        _ = reaches(lab, pod.name(), "Draining", FROZEN) => assert_untouched(lab, pod).await,
        () = wait_until_gone(lab, pod.name()) => panic!("{pod:?} was evicted under a freeze"),
    }
}

async fn the_very_next_review_has_the_new_set(lab: &Lab, cluster: &Cluster, sets: &Sets) {
    place(lab, "reviewed", pod("reviewed")).await;
    let (current, policies) = watch::channel(sets.lenient.clone());
    let reviewer = cluster.reviewer(policies, "home").await.unwrap();
    reviewer.ready().await.unwrap();
    let review = Review::new("default", "reviewed");
    let is_held = async || matches!(reviewer.review(&review).await.unwrap(), Admission::Held(_));

    for _ in 0..ROUNDS {
        current.send_replace(sets.frozen.clone());
        assert!(is_held().await, "it was allowed under a freeze");
        current.send_replace(sets.lenient.clone());
        assert!(!is_held().await, "it was held by a freeze that is over");
    }

    current.send_replace(sets.frozen.clone());
    drop(current);
    futures::FutureExt::now_or_never(is_held());
    assert!(is_held().await, "the last set was lost with its sender, or with a review that was given up");
}

async fn a_drain_sees_what_changed_meanwhile_with_the_new_set(lab: &Lab, cluster: &Cluster, sets: &Sets) {
    for name in (0..ROUNDS).map(|round| format!("round-{round}")) {
        let (run, current) = serve(cluster, &name, Via::Api, &sets.holding);
        let held = drain_half_way(lab, &name).await;
        let stall = stall_in(&current, &sets.holding).await;

        // The freeze comes before the label goes, so at no time may the pod be evicted.
        current.send_replace(sets.frozen.clone());
        unlabel(lab, &name, "hold").await;
        // Lets the watch deliver it, so that the drain finds both changes waiting.
        tokio::time::sleep(millis(100)).await;
        drop(stall);

        assert_frozen(lab, &held).await;
        run.abandon();
    }
}

async fn what_the_old_set_was_deciding_is_not_sent(lab: &Lab, cluster: &Cluster, sets: &Sets) {
    let (run, current) = serve(cluster, "overtaken", Via::Api, &sets.holding);
    let held = drain_half_way(lab, "overtaken").await;
    let stall = stall_in(&current, &sets.lenient).await;

    current.send_replace(sets.frozen.clone());
    drop(stall);

    assert_frozen(lab, &held).await;
    current.send_replace(sets.lenient.clone());
    drained(lab, "overtaken").await;
    run.abandon();
}

async fn nor_is_what_was_being_decided_at_a_cancel(lab: &Lab, cluster: &Cluster, sets: &Sets) {
    let (run, current) = serve(cluster, "cancelled", Via::Api, &sets.holding);
    let held = drain_half_way(lab, "cancelled").await;
    let stall = stall_in(&current, &sets.lenient).await;

    run.cancel();
    drop(stall);

    assert_eq!(run.report().await.unwrap().conclusion, Conclusion::Interrupted);
    assert_untouched(lab, &held).await;
}

async fn a_direct_batch_is_broken_off(lab: &Lab, sets: &Sets) {
    let size = DELETES_AT_ONCE + 8;
    lab.add_nodes(["batch"]).await;
    lab.create_all((0..size).map(|number| pod(&format!("batch-{number}")).label("app", "batch").on("batch")))
        .await;
    lab.wait_for_ready("app=batch", size).await;
    let proxy = lab.proxy(|_| Fault::Pass).await;
    let cluster = embedder::cluster(&lab.kubeconfig_through(&proxy, User::Bailiff)).await;
    let (run, current) = serve(&cluster, "batch", Via::Direct, &sets.lenient);
    let mut frozen = Some(sets.frozen.clone());
    proxy.set_rule(move |request| {
        if let Some(frozen) = frozen.take_if(|_| request.is_write() && request.path.contains("/pods/")) {
            current.send_replace(frozen);
        }
        Fault::Pass
    });

    request_drain(lab, "batch").await;

    tokio::select! {
        _ = reaches(lab, "batch", "Draining", FROZEN) => {}
        _ = reaches(lab, "batch", "Drained", "") => panic!("the whole batch went under a freeze"),
    }
    run.cancel();
    assert_eq!(run.report().await.unwrap().conclusion, Conclusion::Interrupted);
    let deletes = proxy.requests().iter().filter(|(request, _)| request.method == Method::DELETE).count();
    assert!(deletes <= DELETES_AT_ONCE, "{deletes} of {size} pods were deleted");
}
