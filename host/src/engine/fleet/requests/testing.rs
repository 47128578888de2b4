//! Nodes for the tests of requests.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::engine::testing::second;
use crate::view::{Item, Kind, Node};

/// A Ready node whose conditions have shown `phase` since second 0. Marks are given as JSON, and other annotations
/// as text.
pub fn node(annotations: &Value, phase: Option<&str>, is_cordoned: bool) -> Arc<Node> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let annotations: Value =
        annotations.as_object().unwrap().iter().map(|(key, value)| (key.clone(), text(value))).collect();
    let mut conditions = vec![json!({"type": "Ready", "status": "True"})];
    conditions.extend(phase.map(
        |phase| json!({"type": "Drained", "status": "False", "reason": phase, "message": "", "lastHeartbeatTime": second(0)}),
    ));
    let json = json!({
        "metadata": {"name": "a", "uid": "a", "resourceVersion": "1", "annotations": annotations},
        "spec": {"unschedulable": is_cordoned},
        "status": {"conditions": conditions},
    });
    Item::from_json(&Kind::NODE, &json).unwrap().node().unwrap().clone()
}

pub fn triggered() -> Value {
    json!({"version": 1, "policy": "test", "code": "sick", "message": "it is sick", "at": second(0), "priority": 0})
}

pub fn rolling(name: &str, step: &str, has_failed: bool) -> Value {
    json!({
        "version": 1, "name": name, "by": "alice", "began": second(0), "size": 1, "until": "rebooted", "runner": name,
        "step": step, "at": second(0), "failure": has_failed.then(|| json!({"code": "late", "message": "it is late"})),
    })
}
