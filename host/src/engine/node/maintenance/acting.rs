//! A drained node's action, from its mark to its proof.

use std::sync::Arc;
use std::task::Poll;

use jiff::Timestamp;

use super::{Recovering, Settling, Turn, Visit, pod};
use crate::engine::Tick;
use crate::engine::node::followed::Followed;
use crate::engine::node::{Life, Stop};
use crate::engine::tasks::{Errand, TaskResult};
use crate::engine::write::{NewPod, Purpose, Severity, Write};
use crate::view::Node;
use crate::view::marks::{ActionPod, RollStep};
use crate::{Conclusion, NodeState, Proof, Reason};

pub struct Acting {
    start: Start,
    since: Timestamp,
    has_seen_pod: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// It begins once the node shows the mark.
    Due,
    Made,
    /// An earlier process has marked it, and may have begun it.
    Unknown,
}

impl Acting {
    pub fn due(now: Timestamp) -> Self {
        Self { start: Start::Due, since: now, has_seen_pod: false }
    }

    pub fn resumed(now: Timestamp) -> Self {
        Self { start: Start::Unknown, ..Self::due(now) }
    }

    pub(in crate::engine::node) fn poll(
        &mut self,
        tick: &mut Tick<'_>,
        visit: &mut Visit,
        followed: &mut Followed,
    ) -> Result<Option<Life>, Stop> {
        let until = visit.maintenance.until;
        // Only its source can tell which new node stands in for one that was deleted.
        let is_vacant = followed.is_deleted && until == Proof::Replaced;
        let Poll::Ready(namesake) = (if is_vacant { Poll::Ready(None) } else { followed.namesake(tick)? })
        else {
            return Ok(None);
        };
        let node = namesake.clone().filter(|node| followed.is(node));
        if node.is_none() && until == Proof::Replaced && !std::mem::replace(&mut followed.is_deleted, true) {
            tick.again();
        }
        match (self.start, &node) {
            (Start::Due, Some(node)) if !self.begin(tick, visit, followed, node)? => return Ok(None),
            (Start::Due, None) if until != Proof::Replaced => {
                return Ok(Some(Life::Settling(Settling::new(visit, tick.now).into())));
            }
            _ => {}
        }
        if let Some(back) =
            namesake.filter(|it| until == Proof::Rebooted && visit.mark.has_rebooted(&it.boot_id))
        {
            // Some clouds delete the Node of a machine that is off.
            if node.is_none() {
                visit.adopt(followed, &back);
            }
            return Ok(Some(self.proven(tick, visit)));
        }
        let Poll::Ready(result) = self.result(tick, visit, node.as_deref())? else { return Ok(None) };
        if until == Proof::Exit && result == Some(Ok(())) {
            return Ok(Some(self.proven(tick, visit)));
        }
        self.wait(tick, visit, followed, node.as_deref(), result.and_then(Result::err))
    }

    pub(in crate::engine::node) fn proven(&self, tick: &Tick<'_>, visit: &mut Visit) -> Life {
        let began = if self.start == Start::Made { self.since } else { visit.mark.at };
        let recovering = Recovering::new(visit, began, self.since, tick.now);
        visit.mark.reach(RollStep::Recovering, tick.now);
        visit.is_proven = true;
        Life::Recovering(recovering.into())
    }

    /// Returns whether the action has begun.
    fn begin(
        &mut self,
        tick: &mut Tick<'_>,
        visit: &mut Visit,
        followed: &Followed,
        node: &Arc<Node>,
    ) -> Result<bool, Stop> {
        if !node.unschedulable {
            let message = "someone uncordoned it, so its action was not begun";
            return Err(Stop::because(Conclusion::Blocked, "uncordoned", message));
        }
        let Some(pods) = tick.require(&followed.pods_query)? else { return Ok(false) };
        let mark = &mut visit.mark;
        mark.reach(RollStep::Acting, tick.now);
        // These are of the very version that the write is pinned to, or an earlier reboot could pass for the proof.
        mark.boot_id.clone_from(&node.boot_id);
        mark.daemon_pods = pods.pods().filter(|pod| pod.is_part_of_node() && pod.is_active()).count() as u32;
        mark.pod =
            visit.maintenance.pod.as_ref().map(|template| ActionPod::for_attempt(template, node, mark));
        if !visit.store(tick, followed, node)? {
            return Ok(false);
        }
        (self.start, self.since) = (Start::Made, tick.now);
        tick.log.reset(&Purpose::RunPod.of(&node.meta.uid));
        if visit.abilities.has_action {
            visit.action = Some(tick.tasks.start(Errand::Action, node, &visit.mark.name));
        }
        let message = format!("The node's action in roll {} has begun", visit.mark.name);
        followed.note(tick, Severity::Normal, "ActionStarted", &message);
        Ok(true)
    }

