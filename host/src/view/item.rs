//! Objects as the view keeps them.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;

use super::marks::{Condition, DrainStatus, Mark, Owner, Released, Scaled};
use super::{Kind, Selector};
use crate::kubernetes::quantity::Resources;
use crate::view::demands::Demands;
use crate::{Subject, wit};

/// An object of any kind. Cloning it is cheap.
#[derive(Clone, Debug)]
pub enum Item {
    Pod(Arc<Pod>),
    Node(Arc<Node>),
    Budget(Arc<Budget>),
    Other(Arc<Object>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub record: wit::Pod,
    pub version: String,
    /// Whether its condition `DisruptionTarget` is true.
    pub is_marked: bool,
    /// Whether a replacement like it could land on its node in spite of a cordon.
    pub ignores_cordon: bool,
    pub trouble: Option<Arc<Trouble>>,
}

/// What a pod reports of why it does not run.
#[derive(Debug, PartialEq, Eq)]
pub enum Trouble {
    /// In the scheduler's words.
    Unschedulable(String),
    /// What a container waits for, such as `ImagePullBackOff`.
    CannotStart(String),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub record: wit::Node,
    pub version: String,
    /// The field managers that own `spec.unschedulable`: who really set the cordon.
    pub cordon_managers: Vec<String>,
    /// What its conditions say of a requested drain.
    pub drain_status: Option<DrainStatus>,
    /// Those of the conditions that another controller keeps, and that are not ours to write.
    pub foreign_conditions: Vec<Condition>,
    /// When its drain conditions were last written.
    pub drain_status_at: Option<Timestamp>,
    /// All but Bailiff's own, by type.
    pub conditions: Vec<wit::selection::Condition>,
    /// When each taint was added that says so, by key and effect. A write must give the whole list back.
    pub taints_added: BTreeMap<(String, String), String>,
    /// Empty if the kubelet does not say.
    pub boot_id: String,
    pub kubelet_version: String,
    /// Each with its type, such as `InternalIP`.
    pub addresses: Vec<(String, String)>,
    pub provider_id: String,
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub record: wit::Budget,
    pub version: String,
    /// None matches no pod.
    pub selector: Option<Selector>,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub record: wit::Object,
    pub version: String,
    pub detail: Detail,
}

/// What decisions need of a kind beyond its metadata.
#[derive(Clone, Debug)]
pub enum Detail {
    Workload {
        replicas: Option<u32>,
        /// None for every other kind.
        deployment: Option<Box<Deployment>>,
        selector: Option<Selector>,
        /// Whether its controller may be about to delete pods.
        may_shrink: bool,
        min_ready_seconds: u32,
    },
    VolumeClaim {
        access_modes: Vec<String>,
        volume: Option<String>,
    },
    Attachment(wit::Attachment),
    Autoscaler {
        target_kind: String,
        target_name: String,
        min_replicas: u32,
    },
    Admission(Vec<Hook>),
    /// Every selector by which it picks pods, as its subjects or as their peers.
    NetworkPolicy(Vec<Selector>),
    Quota {
        /// What is unused of each limit. Empty if it has scopes, and so may not apply to a pod.
        left: Resources,
    },
}

/// How a Deployment replaces its pods, and what its template asks for.
#[derive(Clone, Debug)]
pub struct Deployment {
    pub recreates: bool,
    /// In pods.
    pub max_surge: u32,
    pub is_paused: bool,
    pub progress_deadline_seconds: u32,
    /// Whether its template names one node.
    pub is_pinned: bool,
    /// Whether its pods all mount the same PersistentVolumeClaim.
    pub shares_claims: bool,
    pub demands: Arc<Demands>,
    pub limits: Arc<Resources>,
}

impl Deployment {
    /// The node label by which a template means one machine.
    pub const HOST_LABEL: &str = "kubernetes.io/hostname";
}

/// A webhook or admission policy whose rules take in evictions, or deletes of pods.
#[derive(Clone, Debug)]
pub struct Hook {
    pub name: String,
    pub namespaces: Selector,
    pub takes_evictions: bool,
    pub takes_deletes: bool,
}

/// One object at one version: what a write is pinned to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub kind: Kind,
    /// Empty for a kind that has none.
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub version: String,
}

