//! What the kubelet does to one pod.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::{Delays, NEVER_READY, NEVER_STOPS, RETRY_PAUSE, START_DELAY, STOP_DELAY};
use crate::api::Kind;

/// Each concurrent write needs its own connection, and a handshake costs more than a write.
const CONCURRENT_WRITES: usize = 16;

/// The next thing that happens to a pod, and after how long.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Start(Duration),
    Stop(Duration),
}

impl Step {
    /// What a working kubelet would do next.
    pub fn due(pod: &Pod, delays: Delays) -> Option<Self> {
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
        if pod.metadata.deletion_timestamp.is_none() {
            let delay = annotated_delay(pod, START_DELAY).unwrap_or(delays.start);
            return (phase == Some("Pending")).then_some(Self::Start(delay));
        }
        let grace =
            Duration::from_secs(pod.metadata.deletion_grace_period_seconds.unwrap_or(0).unsigned_abs());
        // A delete that races with the last finalizer's removal leaves the pod, and has to be sent again.
        let only_finalizers_remain =
            grace.is_zero() && matches!(phase, Some("Succeeded" | "Failed")) && !pod.finalizers().is_empty();
        if only_finalizers_remain || pod.annotations().contains_key(NEVER_STOPS) {
            return None;
        }
        Some(Self::Stop(annotated_delay(pod, STOP_DELAY).unwrap_or(delays.stop).min(grace)))
    }

    pub async fn take(self, pod: Pod, writer: Arc<Writer>) {
        match self {
            Self::Start(delay) => {
                sleep(delay).await;
                writer.patch_status(&pod, running_status(&pod)).await;
            }
            Self::Stop(delay) => {
                sleep(delay).await;
                // A real kubelet always reports the end first, but that shows only if the pod lingers.
                if !pod.finalizers().is_empty() {
                    writer.patch_status(&pod, stopped_status()).await;
                }
                writer.delete(&pod).await;
            }
        }
    }
}

/// Writes to pods, always pinned to the UID so that a namesake is safe.
pub struct Writer {
    client: Client,
    slots: Semaphore,
}

impl Writer {
    pub fn new(client: Client) -> Self {
        Self { client, slots: Semaphore::new(CONCURRENT_WRITES) }
    }

    /// The merge is strategic, which keeps others' conditions such as `DisruptionTarget`.
    async fn patch_status(&self, pod: &Pod, status: Value) {
        let patch = json!({"metadata": {"uid": pod.uid()}, "status": status});
        let path = format!("{}/status", path(pod));
        self.insist(Method::PATCH, &path, "application/strategic-merge-patch+json", patch).await;
    }

    async fn delete(&self, pod: &Pod) {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid()}});
        self.insist(Method::DELETE, &path(pod), "application/json", options).await;
    }

    /// Repeats a write until it succeeds. If the pod has gone, the watch cancels the step.
    async fn insist(&self, method: Method, path: &str, content_type: &str, body: Value) {
        loop {
            let request = http::Request::builder()
                .method(method.clone())
                .uri(path)
                .header(CONTENT_TYPE, content_type)
                .body(body.to_string().into_bytes())
                .expect("a pod's path is valid");
            let slot = self.slots.acquire().await.expect("the semaphore is never closed");
            if self.client.request_text(request).await.is_ok() {
                return;
            }
            drop(slot);
            sleep(RETRY_PAUSE).await;
        }
    }
}

fn path(pod: &Pod) -> String {
    Kind::POD.path(&format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name_any()))
}

fn annotated_delay(pod: &Pod, annotation: &str) -> Option<Duration> {
    pod.annotations().get(annotation)?.parse().ok().map(Duration::from_millis)
}

fn running_status(pod: &Pod) -> Value {
    let now = Timestamp::now();
    let ready = !pod.annotations().contains_key(NEVER_READY);
    let containers: Vec<_> = pod
        .spec
        .iter()
        .flat_map(|spec| &spec.containers)
        .map(|container| {
            json!({
                "name": container.name,
                "image": container.image,
                "imageID": "",
                "ready": ready,
                "started": true,
                "restartCount": 0,
                "state": {"running": {"startedAt": now}},
            })
        })
        .collect();
    json!({
        "phase": "Running",
        "startTime": now,
        "conditions": [
            condition("Initialized", true),
            condition("ContainersReady", ready),
            condition("Ready", ready),
        ],
        "containerStatuses": containers,
    })
}

/// Failed, as when a signal ends the containers, so that a Job does not count the pod as a completion.
fn stopped_status() -> Value {
    json!({"phase": "Failed", "conditions": [condition("ContainersReady", false), condition("Ready", false)]})
}

fn condition(condition_type: &str, holds: bool) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": condition_type, "status": status, "lastTransitionTime": Timestamp::now()})
}