    /// How the action has ended, as far as is known. It creates the action's pod.
    fn result(
        &mut self,
        tick: &mut Tick<'_>,
        visit: &Visit,
        node: Option<&Node>,
    ) -> Result<Poll<Option<TaskResult>>, Stop> {
        let Some(named) = &visit.mark.pod else {
            return Ok(Poll::Ready(visit.action.and_then(|task| tick.tasks.result(task)).cloned()));
        };
        let Poll::Ready(found) = named.find(tick)? else { return Ok(Poll::Pending) };
        self.has_seen_pod |= found.is_some();
        if self.has_seen_pod {
            return Ok(Poll::Ready(
                found.map_or_else(|| Some(Err("its pod was deleted".to_owned())), |it| pod::result(it)),
            ));
        }
        if let (Start::Made, Some(node), Some(template)) = (self.start, node, &visit.maintenance.pod) {
            let attempts = tick.attempts(&Purpose::RunPod.of(&node.meta.uid));
            if let Some(why) = attempts.rejection() {
                let message = format!("the pod of its action cannot be created: {}", why.message);
                return Err(Stop::because(Conclusion::Failed, "action-failed", message));
            }
            if !attempts.has_landed && visit.holds(node) {
                let manifest = named.manifest(template, node, &visit.mark.name);
                tick.try_send(Write::RunPod(NewPod { node: node.target(), manifest }), "", &named.query());
            }
        }
        Ok(Poll::Ready(None))
    }

    /// There is no proof yet.
    fn wait(
        &mut self,
        tick: &mut Tick<'_>,
        visit: &mut Visit,
        followed: &Followed,
        node: Option<&Node>,
        failure: Option<String>,
    ) -> Result<Option<Life>, Stop> {
        let (until, is_late) = (visit.maintenance.until, tick.reached(visit.deadline(self.since)));
        if self.may_repeat(visit, is_late)
            && let Some(node) = node.filter(|node| node.ready)
        {
            if visit.turn == Turn::Given {
                return Self::repeat(tick, visit, followed, node, self.since);
            }
            // Its time does not run while it waits.
            self.since = tick.now;
            visit.ask_for_turn(tick, followed);
            return Ok(None);
        }
        if visit.turn == Turn::Wanted {
            visit.turn = Turn::Spent;
        }
        let failure = failure.map(|why| format!("its action failed: {why}"));
        let missing = match (until, node, failure.clone()) {
            (Proof::Exit, _, Some(failure)) => {
                return Err(Stop::because(Conclusion::Failed, "action-failed", failure));
            }
            (Proof::Exit, ..) if self.start == Start::Unknown && visit.mark.pod.is_none() => {
                "an earlier run may have begun its action, and how that ended is not known"
            }
            (Proof::Exit, ..) => "its action has not ended",
            (Proof::Rebooted, None, _) => "it was deleted, and has not come back with a new boot ID",
            (Proof::Rebooted, Some(node), _) if node.ready => "it has no new boot ID",
            (Proof::Rebooted, ..) => "it is not Ready, and has no new boot ID",
            (Proof::Replaced, Some(_), _) => "it has not been deleted",
            (Proof::Replaced, None, _) => "no new node has taken its place",
        };
        if let Some(failure) = &failure {
            let message = format!("node {}: {failure}; its proof decides", followed.name);
            tick.board.warn(&Reason::new("action-failed", message));
        }
        if is_late {
            let failure = failure.map(|failure| format!(", and {failure}")).unwrap_or_default();
            return Err(visit.overdue("no-proof", &format!("{missing}{failure}")));
        }
        tick.report_node(&followed.name, NodeState::Acting, Some(Reason::new("no-proof", missing)));
        Ok(None)
    }

    fn may_repeat(&self, visit: &Visit, is_late: bool) -> bool {
        let has_failed = visit.mark.failure.is_some();
        let is_due = if visit.is_on_request() {
            // Nobody watches `serve`, so it only makes up for a pod that an earlier leader did not get to create.
            is_late && !has_failed && !self.has_seen_pod
        } else {
            is_late || has_failed
        };
        is_due
            && self.start == Start::Unknown
            && (visit.abilities.has_action || visit.maintenance.pod.is_some())
    }

    /// Starts again from the check, since the node may have been in service meanwhile.
    fn repeat(
        tick: &mut Tick<'_>,
        visit: &Visit,
        followed: &Followed,
        node: &Node,
        since: Timestamp,
    ) -> Result<Option<Life>, Stop> {
        match pod::remove_pod(tick, node, &visit.mark, since)?.lingering() {
            Some(lingers) if tick.reached(visit.deadline(visit.deadline(since))) => {
                Err(visit.overdue("no-proof", &lingers))
            }
            Some(lingers) => {
                tick.report_node(&followed.name, NodeState::Acting, Some(Reason::new("no-proof", lingers)));
                Ok(None)
            }
            None => {
                let message =
                    format!("node {} has no proof of its action, which is run again", followed.name);
                tick.board.warn(&Reason::new("action-repeated", message));
                Ok(Some(Life::Queued))
            }
        }
    }
}
