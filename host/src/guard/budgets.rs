//! No pod goes past a budget without the user's grant.

use std::sync::Arc;

use super::require;
use crate::Grant;
use crate::policy::{EvictionRuling, Fault, PolicyError};
use crate::view::Budget;
use crate::wit::eviction::Usage;
use crate::wit::{self, Request, Route};

/// What a pod's going costs one of its budgets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charge {
    /// Nothing: Kubernetes exempts the pod.
    Exempt,
    /// Nothing more: the budget already lists the pod, and the entry only has to be renewed.
    Paid,
    /// One unit.
    Unit,
}

/// Whether the pod is exempt from all budgets, so that they need not even be read.
pub fn is_exempt(pod: &wit::Pod) -> bool {
    !pod.is_active() || pod.phase == "Pending"
}

pub fn charge(pod: &wit::Pod, budget: &wit::Budget, route: &Route) -> Charge {
    let is_met = budget.current_healthy >= budget.desired_healthy;
    let spares_unready =
        budget.unhealthy_policy.as_deref() == Some("AlwaysAllow") || (is_met && budget.desired_healthy > 0);
    let is_listed = budget.spent_on(&pod.meta.name).is_some_and(|at| at >= pod.meta.created);
    if is_exempt(pod) || (pod.ready_since.is_none() && spares_unready) {
        Charge::Exempt
    } else if *route == Route::Direct && is_listed && is_met && budget.is_counted() {
        Charge::Paid
    } else {
        Charge::Unit
    }
}

/// How many units the server would give out now.
pub fn room(budget: &wit::Budget) -> u32 {
    if budget.is_counted() { budget.disruptions_allowed.try_into().unwrap_or(0) } else { 0 }
}

/// Checks a ruling that allows the pod to go. `budgets` is None if they could not be read.
pub fn check(
    request: &Request,
    pod: &wit::Pod,
    budgets: Option<&[Arc<Budget>]>,
    ruling: &EvictionRuling,
) -> Result<(), PolicyError> {
    let allowing = &ruling.ruling.decision.by;
    if ruling.bypass.is_some() || request.route == Route::Delete {
        let by = ruling.bypass.as_ref().map_or(allowing, |bypass| &bypass.by);
        return require(request, Grant::BypassBudget, by, || {
            format!("deletes pod {} past its budgets", pod.meta)
        });
    }
    let Some(budgets) = budgets else {
        if request.route == Route::Api || is_exempt(pod) {
            return Ok(());
        }
        return Err(allowing
            .fail(Fault::Nonsense(format!("it allows pod {} whose budgets cannot be read", pod.meta))));
    };
    for budget in budgets.iter().filter(|budget| charge(pod, budget, &request.route) == Charge::Unit) {
        let is_within = |usage: &Usage| matches!(usage, Usage::Budget(share) if share.key == budget.meta.name && share.capacity <= room(budget));
        if !ruling.claims.iter().any(|claim| is_within(&claim.usage)) {
            return Err(allowing.fail(Fault::Nonsense(format!(
                "it lets pod {} go past budget {}, which has room for {}; it must claim the budget with at most \
                 that capacity",
                pod.meta,
                budget.meta,
                room(budget),
            ))));
        }
    }
    Ok(())
}
