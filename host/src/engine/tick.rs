//! What a job can see and do in one tick. Only through `&mut` can it write or report.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;

use super::attempts::{Attempts, WriteLog};
use super::board::Board;
use super::tasks::Tasks;
use super::write::{Note, Outcome, Ticket, Write};
use crate::Error;
use crate::event::{NodeState, NodeStatus, Reason, State, Status, Subject};
use crate::view::{Items, Query, Reader, Reading, View};

pub struct Tick<'a> {
    pub now: Timestamp,
    pub view: Reader<'a>,
    pub board: &'a mut Board,
    pub log: &'a mut WriteLog,
    pub tasks: &'a mut Tasks,
    pub(super) writes: Vec<Write>,
    pub(super) wake: Cell<Option<Timestamp>>,
    /// For asking the server again for what it has refused.
    pub(super) retry: Cell<Option<Timestamp>>,
}

impl<'a> Tick<'a> {
    pub fn new(
        now: Timestamp,
        view: &'a View,
        board: &'a mut Board,
        log: &'a mut WriteLog,
        tasks: &'a mut Tasks,
    ) -> Self {
        let (wake, retry) = Default::default();
        Self { now, view: view.reader(now), board, log, tasks, writes: Vec::new(), wake, retry }
    }

    /// Whether the time has come. If not, the engine is woken when it has.
    pub fn reached(&self, time: Timestamp) -> bool {
        self.has_come(time, &self.wake)
    }

    pub fn wake_at(&self, time: Timestamp) {
        self.reached(time);
    }

    /// Has the engine tick again at once, for work that this tick has made possible.
    pub fn again(&self) {
        self.wake_at(self.now + Duration::from_millis(1));
    }

    /// The same as [`Self::reached`], for asking the server again for what it has refused.
    pub fn may_ask_again(&self, time: Timestamp) -> bool {
        self.has_come(time, &self.retry)
    }

    fn has_come(&self, time: Timestamp, alarm: &Cell<Option<Timestamp>>) -> bool {
        alarm.set(alarm.get().into_iter().chain((time > self.now).then_some(time)).min());
        time <= self.now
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

    /// Whether the query has had a consistent read since the write was answered. If its watch has had its
    /// time, such a read is asked for.
    pub fn has_reread(&self, ticket: &Ticket, query: &Query) -> bool {
        let attempts = self.attempts(ticket);
        let (Some(answered), Some(due), false) =
            (attempts.answered(), attempts.retry_at(), attempts.in_flight)
        else {
            return false;
        };
        self.view.was_read_since(query, answered)
            || (self.reached(due) && self.view.read_since(query, answered).is_some())
    }

    /// Whether the write may be sent now, for the first time or again. `basis` stands for the versions
    /// that it is decided on, and `shows_in` is where its result would show.
    pub fn may_send(&self, ticket: &Ticket, basis: &str, shows_in: &[&Query]) -> bool {
        let attempts = self.attempts(ticket);
        let is_due = match (attempts.outcome(), attempts.retry_at()) {
            (None, _) => !attempts.in_flight,
            _ if attempts.is_outdated_by(basis) => true,
            (_, None) => false,
            (Some(Outcome::Throttled(_) | Outcome::Refused(..)), Some(due)) => self.may_ask_again(due),
            // It may have been stored, or the view is wrong. `&` has all the reads asked for at once.
            (_, Some(due)) => {
                shows_in.iter().fold(self.reached(due), |all, query| all & self.has_reread(ticket, query))
            }
        };
        is_due && self.may_write()
    }

    /// Whether any write may be sent now.
    pub fn may_write(&self) -> bool {
        !self.log.is_full() && self.log.paused_until.is_none_or(|end| self.reached(end))
    }

    /// `basis` gives what was passed to [`Self::may_send`] for each of the write's tickets.
    pub fn send_batch(&mut self, write: Write, basis: impl Fn(&Ticket) -> String) {
        for ticket in write.tickets() {
            let basis = basis(&ticket);
            self.log.begin(ticket, basis, self.now);
        }
        self.writes.push(write);
    }

    pub fn send(&mut self, write: Write, basis: &str) {
        self.send_batch(write, |_| basis.to_owned());
    }

    /// Sends the write if it may be sent now, and returns whether it was.
    pub fn try_send(&mut self, write: Write, basis: &str, shows_in: &Query) -> bool {
        let may_send = write.tickets().iter().all(|ticket| self.may_send(ticket, basis, &[shows_in]));
        if may_send {
            self.send(write, basis);
        }
        may_send
    }

    /// Records an Event.
    pub fn note(&mut self, note: Note) {
        self.send(Write::Note(note), "");
    }

    pub fn report(&mut self, object: Subject, state: State, reason: Option<Reason>) {
        self.board.object(Status { object, state, reason }, self.now);
    }

    pub fn report_node(&mut self, node: &str, state: NodeState, reason: Option<Reason>) {
        self.board.node(NodeStatus { node: node.to_owned(), state, reason });
    }
}

fn required<'a>(query: &Query, reading: Reading<'a>) -> Result<Option<&'a Items>, Error> {
    reading
        .filter(|reading| !reading.is_err_and(|why| why.is_provisional))
        .transpose()
        .map_err(|why| Error::Unreadable { what: query.to_string(), why: why.message.clone() })
}
