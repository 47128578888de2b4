//! Why a budget has no room, and what would give it some.

use bailiff_guest::objects::Budget;
use bailiff_guest::wording::count;
use bailiff_guest::{Candidate, Reason};

use crate::handover;

/// Beyond this, more replicas are no remedy that anyone would take.
const MAX_MORE_REPLICAS: u32 = 10;

/// Whether the budget lacks pods that may yet come.
pub fn is_recovering(pod: Candidate<'_>, budget: &Budget) -> bool {
    // A budget with a whole-number minAvailable forgets a pod between its end and its replacement.
    let replicas = pod.controller().present().and_then(|owner| owner.replicas()).unwrap_or(0);
    !budget.disrupted_pods.is_empty()
        || i64::from(budget.current_healthy) < i64::from(budget.expected_pods).max(replicas.into())
}

pub fn why_full(pod: Candidate<'_>, budget: &Budget) -> Reason {
    let reason = explain(pod, budget);
    // An operator moves its own pods, and a budget that expects none is never opened by one more.
    let opens_with_a_replacement = budget.current_healthy >= budget.desired_healthy
        && budget.expected_pods > 0
        && manager(budget).is_none();
    if opens_with_a_replacement { handover::suggest(pod, reason) } else { reason }
}

fn explain(pod: Candidate<'_>, budget: &Budget) -> Reason {
    let Budget { meta: name, current_healthy: healthy, expected_pods: expected, .. } = budget;
    let needs = count(budget.desired_healthy, "healthy pod");
    let numbers = format!("budget {name} needs {needs} and has {healthy} of {expected}");
    if budget.disruptions_allowed > 0 || !budget.disrupted_pods.is_empty() {
        return Reason::new(
            "budget-exhausted",
            format!("{numbers}; its room is taken by evictions under way"),
        );
    }
    if !pod.is_ready() {
        return Reason::new("budget-holds-unready-pod", format!("{numbers}, so it keeps even unready pods"))
            .remedy("get the pods Ready, or set unhealthyPodEvictionPolicy: AlwaysAllow on the budget");
    }
    let awaits_replacement = pod.is_released() && *healthy == budget.desired_healthy;
    if awaits_replacement || is_recovering(pod, budget) {
        return Reason::new("budget-exhausted", numbers);
    }
    let remedy = match manager(budget) {
        Some(operator) => {
            format!("it is managed by {operator}, which may yet move the pod or lift the budget")
        }
        None => format!("this needs a person: {}", least_change(budget)),
    };
    Reason::new("budget-never-opens", format!("{numbers}, so waiting will not open it")).remedy(remedy)
}

/// The operator that keeps the budget, if one does. A tool that only installs what it is given lifts nothing.
pub fn manager(budget: &Budget) -> Option<String> {
    const INSTALLERS: [&str; 6] = ["helm", "tiller", "kustomize", "argocd", "flux", "terraform"];
    let is_installer = |name: &str| INSTALLERS.iter().any(|known| name.to_lowercase().starts_with(known));
    let owner = budget.meta.controller.as_ref().map(|owner| format!("{} {}", owner.kind, owner.name));
    let labelled = budget.meta.label("app.kubernetes.io/managed-by").filter(|name| !is_installer(name));
    owner.or(labelled.map(str::to_owned))
}

fn least_change(budget: &Budget) -> String {
    let more = (1..=MAX_MORE_REPLICAS).find(|&more| budget.opens_with(more));
    match (more, &budget.min_available, &budget.max_unavailable) {
        (_, None, None) => "give the budget a minAvailable or a maxUnavailable".to_owned(),
        _ if budget.expected_pods == 0 => {
            "give the budget a whole-number minAvailable, as its pods have no controller to count".to_owned()
        }
        (Some(1), ..) => "add a replica, or loosen the budget".to_owned(),
        (Some(more), ..) => format!("add {more} replicas, or loosen the budget"),
        (None, Some(amount), _) => format!("loosen the budget's minAvailable: {amount}"),
        (None, _, Some(amount)) => format!("loosen the budget's maxUnavailable: {amount}"),
    }
}

#[cfg(test)]
mod tests {
    use bailiff_guest::testing::budget;

    use super::*;

    #[test]
    fn replicas_are_a_remedy_only_where_they_would_help() {
        for (min, max, expected_pods, remedy) in [
            (Some("2"), None, 2, "add a replica, or loosen the budget"),
            (Some("4"), None, 2, "add 3 replicas, or loosen the budget"),
            (Some("75%"), None, 2, "add 2 replicas, or loosen the budget"),
            (Some("100%"), None, 2, "loosen the budget's minAvailable: 100%"),
            (None, Some("0"), 2, "loosen the budget's maxUnavailable: 0"),
            (
                None,
                Some("1"),
                0,
                "give the budget a whole-number minAvailable, as its pods have no controller to count",
            ),
            (None, None, 0, "give the budget a minAvailable or a maxUnavailable"),
        ] {
            let _ = budget("b").healthy(2, 2).with(|budget| {
                (budget.min_available, budget.max_unavailable) =
                    (min.map(String::from), max.map(String::from));
                budget.expected_pods = expected_pods;
                assert_eq!(least_change(budget), remedy);
            });
        }
    }
}
