//! Scenarios on a real control plane. Run them with `cargo xtask test [NAME]`.
//!
//! They share one binary, because linking each on its own would take longer than running it.

mod authoring;
mod budgets;
mod check;
mod delete;
mod differential;
mod direct;
mod drain;
mod embedder;
mod evict;
mod faults;
mod field;
mod handover;
mod interop;
mod lab;
mod parity;
mod plan;
mod policies;
mod real_nodes;
mod release;
mod replacements;
mod roll;
mod sandbox;
mod serve;
mod status;
mod sweep;
mod wait;
mod why;
