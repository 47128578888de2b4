//! What the kubelet reports of a pod. A scenario on a real node holds it to what a real one reports.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::NEVER_READY;

/// The exit code of a process that SIGTERM has ended.
const TERMINATED: i32 = 143;

/// The reason of a waiting container that the kubelet is going to start again.
pub const RESTARTING: &str = "ContainerCreating";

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
    ended_status(pod, TERMINATED)
}

/// Of a pod whose containers have exited for good.
pub fn ended_status(pod: &Pod, code: i32) -> Value {
    let (phase, reason) = if code == 0 { ("Succeeded", "Completed") } else { ("Failed", "Error") };
    let end = json!({"exitCode": code, "reason": reason, "finishedAt": Timestamp::now()});
    json!({
        "phase": phase,
        "conditions": [condition("ContainersReady", false), condition("Ready", false)],
        "containerStatuses": container_statuses(pod, false, &json!({"terminated": end})),
    })
}

/// Of a pod that has run, and whose containers are down.
pub fn waiting_status(pod: &Pod, reason: &str) -> Value {
    json!({
        "conditions": [condition("ContainersReady", false), condition("Ready", false)],
        "containerStatuses": container_statuses(pod, false, &json!({"waiting": {"reason": reason}})),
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
