//! Runs a binary on a snapshot.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bailiff_lab::Value;
use tokio::process::Command;

use super::super::process;
use super::super::report::Spread;
use super::fleet::Fleet;
use super::shape::Shape;

/// One run.
pub struct Sample {
    pub time: Duration,
    peak_kib: Option<u64>,
}

impl Sample {
    /// `folder` holds the snapshot of `fleet`. A run that ends early is no measure, and so is an error.
    pub async fn take(
        binary: &Path,
        folder: &Path,
        shape: Shape,
        size: usize,
        fleet: &Fleet,
    ) -> Result<Self> {
        let arguments = shape.arguments(size);
        let mut command = Command::new(binary);
        command
            .args(arguments.split_whitespace())
            .current_dir(folder)
            .env_clear()
            .env("HOME", folder)
            .env("BAILIFF_CACHE_DIR", folder.join("cache"));
        let (output, time, peak_kib) = process::run_alone(command).await?;

        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let timeline = answer["timeline"].as_array().into_iter().flatten();
        let (evictions, pods) =
            (timeline.filter(|it| it["action"] == "evict").count(), fleet.pods_to_evict());
        let is_whole = match shape {
            Shape::Check => answer["findings"].is_array(),
            _ => answer["verdict"] == "finishes" && evictions == pods,
        };
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(
            is_whole,
            "`bailiff {arguments}` did not go through ({}): {stdout:.500}{stderr}",
            output.status
        );
        Ok(Self { time, peak_kib })
    }
}

/// Every run of one binary on one snapshot.
pub struct Cost {
    pub seconds: Spread,
    pub mebibytes: Spread,
}

impl Cost {
    pub fn of(samples: &[Sample]) -> Result<Self> {
        let seconds = samples.iter().map(|sample| sample.time.as_secs_f64());
        let mebibytes = samples.iter().filter_map(|sample| sample.peak_kib).map(|kib| kib as f64 / 1024.0);
        Ok(Self {
            seconds: Spread::of(seconds).context("there was no run")?,
            mebibytes: Spread::of(mebibytes).context("the peak memory could not be read")?,
        })
    }
}
