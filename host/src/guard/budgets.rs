//! No pod goes past a budget without the user's grant.

use std::sync::Arc;

use super::require;
use crate::Grant;
pub use crate::kubernetes::budget::{Charge, charge, is_exempt, room};
use crate::policy::{EvictionRuling, Fault, PolicyError};
use crate::view::Budget;
use crate::wit::eviction::Usage;
use crate::wit::{self, Request, Route};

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
