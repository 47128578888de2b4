//! Runs the simulator, which is one of the host's unit tests.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::cargo::{PACKAGES, cargo};
use crate::workspace::Workspace;

/// Plays this many cases.
pub fn run(workspace: &Workspace, cases: u64, seed: u64) -> Result<()> {
    let settings = [("BAILIFF_SIMULATOR_CASES", cases), ("BAILIFF_SIMULATOR_SEED", seed)];
    test(workspace, "simulator", &settings, "simulated ")
}

/// Rolls a fleet of this many nodes, and one of a tenth as many.
pub fn fleet(workspace: &Workspace, nodes: u64) -> Result<()> {
    test(workspace, "simulator::fleet", &[("BAILIFF_SIMULATOR_FLEET", nodes)], "rolled ")
}

/// Runs the tests whose name contains `name`. Their lines of figures begin with `prefix`.
fn test(workspace: &Workspace, name: &str, settings: &[(&str, u64)], prefix: &str) -> Result<()> {
    let output = cargo(workspace, "test --profile=release --lib")
        .args(PACKAGES)
        .args([name, "--", "--nocapture"])
        .envs(settings.iter().map(|(variable, value)| (variable, value.to_string())))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    let text = String::from_utf8_lossy(&output.stdout);
    // The test harness has more to say after the figures, which are to come last.
    let (mut figures, rest): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with(prefix));
    println!("{}", rest.join("\n"));
    ensure!(!figures.is_empty(), "the simulator did not run to its end");
    // Tests end in any order, and the line that counts the failures is to be the very last.
    figures.sort_by_key(|line| line.contains("failures"));
    let figures = figures.join("\n");
    ensure!(output.status.success(), "the simulator's tests failed: {figures}");
    println!("{figures}");
    Ok(())
}
