//! Evictions and deletes, as the API server serves them.
//!
//! The rules follow Kubernetes' eviction handler (`pkg/registry/core/pod/storage/eviction.go`), and take nothing
//! from the guard, so that a mistake in one shows against the other.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::machines::is_action;
use super::server::{Reply, Served, Step, accepted, changed};
use super::{Happening, Model};
use crate::Reason;
use crate::engine::write::{Outcome, Refusal, Removal, Reservation};
use crate::kubernetes::budget::Charge;
use crate::plan::Action;
use crate::view::{Budget, Item, Kind, Pod};
use crate::wit::Route;

fn ignores_budgets(pod: &Pod) -> bool {
    matches!(pod.phase.as_str(), "Succeeded" | "Failed" | "Pending") || pod.meta.termination.is_some()
}

fn lets_unready_pods_go(budget: &Budget) -> bool {
    budget.unhealthy_policy.as_deref() == Some("AlwaysAllow")
        || (budget.desired_healthy > 0 && budget.current_healthy >= budget.desired_healthy)
}

fn refused(refusal: Refusal, code: &str, message: String) -> Outcome {
    Outcome::Refused(refusal, Reason::new(code, message))
}

/// The version that a removal's request is pinned to, if it is.
fn pin<'v>(removal: &Removal, version: &'v str) -> Option<&'v str> {
    removal.is_pinned.then_some(version)
}

/// The budgets that a batch has to write to, in name order, each with the pods that it is to list.
fn charges(pods: &[Reservation]) -> Vec<(&Budget, Vec<(&Pod, Charge)>)> {
    let mut by_name = BTreeMap::new();
    for each in pods {
        for (budget, charge) in each.budgets.iter().filter(|(_, charge)| *charge != Charge::Exempt) {
            let (_, listed) = by_name.entry(&budget.meta.name).or_insert((&**budget, Vec::new()));
            listed.push((&*each.pod, *charge));
        }
    }
    by_name.into_values().collect()
}

