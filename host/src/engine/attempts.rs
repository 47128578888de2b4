//! The writes under way, and when each may be tried again.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::write::{Outcome, Purpose, Refusal, Ticket};
use crate::Reason;

/// Each write in flight needs a connection of its own.
pub const MAX_IN_FLIGHT: usize = 32;

/// The server cuts a write off after 34 s, so a lost one cannot land later than this.
pub const LOST_WRITE_HORIZON: Duration = Duration::from_secs(35);

/// How long a watch gets to show a write before a consistent read is made.
const WATCH_PATIENCE: Duration = Duration::from_secs(2);

/// kubectl's pause after a refusal.
const REFUSAL_PAUSE: Duration = Duration::from_secs(5);

/// How many refusals in a row show that they are not just those of a webhook that is restarting.
const LASTING_REFUSALS: u32 = 3;

const FIRST_BACKOFF: Duration = Duration::from_millis(50);

/// The attempts at one write.
#[derive(Debug, Default)]
pub struct Attempts {
    pub in_flight: bool,
    /// When the last attempt was sent.
    pub sent: Timestamp,
    pub answer: Option<Answer>,
    /// The versions that the last attempt was decided on.
    basis: String,
    /// Attempts in a row that were stale or lost.
    setbacks: u32,
    /// Attempts in a row that were refused.
    refusals: u32,
    /// Whether any attempt may have been stored.
    may_have_landed: bool,
    /// Whether any is known to have been.
    pub has_landed: bool,
    /// Until when an attempt whose answer was lost may still be stored.
    pub may_land_until: Option<Timestamp>,
}

#[derive(Debug)]
pub struct Answer {
    pub at: Timestamp,
    pub outcome: Outcome,
}

impl Attempts {
    /// The outcome of the latest attempt, once it has one.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.last_outcome().filter(|_| !self.in_flight)
    }

    /// The same, but that of the attempt before while one is under way.
    pub fn last_outcome(&self) -> Option<&Outcome> {
        self.answer.as_ref().map(|answer| &answer.outcome)
    }

    pub fn answered(&self) -> Option<Timestamp> {
        self.answer.as_ref().map(|answer| answer.at)
    }

    /// Why the server has said no to the latest attempt.
    pub fn rejection(&self) -> Option<&Reason> {
        if let Outcome::Failed(why) | Outcome::Refused(_, why) = self.outcome()? { Some(why) } else { None }
    }

    /// The same, once it is no use asking again.
    pub fn lasting_rejection(&self) -> Option<&Reason> {
        self.rejection().filter(|_| self.retry_at().is_none() || self.refusals >= LASTING_REFUSALS)
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self.outcome(), Some(Outcome::Accepted { .. }))
    }

    /// Whether a change to the object may be this write's doing.
    pub fn may_have_landed(&self) -> bool {
        self.in_flight || self.may_have_landed
    }

    /// Whether it was turned down on the strength of versions that have changed since.
    pub fn is_outdated_by(&self, basis: &str) -> bool {
        basis != self.basis
            && matches!(self.outcome(), Some(Outcome::Stale(_) | Outcome::Refused(Refusal::Budget, _)))
    }

    /// Whether a write that was pinned to one version was stored, and the view has gone on to another.
    pub fn shows_in(&self, version: &str) -> bool {
        self.is_accepted() && version != self.basis
    }

    /// Until when an attempt whose answer was lost may still be stored over this version.
    pub fn may_land_on(&self, version: &str) -> Option<Timestamp> {
        self.may_land_until.filter(|_| version == self.basis)
    }

    /// When it may next be tried. None for never.
    pub fn retry_at(&self) -> Option<Timestamp> {
        let answer = self.answer.as_ref()?;
        let pause = match &answer.outcome {
            Outcome::Accepted { .. } => WATCH_PATIENCE,
            Outcome::Stale(_) | Outcome::Unknown(_) => {
                (FIRST_BACKOFF * (1 << self.setbacks.min(8))).min(REFUSAL_PAUSE)
            }
            Outcome::Throttled(pause) => *pause,
            Outcome::Refused(..) => REFUSAL_PAUSE,
            Outcome::Failed(_) => return None,
        };
        Some(answer.at + pause)
    }

    /// What has kept it from being stored so far, if that is worth telling.
    pub fn hindrance(&self) -> Option<Reason> {
        match self.last_outcome()? {
            Outcome::Stale(why) if self.setbacks > 3 => {
                Some(Reason::new("conflict", format!("trying again: {why}")))
            }
            Outcome::Accepted { .. } | Outcome::Stale(_) => None,
            Outcome::Unknown(why) => Some(Reason::new(
                "outcome-unknown",
                format!("checking whether the request took effect: {why}"),
            )),
            Outcome::Throttled(pause) => {
                let message = format!(
                    "the API server is throttling requests, and asks for a pause of {} s",
                    pause.as_secs()
                );
                Some(Reason::new("throttled", message))
            }
            Outcome::Refused(_, reason) | Outcome::Failed(reason) => Some(reason.clone()),
        }
    }
}

