//! The arithmetic of disruption budgets, as the Eviction API does it.

use crate::wit::{Budget, Pod, Route};

impl Budget {
    pub fn is_counted(&self) -> bool {
        self.observed_generation >= self.meta.generation
    }

    /// When a unit was spent on the pod of this name, while the controller has not yet seen it go.
    pub fn spent_on(&self, pod: &str) -> Option<i64> {
        self.disrupted_pods.iter().find(|(name, _)| name == pod).map(|(_, at)| *at)
    }
}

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
pub fn is_exempt(pod: &Pod) -> bool {
    !pod.is_active() || pod.phase == "Pending"
}

pub fn charge(pod: &Pod, budget: &Budget, route: &Route) -> Charge {
    let is_met = budget.current_healthy >= budget.desired_healthy;
    let spares_unready =
        budget.unhealthy_policy.as_deref() == Some("AlwaysAllow") || (is_met && budget.desired_healthy > 0);
    let is_listed = budget.spent_on(&pod.meta.name).is_some_and(|at| at >= pod.meta.created);
    if is_exempt(pod) || (!pod.is_ready() && spares_unready) {
        Charge::Exempt
    } else if *route == Route::Direct && is_listed && is_met && budget.is_counted() {
        Charge::Paid
    } else {
        Charge::Unit
    }
}

/// How many units the server would give out now.
pub fn room(budget: &Budget) -> u32 {
    if budget.is_counted() { budget.disruptions_allowed.try_into().unwrap_or(0) } else { 0 }
}
