//! The checks of the Eviction API, in the server's order.

use bailiff_guest::eviction::{Claim, Decision, Usage, Verdict};
use bailiff_guest::objects::{Budget, seconds};
use bailiff_guest::wording::named;
use bailiff_guest::{Candidate, Eviction, Operation, Reason, Route};

use crate::budgets::{manager, why_full};
use crate::deadline::last_call;
use crate::{Standard, handover};

/// The server refuses to spend a budget that lists more disrupted pods than this.
const MAX_DISRUPTED_PODS: usize = 2000;

/// How long an operator gets to take its second budget off a pod, once the server has refused for that.
const OVERLAP_PATIENCE: i64 = seconds(30);

/// An operator's budget that is younger than this may be one for the length of a migration or a switchover.
const NEW_BUDGET: i64 = seconds(600);

impl Eviction for Standard {
    fn judge(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        let verdict = within_budgets(pod);
        Some(match last_call(pod) {
            // What would be denied for its budgets' sake will go at the last call.
            Some(due) if pod.now() < due && verdict.decision == Decision::Deny => {
                Verdict::hold(verdict.reason).until(due)
            }
            Some(due) if pod.now() < due => {
                let until = verdict.until.map_or(due, |earlier| earlier.min(due));
                verdict.until(until)
            }
            Some(_) if would_wait(pod, &verdict) => {
                let message = format!("{pod} goes past its budget, to get its grace before the deadline");
                Verdict::allow(Reason::new("deadline", message)).bypassing_budget()
            }
            _ => verdict,
        })
    }
}

fn would_wait(pod: Candidate<'_>, verdict: &Verdict) -> bool {
    let budgets = pod.budgets().unwrap_or_default();
    let is_scarce = |claim: &Claim| {
        matches!(&claim.usage, Usage::Budget(share) if budgets.iter().any(|budget| {
            budget.meta.name == share.key && share.capacity < pod.batch().running_pods_of(&budget.meta)
        }))
    };
    let refused = pod.history().refusal.as_ref().is_some_and(|refusal| refusal.code == "budget");
    let awaits_replacement = handover::is_expected(pod);
    verdict.decision != Decision::Allow
        || refused
        || awaits_replacement
        || verdict.claims.iter().any(is_scarce)
}

fn within_budgets(pod: Candidate<'_>) -> Verdict {
    let route = &pod.request().route;
    if *route == Route::Delete {
        return Verdict::allow(Reason::new("eviction-disabled", "budgets are not consulted"))
            .bypassing_budget();
    }
    if !pod.is_active() || pod.phase == "Pending" {
        return Verdict::allow(Reason::new("not-serving", "it is not serving, so no budget applies"));
    }
    if pod.request().operation == Operation::Review {
        return left_to_the_server();
    }
    match pod.budgets() {
        Err(_) if *route == Route::Api => left_to_the_server(),
        Err(why) => Verdict::deny(
            Reason::new("budgets-unreadable", format!("the budgets of {pod} cannot be read: {why}"))
                .remedy("use --via api, which leaves budgets to the server"),
        ),
        Ok(budgets) if budgets.is_empty() => Verdict::allow(Reason::new("no-budget", "no budget covers it")),
        Ok(budgets) if budgets.len() > 1 && *route == Route::Api => under_several(pod, &budgets),
        Ok(budgets) => claim_each(pod, &budgets),
    }
}

/// An overlap that may be passing is put to the server, where a webhook comes before the budgets.
fn under_several(pod: Candidate<'_>, budgets: &[&Budget]) -> Verdict {
    let names = named("budget", budgets.iter().map(|budget| &budget.meta));
    let message = format!("{pod} is under {names}, and the Eviction API refuses a pod with more than one");
    let reason = Reason::new("several-budgets", message);
    let is_new = |budget: &&Budget| manager(budget).is_some() && pod.now() < budget.meta.created + NEW_BUDGET;
    match &pod.history().refusal {
        Some(refusal) if refusal.code == reason.code => {
            let until = refusal.at + OVERLAP_PATIENCE;
            if pod.now() < until {
                return Verdict::hold(reason.remedy("an operator may yet take one away")).until(until);
            }
        }
        Some(_) => return claim_each(pod, budgets),
        None if pod.drain_started().is_some() || budgets.iter().any(is_new) => {
            return claim_each(pod, budgets);
        }
        None => {}
    }
    Verdict::deny(reason.remedy("use --via direct, or narrow their selectors"))
}

