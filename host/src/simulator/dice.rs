//! The one source of chance.

use std::ops::RangeInclusive;
use std::time::Duration;

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.u32(..100) < percent
    }

    pub fn number(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.u32(range)
    }

    pub fn millis(&mut self, range: RangeInclusive<u64>) -> Duration {
        Duration::from_millis(self.0.u64(range))
    }

    /// None if there is nothing to choose from.
    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        let last = choices.len().checked_sub(1)?;
        Some(choices[self.number(0..=last as u32) as usize].clone())
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.choose(choices).expect("there is something to pick")
    }
}
