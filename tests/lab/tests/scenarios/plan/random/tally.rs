//! The figures of a run, and what they must come to.

use std::fmt;

use super::drain::Ending;
use super::trial::{TOLERANCE, Trial};
use crate::plan::{CANNOT_TELL, FINISHES};

/// Shares of fewer cases than this say little.
const LONG_RUN: usize = 100;
const MIN_PERCENT_AGREEING: usize = 98;
/// In a short run. A plan that never commits itself is never wrong.
const MAX_PERCENT_UNDECIDED: usize = 20;
/// Not all, because a busy machine adds tenths of a second to drains of which some last only one or two.
const MIN_PERCENT_TIMELY: usize = 90;

#[derive(Default)]
pub struct Tally(Vec<Trial>);

impl Tally {
    pub fn add(&mut self, trial: Trial) {
        self.0.push(trial);
    }

    pub fn cases(&self) -> usize {
        self.0.len()
    }

    pub fn assert_good_enough(&self) {
        let broken = self.seeds(is_false_promise);
        assert!(broken.is_empty(), "seeds {broken:?} were to finish, and stuck\n{self}");

        let cases = self.cases();
        if cases < LONG_RUN {
            let wrong = self.seeds(|trial| !trial.agrees() && trial.verdict != CANNOT_TELL);
            assert!(wrong.is_empty(), "seeds {wrong:?} were to stick, and finished\n{self}");
            let undecided = self.seeds(|trial| trial.verdict == CANNOT_TELL);
            assert!(
                100 * undecided.len() <= MAX_PERCENT_UNDECIDED * cases,
                "the plans of seeds {undecided:?} cannot tell\n{self}"
            );
            return;
        }
        assert!(3 * self.count(Trial::stuck) >= cases, "under a third of the drains stuck\n{self}");
        let misses = self.seeds(|trial| !trial.agrees());
        let agreeing = cases - misses.len();
        assert!(100 * agreeing >= MIN_PERCENT_AGREEING * cases, "seeds {misses:?} disagree\n{self}");
        let (timely, timed) = (self.count(is_timely), self.errors().len());
        assert!(timed > 0 && 100 * timely >= MIN_PERCENT_TIMELY * timed, "the estimates are off\n{self}");
    }

    fn seeds(&self, is_meant: impl Fn(&Trial) -> bool) -> Vec<u64> {
        self.0.iter().filter(|trial| is_meant(trial)).map(|trial| trial.seed).collect()
    }

    fn count(&self, is_meant: impl Fn(&Trial) -> bool) -> usize {
        self.seeds(is_meant).len()
    }

    /// From the smallest to the largest.
    fn errors(&self) -> Vec<f64> {
        let mut errors: Vec<_> = self.0.iter().filter_map(|trial| trial.error).collect();
        errors.sort_by(f64::total_cmp);
        errors
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cases = self.cases();
        let share = |count: usize| format!("{count} ({:.1}%)", 100.0 * count as f64 / cases as f64);
        write!(
            formatter,
            "{cases} clusters: {} stuck, {} of them refused; {} agree, {} cannot tell, {} false \"finishes\"",
            share(self.count(Trial::stuck)),
            self.count(|trial| trial.ending == Ending::Refused),
            share(self.count(Trial::agrees)),
            self.count(|trial| trial.verdict == CANNOT_TELL),
            self.count(is_false_promise),
        )?;
        let errors = self.errors();
        let Some(worst) = errors.last() else { return Ok(()) };
        write!(
            formatter,
            "; {} of {} estimates within {:.0}%, median error {:.1}%, worst {:.1}%",
            self.count(is_timely),
            errors.len(),
            100.0 * TOLERANCE,
            100.0 * errors[errors.len() / 2],
            100.0 * worst,
        )
    }
}

fn is_false_promise(trial: &Trial) -> bool {
    trial.verdict == FINISHES && trial.stuck()
}

fn is_timely(trial: &Trial) -> bool {
    trial.error.is_some_and(|error| error <= TOLERANCE)
}
