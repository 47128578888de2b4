//! Cordons: making one, owning it and undoing it.

use std::sync::Arc;
use std::task::Poll;

use jiff::Timestamp;

use super::action::{Action, Cordoning, Outcome, Purpose};
use super::{Engine, Turn, Work};
use crate::event::{Conclusion, NodeState, Reason};
use crate::view::marks::{self, Cordoned, EXCLUDE_FROM_LOAD_BALANCERS, MANAGER, Mark};
use crate::view::{Item, Kind, Node, Query};
use crate::{Cordon, DryRun, Error, Pick, Uncordon};

/// What a cordon or a scale-up is made for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Command {
    Cordon,
    Drain,
    Serve,
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cordon => "cordon",
            Self::Drain => "drain",
            Self::Serve => "serve",
        }
    }

    /// What the marks of its scale-ups for this node say.
    pub fn scope(self, node: &str) -> String {
        format!("{}/{node}", if self == Self::Serve { "request" } else { "node" })
    }

    pub fn owns(self, scope: &str) -> bool {
        scope.strip_prefix(&self.scope("")).is_some_and(|node| !node.contains('/'))
    }
}

/// What is to become of a node's cordon.
#[derive(Clone)]
pub(super) enum Goal {
    Cordon {
        by: String,
    },
    Drain {
        command: Command,
        by: String,
        leave_load_balancers: bool,
    },
    /// With `only`, a cordon stays that this command did not make.
    Uncordon {
        only: Option<Command>,
    },
}

/// The mark, if it is about the cordon that stands now. `kubectl uncordon` leaves the mark behind, and a
/// later cordon by someone else must not pass for ours.
fn standing_mark(node: &Node) -> Option<Cordoned> {
    let is_current =
        |mark: &Cordoned| mark.was_cordoned || node.cordon_managers.iter().any(|manager| manager == MANAGER);
    Cordoned::on(&node.meta).filter(|mark| node.unschedulable && is_current(mark))
}

impl Goal {
    /// The write that the node needs, if any, and the state that it is in afterwards.
    fn plan(&self, node: &Node, now: Timestamp) -> (Option<Cordoning>, NodeState) {
        let mark = standing_mark(node);
        let label = node.meta.label(EXCLUDE_FROM_LOAD_BALANCERS);
        let write = |unschedulable, mark, exclude_from_load_balancers| Cordoning {
            target: node.target(),
            unschedulable,
            mark,
            exclude_from_load_balancers,
        };
        let new_mark = |by: &str, command: Command| Cordoned {
            version: marks::VERSION,
            by: by.to_owned(),
            at: Timestamp::from_second(now.as_second()).unwrap_or(now),
            command: command.name().to_owned(),
            was_cordoned: node.unschedulable,
        };
        let cordoned = if node.unschedulable { NodeState::AlreadyCordoned } else { NodeState::Cordoned };
        match self {
            Self::Cordon { by } => (
                (!node.unschedulable).then(|| write(true, Some(new_mark(by, Command::Cordon)), None)),
                cordoned,
            ),
            Self::Drain { command, by, leave_load_balancers } => {
                let exclude = (*leave_load_balancers && label.is_none()).then_some(true);
                let is_needed = mark.is_none() || exclude.is_some();
                (
                    is_needed.then(|| write(true, mark.or_else(|| Some(new_mark(by, *command))), exclude)),
                    cordoned,
                )
            }
            Self::Uncordon { only } => {
                let is_by = |mark: &Cordoned| only.is_none_or(|command| command.name() == mark.command);
                let is_ours = mark.is_some_and(|mark| is_by(&mark) && !mark.was_cordoned);
                let stays = node.unschedulable && only.is_some() && !is_ours;
                let include = (label == Some(MANAGER)).then_some(false);
                // The mark of a request that is called off goes, even if the cordon is not its own.
                let is_request = |mark: &Cordoned| *only == Some(Command::Serve) && is_by(mark);
                let is_needed = include.is_some()
                    || (!stays && node.unschedulable)
                    || Cordoned::on(&node.meta).is_some_and(|mark| !stays || is_request(&mark));
                let state = match (node.unschedulable, stays) {
                    (false, _) => NodeState::AlreadyUncordoned,
                    (true, true) => NodeState::LeftCordoned,
                    (true, false) => NodeState::Uncordoned,
                };
                (is_needed.then(|| write(stays, None, include)), state)
            }
        }
    }
}

/// Brings one node to a goal.
pub(super) struct Pursuit {
    goal: Goal,
    dry_run: DryRun,
    /// What the last write that was sent will have done, once it is known to be stored.
    sent: Option<NodeState>,
}

impl Pursuit {
    pub fn new(goal: Goal, dry_run: DryRun) -> Self {
        Self { goal, dry_run, sent: None }
    }