fn left_to_the_server() -> Verdict {
    Verdict::allow(Reason::new("server-decides", "the server checks its budget"))
}

fn claim_each(pod: Candidate<'_>, budgets: &[&Budget]) -> Verdict {
    let mut claims = Vec::new();
    for budget in budgets {
        match charge(pod, budget) {
            Ok(claim) => claims.extend(claim),
            Err(reason) => return Verdict::hold(reason),
        }
    }
    if claims.is_empty() {
        return Verdict::allow(Reason::new(
            "costs-no-budget",
            "its going takes nothing more from its budget",
        ));
    }
    // All of a node's pods get one rank, or two nodes could each win a budget that the other needs, and neither
    // finish. A node needs about one round for each pod under a budget, so the one with the fewest goes first.
    let is_budgeted = |pod: &Candidate<'_>| pod.is_active() && pod.budgets().is_ok_and(|all| !all.is_empty());
    let rounds = *pod.batch().once("rounds", || pod.batch().pods().filter(is_budgeted).count());
    let within = format!("within {}", named("budget", budgets.iter().map(|budget| &budget.meta)));
    Verdict { claims, ..Verdict::allow(Reason::new("within-budget", within)) }.ranked(rounds as i32)
}

/// What the pod's going takes from one budget, or why that cannot be said now.
fn charge(pod: Candidate<'_>, budget: &Budget) -> Result<Option<Claim>, Reason> {
    let name = &budget.meta;
    if !pod.is_ready() {
        match budget.unhealthy_policy.as_deref() {
            Some("AlwaysAllow") => return Ok(None),
            None | Some("IfHealthyBudget") if is_met(budget) && budget.desired_healthy > 0 => {
                return Ok(None);
            }
            None | Some("IfHealthyBudget") => {}
            // The API's documentation tells clients to keep unhealthy pods under a value they do not know.
            Some(unknown) => {
                let message = format!("budget {name} has the unknown unhealthyPodEvictionPolicy {unknown}");
                return Err(Reason::new("budget-unknown-policy", message));
            }
        }
    }
    if let Some(error) = &budget.sync_error {
        let message = format!("the disruption controller cannot count budget {name}: {error}");
        let reason = Reason::new("budget-sync-failed", message).remedy(
            "this needs a person: fix the pods' owner, or give the budget a whole-number minAvailable",
        );
        return Ok(Some(Claim::budget(budget, 0, reason)));
    }
    if !budget.is_counted() {
        let message =
            format!("budget {name} has changed, and the disruption controller has not counted it yet");
        return Err(
            Reason::new("budget-stale", message).remedy("if this lasts, check kube-controller-manager")
        );
    }
    if pod.request().route == Route::Direct && is_reserved(pod, budget) {
        return Ok(None);
    }
    let Some(entries_left) = MAX_DISRUPTED_PODS.checked_sub(budget.disrupted_pods.len()) else {
        let message = format!("budget {name} lists more than {MAX_DISRUPTED_PODS} unconfirmed evictions");
        return Err(
            Reason::new("budget-backlog", message).remedy("if this lasts, check kube-controller-manager")
        );
    };
    let room = u32::try_from(budget.disruptions_allowed).unwrap_or(0).min(entries_left as u32 + 1);
    Ok(Some(Claim::budget(budget, room, why_full(pod, budget))))
}

fn is_met(budget: &Budget) -> bool {
    budget.current_healthy >= budget.desired_healthy
}

/// Whether an earlier attempt has already paid for this pod, and not for a namesake before it.
fn is_reserved(pod: Candidate<'_>, budget: &Budget) -> bool {
    is_met(budget)
        && budget.disrupted_pods.iter().any(|(name, at)| *name == pod.meta.name && *at >= pod.meta.created)
}

