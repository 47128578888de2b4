//! The disruption controller.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::gaps::counts_missing_pods;
use super::{Doubt, Happening, Model, named};
use crate::plan::Action;
use crate::view::{Budget, Group, Item, Kind, Pod, Stored, Target};
use crate::{Subject, wit};

/// How long an entry in `disruptedPods` counts against a budget if its pod does not begin to go.
const DELETION_TIMEOUT: Duration = Duration::from_secs(120);

/// What a budget's own status shows beyond what the model can count.
#[derive(Clone, Copy, Default)]
pub struct Unseen {
    healthy: i32,
    expected: i32,
    /// Whether its status stays as it is.
    is_frozen: bool,
}

struct Count {
    healthy: i32,
    expected: i32,
    /// The entries of `disruptedPods` that stay.
    disrupted: Vec<(String, i64)>,
}

/// `3`, or `25%` of a total, rounded up.
fn amount(text: &str, total: i32) -> Option<i32> {
    match text.strip_suffix('%') {
        Some(percent) => {
            let share = u64::from(percent.parse::<u16>().ok()?) * u64::try_from(total).ok()?;
            share.div_ceil(100).try_into().ok()
        }
        None => text.parse().ok().filter(|number| *number >= 0),
    }
}

/// How many healthy pods the budget needs. None if it is malformed.
fn desired(budget: &wit::Budget, expected: i32) -> Option<i32> {
    match (&budget.max_unavailable, &budget.min_available) {
        (Some(unavailable), _) => Some((expected - amount(unavailable, expected)?).max(0)),
        (None, Some(available)) => amount(available, expected),
        (None, None) => Some(0),
    }
}

/// None if it selects no pod.
pub fn group(budget: &Budget) -> Option<Group> {
    budget.selector.as_ref().map(|selector| Group::selected(&budget.meta.namespace, selector))
}

