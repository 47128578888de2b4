//! `bailiff plan` on the snapshot of a very large cluster, and of one a tenth the size.

mod fleet;
mod node;
mod object;
mod pod;
mod snapshot;
mod workload;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bailiff_lab::{Value, bailiff_path};
use tempfile::TempDir;
use tokio::process::Command;

use self::fleet::{DRAINED_POOL, Fleet, PODS_PER_NODE};
use super::process;
use super::report::{Measure, Spread};
use super::stand_alone::{Findings, StandAlone};
use super::targets::verdict;

pub const BENCHMARK: StandAlone = StandAlone {
    name: "plan",
    title: "a plan for one node in fifty, from a JSON snapshot",
    target: "A plan for 100 of 5,000 nodes takes under 30 s and 1 GB, and about ten times what a tenth takes",
    run: |runs| Box::pin(run(runs)),
};

const NODES: usize = 5000;
const MAX_SECONDS: f64 = 30.0;
const MAX_MEBIBYTES: f64 = 1e9 / MEBIBYTE;
/// For ten times the size. Fixed costs can only make the ratio smaller.
const MAX_RATIO: f64 = 12.0;

const MEBIBYTE: f64 = 1024.0 * 1024.0;
const FILE: &str = "cluster.json";

/// One run of `bailiff plan`.
struct Sample {
    time: Duration,
    peak_kib: Option<u64>,
    verdict: String,
    evictions: usize,
}

/// Every run on one snapshot.
struct Row {
    fleet: Fleet,
    file_mebibytes: f64,
    samples: Vec<Sample>,
    seconds: Spread,
    mebibytes: Spread,
}

async fn run(runs: usize) -> Result<Findings> {
    let folder = TempDir::with_prefix("bailiff-bench-").context("cannot create a temporary folder")?;
    let small = measure(folder.path(), NODES / 10, runs).await?;
    let large = measure(folder.path(), NODES, runs).await?;
    let time_ratio = large.seconds.median / small.seconds.median;
    let memory_ratio = large.mebibytes.median / small.mebibytes.median;

    let size_ratio = large.file_mebibytes / small.file_mebibytes;
    let table = [
        "| Nodes | Pods | Drained | File | Runs | Time | Peak memory | Verdict | Evictions |".to_owned(),
        "|--:|--:|--:|--:|--:|--:|--:|---|--:|".to_owned(),
        small.show(),
        large.show(),
        format!("| Ratio | | | {size_ratio:.1}× | | {time_ratio:.1}× | {memory_ratio:.1}× | | |"),
    ];
    let under = |measure: Measure, value: f64, limit: f64| {
        verdict(value < limit, &format!("{} against {}", measure.show(value), measure.show(limit)))
    };
    let in_proportion = |what: &str, ratio: f64| {
        verdict(ratio <= MAX_RATIO, &format!("{ratio:.1} times the {what}, against {MAX_RATIO}"))
    };
    let verdicts = vec![
        // A plan that ends early is no measure of one that does not.
        verdict(small.is_whole() && large.is_whole(), "every plan finishes, with one eviction for each pod"),
        under(Measure::Seconds, large.seconds.median, MAX_SECONDS),
        under(Measure::Mebibytes, large.mebibytes.most, MAX_MEBIBYTES),
        in_proportion("time", time_ratio),
        in_proportion("memory", memory_ratio),
    ];
    Ok(Findings { table: table.join("\n"), verdicts })
}

async fn measure(folder: &Path, nodes: usize, runs: usize) -> Result<Row> {
    let (fleet, file) = (Fleet::new(nodes), folder.join(FILE));
    eprintln!("plan, {nodes} nodes: writing a snapshot in which {} pods have to go", fleet.pods_to_evict());
    snapshot::write(&fleet, &file).with_context(|| format!("cannot write {}", file.display()))?;
    // This fills the compile cache and the page cache.
    plan(folder).await.context("while warming up")?;

    let mut samples = Vec::new();
    for round in 1..=runs {
        let what = format!("plan, {nodes} nodes, run {round}");
        let sample = plan(folder).await.with_context(|| what.clone())?;
        eprintln!("{what}: {:.2?}, {}", sample.time, sample.verdict);
        samples.push(sample);
    }
    let seconds = samples.iter().map(|sample| sample.time.as_secs_f64());
    let mebibytes = samples.iter().filter_map(|sample| sample.peak_kib).map(|kib| kib as f64 / 1024.0);
    Ok(Row {
        fleet,
        file_mebibytes: fs::metadata(&file)?.len() as f64 / MEBIBYTE,
        seconds: Spread::of(seconds).context("there was no run")?,
        mebibytes: Spread::of(mebibytes).context("the peak memory could not be read")?,
        samples,
    })
}

async fn plan(folder: &Path) -> Result<Sample> {
    let args =
        format!("plan -l pool={DRAINED_POOL} --ignore-daemonsets --delete-emptydir-data -f {FILE} -o json");
    let mut command = Command::new(bailiff_path());
    command
        .args(args.split_whitespace())
        .current_dir(folder)
        .env_clear()
        .env("HOME", folder)
        .env("BAILIFF_CACHE_DIR", folder.join("cache"));
    let (output, time, peak_kib) = process::run_alone(command).await?;

    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let (Some(verdict), Some(timeline)) = (answer["verdict"].as_str(), answer["timeline"].as_array()) else {
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        bail!("`bailiff {args}` gave no plan ({}): {stdout:.2000}{stderr}", output.status);
    };
    let evictions = timeline.iter().filter(|entry| entry["action"] == "evict").count();
    Ok(Sample { time, peak_kib, verdict: verdict.to_owned(), evictions })
}

impl Row {
    fn is_whole(&self) -> bool {
        let pods = self.fleet.pods_to_evict();
        self.samples.iter().all(|sample| sample.verdict == "finishes" && sample.evictions == pods)
    }

    fn show(&self) -> String {
        let cells = [
            self.fleet.nodes.to_string(),
            (self.fleet.nodes * PODS_PER_NODE).to_string(),
            self.fleet.drained_nodes().to_string(),
            Measure::Mebibytes.show(self.file_mebibytes),
            self.samples.len().to_string(),
            self.seconds.show(Measure::Seconds),
            self.mebibytes.show(Measure::Mebibytes),
            self.samples[0].verdict.clone(),
            self.samples[0].evictions.to_string(),
        ];
        format!("| {} |", cells.join(" | "))
    }
}
