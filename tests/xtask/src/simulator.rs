//! Runs the simulator, which is one of the host's unit tests.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::cargo::{PACKAGES, cargo};
use crate::workspace::Workspace;

/// How the simulator's line of counts begins.
const COUNTS: &str = "simulated ";

pub fn run(workspace: &Workspace, cases: u64, seed: u64) -> Result<()> {
    let output = cargo(workspace, "test --profile=release --lib simulator")
        .args(PACKAGES)
        .args(["--", "--nocapture"])
        .env("BAILIFF_SIMULATOR_CASES", cases.to_string())
        .env("BAILIFF_SIMULATOR_SEED", seed.to_string())
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    let text = String::from_utf8_lossy(&output.stdout);
    // The test harness has more to say after the counts, which are to be the last line.
    let (counts, rest): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with(COUNTS));
    println!("{}", rest.join("\n"));
    let counts = counts.first().context("the simulator did not run to its end")?;
    ensure!(output.status.success(), "the simulator's tests failed: {counts}");
    println!("{counts}");
    Ok(())
}
