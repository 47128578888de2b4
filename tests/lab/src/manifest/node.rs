//! Nodes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::merge;

/// A node to be created.
#[derive(Clone, Debug)]
#[must_use]
pub struct Node(Value);

/// A Ready node with room for a thousand pods. Its boot ID and its addresses follow from its name.
pub fn node(name: &str) -> Node {
    let room = json!({"cpu": "64", "memory": "256Gi", "pods": "1000"});
    Node(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": node_conditions(true),
            "nodeInfo": {"bootID": format!("first-boot-of-{name}")},
        },
    }))
    .addresses(&[("InternalIP", &address_of(name).to_string()), ("Hostname", name)])
}

/// On loopback, so that whatever takes it at its word reaches no other machine.
fn address_of(name: &str) -> Ipv4Addr {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let [high, low, ..] = hasher.finish().to_le_bytes();
    Ipv4Addr::new(127, 1, high, low)
}

pub(crate) fn node_conditions(ready: bool) -> Value {
    let (status, reason) = if ready { ("True", "KubeletReady") } else { ("Unknown", "NodeStatusUnknown") };
    let now = jiff::Timestamp::now();
    json!([{"type": "Ready", "status": status, "reason": reason, "lastTransitionTime": now}])
}

impl Node {
    /// Adds a label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"labels": {key: value}}}))
    }

    /// Adds an annotation.
    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.merge(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Puts it in a zone.
    pub fn zone(self, zone: &str) -> Self {
        self.label("topology.kubernetes.io/zone", zone)
    }

    /// Replaces its addresses, each of which is a type such as `InternalIP` and a text.
    pub fn addresses(mut self, addresses: &[(&str, &str)]) -> Self {
        self.0["status"]["addresses"] =
            addresses.iter().map(|(kind, address)| json!({"type": kind, "address": address})).collect();
        self
    }

    /// Adds a taint with an effect such as `NoSchedule`.
    pub fn taint(self, key: &str, effect: &str) -> Self {
        self.merge(json!({"spec": {"taints": [{"key": key, "effect": effect}]}}))
    }

    /// Makes it unschedulable.
    pub fn cordoned(self) -> Self {
        self.merge(json!({"spec": {"unschedulable": true}}))
    }

    /// Makes it unreachable, so that its pods neither start nor stop.
    pub fn not_ready(mut self) -> Self {
        self.0["status"]["conditions"] = node_conditions(false);
        self
    }

    /// Merges any other fields in. Lists are appended to.
    pub fn merge(mut self, fields: Value) -> Self {
        merge(&mut self.0, fields);
        self
    }
}

impl From<Node> for Value {
    fn from(node: Node) -> Self {
        node.0
    }
}
