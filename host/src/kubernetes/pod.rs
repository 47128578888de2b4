//! Predicates of pods.

use crate::wit::{Pod, VolumeSource};

/// The label by which a Deployment's ReplicaSets tell their pods apart.
pub const TEMPLATE_HASH: &str = "pod-template-hash";

/// The annotation by which a ReplicaSet picks among Ready pods when it has too many. The lowest goes first.
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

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

    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }

    /// Whether a budget counts it.
    pub fn is_healthy(&self) -> bool {
        self.is_ready() && !self.is_terminating()
    }

    pub fn is_daemon(&self) -> bool {
        self.meta.controller.as_ref().is_some_and(|controller| controller.kind == "DaemonSet")
    }

    /// Whether it only shows a static pod, which keeps running when this one is deleted.
    pub fn is_mirror(&self) -> bool {
        self.meta.annotation("kubernetes.io/config.mirror").is_some()
    }

    /// Whether its node needs it Ready: a DaemonSet's, or a static pod such as etcd, unless that has done its job.
    pub fn is_part_of_node(&self) -> bool {
        self.is_daemon() || (self.is_mirror() && self.phase != "Succeeded")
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
