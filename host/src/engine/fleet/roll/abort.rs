//! Takes a roll's taints, marks and cordons away, from the marks alone.

use std::collections::BTreeMap;
use std::task::Poll;

use jiff::Timestamp;

use super::members::Scope;
use crate::engine::command::Command;
use crate::engine::cordon::{CordonWriter, Goal};
use crate::engine::marking::NodeEdit;
use crate::engine::node::{PodFate, ailment, remove_pod};
use crate::engine::preparation::{Handovers, Need};
use crate::engine::{Engine, Tick, Work};
use crate::view::marks::{Mark, RollStep, Rolling};
use crate::view::{Items, Kind, Node, Query};
use crate::{AbortRoll, Conclusion, DryRun, Error, NodeState, Proof, Reason};

struct Abort {
    job: AbortRoll,
    /// The nodes that are still to be done, by name. None until they are known.
    pending: Option<BTreeMap<String, Undoing>>,
    conclusion: Conclusion,
    handovers: Handovers,
}

struct Undoing {
    uncordon: CordonWriter,
    /// Since when its runner can take no further step.
    stopped: Option<Timestamp>,
    /// What has become of its cordon, once that is settled.
    state: Option<(NodeState, Option<Reason>)>,
}

impl Engine {
    pub fn abort_roll(job: AbortRoll, start: Timestamp) -> Result<Self, Error> {
        job.nodes.check()?;
        // Each of its writes waits for the one before, so no server could try them.
        let job = AbortRoll {
            dry_run: if job.dry_run == DryRun::None { DryRun::None } else { DryRun::Client },
            ..job
        };
        let abort =
            Abort { job, pending: None, conclusion: Conclusion::Done, handovers: Handovers::default() };
        Ok(Self::new(abort, start, None))
    }
}

impl Abort {
    fn mark_on(&self, node: &Node) -> Option<Rolling> {
        let is_meant =
            |name: &str| self.job.name.as_ref().map_or(name != Rolling::ON_REQUEST, |meant| meant == name);
        Rolling::on(&node.meta).filter(|mark| is_meant(&mark.name))
    }

    fn find(&self, tick: &mut Tick<'_>, nodes: &Items) -> Result<BTreeMap<String, Undoing>, Error> {
        let scope = Scope::new(&self.job.nodes);
        let selection = Some(scope.key());
        let was_picked = |node: &Node| self.mark_on(node).is_some_and(|mark| mark.selection == selection);
        // The names were right when those nodes were marked.
        if !nodes.nodes().any(|node| was_picked(node)) {
            scope.check(nodes)?;
        }
        let marked = nodes
            .nodes()
            .filter(|node| was_picked(node) || (scope.contains(node) && self.mark_on(node).is_some()));
        let uncordon = || CordonWriter::new(Goal::Uncordon { only: Some(Command::Roll) }, self.job.dry_run);
        let found: BTreeMap<_, _> = marked
            .map(|node| {
                (node.meta.name.clone(), Undoing { uncordon: uncordon(), stopped: None, state: None })
            })
            .collect();
        if found.is_empty() {
            let roll = self.job.name.as_ref().map_or("a roll".to_owned(), |name| format!("roll {name}"));
            tick.board.warn(&Reason::new(
                "nothing-selected",
                format!("none of these nodes is in the middle of {roll}"),
            ));
        }
        Ok(found)
    }

    /// Returns whether the node is done with.
    fn undo(
        &mut self,
        tick: &mut Tick<'_>,
        home: &Query,
        node: &Node,
        undoing: &mut Undoing,
    ) -> Result<bool, Error> {
        let is_real = self.job.dry_run == DryRun::None;
        if let Some(mark) = self.mark_on(node) {
            // From here on its runner can take no further step, so what is found of the node stays true.
            let stopped = Rolling { runner: None, challenger: None, ..mark.clone() };
            if is_real
                && mark.step > RollStep::Waiting
                && !self.store(tick, home, NodeEdit::of(node).rolling(Some(&stopped)))
            {
                return Ok(false);
            }
            if undoing.state.is_none() {
                undoing.state = self.open(tick, home, node, &mark, undoing)?;
            }
            let Some((_, hindrance)) = &undoing.state else { return Ok(false) };
            if is_real && hindrance.is_none() && !self.store(tick, home, NodeEdit::of(node).rolling(None)) {
                return Ok(false);
            }
        }
        if let Some((state, reason)) = undoing.state.take() {
            tick.report_node(&node.meta.name, state, reason);
        }
        Ok(true)
    }

