use std::sync::Arc;

use super::*;
use crate::engine::testing::*;
use crate::guard::grace::Terms;
use crate::policy::{DeletionRuling, EvictionRuling, Ruling};
use crate::view::Item;
use crate::wit::eviction::Decision;

fn reason(code: &str) -> Reason {
    Reason::new(code, "because")
}

fn allowed() -> Permission {
    Permission::Allowed(Permit { terms: Terms::Plain, scale_up: None, release: None })
}

/// A pod under one budget with this much room.
fn ruled(permission: Permission, room: u32, claims: &[Usage]) -> RuledPod {
    let eviction = EvictionRuling {
        ruling: Ruling { decision: by_policy(Decision::Allow), reason: reason("fine"), until: None },
        rank: 0,
        claims: claims.iter().cloned().map(claim).collect(),
        preparation: None,
        release: None,
        bypass: None,
        warnings: Vec::new(),
    };
    let (grace, steps) = (by_policy(None), by_policy(Vec::new()));
    let rulings = Arc::new((eviction, DeletionRuling { refusal: None, grace, reason: reason("own"), steps }));
    let (budgets, owners) = (vec![budget(room, &[])], Vec::new());
    RuledPod { pod: pod("a"), home: pods(), budgets, owners, permission, rulings }
}

fn by(route: Route) -> Mode {
    Mode { route, dry_run: DryRun::None, one_attempt: false }
}

/// What has become of the pod's removal so far.
enum Sent {
    Never,
    InFlight,
    Answered(Outcome),
}

fn refused(refusal: Refusal) -> Sent {
    Sent::Answered(Outcome::Refused(refusal, reason("refused")))
}

/// The gate's answer in a few words. The pod and its budget were last read at `read`.
fn answer(mode: &Mode, ruled: &RuledPod, sent: Sent, read: u64, now: u64) -> String {
    let (mut bench, held) = (Bench::default(), Evictions::default());
    bench.list(&pods(), read, [Item::Pod(ruled.pod.clone())]);
    bench.list(&budgets(), read, []);
    match sent {
        Sent::Never => {}
        Sent::InFlight => bench.remove("a", &ruled.basis(), None),
        Sent::Answered(outcome) => bench.remove("a", &ruled.basis(), Some(outcome)),
    }
    let (tick, gate) = (bench.at(now), Gate { mode, claims: &held, ruled });
    match gate.permit(&tick).and_then(|_| gate.passage(&tick, &held.room())) {
        Ok(Passage { may_send: true, is_offer, .. }) => if is_offer { "offer" } else { "send" }.to_owned(),
        Ok(_) => "rest".to_owned(),
        Err(Progress::Queued) => "queued".to_owned(),
        Err(Progress::Going) => "going".to_owned(),
        Err(Progress::Trying(why)) => {
            format!("trying{}", why.map(|it| format!(" {}", it.code)).unwrap_or_default())
        }
        Err(Progress::Waiting(why)) => format!("waiting {}", why.code),
        Err(Progress::Blocked(why)) => format!("blocked {}", why.code),
        Err(Progress::Failed(why)) => format!("failed {}", why.code),
    }
}

#[test]
fn the_policies_decide_unless_a_write_of_ours_is_under_way() {
    for (permission, sent, expected) in [
        (allowed(), Sent::Never, "send"),
        (allowed(), Sent::InFlight, "trying"),
        (Permission::Held(reason("held")), Sent::Never, "waiting held"),
        (Permission::Held(reason("held")), Sent::InFlight, "trying"),
        (Permission::Denied(reason("denied")), Sent::Never, "blocked denied"),
        (Permission::Denied(reason("denied")), Sent::InFlight, "trying"),
        (Permission::Going, Sent::Answered(Outcome::Failed(reason("late"))), "going"),
    ] {
        assert_eq!(answer(&by(Route::Api), &ruled(permission, 1, &[of_budget(1)]), sent, 0, 3), expected);
    }
}

#[test]
fn only_a_budget_that_the_server_keeps_is_tried_when_full() {
    for (case, route, room, claims, expected) in [
        ("a full budget", Route::Api, 0, vec![of_budget(0)], "offer"),
        ("the direct route", Route::Direct, 0, vec![of_budget(0)], "waiting full"),
        ("a policy's tighter limit", Route::Api, 1, vec![of_budget(0)], "waiting full"),
        ("a full key", Route::Api, 1, vec![of_budget(1), of_key(0)], "waiting full"),
        ("a full key and a full budget", Route::Api, 0, vec![of_budget(0), of_key(0)], "waiting full"),
    ] {
        assert_eq!(
            answer(&by(route), &ruled(allowed(), room, &claims), Sent::Never, 0, 3),
            expected,
            "{case}"
        );
    }
    let closed = ruled(allowed(), 0, &[of_budget(0)]);
    let again = [11, 12].map(|now| answer(&by(Route::Api), &closed, refused(Refusal::Budget), 0, now));
    assert_eq!(again, ["waiting full", "offer"]);
}

#[test]
fn each_answer_has_its_own_way_on() {
    let accepted = || Sent::Answered(Outcome::Accepted { grace: 30 });
    let lost = || Sent::Answered(Outcome::Unknown(String::new()));
    let once = Mode { one_attempt: true, ..by(Route::Api) };
    let (api, direct) = (by(Route::Api), by(Route::Direct));
    for (case, mode, sent, read, now, expected) in [
        ("accepted", &api, accepted(), 0, 3, "going"),
        ("accepted, and still there", &api, accepted(), 5, 5, "waiting eviction-deferred"),
        ("accepted long ago", &api, accepted(), 5, 301, "send"),
        ("lost, and not read since", &api, lost(), 0, 60, "rest"),
        ("lost, and read since", &api, lost(), 3, 3, "send"),
        ("forbidden", &api, Sent::Answered(Outcome::Failed(reason("forbidden"))), 3, 60, "failed forbidden"),
        ("refused by a webhook", &api, refused(Refusal::Admission), 0, 6, "trying refused"),
        ("refused a while ago", &api, refused(Refusal::Admission), 0, 7, "send"),
        ("a delete refused by a webhook", &direct, refused(Refusal::Admission), 0, 7, "blocked refused"),
        ("refused its one attempt", &once, refused(Refusal::Budget), 0, 60, "waiting refused"),
    ] {
        assert_eq!(answer(mode, &ruled(allowed(), 1, &[of_budget(1)]), sent, read, now), expected, "{case}");
    }
}
