//! What a pod demands of its node.

use serde_json::{Value, json};

use super::Workload;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

impl Workload {
    /// Requests an amount of a resource, such as `250m` of `cpu`.
    pub fn requesting(self, resource: &str, amount: &str) -> Self {
        self.merge_container(json!({"resources": {"requests": {resource: amount}}}))
    }

    /// Takes a TCP port of the node.
    pub fn host_port(self, port: u16) -> Self {
        self.merge_container(json!({"ports": [{"containerPort": port, "hostPort": port}]}))
    }

    /// Mounts a PersistentVolumeClaim.
    pub fn claiming(self, claim: &str) -> Self {
        let volume = json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
        self.merge_pod(json!({"spec": {"volumes": [volume]}}))
    }

    /// Adds to the node selector.
    pub fn selecting_nodes(self, key: &str, value: &str) -> Self {
        self.merge_pod(json!({"spec": {"nodeSelector": {key: value}}}))
    }

    /// Adds a term of required node affinity, with an operator such as `NotIn`.
    pub fn requiring_nodes(self, key: &str, operator: &str, values: &[&str]) -> Self {
        let term = json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        self.requiring("nodeAffinity", json!({"nodeSelectorTerms": [term]}))
    }

    /// Requires a pod labelled `app=APP` on a node with the same value of the label `topology`.
    pub fn near(self, app: &str, topology: &str) -> Self {
        self.requiring("podAffinity", json!([pods_of(app, topology)]))
    }

    /// The opposite of [`Workload::near`].
    pub fn away_from(self, app: &str, topology: &str) -> Self {
        self.requiring("podAntiAffinity", json!([pods_of(app, topology)]))
    }

    /// Requires a skew of at most one among the pods labelled `app=APP`.
    pub fn spreading(self, app: &str, topology: &str) -> Self {
        let mut constraint = pods_of(app, topology);
        constraint["maxSkew"] = json!(1);
        constraint["whenUnsatisfiable"] = json!("DoNotSchedule");
        self.merge_pod(json!({"spec": {"topologySpreadConstraints": [constraint]}}))
    }

    fn requiring(self, affinity: &str, terms: Value) -> Self {
        self.merge_pod(json!({"spec": {"affinity": {affinity: {REQUIRED: terms}}}}))
    }
}

fn pods_of(app: &str, topology: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology})
}
