//! Which requests a server takes up, and when. A node is out from its cordon on, so that is what is judged.

use std::time::Duration;

use jiff::Timestamp;

use super::nodes::{NodeWrite, has_own_cordon, is_failure};
use super::past::Past;
use super::{Finding, ensure};
use crate::simulator::scenario::{Added, Task};
use crate::view::Node;
use crate::view::marks::{DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST, Mark, Triggered};
use crate::{NodeCount, NodeState, OnRequest};

/// From this long before its deadline, a request needs no place.
const URGENCY: Duration = Duration::from_secs(15 * 60);

pub fn is_requested(node: &Node) -> bool {
    node.meta.annotation(DRAIN_REQUEST).is_some() || Triggered::on(&node.meta).is_some()
}

/// The priority of its annotation. None if it has none.
fn priority(node: &Node) -> Option<i32> {
    let given = node.meta.annotation(DRAIN_PRIORITY).map(|text| text.parse::<i32>().unwrap());
    node.meta.annotation(DRAIN_REQUEST).map(|_| given.unwrap_or(0))
}

/// A server cordons a node.
pub struct Cordon<'p> {
    past: &'p Past<'p>,
    write: &'p NodeWrite<'p>,
    job: &'p OnRequest,
}

impl<'p> Cordon<'p> {
    pub fn by(past: &'p Past<'p>, write: &'p NodeWrite<'p>) -> Option<Self> {
        let Task::Serve(job) = &past.runs[write.run].command.task else { return None };
        // A Node that has come back from its reboot as a new object only gets the cordon that it had.
        let is_anew = write.was.as_ref().is_some_and(|mark| mark.lacks_cordon);
        (write.cordons() && !is_anew).then_some(Self { past, write, job })
    }

    /// A node waits uncordoned until it is requested and has one of the `max_nodes` places.
    pub fn has_a_place(&self) -> Finding {
        let Self { past, write, job } = *self;
        let node = &write.after.meta;
        ensure(is_requested(write.before), || format!("node {node} is cordoned with no request"))?;
        let is_worked_on = |other: &&NodeWrite<'_>| {
            let mut since =
                past.states(other.position + 1..=write.position).map(|it| it.current(other.after));
            let mut reports = past.reports(write.run, &other.after.meta.name, write.sent);
            since.all(|node| node.is_some_and(|node| node.unschedulable && is_requested(node)))
                && !reports.any(|(position, state)| position > other.sent && is_end(state))
        };
        let own = past.node_writes_until(write.sent).filter(|it| it.run == write.run && it.cordons());
        let busy =
            own.filter(|it| !it.is_to(write.after) && !self.is_urgent(it.after)).filter(is_worked_on).count();
        ensure(busy < job.drain.max_nodes.get() || self.is_urgent(write.after), || {
            format!("node {node} is cordoned while {busy} others are being drained")
        })
    }

    /// An urgent node counts against the cap as well, unless it may have overtaken one that had its place already.
    pub fn keeps_the_cap(&self) -> Finding {
        let Self { past, write, job } = *self;
        let Some(NodeCount::Nodes(cap)) = job.max_out_of_service else { return Ok(()) };
        let is_asked_for =
            |position: usize| past.state(position).current(write.after).is_some_and(is_requested);
        let asked = past.state((0..write.position).find(|&it| is_asked_for(it)).unwrap_or(0));
        let was_out = |node: &Node| asked.current(node).is_some_and(|node| node.unschedulable);
        let out = past.state(write.position).nodes().filter(|node| {
            past.knew(write, node, has_own_cordon)
                && past.state(write.sent).current(node).is_some_and(|node| node.unschedulable)
                && (was_out(node) || !self.is_urgent(node))
        });
        let out = out.count();
        ensure(out < cap.get() || self.is_urgent(write.after), || {
            format!("node {} is cordoned with {out} of {cap} out of service already", write.after.meta)
        })
    }

    /// Of the annotations that the first run found, the higher priority goes first. That is judged only where there
    /// is one place, and no policy has a say in the order.
    pub fn keeps_priorities(&self) -> Finding {
        let Self { past, write, job } = *self;
        let run = &past.runs[write.run];
        let has_one_place = job.drain.max_nodes.get() == 1
            && !past.state(write.sent).nodes().any(|node| self.is_urgent(node));
        if write.run > 0 || !has_one_place || run.command.added.contains(&Added::Zones) {
            return Ok(());
        }
        let standing = |node: &Node| {
            let mut states = past.states(run.start..=write.sent).map(|state| state.current(node));
            let is_untouched =
                states.all(|then| then.is_some_and(|it| !it.unschedulable && priority(it) == priority(node)));
            let has_had_turn =
                past.reports(write.run, &node.meta.name, write.sent).any(|(_, state)| is_end(state));
            priority(node).filter(|_| is_untouched && !has_had_turn)
        };
        let Some(own) = standing(write.before) else { return Ok(()) };
        match past.state(write.sent).nodes().find(|other| standing(other).is_some_and(|other| other > own)) {
            Some(other) => Err(format!(
                "node {} goes before node {}, of a higher priority",
                write.after.meta, other.meta
            )),
            None => Ok(()),
        }
    }

    /// Whether any request that the node has had is urgent by now.
    fn is_urgent(&self, node: &Node) -> bool {
        let deadlines = |node: &Node| {
            let annotated =
                node.meta.annotation(DRAIN_DEADLINE).map(|text| text.parse::<Timestamp>().unwrap());
            annotated.into_iter().chain(Triggered::on(&node.meta).and_then(|mark| mark.deadline))
        };
        let versions = self.past.states(0..=self.write.position).filter_map(|state| state.current(node));
        versions.flat_map(deadlines).any(|deadline| deadline <= self.write.at + URGENCY)
    }
}

/// Whether a drain that is reported so has no more use for its place.
fn is_end(state: NodeState) -> bool {
    is_failure(state) || matches!(state, NodeState::Drained | NodeState::Interrupted)
}
