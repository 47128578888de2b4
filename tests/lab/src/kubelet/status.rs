//! What the kubelet reports of a pod. A scenario on a real node holds it to what a real one reports.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::NEVER_READY;

/// The exit code of a process that SIGTERM has ended.
const TERMINATED: i32 = 143;

pub fn running_status(pod: &Pod) -> Value {
    let now = Timestamp::now();
    let ready = !pod.annotations().contains_key(NEVER_READY);
    json!({
        "phase": "Running",
        "startTime": now,
        "conditions": [
            condition("Initialized", true),
            condition("ContainersReady", ready),
            condition("Ready", ready),
        ],
        "containerStatuses": container_statuses(pod, ready, &json!({"running": {"startedAt": now}})),
    })
}

/// Failed, as when a signal ends the containers, so that a Job does not count the pod as a completion.
pub fn stopped_status(pod: &Pod) -> Value {
    let end = json!({"exitCode": TERMINATED, "reason": "Error", "finishedAt": Timestamp::now()});
    json!({
        "phase": "Failed",
        "conditions": [condition("ContainersReady", false), condition("Ready", false)],
        "containerStatuses": container_statuses(pod, false, &json!({"terminated": end})),
    })
}

fn container_statuses(pod: &Pod, ready: bool, state: &Value) -> Vec<Value> {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    containers
        .map(|container| {
            json!({
                "name": container.name,
                "image": container.image,
                "imageID": "",
                "ready": ready,
                "started": state["running"].is_object(),
                "restartCount": 0,
                "state": state,
            })
        })
        .collect()
}

fn condition(condition_type: &str, holds: bool) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": condition_type, "status": status, "lastTransitionTime": Timestamp::now()})
}
