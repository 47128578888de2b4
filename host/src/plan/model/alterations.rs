//! Changes that someone might make to the cluster before a drain, so that a plan can show what they would do.

use std::collections::HashSet;
use std::sync::Arc;

use super::Model;
use super::budgets::Unseen;
use crate::view::{Budget, Item, Target};

/// One change. Its objects are those of the snapshot.
#[derive(Clone, Debug)]
pub enum Alteration {
    /// A workload gets this many more replicas.
    Grow {
        workload: Target,
        by: u32,
    },
    /// A budget gets this spec.
    Respecify(Arc<Budget>),
    RemoveBudget(Arc<Budget>),
    /// A node like the one of this name joins, and gets its DaemonSet pods.
    AddNode(String),
}

impl Model<'_> {
    /// Makes the changes and lets the cluster come to rest, before the engine has seen it.
    pub fn alter(&mut self, alterations: &[Alteration]) {
        for alteration in alterations {
            match alteration {
                Alteration::Grow { workload, by } => self.grow(workload, *by),
                Alteration::Respecify(budget) => self.respecify(budget),
                Alteration::RemoveBudget(budget) => drop(self.store.remove(&Item::Budget(budget.clone()))),
                Alteration::AddNode(like) => self.add_node_for_all(like),
            }
        }
        self.scheduler.backlog.gains.clear();
        self.changes.clear();
    }

    fn grow(&mut self, workload: &Target, by: u32) {
        let Ok(workload) = self.stored(workload) else { return };
        self.resize(workload, by.into());
        self.come_to_rest();
    }

    fn respecify(&mut self, budget: &Budget) {
        // The controller counts it from nothing, and so may succeed where it failed, or the other way round.
        let mut budget = budget.clone();
        budget.record.meta.generation = budget.record.observed_generation + 1;
        budget.record.sync_error = None;
        let target = budget.target();
        self.budgets.insert(target.uid.clone(), Unseen::default());
        self.put(Item::Budget(Arc::new(budget)));
        self.count_again(target);
    }

    /// Every pod that is Pending already gets to the new room first, and not only those that the drain is about.
    fn add_node_for_all(&mut self, like: &str) {
        let followed: HashSet<_> = self.scheduler.pending.iter().map(|pod| pod.meta.uid.clone()).collect();
        let unplaced = self.store.pods_on("").into_iter().filter(|pod| pod.is_active());
        let others: Vec<_> = unplaced.filter(|pod| !followed.contains(&pod.meta.uid)).cloned().collect();
        let strangers: HashSet<_> = others.iter().map(|pod| pod.meta.uid.clone()).collect();
        for pod in &others {
            self.enter_in_backlog(pod);
        }
        self.scheduler.pending.extend(others);
        self.add_node_like(like);
        self.come_to_rest();
        self.scheduler.pending.retain(|pod| !strangers.contains(&pod.meta.uid));
    }

    fn come_to_rest(&mut self) {
        while let Some(time) = self.next_happening() {
            self.advance_to(time);
        }
    }
}
