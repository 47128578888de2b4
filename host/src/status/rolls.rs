//! Rolls, pieced together from the marks of their nodes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::Serialize;

use crate::event::rfc3339;
use crate::view::Node;
use crate::view::marks::{Mark, RollStep, Rolled, Rolling};
use crate::{NodeState, Reason};

/// The nodes that have one roll's name in their marks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Roll {
    /// Its name, which is made up if it was given none.
    pub name: String,
    /// Where it stands.
    pub state: RollState,
    /// Who ran it last, by their own account. None once it has finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The process that its marks name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// When it was first run.
    #[serde(serialize_with = "rfc3339")]
    pub began: SystemTime,
    /// When one of its nodes last took a step.
    #[serde(serialize_with = "rfc3339")]
    pub updated: SystemTime,
    /// How many nodes have finished it.
    pub done: usize,
    /// How many have begun, and have neither finished nor failed.
    pub active: usize,
    /// How many wait for their turn.
    pub waiting: usize,
    /// How many have failed.
    pub failed: usize,
    /// Those that have not finished, by name.
    pub nodes: Vec<RollNode>,
}

/// Where a roll stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RollState {
    /// Its marks name a process. They go on doing so if that is killed.
    Running,
    /// Its process has ended, and some nodes have not finished.
    Stopped,
    /// No node is left to do, perhaps because the rest were aborted.
    Finished,
}

/// A node that has not finished its roll.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RollNode {
    /// The node's name.
    pub node: String,
    /// `Queued`, `Draining`, `Acting`, `Recovering` or `Settling`.
    pub step: NodeState,
    /// When it reached that step.
    #[serde(serialize_with = "rfc3339")]
    pub since: SystemTime,
    /// Why it did not get past it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Reason>,
}

pub(super) fn of(nodes: &[&Node]) -> Vec<Roll> {
    let mut rolls = BTreeMap::new();
    for node in nodes {
        let mark = Rolling::on(&node.meta);
        for finished in Rolled::on(&node.meta).into_iter().flat_map(|rolled| rolled.rolls) {
            if mark.as_ref().is_none_or(|mark| mark.name != finished.name) {
                entry(&mut rolls, &finished.name, finished.began, finished.at).done += 1;
            }
        }
        if let Some(mark) = mark {
            entry(&mut rolls, &mark.name, mark.began, mark.at).add(&node.meta.name, mark);
        }
    }
    // Those nodes are shown by their requests.
    rolls.remove(Rolling::ON_REQUEST);
    let mut rolls: Vec<Roll> = rolls.into_values().collect();
    rolls.sort_by_key(|roll| (roll.state == RollState::Finished, Reverse(roll.updated)));
    rolls
}

/// The roll of this name, once it is known to have been at work at these times.
fn entry<'a>(
    rolls: &'a mut BTreeMap<String, Roll>,
    name: &str,
    began: Timestamp,
    at: Timestamp,
) -> &'a mut Roll {
    let (began, at) = (SystemTime::from(began), SystemTime::from(at));
    let roll = rolls.entry(name.to_owned()).or_insert_with(|| Roll {
        name: name.to_owned(),
        state: RollState::Finished,
        by: None,
        runner: None,
        began,
        updated: at,
        done: 0,
        active: 0,
        waiting: 0,
        failed: 0,
        nodes: Vec::new(),
    });
    (roll.began, roll.updated) = (roll.began.min(began), roll.updated.max(at));
    roll
}

impl Roll {
    fn add(&mut self, node: &str, mark: Rolling) {
        if self.runner.is_none() {
            self.state = if mark.runner.is_some() { RollState::Running } else { RollState::Stopped };
            (self.by, self.runner) = (Some(mark.by), mark.runner);
        }
        match mark.step {
            _ if mark.failure.is_some() => self.failed += 1,
            RollStep::Waiting => self.waiting += 1,
            _ => self.active += 1,
        }
        let step = match mark.step {
            RollStep::Waiting => NodeState::Queued,
            RollStep::Draining => NodeState::Draining,
            RollStep::Acting => NodeState::Acting,
            RollStep::Recovering => NodeState::Recovering,
            RollStep::Settling => NodeState::Settling,
        };
        let failure = mark.failure.map(|cause| Reason::new(&cause.code, cause.message));
        self.nodes.push(RollNode { node: node.to_owned(), step, since: mark.at.into(), failure });
    }
}
