//! A cluster's objects, as a server would give them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::EPOCH;
use super::cluster::{App, AppKind, Cluster, LATE_NODE, Limit, Quirk, SPARE_NODE};
use crate::snapshot::marker::Marker;

pub const NAMESPACE: &str = "shop";

/// The label of the group whose pods `zones` looks after.
pub const GROUP: &str = "group";

pub const ZONE: &str = "topology.kubernetes.io/zone";

/// The annotation of [`Quirk::Protected`], and for how many seconds from a pod's start it holds.
pub const PROTECTION: (&str, i64) = ("karpenter.sh/do-not-disrupt", 68);

pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// How old everything is when a case begins.
const AGE: Duration = Duration::from_secs(60);

const HASH: &str = "5d4f";

fn born() -> Timestamp {
    EPOCH - AGE
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value, status: Value) -> Value {
    let metadata = json!({
        "namespace": NAMESPACE,
        "name": name,
        "uid": format!("{kind}/{name}"),
        "resourceVersion": "1",
        "generation": 1,
        "creationTimestamp": born(),
    });
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
}

fn owned_by(owner: &Value, mut owned: Value) -> Value {
    owned["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
    }]);
    owned
}

fn budget(name: &str, labels: Value, limit: Limit) -> Value {
    let mut spec = match limit {
        Limit::MaxUnavailable(pods) => json!({"maxUnavailable": pods}),
        Limit::MinAvailable(pods) => json!({"minAvailable": pods}),
        Limit::Half => json!({"minAvailable": "50%"}),
    };
    spec["selector"] = json!({"matchLabels": labels});
    object("policy/v1", "PodDisruptionBudget", name, spec, json!({}))
}

/// The model fills in the numbers.
fn counted(mut budget: Value) -> Value {
    budget["status"]["observedGeneration"] = json!(1);
    budget
}

fn running_pod(name: &str, template: &Value, node: &str, start_seconds: u32) -> Value {
    let ready_at = born() + Duration::from_secs(start_seconds.into());
    let status = json!({
        "phase": "Running",
        "startTime": born(),
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": ready_at}],
    });
    let mut pod = object("v1", "Pod", name, template["spec"].clone(), status);
    pod["spec"]["nodeName"] = json!(node);
    pod["metadata"]["labels"] = template["metadata"]["labels"].clone();
    pod["metadata"]["annotations"] = template["metadata"]["annotations"].clone();
    pod
}

fn template(labels: Value, grace_seconds: u32) -> Value {
    let containers = json!([{"name": "main", "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}}}]);
    let spec = json!({"containers": containers, "terminationGracePeriodSeconds": grace_seconds});
    json!({"metadata": {"labels": labels, "annotations": {}}, "spec": spec})
}

fn tolerate_cordon(template: &mut Value) {
    template["spec"]["tolerations"] =
        json!([{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]);
}

fn workload(kind: &str, name: &str, replicas: u32, selector: Value, template: &Value) -> Value {
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": selector}, "template": template});
    let status = json!({
        "observedGeneration": 1,
        "replicas": replicas,
        "updatedReplicas": replicas,
        "readyReplicas": replicas,
        "availableReplicas": replicas,
    });
    object("apps/v1", kind, name, spec, status)
}

/// It says that the objects beside it are all that there are.
fn marker() -> Value {
    Marker { taken: Some(EPOCH), ..Marker::default() }.to_json()
}

fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}), json!({}))
}

fn node(name: &str) -> Value {
    let status = json!({
        "allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": born()}],
        "nodeInfo": {"bootID": "first-boot"},
    });
    let mut node = object("v1", "Node", name, json!({}), status);
    let pool = if name == SPARE_NODE { "spare" } else { "main" };
    let zone = if name.ends_with(['0', '2']) { "east" } else { "west" };
    node["metadata"]["namespace"] = json!("");
    node["metadata"]["labels"] = json!({"kubernetes.io/hostname": name, "pool": pool, ZONE: zone});
    node
}

/// With its pod on each of these nodes.
fn daemon_set<'n>(nodes: impl Iterator<Item = &'n str>) -> Vec<Value> {
    let mut template = template(json!({"app": "agent"}), 1);
    tolerate_cordon(&mut template);
    let set = object("apps/v1", "DaemonSet", "agent", json!({"template": template}), json!({}));
    let daemon = |node: &str| owned_by(&set, running_pod(&format!("agent-{node}"), &template, node, 1));
    nodes.map(daemon).chain([set.clone()]).collect()
}

/// The template of a node's action.
pub(super) fn action_pod() -> Value {
    let spec =
        json!({"containers": [{"name": "main", "image": "reboot"}], "terminationGracePeriodSeconds": 1});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": NAMESPACE, "name": "reboot"}, "spec": spec})
}

