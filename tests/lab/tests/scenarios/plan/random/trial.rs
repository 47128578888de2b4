//! One case's plan, and then its real drain.

use std::fs;
use std::path::Path;
use std::time::Duration;

use bailiff_lab::*;
use jiff::Timestamp;
use tokio::time::sleep;

use super::case::{Case, clear};
use super::report;
use super::stillness::{LOOK_INTERVAL, Stillness};
use crate::plan::{FINISHES, STICKS, plan_in};

/// A drain that has not ended when the cluster has been still for this long never will.
const STUCK_AFTER: Duration = secs(4);
/// The same while a pod has no node. The scheduler backs off for up to 10 s before it tries one again.
const STUCK_WITH_PENDING_PODS_AFTER: Duration = secs(11);
const LONGEST_DRAIN: Duration = secs(300);

/// How far off an estimate may be, as a share of the real time.
pub const TOLERANCE: f64 = 0.2;

/// How a real drain ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Finished,
    Refused,
    WaitedForEver,
}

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
        let (ending, output) = drain(lab, case).await;
        clear(lab).await;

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

/// Drains until the command ends or the cluster shows that it will not.
async fn drain(lab: &Lab, case: &Case) -> (Ending, Output) {
    let mut run = lab.bailiff(&format!("drain {} -o json", case.args)).timeout(LONGEST_DRAIN).spawn();
    // The cluster is also still while the command starts up.
    run.wait_for_line(r#""event""#).await;
    let mut stillness = Stillness::new();
    while run.is_running() {
        let pods = lab.list(Kind::POD, "").await;
        let has_pending = pods.iter().any(|pod| pod.node().is_empty());
        let patience = if has_pending { STUCK_WITH_PENDING_PODS_AFTER } else { STUCK_AFTER };
        if stillness.after_seeing(&pods) >= patience {
            run.interrupt();
            break;
        }
        let output = run.output();
        assert!(output.elapsed < LONGEST_DRAIN, "the pods of seed {} never rest under {output}", case.seed);
        sleep(LOOK_INTERVAL).await;
    }
    let output = run.wait().await;
    let ending = match output.code() {
        Some(0) => Ending::Finished,
        Some(3) => Ending::Refused,
        Some(130) => Ending::WaitedForEver,
        _ => panic!("the drain of seed {} failed: {output}", case.seed),
    };
    let mut left = lab.list(Kind::POD, "").await;
    left.retain(|pod| case.must_go(pod));
    assert!(ending != Ending::Finished || left.is_empty(), "{left:?} remain after {output}");
    (ending, output)
}

/// From a drain's first event to its last.
fn seconds_taken(output: &Output) -> f64 {
    let events = output.json_lines();
    let times: Vec<Timestamp> =
        events.iter().filter_map(|event| event["time"].as_str()?.parse().ok()).collect();
    let [first, .., last] = times[..] else { panic!("expected events with times from {output}") };
    last.duration_since(first).as_secs_f64()
}
