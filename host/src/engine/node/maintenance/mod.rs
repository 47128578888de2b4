//! What a roll, or a request with a pod to run, adds to a node's life: a mark before its cordon, and after its drain
//! the action, its proof, the node's return and that of the pods that it displaced.

mod acting;
pub(super) mod displaced;
mod health;
mod marking;
mod pod;
mod recovering;
mod settling;

use std::sync::Arc;

pub(super) use acting::Acting;
pub use health::ailment;
use jiff::Timestamp;
pub(super) use marking::Marking;
pub use pod::{PodFate, remove_pod};
pub(super) use recovering::Recovering;
pub(super) use settling::Settling;

use super::Stop;
use super::followed::Followed;
use crate::engine::marking::NodeEdit;
use crate::engine::tasks::{Abilities, TaskId};
use crate::engine::{Tick, after};
use crate::view::Node;
use crate::view::marks::{Cause, Mark, RollStep, Rolling};
use crate::{Conclusion, Maintenance, NodeState, Reason};

/// Whether a node may be taken through its drain and its action.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Given,
    /// It has failed in an earlier run. Its proof and its health are still looked for.
    Spent,
    /// It can get no further until its source gives it another.
    Wanted,
}

/// One node's way through its maintenance.
pub struct Visit {
    /// What its mark is to say.
    pub mark: Rolling,
    /// Why the policies do not take it to be well.
    pub objection: Option<Reason>,
    pub is_proven: bool,
    pub turn: Turn,
    maintenance: Arc<Maintenance>,
    abilities: Abilities,
    /// Whether it may be marked though it has no mark yet. Otherwise a missing mark means that the roll was aborted.
    is_unclaimed: bool,
    action: Option<TaskId>,
    check: Option<TaskId>,
}

impl Visit {
    pub fn new(mark: Rolling, maintenance: &Arc<Maintenance>, abilities: Abilities) -> Self {
        let (objection, is_unclaimed, action, check) = Default::default();
        let is_proven = mark.step >= RollStep::Recovering;
        Self {
            mark,
            objection,
            is_proven,
            turn: Turn::Given,
            maintenance: maintenance.clone(),
            abilities,
            is_unclaimed,
            action,
            check,
        }
    }

    pub fn stop_tasks(&mut self, tick: &mut Tick<'_>) {
        self.action.take().into_iter().chain(self.check.take()).for_each(|task| tick.tasks.stop(task));
    }

    /// Goes on with a new Node object, which has none of the old one's marks.
    pub(super) fn adopt(&mut self, followed: &mut Followed, node: &Arc<Node>) {
        (followed.node, followed.is_deleted) = (Some(node.clone()), false);
        self.mark.shields.clear();
        (self.mark.lacks_cordon, self.is_unclaimed) = (true, true);
    }

    /// Holds back a node whose drain has failed in an earlier run.
    pub(super) fn await_turn(&mut self, tick: &mut Tick<'_>, followed: &mut Followed) -> Result<(), Stop> {
        followed.current(tick)?;
        if followed.is_deleted {
            // Its check ends it.
            self.turn = Turn::Given;
            tick.again();
        } else {
            self.ask_for_turn(tick, followed);
        }
        Ok(())
    }

    fn ask_for_turn(&mut self, tick: &mut Tick<'_>, followed: &Followed) {
        if std::mem::replace(&mut self.turn, Turn::Wanted) != Turn::Wanted {
            tick.report_node(&followed.name, NodeState::Queued, None);
            tick.again();
        }
    }

    fn is_on_request(&self) -> bool {
        self.mark.name == Rolling::ON_REQUEST
    }

    fn deadline(&self, since: Timestamp) -> Timestamp {
        after(since, self.maintenance.return_timeout)
    }

    /// Whether the node is still this process's to mark. If not, its source ends the visit.
    pub(super) fn holds(&self, node: &Node) -> bool {
        match Rolling::on(&node.meta).and_then(|stored| stored.runner) {
            None => self.is_unclaimed || self.is_on_request(),
            runner => runner == self.mark.runner,
        }
    }

    /// Returns whether the node shows the mark. Since the write is pinned to the node's version, no other process
    /// can have taken the same step.
    fn store(&mut self, tick: &mut Tick<'_>, followed: &Followed, node: &Node) -> Result<bool, Stop> {
        if !self.holds(node) {
            return Ok(false);
        }
        let edit = NodeEdit::of(node).rolling(Some(&self.mark));
        let is_stored = edit.poll(tick, &followed.node_query).map_err(failed)?.is_ready();
        self.is_unclaimed &= !is_stored;
        Ok(is_stored)
    }

    /// Ends a node that has not done in time what `missing` says.
    fn overdue(&self, code: &str, missing: &str) -> Stop {
        let message = format!("after {:?}, {missing}", self.maintenance.return_timeout);
        Stop::because(Conclusion::TimedOut, code, message)
    }
}

/// Ends a node that the server will not have written to.
fn failed(reason: Reason) -> Stop {
    Stop::Ended(Conclusion::Failed, Some(reason))
}

/// A node's annotations have little room.
impl From<&Reason> for Cause {
    fn from(reason: &Reason) -> Self {
        Self { code: reason.code.clone(), message: format!("{:.500}", reason.message) }
    }
}
