//! Sees to it that only one process acts on a roll's nodes, with no Lease and no clocks that must agree.
//!
//! Each node's mark names the process that runs it, and every step is a write that is pinned to the node's version.
//! So a process that has been replaced can take no further step. A process that is still alive is not replaced: it is
//! challenged first, and answers by taking the challenge off.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;

use super::Halt;
use crate::engine::command::Command;
use crate::engine::marking::NodeEdit;
use crate::engine::write::Purpose;
use crate::engine::{MAX_IN_FLIGHT, Tick};
use crate::view::marks::{Mark, RollStep, Rolling};
use crate::view::{Items, Node, Query};
use crate::{Conclusion, Reason};

/// How long a runner gets to answer a challenge.
const ANSWER_TIME: Duration = Duration::from_secs(3);

pub struct Tenure {
    /// The mark of a node that waits for its turn.
    pub blank: Rolling,
    /// Where all nodes are followed.
    pub home: Query,
    /// As they were first seen. Those that another process holds come first.
    unclaimed: VecDeque<Arc<Node>>,
    /// The UID of each node that has been seen with this process's mark, by name.
    pub held: BTreeMap<String, String>,
    /// The runners that have not answered.
    dead: HashSet<String>,
    /// Since when the node that is being claimed has shown this process's challenge.
    challenge: Option<Timestamp>,
    /// Whether it has come upon another process's mark of this roll.
    pub has_predecessor: bool,
}

impl Tenure {
    pub fn new(blank: Rolling, home: Query, nodes: &[Arc<Node>]) -> Result<Self, Halt> {
        let mut unclaimed = Vec::from(nodes);
        unclaimed.retain(|node| !blank.is_finished_on(node));
        unclaimed.sort_by_cached_key(|node| Rolling::on(&node.meta).is_none_or(|mark| mark.runner.is_none()));
        let (held, dead, challenge, has_predecessor) = Default::default();
        let tenure =
            Self { blank, home, unclaimed: unclaimed.into(), held, dead, challenge, has_predecessor };
        tenure.unclaimed.iter().try_for_each(|node| tenure.earlier_mark(node).map(drop))?;
        Ok(tenure)
    }

    /// The node's mark, if it is this process's.
    pub fn own_mark(&self, node: &Node) -> Option<Rolling> {
        Rolling::on(&node.meta).filter(|mark| mark.runner == self.blank.runner)
    }

    /// Whether a preparation with this scope is the roll's to undo. Watches lag, so one may come to light only after
    /// its node has finished. It is still the roll's then, unless another job has begun to drain the node.
    pub fn owns_scope(&self, nodes: Option<&Items>, scope: &str) -> bool {
        let Some(name) = Command::Roll.node_of(scope) else { return false };
        // The cordon of a server is no such sign, since its preparations have scopes of their own.
        let is_taken =
            |node: &Node| node.cordon_mark().is_some_and(|mark| mark.command != Command::Serve.name());
        let node = nodes.and_then(|nodes| nodes.node(name));
        self.held.contains_key(name)
            || node.is_some_and(|node| {
                self.own_mark(node).is_some() || (self.blank.is_finished_on(node) && !is_taken(node))
            })
    }

    /// Marks the nodes as this process's. Returns whether it holds them all.
    pub fn claim(&mut self, tick: &mut Tick<'_>, nodes: &Items) -> Result<bool, Halt> {
        let mut place = 0;
        // Of two processes that start together, only one gets the first node.
        while place < self.unclaimed.len().min(if self.held.is_empty() { 1 } else { MAX_IN_FLIGHT }) {
            let node = nodes.current(&self.unclaimed[place].meta).and_then(|item| item.node());
            let node = node.filter(|node| !self.blank.is_finished_on(node));
            if node.map_or(Ok(true), |node| self.claim_one(tick, node, place == 0))? {
                self.unclaimed.remove(place);
                self.challenge.take_if(|_| place == 0);
            } else {
                place += 1;
            }
        }
        Ok(self.unclaimed.is_empty())
    }

    /// Adds to the claim those of these nodes that are neither held nor finished. Returns whether there are any.
    pub fn widen(&mut self, nodes: &[Arc<Node>]) -> bool {
        let is_new = |node: &&Arc<Node>| {
            self.held.get(&node.meta.name) != Some(&node.meta.uid) && !self.blank.is_finished_on(node)
        };
        self.unclaimed.extend(nodes.iter().filter(is_new).cloned());
        !self.unclaimed.is_empty()
    }

