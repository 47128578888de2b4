//! An object as the API server returned it.

use std::fmt;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::Value;

/// Any Kubernetes object. Index it like JSON for what has no method: `pod["spec"]["priority"]`.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Object(pub(crate) Value);

impl Object {
    /// Its name.
    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// Its namespace, or nothing if its kind has none.
    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    /// How the lab's methods name it: `NAMESPACE/NAME`, or `NAME` if its kind has no namespace.
    pub fn key(&self) -> String {
        match self.namespace() {
            "" => self.name().to_owned(),
            namespace => format!("{namespace}/{}", self.name()),
        }
    }

    /// Its UID.
    pub fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["labels"][key].as_str()
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    /// An annotation that holds JSON, as Bailiff's marks do. Null if there is none.
    pub fn mark(&self, key: &str) -> Value {
        let parse = |text| serde_json::from_str(text).unwrap_or_else(|_| panic!("{key} is not JSON: {text}"));
        self.annotation(key).map_or(Value::Null, parse)
    }

    /// A pod's node, or nothing if it is not bound.
    pub fn node(&self) -> &str {
        self.text("/spec/nodeName")
    }

    /// A pod's or a namespace's phase.
    pub fn phase(&self) -> &str {
        self.text("/status/phase")
    }

    /// The status condition of this type.
    pub fn condition(&self, condition_type: &str) -> Option<&Value> {
        self.0["status"]["conditions"]
            .as_array()?
            .iter()
            .find(|condition| condition["type"] == condition_type)
    }

    /// Whether a pod or a node is Ready.
    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(|condition| condition["status"] == "True")
    }

    /// Whether its deletion has begun.
    pub fn is_terminating(&self) -> bool {
        !self.0["metadata"]["deletionTimestamp"].is_null()
    }

    /// Whether a node is unschedulable.
    pub fn is_cordoned(&self) -> bool {
        self.0["spec"]["unschedulable"] == true
    }

    /// A node's first taint with this key.
    pub fn taint(&self, key: &str) -> Option<&Value> {
        self.0["spec"]["taints"].as_array()?.iter().find(|taint| taint["key"] == key)
    }

    /// A node's boot ID.
    pub fn boot_id(&self) -> &str {
        self.text("/status/nodeInfo/bootID")
    }

    /// Whether its controller has seen its latest spec.
    pub(crate) fn is_observed(&self) -> bool {
        self.0["status"]["observedGeneration"] == self.0["metadata"]["generation"]
    }

    /// The resource version of an object or a list, which in the lab is always a revision of etcd.
    pub(crate) fn revision(&self) -> u64 {
        self.text("/metadata/resourceVersion").parse().expect("a resource version is a number")
    }

    /// The items of a list.
    pub(crate) fn into_items(mut self) -> Vec<Self> {
        match self.0["items"].take() {
            Value::Array(items) => items.into_iter().map(Self).collect(),
            _ => Vec::new(),
        }
    }

    fn text(&self, pointer: &str) -> &str {
        self.0.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

/// Only the key, which keeps a failed assertion about a list of pods readable.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.key())
    }
}
