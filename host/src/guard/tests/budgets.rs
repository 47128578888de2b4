//! What the Eviction API does is in `pkg/registry/core/pod/storage/eviction.go` of Kubernetes.

use std::sync::Arc;

use super::Objection::{Needs, Nonsense};
use super::*;
use crate::guard::budgets::Charge::{Exempt, Paid, Unit};
use crate::guard::budgets::{charge, check, room};
use crate::policy::EvictionRuling;
use crate::view::Budget;
use crate::wit::Route::{Api, Delete, Direct};
use crate::wit::eviction::{Claim, Decision, Share, Usage};

/// Freshly counted, and called `web`.
fn budget(healthy: i32, desired: i32) -> wit::Budget {
    let status = json!({
        "observedGeneration": 1,
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "disruptionsAllowed": (healthy - desired).max(0),
    });
    let fields = json!({"metadata": {"generation": 1}, "status": status});
    item(&Kind::BUDGET, "web", fields).budget().unwrap().record.clone()
}

fn uncounted(mut budget: wit::Budget) -> wit::Budget {
    budget.meta.generation += 1;
    budget
}

#[test]
fn a_pod_costs_a_unit_unless_kubernetes_exempts_it() {
    let unready = || wit::Pod { ready_since: None, ..pod() };
    let lenient = || wit::Budget { unhealthy_policy: Some("AlwaysAllow".into()), ..budget(1, 2) };
    for (case, pod, budget, expected) in [
        ("ready", pod(), budget(3, 2), Unit),
        ("phase unknown", in_phase("Unknown"), budget(3, 2), Unit),
        ("pending", in_phase("Pending"), budget(1, 2), Exempt),
        ("succeeded", in_phase("Succeeded"), budget(1, 2), Exempt),
        ("failed", in_phase("Failed"), budget(1, 2), Exempt),
        ("terminating", terminating(pod()), budget(1, 2), Exempt),
        ("unready, budget just met", unready(), budget(2, 2), Exempt),
        ("unready, budget not met", unready(), budget(1, 2), Unit),
        ("unready, budget wants no pod", unready(), budget(1, 0), Unit),
        ("unready, AlwaysAllow", unready(), lenient(), Exempt),
        ("ready, AlwaysAllow", pod(), lenient(), Unit),
    ] {
        for route in [Api, Direct] {
            assert_eq!(charge(&pod, &budget, &route), expected, "{case}, {route:?}");
        }
    }
}

#[test]
fn only_the_direct_route_reuses_an_entry_and_only_a_sound_one() {
    let listing = |name: &str, at: i64, budget: wit::Budget| wit::Budget {
        disrupted_pods: vec![(name.into(), at)],
        ..budget
    };
    for (case, budget, route, expected) in [
        ("listed", listing("web-0", CREATED, budget(2, 2)), Direct, Paid),
        ("the server spends again", listing("web-0", CREATED, budget(2, 2)), Api, Unit),
        ("an earlier namesake", listing("web-0", CREATED - 1000, budget(2, 2)), Direct, Unit),
        ("another pod", listing("web-1", CREATED, budget(2, 2)), Direct, Unit),
        ("not met", listing("web-0", CREATED, budget(1, 2)), Direct, Unit),
        ("not counted", listing("web-0", CREATED, uncounted(budget(2, 2))), Direct, Unit),
    ] {
        assert_eq!(charge(&pod(), &budget, &route), expected, "{case}");
    }
}

#[test]
fn a_budget_has_room_only_by_a_current_count() {
    for (case, budget, expected) in [
        ("two to spare", budget(4, 2), 2),
        ("none to spare", budget(2, 2), 0),
        ("negative", wit::Budget { disruptions_allowed: -1, ..budget(4, 2) }, 0),
        ("not counted", uncounted(budget(4, 2)), 0),
    ] {
        assert_eq!(room(&budget), expected, "{case}");
    }
}

fn allowing(usages: impl IntoIterator<Item = Usage>) -> EvictionRuling {
    let when_full = wit::Reason { code: "full".into(), message: "full".into(), remedy: None };
    let claims = usages.into_iter().map(|usage| attributed(Claim { usage, when_full: when_full.clone() }));
    EvictionRuling {
        ruling: ruling(Decision::Allow),
        rank: 0,
        claims: claims.collect(),
        preparation: None,
        release: None,
        bypass: None,
        warnings: Vec::new(),
    }
}

#[test]
fn each_budget_must_be_claimed_with_no_more_than_its_room() {
    let mut all = budget(2, 2);
    all.meta.name = "all".into();
    let budgets =
        [budget(4, 2), all].map(|record| Arc::new(Budget { record, version: "1".into(), selector: None }));
    let share = |key: &str, capacity: u32| Share { key: key.into(), capacity };
    let claim = |key: &str, capacity: u32| Usage::Budget(share(key, capacity));
    for (case, pod, usages, expected) in [
        ("their room", pod(), vec![claim("web", 2), claim("all", 0)], Ok(())),
        ("less", pod(), vec![claim("web", 1), claim("all", 0)], Ok(())),
        ("more", pod(), vec![claim("web", 3), claim("all", 0)], Err(Nonsense)),
        ("room in a full one", pod(), vec![claim("web", 2), claim("all", 1)], Err(Nonsense)),
        ("one of the two", pod(), vec![claim("web", 2)], Err(Nonsense)),
        (
            "units of the same name",
            pod(),
            vec![Usage::Units(share("web", 2)), claim("all", 0)],
            Err(Nonsense),
        ),
        ("none", pod(), vec![], Err(Nonsense)),
        ("none, for an exempt pod", in_phase("Pending"), vec![], Ok(())),
    ] {
        let ruling = allowing(usages);
        for route in [Api, Direct] {
            let request = request(route, &[]);
            let checked = check(&request, &pod, Some(budgets.as_slice()), &ruling);
            assert_eq!(outcome(checked), expected, "{case}, {:?}", request.route);
        }
    }
}

#[test]
fn a_pod_goes_with_no_claim_only_by_a_grant_or_where_the_server_checks() {
    let plain = || allowing([]);
    let bypassing = || EvictionRuling { bypass: Some(attributed(reason())), ..plain() };
    let granted = |route| request(route, &[Grant::BypassBudget]);
    let ungranted = |route| request(route, &[Grant::ForceDelete]);
    for (case, request, pod, ruling, expected) in [
        ("bypass", ungranted(Api), pod(), bypassing(), Err(Needs(Grant::BypassBudget))),
        ("granted bypass", granted(Direct), pod(), bypassing(), Ok(())),
        ("delete", ungranted(Delete), pod(), plain(), Err(Needs(Grant::BypassBudget))),
        ("granted delete", granted(Delete), pod(), plain(), Ok(())),
        ("the server checks", ungranted(Api), pod(), plain(), Ok(())),
        ("nobody checks", ungranted(Direct), pod(), plain(), Err(Nonsense)),
        ("a grant is no bypass", granted(Direct), pod(), plain(), Err(Nonsense)),
        ("exempt", ungranted(Direct), in_phase("Failed"), plain(), Ok(())),
    ] {
        assert_eq!(outcome(check(&request, &pod, None, &ruling)), expected, "{case}");
    }
}
