//! Scenarios on a real control plane. Run them with `cargo xtask test [NAME]`.
//!
//! They share one binary, because linking each on its own would take longer than running it.

mod lab;
