use serde_json::json;

use super::*;

use crate::view::{Item, Kind};
use crate::wit::deletion::{Propagation, Step};
use crate::wit::drain::Decision::{self, Block, Evict, Leave, Wait};

fn opinions<V>(base: V, added: impl IntoIterator<Item = V>) -> Opinions<V> {
    let attributed =
        |value| Attributed { by: Author { name: "test".into(), digest: "sha256:0".into() }, value };
    Opinions { base: attributed(base), added: added.into_iter().map(attributed).collect() }
}

fn reason() -> wit::Reason {
    wit::Reason { code: "test".into(), message: "test".into(), remedy: None }
}

fn subject() -> wit::Meta {
    Item::from_json(&Kind::POD, &json!({"metadata": {"name": "p"}})).unwrap().meta().clone()
}

fn drain(decision: Decision, wave: Option<i32>, overrides_base: bool) -> drain::Verdict {
    drain::Verdict {
        uid: String::new(),
        decision,
        reason: reason(),
        overrides_base,
        until: None,
        wave,
        warnings: Vec::new(),
        fallbacks: Vec::new(),
        other: Vec::new(),
    }
}

fn drained(base: drain::Verdict, added: impl IntoIterator<Item = drain::Verdict>) -> (Decision, i32) {
    let combined = opinions(base, added).combine();
    (*combined.ruling.decision, combined.wave)
}

#[test]
fn loosening_the_base_takes_an_override() {
    let base = || drain(Block, Some(100), false);
    assert_eq!(drained(base(), []), (Block, 100));
    assert_eq!(drained(base(), [drain(Evict, Some(5), false)]), (Block, 100));
    assert_eq!(drained(base(), [drain(Evict, None, true)]), (Evict, 100));
    assert_eq!(drained(base(), [drain(Evict, Some(5), true), drain(Leave, Some(7), false)]), (Leave, 7));
    assert_eq!(drained(drain(Evict, None, false), [drain(Evict, Some(-1), false)]), (Evict, 0));
}

#[test]
fn added_policies_never_undo_each_other_in_any_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let any = |random: &mut fastrand::Rng| {
        drain(
            [Evict, Leave, Wait, Block][random.usize(..4)],
            random.bool().then(|| random.i32(-2..3)),
            random.bool(),
        )
    };
    for _ in 0..1000 {
        let base = any(&mut random);
        let mut added: Vec<_> = (0..random.usize(..4)).map(|_| any(&mut random)).collect();
        let (decision, wave) = drained(base.clone(), added.clone());
        assert!(added.iter().all(|each| each.decision as u8 <= decision as u8 && each.wave <= Some(wave)));
        random.shuffle(&mut added);
        assert_eq!(drained(base, added), (decision, wave));
    }
}

#[test]
fn claims_add_up_and_only_an_override_bypasses_budgets() {
    use eviction::{Claim, Share, Usage};
    let verdict = |usage, bypass_budget, overrides_base| eviction::Verdict {
        uid: String::new(),
        decision: eviction::Decision::Allow,
        reason: reason(),
        overrides_base,
        until: None,
        rank: None,
        claims: vec![Claim { usage, when_full: reason() }],
        preparation: None,
        bypass_budget,
        other: Vec::new(),
    };
    let share = || Share { key: "k".into(), capacity: 1 };
    let combined = |overrides| {
        let added = verdict(Usage::Units(share()), true, overrides);
        let ruling =
            opinions(verdict(Usage::Budget(share()), false, false), [added]).combine(&subject()).unwrap();
        (ruling.claims.len(), ruling.bypass.is_some())
    };
    assert_eq!((combined(false), combined(true)), ((2, false), (1, true)));
}

fn deletion(grace_seconds: Option<u32>, steps: &[Step], overrides_base: bool) -> deletion::Verdict {
    deletion::Verdict {
        uid: String::new(),
        refuse: false,
        reason: reason(),
        overrides_base,
        grace_seconds,
        steps: steps.to_vec(),
        other: Vec::new(),
    }
}

#[test]
fn the_longest_grace_wins_and_the_pods_own_counts() {
    let grace = |added: &[(Option<u32>, bool)]| {
        let added = added.iter().map(|&(grace, overrides)| deletion(grace, &[], overrides));
        opinions(deletion(None, &[], false), added).combine(&subject(), 30, None).unwrap().grace.value
    };
    assert_eq!(grace(&[(Some(10), false)]), None);
    assert_eq!(grace(&[(Some(60), false)]), Some(60));
    assert_eq!(grace(&[(Some(10), true), (None, false)]), Some(10));
    assert_eq!(grace(&[(Some(10), true), (Some(20), false)]), Some(20));
}

#[test]
fn conflicting_steps_name_both_policies() {
    let (background, orphan) = ([Step::Delete(Propagation::Background)], [Step::Delete(Propagation::Orphan)]);
    let combined = |overrides| {
        opinions(deletion(None, &background, false), [deletion(None, &orphan, overrides)]).combine(
            &subject(),
            0,
            None,
        )
    };
    assert_eq!(*combined(true).unwrap().steps, orphan);
    assert_eq!(combined(false).unwrap_err().to_string().matches("policy test (sha256:0)").count(), 2);
}
