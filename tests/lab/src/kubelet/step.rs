//! What the kubelet does to one pod.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http::header::CONTENT_TYPE;
use k8s_openapi::api::core::v1::Pod;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::status::{RESTARTING, ended_status, running_status, stopped_status};
use super::{Delays, EXIT_CODE, NEVER_STOPS, RETRY_PAUSE, RUN_TIME, START_DELAY, STOP_DELAY};
use crate::api::Kind;

/// Each concurrent write needs its own connection, and a handshake costs more than a write.
const CONCURRENT_WRITES: usize = 16;

/// The next thing that happens to a pod, and after how long.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Start(Duration),
    Exit(Duration),
    Stop(Duration),
}

impl Step {
    /// What a working kubelet would do next.
    pub fn due(pod: &Pod, delays: Delays) -> Option<Self> {
        if pod.metadata.deletion_timestamp.is_none() {
            let start = Self::Start(annotated_delay(pod, START_DELAY).unwrap_or(delays.start));
            return match phase(pod)? {
                "Pending" => Some(start),
                "Running" if waiting_reason(pod) == Some(RESTARTING) => Some(start),
                "Running" => annotated_delay(pod, RUN_TIME).map(Self::Exit),
                _ => None,
            };
        }
        let grace =
            Duration::from_secs(pod.metadata.deletion_grace_period_seconds.unwrap_or(0).unsigned_abs());
        // A delete that races with the last finalizer's removal leaves the pod, and has to be sent again.
        let only_finalizers_remain = grace.is_zero() && is_finished(pod) && !pod.finalizers().is_empty();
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
            Self::Exit(delay) => {
                sleep(delay).await;
                let code = pod.annotations().get(EXIT_CODE).and_then(|code| code.parse().ok());
                writer.patch_status(&pod, ended_status(&pod, code.unwrap_or(0))).await;
            }
            Self::Stop(delay) => {
                sleep(delay).await;
                // A real kubelet deletes a pod only once the API server has its final status.
                if !is_finished(&pod) {
                    writer.patch_status(&pod, stopped_status(&pod)).await;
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

fn phase(pod: &Pod) -> Option<&str> {
    pod.status.as_ref()?.phase.as_deref()
}

fn waiting_reason(pod: &Pod) -> Option<&str> {
    let container = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
    container.state.as_ref()?.waiting.as_ref()?.reason.as_deref()
}

fn is_finished(pod: &Pod) -> bool {
    matches!(phase(pod), Some("Succeeded" | "Failed"))
}

fn annotated_delay(pod: &Pod, annotation: &str) -> Option<Duration> {
    pod.annotations().get(annotation)?.parse().ok().map(Duration::from_millis)
}
