//! What Bailiff did to nodes: the writes that changed one, and the actions that it began.

use jiff::Timestamp;

use super::past::Past;
use crate::engine::tasks::Errand;
use crate::simulator::history::{Actor, Event, History, Origin, TaskEnd};
use crate::view::marks::{MANAGER, Mark, RollStep, Rolled, Rolling};
use crate::view::{Item, Node};
use crate::{Change, NodeState};

/// Marks and cordons are pinned to the node's version, so for them `before` is just what the run had seen.
pub struct NodeWrite<'h> {
    pub position: usize,
    pub at: Timestamp,
    pub run: usize,
    /// The position of its write.
    pub sent: usize,
    pub node_news: usize,
    pub before: &'h Node,
    pub after: &'h Node,
    /// The roll's mark on each of those two.
    pub was: Option<Rolling>,
    pub mark: Option<Rolling>,
}

pub struct Action<'h> {
    pub position: usize,
    pub node: &'h Node,
    pub origin: Origin,
}

impl<'h> NodeWrite<'h> {
    pub fn at(history: &'h History, position: usize) -> Option<Self> {
        let entry = &history.entries[position];
        let Event::Changed {
            by: Actor::Write(sent),
            before: Some(Item::Node(before)),
            after: Some(Item::Node(after)),
        } = &entry.event
        else {
            return None;
        };
        let Event::Sent { run, node_news, .. } = history.entries[*sent].event else { return None };
        let (was, mark) = (Rolling::on(&before.meta), Rolling::on(&after.meta));
        Some(Self { position, at: entry.at, run, sent: *sent, node_news, before, after, was, mark })
    }

    pub fn is_to(&self, node: &Node) -> bool {
        self.after.meta.uid == node.meta.uid
    }

    pub fn cordons(&self) -> bool {
        !self.before.unschedulable && self.after.unschedulable
    }

    pub fn uncordons(&self) -> bool {
        self.before.unschedulable && !self.after.unschedulable
    }

    /// The mark, if the node's turn begins with it.
    pub fn start(&self) -> Option<&Rolling> {
        let was_waiting = |mark: &Rolling| self.earlier(mark).is_none_or(|was| was.step == RollStep::Waiting);
        self.mark.as_ref().filter(|mark| mark.step == RollStep::Draining && was_waiting(mark))
    }

    /// The mark, if it announces an action.
    pub fn announcement(&self) -> Option<&Rolling> {
        let is_news = |mark: &Rolling| {
            self.earlier(mark)
                .is_none_or(|was| (was.step, was.at, &was.boot_id) != (mark.step, mark.at, &mark.boot_id))
        };
        self.mark.as_ref().filter(|mark| mark.step == RollStep::Acting && is_news(mark))
    }

    /// The name of the roll that it says the node has finished.
    pub fn finish(&self) -> Option<String> {
        let latest = |node: &Node| Rolled::on(&node.meta)?.rolls.pop();
        let earlier = latest(self.before);
        latest(self.after).filter(|roll| Some(roll) != earlier.as_ref()).map(|roll| roll.name)
    }

    /// The mark before, if it is of the same roll.
    fn earlier(&self, mark: &Rolling) -> Option<&Rolling> {
        self.was.as_ref().filter(|was| was.name == mark.name)
    }
}

impl<'h> Action<'h> {
    pub fn at(history: &'h History, position: usize) -> Option<Self> {
        match &history.entries[position].event {
            Event::TaskBegan { errand: Errand::Action, node, origin } => {
                Some(Self { position, node, origin: *origin })
            }
            _ => None,
        }
    }
}

pub fn has_own_cordon(node: &Node) -> bool {
    node.unschedulable && node.cordon_managers.iter().any(|manager| manager == MANAGER)
}

pub fn has_finished(node: &Node, roll: &str) -> bool {
    Rolled::on(&node.meta).is_some_and(|mark| mark.rolls.iter().any(|finished| finished.name == roll))
}

pub fn is_failure(state: NodeState) -> bool {
    matches!(state, NodeState::Blocked | NodeState::Failed | NodeState::TimedOut)
}

impl<'h> Past<'h> {
    /// The writes to nodes up to this position and at it.
    pub fn node_writes_until(&self, position: usize) -> impl DoubleEndedIterator<Item = &NodeWrite<'h>> {
        self.node_writes.iter().filter(move |write| write.position <= position)
    }

    /// What the run had reported of the node before this position, each with its own.
    pub fn reports(
        &self,
        run: usize,
        node: &str,
        position: usize,
    ) -> impl DoubleEndedIterator<Item = (usize, NodeState)> {
        let entries = self.history.entries[..position].iter().enumerate();
        entries.filter_map(move |(position, entry)| match &entry.event {
            Event::Reported { run: by, change: Change::Node(status), .. }
                if *by == run && status.node == node =>
            {
                Some((position, status.state))
            }
            _ => None,
        })
    }

    /// Whether the run's last word on the node, before this position, was that it has failed.
    pub fn has_given_up(&self, run: usize, node: &Node, position: usize) -> bool {
        self.reports(run, &node.meta.name, position).next_back().is_some_and(|(_, state)| is_failure(state))
    }

    /// Each position at which such a task succeeded on a node of this name.
    pub fn successes(&self, wanted: Errand, name: &str) -> impl Iterator<Item = usize> {
        let entries = &self.history.entries;
        (0..entries.len()).filter(move |&position| {
            let Event::TaskEnded { began, how: TaskEnd::Succeeded } = entries[position].event else {
                return false;
            };
            matches!(
                &entries[began].event,
                Event::TaskBegan { errand, node, .. } if *errand == wanted && node.meta.name == name
            )
        })
    }

    /// Whether the run knew, or should have, that this holds of the node once the write is stored: its watch had told
    /// it so, or it was its own doing.
    pub fn knew(&self, write: &NodeWrite<'_>, node: &Node, holds: impl Fn(&Node) -> bool) -> bool {
        let made = self.node_writes_until(write.position).rfind(|it| it.is_to(node) && !holds(it.before));
        let mut seen = self.states(write.node_news..=write.position).map(|state| state.current(node));
        holds(node)
            && (made.is_some_and(|made| made.run == write.run && holds(made.after))
                || seen.all(|node| node.is_some_and(&holds)))
    }
}