impl Model<'_> {
    pub(super) fn budgets_of(&self, pod: &Pod) -> Vec<Arc<Budget>> {
        self.store.budgets_of(&pod.meta).into_iter().cloned().collect()
    }

    /// The pod's budget with the least room.
    pub fn tightest_budget(&self, pod: &Subject) -> Option<Target> {
        let budgets = self.budgets_of(self.pod(pod)?);
        budgets.iter().min_by_key(|budget| budget.disruptions_allowed).map(|budget| budget.target())
    }

    /// Counts the pod's budgets that are not followed yet, and returns those.
    pub(super) fn follow_budgets_of(&mut self, pod: &Pod) -> Vec<Arc<Budget>> {
        let mut budgets = self.budgets_of(pod);
        budgets.retain(|budget| !self.budgets.contains_key(&budget.meta.uid));
        for budget in &budgets {
            let unseen = self.unseen(budget);
            self.budgets.insert(budget.meta.uid.clone(), unseen);
            self.store_count(budget);
        }
        budgets
    }

    fn unseen(&mut self, budget: &Budget) -> Unseen {
        // A status that was never filled in is a manifest's, unless it was read from a cluster.
        let is_from_a_cluster = budget.observed_generation > 0 || self.snapshot.marker.is_some();
        if !budget.is_counted() && budget.sync_error.is_none() && is_from_a_cluster {
            let message = format!("the disruption controller has not counted budget {} yet", budget.meta);
            let is_frozen = !self.doubts.likely(Doubt::UncountedBudget, message, None);
            return Unseen { is_frozen, ..Unseen::default() };
        }
        let Ok(count) = self.count_pods(budget) else { return Unseen::default() };
        // It may know of an owner that cannot be scaled.
        if budget.sync_error.is_some() {
            return Unseen { is_frozen: true, ..Unseen::default() };
        }
        let healthy = budget.current_healthy - count.healthy;
        let expected = budget.expected_pods - count.expected;
        if self.snapshot.marker.is_some() || (healthy <= 0 && expected <= 0) {
            return Unseen::default();
        }
        let message = counts_missing_pods(budget);
        let healthy =
            if self.doubts.likely(Doubt::MissingObject, message, None) { healthy.max(0) } else { 0 };
        Unseen { healthy, expected: expected.max(0), is_frozen: false }
    }

    /// The error is why the controller cannot count it.
    fn count_pods(&self, budget: &Budget) -> Result<Count, String> {
        let census = group(budget).map(|group| self.store.census(group)).unwrap_or_default();
        let standing = budget.disrupted_pods.iter().filter(|(_, at)| self.entry_stands(*at));
        let (mut healthy, mut disrupted) = (census.healthy as i32, Vec::new());
        for (name, at) in standing.map(|(name, at)| (name, *at)).collect::<BTreeMap<_, _>>() {
            let pod = self.store.get(&Kind::POD, &budget.meta.namespace, name).and_then(Item::pod);
            if let Some(pod) = pod.filter(|pod| budget.covers(&pod.meta) && !pod.is_terminating()) {
                healthy -= i32::from(pod.is_ready());
                disrupted.push((name.clone(), at));
            }
        }
        let expected = match (&budget.max_unavailable, &budget.min_available) {
            (None, None) => 0,
            (None, Some(available)) if !available.ends_with('%') => census.pods as i32,
            // A custom resource may keep its size anywhere, and the real controller has found it.
            _ if budget.observed_generation > 0 && budget.is_counted() && budget.sync_error.is_none() => {
                self.scale_sum(census.one_of_each_controller()).unwrap_or(budget.expected_pods)
            }
            // The controller names the first pod that it fails on.
            _ => self.scale_sum(census.one_of_each_controller()).or_else(|_| {
                let mut pods = group(budget).map(|group| self.store.members(&group)).unwrap_or_default();
                pods.sort_by_key(|pod| pod.name());
                self.scale_sum(pods.into_iter())
            })?,
        };
        Ok(Count { healthy, expected, disrupted })
    }

    /// Whether an entry of `disruptedPods` with this time counts. Those of the snapshot are taken to have lapsed.
    fn entry_stands(&self, at: i64) -> bool {
        let at = wit::time(at);
        (self.journal.start..=self.now).contains(&at) && self.now < at + DELETION_TIMEOUT
    }

    /// The sizes of the pods' workloads, each taken once.
    fn scale_sum<'p>(&self, pods: impl Iterator<Item = &'p Arc<Stored>>) -> Result<i32, String> {
        let mut controllers = HashSet::new();
        let mut workloads = HashSet::new();
        let mut sum = 0_i32;
        for pod in
            pods.filter(|pod| pod.common_meta().controller_uid().is_some_and(|uid| controllers.insert(uid)))
        {
            let mut owners = self.owners(pod.common_meta());
            let controller =
                owners.next().ok_or_else(|| format!("found no controllers for pod {:?}", pod.name()))?;
            let is_deployment =
                |above: &&Item| controller.kind() == Kind::REPLICA_SET && above.kind() == Kind::DEPLOYMENT;
            let workload = owners.next().filter(is_deployment).unwrap_or(controller);
            let replicas = workload.replicas();
            let replicas = replicas.ok_or_else(|| format!("{} has no scale subresource", named(workload)))?;
            if workloads.insert(&workload.meta().uid) {
                sum = sum.saturating_add(replicas.try_into().unwrap_or(i32::MAX));
            }
        }
        Ok(sum)
    }

    /// Counts a budget again, and comes back to it when the first of its entries lapses.
    pub(super) fn count_again(&mut self, target: Target) {
        let Ok(Item::Budget(budget)) = self.stored(&target) else { return };
        self.recount(&budget);
        let Ok(Item::Budget(counted)) = self.stored(&target) else { return };
        let times = counted.disrupted_pods.iter().map(|(_, at)| *at);
        if let Some(first) = times.filter(|at| self.entry_stands(*at)).min() {
            let left = (wit::time(first) + DELETION_TIMEOUT).duration_since(self.now).unsigned_abs();
            self.after(left, Happening::Count(target));
        }
    }

    /// Counts a budget again, if it is followed.
    pub(super) fn recount(&mut self, budget: &Budget) {
        if let Some(counted) =
            self.store_count(budget).filter(|it| it.disruptions_allowed != budget.disruptions_allowed)
        {
            self.journal_budget(&counted);
        }
    }

    pub(super) fn journal_budget(&mut self, budget: &Budget) {
        let wit::Budget { disruptions_allowed: room, current_healthy: has, desired_healthy: needs, .. } =
            budget.record;
        let detail = format!("allows {room}: has {has}, needs {needs}");
        self.journal(Action::Budget, Subject::of(budget.target()), detail);
    }

    /// Returns the budget if its status has changed.
    fn store_count(&mut self, budget: &Budget) -> Option<Arc<Budget>> {
        let unseen = *self.budgets.get(&budget.meta.uid).filter(|unseen| !unseen.is_frozen)?;
        let mut record = budget.record.clone();
        let counted = self.count_pods(budget).and_then(|count| {
            let expected = count.expected.saturating_add(unseen.expected);
            let desired =
                desired(budget, expected).ok_or("its minAvailable or maxUnavailable is malformed")?;
            Ok((count.healthy.saturating_add(unseen.healthy), expected, desired, count.disrupted))
        });
        match counted {
            Ok((healthy, expected, desired, disrupted)) => {
                record.current_healthy = healthy;
                record.expected_pods = expected;
                record.desired_healthy = desired;
                record.disruptions_allowed = if expected > 0 { (healthy - desired).max(0) } else { 0 };
                record.observed_generation = record.meta.generation;
                record.sync_error = None;
                record.disrupted_pods = disrupted;
            }
            Err(why) => {
                record.disruptions_allowed = 0;
                record.sync_error.get_or_insert(why);
            }
        }
        let counted = (record != budget.record).then(|| Arc::new(Budget { record, ..budget.clone() }))?;
        self.put(Item::Budget(counted.clone()));
        Some(counted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentages_round_up_and_nonsense_is_refused() {
        assert_eq!(
            [("50%", 7), ("1%", 1), ("0%", 9), ("3", 0)].map(|(text, of)| amount(text, of)),
            [4, 1, 0, 3].map(Some)
        );
        assert_eq!(["", "%", "-1", "1.5", "-5%", "99999999999%"].map(|text| amount(text, 4)), [None; 6]);
    }
}
