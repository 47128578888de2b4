//! Causes of trouble, each kept once however often it is met.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::objects::named;
use super::{Code, Severity};
use crate::Subject;
use crate::view::{Budget, Pod};

/// Two causes with one key are the same: on two nodes, and before and after a change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub code: Code,
    /// The names of what is at fault.
    pub culprit: String,
}

impl Key {
    pub fn is_blocker(&self) -> bool {
        self.code.severity == Severity::Blocker
    }
}

#[derive(Clone)]
pub struct Workload {
    pub subject: Subject,
    /// One that meets the cause. It stands for the template.
    pub pod: Option<Arc<Pod>>,
}

#[derive(Clone, Default)]
pub struct Cause {
    pub message: String,
    /// What may help, though nothing has tried it.
    pub advice: Option<String>,
    /// By kind and name.
    pub workloads: BTreeMap<String, Workload>,
    pub budgets: Vec<Arc<Budget>>,
    pub nodes: Vec<String>,
}

impl Cause {
    pub fn new(message: String, advice: Option<String>) -> Self {
        Self { message, advice, ..Self::default() }
    }

    pub fn of(mut self, subject: Subject, pod: Option<&Arc<Pod>>) -> Self {
        self.workloads.insert(named(&subject), Workload { subject, pod: pod.cloned() });
        self
    }

    pub fn under(self, budgets: Vec<Arc<Budget>>) -> Self {
        Self { budgets, ..self }
    }

    /// None if it has several.
    pub fn workload(&self) -> Option<&Workload> {
        self.workloads.values().next().filter(|_| self.workloads.len() == 1)
    }

    pub fn bears_on(&self, workload: &Subject) -> bool {
        self.workloads.contains_key(&named(workload))
    }

    /// The first sighting gives the words.
    fn absorb(&mut self, other: Self) {
        for (name, workload) in other.workloads {
            self.workloads.entry(name).or_insert(workload);
        }
        for budget in other.budgets {
            if self.budgets.iter().all(|known| known.meta.name != budget.meta.name) {
                self.budgets.push(budget);
            }
        }
        self.nodes.extend(other.nodes);
    }
}

/// Blockers come first.
pub type Causes = BTreeMap<Key, Cause>;

pub fn note(causes: &mut Causes, key: Key, cause: Cause) {
    match causes.entry(key) {
        Entry::Occupied(known) => known.into_mut().absorb(cause),
        Entry::Vacant(place) => drop(place.insert(cause)),
    }
}

/// A drain that is blocked for a workload's sake has worse to report of it than downtime.
pub fn drop_downtime_of_blocked(causes: &mut Causes) {
    let blockers = causes.iter().filter(|(key, _)| key.is_blocker());
    let blocked: Vec<_> = blockers.flat_map(|(_, cause)| cause.workloads.keys().cloned()).collect();
    for culprit in blocked {
        causes.remove(&Key { code: super::codes::DOWNTIME, culprit });
    }
}
