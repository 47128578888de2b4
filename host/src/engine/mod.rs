//! The engine: from the view, the time and earlier outcomes to writes, events and when to wake.
//!
//! It has no I/O and no clock. A driver feeds it with [`Engine::observe`] and [`Engine::record`], calls
//! [`Engine::tick`], and carries out the [`Effects`]. It is level-triggered: a tick works everything out
//! from the view as it is, so any number of changes can be fed in between two ticks.

mod attempts;
mod board;
mod claims;
mod command;
mod cordon;
pub mod delete;
mod evict;
mod eviction;
mod fleet;
mod marking;
mod memo;
mod node;
mod nodes;
mod preparation;
mod progress;
pub mod review;
mod ruled;
pub mod sweep;
pub mod tasks;
#[cfg(test)]
mod testing;
mod tick;
mod tracked;
pub mod write;

use std::time::Duration;

pub use attempts::MAX_IN_FLIGHT;
use attempts::WriteLog;
use board::Board;
use jiff::Timestamp;
pub use ruled::Permission;
use tasks::{Order, TaskId, TaskResult, Tasks};
use tick::Tick;
use write::{Outcome, Ticket, Write};

use crate::event::{Change, Conclusion, Reason, Report};
use crate::job::after;
use crate::view::{Query, Update, View, Wants};
use crate::{Error, Policies};

/// How long an ended job gets to undo what was temporary.
const TIDY_TIME: Duration = Duration::from_secs(5);

/// How long it then waits for replies that decide nothing, such as those to Events.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// The same, where the user has asked for the job to end.
const LAST_REPLIES_IN_HASTE: Duration = Duration::from_millis(500);

/// One kind of work.
pub trait Work: Send {
    /// Does what can be done now. Returns the conclusion once there is one.
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error>;

    /// Sees each update before the view takes it in, for what a later update would hide.
    fn observe(&mut self, _query: &Query, _update: &Update) {}

