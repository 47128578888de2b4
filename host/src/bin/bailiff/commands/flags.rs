//! Flags that several commands have.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bailiff_host::Recorder;
use clap::ValueEnum;

use crate::values;

#[derive(clap::Args)]
pub struct Record {
    /// Keep every policy call's input and verdicts in this new file, for `bailiff policy replay`
    #[arg(long, value_name = "FILE", help_heading = "Policies")]
    record: Option<PathBuf>,
}

impl Record {
    pub fn open(&self) -> Result<Option<Recorder>> {
        let Some(path) = &self.record else { return Ok(None) };
        // Running a command again is how one goes on, and must not cost the first run's recording.
        let file = std::fs::File::create_new(path)
            .with_context(|| format!("cannot record to {}", path.display()))?;
        Ok(Some(Recorder::new(file)))
    }
}

#[derive(clap::Args)]
pub struct Timeout {
    /// Give up after this long, such as 5m; 0 means never
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    timeout: Option<Duration>,
}

impl Timeout {
    pub fn limit(&self) -> Option<Duration> {
        values::limit(self.timeout)
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct DryRun {
    /// Change nothing: `client` only reads, `server` also sends each write as a dry run
    #[arg(long, value_enum, value_name = "MODE", default_value = "none", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "client", hide_default_value = true)]
    dry_run: DryRunMode,
}

#[derive(Clone, Copy, ValueEnum)]
enum DryRunMode {
    #[value(alias = "false")]
    None,
    #[value(alias = "true")]
    Client,
    Server,
}

impl DryRun {
    pub fn mode(self) -> bailiff_host::DryRun {
        match self.dry_run {
            DryRunMode::None => bailiff_host::DryRun::None,
            DryRunMode::Client => bailiff_host::DryRun::Client,
            DryRunMode::Server => bailiff_host::DryRun::Server,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Via {
    /// Post an Eviction, as kubectl does
    #[default]
    Api,
    /// Reserve in each budget's status, then delete; handles pods under several budgets
    Direct,
}

impl From<Via> for bailiff_host::Via {
    fn from(via: Via) -> Self {
        match via {
            Via::Api => Self::Api,
            Via::Direct => Self::Direct,
        }
    }
}

/// Clap has seen to it that there is one or the other.
pub fn pick(names: &[String], selector: Option<&String>) -> bailiff_host::Pick {
    selector.map_or_else(
        || bailiff_host::Pick::names(names),
        |selector| bailiff_host::Pick::Selector(selector.clone()),
    )
}
