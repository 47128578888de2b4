//! The jobs that take nodes through maintenance: a roll, and drains on request.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Drain, DryRun, Pick};

/// Takes each node through its drain, an action and back into service, a few at a time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Roll {
    /// The nodes, and how each is drained. Its `max_nodes` is not read, and it may have no `dry_run`:
    /// [`Policies::plan_roll`](crate::Policies::plan_roll) forecasts a roll.
    pub drain: Drain,
    /// A node that has finished a roll of this name is not done again. With none, the job goes on with an unnamed
    /// roll that is unfinished, or else starts anew.
    pub name: Option<String>,
    /// How many nodes may be out of service at once, those that have failed included. None means one at a time,
    /// beside those that have failed.
    pub max_nodes: Option<NodeCount>,
    /// What follows each drain.
    pub maintenance: Maintenance,
}

impl Roll {
    /// A roll of one node at a time, which stops at the first failure.
    pub fn new(nodes: Pick, until: Proof) -> Self {
        Self { drain: Drain::new(nodes), name: None, max_nodes: None, maintenance: Maintenance::new(until) }
    }
}

/// What happens to a node between its drain and its uncordon.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Maintenance {
    /// A Pod manifest. A pod made from it is run on each node, as its action. It goes to `default` unless it names
    /// a namespace.
    pub pod: Option<serde_json::Value>,
    /// What shows that the action has had its effect.
    pub until: Proof,
    /// How long a node may take to give its proof and be healthy. The pods that it displaced then get as long.
    pub return_timeout: Duration,
    /// How long a node must stay healthy before it is uncordoned.
    pub soak: Duration,
    /// No more nodes are started once more than this many have failed.
    pub max_failures: usize,
}

impl Maintenance {
    /// With no pod and no soak. A node gets 15 minutes, and none may fail.
    pub fn new(until: Proof) -> Self {
        let return_timeout = Duration::from_secs(15 * 60);
        Self { pod: None, until, return_timeout, soak: Duration::ZERO, max_failures: 0 }
    }
}

/// What shows that a node's action has had its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Proof {
    /// The node has a new boot ID, however the action ended.
    Rebooted,
    /// The node is gone and a new one of the selection is Ready, however the action ended.
    Replaced,
    /// The action has succeeded.
    Exit,
}

/// A number of nodes. It parses from, and displays as, `3` or `25%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeCount {
    /// This many.
    Nodes(NonZeroUsize),
    /// This share of the selection, rounded down, but at least one node.
    Percent(u8),
}

impl NodeCount {
    pub(crate) fn of(self, selection: usize) -> usize {
        match self {
            Self::Nodes(nodes) => nodes.get(),
            Self::Percent(percent) => (selection * usize::from(percent) / 100).max(1),
        }
    }
}

/// The text is not a number of nodes.
#[derive(Debug, thiserror::Error)]
#[error("it must be a whole number from 1 up, or a percentage from 1% to 100%")]
#[non_exhaustive]
pub struct BadNodeCount;

impl FromStr for NodeCount {
    type Err = BadNodeCount;

    fn from_str(text: &str) -> Result<Self, BadNodeCount> {
        let count = match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|it| (1..=100).contains(it)).map(Self::Percent),
            None => text.parse().ok().map(Self::Nodes),
        };
        count.ok_or(BadNodeCount)
    }
}

impl fmt::Display for NodeCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes(nodes) => write!(f, "{nodes}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// Takes a roll's taints, marks and cordons away. A node that is not healthy keeps its cordon, and ends the job as
/// [`Blocked`](crate::Conclusion::Blocked). Nodes that have finished the roll stay finished.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AbortRoll {
    /// The nodes.
    pub nodes: Pick,
    /// The roll's name. None means any roll.
    pub name: Option<String>,
    /// Whether anything really changes.
    pub dry_run: DryRun,
}

impl AbortRoll {
    /// Aborts any roll of these nodes.
    pub fn new(nodes: Pick) -> Self {
        Self { nodes, name: None, dry_run: DryRun::None }
    }
}

/// Drains each node that the annotation `bailiff/drain` or a policy asks for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OnRequest {
    /// The nodes that may be drained, and how. Its `max_nodes` counts those that are being worked on.
    pub drain: Drain,
    /// How many nodes may be out of service at once, drained and failed ones included. None means any number.
    pub max_out_of_service: Option<NodeCount>,
    /// What follows each drain. With none, a node stays drained until its request is taken back.
    pub maintenance: Option<Maintenance>,
    /// Only report the drains that policies ask for.
    pub only_reports: bool,
}

impl OnRequest {
    /// Drains that end with the node cordoned.
    pub fn new(drain: Drain) -> Self {
        Self { drain, max_out_of_service: None, maintenance: None, only_reports: false }
    }
}
