//! The forecast's driver: runs the engine against the model, on a virtual clock.

use std::time::Duration;

use jiff::Timestamp;

use super::doubts::Lean;
use super::feeds::Feeds;
use super::model::Model;
use super::tracker::Tracker;
use crate::engine::{Effects, Engine};
use crate::{Conclusion, Drain, Error, Policies, Snapshot};

/// What a request, or the news of a change, takes.
const LATENCY: Duration = Duration::from_millis(20);

/// Within this long of its last news, the engine has said what each pod is waiting for.
const SETTLING_TIME: Duration = Duration::from_millis(500);

/// A policy that opens a window asks to be woken for it. If this many wakings move nothing, none will.
const MAX_IDLE_WAKINGS: u32 = 50;

/// What lies further off than this counts as never.
const HORIZON: Duration = Duration::from_secs(5 * 365 * 24 * 3600);

/// The model's clock runs to its horizon, and a grace may be over a century beyond that.
pub fn has_room_after(start: Timestamp) -> bool {
    start >= Timestamp::UNIX_EPOCH && start.checked_add(HORIZON * 40).is_ok()
}

pub struct Setup<'a> {
    pub job: &'a Drain,
    pub policies: &'a Policies,
    pub snapshot: &'a Snapshot,
    pub start: Timestamp,
}

pub struct Rehearsal<'a> {
    pub finishes: bool,
    pub model: Model<'a>,
    pub tracker: Tracker,
    engine: Engine,
    feeds: Feeds,
    horizon: Timestamp,
    /// Since the model last changed.
    idle_wakings: u32,
}

impl<'a> Setup<'a> {
    /// The whole likely course, in which a node that sticks is left for the next.
    pub fn rehearse(&self) -> Result<Rehearsal<'a>, Error> {
        let mut rehearsal = self.set(Lean::Likely, 0)?;
        while !rehearsal.run()? {
            rehearsal.give_up();
        }
        Ok(rehearsal)
    }

    /// Whether the drain finishes in another course. A `seed` other than 0 varies the scheduler's choices.
    pub fn finishes(&self, lean: Lean, seed: u64) -> Result<bool, Error> {
        let mut rehearsal = self.set(lean, seed)?;
        Ok(rehearsal.run()? && rehearsal.finishes)
    }

    fn set(&self, lean: Lean, seed: u64) -> Result<Rehearsal<'a>, Error> {
        Ok(Rehearsal {
            finishes: false,
            engine: Engine::drain(self.job.clone(), self.policies, "plan".to_owned(), self.start)?,
            model: Model::new(self.snapshot, self.job, self.start, lean, seed),
            tracker: Tracker::new(self.start),
            feeds: Feeds::default(),
            horizon: self.start + HORIZON,
            idle_wakings: 0,
        })
    }
}

impl Rehearsal<'_> {
    /// Returns true once the drain has ended, and false if it would wait for ever.
    fn run(&mut self) -> Result<bool, Error> {
        loop {
            let mut effects = self.engine.tick(self.model.now);
            for change in effects.changes.drain(..) {
                self.tracker.note(change, &mut self.model);
            }
            if let Some(end) = effects.end {
                self.finishes = end?.conclusion == Conclusion::Done;
                self.model.settle(&self.tracker.unfinished_pods());
                return Ok(true);
            }
            if !self.carry_out(effects) {
                return Ok(false);
            }
        }
    }

    /// Runs the model until the engine has something to see. Returns false if it never will.
    fn carry_out(&mut self, effects: Effects) -> bool {
        let Self { engine, model, feeds, .. } = self;
        let unread = feeds.want(engine, effects.wants, model.now);
        if effects.writes.is_empty() && unread.is_empty() {
            // The model would refuse again what it has refused, so `effects.retry` is no reason to wake.
            return self.wait(effects.wake.filter(|wake| *wake <= self.horizon));
        }
        model.advance_to(model.now + LATENCY);
        for write in effects.writes {
            for (ticket, outcome) in model.execute(write) {
                engine.record(ticket, outcome, model.now);
            }
        }
        if feeds.deliver(engine, model) {
            self.idle_wakings = 0;
        }
        for query in unread {
            feeds.read(engine, model, query);
        }
        true
    }

    fn wait(&mut self, wake: Option<Timestamp>) -> bool {
        let Self { engine, model, feeds, tracker, .. } = self;
        loop {
            let due = model.next_happening().filter(|time| *time <= wake.unwrap_or(self.horizon));
            let is_still = model.next_happening().is_none_or(|time| time > self.horizon)
                && wake.is_none_or(|wake| wake > model.now + SETTLING_TIME);
            match (due, wake) {
                (Some(time), _) => model.advance_to(time + LATENCY),
                _ if is_still && model.try_luck(&tracker.unfinished_pods()) => {}
                (None, Some(wake)) if self.idle_wakings < MAX_IDLE_WAKINGS => {
                    self.idle_wakings += u32::from(model.next_happening().is_none());
                    model.advance_to(wake);
                    return true;
                }
                _ => return false,
            }
            if feeds.deliver(engine, model) {
                self.idle_wakings = 0;
                return true;
            }
        }
    }

    fn give_up(&mut self) {
        if self.tracker.is_draining() {
            self.engine.give_up();
        } else {
            self.engine.halt(Ok(Conclusion::Blocked));
            // Its winding down takes time, which nothing else may hold up.
            self.model.advance_to(self.model.now + SETTLING_TIME);
        }
        self.idle_wakings = 0;
    }
}
