//! Objects with sensible defaults. An object's UID is `KIND/NAME`, and its namespace is `default`.

use super::NOW;
use crate::History;
use crate::batch::{DRAIN_STARTED, FORMER_CONTROLLER};
use crate::deployment::{Fact, HASH_LABEL, RELEASED_LABEL, unreadable_key};
use crate::objects::{
    Budget, Controller, Meta, Node, Object, Pod, Taint, Termination, Timestamp, Volume, VolumeClaim,
    VolumeSource, seconds, value,
};

const AN_HOUR_AGO: Timestamp = NOW - seconds(3600);

pub(super) fn meta(kind: &str, name: &str) -> Meta {
    Meta {
        namespace: if matches!(kind, "Node" | "Namespace") { "" } else { "default" }.to_owned(),
        name: name.to_owned(),
        uid: format!("{kind}/{name}"),
        generation: 1,
        created: AN_HOUR_AGO,
        labels: Vec::new(),
        annotations: Vec::new(),
        controller: None,
        finalizers: Vec::new(),
        termination: None,
        json: None,
    }
}

fn set(pairs: &mut Vec<(String, String)>, key: &str, value: &str) {
    pairs.retain(|(name, _)| name != key);
    pairs.push((key.to_owned(), value.to_owned()));
    pairs.sort();
}

/// An object of any kind, for [`Scene::object`](super::Scene::object).
pub fn object(api_version: &str, kind: &str, name: &str) -> Object {
    Object { api_version: api_version.to_owned(), kind: kind.to_owned(), meta: meta(kind, name) }
}

/// A Running, Ready pod on `node-1`, an hour old, with 30 s of grace and no controller.
pub fn pod(name: &str) -> PodBuilder {
    PodBuilder {
        pod: Pod {
            meta: meta("Pod", name),
            node_name: Some("node-1".to_owned()),
            phase: "Running".to_owned(),
            status_reason: None,
            ready_since: Some(AN_HOUR_AGO),
            started: Some(AN_HOUR_AGO),
            running_containers: 1,
            priority: 0,
            grace_seconds: 30,
            volumes: Vec::new(),
            tolerations: Vec::new(),
        },
        node: Some(node("node-1").0),
        budgets: Vec::new(),
        controller: None,
        namespace: meta("Namespace", "default"),
        claims: Vec::new(),
        history: History { refusal: None, returns: 0, node_missing_since: None },
        other: Vec::new(),
    }
}

/// A pod, and what the host would look up for it.
#[derive(Clone, Debug)]
#[must_use]
pub struct PodBuilder {
    pub(super) pod: Pod,
    pub(super) node: Option<Node>,
    pub(super) budgets: Vec<Budget>,
    pub(super) controller: Option<WorkloadBuilder>,
    pub(super) namespace: Meta,
    pub(super) claims: Vec<VolumeClaim>,
    pub(super) history: History,
    pub(super) other: Vec<(String, String)>,
}

impl PodBuilder {
    /// Changes any field of the pod.
    pub fn with(mut self, change: impl FnOnce(&mut Pod)) -> Self {
        change(&mut self.pod);
        self
    }

    /// Changes what the run knows of the pod's past.
    pub fn history(mut self, change: impl FnOnce(&mut History)) -> Self {
        change(&mut self.history);
        self
    }

