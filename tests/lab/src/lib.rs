//! A real Kubernetes control plane on loopback, in which only the kubelet is played, unless a scenario
//! [boots](Lab::boot) a real one.
//!
//! Each scenario starts its own [`Lab`], which takes a few seconds. Everything here panics with an
//! explanation instead of returning an error, and every wait has a deadline.
//!
//! ```no_run
//! use bailiff_lab::*;
//!
//! # async fn scenario() {
//! let lab = Lab::start().await;
//! lab.add_nodes(["a", "b"]).await;
//! lab.deploy(deployment("web", 3).on("a")).await;
//! lab.protect(budget("web").max_unavailable(1)).await;
//! let witness = lab.witness().await;
//!
//! lab.bailiff("drain a").await.assert_success();
//!
//! assert!(lab.pods_on("a").await.is_empty());
//! assert_eq!(witness.history().await.min_ready("app=web"), 2);
//! # }
//! ```

mod api;
mod audit;
mod cluster;
mod command;
mod control_plane;
mod dice;
mod environment;
mod kubelet;
mod lab;
mod machine;
mod manifest;
mod object;
mod power;
mod process;
mod proxy;
mod serve;
mod server;
mod stand_ins;
mod task;
mod tls;
mod users;
mod wait;
mod webhook;
mod witness;

pub use http::Method;
pub use serde_json::{Value, json};

pub use crate::api::Kind;
pub use crate::audit::AuditEntry;
pub use crate::command::{Invocation, Output, Running};
pub use crate::dice::Dice;
pub use crate::environment::{bailiff_path, guest, helm_path, image_path, kubectl_path, seeds};
pub use crate::lab::{Lab, LabBuilder};
pub use crate::machine::{Boot, Machine};
pub use crate::manifest::{
    Budget, Node, Workload, budget, daemon_set, deployment, job, namespace, node, pod, priority_class,
    replica_set, stateful_set,
};
pub use crate::object::Object;
pub use crate::proxy::{Fault, ProxiedRequest, Proxy};
pub use crate::serve::{Answer, Connection, Endpoint, Reply, Serving, Volume, admission_review};
pub use crate::stand_ins::{Aftermath, Comeback, Datacenter, Migration, StandIn};
pub use crate::tls::Identity;
pub use crate::users::User;
pub use crate::wait::{millis, secs, wait_for, wait_until};
pub use crate::webhook::{Admission, Webhook};
pub use crate::witness::{History, NodeSighting, Sighting, Witness};
