//! Kubernetes' own rules, once for the host. They read the contract's records, and know nothing of the view.

pub mod budget;
mod meta;
mod node;
mod pod;
pub mod quantity;
mod selector;

pub use pod::{DELETION_COST, TEMPLATE_HASH};
pub use selector::{Requirement, Selector, field_literal};
