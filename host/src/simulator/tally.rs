//! Counts what the cases did.

use std::collections::BTreeMap;
use std::fmt;

use super::history::{Ending, Event};
use super::scenario::Task;
use super::{Case, Failure};
use crate::engine::tasks::Errand;

/// In the order that they are told.
const COUNTED: [&str; 10] =
    ["cases", "drains", "evicts", "servers", "triggers", "rolls", "actions", "faults", "kills", "writes"];

#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<&'static str, u64>,
    /// By seed.
    pub failures: BTreeMap<u64, Failure>,
}

impl Tally {
    pub fn count(&mut self, seed: u64, case: Case) {
        let job = match case.scenario.command.task {
            Task::Drain(_) => "drains",
            Task::Evict(_) => "evicts",
            Task::Serve(_) if case.scenario.command.triggers.is_some() => "triggers",
            Task::Serve(_) => "servers",
            Task::Roll(..) | Task::Abort(_) => "rolls",
        };
        let events = case.history.entries.iter().filter_map(|entry| match entry.event {
            Event::TaskBegan { errand: Errand::Action, .. } => Some("actions"),
            Event::Fault { .. } => Some("faults"),
            Event::Ended { ending: Ending::Killed, .. } => Some("kills"),
            Event::Sent { .. } => Some("writes"),
            _ => None,
        });
        for what in events.chain(["cases", job]) {
            *self.counts.entry(what).or_default() += 1;
        }
        self.failures.extend(case.failure.map(|failure| (seed, failure)));
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (what, count) in other.counts {
            *self.counts.entry(what).or_default() += count;
        }
        self.failures.extend(other.failures);
        self
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for what in COUNTED {
            write!(f, "{} {what}, ", self.counts.get(what).unwrap_or(&0))?;
        }
        write!(f, "{} failures", self.failures.len())
    }
}
