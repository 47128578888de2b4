//! `drain`, `cordon` and `uncordon`.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use bailiff_host::Pick;

use super::fail_on::FailOn;
use super::flags::{self, DryRun, Paging, Via};
use super::record::Record;
use crate::exit::Usage;
use crate::policies::EvictionPolicyFlags;
use crate::values;

#[derive(clap::Args)]
pub struct Nodes {
    /// The nodes, as NAME or node/NAME
    #[arg(value_name = "NODE", required_unless_present = "selector", value_parser = flags::node_name)]
    names: Vec<String>,
    /// Choose the nodes by label
    #[arg(short = 'l', long, conflicts_with = "names", value_parser = values::selector)]
    selector: Option<String>,
    #[command(flatten)]
    pub dry_run: DryRun,
}

impl Nodes {
    pub fn pick(&self) -> Pick {
        flags::pick(&self.names, self.selector.as_ref())
    }
}

const DRAIN_HELP: &str = "\
Examples:
  bailiff drain node-1 --ignore-daemonsets              As kubectl drain
  bailiff drain node-1 --ignore-daemonsets --handover   Start replacements first
  bailiff drain -l pool=old --ignore-daemonsets --max-nodes 3 --timeout 20m";

#[derive(clap::Args)]
#[command(after_help = format!("{DRAIN_HELP}\n\n{}", crate::exit::HELP))]
pub struct Drain {
    #[command(flatten)]
    pub nodes: Nodes,
    #[command(flatten)]
    pub manner: Manner,
    #[command(flatten)]
    max_nodes: MaxNodes,
    /// Also wait until the replacements of each node's pods are Ready
    #[arg(long)]
    wait_ready: bool,
    #[command(flatten)]
    pub fail_on: FailOn,
    #[command(flatten)]
    ending: Ending,
    #[command(flatten)]
    pub policies: EvictionPolicyFlags,
    #[command(flatten)]
    pub record: Record,
}

impl Drain {
    pub fn job(&self) -> Result<bailiff_host::Drain> {
        let mut job = self.manner.job(self.nodes.pick())?;
        self.ending.apply_to(&mut job);
        job.max_nodes = self.max_nodes.max_nodes;
        job.wait_ready = self.wait_ready;
        job.dry_run = self.nodes.dry_run.mode();
        Ok(job)
    }
}

#[derive(clap::Args)]
pub struct MaxNodes {
    /// How many nodes to drain at once
    #[arg(long, value_name = "N", default_value = "1")]
    pub max_nodes: NonZeroUsize,
}

// When a run is cut short, and what it leaves behind.
#[derive(clap::Args)]
pub struct Ending {
    /// End the whole run after this long. With --allow bypass-budget, pods that a budget holds are deleted
    /// in time to get their grace
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    deadline: Option<Duration>,
    /// Uncordon the nodes that were not drained, unless someone else had cordoned them
    #[arg(long)]
    uncordon_on_failure: bool,
}

impl Ending {
    pub fn apply_to(&self, job: &mut bailiff_host::Drain) {
        job.deadline = values::limit(self.deadline);
        job.uncordon_on_failure = self.uncordon_on_failure;
    }
}

// How each node is drained.
#[derive(clap::Args)]
pub struct Manner {
    /// Accept pods that have no controller, and so will not come back
    #[arg(long)]
    force: bool,
    /// Leave DaemonSet pods where they are
    #[arg(long)]
    ignore_daemonsets: bool,
    /// Accept the loss of emptyDir data
    #[arg(long)]
    delete_emptydir_data: bool,
    /// Seconds for each pod to stop; negative means its own, and 0 removes it at once
    #[arg(long, value_name = "SECONDS", default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i32,
    /// Give up on a node after this long, such as 10m; 0 means never
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    timeout: Option<Duration>,
    /// Only drain pods that match this label selector
    #[arg(long, value_name = "SELECTOR", value_parser = values::selector)]
    pod_selector: Option<String>,
    /// Delete pods without regard to their budgets
    #[arg(long)]
    disable_eviction: bool,
    /// Stop waiting for a pod this many seconds after its grace has run out; 0 means never
    #[arg(long, value_name = "SECONDS", default_value_t = 0, allow_negative_numbers = true)]
    skip_wait_for_delete_timeout: i32,
    #[command(flatten)]
    pub paging: Paging,

    /// How to evict: api posts Evictions, direct keeps the budgets itself
    #[arg(long, value_enum, default_value_t, value_name = "ROUTE")]
    via: Via,
    /// Also wait until the pods' volumes are detached
    #[arg(long)]
    wait_for_detach: bool,
    /// Take each node out of load balancers, and wait this long before evicting
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    load_balancer_hold: Option<Duration>,
}

impl Manner {
    pub fn job(&self, nodes: Pick) -> Result<bailiff_host::Drain> {
        if self.disable_eviction && self.via == Via::Direct {
            return Err(Usage(
                "--via direct keeps to budgets and --disable-eviction does not; choose one".to_owned(),
            )
            .into());
        }
        let mut job = bailiff_host::Drain::new(nodes);
        job.pod_selector.clone_from(&self.pod_selector);
        job.via = if self.disable_eviction { bailiff_host::Via::Delete } else { self.via.into() };
        job.force = self.force;
        job.ignore_daemonsets = self.ignore_daemonsets;
        job.delete_emptydir_data = self.delete_emptydir_data;
        job.grace_seconds = values::seconds(self.grace_period);
        job.skip_wait_seconds =
            values::seconds(self.skip_wait_for_delete_timeout).filter(|&seconds| seconds > 0);
        job.timeout = values::limit(self.timeout);
        job.wait_for_detach = self.wait_for_detach;
        job.load_balancer_hold = self.load_balancer_hold;
        Ok(job)
    }
}

const CORDON_HELP: &str = "\
Examples:
  bailiff cordon node-1
  bailiff cordon -l pool=old";

#[derive(clap::Args)]
#[command(after_help = CORDON_HELP)]
pub struct Cordon {
    #[command(flatten)]
    pub nodes: Nodes,
}

impl Cordon {
    pub fn job(&self) -> bailiff_host::Cordon {
        let mut job = bailiff_host::Cordon::new(self.nodes.pick());
        job.dry_run = self.nodes.dry_run.mode();
        job
    }
}

const UNCORDON_HELP: &str = "\
Examples:
  bailiff uncordon node-1
  bailiff uncordon node-1 --if-ours   Only if a Bailiff drain made the cordon";

#[derive(clap::Args)]
#[command(after_help = UNCORDON_HELP)]
pub struct Uncordon {
    #[command(flatten)]
    pub nodes: Nodes,
    /// Only undo a cordon that a Bailiff drain made
    #[arg(long)]
    if_ours: bool,
}

impl Uncordon {
    pub fn job(&self) -> bailiff_host::Uncordon {
        let mut job = bailiff_host::Uncordon::new(self.nodes.pick());
        job.if_ours = self.if_ours;
        job.dry_run = self.nodes.dry_run.mode();
        job
    }
}
