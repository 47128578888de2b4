//! The contract's types, generated from the WIT. They stay private, so that the library's API and the
//! contract can each change on their own.

mod decisions {
    wasmtime::component::bindgen!({
        inline: "
            package bailiff:host;
            world decisions {
                export bailiff:policy/eviction@0.1.0;
                export bailiff:policy/deletion@0.1.0;
                export bailiff:policy/drain@0.1.0;
                export bailiff:policy/sweep@0.1.0;
                export bailiff:policy/selection@0.1.0;
            }
        ",
        path: "wit",
        world: "bailiff:host/decisions",
        additional_derives: [PartialEq, Eq, serde::Serialize, serde::Deserialize],
    });
}

// Apart from the rest, because WIT flags cannot derive serde's traits.
mod identity {
    wasmtime::component::bindgen!({
        world: "policy",
        imports: { default: trappable },
        with: {
            "bailiff:policy/objects": super::decisions::bailiff::policy::objects,
            "bailiff:policy/types": super::decisions::bailiff::policy::types,
        },
    });
}

pub use decisions::bailiff::policy::objects::{
    Attachment, Budget, Controller, Meta, Node, Object, Pod, Taint, Termination, Toleration, Volume,
    VolumeClaim, VolumeSource,
};
pub use decisions::bailiff::policy::types::{
    Batch, Candidate, Cascade, Facts, History, Listing, Lookup, Operation, Options, Peer, Reason, Refusal,
    Request, Route, Workload,
};
pub use decisions::exports::bailiff::policy::{deletion, drain, eviction, selection, sweep};
pub use identity::bailiff::policy::log;
pub use identity::exports::bailiff::policy::metadata;

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const PACKAGE: &str = "bailiff:policy";

/// Wasmtime takes any patch version of this for any other.
pub const TRACK: &str = "0.1";

/// One of the things that a policy can decide. It displays as its name in the WIT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Interface {
    /// What does a drain do with this pod, and when is the node done?
    Drain,
    /// May this pod go?
    Eviction,
    /// With what grace, or by which steps, does this object go?
    Deletion,
    /// Is this pod left over?
    Sweep,
    /// Which node goes next, and which nodes need a drain?
    Selection,
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A time that a policy gave. One beyond the calendar is as good as never.
pub fn time(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds.max(0)).unwrap_or(Timestamp::MAX)
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Options {
    fn default() -> Self {
        Self {
            force: false,
            ignore_daemonsets: false,
            delete_emptydir_data: false,
            grace_seconds: None,
            skip_wait_seconds: None,
            wait_for_detach: false,
            load_balancer_hold_seconds: None,
            cascade: None,
            remove_finalizers: Vec::new(),
            terminated_threshold: None,
            max_grace_seconds: None,
            other: Vec::new(),
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for History {
    fn default() -> Self {
        Self { refusal: None, returns: 0, node_missing_since: None }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Facts {
    fn default() -> Self {
        Self {
            nodes: Vec::new(),
            budgets: Vec::new(),
            workloads: Vec::new(),
            autoscalers: Vec::new(),
            namespaces: Vec::new(),
            volume_claims: Vec::new(),
            peer_groups: Vec::new(),
            listings: Vec::new(),
        }
    }
}
