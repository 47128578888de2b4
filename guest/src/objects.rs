//! Kubernetes objects, cut down to what decisions depend on.

use std::fmt;

pub use crate::bindings::objects::{
    Attachment, Budget, Controller, Meta, Node, Object, Pod, Taint, Termination, Timestamp, Toleration,
    Volume, VolumeClaim, VolumeSource,
};

/// A number of seconds, as a difference between two [`Timestamp`]s.
pub const fn seconds(seconds: u32) -> i64 {
    seconds as i64 * 1000
}

pub(crate) fn value<'a>(pairs: &'a [(String, String)], key: &str) -> Option<&'a str> {
    pairs.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
}

impl Meta {
    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        value(&self.labels, key)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        value(&self.annotations, key)
    }

    /// Whether its deletion has begun.
    pub fn is_terminating(&self) -> bool {
        self.termination.is_some()
    }
}

/// `NAMESPACE/NAME`, or the name alone for an object in no namespace.
impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// `KIND NAMESPACE/NAME`.
impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.meta)
    }
}

impl Termination {
    /// When the deletion was first asked for.
    pub fn began(&self) -> Timestamp {
        self.deadline - seconds(self.grace_seconds)
    }
}

impl Controller {
    /// Whether it is this kind of `apps/v1`, and not a namesake from another group.
    pub fn is_apps(&self, kind: &str) -> bool {
        self.api_version == "apps/v1" && self.kind == kind
    }
}

impl Pod {
    /// Whether its `Ready` condition is true. A terminating pod can still be Ready.
    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }

    /// Whether it is Ready and not on its way out.
    pub fn is_healthy(&self) -> bool {
        self.is_ready() && !self.meta.is_terminating()
    }

    /// Whether its phase is `Succeeded` or `Failed`.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Whether it has neither finished nor started to go.
    pub fn is_active(&self) -> bool {
        !self.is_finished() && !self.meta.is_terminating()
    }

    /// Whether it only mirrors a static pod that the kubelet runs from a file.
    pub fn is_mirror(&self) -> bool {
        self.meta.annotation("kubernetes.io/config.mirror").is_some()
    }

    /// Whether it has been released from its ReplicaSet, and serves until its replacement is available. It is
    /// still shown with that ReplicaSet as its controller.
    pub fn is_released(&self) -> bool {
        self.meta.label(crate::deployment::RELEASED_LABEL).is_some()
    }

    /// For a released pod: when the time that its replacement was given runs out.
    pub fn released_until(&self) -> Option<Timestamp> {
        let mark: serde_json::Value =
            serde_json::from_str(self.meta.annotation(crate::deployment::RELEASED_LABEL)?).ok()?;
        let at: jiff::Timestamp = mark["at"].as_str()?.parse().ok()?;
        Some(at.as_millisecond() + seconds(mark["waitSeconds"].as_u64()?.try_into().ok()?))
    }

    /// Whether its controller is this kind of `apps/v1`, such as `DaemonSet`.
    pub fn is_controlled_by(&self, kind: &str) -> bool {
        self.meta.controller.as_ref().is_some_and(|controller| controller.is_apps(kind))
    }

    /// Whether its controller is a DaemonSet of any API group, such as OpenKruise's.
    pub fn is_daemon(&self) -> bool {
        self.meta.controller.as_ref().is_some_and(|controller| controller.kind == "DaemonSet")
    }

    /// Whether the scheduler may still place it on a cordoned node.
    pub fn tolerates_cordon(&self) -> bool {
        self.tolerations.iter().any(|toleration| {
            matches!(toleration.key.as_str(), "" | "node.kubernetes.io/unschedulable")
                && matches!(toleration.effect.as_str(), "" | "NoSchedule")
                && (toleration.operator == "Exists"
                    || (toleration.operator == "Equal" && toleration.value.is_empty()))
        })
    }
}

impl Node {
    /// Whether it is not Ready and someone has declared it off, so that nothing runs there.
    pub fn is_out_of_service(&self) -> bool {
        !self.ready && self.taints.iter().any(|taint| taint.key == "node.kubernetes.io/out-of-service")
    }

    /// Whether it is being deleted, or cluster-autoscaler, Karpenter or medik8s has begun to empty it.
    pub fn has_other_drainer(&self) -> bool {
        const TAINTS: [&str; 4] = [
            "ToBeDeletedByClusterAutoscaler",
            "karpenter.sh/disrupted",
            "karpenter.sh/disruption",
            "medik8s.io/drain",
        ];
        self.meta.is_terminating() || self.taints.iter().any(|taint| TAINTS.contains(&taint.key.as_str()))
    }
}

impl VolumeClaim {
    /// Whether replicas share it, and only one node can mount it. A claim with a controller is an ephemeral
    /// volume, of which each replica gets its own.
    pub fn is_single_writer(&self) -> bool {
        self.meta.controller.is_none()
            && self.access_modes.iter().all(|mode| mode.starts_with("ReadWriteOnce"))
    }
}

impl Budget {
    /// Whether it allows no disruption at any size, which is how an owner says "do not move me".
    pub fn is_zero(&self) -> bool {
        self.min_available.as_deref() == Some("100%")
            || matches!(self.max_unavailable.as_deref(), Some("0" | "0%"))
    }

    /// Whether its counts were made for its present spec.
    pub fn is_counted(&self) -> bool {
        self.observed_generation >= self.meta.generation
    }

    /// Whether it would let a pod go if its workload had this many more healthy replicas.
    pub fn opens_with(&self, more: u32) -> bool {
        let expected = i64::from(self.expected_pods) + i64::from(more);
        let needed = match (&self.min_available, &self.max_unavailable) {
            (Some(available), _) => pods(available, expected),
            (_, Some(unavailable)) => pods(unavailable, expected).map(|spare| expected - spare),
            (None, None) => None,
        };
        needed.is_some_and(|needed| i64::from(self.current_healthy) + i64::from(more) > needed)
    }
}

/// A number, or a percentage of `total`, which Kubernetes rounds up in both fields of a budget.
fn pods(amount: &str, total: i64) -> Option<i64> {
    match amount.strip_suffix('%') {
        Some(percent) => Some((percent.parse::<i64>().ok()? * total + 99) / 100),
        None => amount.parse().ok(),
    }
}
