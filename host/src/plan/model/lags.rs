//! How far the control plane runs behind the API server. In a plan it does not.

use std::sync::Arc;
use std::time::Duration;

use super::{Happening, Model};
use crate::view::{Budget, Pod};

#[derive(Clone, Copy, Debug, Default)]
pub struct Lags {
    /// From a change to the count of the budgets that it bears on.
    pub budgets: Duration,
    /// From a pod's loss to the making of its replacement.
    pub replacements: Duration,
    /// From the choice of a node to the binding, which a cordon in between does not stop.
    pub bindings: Duration,
}

impl Model<'_> {
    pub(super) fn recount_budgets_of(&mut self, pod: &Pod) {
        for budget in &self.budgets_of(pod) {
            self.recount_in_time(budget);
        }
    }

    pub(super) fn recount_in_time(&mut self, budget: &Budget) {
        if self.lags.budgets.is_zero() {
            self.recount(budget);
        } else {
            self.after(self.lags.budgets, Happening::Count(budget.target()));
        }
    }

    pub(super) fn send_binding(&mut self, pod: &Arc<Pod>, node: String) {
        if self.lags.bindings.is_zero() {
            self.land(pod, &node);
        } else {
            self.after(self.lags.bindings, Happening::Bind(pod.clone(), node));
        }
    }

    pub(super) fn land(&mut self, pod: &Pod, node: &str) {
        let Some(pod) = self.store.current(&pod.meta).filter(|pod| !pod.is_terminating()).cloned() else {
            return;
        };
        match self.scheduler.site(node) {
            Some(_) => self.bind(&pod, node, Duration::ZERO),
            // The node has been replaced meanwhile.
            None => self.schedule(&pod),
        }
    }
}
