//! `evict` and `sweep`.

use std::time::Duration;

use super::flags::{self, DryRun, Timeout, Via};
use super::record::Record;
use crate::policies::{EvictionPolicyFlags, PolicyFlags};
use crate::values;

const EVICT_HELP: &str = "\
Examples:
  bailiff evict web-0 -n shop
  bailiff evict -n shop -l app=search --timeout 5m";

#[derive(clap::Args)]
#[command(after_help = format!("{EVICT_HELP}\n\n{}", crate::exit::HELP))]
pub struct Evict {
    /// The pods, as NAME or pod/NAME
    #[arg(value_name = "POD", required_unless_present = "selector", value_parser = values::name_of(["pod", "pods", "po"]))]
    names: Vec<String>,
    /// Choose the pods by label
    #[arg(short = 'l', long, conflicts_with = "names", value_parser = values::selector)]
    selector: Option<String>,
    /// How to evict: api posts Evictions, direct keeps the budgets itself
    #[arg(long, value_enum, default_value_t, value_name = "ROUTE")]
    via: Via,
    /// Seconds for each pod to stop; negative means its own, and 0 needs --allow force-delete
    #[arg(long, value_name = "SECONDS", default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i32,
    #[command(flatten)]
    timeout: Timeout,
    /// Wait for budgets, and for the pods to go; with --wait=false each pod gets one attempt
    #[arg(long, default_value_t = true)]
    wait: bool,
    #[command(flatten)]
    pub dry_run: DryRun,
    #[command(flatten)]
    pub policies: EvictionPolicyFlags,
    #[command(flatten)]
    pub record: Record,
}

impl Evict {
    pub fn job(&self, namespace: &str) -> bailiff_host::Evict {
        let mut job = bailiff_host::Evict::new(namespace, flags::pick(&self.names, self.selector.as_ref()));
        job.via = self.via.into();
        job.grace_seconds = values::seconds(self.grace_period);
        job.timeout = self.timeout.limit();
        job.wait = self.wait;
        job.dry_run = self.dry_run.mode();
        job
    }
}

#[derive(clap::Args)]
pub struct Threshold {
    /// How many finished pods to keep; 0 or less keeps them all, as in kube-controller-manager
    #[arg(long, value_name = "N", default_value_t = bailiff_host::Sweep::DEFAULT_THRESHOLD as i32, allow_negative_numbers = true)]
    terminated_threshold: i32,
}

impl Threshold {
    pub fn kept(&self) -> Option<u32> {
        u32::try_from(self.terminated_threshold).ok().filter(|&kept| kept > 0)
    }
}

const SWEEP_HELP: &str = "\
Examples:
  bailiff sweep --dry-run                    Show what would be removed
  bailiff sweep --terminated-threshold 100   Keep only 100 finished pods

It covers every namespace, unless one is given with -n.";

#[derive(clap::Args)]
#[command(after_help = SWEEP_HELP)]
pub struct Sweep {
    #[command(flatten)]
    threshold: Threshold,
    /// Only the pods of this node
    #[arg(long, value_parser = flags::node_name)]
    node: Option<String>,
    /// If the node is not Ready, force out terminating pods after at most this long; needs --allow force-delete
    #[arg(long, value_name = "DURATION", requires = "node", value_parser = values::duration)]
    max_grace: Option<Duration>,
    #[command(flatten)]
    timeout: Timeout,
    #[command(flatten)]
    pub dry_run: DryRun,
    #[command(flatten)]
    pub policies: PolicyFlags,
    #[command(flatten)]
    pub record: Record,
}

impl Sweep {
    pub fn job(&self, namespace: Option<&str>) -> bailiff_host::Sweep {
        let mut job = bailiff_host::Sweep::default();
        job.namespace = namespace.map(str::to_owned);
        job.node.clone_from(&self.node);
        job.terminated_threshold = self.threshold.kept();
        job.max_grace = self.max_grace;
        job.timeout = self.timeout.limit();
        job.dry_run = self.dry_run.mode();
        job
    }
}
