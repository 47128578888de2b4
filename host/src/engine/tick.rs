//! What a job can see and do in one tick.

use jiff::Timestamp;

use super::attempts::{Attempts, WriteLog};
use super::board::Board;
use super::write::{Note, Outcome, Ticket, Write};
use crate::Error;
use crate::event::{NodeState, NodeStatus, Reason, State, Status, Subject};
use crate::view::{Items, Query, Reader, Reading};

pub struct Tick<'a> {
    pub now: Timestamp,
    pub view: Reader<'a>,
    pub board: &'a mut Board,
    pub(super) log: &'a mut WriteLog,
    pub(super) writes: Vec<Write>,
    pub(super) wake: Option<Timestamp>,
    pub(super) retry: Option<Timestamp>,
}

impl<'a> Tick<'a> {
    /// Whether the time has come. If not, the engine is woken when it has.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        has_come(self.now, time, &mut self.wake)
    }

    /// Has the engine woken at this time.
    pub fn wake_at(&mut self, time: Timestamp) {
        self.reached(time);
    }

    /// The same as [`Self::reached`], for asking the server again for what it has refused.
    pub fn may_ask_again(&mut self, time: Timestamp) -> bool {
        has_come(self.now, time, &mut self.retry)
    }

    /// Reads something that the job cannot do without. None while it is being read.
    pub fn require(&self, query: &Query) -> Result<Option<&'a Items>, Error> {
        required(query, self.view.read(query))
    }

    /// The same, from a consistent read that began at or after `since`.
    pub fn require_since(&self, query: &Query, since: Timestamp) -> Result<Option<&'a Items>, Error> {
        required(query, self.view.read_since(query, since))
    }

    pub fn attempts(&self, ticket: &Ticket) -> &Attempts {
        self.log.get(ticket)
    }

    /// For work that never ends. `is_spent` is given each answered write, and when that was.
    pub fn forget_writes(&mut self, is_spent: impl Fn(&Ticket, Timestamp) -> bool) {
        self.log.forget(is_spent);
    }

    /// Whether the query has had a consistent read since the write was answered. If its watch has had its
    /// time, such a read is asked for.
    pub fn has_reread(&mut self, ticket: &Ticket, query: &Query) -> bool {
        let attempts = self.attempts(ticket);
        let (Some(answer), Some(due), false) = (&attempts.answer, attempts.retry_at(), attempts.in_flight)
        else {
            return false;
        };
        let answered = answer.at;
        self.view.was_read_since(query, answered)
            || (self.reached(due) && self.view.read_since(query, answered).is_some())
    }

    /// Whether the write may be sent now, for the first time or again. `basis` stands for the versions
    /// that it is decided on, and `queries` are where its result would show.
    pub fn may_send(&mut self, ticket: &Ticket, basis: &str, queries: &[&Query]) -> bool {
        let attempts = self.attempts(ticket);
        if attempts.in_flight {
            return false;
        }
        if attempts.answer.is_some() && !attempts.is_outdated_by(basis) {
            let needs_reread =
                !matches!(attempts.outcome(), Some(Outcome::Throttled(_) | Outcome::Refused(..)));
            let is_due = (attempts.retry_at())
                .is_some_and(|due| if needs_reread { self.reached(due) } else { self.may_ask_again(due) });
            let unread =
                queries.iter().filter(|query| needs_reread && !self.has_reread(ticket, query)).count();
            if !is_due || unread > 0 {
                return false;
            }
        }
        self.has_room()
    }

    /// Whether any write may be sent now.
    pub fn has_room(&mut self) -> bool {
        !self.log.is_full() && self.log.paused_until().is_none_or(|end| self.reached(end))
    }

    /// `basis` gives what was passed to [`Self::may_send`] for each of the write's tickets.
    pub fn send(&mut self, write: Write, basis: impl Fn(&Ticket) -> String) {
        for ticket in write.tickets() {
            let basis = basis(&ticket);
            self.log.begin(ticket, basis, self.now);
        }
        self.writes.push(write);
    }

    /// Sends an write that no version bears on.
    pub fn post(&mut self, write: Write) {
        self.send(write, |_| String::new());
    }

    /// Records an Event.
    pub fn note(&mut self, note: Note) {
        self.post(Write::Note(note));
    }

    /// Sends an write with one ticket, decided on one object, as soon as it may be.
    pub fn try_send(&mut self, write: Write, version: &str, shows_in: &Query) {
        if write.tickets().iter().all(|ticket| self.may_send(ticket, version, &[shows_in])) {
            self.send(write, |_| version.to_owned());
        }
    }

    pub fn report(&mut self, object: Subject, state: State, reason: Option<Reason>) {
        self.board.object(Status { object, state, reason }, self.now);
    }

    pub fn report_node(&mut self, node: &str, state: NodeState, reason: Option<Reason>) {
        self.board.node(NodeStatus { node: node.to_owned(), state, reason });
    }
}

fn has_come(now: Timestamp, time: Timestamp, wake: &mut Option<Timestamp>) -> bool {
    if time > now {
        *wake = Some(time.min(wake.unwrap_or(time)));
    }
    time <= now
}

fn required<'a>(query: &Query, reading: Reading<'a>) -> Result<Option<&'a Items>, Error> {
    reading
        .filter(|reading| !reading.is_err_and(|why| why.is_provisional))
        .transpose()
        .map_err(|why| Error::Unreadable { what: query.to_string(), why: why.message.clone() })
}
