//! One case: its twins drained side by side, and how Bailiff's drain was worse than kubectl's.

use std::cell::Cell;
use std::fmt;
use std::time::{Duration, Instant};

use bailiff_lab::*;
use tokio::time::sleep;

use super::case::Case;
use super::known::explanation;
use super::outcome::{Harm, Outcome};
use super::twin::Twin;

/// When a drain is taken to be stuck. kubectl asks again for a refused eviction only every 5 s.
const STUCK_AFTER: Duration = secs(40);
/// The same for Bailiff where kubectl has finished, so that a busy machine cannot break the promise. A disruption
/// controller that misses a StatefulSet pod's end counts its namesake as disrupted for two minutes.
const SURELY_STUCK_AFTER: Duration = secs(180);
const TIME_TO_STOP: Duration = secs(60);
const LOOK_INTERVAL: Duration = millis(50);

#[derive(Debug)]
pub enum Difference {
    /// kubectl finished, and Bailiff did not.
    Unfinished,
    /// Bailiff did this much harm, and kubectl less.
    MoreHarm { harm: Harm, amount: usize },
}

pub struct Trial {
    pub case: Case,
    pub kubectl: Outcome,
    pub bailiff: Outcome,
    /// Each with the row of the manual that explains it, if one does.
    differences: Vec<(Difference, Option<&'static str>)>,
}

impl Trial {
    pub async fn run(lab: &Lab, case: Case) -> Self {
        let (kubectl, bailiff) = drain_twins(lab, &case).await;
        let unfinished = (kubectl.finished && !bailiff.finished).then_some(Difference::Unfinished);
        let harms = bailiff
            .harms
            .iter()
            .filter(|&(harm, amount)| Some(amount) > kubectl.harms.get(harm))
            .map(|(harm, &amount)| Difference::MoreHarm { harm: harm.clone(), amount });
        let explain = |difference: Difference| {
            let row = explanation(&difference, &case, &bailiff.output);
            (difference, row)
        };
        let differences = unfinished.into_iter().chain(harms).map(explain).collect();
        Self { case, kubectl, bailiff, differences }
    }

    pub fn breaks_promise(&self) -> bool {
        self.differences.iter().any(|(_, row)| row.is_none())
    }

    pub fn shows(&self, known: &str) -> bool {
        self.differences.iter().any(|(_, row)| *row == Some(known))
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "=== --seed {} --cases 1", self.case.seed)?;
        for (difference, row) in &self.differences {
            writeln!(formatter, "{difference:?}: {}", row.unwrap_or("UNEXPLAINED"))?;
        }
        write!(formatter, "{}", self.case)?;
        for Outcome { output, finished, harms } in [&self.kubectl, &self.bailiff] {
            write!(formatter, "finished: {finished}, harms: {harms:?}, from {output}")?;
        }
        Ok(())
    }
}

/// kubectl's outcome, and then Bailiff's.
async fn drain_twins(lab: &Lab, case: &Case) -> (Outcome, Outcome) {
    let (theirs, ours) = tokio::join!(Twin::build(lab, case, "kubectl"), Twin::build(lab, case, "bailiff"));
    assert_eq!(ours.layout(), theirs.layout(), "the twins of seed {} differ", case.seed);

    let (their_limit, our_limit) = (Cell::new(STUCK_AFTER), Cell::new(SURELY_STUCK_AFTER));
    let kubectl = async {
        let outcome = drain(&theirs, lab.kubectl(&theirs.command()), &their_limit).await;
        if !outcome.finished {
            our_limit.set(STUCK_AFTER);
        }
        outcome
    };
    let bailiff = drain(&ours, lab.bailiff(&ours.command()).args(["-o", "json"]), &our_limit);
    tokio::join!(kubectl, bailiff)
}

/// Interrupts the command at `limit`. `--timeout` would not do: it is for each node, and cannot be changed.
async fn drain(twin: &Twin<'_>, command: Invocation<'_>, limit: &Cell<Duration>) -> Outcome {
    let witness = twin.lab.witness_in(&twin.name).await;
    let mut run = command.timeout(SURELY_STUCK_AFTER + TIME_TO_STOP).spawn();
    let started = Instant::now();
    while run.is_running() && started.elapsed() < limit.get() {
        sleep(LOOK_INTERVAL).await;
    }
    run.interrupt();
    Outcome::observe(twin, &witness, run.wait().await).await
}
