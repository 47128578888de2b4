//! One node's request to be drained, across the drains that it takes.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::conditions::{ConditionWriter, progress};
use super::node::{NodeDrain, Stage};
use super::pool::server_mark;
use crate::engine::Tick;
use crate::engine::write::Purpose;
use crate::event::{Conclusion, Reason};
use crate::view::Node;
use crate::view::marks::{DRAIN_REQUEST, DrainStatus, Phase};

/// How long a node rests after a drain that did not succeed.
const RETRY_PAUSE: Duration = Duration::from_secs(15);

pub struct Request {
    /// As last seen.
    pub node: Arc<Node>,
    /// Its place in the queue.
    pub since: Timestamp,
    pub drain: Option<NodeDrain>,
    /// None until there is something to show.
    drain_status: Option<DrainStatus>,
    pub not_before: Timestamp,
    /// How many of its drains have ended.
    pub tries: u32,
    has_seen_cordon: bool,
    conditions: ConditionWriter,
}

impl Request {
    pub fn new(tick: &mut Tick<'_>, node: &Arc<Node>) -> Self {
        // An earlier request's writes say nothing of this one's.
        tick.forget_writes(|ticket, _| {
            ticket.uid == node.meta.uid && matches!(ticket.purpose, Purpose::Cordon | Purpose::Uncordon)
        });
        let drain_status =
            node.drain_status.clone().filter(|drain_status| drain_status.phase != Phase::CalledOff);
        let was_cordoned = matches!(
            drain_status.as_ref().map(|drain_status| drain_status.phase),
            Some(Phase::Draining | Phase::Drained | Phase::Uncordoned)
        );
        Self {
            node: node.clone(),
            // What an earlier leader began comes first.
            since: if was_cordoned { Timestamp::MIN } else { tick.now },
            drain: None,
            has_seen_cordon: was_cordoned || (drain_status.is_some() && server_mark(node).is_some()),
            drain_status,
            not_before: tick.now,
            tries: 0,
            conditions: ConditionWriter::default(),
        }
    }

    pub fn phase(&self) -> Option<Phase> {
        self.drain_status.as_ref().map(|drain_status| drain_status.phase)
    }

    fn stand(&mut self, phase: Phase, detail: &str) {
        let reason = self.node.meta.annotation(DRAIN_REQUEST).filter(|reason| !reason.is_empty());
        let reason = reason.map(|reason| format!(" (asked for: {reason:.200})")).unwrap_or_default();
        self.drain_status = Some(DrainStatus { phase, message: format!("{detail:.2000}{reason}") });
    }

    pub fn refresh(&mut self, tick: &mut Tick<'_>, node: &Arc<Node>) {
        self.node = node.clone();
        self.has_seen_cordon |= node.unschedulable;
        if self.has_seen_cordon && !node.unschedulable {
            self.stop(tick, Conclusion::Blocked, Reason::new("uncordoned", "someone uncordoned it"));
            self.stand(
                Phase::Uncordoned,
                "someone uncordoned the node; to drain it, take the annotation off and put it back",
            );
        }
    }

    fn stop(&mut self, tick: &mut Tick<'_>, conclusion: Conclusion, reason: Reason) {
        if let Some(mut drain) = self.drain.take().filter(|drain| !drain.is_over()) {
            drain.end(tick, conclusion, Some(reason));
        }
    }

    pub fn wants_a_place(&self) -> bool {
        self.drain.is_none() && !matches!(self.phase(), Some(Phase::Drained | Phase::Uncordoned))
    }

    /// Works out where it stands, and shows that. Returns whether its drain has just ended.
    pub fn report(&mut self, tick: &mut Tick<'_>) -> bool {
        let name = &self.node.meta.name;
        let (count, holds) = progress(tick.board.pods_on(name));
        let ending = tick.board.reason_of(name).map(Reason::to_string);
        let stage = self.drain.as_ref().map(|drain| drain.stage);
        let tell =
            |lead: Option<String>| lead.into_iter().chain(holds.clone()).collect::<Vec<_>>().join("; ");
        match stage {
            Some(Stage::Draining) => self.stand(
                Phase::Draining,
                &tell(Some(ending.map_or(count.clone(), |why| format!("{count}; {why}")))),
            ),
            Some(Stage::Ended(Conclusion::Done)) => {
                self.stand(Phase::Drained, "every pod that must go is gone");
            }
            Some(Stage::Ended(Conclusion::Blocked)) => {
                self.stand(Phase::Blocked, &tell(ending.filter(|_| holds.is_none())));
            }
            Some(Stage::Ended(Conclusion::TimedOut)) => self.stand(Phase::TimedOut, &tell(ending)),
            Some(Stage::Ended(_)) => self.stand(Phase::Failed, &tell(ending)),
            None if matches!(self.phase(), None | Some(Phase::Draining)) => {
                self.stand(Phase::Queued, "other nodes are being drained");
            }
            _ => {}
        }
        if let Some(drain_status) = &self.drain_status {
            self.conditions.show(tick, &self.node, drain_status);
        }
        self.conditions.watch_wait(
            tick,
            &self.node,
            holds.as_deref().filter(|_| stage == Some(Stage::Draining)),
        );
        let has_ended = self.drain.take_if(|drain| drain.is_over()).is_some();
        if has_ended {
            // A check that blocks costs two reads. A drain that fails costs writes and Events.
            let doublings = if self.phase() == Some(Phase::Blocked) { 0 } else { self.tries.min(5) };
            self.not_before = tick.now + RETRY_PAUSE * (1 << doublings);
            self.tries = self.tries.saturating_add(1);
            tick.board.forget_pods_on(&self.node.meta.name);
        }
        has_ended
    }
}
