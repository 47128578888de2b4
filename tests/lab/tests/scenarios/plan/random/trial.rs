//! One case's plan, and then its real drain.

use std::fs;
use std::path::Path;

use bailiff_lab::*;
use jiff::Timestamp;

use super::case::Case;
use super::drain::{Ending, drain};
use super::report;
use crate::plan::{FINISHES, STICKS, plan_in};

/// How far off an estimate may be, as a share of the real time.
pub const TOLERANCE: f64 = 0.2;

pub struct Trial {
    pub seed: u64,
    pub verdict: String,
    pub ending: Ending,
    /// How far off the estimate was, as a share of the real time. Only for a drain that moved pods, and
    /// finished as foreseen.
    pub error: Option<f64>,
}

impl Trial {
    /// Reports whatever the plan got wrong, and leaves the lab empty.
    pub async fn run(lab: &Lab, case: &Case) -> Self {
        let Case { seed, args, .. } = case;
        let pods = case.set_up(lab).await;
        let snapshot = lab.bailiff("snapshot").await;
        snapshot.assert_success();
        let plan = plan_in(lab, args).await;
        let (ending, output) = drain(lab, case, args).await;
        let mut left = lab.pods_in(&case.namespace).await;
        left.retain(|pod| case.must_go(pod));
        assert!(ending != Ending::Finished || left.is_empty(), "{left:?} remain after {output}");
        case.clear(lab).await;

        let mut trial = Self { seed: *seed, verdict: plan.verdict().to_owned(), ending, error: None };
        let label = format!("--seed {seed} --cases 1");
        if !trial.agrees() {
            let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("forecast-{seed}.json"));
            fs::write(&file, &snapshot.stdout).expect("cannot save a snapshot");
            let text = lab.bailiff(&format!("plan {args} -f")).arg(&file).await;
            report(&format!("{label}: planned {}, but really {ending:?}\n{text}\n{output}", trial.verdict));
        } else if ending == Ending::Finished && pods.iter().any(|pod| case.must_go(pod)) {
            let (estimate, real) = (plan.seconds(), seconds_taken(&output));
            let error = (estimate - real).abs() / real;
            if error > TOLERANCE {
                report(&format!("{label}: estimated {estimate:.1} s, but took {real:.1} s"));
            }
            trial.error = Some(error);
        }
        trial
    }

    pub fn stuck(&self) -> bool {
        self.ending != Ending::Finished
    }

    pub fn agrees(&self) -> bool {
        self.verdict == if self.stuck() { STICKS } else { FINISHES }
    }
}

/// From a drain's first event to its last.
fn seconds_taken(output: &Output) -> f64 {
    let events = output.json_lines();
    let times: Vec<Timestamp> =
        events.iter().filter_map(|event| event["time"].as_str()?.parse().ok()).collect();
    let [first, .., last] = times[..] else { panic!("expected events with times from {output}") };
    last.duration_since(first).as_secs_f64()
}
