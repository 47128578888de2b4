use super::*;
use crate::Reason;
use crate::engine::testing::*;
use crate::engine::write::{Outcome, Refusal};
use crate::view::{Item, Update};
use crate::wit::eviction::Exclusive;

#[test]
fn a_claim_fits_beside_what_others_hold() {
    let zone = |value: &str| Usage::Exclusive(Exclusive { key: "web".into(), value: value.into() });
    let (holder, neighbour) = (pod("a").meta.clone(), pod("b").meta.clone());
    let stranger = crate::wit::Meta { namespace: "other".into(), ..neighbour.clone() };
    for (case, held, pod, wanted, fits) in [
        ("its own unit", of_budget(1), &holder, of_budget(1), true),
        ("a full budget", of_budget(1), &neighbour, of_budget(1), false),
        ("the capacity of the one who asks", of_budget(1), &neighbour, of_budget(2), true),
        ("a namesake budget", of_budget(1), &stranger, of_budget(1), true),
        ("a key named like the budget", of_budget(1), &neighbour, of_key(1), true),
        ("a key across namespaces", of_key(1), &stranger, of_key(1), false),
        ("no capacity", zone("east"), &neighbour, of_key(0), false),
        ("the same value", zone("east"), &neighbour, zone("east"), true),
        ("another value", zone("east"), &neighbour, zone("west"), false),
    ] {
        let mut room = Room::default();
        room.take(&holder, [&held]);
        assert_eq!(room.fits(pod, &wanted), fits, "{case}");
    }
}

fn sent() -> Evictions {
    let mut evictions = Evictions::default();
    evictions.hold(&pod("a"), vec![of_budget(1), of_key(1)], &[budget(1, &[])], second(1));
    evictions
}

/// Whether the budget, and whether the key, is held against another pod.
fn held(evictions: &Evictions) -> [bool; 2] {
    [of_budget(1), of_key(1)].map(|usage| !evictions.room().fits(&pod("b").meta, &usage))
}

#[test]
fn an_eviction_holds_its_budget_until_that_is_read_and_its_key_until_the_pod_is_gone() {
    let accepted = || Some(Outcome::Accepted { grace: 30 });
    let lost = || Some(Outcome::Unknown(String::new()));
    let refused = || Some(Outcome::Refused(Refusal::Budget, Reason::new("no", "no")));
    let (there, going) = (|| Some(pod("a")), || Some(terminating("a")));
    for (case, outcome, seen, budgets_read, now, expected) in [
        ("under way", None, None, 3, 60, [true, true]),
        ("accepted, and not yet seen", accepted(), there(), 0, 60, [true, true]),
        ("accepted, and the budget read since", accepted(), going(), 3, 3, [false, true]),
        ("accepted, and only the pod seen to go", accepted(), None, 0, 3, [true, false]),
        ("refused", refused(), there(), 0, 3, [false, false]),
        ("lost, and may yet land", lost(), there(), 3, 36, [false, true]),
        ("lost, and can no longer land", lost(), there(), 3, 37, [false, false]),
        ("lost, and has landed", lost(), going(), 3, 60, [false, true]),
    ] {
        let (mut bench, mut evictions) = (Bench::default(), sent());
        bench.list(&pods(), 0, seen.map(Item::Pod));
        bench.list(&budgets(), budgets_read, []);
        bench.remove("a", "", outcome);
        evictions.settle(&bench.at(now));
        assert_eq!(held(&evictions), expected, "{case}");
    }
}

#[test]
fn a_budget_that_lists_the_pod_anew_counts_the_unit_itself() {
    for (case, before, after, is_held) in [
        ("its entry", &[][..], &["a"][..], false),
        ("another pod's entry", &[], &["b"], true),
        ("the entry of a namesake before it", &["a"], &["a"], true),
    ] {
        let mut evictions = Evictions::default();
        evictions.hold(&pod("a"), vec![of_budget(1), of_key(1)], &[budget(1, before)], second(1));
        evictions.observe(&Update::Changed(Item::Budget(budget(0, after))));
        assert_eq!(held(&evictions), [is_held, true], "{case}");
    }
}

#[test]
fn an_approval_holds_its_keys_for_one_turn() {
    let claims = [claim(of_budget(0)), claim(of_key(1))];
    for (case, asking, now, expected) in [
        ("another pod", "b", 29, Some("full")),
        ("another pod, after the turn", "b", 30, None),
        ("the same pod", "a", 18, None),
        ("the same pod, too late to land", "a", 19, Some("turn-over")),
        ("the same pod, while it yields", "a", 35, Some("turn-over")),
        ("the same pod, for a new turn", "a", 36, None),
    ] {
        let mut approvals = Approvals::default();
        approvals.hold(&pod("a"), &claims, second(0)).unwrap();
        let (asking, now) = (pod(asking), second(now));
        let refusal = approvals
            .objection(&asking, &claims, now)
            .or_else(|| approvals.hold(&asking, &claims, now).err());
        assert_eq!(refusal.map(|reason| reason.code).as_deref(), expected, "{case}");
    }
}

#[test]
fn an_approval_ends_when_its_pod_is_seen_to_go() {
    let (mut approvals, claims) = (Approvals::default(), [claim(of_key(1))]);
    approvals.hold(&pod("a"), &claims, second(0)).unwrap();
    approvals.free("a");
    assert_eq!(approvals.objection(&pod("b"), &claims, second(1)), None);
}