    /// Puts the node back into service if it is healthy. None until that is settled.
    fn open(
        &mut self,
        tick: &mut Tick<'_>,
        home: &Query,
        node: &Node,
        mark: &Rolling,
        undoing: &mut Undoing,
    ) -> Result<Option<(NodeState, Option<Reason>)>, Error> {
        if mark.step == RollStep::Waiting && !node.unschedulable {
            return Ok(Some((NodeState::AlreadyUncordoned, None)));
        }
        let Some(pods) = tick.require(&Query::all(Kind::POD).on_node(&node.meta.name).following(false))?
        else {
            return Ok(None);
        };
        let may_go_down = mark.step == RollStep::Acting
            && mark.failure.is_none()
            && !(mark.until == Proof::Rebooted && mark.has_rebooted(&node.boot_id));
        let doubt = may_go_down.then(|| "its action may still be under way".to_owned());
        // A node that only waits has had nothing from the roll, whoever else has cordoned it.
        let is_out = node.unschedulable && mark.step > RollStep::Waiting;
        if let Some(why) = ailment(node, pods).or(doubt).filter(|_| is_out) {
            self.conclusion = self.conclusion.max(Conclusion::Blocked);
            let remedy = "once it is well, abort again; or uncordon it first, if you know better";
            return Ok(Some((
                NodeState::Blocked,
                Some(Reason::new("unhealthy", format!("it stays cordoned: {why}")).remedy(remedy)),
            )));
        }
        if self.job.dry_run == DryRun::None {
            self.handovers.adopt(pods.pods().filter(|pod| pod.is_released()));
            let stopped = *undoing.stopped.get_or_insert(tick.now);
            match remove_pod(tick, node, mark, stopped)? {
                PodFate::Staying(_) => return Ok(None),
                PodFate::Refused(why) => tick.board.warn(&Reason::new("pod-left", why)),
                PodFate::Going(_) | PodFate::Gone => {}
            }
        }
        Ok(match undoing.uncordon.poll(tick, home, node) {
            Poll::Pending => None,
            Poll::Ready(Ok(state)) => Some((state, None)),
            Poll::Ready(Err(reason)) => {
                self.conclusion = Conclusion::Failed;
                Some((NodeState::Failed, Some(reason)))
            }
        })
    }

    /// Returns whether there is nothing more to write.
    fn store(&mut self, tick: &mut Tick<'_>, home: &Query, edit: NodeEdit<'_>) -> bool {
        let written = edit.poll(tick, home);
        if let Poll::Ready(Err(reason)) = &written {
            tick.board.warn(reason);
            self.conclusion = Conclusion::Failed;
        }
        written.is_ready()
    }
}

impl Work for Abort {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        let home = Query::all(Kind::NODE);
        let Some(nodes) = tick.require(&home)? else { return Ok(None) };
        let pending = self.pending.take().map_or_else(|| self.find(tick, nodes), Ok)?;
        let mut left = BTreeMap::new();
        for (name, mut undoing) in pending {
            if !nodes.node(&name).map_or(Ok(true), |node| self.undo(tick, &home, node, &mut undoing))? {
                left.insert(name, undoing);
            }
        }
        Ok(self.pending.insert(left).is_empty().then_some(self.conclusion))
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, _ended: Timestamp) -> bool {
        self.handovers.undo(tick, &|_, _| Need::Spare)
    }
}
