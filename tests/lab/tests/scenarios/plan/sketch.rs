//! A cluster that exists only as a file.

use bailiff_lab::*;

use super::answer::{Plan, name_of};
use crate::policies::desk::{Desk, Ran};

/// When every sketch was taken, and when its plans start. It is a Friday.
pub const NOW: &str = "2027-01-08T12:00:00Z";
const CREATED: &str = "2027-01-08T09:00:00Z";
const READY: &str = "2027-01-08T09:00:20Z";

/// Objects as a control plane would have left them. Every pod took 20 s to start and, unless it says
/// otherwise, has the default grace of 30 s.
#[derive(Clone)]
#[must_use]
pub struct Sketch {
    objects: Vec<Value>,
}

impl Sketch {
    /// Empty nodes, marked as a whole snapshot.
    pub fn of_nodes(names: &[&str]) -> Self {
        let marker = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": "default", "name": "bailiff-snapshot"},
            "data": {"version": "1", "takenAt": NOW},
        });
        Self { objects: vec![marker] }.with(namespace("default")).with_all(names.iter().copied().map(node))
    }

    /// Two pods of `web` on `a`, under a budget that allows one to go, and the empty node `b`. A drain of `a`
    /// finishes only if the first replacement becomes Ready.
    pub fn guarded(shape: impl FnOnce(Workload) -> Workload) -> Self {
        Self::of_nodes(&["a", "b"])
            .running(shape(deployment("web", 2)), &["a", "a"])
            .protected(budget("web").max_unavailable(1))
    }

    /// Takes away the mark of a whole snapshot.
    pub fn unmarked(self) -> Self {
        self.without("ConfigMap", "bailiff-snapshot")
    }

    /// Adds an object, in place of any other of its kind and name.
    pub fn with(self, object: impl Into<Value>) -> Self {
        let mut object: Value = object.into();
        object["metadata"]["uid"] = json!(uid(&object));
        object["metadata"]["generation"] = json!(1);
        object["metadata"]["creationTimestamp"] = json!(CREATED);
        let mut sketch = self.without(kind_of(&object), name_of(&object["metadata"]));
        sketch.objects.push(object);
        sketch
    }

    pub fn with_all(self, objects: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        objects.into_iter().fold(self, |sketch, object| sketch.with(object))
    }

    pub fn without(mut self, kind: &str, name: &str) -> Self {
        self.objects.retain(|object| !is(object, kind, name));
        self
    }

    pub fn changing(mut self, kind: &str, name: &str, change: impl FnOnce(&mut Value)) -> Self {
        let object = self.objects.iter_mut().find(|object| is(object, kind, name));
        change(object.unwrap_or_else(|| panic!("the sketch has no {kind} {name}")));
        self
    }

    /// Replaces a pod's status with what `status` makes of the pod.
    pub fn reporting(self, name: &str, status: fn(&Value) -> Value) -> Self {
        self.changing("Pod", name, |pod| pod["status"] = status(pod))
    }

    /// Adds a bare pod, or a workload with a pod on each of `nodes`: `NAME-0`, `NAME-1` and so on. A
    /// Deployment gets the ReplicaSet `NAME-v1`.
    pub fn running(mut self, workload: Workload, nodes: &[&str]) -> Self {
        let mut owner = Value::from(workload);
        if owner["kind"] == "Pod" {
            return self.with(started(owner, nodes[0]));
        }
        let name = name_of(&owner["metadata"]).to_owned();
        owner["status"] = json!({"observedGeneration": 1, "replicas": nodes.len()});
        if owner["kind"] == "Deployment" {
            let mut replica_set = owner.clone();
            replica_set["kind"] = json!("ReplicaSet");
            replica_set["metadata"]["name"] = json!(format!("{name}-v1"));
            replica_set["metadata"]["ownerReferences"] = references_to(&owner);
            self = self.with(owner);
            owner = replica_set;
        }
        for (ordinal, node) in nodes.iter().enumerate() {
            let mut pod = owner["spec"]["template"].clone();
            pod["apiVersion"] = json!("v1");
            pod["kind"] = json!("Pod");
            pod["metadata"]["namespace"] = owner["metadata"]["namespace"].clone();
            pod["metadata"]["name"] = json!(format!("{name}-{ordinal}"));
            pod["metadata"]["ownerReferences"] = references_to(&owner);
            self = self.with(started(pod, node));
        }
        self.with(owner)
    }

    /// Adds a budget with a whole-number limit, counted over the pods so far that are labelled `app=NAME`.
    pub fn protected(self, budget: Budget) -> Self {
        let mut budget = Value::from(budget);
        let app = &budget["metadata"]["name"];
        let pods: Vec<_> =
            self.objects.iter().filter(|object| object["metadata"]["labels"]["app"] == *app).collect();
        let expected = pods.len() as u64;
        let healthy = pods.into_iter().filter(|pod| is_ready(pod)).count() as u64;
        let desired = match budget["spec"]["maxUnavailable"].as_u64() {
            Some(unavailable) => expected.saturating_sub(unavailable),
            None => budget["spec"]["minAvailable"].as_u64().expect("the limit is a whole number"),
        };
        budget["status"] = json!({
            "observedGeneration": 1,
            "expectedPods": expected,
            "currentHealthy": healthy,
            "desiredHealthy": desired,
            "disruptionsAllowed": healthy.saturating_sub(desired),
        });
        self.with(budget)
    }

    pub fn objects(&self) -> &[Value] {
        &self.objects
    }

    /// As `kubectl get -o json` prints it.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": self.objects}))
    }

    /// A folder that holds it as `cluster.json`.
    pub fn on_desk(&self) -> Desk {
        let desk = Desk::new();
        desk.write("cluster.json", self.to_json());
        desk
    }

    pub async fn plan(&self, args: &str) -> Plan {
        plan_on(&self.on_desk(), &format!("-f cluster.json {args}")).await
    }

    pub async fn plan_as_text(&self, args: &str) -> Ran {
        self.on_desk().bailiff(&format!("plan -f cluster.json --at {NOW} {args}")).await
    }
}

/// Plans from files on a desk, starting at [`NOW`] unless `args` has another `--at`.
pub async fn plan_on(desk: &Desk, args: &str) -> Plan {
    Plan::of_files(&desk.bailiff(&format!("plan --at {NOW} {args} -o json")).await)
}

/// The `ownerReferences` of something that `owner` controls.
pub fn references_to(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": uid(owner),
        "controller": true,
    }])
}

fn started(mut pod: Value, node: &str) -> Value {
    pod["spec"]["nodeName"] = json!(node);
    pod["status"] = json!({
        "phase": "Running",
        "startTime": CREATED,
        "conditions": [
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": CREATED},
            {"type": "Ready", "status": "True", "lastTransitionTime": READY},
        ],
    });
    pod
}

fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn is(object: &Value, kind: &str, name: &str) -> bool {
    object["kind"] == kind && object["metadata"]["name"] == name
}

fn kind_of(object: &Value) -> &str {
    object["kind"].as_str().expect("an object has a kind")
}

fn uid(object: &Value) -> String {
    format!("{}-{}", kind_of(object), name_of(&object["metadata"]))
}
