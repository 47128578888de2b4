//! Flags that several commands have.

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

use crate::connection::{Connected, Connection};
use crate::values;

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
