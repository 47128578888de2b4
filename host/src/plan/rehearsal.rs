//! The forecast's driver: runs the engine against the model, on a virtual clock.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;

use super::Options;
use super::actor::Actor;
use super::doubts::{Doubts, Lean};
use super::feeds::Feeds;
use super::model::Model;
use super::tracker::Tracker;
use super::waits::Waits;
use crate::engine::tasks::{Abilities, Order};
use crate::engine::write::{Outcome, Write};
use crate::engine::{Effects, Engine, MAX_IN_FLIGHT};
use crate::{Conclusion, Drain, Error, Policies, Roll, Snapshot};

/// What a request, or the news of a change, takes.
const LATENCY: Duration = Duration::from_millis(20);

/// A live engine takes in together all the news that came during its last tick, and a tick takes longer the more pods
/// are in play. So news is gathered for one `LATENCY` for each so many pods, up to a limit.
const PODS_TO_A_LATENCY: usize = 30;
const MAX_GATHERING: Duration = Duration::from_secs(1);

/// Within this long of its last news, the engine has said what each pod is waiting for.
const SETTLING_TIME: Duration = Duration::from_millis(500);

/// A policy that opens a window asks to be woken for it. If this many wakings move nothing, none will.
const MAX_IDLE_WAKINGS: u32 = 50;

/// What lies further off than this counts as never.
const HORIZON: Duration = Duration::from_secs(5 * 365 * 24 * 3600);

/// Who runs the job, and which process, as its marks have it.
const RUNNER: &str = "plan";

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    /// For a roll, its drain.
    pub job: &'a Drain,
    pub roll: Option<&'a Roll>,
    pub policies: &'a Policies,
    pub snapshot: &'a Snapshot,
    pub start: Timestamp,
    pub options: &'a Options,
}

pub struct Rehearsal<'a> {
    pub finishes: bool,
    pub model: Model<'a>,
    pub tracker: Tracker,
    engine: Engine,
    /// None for a drain.
    actor: Option<Actor<'a>>,
    feeds: Feeds,
    horizon: Timestamp,
    must_place_all: bool,
    /// Whether the engine is spared the news that can only change how long the job takes.
    skims: bool,
    /// When the oldest write was served whose effect the engine has not been shown.
    unshown: Option<Timestamp>,
    /// Since the model last changed.
    idle_wakings: u32,
}

impl<'a> Setup<'a> {
    pub fn new(
        job: &'a Drain,
        roll: Option<&'a Roll>,
        policies: &'a Policies,
        snapshot: &'a Snapshot,
        start: SystemTime,
        options: &'a Options,
    ) -> Result<Self, Error> {
        // The model's clock runs to its horizon, and a grace may be over a century beyond that.
        let has_room =
            |start: &Timestamp| *start >= Timestamp::UNIX_EPOCH && start.checked_add(HORIZON * 40).is_ok();
        let start = Timestamp::try_from(start).ok().filter(has_room);
        let start = start.ok_or_else(|| Error::Invalid("the start is out of range".to_owned()))?;
        Ok(Self { job, roll, policies, snapshot, start, options })
    }

    /// The whole likely course, in which a node that sticks is left for the next.
    pub fn rehearse(&self) -> Result<Rehearsal<'a>, Error> {
        let mut rehearsal = self.set(Lean::Likely, 0)?;
        rehearsal.tracker.waits = self.options.keeps_waits.then(Waits::default);
        while !rehearsal.run()? {
            rehearsal.give_up();
        }
        Ok(rehearsal)
    }

    /// Another course, until it ends or first sticks. A `seed` other than 0 varies the scheduler's choices.
    pub fn retake(&self, lean: Lean, seed: u64) -> Result<Rehearsal<'a>, Error> {
        let mut rehearsal = self.set(lean, seed)?;
        rehearsal.run()?;
        Ok(rehearsal)
    }

    fn set(&self, lean: Lean, seed: u64) -> Result<Rehearsal<'a>, Error> {
        let Self { job, roll, policies, snapshot, start, options } = *self;
        let mut engine = match roll {
            Some(roll) => {
                let abilities = Abilities { has_action: roll.maintenance.pod.is_none(), has_check: false };
                Engine::roll(roll.clone(), policies, abilities, RUNNER.to_owned(), RUNNER.to_owned(), start)?
            }
            None => Engine::drain(job.clone(), policies, RUNNER.to_owned(), start)?,
        };
        engine.lift_write_limit();
        let mut model = Model::new(snapshot, job, start, Doubts::new(lean, &options.assume), seed);
        model.alter(&options.alterations);
        model.set_aside(&options.set_aside);
        model.install_webhook(policies.sandbox());
        let skims = options.skims && !model.has_time_limit();
        Ok(Rehearsal {
            finishes: false,
            engine,
            actor: roll.map(|roll| Actor::new(roll, &model)),
            model,
            tracker: Tracker::new(start, roll.map(|roll| roll.maintenance.until)),
            feeds: Feeds::default(),
            horizon: start + HORIZON,
            must_place_all: options.must_place_all,
            skims,
            unshown: None,
            idle_wakings: 0,
        })
    }
}

