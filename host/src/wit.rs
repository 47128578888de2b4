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
pub use decisions::exports::bailiff::policy::{deletion, drain, eviction, sweep};
pub use identity::bailiff::policy::log;
pub use identity::exports::bailiff::policy::metadata;

use jiff::Timestamp;

pub const PACKAGE: &str = "bailiff:policy";

/// Wasmtime takes any patch version of this for any other.
pub const TRACK: &str = "0.1";

/// A time that a policy gave. One beyond the calendar is as good as never.
pub fn time(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds.max(0)).unwrap_or(Timestamp::MAX)
}

impl Meta {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn controller_uid(&self) -> Option<&str> {
        self.controller.as_ref().map(|controller| controller.uid.as_str())
    }
}

impl std::fmt::Display for Meta {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

impl Pod {
    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    pub fn is_terminating(&self) -> bool {
        self.meta.termination.is_some()
    }

    pub fn is_active(&self) -> bool {
        !self.is_finished() && !self.is_terminating()
    }

    pub fn is_healthy(&self) -> bool {
        self.ready_since.is_some() && !self.is_terminating()
    }

    /// The name of each volume that is a claim, and the claim's.
    pub fn claims(&self) -> impl Iterator<Item = (&str, &str)> {
        self.volumes.iter().filter_map(|volume| match &volume.source {
            VolumeSource::Claim(claim) => Some((volume.name.as_str(), claim.as_str())),
            _ => None,
        })
    }

    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        let number = |text: &str| text.parse::<i64>().ok();
        self.tolerations.iter().any(|toleration| {
            let numbers = number(value).zip(number(&toleration.value));
            let has_value = match toleration.operator.as_str() {
                "Exists" => true,
                "Lt" => numbers.is_some_and(|(taint, limit)| taint < limit),
                "Gt" => numbers.is_some_and(|(taint, limit)| taint > limit),
                _ => toleration.value == value,
            };
            has_value
                && ["", key].contains(&toleration.key.as_str())
                && ["", effect].contains(&toleration.effect.as_str())
        })
    }

    pub fn tolerates_cordon(&self) -> bool {
        self.tolerates("node.kubernetes.io/unschedulable", "", "NoSchedule")
    }

    /// Whether a delete with this grace would change nothing.
    pub fn is_going_within(&self, grace: Option<u32>) -> bool {
        let termination = self.meta.termination.as_ref();
        termination.is_some_and(|begun| grace.is_none_or(|grace| grace >= begun.grace_seconds))
    }
}

impl Node {
    pub fn is_out_of_service(&self) -> bool {
        !self.ready && self.taints.iter().any(|taint| taint.key == "node.kubernetes.io/out-of-service")
    }
}

impl Budget {
    pub fn is_counted(&self) -> bool {
        self.observed_generation >= self.meta.generation
    }

    /// When a unit was spent on the pod of this name, while the controller has not yet seen it go.
    pub fn spent_on(&self, pod: &str) -> Option<i64> {
        self.disrupted_pods.iter().find(|(name, _)| name == pod).map(|(_, at)| *at)
    }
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
