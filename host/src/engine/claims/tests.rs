use super::approvals::{Application, Ledger, Standing};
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

/// Judged at this second, on a view that is up to date.
fn application(name: &str, usage: Usage, at: u64) -> Application {
    Application::new(pod(name).target(), vec![claim(of_budget(0)), claim(usage)], second(at))
}

/// A ledger in which these pods took a unit each at second 0, as another replica reads it.
fn approved(pods: &[&str]) -> Ledger {
    let mut ledger = Ledger::default();
    for name in pods {
        ledger.admit(&application(name, of_key(9), 0), second(0)).unwrap();
    }
    Ledger::decode(Some(&ledger.encode()), true, second(0)).unwrap()
}

/// The code of the refusal.
fn refusal(ledger: &mut Ledger, application: &Application, now: u64) -> Option<String> {
    ledger.admit(application, second(now)).err().map(|reason| reason.code)
}

#[test]
fn an_approval_holds_its_keys_for_one_turn() {
    for (case, asking, as_of, now, expected) in [
        ("another pod", "b", 29, 29, Some("full")),
        ("another pod, by a clock that may be ahead", "b", 31, 31, Some("full")),
        ("another pod, after the turn", "b", 32, 32, None),
        ("another pod, on a view from within the turn", "b", 29, 44, Some("full")),
        ("another pod, on too old a view", "b", 40, 56, Some("view-stale")),
        ("the same pod", "a", 18, 18, None),
        ("the same pod, too late to land", "a", 19, 19, Some("turn-over")),
        ("the same pod, while it yields", "a", 42, 42, Some("turn-over")),
        ("the same pod, for a new turn", "a", 43, 43, None),
    ] {
        let asking = application(asking, of_key(1), as_of);
        assert_eq!(refusal(&mut approved(&["a"]), &asking, now).as_deref(), expected, "{case}");
    }
}

#[test]
fn only_a_new_claim_changes_the_ledger() {
    let mut ledger = approved(&["a"]);
    let before = ledger.encode();
    let dry_run = Application { is_dry_run: true, ..application("b", of_key(2), 1) };

    assert_eq!(ledger.check(&application("a", of_key(1), 1), second(1)), Ok(Standing::Held));
    for asking in [application("a", of_key(1), 1), application("b", of_key(1), 1), dry_run] {
        refusal(&mut ledger, &asking, 1);
        assert_eq!(ledger.encode(), before, "{asking:?}");
    }
}

#[test]
fn an_approval_that_one_reader_passes_over_still_binds_the_others() {
    let mut ledger = approved(&["a"]);
    let caught_up = Application { departed: ["a".to_owned()].into(), ..application("b", of_key(1), 1) };

    assert_eq!(refusal(&mut ledger, &caught_up, 1), None);
    assert_eq!(refusal(&mut ledger, &application("c", of_key(2), 1), 1).as_deref(), Some("full"));
}

#[test]
fn a_drain_counts_its_own_pods_unless_others_share_the_key() {
    for (holders, capacity, expected) in [(&["a"][..], 1, None), (&["a", "other"], 2, Some("full"))] {
        let next = Application { own: ["a".to_owned()].into(), ..application("b", of_key(capacity), 1) };
        assert_eq!(refusal(&mut approved(holders), &next, 1).as_deref(), expected, "{holders:?}");
    }
}

#[test]
fn a_ledger_that_is_lost_admits_nothing_until_its_approvals_have_lapsed() {
    for (case, stored, has_existed, expected) in [
        ("the first", None, false, None),
        ("deleted", None, true, Some("ledger-lost")),
        ("not JSON", Some("{"), false, Some("ledger-lost")),
        ("other JSON", Some(r#"{"version": 1, "approvals": []}"#), true, Some("ledger-lost")),
    ] {
        let mut ledger = Ledger::decode(stored, has_existed, second(0)).unwrap();
        assert_eq!(refusal(&mut ledger, &application("a", of_key(1), 33), 33).as_deref(), expected, "{case}");
        assert_eq!(refusal(&mut ledger, &application("a", of_key(1), 34), 34), None, "{case}");
    }
    let later = Ledger::decode(Some(r#"{"version": 2}"#), true, second(0));
    assert_eq!(later.unwrap_err().code, "ledger-unreadable");
}

#[test]
fn a_full_ledger_has_room_again_once_approvals_have_lapsed() {
    let bulky = |name: &str| Usage::Exclusive(Exclusive { key: name.repeat(150 << 10), value: name.into() });
    let mut ledger = Ledger::default();

    assert_eq!(refusal(&mut ledger, &application("a", bulky("a"), 0), 0), None);
    assert_eq!(refusal(&mut ledger, &application("b", bulky("b"), 48), 48).as_deref(), Some("ledger-full"));
    assert_eq!(refusal(&mut ledger, &application("b", bulky("b"), 49), 49), None);
}
