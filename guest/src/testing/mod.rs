//! Builders for testing a policy with plain `cargo test`.
//!
//! A [`Scene`] is a request and some pods. Each pod brings what the host would look up for it. A policy
//! sees only the lookups that it asks for in its needs, which are all that it may rely on from the host.
//!
//! ```
//! use bailiff_guest::testing::{Scene, budget, pod, workload};
//!
//! let web = workload("ReplicaSet", "web").replicas(2);
//! let scene = Scene::drain()
//!     .options(|options| options.force = true)
//!     .pod(pod("web-1").owned_by(web.clone()).under(budget("web").healthy(2, 1)))
//!     .pod(pod("web-2").owned_by(web).unready());
//! ```
//!
//! A [`FleetScene`] is the same for [`selection`](crate::selection): a job and some nodes.

mod builders;
mod fleet;
mod scene;
mod tables;

pub use builders::{
    BudgetBuilder, NodeBuilder, PodBuilder, WorkloadBuilder, budget, node, object, pod, workload,
};
pub use fleet::{FleetScene, NodeCandidateBuilder};
pub use scene::{Scene, Verdicts};

use crate::objects::Timestamp;

/// The time in a scene unless it sets another: Wednesday 2026-01-14, 12:00 UTC.
pub const NOW: Timestamp = 1_768_392_000_000;