impl Target {
    /// An object that was named, and has not been found.
    pub fn unknown(kind: &Kind, namespace: Option<&str>, name: &str) -> Self {
        let (namespace, name) = (namespace.unwrap_or_default().to_owned(), name.to_owned());
        Self { kind: kind.clone(), namespace, name, uid: String::new(), version: String::new() }
    }

    fn new(kind: Kind, meta: &wit::Meta, version: &str) -> Self {
        let wit::Meta { namespace, name, uid, .. } = meta;
        Self {
            kind,
            namespace: namespace.clone(),
            name: name.clone(),
            uid: uid.clone(),
            version: version.to_owned(),
        }
    }
}

impl Item {
    pub fn meta(&self) -> &wit::Meta {
        match self {
            Self::Pod(pod) => &pod.meta,
            Self::Node(node) => &node.meta,
            Self::Budget(budget) => &budget.meta,
            Self::Other(object) => &object.meta,
        }
    }

    pub fn meta_mut(&mut self) -> &mut wit::Meta {
        match self {
            Self::Pod(pod) => &mut Arc::make_mut(pod).record.meta,
            Self::Node(node) => &mut Arc::make_mut(node).record.meta,
            Self::Budget(budget) => &mut Arc::make_mut(budget).record.meta,
            Self::Other(object) => &mut Arc::make_mut(object).record.meta,
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Pod(_) => Kind::POD,
            Self::Node(_) => Kind::NODE,
            Self::Budget(_) => Kind::BUDGET,
            Self::Other(object) => Kind::new(&object.api_version, &object.kind),
        }
    }

    pub fn target(&self) -> Target {
        match self {
            Self::Pod(pod) => pod.target(),
            Self::Node(node) => node.target(),
            Self::Budget(budget) => budget.target(),
            Self::Other(object) => object.target(),
        }
    }

    /// The item as a policy sees an object of any kind.
    pub fn record(&self) -> wit::Object {
        let Kind { api_version, name } = self.kind();
        wit::Object { api_version: api_version.into(), kind: name.into(), meta: self.meta().clone() }
    }

    pub fn pod(&self) -> Option<&Arc<Pod>> {
        if let Self::Pod(pod) = self { Some(pod) } else { None }
    }

    pub fn node(&self) -> Option<&Arc<Node>> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }

    pub fn budget(&self) -> Option<&Arc<Budget>> {
        if let Self::Budget(budget) = self { Some(budget) } else { None }
    }

    pub fn detail(&self) -> Option<&Detail> {
        if let Self::Other(object) = self { Some(&object.detail) } else { None }
    }

    pub fn hooks(&self) -> &[Hook] {
        if let Some(Detail::Admission(hooks)) = self.detail() { hooks } else { &[] }
    }

    /// `spec.replicas`, for kinds that have it.
    pub fn replicas(&self) -> Option<u32> {
        if let Detail::Workload { replicas, .. } = self.detail()? { *replicas } else { None }
    }

    pub fn may_shrink(&self) -> bool {
        matches!(self.detail(), Some(Detail::Workload { may_shrink: true, .. }))
    }

    pub fn deployment(&self) -> Option<&Deployment> {
        if let Detail::Workload { deployment, .. } = self.detail()? { deployment.as_deref() } else { None }
    }

    pub fn min_ready_seconds(&self) -> u32 {
        if let Some(Detail::Workload { min_ready_seconds, .. }) = self.detail() {
            *min_ready_seconds
        } else {
            0
        }
    }

    /// `spec.selector`, for kinds that pick pods with it.
    pub fn pod_selector(&self) -> Option<&Selector> {
        if let Detail::Workload { selector, .. } = self.detail()? { selector.as_ref() } else { None }
    }
}