    /// Leaves what it is waiting for, and goes on to what would come after.
    fn give_up(&mut self, _tick: &mut Tick<'_>) {}

    /// Has other policies decide from now on. Only work that never ends is asked to.
    fn swap(&mut self, _policies: &Policies) -> Result<(), Error> {
        Err(Error::Invalid("this job cannot change its policies".to_owned()))
    }

    /// Called once if the job is cut short.
    fn stop(&mut self, _tick: &mut Tick<'_>, _why: Conclusion) {}

    /// Undoes what was temporary, after the end and without the policies. Returns whether that is done.
    fn tidy(&mut self, _tick: &mut Tick<'_>, _ended: Timestamp) -> bool {
        true
    }

    /// How long that may take.
    fn tidy_time(&self) -> Duration {
        TIDY_TIME
    }
}

/// What a driver is to do.
pub struct Effects {
    pub writes: Vec<Write>,
    pub orders: Vec<Order>,
    pub changes: Vec<Change>,
    /// Whether other changes are held back until they have lasted.
    pub has_untold: bool,
    /// What the view is to be fed with from now on.
    pub wants: Wants,
    /// When to tick again, even if nothing has happened.
    pub wake: Option<Timestamp>,
    /// When to tick in order to ask the server again for what it has refused.
    pub retry: Option<Timestamp>,
    /// Once this is set, the engine is finished.
    pub end: Option<Result<Report, Error>>,
}

struct Ending {
    at: Timestamp,
    result: Result<Conclusion, Error>,
}

pub struct Engine {
    job: Box<dyn Work>,
    deadline: Option<Timestamp>,
    view: View,
    log: WriteLog,
    board: Board,
    tasks: Tasks,
    /// Why the driver has asked for the job to stop.
    halt: Option<Result<Conclusion, Error>>,
    is_giving_up: bool,
    ending: Option<Ending>,
}

impl Engine {
    fn new(job: impl Work + 'static, start: Timestamp, limit: Option<Duration>) -> Self {
        Self {
            job: Box::new(job),
            deadline: limit.map(|limit| after(start, limit)),
            view: View::default(),
            log: WriteLog::default(),
            board: Board::default(),
            tasks: Tasks::default(),
            halt: None,
            is_giving_up: false,
            ending: None,
        }
    }

    pub fn observe(&mut self, query: &Query, update: Update) {
        self.job.observe(query, &update);
        self.view.apply(query, update);
    }

    /// The driver has stopped feeding this query.
    pub fn forget(&mut self, query: &Query) {
        self.view.forget(query);
    }

    pub fn record(&mut self, ticket: Ticket, outcome: Outcome, at: Timestamp) {
        self.log.record(ticket, outcome, at);
    }

    pub fn record_task(&mut self, id: TaskId, result: TaskResult) {
        self.tasks.record(id, result);
    }

    pub fn warn(&mut self, reason: &Reason) {
        self.board.warn(reason);
    }

    /// Has it say what lies behind a wait. A rehearsal does without, as it can ask its model.
    pub fn tell_roots(&mut self) {
        self.board.tells_roots = true;
    }

    /// Has it give all the writes that are due at once. A rehearsal would otherwise go through every pod in play for
    /// each [`MAX_IN_FLIGHT`] of them.
    pub fn lift_write_limit(&mut self) {
        self.log.is_unlimited = true;
    }

    pub fn give_up(&mut self) {
        self.is_giving_up = true;
    }

    pub fn swap(&mut self, policies: &Policies) {
        if let Err(error) = self.job.swap(policies) {
            self.halt(Err(error));
        }
    }

    /// Ends the job at the next tick, with this result.
    pub fn halt(&mut self, result: Result<Conclusion, Error>) {
        self.halt.get_or_insert(result);
    }

    pub fn tick(&mut self, now: Timestamp) -> Effects {
        let mut tick = Tick::new(now, &self.view, &mut self.board, &mut self.log, &mut self.tasks);
        if std::mem::take(&mut self.is_giving_up) {
            self.job.give_up(&mut tick);
        }
        if self.ending.is_none() {
            let timed_out = self.deadline.is_some_and(|deadline| tick.reached(deadline));
            let halt = self.halt.take().or(timed_out.then_some(Ok(Conclusion::TimedOut)));
            self.ending = advance(&mut *self.job, &mut tick, halt).map(|result| Ending { at: now, result });
        }
        let is_over = self.ending.as_mut().is_some_and(|ending| wind_down(&mut *self.job, &mut tick, ending));

        let Tick { view, writes, wake, retry, .. } = tick;
        let (wants, wake, retry) = (view.into_wants(), wake.get(), retry.get());
        let end = self.ending.take_if(|_| is_over).map(|ending| {
            self.board.flush();
            ending.result.map(|conclusion| self.board.report(conclusion))
        });
        let (mut changes, more_at) = self.board.take(now);
        changes.extend(end.iter().flatten().cloned().map(Change::Finished));
        let orders = std::mem::take(&mut self.tasks.orders);
        let wake = wake.into_iter().chain(more_at).min();
        Effects { writes, orders, changes, has_untold: more_at.is_some(), wants, wake, retry, end }
    }
}

/// Has the job tick, unless it is halted. Returns its result once it has one.
fn advance(
    job: &mut dyn Work,
    tick: &mut Tick<'_>,
    halt: Option<Result<Conclusion, Error>>,
) -> Option<Result<Conclusion, Error>> {
    let result = match halt {
        Some(result) => result,
        None => match job.tick(tick) {
            Ok(conclusion) => return conclusion.map(Ok),
            Err(error) => Err(error),
        },
    };
    // A tick that failed causes no write.
    for ticket in std::mem::take(&mut tick.writes).iter().flat_map(Write::tickets) {
        tick.log.record(ticket, Outcome::unsent(), tick.now);
    }
    tick.tasks.orders.retain(|order| matches!(order, Order::Stop(_)));
    tick.board.flush();
    job.stop(tick, *result.as_ref().unwrap_or(&Conclusion::Failed));
    Some(result)
}

/// Returns whether there is nothing left to wait for.
fn wind_down(job: &mut dyn Work, tick: &mut Tick<'_>, ending: &mut Ending) -> bool {
    if job.tidy(tick, ending.at) {
        let is_in_haste = matches!(ending.result, Ok(Conclusion::TimedOut | Conclusion::Interrupted));
        return tick.log.is_idle()
            || tick.reached(ending.at + if is_in_haste { LAST_REPLIES_IN_HASTE } else { LAST_REPLIES });
    }
    if !tick.reached(ending.at + job.tidy_time()) {
        return false;
    }
    tick.board.warn(
        &Reason::new("not-undone", "not all temporary changes could be undone")
            .remedy("run the same command again"),
    );
    if let Ok(conclusion) = &mut ending.result {
        *conclusion = Conclusion::Failed.max(*conclusion);
    }
    true
}
