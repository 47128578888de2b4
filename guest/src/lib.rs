//! Write a policy for Bailiff, and unit-test it with no wasm and no cluster.
//!
//! A policy is a struct of its settings. It implements [`Policy`] and any of [`Eviction`], [`Deletion`],
//! [`Drain`], [`Sweep`] and [`Selection`], and names them once in [`export!`].
//!
//! ```
//! use bailiff_guest::eviction::{Decision, Verdict};
//! use bailiff_guest::testing::{Scene, pod};
//! use bailiff_guest::{Candidate, Eviction, Policy, Reason};
//!
//! #[derive(serde::Deserialize)]
//! struct Protect {
//!     label: String,
//! }
//!
//! impl Policy for Protect {
//!     const NAME: &str = "protect";
//! }
//!
//! impl Eviction for Protect {
//!     fn judge(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
//!         pod.meta.label(&self.label)?;
//!         Some(Verdict::hold(Reason::new("protected", format!("{pod} has the label {}", self.label))))
//!     }
//! }
//!
//! bailiff_guest::export!(Protect: Eviction);
//!
//! let scene = Scene::drain().pod(pod("db").label("busy", "true")).pod(pod("web"));
//! let verdicts = scene.judge(&Protect { label: "busy".into() });
//! assert_eq!(verdicts["db"].decision, Decision::Hold);
//! assert!(verdicts.get("web").is_none());
//! ```

mod batch;
#[doc(hidden)]
#[allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks, reason = "generated code")]
pub mod bindings;
pub mod deletion;
pub mod deployment;
pub mod drain;
pub mod eviction;
#[doc(hidden)]
pub mod export;
mod memo;
pub mod objects;
mod policy;
mod request;
mod scope;
pub mod selection;
pub mod sweep;
pub mod testing;
mod verdict;
pub mod wording;

pub use batch::{Batch, Candidate, Lookup, Peer, Workload};
pub use bindings::policy::exports::bailiff::policy::metadata::{Kind, Lookups, Needs, SettingsError};
pub use bindings::types::{Cascade, History, Operation, Options, Reason, Refusal, Request, Route};
pub use deletion::Deletion;
pub use drain::Drain;
pub use eviction::Eviction;
pub use policy::{Policy, log};
pub use scope::{Scope, Selector};
pub use selection::Selection;
pub use sweep::Sweep;
