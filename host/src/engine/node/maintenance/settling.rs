//! A node that is back in service keeps its place until the pods that it displaced are Ready. They may fit nowhere
//! else, so this comes after its uncordon.

use jiff::Timestamp;

use super::{Visit, displaced, stored};
use crate::engine::Tick;
use crate::engine::command::Command;
use crate::engine::marking::NodeEdit;
use crate::engine::node::followed::Followed;
use crate::engine::node::{Life, Stop};
use crate::engine::write::Severity;
use crate::view::Node;
use crate::view::marks::{
    DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST, Displaced, FinishedRoll, Mark, RollStep, Rolled, Rolling,
    Triggered, to_the_second,
};
use crate::{Conclusion, NodeState, Reason};

/// Each takes two watches.
const WORKLOADS_AT_ONCE: usize = 16;

pub struct Settling {
    since: Timestamp,
    /// Those that have not been seen whole yet.
    awaited: Vec<Displaced>,
}

impl Settling {
    pub fn new(visit: &Visit, since: Timestamp) -> Self {
        Self { since, awaited: visit.mark.displaced.clone() }
    }

    pub(in crate::engine::node) fn poll(
        &mut self,
        tick: &mut Tick<'_>,
        visit: &mut Visit,
        followed: &mut Followed,
    ) -> Result<Option<Life>, Stop> {
        let Some(found) = followed.namesake(tick)? else { return Ok(None) };
        let node = found.filter(|node| followed.is(node));
        followed.is_deleted = node.is_none();
        if let Some(shortfall) = self.shortfall(tick)? {
            visit.mark.reach(RollStep::Settling, tick.now);
            node.iter().try_for_each(|node| visit.store(tick, followed, node).map(drop))?;
            if tick.reached(visit.deadline(self.since)) {
                return Err(visit.overdue("not-settled", &shortfall));
            }
            tick.report_node(
                &followed.name,
                NodeState::Settling,
                Some(Reason::new("not-settled", shortfall)),
            );
        }
        if !self.awaited.is_empty() || !node.map_or(Ok(true), |node| finish(tick, visit, followed, &node))? {
            return Ok(None);
        }
        let message = format!("The node has finished roll {}", visit.mark.name);
        followed.note(tick, Severity::Normal, "Rolled", &message);
        Err(Stop::Ended(Conclusion::Done, None))
    }

    /// What the first workload that is known to lack pods lacks.
    fn shortfall(&mut self, tick: &Tick<'_>) -> Result<Option<String>, Stop> {
        let (mut place, mut first) = (0, None);
        while place < self.awaited.len().min(WORKLOADS_AT_ONCE) {
            match displaced::shortfall(tick, &self.awaited[place], self.since)? {
                Some(None) => drop(self.awaited.remove(place)),
                shortfall => (place, first) = (place + 1, first.or(shortfall.flatten())),
            }
        }
        Ok(first)
    }
}

/// One write takes the visit's marks off, and sees to it that the node is not done again. Returns whether the node
/// shows that.
fn finish(tick: &mut Tick<'_>, visit: &Visit, followed: &Followed, node: &Node) -> Result<bool, Stop> {
    let Rolling { name, began, .. } = &visit.mark;
    if Rolling::on(&node.meta).is_none_or(|stored| stored.name != *name) {
        return Ok(visit.is_on_request() || Rolled::find(&node.meta, name).is_some());
    }
    if !visit.holds(node) {
        return Ok(false);
    }
    let mut edit = NodeEdit::of(node).rolling(None).waiting(Command::Roll, false);
    if visit.is_on_request() {
        let request = [DRAIN_REQUEST, DRAIN_PRIORITY, DRAIN_DEADLINE, Triggered::KEY];
        edit = request.into_iter().fold(edit, |edit, key| edit.annotation(key, None));
    } else {
        let finished = FinishedRoll { name: name.clone(), began: *began, at: to_the_second(tick.now) };
        edit = edit.mark(Some(&Rolled::after(&node.meta, finished)));
    }
    stored(edit.poll(tick, &followed.node_query))
}
