//! Facts about a pod's workload. Most decide whether a Deployment's pod can be replaced before it goes.
//!
//! A policy asks for each [`Fact`] with [`Needs::fact`]. None needs a grant, and `bailiff delete` gives none.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::objects::value;
use crate::{Candidate, Lookups, Needs, Workload};

/// The label by which a Deployment's ReplicaSet knows its pods. A release takes it off.
pub const HASH_LABEL: &str = "pod-template-hash";

pub(crate) const RELEASED_LABEL: &str = "bailiff/released";

/// Something that the host can tell about a pod's workload.
pub trait Fact: Serialize + DeserializeOwned {
    /// Its name in the contract.
    const NAME: &str;
    /// The lookups that it implies.
    const LOOKUPS: Lookups = Lookups::OWNER_PEERS;
}

/// A count of the pod's [peers](Candidate::owner_peers), which costs the same in a workload of any size. Any pod
/// with a controller has it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replicas {
    /// Those that are Ready and not terminating, and have the pod's own controller or any ReplicaSet. None if no
    /// owner has a selector.
    pub ready: Option<u32>,
}

/// How the Deployment replaces its pods.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Strategy {
    /// Whether it is `Recreate`, so that an old pod must never run beside a new one.
    pub recreates: bool,
    /// How many pods it may have beyond its replicas: a percentage is rounded up. 0 if it recreates.
    pub max_surge: u32,
    /// `spec.paused`.
    pub paused: bool,
    /// `spec.progressDeadlineSeconds`.
    pub progress_deadline_seconds: u32,
}

/// Kubernetes' defaults, for up to four replicas.
impl Default for Strategy {
    fn default() -> Self {
        Self { recreates: false, max_surge: 1, paused: false, progress_deadline_seconds: 600 }
    }
}

/// What would treat the pod differently without its [`HASH_LABEL`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HashSelectors {
    /// Services, budgets and NetworkPolicies, each as `KIND NAMESPACE/NAME`.
    pub objects: Vec<String>,
}

/// The room for more pods like this one in its namespace.
///
/// It is read once, as the job first comes to the namespace, so that the job's own replacements do not use it
/// up. Quotas with scopes are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quota {
    /// How many fit. None if no quota limits them.
    pub room: Option<u32>,
    /// What sets that, as `RESOURCE of ResourceQuota NAMESPACE/NAME`. Empty if nothing does.
    pub limit: String,
}

/// Where a replacement could run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Placement {
    /// Whether the template names one node, by `nodeName` or by a host name in its node selector.
    pub pinned: bool,
    /// The topology key of a required anti-affinity under which the only domain that is open to a replacement
    /// is the pod's own. None if there is none, or the nodes cannot be read.
    pub needs_own_domain: Option<String>,
}

impl Fact for Replicas {
    const NAME: &str = "replicas";
    const LOOKUPS: Lookups = Lookups::OWNER_CHAIN;
}

impl Fact for Strategy {
    const NAME: &str = "strategy";
}

impl Fact for HashSelectors {
    const NAME: &str = "hash-selectors";
}

impl Fact for Quota {
    const NAME: &str = "quota";
}

impl Fact for Placement {
    const NAME: &str = "placement";
}

/// The key under which the host says why a fact could not be read.
pub(crate) fn unreadable_key<F: Fact>() -> String {
    format!("{}-unreadable", F::NAME)
}

impl Needs {
    /// Also asks for a fact, and for the lookups that it implies; see [`Candidate::fact`].
    #[must_use]
    pub fn fact<F: Fact>(mut self) -> Self {
        self.lookups |= F::LOOKUPS;
        self.other.push(format!("fact:{}", F::NAME));
        self
    }
}

impl<'a> Candidate<'a> {
    /// The Deployment above its ReplicaSet, if both could be read. Needs
    /// [`OWNER_CHAIN`](Lookups::OWNER_CHAIN).
    pub fn deployment(self) -> Option<Workload<'a>> {
        let is_deployment =
            |owner: &Workload<'_>| owner.api_version == "apps/v1" && owner.kind == "Deployment";
        self.owners().nth(1).filter(|owner| self.is_controlled_by("ReplicaSet") && is_deployment(owner))
    }

    /// A fact named in [`Needs::fact`], or why it is not known. Only a pod with a
    /// [`deployment`](Self::deployment) has any but [`Replicas`].
    pub fn fact<F: Fact>(self) -> Result<F, &'a str> {
        let Some(json) = value(self.other(), F::NAME) else {
            return Err(value(self.other(), &unreadable_key::<F>()).unwrap_or("it was not looked up"));
        };
        serde_json::from_str(json).map_err(|_| "the host gave it in a form that this policy does not know")
    }
}
