//! One node's request to be drained, across the drains that it takes.

mod report;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::conditions::ConditionWriter;
use super::doubt::Doubt;
use super::held::HeldPods;
use super::pool::{server_mark, shows_as_out};
use crate::engine::Tick;
use crate::engine::command::Command;
use crate::engine::node::{DrainSpec, Life, NodeDrain, Visit};
use crate::engine::tasks::Abilities;
use crate::engine::write::{Note, Purpose, Severity};
use crate::policy::Shown;
use crate::view::marks::{Cause, DrainStatus, Mark, Phase, RollStep, Rolling};
use crate::view::{Node, Query};
use crate::wit::selection::{DrainRequest, Stage};
use crate::{Conclusion, Maintenance, Proof, Reason, RequestState};

/// How long a node rests after a drain that did not succeed.
const RETRY_PAUSE: Duration = Duration::from_secs(15);

/// What the conditions say once a person has overruled a policy. It tells a later server that an annotation is new.
const LEFT_ALONE: &str = "someone uncordoned the node, so it is left alone until the cause has cleared";

pub struct Requested {
    /// As last seen.
    pub node: Arc<Node>,
    pub request: DrainRequest,
    /// Its place in the queue.
    pub since: Timestamp,
    pub drain: Option<NodeDrain>,
    /// Why it has no place, once that is known.
    pub hindrance: Option<Reason>,
    /// The mark of its maintenance, as last seen.
    visit: Option<Rolling>,
    /// Why its maintenance has failed, until the mark says so.
    failure: Option<Cause>,
    /// None until there is something to show.
    status: Option<DrainStatus>,
    told: Option<RequestState>,
    not_before: Timestamp,
    /// How many of its drains have ended.
    tries: u32,
    /// Whether it has been seen cordoned for this request.
    has_seen_cordon: bool,
    /// While a failed drain may have taken it out unseen.
    doubt: Option<Doubt>,
    /// Whether more has been asked for since someone uncordoned it.
    is_renewed: bool,
    /// Whether its Node was deleted during its reboot, so that there is nothing to write to.
    is_deleted: bool,
    conditions: ConditionWriter,
    held: HeldPods,
}

impl Requested {
    pub fn new(tick: &mut Tick<'_>, node: &Arc<Node>, request: DrainRequest) -> Self {
        forget_cordons(tick, node);
        let status = node.drain_status.clone().filter(|status| !status.phase.is_over());
        let was_cordoned = matches!(
            status.as_ref().map(|status| status.phase),
            Some(Phase::Draining | Phase::Drained | Phase::Uncordoned)
        );
        let has_had_turn = status.as_ref().is_some_and(|status| status.phase != Phase::Queued);
        if let (None, Some(policy)) = (&status, &request.policy) {
            let message = format!("Policy {policy} asks for a drain: {}", request.reason.message);
            tick.note(Note {
                target: node.target(),
                severity: Severity::Warning,
                reason: "DrainTriggered",
                message,
            });
        }
        Self {
            node: node.clone(),
            request,
            // What an earlier leader began comes first.
            since: if was_cordoned { Timestamp::MIN } else { tick.now },
            drain: None,
            hindrance: None,
            visit: None,
            failure: None,
            has_seen_cordon: was_cordoned || (has_had_turn && server_mark(node).is_some()),
            doubt: None,
            is_renewed: false,
            is_deleted: false,
            status,
            told: None,
            not_before: tick.now,
            tries: 0,
            conditions: ConditionWriter::default(),
            held: HeldPods::default(),
        }
    }

    pub fn phase(&self) -> Option<Phase> {
        self.status.as_ref().map(|status| status.phase)
    }

    fn stand(&mut self, phase: Phase, detail: &str) {
        self.status =
            Some(DrainStatus { phase, message: format!("{detail:.2000}{}", self.request.postscript()) });
    }

