//! `bailiff serve`: drains on request, the webhook, swaps, replicas and the manifests.
//!
//! A case is a function with nodes and pods of its own, and related cases share a lab.

mod callers;
mod changeover;
mod deposed;
mod drains;
mod lease;
mod maintenance;
mod manifests;
mod monitoring;
mod neighbours;
mod process;
mod replicas;
mod requests;
mod reviews;
mod sharing;
mod swaps;
mod triggers;
mod trust;

use bailiff_lab::*;

use crate::policies::{assert_empty, assert_untouched, place, unlabel, wait_until_gone};

/// The flag for what [`configure`] writes.
const CONFIG: &str = "--config config/bailiff.yaml";
const REQUEST: &str = "bailiff/drain";
/// Why the policy of [`holding`] keeps a pod.
const HELD: &str = "has the label hold";
/// Why `pace` holds a pod while another has the workload's turn.
const TURN_TAKEN: &str = "another of its pods is going";
/// Why `zones` does.
const OTHER_ZONE: &str = "are going in another zone";
const CONDITIONS: [&str; 2] = ["DrainInProgress", "Drained"];
const LEASE: Kind = Kind::namespaced("coordination.k8s.io/v1", "leases");
/// Short, but with room for a renewal that a busy machine holds up.
const SHORT_LEASE: &str = "--lease-duration 6s";

/// A configuration that adds these policies.
pub fn configuration(policies: &[Value]) -> String {
    json!({"version": 1, "policies": policies}).to_string()
}

/// Writes the configuration as the kubelet writes a ConfigMap.
fn configure(lab: &Lab, policies: &[Value]) {
    lab.volume("config").publish(&[("bailiff.yaml", configuration(policies))]);
}

/// Changes the configuration, and waits until the server has taken it.
async fn swap(lab: &Lab, server: &mut Serving<'_>, policies: &[Value]) {
    let sets = server.events("policies").len();
    configure(lab, policies);
    server.wait_for_events("policies", sets + 1).await;
}

/// Holds the pods of one app for good, because they are `under freeze NAME`.
pub fn freeze(name: &str, app: &str) -> Value {
    let pods = json!({"podSelector": {"matchLabels": {"app": app}}});
    let freeze = json!({"name": name, "start": "2000-01-01", "end": "2200-01-01", "match": pods});
    json!({"policy": "windows", "settings": {"freezes": [freeze]}})
}

/// Holds a pod while it has the label `hold`.
fn holding() -> Value {
    json!({"policy": guest("hold")})
}

fn shipped(name: &str) -> Value {
    json!({"policy": name})
}

async fn request_drain(lab: &Lab, node: &str) {
    lab.patch(Kind::NODE, node, json!({"metadata": {"annotations": {REQUEST: "kernel update"}}})).await;
}

async fn call_off(lab: &Lab, node: &str) {
    lab.patch(Kind::NODE, node, json!({"metadata": {"annotations": {REQUEST: null}}})).await;
}

/// Requests a drain, and waits until it is done.
pub async fn drain(lab: &Lab, node: &str) {
    request_drain(lab, node).await;
    drained(lab, node).await;
}

async fn drained(lab: &Lab, node: &str) {
    assert!(reaches(lab, node, "Drained", "").await.is_cordoned(), "{node} is not cordoned");
    assert_empty(lab, node).await;
}

/// Starts to drain the new node `name`, and returns its pod, also `name`, while [`holding`] keeps that.
async fn drain_half_way(lab: &Lab, name: &str) -> Object {
    let held = place(lab, name, pod(name).label("hold", "true")).await;
    request_drain(lab, name).await;
    reaches(lab, name, "Draining", HELD).await;
    held
}

/// Waits until the node's conditions stand as this reason has them, with `text` in a message.
async fn reaches(lab: &Lab, node: &str, reason: &str, text: &str) -> Object {
    let statuses = ["Draining", "Drained"].map(|true_for| if reason == true_for { "True" } else { "False" });
    wait_for(&format!("{node} is {reason}, with {text:?} in the message"), async || {
        let found = lab.get(Kind::NODE, node).await;
        let conditions = [found.condition(CONDITIONS[0])?, found.condition(CONDITIONS[1])?];
        let says_so = |condition: &Value| {
            condition["reason"] == reason && condition["message"].as_str().unwrap_or_default().contains(text)
        };
        let is_so = conditions.iter().zip(statuses).all(|(condition, status)| condition["status"] == status)
            && conditions.into_iter().any(says_so);
        is_so.then_some(found)
    })
    .await
}

/// Creates a pod that a sweep removes at once: it is terminating on a node that is out of service.
async fn strand(lab: &Lab, name: &str) {
    lab.create(node(name).not_ready().taint("node.kubernetes.io/out-of-service", "NoSchedule")).await;
    lab.create(pod(name).on(name)).await;
    lab.delete(Kind::POD, name).await;
}

/// Posts an Eviction to the API server, as any other drainer would.
async fn evict(lab: &Lab, key: &str) -> Answer {
    evict_with(lab, key, "", json!({})).await
}

pub async fn evict_with(lab: &Lab, key: &str, query: &str, options: Value) -> Answer {
    let mut eviction = admission_review(key)["request"]["object"].take();
    eviction["deleteOptions"] = options;
    let path = format!("{}/eviction{query}", Kind::POD.path(key));
    let (code, message) = match lab.request(Method::POST, &path, Some(eviction)).await {
        Ok(_) => (None, String::new()),
        Err(kube::Error::Api(status)) => (Some(u64::from(status.code)), status.message),
        Err(error) => panic!("cannot evict {key}: {error}"),
    };
    Answer { allowed: code.is_none(), code, message, warnings: Vec::new() }
}

/// Who holds the Lease, if anyone does.
async fn leader(lab: &Lab) -> Option<String> {
    let lease = lab.get(LEASE, "bailiff").await;
    lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty()).map(str::to_owned)
}
