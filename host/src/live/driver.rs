//! Runs an engine against a real cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::actions::Actions;
use super::api::{Api, Failure};
use super::claims::Claimant;
use super::clock::Clock;
use super::context::Context;
use super::errands::Errands;
use super::executor::{Cancellation, Executor};
use super::feed::{Feed, REFUSAL_PAUSE};
use super::input::{Input, News};
use super::swaps::Swaps;
use super::task::off_thread;
use crate::engine::Engine;
use crate::engine::tasks::Order;
use crate::view::{LINGER, Query, Update, Wants};
use crate::{Change, Conclusion, Error, Event, Reason, Report};

/// After a tick the engine rests three times as long as the tick took, within these bounds.
const LONGEST_REST: Duration = Duration::from_millis(30);
const TIMER_RESOLUTION: Duration = Duration::from_millis(1);

struct Running {
    id: u64,
    started: Timestamp,
    has_listed: bool,
    last_wanted: Timestamp,
    launched: Timestamp,
    task: AbortOnDropHandle<()>,
}

pub struct Driver {
    context: Arc<Context>,
    executor: Arc<Executor>,
    claimant: Arc<Claimant>,
    inputs: mpsc::UnboundedReceiver<Input>,
    feeds: BTreeMap<Query, Running>,
    feeds_started: u64,
    writes: JoinSet<()>,
    errands: Errands,
}

impl Driver {
    pub fn new(
        api: Arc<Api>,
        clock: Clock,
        page_size: u32,
        is_dry_run: bool,
        actions: Actions,
        claimant: Claimant,
    ) -> Self {
        let (context, inputs) = Context::new(api.clone(), clock, page_size);
        Self {
            executor: Arc::new(Executor::new(api, is_dry_run)),
            claimant: Arc::new(claimant),
            errands: Errands::new(actions, context.inputs.clone()),
            context,
            inputs,
            feeds: BTreeMap::new(),
            feeds_started: 0,
            writes: JoinSet::new(),
        }
    }

    pub async fn run(
        mut self,
        mut engine: Engine,
        mut swaps: Option<Swaps>,
        events: &mpsc::UnboundedSender<Event>,
        cancel: &CancellationToken,
    ) -> Result<Report, Error> {
        let clock = self.context.clock;
        engine.tell_roots();
        loop {
            let is_cancelled = cancel.is_cancelled();
            if is_cancelled {
                engine.halt(Ok(Conclusion::Interrupted));
            }
            let now = clock.now();
            let effects;
            let swap = swaps.as_mut().and_then(Swaps::take);
            (effects, engine) = off_thread(move || {
                if let Some(policies) = swap {
                    engine.swap(&policies);
                }
                (engine.tick(now), engine)
            })
            .await;
            let ticked = clock.now();
            let rested_at = ticked + (ticked.duration_since(now).unsigned_abs() * 3).min(LONGEST_REST);
            for change in effects.changes {
                // A caller that has stopped listening still gets the job done.
                let _ = events.send(Event { time: now.into(), change });
            }
            if let Some(end) = effects.end {
                self.errands.stop_all().await;
                return end;
            }
            self.supply(&mut engine, effects.wants, now);
            for write in effects.writes {
                let (executor, inputs) = (self.executor.clone(), self.context.inputs.clone());
                let report = move |ticket, outcome| drop(inputs.send(Input::Outcome(ticket, outcome)));
                let cancellation = Cancellation { cancel: cancel.clone(), swaps: swaps.clone() };
                let claimant = self.claimant.clone();
                self.writes
                    .spawn(async move { claimant.execute(&executor, write, &cancellation, report).await });
            }
            while self.writes.try_join_next().is_some() {}
            for order in effects.orders {
                match order {
                    // The job may have been cancelled during the tick that decided this.
                    Order::Start(_) if cancel.is_cancelled() => {}
                    Order::Start(task) => self.errands.start(task),
                    Order::Stop(id) => self.errands.stop(id),
                }
            }

            let wake = effects.wake.into_iter().chain(effects.retry).fold(now + LINGER, Timestamp::min);
            tokio::select! {
                Some(input) = self.inputs.recv() => self.take_in(&mut engine, input, events),
                Some(()) = OptionFuture::from(swaps.as_ref().map(Swaps::offered)) => {}
                () = clock.sleep_until(wake) => {}
                () = cancel.cancelled(), if !is_cancelled => {}
            }
            // In a burst of changes, one tick for many costs far less than one for each.
            if rested_at > clock.now() + TIMER_RESOLUTION {
                clock.sleep_until(rested_at.min(wake)).await;
            }
            while let Ok(input) = self.inputs.try_recv() {
                self.take_in(&mut engine, input, events);
            }
        }
    }