impl Pod {
    pub fn is_released(&self) -> bool {
        Released::on(&self.meta).is_some()
    }

    /// The pod as policies see it. A released one keeps its ReplicaSet, so that none takes it for a bare pod.
    pub fn shown(&self) -> wit::Pod {
        let mut record = self.record.clone();
        if let Some(Released { replica_set: Owner { name, uid }, .. }) = Released::on(&self.meta) {
            let Kind { api_version, name: kind } = Kind::REPLICA_SET;
            let (api_version, kind) = (api_version.into(), kind.into());
            record.meta.controller.get_or_insert(wit::Controller { api_version, kind, name, uid });
        }
        record
    }
}

impl Node {
    /// What a roll's action and health check are told of it, as environment variables.
    pub fn variables(&self, roll: &str) -> Vec<(&'static str, String)> {
        let address = |wanted: &str| {
            let found = self.addresses.iter().find(|(r#type, _)| r#type == wanted);
            found.map(|(_, address)| address.clone()).unwrap_or_default()
        };
        let addresses: Vec<_> = self.addresses.iter().map(|(_, address)| address.as_str()).collect();
        vec![
            ("BAILIFF_NODE", self.meta.name.clone()),
            ("BAILIFF_ROLL", roll.to_owned()),
            ("BAILIFF_BOOT_ID", self.boot_id.clone()),
            ("BAILIFF_INTERNAL_IP", address("InternalIP")),
            ("BAILIFF_EXTERNAL_IP", address("ExternalIP")),
            ("BAILIFF_HOSTNAME", address("Hostname")),
            ("BAILIFF_PROVIDER_ID", self.provider_id.clone()),
            ("BAILIFF_ADDRESSES", addresses.join(" ")),
        ]
    }
}

impl Budget {
    pub fn covers(&self, pod: &wit::Meta) -> bool {
        self.meta.namespace == pod.namespace
            && self.selector.as_ref().is_some_and(|selector| selector.matches(pod))
    }
}

impl Scaled {
    /// Whether the workload still has the size that it was given.
    pub fn stands_on(&self, workload: &Item) -> bool {
        workload.replicas() == Some(self.to)
    }
}

macro_rules! wraps_record {
    ($item:ident, $kind:expr) => {
        impl Deref for $item {
            type Target = wit::$item;

            fn deref(&self) -> &wit::$item {
                &self.record
            }
        }

        impl $item {
            pub fn target(&self) -> Target {
                let kind: fn(&Self) -> Kind = $kind;
                Target::new(kind(self), &self.meta, &self.version)
            }
        }
    };
}

wraps_record!(Pod, |_| Kind::POD);
wraps_record!(Node, |_| Kind::NODE);
wraps_record!(Budget, |_| Kind::BUDGET);
wraps_record!(Object, |object| Kind::new(&object.api_version, &object.kind));

impl Subject {
    pub(crate) fn new(api_version: &str, kind: &str, meta: &wit::Meta) -> Self {
        Self::of(Target::new(Kind::new(api_version, kind), meta, ""))
    }

    pub(crate) fn of(target: Target) -> Self {
        Self {
            api_version: target.kind.api_version.into(),
            kind: target.kind.name.into(),
            namespace: Some(target.namespace).filter(|namespace| !namespace.is_empty()),
            name: target.name,
            uid: target.uid,
            node: None,
        }
    }

    pub(crate) fn of_pod(pod: &wit::Pod) -> Self {
        Self { node: pod.node_name.clone(), ..Self::new("v1", "Pod", &pod.meta) }
    }

    pub(crate) fn of_item(item: &Item) -> Self {
        item.pod().map_or_else(|| Self::of(item.target()), |pod| Self::of_pod(pod))
    }
}
