//! Makes the JSON that a policy may see agree with what the model has changed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::view::demands::entries;
use crate::view::{Item, Node, Pod};
use crate::wit::{self, Meta};

pub fn refresh(item: &mut Item) {
    let Some(Ok(mut json)) = item.meta().json.as_deref().map(serde_json::from_str::<Value>) else { return };
    match &*item {
        Item::Node(node) => refresh_node(&mut json, node),
        Item::Pod(pod) => refresh_pod(&mut json, pod),
        _ => {}
    }
    item.meta_mut().json = Some(json.to_string());
}

/// Null takes the key out.
fn set(json: &mut Value, section: &str, key: &str, value: Value) {
    let mut fields = json[section].as_object().cloned().unwrap_or_default();
    match value {
        Value::Null => fields.remove(key),
        value => fields.insert(key.to_owned(), value),
    };
    json[section] = fields.into();
}

fn refresh_metadata(json: &mut Value, meta: &Meta) {
    set(json, "metadata", "name", json!(meta.name));
    set(json, "metadata", "uid", json!(meta.uid));
    set(json, "metadata", "creationTimestamp", json!(wit::time(meta.created)));
    for (key, pairs) in [("labels", &meta.labels), ("annotations", &meta.annotations)] {
        let pairs: BTreeMap<_, _> = pairs.iter().cloned().collect();
        set(json, "metadata", key, json!((!pairs.is_empty()).then_some(pairs)));
    }
}

fn refresh_pod(json: &mut Value, pod: &Pod) {
    let deadline = pod.meta.termination.as_ref().map(|termination| wit::time(termination.deadline));
    let ready = if pod.is_ready() { "True" } else { "False" };
    refresh_metadata(json, &pod.meta);
    set(json, "metadata", "deletionTimestamp", json!(deadline));
    set(json, "spec", "nodeName", json!(pod.node_name));
    set(json, "status", "phase", json!(pod.phase));
    set(json, "status", "conditions", json!([{"type": "Ready", "status": ready}]));
}

fn refresh_node(json: &mut Value, node: &Node) {
    refresh_metadata(json, &node.meta);
    set(json, "spec", "unschedulable", json!(node.unschedulable.then_some(true)));

    let taint = |wit::Taint { key, value, effect }: &wit::Taint| {
        let mut taint = json!({"key": key, "effect": effect});
        if !value.is_empty() {
            taint["value"] = json!(value);
        }
        if let Some(added) = node.taints_added.get(&(key.clone(), effect.clone())) {
            taint["timeAdded"] = json!(added);
        }
        taint
    };
    let taints: Vec<_> = node.taints.iter().map(taint).collect();
    set(json, "spec", "taints", json!((!taints.is_empty()).then_some(taints)));

    let mut conditions: Vec<_> = entries(&json["status"]["conditions"]).cloned().collect();
    if let Some(ready) = node.conditions.iter().find(|condition| condition.type_ == "Ready")
        && !conditions.iter().any(|shown| shown["type"] == "Ready" && shown["status"] == ready.status)
    {
        conditions.retain(|shown| shown["type"] != "Ready");
        conditions.push(json!({
            "type": "Ready",
            "status": ready.status,
            "reason": ready.reason,
            "lastTransitionTime": ready.changed.map(wit::time),
        }));
        set(json, "status", "conditions", conditions.into());
    }
    if !node.boot_id.is_empty() {
        set(&mut json["status"], "nodeInfo", "bootID", json!(node.boot_id));
    }
}