    pub fn poll(
        &mut self,
        turn: &mut Turn<'_>,
        query: &Query,
        node: &Node,
    ) -> Poll<Result<NodeState, Reason>> {
        let (verb, purpose) = match self.goal {
            Goal::Uncordon { .. } => ("uncordon", Purpose::Uncordon),
            _ => ("cordon", Purpose::Cordon),
        };
        let ticket = purpose.of(&node.meta.uid);
        let (needed, state) = self.goal.plan(node, turn.now);
        let write = turn.write(&ticket);
        let state_if_stored = self.sent.filter(|_| write.may_have_landed()).unwrap_or(state);
        let Some(needed) = needed.filter(|_| self.dry_run != DryRun::Client && !write.is_accepted()) else {
            return Poll::Ready(Ok(state_if_stored));
        };
        if let Some(Outcome::Failed(why) | Outcome::Refused(_, why)) = write.outcome() {
            // Draining a node that is cordoned already needs no right to write the mark.
            if state == NodeState::AlreadyCordoned && needed.exclude_from_load_balancers.is_none() {
                return Poll::Ready(Ok(state));
            }
            let message = format!("cannot {verb} node {}: {}", node.meta, why.message);
            return Poll::Ready(Err(Reason { code: "cordon-failed".to_owned(), message, ..why.clone() }));
        }
        if turn.may_send(&ticket, &node.version, &[query]) {
            turn.send(Action::Cordon(needed), |_| node.version.clone());
            self.sent = Some(state);
        }
        Poll::Pending
    }
}

/// The names that a pick stands for, without repeats. None while they are being read.
pub(super) fn node_names(turn: &mut Turn<'_>, pick: &Pick) -> Result<Option<Vec<String>>, Error> {
    match pick {
        Pick::Names(names) => {
            let first_mentions =
                names.iter().enumerate().filter(|(place, name)| !names[..*place].contains(name));
            Ok(Some(first_mentions.map(|(_, name)| name.clone()).collect()))
        }
        Pick::Selector(selector) => {
            let query = Query::all(Kind::NODE).labelled(Some(selector.clone())).following(false);
            let Some(nodes) = turn.require(&query)? else { return Ok(None) };
            if nodes.first().is_none() {
                turn.board.warn(&Reason::new("nothing-selected", format!("no node matches {selector}")));
            }
            Ok(Some(nodes.iter().map(|node| node.meta().name.clone()).collect()))
        }
    }
}

/// The node that a query names. None while it is being read.
pub(super) fn named_node<'a>(turn: &Turn<'a>, query: &Query) -> Result<Option<&'a Arc<Node>>, Error> {
    let found = turn.require(query)?.map(|found| found.first().and_then(Item::node));
    found.map(|node| node.ok_or_else(|| Error::NotFound(query.to_string()))).transpose()
}

struct CordonJob {
    pick: Pick,
    goal: Goal,
    dry_run: DryRun,
    /// The nodes that are still to be done. None until they are known.
    nodes: Option<Vec<(Query, Pursuit)>>,
    conclusion: Conclusion,
}

impl Engine {
    pub fn cordon(job: Cordon, by: String, start: Timestamp) -> Self {
        Self::new(CordonJob::new(job.nodes, Goal::Cordon { by }, job.dry_run), start, None)
    }

    pub fn uncordon(job: Uncordon, start: Timestamp) -> Self {
        Self::new(
            CordonJob::new(
                job.nodes,
                Goal::Uncordon { only: job.if_ours.then_some(Command::Drain) },
                job.dry_run,
            ),
            start,
            None,
        )
    }
}

impl CordonJob {
    fn new(pick: Pick, goal: Goal, dry_run: DryRun) -> Self {
        Self { pick, goal, dry_run, nodes: None, conclusion: Conclusion::Done }
    }
}

impl Work for CordonJob {
    fn step(&mut self, turn: &mut Turn<'_>) -> Result<Option<Conclusion>, Error> {
        if self.nodes.is_none() {
            let start = |name: String| {
                (
                    Query::all(Kind::NODE).named(&name).following(false),
                    Pursuit::new(self.goal.clone(), self.dry_run),
                )
            };
            self.nodes = node_names(turn, &self.pick)?.map(|names| names.into_iter().map(start).collect());
        }
        let Some(pending) = &mut self.nodes else { return Ok(None) };
        // A mistyped name is found before any node is changed.
        let nodes =
            pending.iter().map(|(query, _)| named_node(turn, query)).collect::<Result<Vec<_>, _>>()?;
        let Some(nodes) = nodes.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };

        let mut nodes = nodes.into_iter();
        pending.retain_mut(|(query, pursuit)| {
            let Some(node) = nodes.next() else { return true };
            match pursuit.poll(turn, query, node) {
                Poll::Pending => return true,
                Poll::Ready(Ok(state)) => turn.report_node(&node.meta.name, state, None),
                Poll::Ready(Err(reason)) => {
                    self.conclusion = Conclusion::Failed;
                    turn.report_node(&node.meta.name, NodeState::Failed, Some(reason));
                }
            }
            false
        });
        Ok(pending.is_empty().then_some(self.conclusion))
    }
}
