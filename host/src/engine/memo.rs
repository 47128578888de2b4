//! Rulings, kept for as long as what they were made on stays the same.

use std::time::Duration;

use jiff::Timestamp;

use super::Tick;
use crate::policy::{PodBatch, PolicyError};
use crate::wit;
use crate::wit::selection::Fleet;

/// The contract promises policies that a verdict is not used for longer.
const MAX_AGE: Duration = Duration::from_secs(10);

/// A policy that asks to be woken in the past must not make the engine spin.
const LEAST_SLEEP: Duration = Duration::from_millis(250);

/// When to ask again, given the policies' wishes.
pub fn wake_time(now: Timestamp, until: impl IntoIterator<Item = Option<i64>>) -> Option<Timestamp> {
    let earliest = until.into_iter().flatten().min().map(wit::time)?;
    Some(if earliest.as_millisecond() > now.as_millisecond() { earliest } else { now + LEAST_SLEEP })
}

/// What policies are shown.
pub trait Input {
    /// Whether it differs only in its time.
    fn is_like(&self, other: &Self) -> bool;
}

impl Input for PodBatch {
    fn is_like(&self, other: &Self) -> bool {
        let (own, other) = (&self.batch, &other.batch);
        (&own.pods, &own.facts, own.request.deadline) == (&other.pods, &other.facts, other.request.deadline)
    }
}

impl Input for Fleet {
    fn is_like(&self, other: &Self) -> bool {
        (&self.nodes, &self.budgets, self.size, self.extent)
            == (&other.nodes, &other.budgets, other.size, other.extent)
    }
}

/// The answer `A` to an input `I` and whatever else `X` the question holds.
pub struct Memo<I, X, A>(Option<Entry<I, X, A>>);

struct Entry<I, X, A> {
    input: I,
    extra: X,
    made: Timestamp,
    until: Option<Timestamp>,
    answer: A,
}

impl<I, X, A> Entry<I, X, A> {
    fn is_fresh(&self, now: Timestamp) -> bool {
        now < self.made + MAX_AGE && self.until.is_none_or(|until| now < until)
    }

    fn keep_wish(&self, tick: &Tick<'_>) {
        if let Some(until) = self.until {
            tick.wake_at(until);
        }
    }
}

impl<I, X, A> Default for Memo<I, X, A> {
    fn default() -> Self {
        Self(None)
    }
}

impl<I: Input, X: PartialEq, A> Memo<I, X, A> {
    /// `ask` gives the answer, and when it should be asked again. The input is large, so it is kept and lent back.
    pub fn get(
        &mut self,
        tick: &Tick<'_>,
        mut input: I,
        extra: X,
        ask: impl FnOnce(&mut I, &X) -> Result<(A, Option<Timestamp>), PolicyError>,
    ) -> Result<(&I, &A), PolicyError> {
        let now = tick.now;
        let stands = |entry: &Entry<I, X, A>| {
            entry.is_fresh(now) && entry.input.is_like(&input) && entry.extra == extra
        };
        let entry = match self.0.take().filter(stands) {
            Some(entry) => Entry { input, ..entry },
            None => {
                let (answer, until) = ask(&mut input, &extra)?;
                Entry { input, extra, made: now, until, answer }
            }
        };
        entry.keep_wish(tick);
        let entry = self.0.insert(entry);
        Ok((&entry.input, &entry.answer))
    }

    /// Whether the same question would get the last answer.
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        self.0.as_ref().is_some_and(|entry| entry.is_fresh(now))
    }

    /// Has the engine woken when the last answer said.
    pub fn keep_wish(&self, tick: &Tick<'_>) {
        if let Some(entry) = &self.0 {
            entry.keep_wish(tick);
        }
    }
}
