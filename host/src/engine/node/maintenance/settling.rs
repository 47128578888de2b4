//! A node that is back in service keeps its place until the pods that it displaced are Ready. They may fit nowhere
//! else, so this comes after its uncordon.

use std::task::Poll;

use jiff::Timestamp;

use super::{Visit, failed};
use crate::engine::Tick;
use crate::engine::marking::NodeEdit;
use crate::engine::node::followed::Followed;
use crate::engine::node::replacements::Replacements;
use crate::engine::node::{Life, Stop};
use crate::engine::write::Severity;
use crate::view::Node;
use crate::view::marks::{
    DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST, FinishedRoll, Mark, RollStep, Rolled, Rolling, Triggered,
    to_the_second,
};
use crate::{Conclusion, NodeState, Reason};

pub struct Settling {
    replacements: Replacements,
}

impl Settling {
    pub fn new(visit: &Visit, since: Timestamp) -> Self {
        Self { replacements: Replacements::new(visit.mark.displaced.clone(), since) }
    }

    pub(in crate::engine::node) fn poll(
        &mut self,
        tick: &mut Tick<'_>,
        visit: &mut Visit,
        followed: &mut Followed,
    ) -> Result<Option<Life>, Stop> {
        let Poll::Ready(found) = followed.namesake(tick)? else { return Ok(None) };
        let node = found.filter(|node| followed.is(node));
        followed.is_deleted = node.is_none();
        let is_settled = self.replacements.are_ready(tick)?;
        let deadline = visit.deadline(self.replacements.since);

        let is_down = node.as_ref().is_some_and(|node| !node.ready);
        let relapse = is_down.then(|| Reason::new("unhealthy", "it is no longer Ready"));
        let complaint = relapse.or_else(|| self.replacements.shortfall.clone());
        // The proof has decided, so an action that never ends is no failure.
        let is_acting =
            visit.action.is_some_and(|task| tick.tasks.result(task).is_none()) && !tick.reached(deadline);
        let action = || is_acting.then(|| Reason::new("action-running", "its action has not ended"));
        if let Some(reason) = complaint.clone().or_else(action) {
            visit.mark.reach(RollStep::Settling, tick.now);
            node.iter().try_for_each(|node| visit.store(tick, followed, node).map(drop))?;
            if complaint.is_some() && tick.reached(deadline) {
                return Err(visit.overdue(&reason.code, &reason.message));
            }
            tick.report_node(&followed.name, NodeState::Settling, Some(reason));
            return Ok(None);
        }
        if !is_settled || !node.map_or(Ok(true), |node| finish(tick, visit, followed, &node))? {
            return Ok(None);
        }
        let message = format!("The node has finished roll {}", visit.mark.name);
        followed.note(tick, Severity::Normal, "Rolled", &message);
        Err(Stop::Ended(Conclusion::Done, None))
    }
}

/// One write takes the visit's marks off, and sees to it that the node is not done again. Returns whether the node
/// shows that.
fn finish(tick: &mut Tick<'_>, visit: &Visit, followed: &Followed, node: &Node) -> Result<bool, Stop> {
    let Rolling { name, began, selection, .. } = &visit.mark;
    if Rolling::on(&node.meta).is_none_or(|stored| stored.name != *name) {
        return Ok(visit.is_on_request() || Rolled::find(&node.meta, name).is_some());
    }
    if !visit.holds(node) {
        return Ok(false);
    }
    let mut edit = NodeEdit::of(node).rolling(None);
    if visit.is_on_request() {
        let request = [DRAIN_REQUEST, DRAIN_PRIORITY, DRAIN_DEADLINE, Triggered::KEY];
        edit = request.into_iter().fold(edit, |edit, key| edit.annotation(key, None));
    } else {
        let finished = FinishedRoll {
            name: name.clone(),
            began: *began,
            selection: selection.clone(),
            at: to_the_second(tick.now),
        };
        edit = edit.mark(Some(&Rolled::after(&node.meta, finished)));
    }
    Ok(edit.poll(tick, &followed.node_query).map_err(failed)?.is_ready())
}