    pub fn refresh(&mut self, tick: &mut Tick<'_>, node: &Arc<Node>) {
        (self.node, self.visit) = (node.clone(), node.server_visit());
        if let Some(request) = node.drain_request() {
            self.follow(tick, request);
        }
        tick.board.warn_all(node.request_mistakes());
        let has_own_cordon = node.cordon_mark().is_some_and(|mark| mark.command == Command::Serve.name());
        let is_worked_on =
            matches!(self.phase(), Some(Phase::Draining | Phase::Drained)) || self.is_past_drain();
        self.has_seen_cordon |= has_own_cordon || (node.unschedulable && is_worked_on);
        // Uncordoning a node that has failed is how a person says that they have taken it over.
        let is_own_doing = self.is_past_drain()
            && (!self.has_failed_visit()
                || self.visit.as_ref().is_some_and(|mark| mark.step == RollStep::Settling)
                || tick.attempts(&Purpose::Uncordon.of(&node.meta.uid)).may_have_landed());
        if self.has_seen_cordon && !node.unschedulable && !is_own_doing {
            if let Some(mut drain) = self.drain.take() {
                drain.end(
                    tick,
                    Conclusion::Blocked,
                    Some(Reason::new("uncordoned", "someone uncordoned it")),
                );
            }
            let detail = match self.request.policy {
                None => "someone uncordoned the node; to drain it, take the annotation off and put it back",
                Some(_) => LEFT_ALONE,
            };
            self.stand(Phase::Uncordoned, detail);
        }
    }

    /// Takes in the request as it is now. An uncordon overrules only what had been asked for by then.
    fn follow(&mut self, tick: &mut Tick<'_>, request: DrainRequest) {
        if let Some(status) = self.status.as_ref().filter(|status| status.phase == Phase::Uncordoned) {
            let is_sooner =
                request.deadline.is_some_and(|new| self.request.deadline.is_none_or(|old| new < old));
            self.is_renewed |=
                is_sooner || (request.policy.is_none() && status.message.starts_with(LEFT_ALONE));
        }
        self.request = request;
        // The mark of the maintenance that was cut short comes off first.
        if self.is_renewed && self.visit.is_none() {
            forget_cordons(tick, &self.node);
            (self.is_renewed, self.has_seen_cordon) = (false, false);
            (self.since, self.not_before) = (tick.now, tick.now);
            self.stand(Phase::Queued, "its drain has been asked for anew");
        }
    }

    /// Whether it stands though its Node is gone. Some clouds delete the Node of a machine that is off, so a reboot is
    /// awaited all the same, and counts as failed until the name is back. An urgent node is expected to go for good.
    pub fn outlives_node(&mut self, tick: &Tick<'_>, has_namesake: bool) -> bool {
        let visit = self.drain.as_ref().and_then(|drain| drain.visit.as_ref());
        let is_rebooting = visit.is_some_and(|visit| {
            visit.mark.until == Proof::Rebooted
                && matches!(visit.mark.step, RollStep::Acting | RollStep::Recovering)
        });
        self.is_deleted |= is_rebooting && !self.has_failed_visit() && !self.is_urgent(tick);
        self.is_deleted && (self.drain.is_some() || (self.failure.is_some() && !has_namesake))
    }

    /// Whether its deadline is so near that it needs no place.
    pub fn is_urgent(&self, tick: &Tick<'_>) -> bool {
        self.request.urgent_from().is_some_and(|from| tick.reached(from))
    }

    /// Whether it needs a drain, and is not resting. With `acts`, being drained is not the end.
    pub fn is_due(&self, tick: &Tick<'_>, acts: bool) -> bool {
        let is_over =
            self.phase() == Some(Phase::Uncordoned) || (self.phase() == Some(Phase::Drained) && !acts);
        // Near a deadline, the pause does not grow.
        let has_rested = || {
            tick.reached(self.not_before) || (self.is_urgent(tick) && tick.reached(self.since + RETRY_PAUSE))
        };
        self.drain.is_none() && self.failure.is_none() && !is_over && !self.is_only_marked() && has_rested()
    }