    /// Sets a label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(|pod| set(&mut pod.meta.labels, key, value))
    }

    /// Sets an annotation.
    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(|pod| set(&mut pod.meta.annotations, key, value))
    }

    /// Puts it in a namespace with these labels.
    pub fn in_namespace(mut self, name: &str, labels: &[(&str, &str)]) -> Self {
        self.namespace = meta("Namespace", name);
        for (key, value) in labels {
            set(&mut self.namespace.labels, key, value);
        }
        self.with(|pod| pod.meta.namespace = name.to_owned())
    }

    /// Makes it not Ready.
    pub fn unready(self) -> Self {
        self.with(|pod| pod.ready_since = None)
    }

    /// Puts it in a phase other than `Running`, with no container running.
    pub fn phase(self, phase: &str) -> Self {
        self.unready().with(|pod| (pod.phase, pod.running_containers) = (phase.to_owned(), 0))
    }

    /// Has it deleted at this time, with its own grace.
    pub fn terminating_since(self, began: Timestamp) -> Self {
        self.with(|pod| {
            let grace_seconds = pod.grace_seconds;
            pod.meta.termination =
                Some(Termination { deadline: began + seconds(grace_seconds), grace_seconds });
        })
    }

    /// Adds a volume.
    pub fn volume(self, name: &str, source: VolumeSource) -> Self {
        self.with(|pod| pod.volumes.push(Volume { name: name.to_owned(), source }))
    }

    /// Mounts a claim with this access mode, bound to a volume of the same name.
    pub fn claim(mut self, name: &str, access_mode: &str) -> Self {
        self.claims.push(VolumeClaim {
            meta: meta("PersistentVolumeClaim", name),
            access_modes: vec![access_mode.to_owned()],
            volume: Some(name.to_owned()),
        });
        self.volume(name, VolumeSource::Claim(name.to_owned()))
    }

    /// Puts it on this node.
    pub fn on(mut self, node: NodeBuilder) -> Self {
        self.pod.node_name = Some(node.0.meta.name.clone());
        Self { node: Some(node.0), ..self }
    }

    /// Puts it on no node.
    pub fn unscheduled(self) -> Self {
        Self { node: None, ..self }.phase("Pending").with(|pod| pod.node_name = None)
    }

    /// Has its node found missing at this time.
    pub fn node_missing_since(self, since: Timestamp) -> Self {
        Self { node: None, ..self }.history(|history| history.node_missing_since = Some(since))
    }

    /// Puts it under a budget.
    pub fn under(mut self, budget: BudgetBuilder) -> Self {
        self.budgets.push(budget.0);
        self
    }

    /// Gives it a controller.
    pub fn owned_by(mut self, controller: WorkloadBuilder) -> Self {
        self.pod.meta.controller = Some(controller.reference());
        Self { controller: Some(controller), ..self }
    }

    /// Has its node's turn come at this time.
    pub fn draining_since(mut self, since: Timestamp) -> Self {
        set(&mut self.other, DRAIN_STARTED, &since.to_string());
        self
    }

    /// Has its controller let go of it during the drain.
    pub fn disowned(mut self) -> Self {
        if let Some(controller) = self.pod.meta.controller.take() {
            set(&mut self.other, FORMER_CONTROLLER, &controller.kind);
        }
        self.orphaned()
    }

    /// Has it released from its ReplicaSet.
    pub fn released(self) -> Self {
        self.with(|pod| pod.meta.labels.retain(|(key, _)| key != HASH_LABEL)).label(RELEASED_LABEL, "true")
    }

    /// Gives it a fact, or changes one: `.fact(|it: &mut Strategy| it.paused = true)`. Each starts as its default.
    pub fn fact<F: Fact + Default>(mut self, change: impl FnOnce(&mut F)) -> Self {
        let given = value(&self.other, F::NAME).and_then(|json| serde_json::from_str(json).ok());
        let mut fact: F = given.unwrap_or_default();
        change(&mut fact);
        set(&mut self.other, F::NAME, &serde_json::to_string(&fact).expect("a fact is plain data"));
        self
    }

    /// Makes a fact unreadable, as a missing right would.
    pub fn fact_unreadable<F: Fact>(mut self) -> Self {
        self.other.retain(|(name, _)| name != F::NAME);
        set(&mut self.other, &unreadable_key::<F>(), "forbidden");
        self
    }

    /// Has its controller deleted, leaving the reference behind.
    pub fn orphaned(self) -> Self {
        Self { controller: None, ..self }
    }
}

/// A Ready node.
pub fn node(name: &str) -> NodeBuilder {
    NodeBuilder(Node {
        meta: meta("Node", name),
        unschedulable: false,
        ready: true,
        ready_changed: Some(AN_HOUR_AGO),
        taints: Vec::new(),
    })
}

/// A node.
#[derive(Clone, Debug)]
#[must_use]
pub struct NodeBuilder(pub(super) Node);

impl NodeBuilder {
    /// Changes any field of the node.
    pub fn with(mut self, change: impl FnOnce(&mut Node)) -> Self {
        change(&mut self.0);
        self
    }

