//! A roll whose nodes are all this process's: which are waiting, active, done and failed.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::members::{Members, Scope, can_replace};
use super::tenure::Tenure;
use super::{Routine, progress};
use crate::engine::Tick;
use crate::engine::fleet::queue::Waiter;
use crate::engine::node::{DrainSpec, NodeDrain, Turn};
use crate::view::marks::{Cause, Mark, RollStep, Rolling};
use crate::view::{Items, Node};
use crate::{Conclusion, NodeState, Proof, Reason};

/// A node that has been begun.
pub struct Active {
    pub drain: NodeDrain,
    /// None if an earlier run began it.
    pub since: Option<Timestamp>,
    /// Whether it had failed in an earlier run, and so counts as failed until it has finished.
    pub is_retried: bool,
}

pub struct Failed {
    pub conclusion: Conclusion,
    /// None if the job was only cut short.
    pub cause: Option<Cause>,
    /// As last seen.
    pub node: Option<Arc<Node>>,
    /// The step that it had reached and when, unless it was never begun.
    reached: Option<(RollStep, Timestamp)>,
}

impl Failed {
    /// Whether it keeps its place, as it does until it is put back into service. One that has not settled keeps it for
    /// the sake of the workloads.
    pub fn is_out(&self, nodes: &Items) -> bool {
        let Some(reached) = self.reached else { return false };
        // A view that does not show the failure yet may not show the cordon either.
        let shows_failure = |mark: Rolling| mark.failure.is_some() && (mark.step, mark.at) == reached;
        let current = self.node.as_ref().and_then(|node| nodes.current(&node.meta)?.node());
        let is_back = current.is_some_and(|node| {
            node.ready && !node.unschedulable && Rolling::on(&node.meta).is_some_and(shows_failure)
        });
        !is_back || reached.0 == RollStep::Settling
    }
}

#[derive(Default)]
pub struct Course {
    pub waiting: BTreeMap<String, Waiter>,
    pub active: Vec<Active>,
    pub failed: BTreeMap<String, Failed>,
    pub done: usize,
    /// How long the nodes took that this run has seen through, and how many they are.
    pub taken: (Duration, u32),
    /// The UIDs of the nodes that are part of the roll, or that it has been told of.
    pub known: HashSet<String>,
    /// The names that stand for the nodes which were deleted before this run.
    pub placeholders: Vec<String>,
    /// Those that have joined, and could stand in for one that is deleted.
    newcomers: Vec<String>,
}

impl Course {
    pub fn new(
        tick: &mut Tick<'_>,
        members: &Members,
        nodes: &Items,
        tenure: &Tenure,
        routine: &Routine,
        spec: &DrainSpec,
    ) -> Self {
        let mut course = Self::default();
        let mut vacancies = members.vacancies;
        for first_seen in &members.nodes {
            let (name, node) =
                (&first_seen.meta.name, nodes.current(&first_seen.meta).and_then(|it| it.node()));
            match node.map(|node| (node, tenure.own_mark(node))) {
                Some((node, _)) if tenure.blank.is_finished_on(node) => {
                    course.done += 1;
                    tick.report_node(name, NodeState::AlreadyRolled, None);
                }
                Some((node, Some(mark))) if mark.step > RollStep::Waiting => {
                    let is_retried = mark.failure.is_some();
                    let mut visit = routine.visit(mark);
                    visit.turn = if is_retried { Turn::Spent } else { Turn::Given };
                    let drain = NodeDrain::visiting(name.clone(), Some(node.clone()), spec, visit, tick.now);
                    course.active.push(Active { drain, since: None, is_retried });
                }
                Some(_) => {
                    course.waiting.insert(name.clone(), Waiter::default());
                    tick.report_node(name, NodeState::Queued, None);
                }
                None if tenure.blank.until == Proof::Replaced
                    && Rolling::on(&first_seen.meta).is_some_and(|mark| mark.step > RollStep::Waiting) =>
                {
                    vacancies += 1;
                }
                None => report_gone(tick, name, "was deleted"),
            }
        }
        course.placeholders = (1..=vacancies).map(|number| format!("(deleted node {number})")).collect();
        for name in &course.placeholders {
            let visit = routine.visit(Rolling { step: RollStep::Acting, ..tenure.blank.clone() });
            let drain = NodeDrain::visiting(name.clone(), None, spec, visit, tick.now);
            course.active.push(Active { drain, since: None, is_retried: false });
        }
        course.known = members.nodes.iter().map(|node| node.meta.uid.clone()).collect();
        course.newcomers = members.newcomers.iter().map(|node| node.meta.name.clone()).collect();
        course.known.extend(members.newcomers.iter().map(|node| node.meta.uid.clone()));
        course
    }

