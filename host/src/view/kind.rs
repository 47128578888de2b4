//! Kinds of object.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

/// A kind of object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: Cow<'static, str>,
    pub name: Cow<'static, str>,
}

impl Kind {
    pub const POD: Self = Self::known("v1", "Pod");
    pub const NODE: Self = Self::known("v1", "Node");
    pub const NAMESPACE: Self = Self::known("v1", "Namespace");
    pub const VOLUME_CLAIM: Self = Self::known("v1", "PersistentVolumeClaim");
    pub const VOLUME: Self = Self::known("v1", "PersistentVolume");
    pub const CONFIG_MAP: Self = Self::known("v1", "ConfigMap");
    pub const REPLICATION_CONTROLLER: Self = Self::known("v1", "ReplicationController");
    pub const SERVICE: Self = Self::known("v1", "Service");
    pub const QUOTA: Self = Self::known("v1", "ResourceQuota");
    pub const NETWORK_POLICY: Self = Self::known("networking.k8s.io/v1", "NetworkPolicy");
    pub const BUDGET: Self = Self::known("policy/v1", "PodDisruptionBudget");
    pub const DEPLOYMENT: Self = Self::known("apps/v1", "Deployment");
    pub const REPLICA_SET: Self = Self::known("apps/v1", "ReplicaSet");
    pub const STATEFUL_SET: Self = Self::known("apps/v1", "StatefulSet");
    pub const DAEMON_SET: Self = Self::known("apps/v1", "DaemonSet");
    pub const JOB: Self = Self::known("batch/v1", "Job");
    pub const CSI_NODE: Self = Self::known("storage.k8s.io/v1", "CSINode");
    pub const AUTOSCALER: Self = Self::known("autoscaling/v2", "HorizontalPodAutoscaler");
    pub const ATTACHMENT: Self = Self::known("storage.k8s.io/v1", "VolumeAttachment");
    pub const ADMISSION: [Self; 4] = [
        Self::known("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
        Self::known("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
        Self::known("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"),
        Self::known("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy"),
    ];

    const fn known(api_version: &'static str, name: &'static str) -> Self {
        Self { api_version: Cow::Borrowed(api_version), name: Cow::Borrowed(name) }
    }

    pub fn new(api_version: &str, name: &str) -> Self {
        Self { api_version: api_version.to_owned().into(), name: name.to_owned().into() }
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The kind that queries ask for, where a file may hold another version with the same fields.
    pub fn stored_as(self) -> Self {
        let mut known = [Self::BUDGET, Self::AUTOSCALER].into_iter().chain(Self::ADMISSION);
        known.find(|known| known.name == self.name && known.group() == self.group()).unwrap_or(self)
    }

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.name.eq_ignore_ascii_case("Secret")
    }
}

/// `APIVERSION/KIND`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.api_version, self.name)
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.rsplit_once('/') {
            Some((version, name)) if !version.is_empty() && !name.is_empty() => Ok(Self::new(version, name)),
            _ => Err(format!("{text:?} is not APIVERSION/KIND, such as apps/v1/Deployment")),
        }
    }
}
