//! The benchmark: kubectl, Bailiff and the floor drain the same workloads.
//!
//! Every drain of pods gets a control plane of its own, set up in the same way. Each program first drains
//! an empty node there, so that kubectl's discovery cache is as warm as Bailiff's compile cache. The order
//! of contenders changes from run to run. Markdown goes to stdout, and progress to stderr.

mod contender;
mod floor;
mod plan;
mod policy;
mod process;
mod report;
mod roll;
mod stand_alone;
mod targets;
mod webhook;
mod workload;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, slice};

use anyhow::{Context, Result, ensure};
use bailiff_lab::{Lab, bailiff_path, millis, secs};
use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Args, ValueEnum};

use self::contender::{Caches, Contender, Sample};
use self::report::Results;
use self::stand_alone::{Findings, StandAlone};
use self::workload::{Stage, Workload};

/// They run after the drains, in this order.
const STAND_ALONE: &[StandAlone] =
    &[roll::BENCHMARK, policy::BENCHMARK, plan::BENCHMARK, webhook::BENCHMARK, webhook::replicas::BENCHMARK];

/// For the control plane to finish with the setting up, so that no contender pays for it.
const SETTLE: Duration = secs(3);
/// An empty node takes milliseconds, so it needs more samples than the others, and can afford them.
const EMPTY_NODES_PER_RUN: usize = 10;

#[derive(Args)]
pub struct Options {
    /// Only these workloads
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = workload_names())]
    workloads: Vec<String>,
    /// Only these contenders
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    contenders: Vec<Contender>,
    /// How often each contender runs each workload; ten times as often for an empty node
    #[arg(short, long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Also measure this binary, such as that of release 0.1, in plans and in drains by both routes
    #[arg(long, value_name = "FILE", value_parser = full_path)]
    beside: Option<PathBuf>,
    #[command(flatten)]
    plan: plan::PlanOptions,
}

fn workload_names() -> PossibleValuesParser {
    let drains = Workload::value_variants().iter().filter_map(Workload::to_possible_value);
    let others = STAND_ALONE.iter().map(|benchmark| PossibleValue::new(benchmark.name).help(benchmark.title));
    PossibleValuesParser::new(drains.chain(others))
}

/// Commands run in folders of their own.
fn full_path(file: &str) -> io::Result<PathBuf> {
    fs::canonicalize(file)
}

impl Options {
    fn includes(&self, workload: &str) -> bool {
        self.workloads.is_empty() || self.workloads.iter().any(|chosen| chosen == workload)
    }

    fn binary(&self, contender: Contender) -> PathBuf {
        self.beside.clone().filter(|_| contender.is_other()).unwrap_or_else(bailiff_path)
    }

    /// Who drains the workload in this round, in order.
    fn line_up(&self, workload: Workload, round: usize) -> Vec<Contender> {
        let is_chosen = |contender: Contender| {
            self.contenders.is_empty() || self.contenders.contains(&contender.chosen_as())
        };
        let mut line_up = Contender::ALL.to_vec();
        line_up.retain(|&contender| is_chosen(contender) && contender.takes_part_in(workload));
        line_up.retain(|contender| self.beside.is_some() || !contender.is_other());
        let first = round.checked_rem(line_up.len()).unwrap_or(0);
        line_up.rotate_left(first);
        line_up
    }
}

pub async fn run(options: &Options) -> Result<()> {
    println!("{}", report::preamble());
    // Each table is printed as it is ready, so that a later failure does not lose it.
    let print = |name: &str, title: &str, table: &str| println!("\n### `{name}`: {title}\n\n{table}");
    let mut results = Results::default();
    for &workload in Workload::value_variants().iter().filter(|workload| options.includes(&workload.name())) {
        measure(options, workload, &mut results).await?;
        print(&workload.name(), workload.title(), &results.table(workload));
    }

    let mut lines = targets::verdicts(&results);
    for benchmark in STAND_ALONE {
        if options.includes(benchmark.name) {
            let Findings { table, verdicts } = (benchmark.run)(options).await?;
            print(benchmark.name, benchmark.title, &table);
            lines.extend(targets::list(benchmark.target, verdicts, "see its table"));
        } else {
            lines.extend(targets::list(benchmark.target, Vec::new(), "not measured"));
        }
    }
    println!("\n### Targets\n\n{}", lines.join("\n"));
    Ok(())
}

