//! The counts of a run, and what they must come to.

use std::fmt;

use super::known::KNOWN;
use super::trial::Trial;

/// kubectl must finish one in this many drains, since the promise is about no others.
const FINISHES_ONE_IN: usize = 4;

#[derive(Default)]
pub struct Tally(Vec<Trial>);

impl Tally {
    pub fn add(&mut self, trial: Trial) {
        self.0.push(trial);
    }

    pub fn assert_promise_kept(&self) {
        let broken: Vec<_> =
            self.0.iter().filter(|trial| trial.breaks_promise()).map(|trial| trial.case.seed).collect();
        assert!(broken.is_empty(), "seeds {broken:?} differ in ways that the manual does not name\n{self}");
        let finished = self.count(|trial| trial.kubectl.finished);
        assert!(finished >= self.0.len() / FINISHES_ONE_IN, "kubectl finished too few drains\n{self}");
    }

    fn count(&self, is_meant: impl Fn(&Trial) -> bool) -> usize {
        self.0.iter().filter(|trial| is_meant(trial)).count()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ended = |kubectl: bool, bailiff: bool| {
            self.count(|trial| (trial.kubectl.finished, trial.bailiff.finished) == (kubectl, bailiff))
        };
        write!(
            formatter,
            "{} cases: both finish {}, neither {}, only Bailiff {}, only kubectl {}",
            self.0.len(),
            ended(true, true),
            ended(false, false),
            ended(false, true),
            ended(true, false),
        )?;
        for known in &KNOWN {
            write!(
                formatter,
                "; explained by {:?} {}",
                known.row,
                self.count(|trial| trial.shows(known.row))
            )?;
        }
        write!(formatter, "; unexplained {}", self.count(Trial::breaks_promise))
    }
}
