//! One node's request to be drained, across the drains that it takes.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::conditions::{ConditionWriter, progress};
use super::pool::server_mark;
use crate::engine::Tick;
use crate::engine::node::{DrainSpec, Life, NodeDrain};
use crate::engine::write::Purpose;
use crate::event::{Conclusion, Reason};
use crate::view::Node;
use crate::view::marks::{DRAIN_REQUEST, DrainStatus, Phase};

/// How long a node rests after a drain that did not succeed.
const RETRY_PAUSE: Duration = Duration::from_secs(15);

pub struct Requested {
    /// As last seen.
    pub node: Arc<Node>,
    /// Its place in the queue.
    pub since: Timestamp,
    pub drain: Option<NodeDrain>,
    /// None until there is something to show.
    status: Option<DrainStatus>,
    not_before: Timestamp,
    /// How many of its drains have ended.
    tries: u32,
    has_seen_cordon: bool,
    conditions: ConditionWriter,
}

impl Requested {
    pub fn new(tick: &mut Tick<'_>, node: &Arc<Node>) -> Self {
        // An earlier request's writes say nothing of this one's.
        tick.log.forget(|ticket, _| {
            ticket.uid == node.meta.uid && matches!(ticket.purpose, Purpose::Cordon | Purpose::Uncordon)
        });
        let status = node.drain_status.clone().filter(|status| status.phase != Phase::CalledOff);
        let was_cordoned = matches!(
            status.as_ref().map(|status| status.phase),
            Some(Phase::Draining | Phase::Drained | Phase::Uncordoned)
        );
        Self {
            node: node.clone(),
            // What an earlier leader began comes first.
            since: if was_cordoned { Timestamp::MIN } else { tick.now },
            drain: None,
            has_seen_cordon: was_cordoned || (status.is_some() && server_mark(node).is_some()),
            status,
            not_before: tick.now,
            tries: 0,
            conditions: ConditionWriter::default(),
        }
    }

    pub fn phase(&self) -> Option<Phase> {
        self.status.as_ref().map(|status| status.phase)
    }

    fn stand(&mut self, phase: Phase, detail: &str) {
        let reason = self.node.meta.annotation(DRAIN_REQUEST).filter(|reason| !reason.is_empty());
        let reason = reason.map(|reason| format!(" (asked for: {reason:.200})")).unwrap_or_default();
        self.status = Some(DrainStatus { phase, message: format!("{detail:.2000}{reason}") });
    }

    pub fn refresh(&mut self, tick: &mut Tick<'_>, node: &Arc<Node>) {
        self.node = node.clone();
        self.has_seen_cordon |= node.unschedulable;
        if self.has_seen_cordon && !node.unschedulable {
            if let Some(mut drain) = self.drain.take().filter(|drain| !matches!(drain.life, Life::Queued)) {
                drain.end(
                    tick,
                    Conclusion::Blocked,
                    Some(Reason::new("uncordoned", "someone uncordoned it")),
                );
            }
            self.stand(
                Phase::Uncordoned,
                "someone uncordoned the node; to drain it, take the annotation off and put it back",
            );
        }
    }

    /// Its drain, unless it is resting or needs none.
    pub fn drain_if_due(&mut self, tick: &Tick<'_>, spec: &DrainSpec) -> Option<&mut NodeDrain> {
        let is_over = matches!(self.phase(), Some(Phase::Drained | Phase::Uncordoned));
        if self.drain.is_none() && !is_over && tick.reached(self.not_before) {
            // Nodes that stay blocked must not keep watches open.
            self.drain = Some(NodeDrain::new(self.node.meta.name.clone(), spec, None, self.tries == 0));
        }
        self.drain.as_mut()
    }

    /// Works out where it stands, and shows that.
    pub fn report(&mut self, tick: &mut Tick<'_>) {
        let name = &self.node.meta.name;
        let (count, holds) = progress(tick.board.pods_on(name));
        let why = tick.board.reason_of(name).map(Reason::to_string);
        let news = match self.drain.as_ref().map(|drain| &drain.life) {
            Some(Life::Draining(_)) => Some((Phase::Draining, [Some(count), why, holds.clone()])),
            Some(Life::Ended(conclusion)) => Some(match conclusion {
                Conclusion::Done => {
                    (Phase::Drained, [Some("every pod that must go is gone".to_owned()), None, None])
                }
                Conclusion::Blocked => (Phase::Blocked, [holds.clone().or(why), None, None]),
                Conclusion::TimedOut => (Phase::TimedOut, [why, holds.clone(), None]),
                _ => (Phase::Failed, [why, holds.clone(), None]),
            }),
            None | Some(Life::Queued) if matches!(self.phase(), None | Some(Phase::Draining)) => {
                Some((Phase::Queued, [Some("other nodes are being drained".to_owned()), None, None]))
            }
            _ => None,
        };
        if let Some((phase, parts)) = news {
            self.stand(phase, &parts.into_iter().flatten().collect::<Vec<_>>().join("; "));
        }
        if let Some(status) = &self.status {
            self.conditions.show(tick, &self.node, status);
        }
        let is_draining = self.drain.as_ref().and_then(NodeDrain::draining).is_some();
        self.conditions.watch_wait(tick, &self.node, holds.as_deref().filter(|_| is_draining));
        if self.drain.take_if(|drain| drain.conclusion().is_some()).is_some() {
            // A check that blocks costs two reads. A drain that fails costs writes and Events.
            let doublings = if self.phase() == Some(Phase::Blocked) { 0 } else { self.tries.min(5) };
            // One that fails again and again lets the others go first.
            (self.since, self.not_before) = (tick.now, tick.now + RETRY_PAUSE * (1 << doublings));
            self.tries = self.tries.saturating_add(1);
            tick.wake_at(self.not_before);
            tick.board.forget_pods_on(&self.node.meta.name);
        }
    }
}