async fn measure(options: &Options, workload: Workload, results: &mut Results) -> Result<()> {
    if workload.shape().pods() == 0 {
        return drain_empty_nodes(options, workload, results).await;
    }
    for round in 0..usize::from(options.runs) {
        for contender in options.line_up(workload, round) {
            let what = format!("{}, run {}, {}", workload.name(), round + 1, contender.title());
            let binary = options.binary(contender);
            let sample = drain_pods(workload, contender, &binary).await.with_context(|| what.clone())?;
            eprintln!("{what}: {:.2?}, {} requests", sample.time, sample.requests);
            results.add(workload, contender, sample);
        }
    }
    Ok(())
}

async fn drain_pods(workload: Workload, contender: Contender, binary: &Path) -> Result<Sample> {
    let Stage { lab, nodes, budgets } = workload.shape().set_up().await;
    warm_up(&lab, contender, binary).await?;
    let witness = if budgets.is_empty() { None } else { Some(lab.witness().await) };
    tokio::time::sleep(SETTLE).await;

    let mut sample = contender.drain(&lab, binary, &nodes, Caches::Warm).await?;

    // A time counts only if the job was done, and done within the budgets.
    for node in &nodes {
        let left = lab.pods_on(node).await;
        if contender == Contender::KubectlPerNode && !left.is_empty() {
            // One's replacements can land on a node as another is cordoning it. That only flatters kubectl.
            eprintln!("kubectl missed {left:?} on {node}");
        } else {
            ensure!(left.is_empty(), "{left:?} are still on {node}");
        }
    }
    if let Some(witness) = witness {
        let history = witness.history().await;
        for budget in budgets {
            let needed = budget["status"]["desiredHealthy"].as_u64().context("a budget was not counted")?;
            let fewest = history.min_ready(&format!("app={}", budget.name()));
            ensure!(fewest as u64 >= needed, "{budget:?} needs {needed} Ready pods and fell to {fewest}");
            sample.fewest_ready = Some(sample.fewest_ready.unwrap_or(fewest).min(fewest));
        }
    }
    Ok(sample)
}

/// An empty node leaves nothing behind, so all share a control plane. Each drain has a new node to cordon.
async fn drain_empty_nodes(options: &Options, workload: Workload, results: &mut Results) -> Result<()> {
    let caches = if workload == Workload::Cold { Caches::Cold } else { Caches::Warm };
    let lab = Lab::start().await;
    for contender in options.line_up(workload, 0) {
        warm_up(&lab, contender, &options.binary(contender)).await?;
    }
    tokio::time::sleep(SETTLE).await;
    let rounds = usize::from(options.runs) * EMPTY_NODES_PER_RUN;
    eprintln!("{}: {rounds} nodes each", workload.name());
    for round in 0..rounds {
        for contender in options.line_up(workload, round) {
            let node = new_node(&lab).await;
            tokio::time::sleep(millis(50)).await;
            let sample =
                contender.drain(&lab, &options.binary(contender), slice::from_ref(&node), caches).await?;
            results.add(workload, contender, sample);
        }
    }
    Ok(())
}

async fn warm_up(lab: &Lab, contender: Contender, binary: &Path) -> Result<()> {
    contender.drain(lab, binary, &[new_node(lab).await], Caches::Warm).await.context("while warming up")?;
    Ok(())
}

async fn new_node(lab: &Lab) -> String {
    let name = format!("empty-{:016x}", fastrand::u64(..));
    lab.add_nodes([&name]).await;
    name
}