    /// Whether it has the mark of a turn that never came to its cordon. Its room may have been given away since, as
    /// when it had left the pool, so the mark comes off and it waits like any other.
    fn is_only_marked(&self) -> bool {
        let is_waiting = self.drain.is_none() && matches!(self.phase(), None | Some(Phase::Queued));
        is_waiting && self.visit.is_some() && !self.is_past_drain() && !self.node.unschedulable
    }

    /// Whether it is in the middle of its turn. A drain that has failed needs a new one.
    pub fn is_under_way(&self, acts: bool) -> bool {
        let is_begun = if acts {
            self.visit.is_some()
        } else {
            self.node.unschedulable && server_mark(&self.node).is_some()
        };
        self.is_past_drain() || (is_begun && !self.has_failed_try())
    }

    fn has_failed_try(&self) -> bool {
        matches!(self.phase(), Some(Phase::Blocked | Phase::Failed | Phase::TimedOut))
    }

    /// Whether its last try was blocked, and left it in service.
    pub fn is_blocked_in_service(&self) -> bool {
        self.phase() == Some(Phase::Blocked) && !self.is_out()
    }

    /// Says what it waits for now. What blocked it may be long gone, and only a new turn would show that.
    pub fn requeue(&mut self, hindrance: &Reason) {
        self.stand(Phase::Queued, &hindrance.to_string());
    }

    /// Whether its action may have begun.
    pub fn is_past_drain(&self) -> bool {
        self.visit.as_ref().is_some_and(|mark| mark.step >= RollStep::Acting)
            || self.drain.as_ref().is_some_and(|drain| drain.stage() != Stage::Draining)
    }

    pub fn has_failed_visit(&self) -> bool {
        self.failure.is_some() || self.visit.as_ref().is_some_and(|mark| mark.failure.is_some())
    }

    /// One that has failed its maintenance is only being watched.
    pub fn has_place(&self) -> bool {
        self.drain.is_some() && !self.has_failed_visit()
    }

    /// Whether it has been taken out of service, or may have been.
    pub fn is_out(&self) -> bool {
        let is_worked_on = matches!(self.phase(), Some(Phase::Draining | Phase::Drained));
        self.drain.is_some() || is_worked_on || shows_as_out(&self.node) || self.doubt.is_some()
    }

    /// Keeps its room if the drain that has failed may have taken it out of service.
    fn keep_room(&mut self, tick: &Tick<'_>, ended: &NodeDrain) {
        let cordon = tick.attempts(&Purpose::Cordon.of(&self.node.meta.uid));
        let may_be_out = cordon.may_have_landed() || ended.node().is_some_and(|node| shows_as_out(node));
        if may_be_out && self.has_failed_try() {
            self.doubt = Some(Doubt::default());
        }
    }

    /// The doubt ends once the node shows as out, or a consistent read has shown that it is not.
    fn settle_doubt(&mut self, tick: &Tick<'_>, home: &Query) {
        self.doubt.take_if(|_| shows_as_out(&self.node));
        if self.doubt.take_if(|doubt| doubt.is_settled(tick, home, &self.node.meta.uid)).is_some() {
            tick.again();
        }
    }

    /// What is left of it when it is called off. `node` is as the watch of all nodes shows it then.
    pub fn parting_doubt(&self, node: &Node) -> Option<Doubt> {
        let is_unseen = self.is_out() && !self.is_completing() && !shows_as_out(node);
        is_unseen.then(|| self.doubt.unwrap_or_default())
    }

    /// The mark of the roll that has the node, if any.
    fn roll(&self) -> Option<Rolling> {
        let mark = Rolling::on(&self.node.meta).filter(|_| self.visit.is_none())?;
        (mark.runner.is_some() || mark.step >= RollStep::Acting).then_some(mark)
    }

