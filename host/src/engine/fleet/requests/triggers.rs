//! The drains that policies ask for. Each is marked on its node first, and is a request like any other from then on.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::pool::shows_as_out;
use crate::engine::marking::NodeEdit;
use crate::engine::memo::wake_time;
use crate::engine::write::{Note, Purpose, Severity};
use crate::engine::{Tick, after};
use crate::policy::{Attributed, Frame, JobPolicies, Shown};
use crate::view::marks::{self, Mark, Phase, RollStep, Triggered};
use crate::view::{Node, Query};
use crate::wit::selection::{Ask, Extent};
use crate::{Change, Proof, Reason, RequestState, RequestStatus, wit};

/// The least time between two calls, each of which shows every node.
const SURVEY_INTERVAL: Duration = Duration::from_millis(250);

/// How long policies that have failed rest.
const FAULT_PAUSE: Duration = Duration::from_secs(10);

/// How long after a node's action no policy gets another for it.
const COOL_DOWN: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Triggers {
    only_reports: bool,
    /// What the policies last asked for, by the node's UID. None until they have answered.
    asks: Option<BTreeMap<String, Attributed<Ask>>>,
    /// Whether anything has changed since.
    pub is_stale: bool,
    not_before: Timestamp,
    until: Option<Timestamp>,
    /// What has been told of the asks that are not carried out, by the node's UID.
    told: BTreeMap<String, RequestStatus>,
}

impl Triggers {
    pub fn new(only_reports: bool) -> Self {
        Self { only_reports, is_stale: true, ..Self::default() }
    }

    /// Why a policy asks for the node's drain, held back or not. A policy that is only being tried out has no say.
    pub fn objection(&self, node: &Node) -> Option<Reason> {
        let ask = self.asks.as_ref()?.get(&node.meta.uid).filter(|_| self.is_heeded(node))?;
        Some(ask.explain(&ask.reason))
    }

    /// Whether a policy is known to ask for it, and not only to be reported.
    pub fn asks_for(&self, node: &Node) -> bool {
        let ask = self.asks.as_ref().and_then(|asks| asks.get(&node.meta.uid));
        ask.is_some_and(|ask| !ask.withheld) && self.is_heeded(node)
    }

    /// A server that only reports still sees through what an earlier one has begun on a policy's word.
    fn is_heeded(&self, node: &Node) -> bool {
        let is_begun = || shows_as_out(node) || matches!(phase(node), Some(Phase::Draining | Phase::Drained));
        !self.only_reports || (Triggered::on(&node.meta).is_some() && is_begun())
    }

    /// Drops what earlier policies have said.
    pub fn ask_anew(&mut self) {
        (self.asks, self.is_stale, self.not_before) = (None, true, Timestamp::MIN);
    }

    pub fn has_answered(&self) -> bool {
        self.asks.is_some()
    }

    /// Asks the policies if it is time to. `shown` gives the nodes, and how many of them the server may drain.
    pub fn survey(
        &mut self,
        tick: &mut Tick<'_>,
        policies: &JobPolicies,
        acts: bool,
        shown: impl FnOnce() -> (Vec<Shown>, usize),
    ) {
        if !policies.sees_idle_nodes() {
            (self.asks, self.is_stale) = (Some(BTreeMap::new()), false);
            return;
        }
        self.is_stale |= self.until.is_some_and(|until| tick.reached(until));
        if !self.is_stale || !tick.reached(self.not_before) {
            return;
        }
        let (shown, size) = shown();
        let Some(fleet) = policies.fleet(&tick.view, shown, Frame { acts, size, extent: Extent::All }) else {
            return;
        };
        match policies.set.pick(&fleet) {
            Ok(rulings) => {
                self.until = wake_time(tick.now, rulings.iter().map(|each| each.ruling.until));
                let asks = fleet
                    .nodes
                    .into_iter()
                    .zip(rulings)
                    .filter_map(|(it, ruling)| Some((it.node.meta.uid, ruling.ask?)));
                (self.asks, self.is_stale, self.not_before) =
                    (Some(asks.collect()), false, tick.now + SURVEY_INTERVAL);
                self.until.into_iter().for_each(|until| tick.wake_at(until));
            }
            // What has been asked for stands meanwhile.
            Err(error) => {
                tick.board.warn(&Reason::new("policy-failed", error.to_string()));
                self.not_before = tick.now + FAULT_PAUSE;
                tick.wake_at(self.not_before);
            }
        }
    }

