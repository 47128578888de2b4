//! `bailiff plan` and `bailiff check` on generated snapshots: each shape of cluster, and one a tenth its size.

mod fleet;
mod node;
mod object;
mod pod;
mod sample;
mod shape;
mod snapshot;
mod workload;

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use bailiff_lab::bailiff_path;
use clap::{Args, ValueEnum};
use tempfile::TempDir;

use self::sample::{Cost, Sample};
use self::shape::Shape;
use self::snapshot::Snapshots;
use super::report::Measure;
use super::stand_alone::{Findings, StandAlone};
use super::targets::verdict;

pub const BENCHMARK: StandAlone = StandAlone {
    name: "plan",
    title: "plans and checks from JSON snapshots, in each shape at two sizes",
    target: "Ten times the size takes at most fifteen times as long, a plan for 100 of 5,000 nodes takes half of \
             0.1's time and memory, and a check of all of them three times that plan",
    run: |options| Box::pin(run(&options.plan, options.beside.as_deref(), options.runs.into())),
};

/// For ten times the size.
const MAX_RATIO: f64 = 15.0;
/// Of the other binary's time and memory.
const MAX_SHARE: f64 = 0.5;
const MAX_PLANS_TO_A_CHECK: f64 = 3.0;

#[derive(Args)]
pub struct PlanOptions {
    /// For the workload plan: only these shapes
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    shapes: Vec<Shape>,
    /// For the workload plan: write the snapshots into this folder, and leave them there
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

/// One binary on one shape.
struct Row {
    shape: Shape,
    /// Whether the binary is the one of `--beside`.
    is_other: bool,
    small: Cost,
    large: Cost,
}

async fn run(options: &PlanOptions, beside: Option<&Path>, runs: usize) -> Result<Findings> {
    let scratch = TempDir::with_prefix("bailiff-bench-").context("cannot create a temporary folder")?;
    let mut snapshots = Snapshots::create(options.keep.as_deref().unwrap_or(scratch.path()))?;
    let mut binaries = vec![path::absolute(bailiff_path())?];
    binaries.extend(beside.map(Path::to_path_buf));

    let (mut rows, mut verdicts) = (Vec::new(), Vec::new());
    let is_chosen = |shape: &&Shape| options.shapes.is_empty() || options.shapes.contains(shape);
    for &shape in Shape::value_variants().iter().filter(is_chosen) {
        // Release 0.1 has no check.
        let binaries = if shape == Shape::Check { &binaries[..1] } else { &binaries[..] };
        match measure(shape, binaries, &mut snapshots, runs).await {
            Ok(measured) => rows.extend(measured),
            Err(error) => verdicts.push(verdict(false, &format!("`{}`: {error:#}", shape.name()))),
        }
    }
    verdicts.extend(judge(&rows));
    let head = [
        "| Shape | Size | Binary | Time at a tenth | Time | Ratio | Peak memory at a tenth | Peak memory |",
        "|---|--:|---|--:|--:|--:|--:|--:|",
    ];
    let table: Vec<_> = head.into_iter().map(str::to_owned).chain(rows.iter().map(Row::show)).collect();
    Ok(Findings { table: table.join("\n"), verdicts })
}

/// A row for each binary.
async fn measure(
    shape: Shape,
    binaries: &[PathBuf],
    snapshots: &mut Snapshots,
    runs: usize,
) -> Result<Vec<Row>> {
    let (size, _) = shape.size();
    // A first run fills the compile cache.
    let small = measure_at(shape, size / 10, binaries, snapshots, 1, runs).await?;
    let large = measure_at(shape, size, binaries, snapshots, 0, runs).await?;
    let pairs = small.into_iter().zip(large).enumerate();
    Ok(pairs.map(|(place, (small, large))| Row { shape, is_other: place > 0, small, large }).collect())
}

/// The binaries take turns, so that a busy spell of the machine costs them alike.
async fn measure_at(
    shape: Shape,
    size: usize,
    binaries: &[PathBuf],
    snapshots: &mut Snapshots,
    warm_ups: usize,
    runs: usize,
) -> Result<Vec<Cost>> {
    let fleet = shape.fleet(size);
    snapshots.write_once(&shape.file(size), &fleet)?;
    let mut samples: Vec<Vec<Sample>> = binaries.iter().map(|_| Vec::new()).collect();
    for _ in 0..warm_ups + runs {
        for (binary, samples) in binaries.iter().zip(&mut samples) {
            let sample = Sample::take(binary, &snapshots.folder, shape, size, &fleet).await;
            let sample = sample.with_context(|| format!("{}, at {size}", binary.display()))?;
            eprintln!("{} {}: {:.2?}", binary.display(), shape.arguments(size), sample.time);
            samples.push(sample);
        }
    }
    samples.iter().map(|samples| Cost::of(&samples[warm_ups..])).collect()
}

fn judge(rows: &[Row]) -> Vec<String> {
    let at_most = |shape: Shape, ratio: f64, of: &str, limit: f64| {
        verdict(ratio <= limit, &format!("`{}`: {ratio:.2} times {of}, against {limit}", shape.name()))
    };
    let large = |shape: Shape, is_other: bool| {
        rows.iter().find(|row| row.shape == shape && row.is_other == is_other).map(|row| &row.large)
    };
    let own = rows.iter().filter(|row| !row.is_other);
    let mut verdicts: Vec<_> =
        own.map(|row| at_most(row.shape, row.ratio(), "the time at a tenth", MAX_RATIO)).collect();
    let Some(plan) = large(Shape::Cluster, false) else { return verdicts };
    if let Some(other) = large(Shape::Cluster, true) {
        let time = plan.seconds.median / other.seconds.median;
        let memory = plan.mebibytes.median / other.mebibytes.median;
        verdicts.push(at_most(Shape::Cluster, time, "the other binary's time", MAX_SHARE));
        verdicts.push(at_most(Shape::Cluster, memory, "the other binary's memory", MAX_SHARE));
    }
    if let Some(check) = large(Shape::Check, false) {
        let plans = check.seconds.median / plan.seconds.median;
        verdicts.push(at_most(Shape::Check, plans, "the time of one plan", MAX_PLANS_TO_A_CHECK));
    }
    verdicts
}

impl Row {
    fn ratio(&self) -> f64 {
        self.large.seconds.median / self.small.seconds.median
    }

    fn show(&self) -> String {
        let (size, unit) = self.shape.size();
        let cells = [
            format!("`{}`", self.shape.name()),
            format!("{size} {unit}"),
            if self.is_other { "The other" } else { "This one" }.to_owned(),
            self.small.seconds.show(Measure::Seconds),
            self.large.seconds.show(Measure::Seconds),
            format!("{:.1}×", self.ratio()),
            self.small.mebibytes.show(Measure::Mebibytes),
            self.large.mebibytes.show(Measure::Mebibytes),
        ];
        format!("| {} |", cells.join(" | "))
    }
}
