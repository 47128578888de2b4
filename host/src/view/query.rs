//! Names for the parts of a cluster that can be read.

use std::borrow::Cow;
use std::fmt;

use crate::Pick;

/// A kind of object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: Cow<'static, str>,
    pub name: Cow<'static, str>,
}

impl Kind {
    pub const POD: Self = Self::known("v1", "Pod");
    pub const NODE: Self = Self::known("v1", "Node");
    pub const NAMESPACE: Self = Self::known("v1", "Namespace");
    pub const VOLUME_CLAIM: Self = Self::known("v1", "PersistentVolumeClaim");
    pub const BUDGET: Self = Self::known("policy/v1", "PodDisruptionBudget");
    pub const DEPLOYMENT: Self = Self::known("apps/v1", "Deployment");
    pub const REPLICA_SET: Self = Self::known("apps/v1", "ReplicaSet");
    pub const STATEFUL_SET: Self = Self::known("apps/v1", "StatefulSet");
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

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.name.eq_ignore_ascii_case("Secret")
    }
}

/// A set of objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query {
    pub kind: Kind,
    /// None for all namespaces. Ignored for a kind that has none.
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// For pods: those of one node, or with the empty name those of none.
    pub node: Option<String>,
    pub labels: Option<String>,
    /// Whether changes are followed. Otherwise the set is only read again once it is old.
    pub follow: bool,
    /// Whether each object keeps its JSON.
    pub json: bool,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, name: None, node: None, labels: None, follow: true, json: false }
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: (!namespace.is_empty()).then(|| namespace.to_owned()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), labels: None, ..self }
    }

    pub fn on_node(self, node: &str) -> Self {
        Self { node: Some(node.to_owned()), ..self }
    }

    pub fn labelled(self, selector: Option<String>) -> Self {
        Self { labels: selector.filter(|selector| !selector.is_empty()), ..self }
    }

    /// The queries that a pick stands for, within this one.
    pub fn picking(self, pick: &Pick) -> Vec<Self> {
        match pick {
            Pick::Names(names) => names.iter().map(|name| self.clone().named(name)).collect(),
            Pick::Selector(selector) => vec![self.labelled(Some(selector.clone()))],
        }
    }

    pub fn following(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    pub fn with_json(self, json: bool) -> Self {
        Self { json, ..self }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} {name}", self.kind.name)?,
            None => write!(f, "the {} objects", self.kind.name)?,
        }
        if let Some(node) = self.node.as_ref().filter(|node| !node.is_empty()) {
            write!(f, " of node {node}")?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, " in namespace {namespace}")?;
        }
        Ok(())
    }
}