    /// Brings the marks of the server's nodes into line with the asks, and tells of those that get none.
    pub fn mark<'a>(
        &mut self,
        tick: &mut Tick<'_>,
        home: &Query,
        pool: impl Iterator<Item = &'a Arc<Node>>,
        selector: Option<&String>,
    ) {
        let Some(asks) = self.asks.as_ref().filter(|_| !self.is_stale) else { return };
        let mut told = std::mem::take(&mut self.told);
        for node in pool {
            let (ask, marked) = (asks.get(&node.meta.uid), Triggered::on(&node.meta));
            let deferred = ask.filter(|_| marked.is_none()).and_then(|ask| cooling_down(tick, node, ask));
            let ask = deferred.as_ref().or(ask);
            let is_carried_out = ask.is_some_and(|ask| !ask.withheld) && self.is_heeded(node);
            match ask.filter(|_| is_carried_out) {
                Some(ask) => store(tick, home, node, ask, marked, selector),
                None if marked.is_none() || is_seen_through(node) => {}
                None => drop(NodeEdit::of(node).mark::<Triggered>(None).try_to_store(tick, home)),
            }
            if node.drain_request().is_some() {
                // The request tells of itself from here on.
                told.remove(&node.meta.uid);
            } else if let Some(ask) = ask.filter(|_| !is_carried_out) {
                let before = told.remove(&node.meta.uid);
                self.told
                    .extend(report(tick, node, ask, before).map(|status| (node.meta.uid.clone(), status)));
            }
        }
        for status in told.into_values() {
            tick.board.tell(Change::Request(RequestStatus {
                state: RequestState::Ended,
                since: tick.now.into(),
                ..status
            }));
        }
    }
}

fn phase(node: &Node) -> Option<Phase> {
    node.drain_status.as_ref().map(|status| status.phase)
}

/// Whether a policy's mark stays though nothing asks any more. An action clears its cause whether or not the node is
/// well afterwards, so only a node whose action has come to nothing is let go.
fn is_seen_through(node: &Node) -> bool {
    node.server_visit().is_some_and(|mark| {
        let is_proven = mark.step > RollStep::Acting
            || (mark.until == Proof::Rebooted && mark.has_rebooted(&node.boot_id));
        let has_come_to_nothing = mark.failure.is_some() && !is_proven && node.ready;
        mark.step >= RollStep::Acting && !has_come_to_nothing
    })
}

/// The ask as withheld, if the node has only just had its action. A cause that a reboot hides for a moment would
/// otherwise have it rebooted again and again. A deadline cannot wait.
fn cooling_down(tick: &Tick<'_>, node: &Node, ask: &Attributed<Ask>) -> Option<Attributed<Ask>> {
    // The conditions may not say yet that it has completed.
    let has_acted = matches!(phase(node), Some(Phase::Acting | Phase::Recovering | Phase::Completed))
        && node.server_visit().is_none();
    let acted = node.drain_status_at.filter(|_| has_acted && !ask.withheld && ask.deadline.is_none())?;
    (!tick.reached(after(acted, COOL_DOWN))).then(|| {
        let reason = wit::Reason {
            code: "cooling-down".to_owned(),
            message: format!("{}, but it has had its action within the last hour", ask.reason.message),
            remedy: Some(format!(
                "find out why that did not help, or give it the annotation {}",
                marks::DRAIN_REQUEST
            )),
        };
        Attributed { by: ask.by.clone(), value: Ask { reason, withheld: true, ..ask.value.clone() } }
    })
}

fn store(
    tick: &mut Tick<'_>,
    home: &Query,
    node: &Node,
    ask: &Attributed<Ask>,
    before: Option<Triggered>,
    selector: Option<&String>,
) {
    let asked = Triggered {
        version: marks::VERSION,
        policy: ask.by.name.clone(),
        code: format!("{:.100}", ask.reason.code),
        message: format!("{:.500}", ask.reason.message),
        at: marks::to_the_second(tick.now),
        priority: ask.priority,
        deadline: ask.deadline.map(|deadline| marks::to_the_second(wit::time(deadline))),
        selector: selector.cloned(),
    };
    let mark = match before {
        None => asked,
        Some(before) => {
            let deadline = before.deadline.into_iter().chain(asked.deadline).min();
            // The first reason stands, so that a message with a running clock costs no writes.
            let is_same = (&before.policy, &before.code) == (&asked.policy, &asked.code)
                && (before.priority, before.deadline) == (asked.priority, deadline);
            let kept = if is_same { before } else { Triggered { at: before.at, ..asked } };
            Triggered { deadline, selector: selector.cloned(), ..kept }
        }
    };
    NodeEdit::of(node).mark(Some(&mark)).try_to_store(tick, home);
}

/// Tells of an ask that is not carried out, unless that has been done. Returns what has been told.
fn report(
    tick: &mut Tick<'_>,
    node: &Node,
    ask: &Attributed<Ask>,
    before: Option<RequestStatus>,
) -> Option<RequestStatus> {
    let reason = ask.explain(&ask.reason);
    let (state, event, code, fate) = if ask.withheld {
        (RequestState::Withheld, "DrainWithheld", reason.code.as_str(), "is not drained")
    } else {
        (RequestState::Reported, "DrainReported", "would-drain", "would be drained")
    };
    let is_busy = !tick.may_write() || tick.attempts(&Purpose::Note(event).of(&node.meta.uid)).in_flight;
    if is_busy || before.as_ref().is_some_and(|before| before.state == state) {
        return before;
    }
    let warning = Reason {
        code: code.to_owned(),
        message: format!("node {} {fate}: {}", node.meta, reason.message),
        ..reason.clone()
    };
    tick.note(Note {
        target: node.target(),
        severity: Severity::Warning,
        reason: event,
        message: warning.to_string(),
    });
    tick.board.warn(&warning);
    let status = RequestStatus { node: node.meta.name.clone(), state, since: tick.now.into(), reason };
    tick.board.tell(Change::Request(status.clone()));
    Some(status)
}