    /// The name of the roll that it must wait for. An urgent drain passes one that is not at work on the node.
    pub fn roll_ahead(&self, tick: &Tick<'_>) -> Option<String> {
        let mark = self.roll()?;
        let is_idle = mark.step == RollStep::Waiting || mark.failure.is_some();
        let passes = is_idle && self.phase() != Some(Phase::Drained) && self.is_urgent(tick);
        (!passes).then_some(mark.name)
    }

    pub fn stage(&self) -> Stage {
        match (self.drain.as_ref().map(NodeDrain::stage), self.phase()) {
            (_, Some(Phase::Uncordoned)) => Stage::Uncordoned,
            (Some(Stage::Recovering), _) => Stage::Recovering,
            _ if self.has_failed_visit() => Stage::Failed,
            (Some(stage), _) => stage,
            (None, Some(Phase::Drained)) => Stage::Drained,
            (None, _) if self.has_failed_try() && self.is_out() => Stage::Failed,
            (None, _) if self.is_past_drain() => Stage::Acting,
            (None, _) if self.is_out() => Stage::Draining,
            (None, _) => Stage::Waiting,
        }
    }

    /// As it is shown when the next node is picked. One that has failed holds no turn while it is only watched.
    pub fn shown_in_lineup(&self) -> Shown {
        let stage = match self.stage() {
            Stage::Recovering if self.has_failed_visit() => Stage::Failed,
            stage => stage,
        };
        let reads_budgets = stage == Stage::Draining;
        Shown { node: self.node.clone(), stage, request: Some(self.request.clone()), reads_budgets }
    }

    /// As it is shown when policies are asked for drains. An annotation must not hide a policy's request from it.
    pub fn shown_in_survey(&self) -> Shown {
        let request = self.node.policy_request().unwrap_or_else(|| self.request.clone());
        Shown { node: self.node.clone(), stage: self.stage(), request: Some(request), reads_budgets: false }
    }

    pub fn start(&mut self, tick: &Tick<'_>, spec: &DrainSpec, maintenance: Option<&Arc<Maintenance>>) {
        let name = self.node.meta.name.clone();
        self.hindrance = None;
        // A node has room for one maintenance's mark, so beside a roll it is only drained.
        self.drain = Some(match maintenance.filter(|_| self.roll().is_none()) {
            // Nodes that stay blocked must not keep watches open.
            None => NodeDrain::new(name, spec, None, self.tries == 0),
            Some(maintenance) => {
                let (roll, by) = (Rolling::ON_REQUEST, &spec.signature.by);
                let blank = || Rolling::waiting(roll, by, roll, maintenance.until, tick.now);
                let visit =
                    Visit::new(self.visit.clone().unwrap_or_else(blank), maintenance, Abilities::default());
                NodeDrain::visiting(name, Some(self.node.clone()), spec, visit, tick.now)
            }
        });
    }

    /// Whether its maintenance has come to the write that takes the request off.
    pub fn is_completing(&self) -> bool {
        let is_last = |drain: &NodeDrain| matches!(drain.life, Life::Settling(_));
        self.phase() == Some(Phase::Completed) || self.drain.as_ref().is_some_and(is_last)
    }

    fn rest(&mut self, tick: &mut Tick<'_>) {
        // A check that blocks costs two reads. A drain that fails costs writes and Events.
        let doublings = if self.phase() == Some(Phase::Blocked) || self.failure.is_some() {
            0
        } else {
            self.tries.min(5)
        };
        // One that fails again and again lets the others go first.
        (self.since, self.not_before) = (tick.now, tick.now + RETRY_PAUSE * (1 << doublings));
        self.tries = self.tries.saturating_add(1);
        tick.wake_at(self.not_before);
        tick.board.forget_pods_on(&self.node.meta.name);
    }
}

/// The writes of an earlier turn say nothing of the next one's.
fn forget_cordons(tick: &mut Tick<'_>, node: &Node) {
    for purpose in [Purpose::Cordon, Purpose::Uncordon] {
        tick.log.reset(&purpose.of(&node.meta.uid));
    }
}
