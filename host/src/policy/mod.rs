//! Policies: loading them, showing them the view, calling them in the sandbox and combining what they say.

mod cache;
mod combine;
mod error;
mod facts;
mod gather;
mod instance;
mod job_policies;
mod limits;
mod loaded;
mod pod_batch;
mod question;
mod recording;
mod rule;
mod sandbox;
mod set;
mod shipped;
mod stated;
mod verdict;

pub(crate) use combine::{Attributed, DeletionRuling, DrainRuling, EvictionRuling, NodeRuling, SweepRuling};
pub(crate) use error::Author;
pub use error::{Fault, PolicyError};
pub(crate) use facts::Fact;
pub(crate) use gather::{Nodes, Sources};
pub(crate) use job_policies::JobPolicies;
pub use limits::{Cost, Limit};
pub use loaded::Policy;
pub(crate) use pod_batch::PodBatch;
pub(crate) use question::{Judge, PlanNode, Prescribe, Select};
pub use recording::{Difference, RecordedPolicy, Recorder, Recording, RecordingError, Replay};
pub(crate) use rule::{NodePlan, Rule};
pub use sandbox::Sandbox;
pub use set::Policies;
pub use verdict::{Decision, Interface, Verdict};
