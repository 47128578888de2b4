//! Policies: loading them, showing them the view, calling them in the sandbox and combining what they say.

mod any_verdict;
mod cache;
mod combine;
mod compiler;
mod evaluation;
mod exports;
mod facts;
mod fleet;
mod gather;
mod instance;
mod job_policies;
mod limits;
mod loaded;
mod pod_batch;
#[cfg(feature = "precompiled")]
mod precompiled;
mod question;
mod recording;
mod replay;
mod rule;
mod sandbox;
mod set;
mod verdict;

#[cfg(test)]
pub(crate) use combine::Ruling;
pub(crate) use combine::{
    Attributed, DeletionRuling, DrainRuling, EvictionRuling, NodeRuling, SelectionRuling, SweepRuling,
};
pub use evaluation::Evaluation;
pub(crate) use facts::Fact;
pub(crate) use fleet::{Frame, Shown};
pub(crate) use gather::{Nodes, Sources};
pub(crate) use job_policies::JobPolicies;
pub use limits::Cost;
pub use loaded::Policy;
pub(crate) use pod_batch::PodBatch;
pub(crate) use question::{Judge, PickNodes, PlanNode, Prescribe, Select};
pub use recording::{RecordedPolicy, Recorder};
pub use replay::{Difference, Recording, RecordingError, Replay};
pub(crate) use rule::{NodePlan, Rule};
pub use sandbox::Sandbox;
pub use set::Policies;
pub use verdict::{Ask, Decision, Verdict};

pub(crate) use crate::error::Author;
pub use crate::error::{Fault, Limit, PolicyError};
pub use crate::wit::Interface;
