//! One node's request to be drained, across the drains that it takes.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Routine;
use super::conditions::{ConditionWriter, progress};
use super::held::HeldPods;
use super::pool::server_mark;
use super::withdrawal::unmark;
use crate::engine::Tick;
use crate::engine::command::Command;
use crate::engine::marking::NodeEdit;
use crate::engine::node::{DrainSpec, Life, NodeDrain, Visit};
use crate::engine::tasks::Abilities;
use crate::engine::write::{Note, Purpose, Severity};
use crate::policy::Shown;
use crate::view::marks::{Cause, DrainStatus, Mark, Phase, RollStep, Rolling};
use crate::view::{Node, Query};
use crate::wit::selection::{DrainRequest, Stage};
use crate::{Change, Conclusion, Reason, RequestState, RequestStatus};

/// How long a node rests after a drain that did not succeed.
const RETRY_PAUSE: Duration = Duration::from_secs(15);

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
    has_seen_cordon: bool,
    conditions: ConditionWriter,
    held: HeldPods,
}

impl Requested {
    pub fn new(tick: &mut Tick<'_>, node: &Arc<Node>, request: DrainRequest) -> Self {
        // An earlier request's writes say nothing of this one's.
        for purpose in [Purpose::Cordon, Purpose::Uncordon] {
            tick.log.reset(&purpose.of(&node.meta.uid));
        }
        let status = node.drain_status.clone().filter(|status| !status.phase.is_over());
        let was_cordoned = matches!(
            status.as_ref().map(|status| status.phase),
            Some(Phase::Draining | Phase::Drained | Phase::Uncordoned)
        );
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
            has_seen_cordon: was_cordoned || (status.is_some() && server_mark(node).is_some()),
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
        self.request = node.drain_request().unwrap_or_else(|| self.request.clone());
        tick.board.warn_all(node.request_mistakes());
        self.has_seen_cordon |= node.unschedulable;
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
                Some(_) => "someone uncordoned the node, so it is left alone until the cause has cleared",
            };
            self.stand(Phase::Uncordoned, detail);
        }
    }

    /// Whether it needs a drain, and is not resting. With `acts`, being drained is not the end.
    pub fn is_due(&self, tick: &Tick<'_>, acts: bool) -> bool {
        let is_over =
            self.phase() == Some(Phase::Uncordoned) || (self.phase() == Some(Phase::Drained) && !acts);
        self.drain.is_none() && self.failure.is_none() && !is_over && tick.reached(self.not_before)
    }

    /// Whether it has had its turn.
    pub fn is_begun(&self, acts: bool) -> bool {
        if acts { self.visit.is_some() } else { self.node.unschedulable && server_mark(&self.node).is_some() }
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

    /// Whether it has been taken out of service.
    pub fn is_out(&self) -> bool {
        let is_cordoned = (self.node.unschedulable && server_mark(&self.node).is_some())
            || matches!(self.phase(), Some(Phase::Draining | Phase::Drained));
        self.drain.is_some() || self.visit.is_some() || is_cordoned
    }

    /// The name of the roll that has the node, if any.
    pub fn other_roll(&self) -> Option<String> {
        let mark = Rolling::on(&self.node.meta).filter(|_| self.visit.is_none())?;
        (mark.runner.is_some() || mark.step >= RollStep::Acting).then_some(mark.name)
    }

    pub fn stage(&self) -> Stage {
        match (self.drain.as_ref().map(NodeDrain::stage), self.phase()) {
            (_, Some(Phase::Uncordoned)) => Stage::Uncordoned,
            (Some(Stage::Recovering), _) => Stage::Recovering,
            _ if self.has_failed_visit() => Stage::Failed,
            (Some(stage), _) => stage,
            (None, Some(Phase::Drained)) => Stage::Drained,
            (None, Some(Phase::Blocked | Phase::Failed | Phase::TimedOut)) if self.is_out() => Stage::Failed,
            (None, _) if self.is_past_drain() => Stage::Acting,
            (None, _) if self.is_out() => Stage::Draining,
            (None, _) => Stage::Waiting,
        }
    }

    pub fn shown(&self, reads_budgets: bool) -> Shown {
        let stage = self.stage();
        let reads_budgets = reads_budgets && stage == Stage::Draining;
        Shown { node: self.node.clone(), stage, request: Some(self.request.clone()), reads_budgets }
    }

    pub fn start(&mut self, tick: &Tick<'_>, spec: &DrainSpec, routine: Option<&Routine>) {
        let name = self.node.meta.name.clone();
        self.hindrance = None;
        self.drain = Some(match routine {
            // Nodes that stay blocked must not keep watches open.
            None => NodeDrain::new(name, spec, None, self.tries == 0),
            Some(Routine { maintenance, by }) => {
                let blank = || {
                    Rolling::waiting(
                        Rolling::ON_REQUEST,
                        by,
                        Rolling::ON_REQUEST,
                        maintenance.until,
                        tick.now,
                    )
                };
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

    /// Works out where it stands, and shows that.
    pub fn report(&mut self, tick: &mut Tick<'_>, home: &Query) {
        let name = self.node.meta.name.clone();
        let (count, holds) = progress(tick.board.pods_on(&name));
        let why = tick.board.reason_of(&name).cloned();
        if let Some((phase, parts)) = self.news(count, holds.clone(), why.as_ref().map(Reason::to_string)) {
            self.stand(phase, &parts.into_iter().flatten().collect::<Vec<_>>().join("; "));
        }
        if let Some(status) = &self.status {
            self.conditions.show(tick, &self.node, status);
        }
        let is_draining = self.drain.as_ref().and_then(NodeDrain::draining).is_some();
        self.conditions.watch_wait(tick, &self.node, holds.as_deref().filter(|_| is_draining));
        self.held.tell(tick, &name);
        self.tell(tick);
        if let Some(drain) = self.drain.take_if(|drain| drain.conclusion().is_some()) {
            let has_acted = drain.visit.is_some_and(|visit| visit.mark.step >= RollStep::Acting);
            let why = why.filter(|_| has_acted);
            self.failure = why.map(|why| Cause { code: why.code, message: format!("{:.500}", why.message) });
            self.rest(tick);
        }
        self.mark(tick, home);
    }

    fn news(
        &self,
        count: String,
        holds: Option<String>,
        why: Option<String>,
    ) -> Option<(Phase, [Option<String>; 3])> {
        let Some(drain) = &self.drain else {
            let is_queued = matches!(self.phase(), None | Some(Phase::Queued | Phase::Draining));
            let hindrance = self.hindrance.as_ref().filter(|_| is_queued)?;
            return Some((Phase::Queued, [Some(hindrance.to_string()), None, None]));
        };
        let says = |phase, words: &str| Some((phase, [Some(words.to_owned()), None, None]));
        match &drain.life {
            Life::Draining(_) => Some((Phase::Draining, [Some(count), why, holds])),
            // Its conditions go on saying why it failed, until it is well.
            Life::Acting(_) | Life::Recovering(_) | Life::Settling(_) if self.has_failed_visit() => None,
            Life::Acting(_) => says(Phase::Acting, why.as_deref().unwrap_or("its action is about to begin")),
            Life::Recovering(_) | Life::Settling(_) => {
                says(Phase::Recovering, why.as_deref().unwrap_or("its action is proven"))
            }
            Life::Ended(Conclusion::Done) if drain.visit.is_some() => {
                says(Phase::Completed, "the node is back in service")
            }
            Life::Ended(Conclusion::Done) => says(Phase::Drained, "every pod that must go is gone"),
            Life::Ended(Conclusion::Blocked) => Some((Phase::Blocked, [holds.or(why), None, None])),
            Life::Ended(Conclusion::TimedOut) => Some((Phase::TimedOut, [why, holds, None])),
            Life::Ended(_) => Some((Phase::Failed, [why, holds, None])),
            _ => None,
        }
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

    /// Keeps the node's taint and the mark of its maintenance in step.
    fn mark(&mut self, tick: &mut Tick<'_>, home: &Query) {
        if self.phase() == Some(Phase::Uncordoned) {
            self.failure = None;
            unmark(tick, home, &self.node, false);
            return;
        }
        let is_waiting = self.phase() == Some(Phase::Queued) && !self.node.unschedulable;
        let mut edit = NodeEdit::of(&self.node).waiting(Command::Serve, is_waiting);
        if let (Some(failure), Some(mark)) = (&self.failure, &self.visit) {
            edit = edit.mark(Some(&Rolling { failure: Some(failure.clone()), ..mark.clone() }));
        }
        if edit.try_to_store(tick, home) {
            self.failure = None;
        }
    }

    fn tell(&mut self, tick: &mut Tick<'_>) {
        let Some(state) = self.phase().and_then(Phase::state).filter(|state| self.told != Some(*state))
        else {
            return;
        };
        let shown = self.node.drain_status.as_ref().filter(|shown| shown.phase.state() == Some(state));
        // A drain's conditions are written again with each pod that goes.
        let began = server_mark(&self.node).filter(|_| state == RequestState::Draining).map(|mark| mark.at);
        let earlier = shown.and(began.or(self.node.drain_status_at)).filter(|_| self.told.is_none());
        self.told = Some(state);
        self.announce(tick, state, earlier.unwrap_or(tick.now));
    }

    /// The request is no more.
    pub fn end(&self, tick: &mut Tick<'_>) {
        if self.told.is_some() {
            self.announce(tick, RequestState::Ended, tick.now);
        }
    }

    fn announce(&self, tick: &mut Tick<'_>, state: RequestState, since: Timestamp) {
        let (node, reason) = (self.node.meta.name.clone(), self.request.why());
        tick.board.tell(Change::Request(RequestStatus { node, state, since: since.into(), reason }));
    }
}
