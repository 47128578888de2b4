//! How many nodes a roll has out at once, and which.
//!
//! A runner starts no node until it holds them all, and every mark is pinned. So these checks allow for no lag.

use super::nodes::{NodeWrite, has_finished, has_own_cordon};
use super::past::Past;
use super::scope::picks;
use super::{Finding, ensure};
use crate::simulator::history::Event;
use crate::simulator::scenario::{CONTROL_PLANE, Task};
use crate::view::marks::{Mark, RollStep, Rolling};
use crate::view::{Item, Node};
use crate::{NodeCount, Proof, Roll};

/// A roll takes one more node out.
pub struct Start<'p> {
    past: &'p Past<'p>,
    write: &'p NodeWrite<'p>,
    job: &'p Roll,
    mark: &'p Rolling,
}

fn is_control_plane(node: &Node) -> bool {
    node.meta.label(CONTROL_PLANE).is_some()
}

impl<'p> Start<'p> {
    /// None for a node that is out already, or whose write lands after its run has given up on it.
    pub fn by(past: &'p Past<'p>, write: &'p NodeWrite<'p>) -> Option<Self> {
        let Task::Roll(job, _) = &past.runs[write.run].command.task else { return None };
        let mark = write.start()?;
        let counts =
            !has_own_cordon(write.before) && !past.has_given_up(write.run, write.after, write.position);
        counts.then_some(Self { past, write, job, mark })
    }

    /// Until one node has finished, nodes go alone.
    pub fn leaves_the_canary_alone(&self) -> Finding {
        ensure(self.has_canary_finished() || self.places_taken() == 0, || {
            format!("node {} starts beside the canary", self.write.after.meta)
        })
    }

    pub fn keeps_to_max_nodes(&self) -> Finding {
        let position = self.write.position;
        let is_stuck =
            |node: &&Node| self.has_failed(node, position) && self.has_begun(node) && has_own_cordon(node);
        let stuck = self.job.max_nodes.map_or(0, |_| self.others(position).filter(is_stuck).count());
        let (out, limit) = (self.places_taken() + stuck, self.max_nodes());
        ensure(out < limit, || {
            format!("node {} starts with {out} of {limit} out already", self.write.after.meta)
        })
    }

    pub fn keeps_the_control_plane(&self) -> Finding {
        let (node, position) = (self.write.after, self.write.position);
        let is_out = |other: &Node| {
            let is_back = self.mark_of(other).is_some_and(|mark| mark.step == RollStep::Settling);
            has_own_cordon(other) || (self.holds_place(other, position) && !is_back)
        };
        // A later run cannot know what kind of node has been deleted.
        let missing = self.vacancies(self.past.runs[self.write.run].start, is_control_plane);
        let out = self
            .others(position)
            .filter(|other| is_control_plane(other) && self.has_begun(other) && is_out(other));
        ensure(!is_control_plane(node) || missing + out.count() == 0, || {
            format!("node {} starts while another of the control plane is out", node.meta)
        })
    }

    /// Once too many have failed, only those start that are tried again, or that may have had their place already:
    /// a node is checked for a while before it is marked.
    pub fn stops_at_max_failures(&self) -> Finding {
        let Self { past, write, job, .. } = *self;
        let shows_failure =
            |it: &NodeWrite<'_>| self.mark_of(it.after).is_some_and(|mark| mark.failure.is_some());
        if past.node_writes_until(write.position).any(|it| it.is_to(write.after) && shows_failure(it)) {
            return Ok(());
        }
        let failures =
            |position| self.others(position).filter(|node| self.has_failed(node, position)).count();
        let fine = (past.runs[write.run].start..=write.sent)
            .rfind(|&it| failures(it) <= job.maintenance.max_failures);
        let had_place = |fine: usize| {
            let is_failing = |node: &Node| {
                let next = past.state(fine + 1).current(node);
                !self.has_failed(node, fine) && next.is_some_and(|next| self.has_failed(next, fine + 1))
            };
            let busy = self.others(fine).filter(|node| self.holds_place(node, fine) || is_failing(node));
            let since =
                past.node_writes_until(write.position).filter(|it| it.position > fine && it.run == write.run);
            let started =
                since.filter(|it| it.start().is_some() && !past.has_given_up(it.run, it.after, it.position));
            busy.count() + started.count() <= if self.has_canary_finished() { self.max_nodes() } else { 1 }
        };
        ensure(fine.is_some_and(|fine| fine == write.sent || had_place(fine)), || {
            format!("node {} starts after {} have failed", write.after.meta, failures(write.sent))
        })
    }

