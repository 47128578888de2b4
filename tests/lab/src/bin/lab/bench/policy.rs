//! The cost of a policy call, which the host's example `policy_cost` measures.

use anyhow::{Result, ensure};
use bailiff_lab::Lab;

use super::stand_alone::{Findings, StandAlone};
use super::{SETTLE, process};

pub const BENCHMARK: StandAlone = StandAlone {
    name: "policy",
    title: "a policy call in a fresh instance",
    target: "A policy call costs about 0.15 ms for one pod and 1.5 ms for 110, or less, and grows linearly",
    run: |_| Box::pin(run()),
};

/// The example's verdicts are the lines that it prints as list items.
async fn run() -> Result<Findings> {
    let lab = Lab::builder().without_controllers().start().await;
    tokio::time::sleep(SETTLE).await;
    let output = lab.example("policy_cost", "").timeout(process::TIMEOUT).await;
    ensure!(output.succeeded(), "{output}");
    let (verdicts, table): (Vec<_>, Vec<_>) =
        output.stdout.lines().map(str::to_owned).partition(|line| line.starts_with("- "));
    Ok(Findings { table: table.join("\n").trim_end().to_owned(), verdicts })
}
