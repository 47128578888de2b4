//! Tells where a request stands: on its node, and to the job's caller.

use jiff::Timestamp;

use super::Requested;
use crate::engine::Tick;
use crate::engine::command::Command;
use crate::engine::fleet::requests::conditions::progress;
use crate::engine::fleet::requests::pool::server_mark;
use crate::engine::fleet::requests::withdrawal::unmark;
use crate::engine::marking::NodeEdit;
use crate::engine::node::{Life, NodeDrain};
use crate::view::Query;
use crate::view::marks::{Cause, DRAIN_REQUEST, Mark, Phase, RollStep, Rolling, Triggered};
use crate::{Change, Conclusion, Reason, RequestState, RequestStatus};

impl Requested {
    /// Works out where it stands, and shows that.
    pub fn report(&mut self, tick: &mut Tick<'_>, home: &Query) {
        let name = self.node.meta.name.clone();
        let (count, holds) = progress(tick.board.pods_on(&name));
        let why = tick.board.reason_of(&name).cloned();
        if let Some((phase, parts)) = self.news(count, holds.clone(), why.as_ref().map(Reason::to_string)) {
            self.stand(phase, &parts.into_iter().flatten().collect::<Vec<_>>().join("; "));
        }
        if let Some(status) = self.status.as_ref().filter(|_| !self.is_deleted) {
            self.conditions.show(tick, &self.node, status);
        }
        let is_draining = self.drain.as_ref().and_then(NodeDrain::draining).is_some();
        self.conditions.watch_wait(tick, &self.node, holds.as_deref().filter(|_| is_draining));
        self.held.tell(tick, &name);
        self.tell(tick);
        if let Some(drain) = self.drain.take_if(|drain| drain.conclusion().is_some()) {
            self.keep_room(tick, &drain);
            let has_acted = drain.visit.is_some_and(|visit| visit.mark.step >= RollStep::Acting);
            self.failure = why.as_ref().filter(|_| has_acted).map(Cause::from);
            self.rest(tick);
        }
        self.settle_doubt(tick, home);
        if !self.is_deleted {
            self.mark(tick, home);
        }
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
            Life::Ended(Conclusion::TimedOut) => Some((Phase::TimedOut, [why, holds, self.way_out()])),
            Life::Ended(_) => Some((Phase::Failed, [why, holds, self.way_out()])),
            _ => None,
        }
    }

    /// How a person ends a failure that comes after the drain. An uncordon cannot, once the node is back in service.
    fn way_out(&self) -> Option<String> {
        let mut keys = vec![DRAIN_REQUEST, Triggered::KEY];
        keys.retain(|key| self.node.meta.annotation(key).is_some());
        (self.is_past_drain() && !keys.is_empty())
            .then(|| format!("to give up on the node, take off its annotation {}", keys.join(" and ")))
    }

    /// Keeps the node's taint and the mark of its maintenance in step.
    fn mark(&mut self, tick: &mut Tick<'_>, home: &Query) {
        if self.phase() == Some(Phase::Uncordoned) || self.is_only_marked() {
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
