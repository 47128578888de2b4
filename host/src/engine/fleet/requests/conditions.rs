//! Shows on a node where its requested drain stands: as conditions, and as Events when that changes.

use std::time::Duration;

use jiff::Timestamp;

use crate::engine::Tick;
use crate::engine::write::{Conditions, Note, Purpose, Severity, Write};
use crate::event::{Reason, State, Status};
use crate::view::Node;
use crate::view::marks::{Condition, DrainStatus, Phase};

/// The least time between two writes that differ only in their message.
const UPDATE_INTERVAL: Duration = Duration::from_secs(1);

/// How long a write gets to show, or rests after a failure.
const RESEND_INTERVAL: Duration = Duration::from_secs(5);

/// A wait that has lasted this long is worth an Event.
pub const LONG_WAIT: Duration = Duration::from_secs(3);

/// How many pods a message names.
const PODS_NAMED: usize = 3;

/// Counts a node's pods, and says what holds them.
pub fn progress<'a>(pods: impl Iterator<Item = &'a Status>) -> (String, Option<String>) {
    let pods: Vec<_> = pods.filter(|pod| pod.state != State::Left).collect();
    let gone = pods.iter().filter(|pod| pod.state.is_settled()).count();
    let mut held: Vec<_> = (pods.iter().filter(|pod| !pod.state.is_settled()))
        .filter_map(|pod| Some((pod, pod.reason.as_ref().filter(|reason| reason.code != "terminating")?)))
        .collect();
    held.sort_by_key(|(pod, reason)| {
        (!matches!(pod.state, State::Blocked | State::Failed), reason.code == "later-wave")
    });
    let mut holds: Vec<_> =
        held.iter().take(PODS_NAMED).map(|(pod, reason)| format!("pod {}: {reason}", pod.object)).collect();
    holds.extend((held.len() > PODS_NAMED).then(|| format!("and {} more", held.len() - PODS_NAMED)));
    (format!("{gone} of {} pods gone", pods.len()), (!holds.is_empty()).then(|| holds.join("; ")))
}

#[derive(Default)]
pub struct ConditionWriter {
    /// What was last written, and when.
    told: Option<(DrainStatus, Timestamp)>,
    /// What the pods wait for, since when, and whether that has had its Event.
    wait: Option<(String, Timestamp, bool)>,
}

impl ConditionWriter {
    /// Returns whether the node shows it, or never will.
    pub fn show(&mut self, tick: &mut Tick<'_>, node: &Node, status: &DrainStatus) -> bool {
        let attempts = tick.attempts(&Purpose::Conditions.of(&node.meta.uid));
        if attempts.in_flight {
            return false;
        }
        if node.drain_status.as_ref() == Some(status) {
            return true;
        }
        let failure = attempts.rejection().map(|why| why.message.clone());
        if let Some(why) = &failure {
            let message = format!("cannot set the conditions of node {}: {why}", node.meta);
            tick.board.warn(&Reason::new("conditions-unset", message));
        }
        let (foreign, types): (Vec<_>, Vec<_>) =
            DrainStatus::CONDITIONS.into_iter().partition(|each| node.foreign_conditions.contains(each));
        for Condition { r#type, .. } in foreign {
            let message = format!(
                "the condition {type} of node {} is another controller's, and stays as it is",
                node.meta
            );
            tick.board.warn(&Reason::new("foreign-condition", message));
        }
        let is_hopeless = failure.is_some() || types.is_empty();
        let before = self.told.as_ref().map(|(told, _)| told).or(node.drain_status.as_ref());
        let is_new_phase = before.is_none_or(|before| before.phase != status.phase);
        let is_under_way = matches!(status.phase, Phase::Draining | Phase::Acting | Phase::Recovering);
        let is_news = is_new_phase || (before != Some(status) && !is_under_way);
        let pause = if before == Some(status) { RESEND_INTERVAL } else { UPDATE_INTERVAL };
        let is_due = is_new_phase || self.told.as_ref().is_none_or(|(_, at)| tick.reached(*at + pause));
        if is_due && tick.may_write() {
            if is_news {
                announce(tick, node, status);
            }
            let was = node.drain_status.as_ref().map(|shown| shown.phase);
            if !types.is_empty() {
                let conditions =
                    Conditions { target: node.target(), types, drain_status: status.clone(), was };
                tick.send(Write::SetConditions(conditions), "");
            }
            self.told = Some((status.clone(), tick.now));
        }
        is_hopeless
    }

    pub fn has_spoken(&self) -> bool {
        self.told.is_some()
    }

    /// Records an Event once the pods have waited for the same thing for a while.
    pub fn watch_wait(&mut self, tick: &mut Tick<'_>, node: &Node, holds: Option<&str>) {
        self.wait.take_if(|(earlier, ..)| Some(earlier.as_str()) != holds);
        let Some(holds) = holds else { return };
        let (_, since, is_told) = self.wait.get_or_insert_with(|| (holds.to_owned(), tick.now, false));
        if !*is_told && tick.reached(*since + LONG_WAIT) && tick.may_write() {
            *is_told = true;
            note(tick, node, Severity::Normal, "DrainWaiting", holds);
        }
    }
}

fn announce(tick: &mut Tick<'_>, node: &Node, status: &DrainStatus) {
    let (severity, reason) = match status.phase {
        Phase::Queued => (Severity::Normal, "DrainQueued"),
        Phase::Draining => (Severity::Normal, "DrainStarted"),
        Phase::Drained => (Severity::Normal, "Drained"),
        Phase::Acting => (Severity::Normal, "ActionStarted"),
        Phase::Recovering => (Severity::Normal, "ActionProven"),
        Phase::Completed => (Severity::Normal, "MaintenanceCompleted"),
        Phase::CalledOff => (Severity::Normal, "DrainCalledOff"),
        Phase::Blocked => (Severity::Warning, "DrainBlocked"),
        Phase::Failed | Phase::TimedOut | Phase::Uncordoned => (Severity::Warning, "DrainFailed"),
    };
    note(tick, node, severity, reason, &status.message);
}

fn note(tick: &mut Tick<'_>, node: &Node, severity: Severity, reason: &'static str, message: &str) {
    tick.note(Note { target: node.target(), severity, reason, message: message.to_owned() });
}