impl Model<'_> {
    pub(super) fn evict(&mut self, removal: &Removal) -> Served {
        self.confirm_node_lost(removal)?;
        let pod = self.stored_pod(&removal.target, pin(removal, &removal.target.version))?;
        self.admit(&pod, &Route::Api, removal.grace)?;
        let payer = self.budget_to_spend(&pod)?;
        self.journal_removal(Action::Evict, &pod, removal.grace);
        if let Some(budget) = payer {
            self.spend(&budget, &[(&*pod, Charge::Unit)]);
        }
        self.terminate(&Pod { is_marked: true, ..Pod::clone(&pod) }, removal.grace);
        accepted(0)
    }

    /// None if the pod's eviction costs nothing. The error is the refusal.
    fn budget_to_spend(&mut self, pod: &Pod) -> Result<Option<Arc<Budget>>, Outcome> {
        if ignores_budgets(pod) {
            return Ok(None);
        }
        self.follow_budgets_of(pod);
        let budgets = self.budgets_of(pod);
        match budgets.as_slice() {
            [] => Ok(None),
            [budget] if pod.ready_since.is_none() && lets_unready_pods_go(budget) => Ok(None),
            [budget] if budget.observed_generation < budget.meta.generation => Err(refused(
                Refusal::Budget,
                "budget-stale",
                format!("budget {} is not counted yet", budget.meta),
            )),
            [budget] if budget.disruptions_allowed <= 0 => Err(refused(
                Refusal::Budget,
                "budget-exhausted",
                format!("budget {} has no room", budget.meta),
            )),
            [budget] => Ok(Some(budget.clone())),
            _ => {
                let message = "it is under more than one budget".to_owned();
                Err(refused(Refusal::SeveralBudgets, "several-budgets", message))
            }
        }
    }

    /// Lists the pods in the budget's status, and takes their units off it.
    fn spend(&mut self, budget: &Budget, pods: &[(&Pod, Charge)]) {
        let mut budget = budget.clone();
        let mut entries: BTreeMap<_, _> = budget.record.disrupted_pods.drain(..).collect();
        entries.extend(pods.iter().map(|(pod, _)| (pod.meta.name.clone(), self.now.as_millisecond())));
        budget.record.disrupted_pods = entries.into_iter().collect();
        let paying: Vec<_> = pods.iter().filter(|(_, charge)| *charge == Charge::Unit).collect();
        budget.record.disruptions_allowed -= paying.len() as i32;
        if !paying.is_empty() {
            // The timeline tells at once what the controller will count.
            let mut counted = budget.clone();
            counted.record.current_healthy -=
                paying.iter().filter(|(pod, _)| pod.ready_since.is_some()).count() as i32;
            self.journal_budget(&counted);
        }
        self.put(Item::Budget(Arc::new(budget)));
    }

    /// The server knows nothing of this route. It only holds each request to its preconditions.
    pub(super) fn evict_directly(&mut self, pods: &[Reservation], step: &Step) -> Served {
        match step {
            Step::Mark { pod } => {
                let marked = self.mark(&pods[*pod].removal)?;
                if marked.meta.labels != pods[*pod].pod.meta.labels {
                    return Err(changed(&marked.target()));
                }
                Ok(Reply::Next(vec![Step::Delete { pod: *pod, version: marked.version.clone() }]))
            }
            Step::Delete { pod, version } => self.delete(&pods[*pod].removal, version, &Route::Direct),
            Step::Reserve { budget } => {
                let charges = charges(pods);
                let (seen, listed) = &charges[*budget];
                self.reserve(seen, listed)?;
                Ok(after_reserving(budget + 1, charges.len(), pods.len()))
            }
            Step::First | Step::Resize { .. } => {
                pods.iter().try_for_each(|each| self.confirm_budgets(each))?;
                Ok(after_reserving(0, charges(pods).len(), pods.len()))
            }
        }
    }

    fn confirm_budgets(&mut self, Reservation { pod, budgets, .. }: &Reservation) -> Result<(), Outcome> {
        if ignores_budgets(pod) {
            return Ok(());
        }
        self.follow_budgets_of(pod);
        let stored = self.budgets_of(pod);
        if stored.iter().map(|budget| budget.target()).eq(budgets.iter().map(|(budget, _)| budget.target())) {
            return Ok(());
        }
        Err(Outcome::Stale(format!("the budgets of pod {} have changed", pod.meta)))
    }

    /// The new status is worked out from the budget as it was seen, and is stored only over that version.
    fn reserve(&mut self, seen: &Budget, pods: &[(&Pod, Charge)]) -> Result<(), Outcome> {
        let units = pods.iter().filter(|(_, charge)| *charge == Charge::Unit).count() as i32;
        let is_counted = seen.observed_generation >= seen.meta.generation;
        if units > 0 && (!is_counted || seen.disruptions_allowed < units) {
            return Err(Outcome::Stale(format!("budget {} has no room", seen.meta)));
        }
        let target = seen.target();
        let Item::Budget(stored) = self.stored_at(&target, &seen.version)? else {
            return Err(changed(&target));
        };
        let mut budget = Budget::clone(&stored);
        budget.record.disruptions_allowed = seen.disruptions_allowed;
        self.spend(&budget, pods);
        self.after(self.lags.budgets, Happening::Count(target));
        Ok(())
    }

    pub(super) fn mark_and_delete(&mut self, removal: &Removal, step: &Step) -> Served {
        if let Step::Delete { version, .. } = step {
            return self.delete(removal, version, &Route::Delete);
        }
        if removal.mark_failed || removal.mark_disrupted.is_some() {
            let version = self.mark(removal)?.version.clone();
            return Ok(Reply::Next(vec![Step::Delete { pod: 0, version }]));
        }
        self.confirm_node_lost(removal)?;
        self.delete(removal, &removal.target.version, &Route::Delete)
    }

    /// Returns the pod as it is afterwards.
    fn mark(&mut self, removal: &Removal) -> Result<Arc<Pod>, Outcome> {
        self.confirm_node_lost(removal)?;
        let stored = self.stored_pod(&removal.target, pin(removal, &removal.target.version))?;
        let mut pod = Pod::clone(&stored);
        pod.is_marked |= removal.mark_disrupted.is_some();
        if removal.mark_failed {
            pod.record.phase = "Failed".to_owned();
        }
        // No budget counts by what has changed.
        self.put(Item::Pod(Arc::new(pod)));
        if removal.mark_failed && !stored.is_finished() {
            self.vacate(&stored);
        }
        self.stored_pod(&removal.target, None)
    }

    fn delete(&mut self, removal: &Removal, version: &str, route: &Route) -> Served {
        let pod = self.stored_pod(&removal.target, pin(removal, version))?;
        // The pod of an action is the roll's own, and no one's loss.
        if !is_action(&pod) {
            self.admit(&pod, route, removal.grace)?;
            let action = if *route == Route::Direct { Action::Evict } else { Action::Delete };
            self.journal_removal(action, &pod, removal.grace);
        }
        self.terminate(&pod, removal.grace);
        accepted(Self::grace(&pod, removal.grace))
    }

    fn confirm_node_lost(&self, removal: &Removal) -> Result<(), Outcome> {
        let node = removal.lost_node.as_ref().and_then(|name| self.store.get(&Kind::NODE, "", name));
        match node.and_then(Item::node) {
            Some(node) if !node.is_out_of_service() => {
                Err(Outcome::Stale(format!("node {} is back", node.meta)))
            }
            _ => Ok(()),
        }
    }
}

/// What follows once this many of a batch's budgets have been written to.
fn after_reserving(written: usize, budgets: usize, pods: usize) -> Reply {
    if written < budgets {
        return Reply::Next(vec![Step::Reserve { budget: written }]);
    }
    Reply::Next((0..pods).map(|pod| Step::Mark { pod }).collect())
}