    fn claim_one(&mut self, tick: &mut Tick<'_>, node: &Node, is_first: bool) -> Result<bool, Halt> {
        let earlier = self.earlier_mark(node)?;
        let runner = earlier.as_ref().and_then(|mark| mark.runner.as_ref());
        if runner == self.blank.runner.as_ref() {
            self.held.insert(node.meta.name.clone(), node.meta.uid.clone());
            return Ok(true);
        }
        self.has_predecessor |= earlier.is_some();
        if let Some(earlier) = earlier.as_ref().filter(|_| runner.is_some_and(|it| !self.dead.contains(it))) {
            return if is_first { self.challenge(tick, node, earlier).map(|()| false) } else { Ok(false) };
        }
        let mut mark = self.blank.clone();
        match earlier {
            // A node that is in service waits for its turn like any other.
            Some(earlier) if earlier.step <= RollStep::Draining && !node.unschedulable => {
                mark.displaced = earlier.displaced;
            }
            Some(earlier) if earlier.step > RollStep::Waiting => {
                let Rolling { by, size, until, selection, runner, .. } = mark;
                mark = Rolling { by, size, until, selection, runner, challenger: None, ..earlier };
            }
            _ => {}
        }
        self.write(tick, NodeEdit::of(node).rolling(Some(&mark))).map(|()| false)
    }

    fn challenge(&mut self, tick: &mut Tick<'_>, node: &Node, earlier: &Rolling) -> Result<(), Halt> {
        if earlier.challenger == self.blank.runner {
            let due = *self.challenge.get_or_insert(tick.now) + ANSWER_TIME;
            // A watch that has stalled would not show the answer.
            if tick.reached(due) && matches!(tick.view.read_since(&self.home, due), Some(Ok(_))) {
                self.dead.extend(earlier.runner.clone());
                self.challenge = None;
                tick.again();
            }
            return Ok(());
        }
        if self.challenge.is_some()
            || tick.attempts(&Purpose::Mark.of(&node.meta.uid)).shows_in(&node.version)
        {
            let Rolling { name, by, .. } = earlier;
            let reason =
                Reason::new("roll-running", format!("{by} is running roll {name} on node {}", node.meta));
            return Err(Halt::Refused(
                Conclusion::Blocked,
                reason.remedy("bailiff status shows how far it has come"),
            ));
        }
        let challenged = Rolling { challenger: self.blank.runner.clone(), ..earlier.clone() };
        self.write(tick, NodeEdit::of(node).mark(Some(&challenged)))
    }

    fn write(&self, tick: &mut Tick<'_>, edit: NodeEdit<'_>) -> Result<(), Halt> {
        match edit.poll(tick, &self.home) {
            Poll::Ready(Err(reason)) => Err(Halt::Refused(Conclusion::Failed, reason)),
            _ => Ok(()),
        }
    }

    /// The node's mark of this roll. That of another roll is written over only if that has stopped, with the node
    /// in service and nothing left to find out.
    fn earlier_mark(&self, node: &Node) -> Result<Option<Rolling>, Halt> {
        let refusal = |roll: String, remedy: String| {
            let reason = Reason::new("other-roll", format!("node {} is in the middle of {roll}", node.meta));
            Err(Halt::Refused(Conclusion::Blocked, reason.remedy(remedy)))
        };
        let is_open = |mark: &Rolling| {
            mark.runner.is_some()
                || (mark.step > RollStep::Waiting && node.unschedulable)
                || (mark.step >= RollStep::Acting && mark.failure.is_none())
        };
        match Rolling::on(&node.meta) {
            Some(mark) if mark.name == self.blank.name => Ok(Some(mark)),
            Some(mark) if mark.name == Rolling::ON_REQUEST => {
                refusal("a request to bailiff serve".to_owned(), "wait for that to end".to_owned())
            }
            Some(mark) if is_open(&mark) => {
                let Rolling { name, by, .. } = mark;
                refusal(
                    format!("roll {name} by {by}"),
                    format!("finish that roll, or add --name {name} --abort"),
                )
            }
            None if node.meta.annotation(Rolling::KEY).is_some() => refusal(
                "a roll whose mark this release cannot read".to_owned(),
                "use a later release".to_owned(),
            ),
            _ => Ok(None),
        }
    }

    /// Looks at a node that has changed. Fails if it has been taken away from this process.
    pub fn inspect(&mut self, name: &str, node: Option<&Arc<Node>>) -> Result<(), Halt> {
        let Some(uid) = self.held.get(name) else { return Ok(()) };
        let unfinished = node.filter(|it| it.meta.uid == *uid && !self.blank.is_finished_on(it));
        let Some(node) = unfinished else {
            self.held.remove(name);
            return Ok(());
        };
        let reason = match Rolling::on(&node.meta) {
            Some(mark) if mark.runner == self.blank.runner => return Ok(()),
            Some(Rolling { runner: Some(_), by, .. }) => {
                Reason::new("taken-over", format!("another process, run by {by}, has taken node {name} over"))
            }
            _ => Reason::new("aborted", format!("someone has aborted the roll on node {name}")),
        };
        Err(Halt::Refused(Conclusion::Blocked, reason))
    }

    /// Takes another process's challenge off. Returns whether there is none.
    pub fn answer(&self, tick: &mut Tick<'_>, node: &Node) -> bool {
        let Some(mark) = self.own_mark(node).filter(|mark| mark.challenger.is_some()) else { return true };
        NodeEdit::of(node).mark(Some(&Rolling { challenger: None, ..mark })).try_to_store(tick, &self.home)
    }
}