#[cfg(test)]
mod tests {
    use bailiff_guest::Refusal;
    use bailiff_guest::testing::{BudgetBuilder, NOW, PodBuilder, Scene, budget, pod, workload};

    use super::*;

    fn judge_in(scene: Scene, given: PodBuilder) -> Verdict {
        scene.pod(given).judge(&Standard::default())["p"].clone()
    }

    fn judge(given: PodBuilder) -> Verdict {
        judge_in(Scene::drain(), given)
    }

    fn direct() -> Scene {
        Scene::drain().request(|request| request.route = Route::Direct)
    }

    fn closed() -> BudgetBuilder {
        budget("b").healthy(2, 2)
    }

    /// Each claim's capacity, and the code that is shown when it is full.
    fn claims(verdict: &Verdict) -> Vec<(u32, &str)> {
        assert_eq!(verdict.decision, Decision::Allow, "{verdict:?}");
        let capacity = |claim: &Claim| match &claim.usage {
            Usage::Budget(share) => share.capacity,
            other => panic!("{other:?}"),
        };
        verdict.claims.iter().map(|claim| (capacity(claim), claim.when_full.code.as_str())).collect()
    }

    #[test]
    fn pods_that_are_not_serving_need_no_budget() {
        for given in [pod("p").phase("Succeeded"), pod("p").phase("Failed"), pod("p").phase("Pending")] {
            assert_eq!(claims(&judge(given.under(closed()).under(budget("c")))), []);
        }
        assert_eq!(claims(&judge(pod("p").terminating_since(NOW).under(closed()))), []);
        let unknown = pod("p").with(|pod| pod.phase = "Unknown".into());
        assert_eq!(claims(&judge(unknown.under(closed()))), [(0, "budget-never-opens")]);
    }

    #[test]
    fn two_budgets_are_denied_by_api_and_both_claimed_by_direct() {
        let given = pod("p").under(budget("a").healthy(5, 2)).under(budget("b"));
        let denied = judge(given.clone());
        assert_eq!(denied.decision, Decision::Deny);
        assert!(denied.reason.message.contains("budgets default/a, default/b"));
        assert_eq!(claims(&judge_in(direct(), given)), [(3, "budget-exhausted"), (1, "budget-exhausted")]);
    }

    #[test]
    fn an_overlap_that_may_be_passing_is_final_only_once_the_server_has_refused_it_for_a_while() {
        let overlapped = |second: BudgetBuilder| pod("p").under(closed()).under(second);
        let refused = |code: &str, ago| {
            let refusal = Refusal { code: code.into(), message: "no".into(), at: NOW - seconds(ago) };
            overlapped(budget("c")).history(|history| history.refusal = Some(refusal))
        };
        let managed = |age| {
            budget("c").with(|budget| {
                budget.meta.labels = vec![("app.kubernetes.io/managed-by".into(), "virt".into())];
                budget.meta.created = NOW - seconds(age);
            })
        };
        for (given, decision) in [
            (overlapped(budget("c")).draining_since(NOW), Decision::Allow),
            (overlapped(managed(5)), Decision::Allow),
            (overlapped(managed(600)), Decision::Deny),
            (refused("webhook", 600), Decision::Allow),
            (refused("several-budgets", 29), Decision::Hold),
            (refused("several-budgets", 30), Decision::Deny),
        ] {
            assert_eq!(judge(given.clone()).decision, decision, "{given:?}");
        }
    }

    #[test]
    fn all_of_a_nodes_pods_have_one_rank() {
        let scene = Scene::drain().pod(pod("a").under(budget("x"))).pod(pod("b").under(budget("x")));
        let verdicts = scene.pod(pod("c").under(budget("y"))).pod(pod("free")).judge(&Standard::default());
        assert_eq!(["a", "b", "c"].map(|name| verdicts[name].rank), [Some(3); 3]);
    }

