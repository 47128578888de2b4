//! Replicas of the webhook, with the real [`Reviews`](crate::engine::review::Reviews) and the shipped `pace` or
//! `zones`, over one ledger. Their views lag and stall, their clocks differ, replies are lost, and they restart.
//!
//! The check looks only at the pods: none may go beside one that its policy keeps it apart from.

mod pods;
mod replica;

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use pods::Pods;
use replica::{Lease, Replica};
use serde_json::json;

use super::dice::Dice;
use super::scenario::EPOCH;
use super::setting;
use crate::{Policies, Sandbox};

const STEP: Duration = Duration::from_millis(250);
const LENGTH: Duration = Duration::from_secs(120);

/// A case makes about a hundred policy calls, so it stands for several of the other simulations'.
const WEIGHT: u64 = 10;

/// Compiled once for all cases, in the order of [`Rule`].
static POLICIES: LazyLock<[Policies; 2]> = LazyLock::new(|| {
    let sandbox = Sandbox::default();
    let base = Policies::new(sandbox.load("standard").unwrap());
    let by_app = json!({"groupLabel": "app", "readStatefulSets": false});
    let added =
        [sandbox.load("pace").unwrap(), sandbox.load("zones").unwrap().with_settings(&by_app).unwrap()];
    added.map(|policy| base.clone().with(policy))
});

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Pace,
    Zones,
}

#[derive(Clone, Copy)]
enum Sharing {
    OneLedger,
    /// The mistake that the check must be able to find.
    OneEach,
}

/// Returns how many pods went. The error tells of one that should not have.
fn play(seed: u64, sharing: Sharing) -> Result<u32, String> {
    let dice = &mut Dice::new(seed);
    let rule = dice.pick(&[Rule::Pace, Rule::Zones]);
    let policies = &POLICIES[rule as usize];
    // A replica that starts just after the Lease was deleted cannot know that there was one.
    let (has_deletions, eagerness) = (dice.chance(25), dice.number(3..=15));
    let mut pods = Pods::new(dice.number(3..=6));
    let count = dice.number(2..=3) as usize;
    let mut leases = vec![Lease::default(); count];
    let lease_of = |replica: usize| match sharing {
        Sharing::OneLedger => 0,
        Sharing::OneEach => replica,
    };
    let mut replicas: Vec<_> = (0..count)
        .map(|place| Replica::start(policies, &pods, &mut leases[lease_of(place)], EPOCH, dice))
        .collect();
    // When each approved eviction reaches the pod of this UID.
    let mut landings: Vec<(Timestamp, String)> = Vec::new();
    let (mut now, mut evicted) = (EPOCH, 0);

    while now < EPOCH + LENGTH {
        now += STEP;
        pods.advance(now, dice);
        for (_, uid) in landings.extract_if(.., |(at, _)| *at <= now) {
            let apart = |zone: &str, other: &str| rule == Rule::Pace || zone != other;
            if let Some(down) = pods.down_beside(&uid, apart) {
                return Err(format!("after {:#}, pod {uid} goes while pod {down} is down", now - EPOCH));
            }
            evicted += u32::from(pods.evict(&uid, now, dice));
        }
        for (place, replica) in replicas.iter_mut().enumerate() {
            let lease = &mut leases[lease_of(place)];
            let is_mishap = dice.number(1..=400) == 1;
            if is_mishap && has_deletions {
                lease.delete();
            } else if is_mishap {
                *replica = Replica::start(policies, &pods, lease, now, dice);
            }
            replica.follow(&pods, now, dice);
            let asked = pods.choose_settled(now, dice).filter(|_| dice.chance(eagerness));
            let mut approved: Vec<_> =
                asked.and_then(|name| replica.review(&name, &pods, now)).into_iter().collect();
            approved.extend(replica.go_on(lease, now, dice));
            for uid in approved {
                // Some are refused by a budget, and some wait out the server's conflicts over one.
                let delay = if dice.chance(30) { dice.millis(0..=10_000) } else { Duration::ZERO };
                landings.extend(dice.chance(85).then_some((now + delay, uid)));
            }
        }
    }
    Ok(evicted)
}

#[test]
fn replicas_never_let_two_pods_past_one_claim() {
    let first_seed = setting("BAILIFF_SIMULATOR_SEED", 1);
    let cases = setting("BAILIFF_SIMULATOR_CASES", 300).div_ceil(WEIGHT);
    let mut evicted = 0;
    for seed in (0..cases).map(|place| first_seed.wrapping_add(place)) {
        evicted += play(seed, Sharing::OneLedger).unwrap_or_else(|why| panic!("seed {seed}: {why}"));
    }
    println!("played {cases} cases of shared claims, in which {evicted} pods went");
    assert!(cases < WEIGHT || u64::from(evicted) > cases, "only {evicted} pods went in {cases} cases");
}

#[test]
fn replicas_with_a_ledger_each_are_found_out() {
    assert!((1..=50).any(|seed| play(seed, Sharing::OneEach).is_err()));
}