/// A cluster that looks the same from each node at any size: a DaemonSet, and for each node an app of three under
/// `maxUnavailable: 1`, with ten apps to a namespace.
pub fn fleet(size: usize) -> Vec<Value> {
    let nodes: Vec<_> = (0..size).map(|place| format!("node-{place:05}")).collect();
    let mut objects = vec![marker(), namespace(NAMESPACE)];
    objects.extend(nodes.iter().map(|name| node(name)));
    objects.extend(daemon_set(nodes.iter().map(String::as_str)));
    for place in 0..size {
        let (name, team) = (format!("app{place}"), format!("team-{}", place / 10));
        let labels = json!({"app": name});
        let template = template(labels.clone(), 1);
        let set = workload("ReplicaSet", &name, 3, labels.clone(), &template);
        let pod = |replica: usize| {
            let node = &nodes[(place + replica) % size];
            owned_by(&set, running_pod(&format!("{name}-{replica}"), &template, node, 2))
        };
        let budget = counted(budget(&name, labels, Limit::MaxUnavailable(1)));
        for mut object in (0..3).map(pod).chain([set.clone(), budget]) {
            object["metadata"]["namespace"] = json!(team);
            objects.push(object);
        }
        objects.push(namespace(&team));
    }
    objects
}

impl Cluster {
    /// [`LATE_NODE`] is among them, since the model's scheduler knows only the room of the nodes that it starts with.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects = vec![marker(), namespace(NAMESPACE)];
        objects.extend(self.pool.iter().chain(&[SPARE_NODE, LATE_NODE]).map(|name| self.node(name)));
        objects.extend(self.apps.iter().flat_map(App::objects));
        if let Some(pods) = self.shared_budget {
            objects.push(counted(budget("shared", json!({GROUP: "all"}), Limit::MaxUnavailable(pods))));
        }
        if self.has_daemons {
            objects.extend(daemon_set(self.pool.iter().copied()));
        }
        if self.has_leftover {
            let mut pod = running_pod("report", &template(json!({"app": "report"}), 1), self.pool[0], 1);
            pod["status"] = json!({"phase": "Succeeded"});
            objects.push(pod);
        }
        objects
    }

    pub fn node(&self, name: &str) -> Value {
        let mut node = node(name);
        if self.control_plane.contains(&name) {
            node["metadata"]["labels"][CONTROL_PLANE] = json!("");
        }
        node
    }
}

impl App {
    /// Its budget under this name, as it is before the controller has counted it.
    pub fn new_budget(&self, name: &str) -> Option<Value> {
        self.budget.map(|limit| budget(name, json!({"app": self.name}), limit))
    }

    fn template(&self) -> Value {
        let mut template = template(json!({"app": self.name}), self.grace_seconds);
        if self.kind != AppKind::Bare {
            template["metadata"]["labels"][GROUP] = json!("all");
        }
        match self.quirk {
            Quirk::Stays => template["metadata"]["labels"]["role"] = json!("stays"),
            Quirk::GoesLast => template["metadata"]["labels"]["role"] = json!("last"),
            Quirk::Protected => {
                template["metadata"]["annotations"][PROTECTION.0] = json!(format!("{}s", PROTECTION.1));
            }
            Quirk::ToleratesCordon => tolerate_cordon(&mut template),
            Quirk::LocalData => template["spec"]["volumes"] = json!([{"name": "cache", "emptyDir": {}}]),
            Quirk::None | Quirk::Migrated | Quirk::Relabelled => {}
        }
        template
    }

    fn objects(&self) -> Vec<Value> {
        let (name, replicas, mut template) = (self.name, self.replicas(), self.template());
        // The pods' controller comes last.
        let mut objects = match self.kind {
            AppKind::Bare => Vec::new(),
            AppKind::StatefulSet => {
                vec![workload("StatefulSet", name, replicas, json!({"app": name}), &template)]
            }
            AppKind::Deployment => {
                let mut deployment = workload("Deployment", name, replicas, json!({"app": name}), &template);
                deployment["spec"]["minReadySeconds"] = json!(self.min_ready_seconds);
                deployment["spec"]["strategy"] = match self.max_surge {
                    Some(pods) => {
                        json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": pods, "maxUnavailable": 1}})
                    }
                    None => json!({"type": "Recreate"}),
                };
                template["metadata"]["labels"]["pod-template-hash"] = json!(HASH);
                let selector = json!({"app": name, "pod-template-hash": HASH});
                let set = workload("ReplicaSet", &format!("{name}-{HASH}"), replicas, selector, &template);
                let set = owned_by(&deployment, set);
                vec![deployment, set]
            }
        };
        let controller = objects.last().cloned();
        for (place, node) in self.nodes.iter().enumerate() {
            let pod = running_pod(&format!("{name}-{place}"), &template, node, self.start_seconds);
            objects.push(controller.iter().fold(pod, |pod, controller| owned_by(controller, pod)));
        }
        objects.extend(self.new_budget(name).map(counted));
        objects
    }
}
