//! Flags that several commands have.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bailiff_host::{Policies, Recorder};
use clap::ValueEnum;

use crate::connection::{Connected, Connection};
use crate::values;

#[derive(clap::Args)]
pub struct Record {
    /// Keep every policy call's input and verdicts in this new file, for `bailiff policy replay`
    #[arg(long, value_name = "FILE", help_heading = "Policies")]
    record: Option<PathBuf>,
}

impl Record {
    /// Makes the file, if one is asked for, and has the policies record into it.
    pub fn open(&self, policies: Policies) -> Result<(Policies, RecordFile)> {
        let Some(path) = &self.record else { return Ok((policies, RecordFile::default())) };
        // Running a command again is how one goes on, and must not cost the first run's recording.
        let file = std::fs::File::create_new(path)
            .with_context(|| format!("cannot record to {}", path.display()))?;
        let recorder = Recorder::new(file);
        Ok((policies.recorded_by(recorder.clone()), RecordFile(Some(recorder))))
    }
}

/// The file of `--record`, or by default none.
#[derive(Default)]
pub struct RecordFile(Option<Recorder>);

impl RecordFile {
    /// Fails if anything could not be written.
    pub fn close(self) -> Result<()> {
        self.0
            .iter()
            .try_for_each(Recorder::check)
            .context("the job has ended, but its recording is incomplete")
    }
}

#[derive(clap::Args)]
pub struct Paging {
    /// How many objects a list fetches at a time; 0 means all
    #[arg(long, value_name = "N", default_value_t = 500)]
    chunk_size: u32,
}

impl Paging {
    pub async fn connect(&self, connection: &Connection) -> Result<Connected> {
        let connected = connection.connect().await?;
        Ok(Connected { cluster: connected.cluster.page_size(self.chunk_size), ..connected })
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

/// `NAME` or `node/NAME`.
pub fn node_name(text: &str) -> Result<String, String> {
    values::name_of(["node", "nodes", "no"])(text)
}

/// Clap has seen to it that there is one or the other.
pub fn pick(names: &[String], selector: Option<&String>) -> bailiff_host::Pick {
    selector.map_or_else(
        || bailiff_host::Pick::names(names),
        |selector| bailiff_host::Pick::Selector(selector.clone()),
    )
}
