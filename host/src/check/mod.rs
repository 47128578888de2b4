//! Whether every node can be drained, and the least that mends what stands in the way. See
//! [`Policies::check_drains`].

mod answer;
mod codes;

pub use answer::{Audit, Edit, Finding, Fix, NodeCounts, Undecided};
pub use codes::{CODES, Code, Severity};

use crate::plan::Assumption;
use crate::{Drain, Pick};

/// The annotation that accepts findings, as `CODE[,CODE]: REASON`, on a workload, its pod template or a budget.
pub const ACCEPT: &str = "bailiff/accept";

/// Plays a drain of each node in turn, each from the cluster as it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// The nodes, and how each is drained. It always leaves DaemonSet pods, and accepts the loss of `emptyDir`
    /// data and of pods with no controller.
    pub drain: Drain,
    /// The unknowns that are taken to go well, beside eviction webhooks.
    pub assume: Vec<Assumption>,
}

impl Check {
    /// A check of these nodes. The empty selector picks all.
    pub fn new(nodes: Pick) -> Self {
        Self { drain: Drain::new(nodes), assume: Vec::new() }
    }
}
