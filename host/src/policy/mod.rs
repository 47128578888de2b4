//! Policies: loading them, showing them the view, calling them in the sandbox and combining what they say.

mod cache;
mod combine;
mod error;
mod gather;
mod instance;
mod limits;
mod loaded;
mod question;
mod sandbox;
mod set;
mod shipped;

pub(crate) use combine::{DeletionRuling, DrainRuling, EvictionRuling, Said, SweepRuling};
pub use error::{Fault, PolicyError};
pub(crate) use gather::{Dossier, Inquiry, Nodes};
pub use limits::Limit;
pub use loaded::Policy;
pub use sandbox::Sandbox;
pub(crate) use set::NodePlan;
pub use set::Policies;