    /// Takes in a node that has come, changed or gone. Returns whether it has left the roll before its turn.
    pub fn notice(
        &mut self,
        tick: &mut Tick<'_>,
        name: &str,
        node: Option<&Arc<Node>>,
        scope: &Scope,
        blank: &Rolling,
    ) -> bool {
        let is_member = node.is_some_and(|node| self.known.contains(&node.meta.uid) && scope.contains(node));
        let has_left = !is_member && self.waiting.remove(name).is_some();
        if has_left {
            report_gone(tick, name, if node.is_some() { "has left the selection" } else { "was deleted" });
        }
        let Some(node) = node.filter(|node| !self.known.contains(&node.meta.uid)) else { return has_left };
        if blank.until == Proof::Replaced {
            if scope.admits(node)
                && crate::wit::time(node.meta.created) >= blank.began - Duration::from_secs(1)
            {
                self.known.insert(node.meta.uid.clone());
                self.newcomers.push(name.to_owned());
            }
        } else if scope.contains(node) && !self.active.iter().any(|each| each.drain.name() == name) {
            self.known.insert(node.meta.uid.clone());
            // Or an autoscaler that answers each drain with a new node would never let the roll end.
            if !self.failed.contains_key(name)
                && Rolling::on(&node.meta).is_none()
                && !blank.is_finished_on(node)
            {
                let reason = Reason::new(
                    "node-joined",
                    format!("node {name} joined during the roll, and is not part of it"),
                );
                tick.board.warn(&reason.remedy("if it needs the roll, run the same command again"));
            }
        }
        has_left
    }

    /// Pairs each deleted node with a new one that is Ready.
    pub fn fill_vacancies(&mut self, tick: &mut Tick<'_>, nodes: &Items, spec: &DrainSpec) {
        for drain in self.active.iter_mut().map(|each| &mut each.drain).filter(|drain| drain.is_vacant()) {
            let is_free = |node: &&Arc<Node>| can_replace(node, drain.node().map(Arc::as_ref));
            let free = self
                .newcomers
                .iter()
                .enumerate()
                .filter_map(|(place, name)| Some((place, nodes.node(name).filter(is_free)?)));
            // The latest is the likeliest, unless one has the same name.
            let Some((place, node)) = free.max_by_key(|(_, node)| node.meta.name == drain.name()) else {
                continue;
            };
            self.newcomers.remove(place);
            drain.replace(tick, spec, node);
        }
    }

    /// Starts a waiting node, or one that wants another turn. Returns false if it is not this process's to start.
    pub fn start(
        &mut self,
        node: &Arc<Node>,
        tenure: &Tenure,
        routine: &Routine,
        spec: &DrainSpec,
        now: Timestamp,
    ) -> bool {
        let (name, Some(mark)) = (&node.meta.name, tenure.own_mark(node)) else { return false };
        if self.waiting.remove(name).is_some() {
            let drain = NodeDrain::visiting(name.clone(), Some(node.clone()), spec, routine.visit(mark), now);
            self.active.push(Active { drain, since: Some(now), is_retried: false });
            return true;
        }
        let again = self.active.iter_mut().find(|each| each.drain.name() == name);
        let Some(visit) = again.and_then(|each| each.drain.visit.as_mut()) else { return false };
        visit.turn = Turn::Given;
        true
    }

    /// Moves the nodes that have ended to the done and the failed. Returns the names of those that have failed.
    pub fn collect(&mut self, tick: &mut Tick<'_>) -> Vec<String> {
        let mut failed = Vec::new();
        for Active { drain, since, .. } in
            self.active.extract_if(.., |each| each.drain.conclusion().is_some())
        {
            let name = drain.name().to_owned();
            match drain.conclusion().unwrap_or(Conclusion::Done) {
                // A node that has vanished proves nothing of the action.
                Conclusion::Done if drain.is_deleted() && !drain.is_proven() => {}
                Conclusion::Done => {
                    self.done += 1;
                    if let Some(since) = since {
                        self.taken =
                            (self.taken.0 + tick.now.duration_since(since).unsigned_abs(), self.taken.1 + 1);
                    }
                }
                conclusion => {
                    let reason = tick.board.reason_of(&name).filter(|reason| !progress::is_cut_short(reason));
                    let cause = reason.map(Cause::from);
                    let mark = drain.visit.as_ref().map(|visit| &visit.mark);
                    let reached =
                        mark.filter(|mark| mark.step > RollStep::Waiting).map(|mark| (mark.step, mark.at));
                    self.failed.insert(
                        name.clone(),
                        Failed { conclusion, cause, node: drain.node().cloned(), reached },
                    );
                    failed.push(name);
                }
            }
        }
        failed
    }

    /// The active nodes, but for those that wait for another turn.
    pub fn busy(&self) -> impl Iterator<Item = &NodeDrain> {
        self.active.iter().map(|each| &each.drain).filter(|drain| !drain.wants_turn())
    }

    pub fn is_busy(&self) -> bool {
        self.busy().next().is_some()
    }

    /// Whether the node is waiting or active.
    pub fn is_ahead_of(&self, name: &str) -> bool {
        self.waiting.contains_key(name) || self.active.iter().any(|each| each.drain.name() == name)
    }

    /// Whether any node has been taken out of service.
    pub fn has_begun(&self) -> bool {
        self.done > 0 || self.failed.values().any(|failed| failed.reached.is_some())
    }
}

fn report_gone(tick: &mut Tick<'_>, name: &str, what: &str) {
    let reason = Reason::new("node-gone", format!("node {name} {what} before its turn"));
    tick.board.warn(&reason);
    tick.report_node(name, NodeState::Gone, Some(reason));
}
