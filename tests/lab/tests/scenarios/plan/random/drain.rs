//! A real drain of a case, which may never end by itself.

use std::time::Duration;

use bailiff_lab::*;
use tokio::time::sleep;

use super::case::Case;
use super::stillness::{LOOK_INTERVAL, Stillness};

const LONGEST_DRAIN: Duration = secs(300);

/// How a real drain ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Finished,
    Refused,
    WaitedForEver,
}

/// Drains until the command ends or the cluster shows that it will not.
pub async fn drain(lab: &Lab, case: &Case, args: &str) -> (Ending, Output) {
    let mut run = lab.bailiff(&format!("drain {args} -o json")).timeout(LONGEST_DRAIN).spawn();
    // The cluster is also still while the command starts up.
    run.wait_for_line(r#""event""#).await;
    let mut stillness = Stillness::new();
    while run.is_running() {
        if stillness.is_for_good(&lab.pods_in(&case.namespace).await) {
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
    (ending, output)
}