    #[test]
    fn an_unready_pod_is_free_only_where_the_server_would_say_so() {
        let unready = |budget: BudgetBuilder| judge(pod("p").unready().under(budget));
        let stale = |budget: BudgetBuilder| budget.with(|budget| budget.meta.generation = 2);
        let policy =
            |name: &str| budget("b").healthy(0, 2).with(|budget| budget.unhealthy_policy = Some(name.into()));
        assert_eq!(claims(&unready(stale(policy("AlwaysAllow")))), []);
        assert_eq!(claims(&unready(stale(closed()))), []);
        assert_eq!(claims(&unready(policy("IfHealthyBudget"))), [(0, "budget-holds-unready-pod")]);
        assert_eq!(claims(&unready(budget("b").healthy(1, 0))), [(1, "budget-exhausted")]);
        assert_eq!(unready(policy("Sometimes")).decision, Decision::Hold);
    }

    #[test]
    fn slow_is_told_from_never() {
        let waiting = judge(pod("p").under(closed().expecting(3)));
        assert_eq!(claims(&waiting), [(0, "budget-exhausted")]);
        assert_eq!(
            waiting.claims[0].when_full.message,
            "budget default/b needs 2 healthy pods and has 2 of 3"
        );
        let between_pods = pod("p").owned_by(workload("StatefulSet", "s").replicas(3)).under(closed());
        assert_eq!(claims(&judge(between_pods)), [(0, "budget-exhausted")]);
        assert_eq!(claims(&judge(pod("p").under(closed()))), [(0, "budget-never-opens")]);
        let failed = closed().with(|budget| budget.sync_error = Some("found no controllers".into()));
        assert_eq!(claims(&judge(pod("p").under(failed))), [(0, "budget-sync-failed")]);
        let stale = budget("b").with(|budget| budget.observed_generation = 0);
        assert_eq!(judge(pod("p").under(stale)).reason.code, "budget-stale");
    }

    #[test]
    fn a_backlog_of_2000_passes_and_2001_does_not() {
        let backlog = |entries: usize| {
            let disrupted = (0..entries).map(|index| (format!("other-{index}"), NOW)).collect();
            judge(pod("p").under(budget("b").healthy(9, 1).with(|budget| budget.disrupted_pods = disrupted)))
        };
        assert_eq!(claims(&backlog(2000)), [(1, "budget-exhausted")]);
        assert_eq!(backlog(2001).reason.code, "budget-backlog");
    }

    #[test]
    fn direct_reuses_its_own_reservation_but_not_a_namesakes() {
        let reserved =
            |at| pod("p").under(closed().with(|budget| budget.disrupted_pods = vec![("p".into(), at)]));
        assert_eq!(claims(&judge_in(direct(), reserved(NOW))), []);
        assert_eq!(claims(&judge_in(direct(), reserved(0))), [(0, "budget-exhausted")]);
        assert_eq!(claims(&judge(reserved(NOW))), [(0, "budget-exhausted")]);
    }

    #[test]
    fn unreadable_budgets_are_left_to_the_server_or_denied() {
        assert_eq!(claims(&judge_in(Scene::drain().budgets_unreadable(), pod("p"))), []);
        assert_eq!(judge_in(direct().budgets_unreadable(), pod("p")).decision, Decision::Deny);
    }

    #[test]
    fn a_deadline_beats_a_budget_only_with_the_grant_and_only_at_the_last_call() {
        let ending_in = |left| Scene::drain().request(|request| request.deadline = Some(NOW + seconds(left)));
        let granted = |left| ending_in(left).granting("bypass-budget");
        let blocked = || pod("p").under(closed());
        assert!(!judge_in(ending_in(1), blocked()).bypass_budget);
        let early = judge_in(granted(60), blocked());
        assert_eq!((early.bypass_budget, early.until), (false, Some(NOW + seconds(20))));
        assert!(judge_in(granted(40), blocked()).bypass_budget);
        assert_eq!(judge_in(granted(60), blocked().under(budget("c"))).decision, Decision::Hold);
        assert!(!judge_in(granted(40), pod("p").under(budget("b"))).bypass_budget);
    }
}