    /// Sets a label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.with(|node| set(&mut node.meta.labels, key, value))
    }

    /// Sets an annotation.
    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.with(|node| set(&mut node.meta.annotations, key, value))
    }

    /// Adds a taint.
    pub fn taint(self, key: &str, value: &str, effect: &str) -> Self {
        let taint = Taint { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned() };
        self.with(|node| node.taints.push(taint))
    }

    /// Makes it not Ready.
    pub fn unready(self) -> Self {
        self.with(|node| node.ready = false)
    }

    /// Makes it not Ready, and declares it off.
    pub fn out_of_service(self) -> Self {
        self.unready().taint("node.kubernetes.io/out-of-service", "nodeshutdown", "NoExecute")
    }
}

/// A budget that has been counted: two healthy pods, of which one must stay.
pub fn budget(name: &str) -> BudgetBuilder {
    let empty = Budget {
        meta: meta("PodDisruptionBudget", name),
        min_available: None,
        max_unavailable: None,
        unhealthy_policy: None,
        observed_generation: 1,
        disruptions_allowed: 0,
        current_healthy: 0,
        desired_healthy: 0,
        expected_pods: 0,
        disrupted_pods: Vec::new(),
        sync_error: None,
    };
    BudgetBuilder(empty).healthy(2, 1)
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug)]
#[must_use]
pub struct BudgetBuilder(pub(super) Budget);

impl BudgetBuilder {
    /// Changes any field of the budget.
    pub fn with(mut self, change: impl FnOnce(&mut Budget)) -> Self {
        change(&mut self.0);
        self
    }

    /// Counts it as `minAvailable: needed` with this many pods, all healthy.
    pub fn healthy(self, healthy: i32, needed: i32) -> Self {
        self.with(|budget| {
            budget.min_available = Some(needed.to_string());
            budget.current_healthy = healthy;
            budget.expected_pods = healthy;
            budget.desired_healthy = needed;
            budget.disruptions_allowed = (healthy - needed).max(0);
        })
    }

    /// Sets how many pods there should be, healthy or not.
    pub fn expecting(self, pods: i32) -> Self {
        self.with(|budget| budget.expected_pods = pods)
    }
}

/// An owner of this `apps/v1` kind, with one replica.
pub fn workload(kind: &str, name: &str) -> WorkloadBuilder {
    WorkloadBuilder {
        object: object("apps/v1", kind, name),
        replicas: (kind != "DaemonSet").then_some(1),
        scaled_from: None,
        owner: None,
        autoscaler: None,
    }
}

/// An owner of pods.
#[derive(Clone, Debug)]
#[must_use]
pub struct WorkloadBuilder {
    pub(super) object: Object,
    pub(super) replicas: Option<u32>,
    pub(super) scaled_from: Option<u32>,
    pub(super) owner: Option<Box<Self>>,
    pub(super) autoscaler: Option<Meta>,
}

impl WorkloadBuilder {
    /// Changes its kind or metadata.
    pub fn with(mut self, change: impl FnOnce(&mut Object)) -> Self {
        change(&mut self.object);
        self
    }

    /// Sets how many pods it should have.
    pub fn replicas(self, replicas: u32) -> Self {
        Self { replicas: Some(replicas), ..self }
    }

    /// Marks it as scaled up by the host from this size.
    pub fn scaled_from(self, replicas: u32) -> Self {
        Self { scaled_from: Some(replicas), ..self }
    }

    /// Gives it a controller of its own.
    pub fn owned_by(mut self, owner: Self) -> Self {
        self.object.meta.controller = Some(owner.reference());
        Self { owner: Some(Box::new(owner)), ..self }
    }

    /// Has an autoscaler size it.
    pub fn autoscaled_by(self, name: &str) -> Self {
        Self { autoscaler: Some(meta("HorizontalPodAutoscaler", name)), ..self }
    }

    pub(super) fn topmost(&self) -> &Object {
        self.owner.as_ref().map_or(&self.object, |owner| owner.topmost())
    }

    fn reference(&self) -> Controller {
        let Object { api_version, kind, meta } = self.object.clone();
        Controller { api_version, kind, name: meta.name, uid: meta.uid }
    }
}
