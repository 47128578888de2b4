//! Rulings, kept for as long as what they were made on stays the same.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Tick;
use crate::policy::PolicyError;
use crate::wit::{self, Batch};

/// The contract promises policies that a verdict is not used for longer.
const MAX_AGE: Duration = Duration::from_secs(10);

/// A policy that asks to be woken in the past must not make the engine spin.
const LEAST_SLEEP: Duration = Duration::from_millis(250);

/// When to ask again, given the policies' wishes.
pub fn wake_time(now: Timestamp, until: impl IntoIterator<Item = Option<i64>>) -> Option<Timestamp> {
    let earliest = until.into_iter().flatten().min().map(wit::time)?;
    Some(if earliest.as_millisecond() > now.as_millisecond() { earliest } else { now + LEAST_SLEEP })
}

/// The answer `A` to a batch and whatever else `X` the question holds.
pub struct Memo<X, A>(Option<Entry<X, A>>);

struct Entry<X, A> {
    batch: Batch,
    extra: X,
    made: Timestamp,
    until: Option<Timestamp>,
    answer: Arc<A>,
}

impl<X, A> Default for Memo<X, A> {
    fn default() -> Self {
        Self(None)
    }
}

impl<X: PartialEq, A> Memo<X, A> {
    /// `ask` gives the answer, and when it should be asked again.
    pub fn get(
        &mut self,
        tick: &Tick<'_>,
        batch: &Batch,
        extra: X,
        ask: impl FnOnce(&Batch, &X) -> Result<(A, Option<Timestamp>), PolicyError>,
    ) -> Result<Arc<A>, PolicyError> {
        let now = tick.now;
        let stands = |entry: &Entry<X, A>| {
            now < entry.made + MAX_AGE
                && entry.until.is_none_or(|until| now < until)
                && (&entry.batch.pods, &entry.batch.facts, &entry.extra)
                    == (&batch.pods, &batch.facts, &extra)
        };
        let entry = match self.0.take().filter(stands) {
            Some(entry) => entry,
            None => {
                let (answer, until) = ask(batch, &extra)?;
                Entry { batch: batch.clone(), extra, made: now, until, answer: Arc::new(answer) }
            }
        };
        if let Some(until) = entry.until {
            tick.wake_at(until);
        }
        Ok(self.0.insert(entry).answer.clone())
    }
}
