//! The moment at which new policies take over. Only the library lets a scenario pick that moment.

use std::sync::Arc;

use bailiff_host::{Admission, Drain, Pick, Policies, Review, Sandbox};
use tokio::sync::{Mutex, Notify, watch};

use super::*;
use crate::embedder::cluster;

/// Where two things are ready at once tokio picks one at random, so one round could pass by luck.
const ROUNDS: usize = 8;

struct Sets {
    /// Holds a pod while it has the label `hold`.
    holding: Policies,
    /// Holds every pod.
    frozen: Policies,
}

#[tokio::test]
async fn nothing_is_decided_by_a_set_that_has_been_replaced() {
    let lab = Lab::bare().await;
    let sandbox = Sandbox::with_cache(None);
    let standard = Policies::new(sandbox.load("standard").unwrap());
    let forever = json!({"freezes": [{"name": "launch", "start": "2000-01-01", "end": "2200-01-01"}]});
    let sets = Sets {
        holding: standard.clone().with(sandbox.load(guest("hold")).unwrap()),
        frozen: standard.with(sandbox.load("windows").unwrap().with_settings(&forever).unwrap()),
    };

    the_very_next_review_has_the_new_set(&lab, &sets).await;
    a_drain_sees_what_changed_meanwhile_with_the_new_set(&lab, &sets).await;
}

async fn the_very_next_review_has_the_new_set(lab: &Lab, sets: &Sets) {
    place(lab, "reviewed", pod("reviewed")).await;
    let (current, policies) = watch::channel(sets.holding.clone());
    let reviewer = cluster(lab, User::Bailiff).await.reviewer(policies, "home").await.unwrap();
    reviewer.ready().await.unwrap();
    let review = Review::new("default", "reviewed");
    let is_held = async || matches!(reviewer.review(&review).await.unwrap(), Admission::Held(_));

    for _ in 0..ROUNDS {
        current.send_replace(sets.frozen.clone());
        assert!(is_held().await, "it was allowed under a freeze");
        current.send_replace(sets.holding.clone());
        assert!(!is_held().await, "it was held by a freeze that is over");
    }

    current.send_replace(sets.frozen.clone());
    drop(current);
    assert!(is_held().await, "the last set was lost with its sender");
}

async fn a_drain_sees_what_changed_meanwhile_with_the_new_set(lab: &Lab, sets: &Sets) {
    let (gate, at_the_gate) = (Arc::new(Mutex::new(())), Arc::new(Notify::new()));
    let stalling = sets.holding.clone().observed_by({
        let (gate, at_the_gate) = (gate.clone(), at_the_gate.clone());
        move |_| {
            at_the_gate.notify_waiters();
            drop(gate.blocking_lock());
        }
    });
    let mut job = Drain::new(Pick::Selector(String::new()));
    job.force = true;
    let (current, policies) = watch::channel(sets.holding.clone());
    let _run = cluster(lab, User::Bailiff).await.drain_on_request(job, policies);

    for name in (0..ROUNDS).map(|round| format!("round-{round}")) {
        current.send_replace(sets.holding.clone());
        let held = drain_half_way(lab, &name).await;
        let (closed, stalled) = (gate.lock().await, at_the_gate.notified());
        current.send_replace(stalling.clone());
        stalled.await;

        // The freeze comes before the label goes, so at no time may the pod be evicted.
        current.send_replace(sets.frozen.clone());
        unlabel(lab, &name, "hold").await;
        // Lets the watch deliver it, so that the drain finds both changes waiting.
        tokio::time::sleep(millis(100)).await;
        drop(closed);

        let is_frozen = reaches(lab, &name, "Draining", "under freeze launch");
        tokio::select! {
            _ = is_frozen => assert_untouched(lab, &held).await,
            () = wait_until_gone(lab, &name) => panic!("{name} was evicted under a freeze"),
        }
        call_off(lab, &name).await;
        reaches(lab, &name, "CalledOff", "").await;
    }
}