impl Rehearsal<'_> {
    /// Returns true once the job has ended, and false if it would wait for ever.
    fn run(&mut self) -> Result<bool, Error> {
        loop {
            if self.actor.as_mut().is_some_and(|actor| actor.play(&mut self.engine, &mut self.model)) {
                self.feeds.deliver(&mut self.engine, &mut self.model);
                self.idle_wakings = 0;
            }
            let mut effects = self.engine.tick(self.model.now);
            for change in effects.changes.drain(..) {
                self.tracker.note(change, &mut self.model);
            }
            if let Some(end) = effects.end {
                self.finishes = end?.conclusion == Conclusion::Done;
                self.model.settle(&self.tracker.unfinished_pods());
                if self.finishes && self.must_place_all {
                    self.finishes = self.model.places_all();
                }
                return Ok(true);
            }
            if !self.carry_out(effects) {
                return Ok(false);
            }
        }
    }

    /// Runs the model until the engine has something to see. Returns false if it never will.
    fn carry_out(&mut self, effects: Effects) -> bool {
        let Self { engine, actor, model, feeds, .. } = self;
        let unread = feeds.want(engine, effects.wants, model.now);
        for order in effects.orders {
            // No action is stopped, since each ends in time.
            if let (Order::Start(task), Some(actor)) = (order, actor.as_mut()) {
                actor.begin(&task.node.meta.name, Some(task.id), model.now);
            }
        }
        if effects.writes.is_empty() && unread.is_empty() {
            let wake = effects.wake.into_iter().chain(actor.as_ref().and_then(Actor::next_end)).min();
            let runs_on = self.skims && !effects.has_untold && self.are_all_going();
            return self.wait(wake, effects.retry, runs_on);
        }
        let since = *self.unshown.get_or_insert(model.now);
        model.advance_to(model.now + LATENCY);
        for (place, write) in effects.writes.into_iter().enumerate() {
            if place > 0 && place.is_multiple_of(MAX_IN_FLIGHT) {
                model.advance_to(model.now + LATENCY);
            }
            let acted_on = if let Write::RunPod(pod) = &write { Some(pod.node.name.clone()) } else { None };
            for (ticket, outcome) in model.execute(write) {
                if let (Some(node), Some(actor), Outcome::Accepted { .. }) =
                    (&acted_on, actor.as_mut(), &outcome)
                {
                    actor.begin(node, None, model.now);
                }
                engine.record(ticket, outcome, model.now);
            }
        }
        // News can wait while the engine has more to write, but not past a read, which it would rewind.
        if unread.is_empty() && model.now < since + MAX_GATHERING {
            return true;
        }
        self.unshown = None;
        if feeds.deliver(engine, model) {
            self.idle_wakings = 0;
        }
        for query in unread {
            feeds.read(engine, model, query);
        }
        true
    }

    /// For how long news is gathered before the engine is shown it.
    fn gathering(&self) -> Duration {
        let latencies = (self.tracker.pods_in_play() / PODS_TO_A_LATENCY).max(1);
        LATENCY.mul_f64(latencies as f64).min(MAX_GATHERING)
    }

    /// Whether the drain has no pod left to evict, and only waits for them to go.
    fn are_all_going(&self) -> bool {
        let pods = self.tracker.unfinished_pods();
        !pods.is_empty() && pods.iter().all(|pod| self.model.is_going(&pod.object))
    }

    /// With `runs_on`, the model runs past the first news, and past the time at which the engine asked to be woken.
    fn wait(&mut self, wake: Option<Timestamp>, retry: Option<Timestamp>, runs_on: bool) -> bool {
        let gathering = self.gathering();
        let Self { engine, model, feeds, tracker, .. } = self;
        loop {
            // Only the webhook may allow what it has refused, so nothing else makes a retry a reason to wake.
            let retry = retry.zip(model.next_review()).map(|(retry, review)| retry.max(review));
            let wake = wake.into_iter().chain(retry).min().filter(|wake| *wake <= self.horizon);
            let limit = wake.unwrap_or(self.horizon);
            let due = self.unshown.take().or(model.next_happening().filter(|time| *time <= limit));
            let is_still = model.next_happening().is_none_or(|time| time > self.horizon)
                && wake.is_none_or(|wake| wake > model.now + SETTLING_TIME);
            match (due, wake) {
                (Some(time), _) => {
                    model.advance_to(time + gathering);
                    if runs_on {
                        run_on(model, self.horizon);
                    }
                }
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

/// Lets all happen that is due by `limit`, unless room is tight: then it may matter how soon the engine reacts.
fn run_on(model: &mut Model<'_>, limit: Timestamp) {
    while model.placements_if_tight().is_none()
        && let Some(time) = model.next_happening().filter(|time| *time <= limit)
    {
        model.advance_to(time + LATENCY);
    }
}
