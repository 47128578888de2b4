//! The figures of a run, and what they must come to.

use std::fmt;

/// Shares of fewer cases than this say little.
const LONG_RUN: usize = 100;
/// A check that never commits itself is never wrong.
const MAX_PERCENT_UNDECIDED: usize = 20;

/// Something that a check says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    Drainable,
    Blocker,
    Fix,
    CannotTell,
}

/// What the real cluster made of a claim.
pub struct Outcome {
    pub seed: u64,
    pub claim: Claim,
    pub holds: bool,
}

#[derive(Default)]
pub struct Tally {
    pub cases: usize,
    outcomes: Vec<Outcome>,
}

impl Tally {
    pub fn add(&mut self, of_a_case: Vec<Outcome>) {
        self.cases += 1;
        self.outcomes.extend(of_a_case);
    }

    pub fn assert_good_enough(&self) {
        let wrong: Vec<_> =
            self.outcomes.iter().filter(|it| !it.holds).map(|it| (it.seed, it.claim)).collect();
        assert!(wrong.is_empty(), "these seeds and claims did not hold: {wrong:?}\n{self}");
        if self.cases >= LONG_RUN {
            let undecided = self.made(Claim::CannotTell);
            assert!(100 * undecided <= MAX_PERCENT_UNDECIDED * self.cases, "too many cannot tell\n{self}");
            for claim in [Claim::Drainable, Claim::Blocker, Claim::Fix] {
                assert!(10 * self.made(claim) >= self.cases, "too few claims of the kind {claim:?}\n{self}");
            }
        }
    }

    fn made(&self, claim: Claim) -> usize {
        self.outcomes.iter().filter(|it| it.claim == claim).count()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let score = |claim: Claim| {
            let held = self.outcomes.iter().filter(|it| it.claim == claim && it.holds).count();
            format!("{held} of {}", self.made(claim))
        };
        write!(
            formatter,
            "{} clusters: {} drainable nodes drained, {} blockers were real, {} changes unblocked, {} cannot tell",
            self.cases,
            score(Claim::Drainable),
            score(Claim::Blocker),
            score(Claim::Fix),
            self.made(Claim::CannotTell),
        )
    }
}
