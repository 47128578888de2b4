//! Pods, and the controllers that make them.

use std::time::Duration;

use serde_json::{Value, json};

use super::merge;
use crate::api::Kind;
use crate::kubelet;

/// What a controller selects its pods by. It is not `app`, so that several workloads can share that.
pub(crate) const WORKLOAD_LABEL: &str = "workload";

/// A bare pod or a controller of pods, to be created.
///
/// It is in the namespace `default`, and its pods are labelled `app=NAME`. Methods describe its pods
/// unless they say otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload {
    kind: Kind,
    object: Value,
}

/// A pod with no controller.
pub fn pod(name: &str) -> Workload {
    let pod = Workload { kind: Kind::POD, object: header("v1", "Pod", name) };
    pod.label("app", name).merge_pod(json!({"spec": {"containers": [{"name": "main", "image": "app"}]}}))
}

/// A Deployment.
pub fn deployment(name: &str, replicas: u32) -> Workload {
    app(Kind::DEPLOYMENT, "Deployment", name).merge(json!({"spec": {"replicas": replicas}}))
}

/// A ReplicaSet that no Deployment owns.
pub fn replica_set(name: &str, replicas: u32) -> Workload {
    app(Kind::REPLICA_SET, "ReplicaSet", name).merge(json!({"spec": {"replicas": replicas}}))
}

/// A StatefulSet, whose pods are `NAME-0` and so on.
pub fn stateful_set(name: &str, replicas: u32) -> Workload {
    app(Kind::STATEFUL_SET, "StatefulSet", name)
        .merge(json!({"spec": {"replicas": replicas, "serviceName": name}}))
}

/// A DaemonSet.
pub fn daemon_set(name: &str) -> Workload {
    app(Kind::DAEMON_SET, "DaemonSet", name)
}

/// A Job that runs `pods` pods at once. They do not finish by themselves.
pub fn job(name: &str, pods: u32) -> Workload {
    controller(Kind::JOB, header("batch/v1", "Job", name), name)
        .merge(json!({"spec": {"parallelism": pods, "completions": pods}}))
        .merge_pod(json!({"spec": {"restartPolicy": "Never"}}))
}

fn app(kind: Kind, kind_name: &str, name: &str) -> Workload {
    controller(kind, header("apps/v1", kind_name, name), name)
        .merge(json!({"spec": {"selector": {"matchLabels": {WORKLOAD_LABEL: name}}}}))
}

fn controller(kind: Kind, object: Value, name: &str) -> Workload {
    let template = pod(name).label(WORKLOAD_LABEL, name).object;
    Workload { kind, object }
        .merge_pod(json!({"metadata": {"labels": template["metadata"]["labels"]}, "spec": template["spec"]}))
}

fn header(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "default"}})
}

impl Workload {
    /// Puts it and its pods in another namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        self.merge(json!({"metadata": {"namespace": namespace}}))
    }

    /// Binds a bare pod to `node`. A controller's pods go there while they can, and elsewhere once it is
    /// cordoned.
    pub fn on(self, node: &str) -> Self {
        if self.is_bare() { self.pinned_to(node) } else { self.preferring(node) }
    }

    /// Has the scheduler choose `node` while it can, even for a bare pod.
    pub fn preferring(self, node: &str) -> Self {
        let is_the_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
        self.merge_pod(json!({"spec": {"affinity": {"nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "preference": {"matchExpressions": [is_the_node]}},
            ],
        }}}}))
    }

    /// Names the node in the spec, so that replacements come back to it in spite of a cordon.
    pub fn pinned_to(self, node: &str) -> Self {
        self.merge_pod(json!({"spec": {"nodeName": node}}))
    }

    /// Keeps its pods to the nodes of a pool: see [`Lab::add_to_pool`](crate::Lab::add_to_pool).
    pub fn in_pool(self, pool: &str) -> Self {
        self.merge_pod(json!({"spec": {"nodeSelector": {"pool": pool}}}))
    }

    /// Adds or replaces a label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.merge_pod(json!({"metadata": {"labels": {key: value}}}))
    }

    /// Adds an annotation.
    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.merge_pod(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Adds a finalizer, whose name must be qualified, like `example.com/hold`.
    pub fn finalizer(self, name: &str) -> Self {
        self.merge_pod(json!({"metadata": {"finalizers": [name]}}))
    }

    /// Makes a bare pod, which must be on a node, the mirror of a static pod.
    pub fn mirror(self) -> Self {
        self.annotation("kubernetes.io/config.mirror", "static")
    }

    /// Adds an `emptyDir` volume.
    pub fn empty_dir(self) -> Self {
        self.merge_pod(json!({"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}}))
    }

    /// Sets the priority class, which must exist.
    pub fn priority_class(self, name: &str) -> Self {
        self.merge_pod(json!({"spec": {"priorityClassName": name}}))
    }

    /// Sets `terminationGracePeriodSeconds`.
    pub fn grace(self, seconds: u32) -> Self {
        self.merge_pod(json!({"spec": {"terminationGracePeriodSeconds": seconds}}))
    }

    /// Tolerates the taint `key`. An empty key tolerates every taint, and the cordon.
    pub fn tolerating(self, key: &str) -> Self {
        self.merge_pod(json!({"spec": {"tolerations": [{"key": key, "operator": "Exists"}]}}))
    }

    /// Overrides how long the kubelet takes to start the pod.
    pub fn start_delay(self, delay: Duration) -> Self {
        self.annotation(kubelet::START_DELAY, &delay.as_millis().to_string())
    }

    /// Overrides how long the kubelet takes to stop the pod. The deletion's grace cuts it short.
    pub fn stop_delay(self, delay: Duration) -> Self {
        self.annotation(kubelet::STOP_DELAY, &delay.as_millis().to_string())
    }

    /// Has the pod's containers exit with `code` once they have run this long. They are not restarted.
    pub fn exits(self, code: i32, after: Duration) -> Self {
        self.annotation(kubelet::EXIT_CODE, &code.to_string())
            .annotation(kubelet::RUN_TIME, &after.as_millis().to_string())
    }

    /// Has the pod run without becoming Ready.
    pub fn never_ready(self) -> Self {
        self.annotation(kubelet::NEVER_READY, "true")
    }

    /// Has the pod stay terminating, even past its grace.
    pub fn never_stops(self) -> Self {
        self.annotation(kubelet::NEVER_STOPS, "true")
    }

    /// Hides the pod from the kubelet. It costs nothing, and its status is the scenario's to set.
    pub fn ignored_by_kubelet(self) -> Self {
        self.label(kubelet::IGNORED, "true")
    }

    /// Merges any other fields into the pod's first container. Lists are appended to.
    pub fn merge_container(mut self, fields: Value) -> Self {
        let pod = if self.is_bare() { &mut self.object } else { &mut self.object["spec"]["template"] };
        merge(&mut pod["spec"]["containers"][0], fields);
        self
    }

    /// Merges any other fields into the pod or the pod template. Lists are appended to.
    pub fn merge_pod(self, fields: Value) -> Self {
        let fields = if self.is_bare() { fields } else { json!({"spec": {"template": fields}}) };
        self.merge(fields)
    }

    /// Merges any other fields into the object itself. Lists are appended to.
    pub fn merge(mut self, fields: Value) -> Self {
        merge(&mut self.object, fields);
        self
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    fn is_bare(&self) -> bool {
        self.object["kind"] == "Pod"
    }
}

impl From<Workload> for Value {
    fn from(workload: Workload) -> Self {
        workload.object
    }
}