    /// Nodes that have joined are let off, since a roll may never have had them.
    pub fn is_the_only_roll(&self) -> Finding {
        let is_original = |node: &Node| self.past.state(0).current(node).is_some();
        let is_at_work = |mark: &Rolling| mark.step > RollStep::Waiting && mark.runner.is_some();
        let others = self
            .others(self.write.position)
            .filter(|node| is_original(node) && is_original(self.write.after));
        let mut marks = others.filter_map(|node| Rolling::on(&node.meta));
        match marks.find(|mark| mark.name != self.mark.name && is_at_work(mark)) {
            Some(other) => {
                Err(format!("node {} starts while roll {} is at work", self.write.after.meta, other.name))
            }
            None => Ok(()),
        }
    }

    fn others(&self, position: usize) -> impl Iterator<Item = &'p Node> + use<'p> {
        let write = self.write;
        self.past.state(position).nodes().filter(move |node| !write.is_to(node))
    }

    fn mark_of(&self, node: &Node) -> Option<Rolling> {
        Rolling::on(&node.meta).filter(|mark| mark.name == self.mark.name)
    }

    fn has_begun(&self, node: &Node) -> bool {
        self.mark_of(node).is_some_and(|mark| mark.step > RollStep::Waiting)
    }

    /// A run need not wait for the mark of a failure to be stored. A node that an earlier run found blocked was never
    /// touched, and only waits for its turn again.
    fn has_failed(&self, node: &Node, position: usize) -> bool {
        self.mark_of(node).is_some_and(|mark| {
            (mark.failure.is_some() && mark.step > RollStep::Waiting)
                || self.past.has_given_up(self.write.run, node, position)
        })
    }

    /// That lasts until the node has settled.
    fn holds_place(&self, node: &Node, position: usize) -> bool {
        self.has_begun(node) && !self.has_failed(node, position)
    }

    fn places_taken(&self) -> usize {
        let position = self.write.position;
        self.others(position).filter(|node| self.holds_place(node, position)).count()
            + self.vacancies(0, |_| true)
    }

    /// How many nodes of this sort have been deleted since `since` in order to be replaced, and are still awaited.
    /// Any newcomer may stand in for one, and an abort forgets them.
    fn vacancies(&self, since: usize, is_meant: impl Fn(&Node) -> bool) -> usize {
        let Self { past, write, job, .. } = *self;
        let is_aborted = past
            .runs
            .iter()
            .any(|run| run.start < write.position && matches!(run.command.task, Task::Abort(_)));
        if job.maintenance.until != Proof::Replaced || is_aborted {
            return 0;
        }
        let is_awaited = |mark: Rolling| {
            mark.step == RollStep::Acting
                && mark.failure.is_none()
                && write.at < mark.at + job.maintenance.return_timeout
        };
        let deletions =
            (since..write.position).filter(|&position| match &past.history.entries[position].event {
                Event::Changed { before: Some(Item::Node(node)), after: None, .. } => {
                    is_meant(node) && self.mark_of(node).is_some_and(is_awaited)
                }
                _ => false,
            });
        let deletions: Vec<_> = deletions.collect();
        let Some(&first) = deletions.first() else { return 0 };
        let is_newcomer = |node: &&Node| {
            let was_free =
                past.state(first).current(node).is_none_or(|then| !has_finished(then, &self.mark.name));
            was_free && past.state(0).current(node).is_none()
        };
        deletions.len().saturating_sub(past.state(write.position).nodes().filter(is_newcomer).count())
    }

    /// One that is deleted after its proof can get no further.
    fn has_canary_finished(&self) -> bool {
        let (past, position) = (self.past, self.write.position);
        past.node_writes_until(position).map(|write| write.after).any(|node| {
            let is_proven = || self.mark_of(node).is_some_and(|mark| mark.step > RollStep::Acting);
            has_finished(node, &self.mark.name)
                || (past.state(position).current(node).is_none() && is_proven())
        })
    }

    /// A share is of the most nodes that the selection has had, or that the marks remember.
    fn max_nodes(&self) -> usize {
        match self.job.max_nodes {
            None => 1,
            Some(NodeCount::Nodes(nodes)) => nodes.get(),
            Some(NodeCount::Percent(percent)) => {
                let states = self.past.states(0..=self.write.position);
                let sizes = states
                    .map(|it| it.nodes().filter(|node| picks(&self.job.drain.nodes, &node.meta)).count());
                (sizes.fold(self.mark.size as usize, usize::max) * usize::from(percent) / 100).max(1)
            }
        }
    }
}