#[derive(Debug, Default)]
pub struct WriteLog {
    writes: HashMap<Ticket, Attempts>,
    unsent: Attempts,
    in_flight: usize,
    /// Whether [`MAX_IN_FLIGHT`] is left for the driver to keep.
    pub is_unlimited: bool,
    /// Throttling is about the client, so it pauses every write and not only the one that met it.
    pub paused_until: Option<Timestamp>,
}

impl WriteLog {
    pub fn get(&self, ticket: &Ticket) -> &Attempts {
        self.writes.get(ticket).unwrap_or(&self.unsent)
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0
    }

    /// Whether no write to a node is under way. An eviction can hang in a webhook for long.
    pub fn is_idle_but_for_pods(&self) -> bool {
        let is_for_node = |purpose| matches!(purpose, Purpose::Mark | Purpose::Cordon | Purpose::Uncordon);
        !self.writes.iter().any(|(ticket, attempts)| attempts.in_flight && is_for_node(ticket.purpose))
    }

    pub fn is_full(&self) -> bool {
        self.in_flight >= MAX_IN_FLIGHT && !self.is_unlimited
    }

    /// `is_spent` is given each write that is not under way, and when it was answered.
    pub fn forget(&mut self, is_spent: impl Fn(&Ticket, Timestamp) -> bool) {
        self.writes.retain(|ticket, attempts| {
            attempts.in_flight || attempts.answer.as_ref().is_some_and(|answer| !is_spent(ticket, answer.at))
        });
    }

    /// Has the next write with this ticket start afresh, unless one is under way.
    pub fn reset(&mut self, ticket: &Ticket) {
        if !self.get(ticket).in_flight {
            self.writes.remove(ticket);
        }
    }

    pub fn begin(&mut self, ticket: Ticket, basis: String, at: Timestamp) {
        let attempts = self.writes.entry(ticket).or_default();
        self.in_flight += usize::from(!attempts.in_flight);
        attempts.in_flight = true;
        attempts.sent = at;
        attempts.basis = basis;
    }

    pub fn record(&mut self, ticket: Ticket, outcome: Outcome, at: Timestamp) {
        let attempts = self.writes.entry(ticket).or_default();
        self.in_flight -= usize::from(attempts.in_flight);
        if let Outcome::Throttled(pause) = outcome {
            self.paused_until = self.paused_until.max(Some(at + pause));
        }
        attempts.setbacks = if matches!(outcome, Outcome::Stale(_) | Outcome::Unknown(_)) {
            attempts.setbacks + 1
        } else {
            0
        };
        attempts.refusals = if matches!(outcome, Outcome::Refused(..)) { attempts.refusals + 1 } else { 0 };
        attempts.may_have_landed |= matches!(outcome, Outcome::Accepted { .. } | Outcome::Unknown(_));
        attempts.has_landed |= matches!(outcome, Outcome::Accepted { .. });
        if matches!(outcome, Outcome::Unknown(_)) {
            attempts.may_land_until = Some(at + LOST_WRITE_HORIZON);
        }
        attempts.in_flight = false;
        attempts.answer = Some(Answer { at, outcome });
    }
}