    /// Starts, restarts and stops feeds until they match what the engine wants.
    fn supply(&mut self, engine: &mut Engine, wants: Wants, now: Timestamp) {
        for (query, since) in wants {
            match self.feeds.get_mut(&query) {
                // A right that was missing may have been granted since.
                Some(running)
                    if query.follow
                        && running.task.is_finished()
                        && now > running.launched + REFUSAL_PAUSE =>
                {
                    self.start(query, false, now);
                }
                // A list that is under way is left to finish, or a slow one might never.
                Some(running) if since <= running.started || !running.has_listed => running.last_wanted = now,
                running => {
                    // With etcd before 3.4.31, a consistent list of one node's pods reads every pod of the
                    // cluster. The watch makes up for a stale start, and what confirms a job is never stale.
                    let may_start_stale =
                        running.is_none() && since == Timestamp::MIN && query.follow && query.node.is_some();
                    self.start(query, may_start_stale, now);
                }
            }
        }
        self.feeds.retain(|query, running| {
            let is_kept = now < running.last_wanted + LINGER;
            if !is_kept {
                engine.forget(query);
            }
            is_kept
        });
    }

    fn start(&mut self, query: Query, may_start_stale: bool, now: Timestamp) {
        self.feeds_started += 1;
        let id = self.feeds_started;
        let feed =
            Feed { context: self.context.clone(), query: Arc::new(query.clone()), id, may_start_stale };
        let started = if may_start_stale { Timestamp::MIN } else { now };
        let task = AbortOnDropHandle::new(tokio::spawn(feed.run()));
        self.feeds
            .insert(query, Running { id, started, has_listed: false, last_wanted: now, launched: now, task });
    }

    fn take_in(&mut self, engine: &mut Engine, input: Input, events: &mpsc::UnboundedSender<Event>) {
        let (query, news, running) = match input {
            Input::Outcome(ticket, outcome) => {
                return engine.record(ticket, outcome, self.context.clock.now());
            }
            Input::TaskEnded(id, result) => return engine.record_task(id, result),
            Input::Printed(output) => {
                let _ = events
                    .send(Event { time: self.context.clock.now().into(), change: Change::Output(output) });
                return;
            }
            Input::Feed { query, id, news } => {
                match self.feeds.get_mut(&*query).filter(|running| running.id == id) {
                    Some(running) => (query, news, running),
                    None => return,
                }
            }
        };
        let api = &self.context.api;
        match news {
            News::Update(update) => {
                running.has_listed |= matches!(update, Update::Listed { .. });
                engine.observe(&query, update);
            }
            News::Trouble(failure @ Failure::Lost(_)) if !api.contact().has_answered => {
                engine.halt(Err(api.unreachable(&failure)));
            }
            News::Trouble(failure) => {
                let message = format!("a read from {} failed, and is tried again: {failure}", api.server);
                engine.warn(&Reason::new("read-failed", message));
            }
            News::Unauthorized(failure) => engine.halt(Err(api.unreachable(&failure))),
            News::Confirmed(_) => {}
            News::Polling => engine.warn(
                &Reason::new("polling", "some objects may not be watched, so they are polled every second")
                    .remedy("the rights to list and watch nodes, pods and budgets make Bailiff faster"),
            ),
        }
    }
}
