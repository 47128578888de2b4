//! Drains Kubernetes nodes, and evicts and deletes pods, as sandboxed WebAssembly policies decide.
//!
//! ```no_run
//! # #[cfg(feature = "live")]
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use bailiff_host::{Cluster, Conclusion, Connection, Drain, Pick, Policies};
//!
//! let cluster = Cluster::connect(&Connection::default())?;
//! let mut drain = Drain::new(Pick::names(["node-1"]));
//! drain.ignore_daemonsets = true;
//!
//! let report = cluster.drain(drain, &Policies::standard()?).report().await?;
//! assert_eq!(report.conclusion, Conclusion::Done);
//! # Ok(()) }
//! ```
//!
//! The library prints nothing and installs no signal handler.
//!
//! # How it fits together
//!
//! ```text
//! cluster ──▶ live::feed ──▶ view ──▶ policy ──▶ guard ──▶ engine ──▶ live::executor ──▶ cluster
//!                                     (wasm)                 └──────▶ event
//! ```

#![cfg_attr(
    not(feature = "live"),
    allow(dead_code, unused_imports, reason = "only a driver runs the engine")
)]

mod chain;
pub mod check;
mod cores;
mod engine;
mod error;
mod evaluate;
mod event;
mod grant;
mod guard;
mod job;
mod kubernetes;
#[cfg(feature = "live")]
mod live;
mod manifests;
pub mod plan;
mod policy;
mod shipped;
#[cfg(test)]
mod simulator;
mod snapshot;
pub mod status;
mod view;
#[cfg(feature = "live")]
pub mod wait;
pub mod why;
mod wit;

#[cfg(feature = "live")]
pub use engine::review::Admission;
pub use error::Error;
pub use event::{
    Change, Conclusion, Event, Grace, NodeState, NodeStatus, Output, Reason, Report, RequestState,
    RequestStatus, RollProgress, State, Status, Subject,
};
pub use grant::{Grant, UnknownGrant};
pub use job::{
    AbortRoll, BadNodeCount, Cascade, Cordon, Delete, Drain, DryRun, Evict, Job, Maintenance, NodeCount,
    Objects, OnRequest, Pick, Proof, Review, Roll, Sweep, Uncordon, Via,
};
/// The version of kube whose types the API takes.
#[cfg(feature = "live")]
pub use kube;
#[cfg(feature = "live")]
pub use live::{
    Actions, Caller, Cluster, Connection, DrainedNode, Lease, NodeAction, OidcTokens, RequestRecord,
    Reviewer, Run, TokenStore,
};
pub use manifests::{Manifests, Origin};
pub use policy::{
    Ask, Cost, Decision, Difference, Evaluation, Fault, Interface, Limit, Policies, Policy, PolicyError,
    RecordedPolicy, Recorder, Recording, RecordingError, Replay, Sandbox, Verdict,
};
pub use snapshot::Snapshot;
