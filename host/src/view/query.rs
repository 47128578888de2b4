//! Names for the parts of a cluster that can be read.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use super::{Item, Selector, Unreadable};
use crate::{Objects, Pick};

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

    /// The kind that queries ask for, where a file may hold another version with the same fields.
    pub fn stored_as(self) -> Self {
        let group = |kind: &Self| kind.api_version.split_once('/').map(|(group, _)| group.to_owned());
        let mut known = [Self::BUDGET, Self::AUTOSCALER].into_iter().chain(Self::ADMISSION);
        known.find(|known| known.name == self.name && group(known) == group(&self)).unwrap_or(self)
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
    /// A field selector, which only a server can apply.
    pub fields: Option<String>,
    /// Whether changes are followed. Otherwise the set is only read again once it is old.
    pub follow: bool,
    /// Whether each object keeps its JSON.
    pub json: bool,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self {
            kind,
            namespace: None,
            name: None,
            node: None,
            labels: None,
            fields: None,
            follow: true,
            json: false,
        }
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: (!namespace.is_empty()).then(|| namespace.to_owned()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), labels: None, fields: None, ..self }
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

    /// The queries for these objects of its kind.
    pub fn choosing(self, objects: &Objects) -> Vec<Self> {
        let namespace = objects.namespace.as_deref().unwrap_or_default();
        Self { fields: objects.field_selector.clone(), ..self }.in_namespace(namespace).picking(&objects.pick)
    }

    /// Whether an object can leave the set without being gone.
    pub fn has_selector(&self) -> bool {
        self.labels.is_some() || self.fields.is_some()
    }

    pub fn following(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    pub fn with_json(self, json: bool) -> Self {
        Self { json, ..self }
    }

    pub fn selector(&self) -> Result<Selector, Unreadable> {
        if self.fields.is_some() {
            return Err(Unreadable::because("a field selector needs a cluster"));
        }
        let selector = self.labels.as_deref().unwrap_or_default().parse();
        selector.map_err(|term| Unreadable::because(format!("{term:?} is not a label requirement")))
    }

    /// Whether an item of this kind is in the set. `selector` is that of [`Self::selector`].
    pub fn covers(&self, selector: &Selector, item: &Item) -> bool {
        let has = |wanted: &Option<String>, found: &str| wanted.as_ref().is_none_or(|wanted| wanted == found);
        let (meta, node) = (item.meta(), item.pod().and_then(|pod| pod.node_name.as_deref()));
        has(&self.name, &meta.name)
            && has(&self.node, node.unwrap_or_default())
            && (has(&self.namespace, &meta.namespace) || meta.namespace.is_empty())
            && selector.matches(meta)
    }

    /// The item without its JSON, unless that is asked for.
    pub fn shape(&self, mut item: Item) -> Item {
        if !self.json && item.meta().json.is_some() {
            item.meta_mut().json = None;
        }
        item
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
