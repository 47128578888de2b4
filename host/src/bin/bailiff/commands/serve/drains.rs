//! The flags that say which nodes are drained on request, how, and what follows.

use anyhow::Result;
use bailiff_host::{NodeCount, OnRequest, Pick};

use crate::commands::flags::Paging;
use crate::commands::maintenance::{MaintenanceFlags, until_without_replaced};
use crate::commands::nodes::{Manner, MaxNodes};
use crate::values;

// Without a pod to run, a node stays drained and the other flags of maintenance would do nothing.
#[derive(clap::Args)]
#[command(mut_arg("until", |arg| arg.requires("run_pod").value_parser(until_without_replaced())))]
#[command(mut_arg("return_timeout", |arg| arg.requires("run_pod")))]
#[command(mut_arg("soak", |arg| arg.requires("run_pod")))]
#[command(mut_arg("max_failures", |arg| arg.requires("run_pod")))]
pub struct DrainFlags {
    /// Only drain nodes that match this label selector
    #[arg(short = 'l', long, value_parser = values::selector)]
    selector: Option<String>,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    at_once: MaxNodes,
    /// How many nodes may be out of service at once, drained and failed ones included, such as 3 or 10%
    #[arg(long, value_name = "N|P%")]
    max_out_of_service: Option<NodeCount>,
    #[command(flatten)]
    maintenance: MaintenanceFlags,
}

impl DrainFlags {
    pub fn job(&self, only_reports: bool) -> Result<OnRequest> {
        let mut drain = self.manner.job(Pick::Selector(self.selector.clone().unwrap_or_default()))?;
        drain.max_nodes = self.at_once.max_nodes;
        let mut job = OnRequest::new(drain);
        job.max_out_of_service = self.max_out_of_service;
        job.maintenance = self.maintenance.has_pod().then(|| self.maintenance.job()).transpose()?;
        job.only_reports = only_reports;
        Ok(job)
    }

    pub fn paging(&self) -> &Paging {
        &self.manner.paging
    }
}
