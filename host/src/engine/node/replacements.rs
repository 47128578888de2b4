//! The wait for the replacements of the pods that a drain has displaced.

use std::task::Poll;

use jiff::Timestamp;

use super::maintenance::displaced;
use crate::engine::Tick;
use crate::view::marks::Displaced;
use crate::{Error, Reason};

/// Each takes two watches.
const WORKLOADS_AT_ONCE: usize = 16;

pub struct Replacements {
    pub since: Timestamp,
    /// The workloads that have not been seen whole yet.
    awaited: Vec<Displaced>,
    /// What the first of them lacked at the last look.
    pub shortfall: Option<Reason>,
}

impl Replacements {
    pub fn new(awaited: Vec<Displaced>, since: Timestamp) -> Self {
        Self { since, awaited, shortfall: None }
    }

    /// Returns whether every workload has its Ready pods back.
    pub fn are_ready(&mut self, tick: &Tick<'_>) -> Result<bool, Error> {
        let (mut place, mut first) = (0, None);
        while place < self.awaited.len().min(WORKLOADS_AT_ONCE) {
            match displaced::shortfall(tick, &self.awaited[place], self.since)? {
                Poll::Ready(None) => drop(self.awaited.remove(place)),
                Poll::Ready(shortfall) => (place, first) = (place + 1, first.or(shortfall)),
                Poll::Pending => place += 1,
            }
        }
        self.shortfall = first.map(|message| Reason::new("not-settled", message));
        Ok(self.awaited.is_empty())
    }
}
