//! Benchmarks of anything but a drain, which measure, report and judge for themselves.

use anyhow::Result;
use futures::future::LocalBoxFuture;

use super::Options;

pub struct StandAlone {
    /// What `--workloads` calls it.
    pub name: &'static str,
    pub title: &'static str,
    /// What its verdicts are about.
    pub target: &'static str,
    pub run: fn(&Options) -> LocalBoxFuture<'_, Result<Findings>>,
}

pub struct Findings {
    /// Markdown.
    pub table: String,
    /// Items of a Markdown list, as [`verdict`](super::targets::verdict) makes them.
    pub verdicts: Vec<String>,
}
