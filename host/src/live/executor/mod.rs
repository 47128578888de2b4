//! The executor: the only place that makes a job's writes.

mod cancellation;
mod direct;
mod handover;
mod nodes;
mod outcome;
mod removal;
mod scale;

use std::sync::Arc;

pub use cancellation::Cancellation;
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::api::{Api, Failure, Reply, Resource};
use crate::engine::MAX_IN_FLIGHT;
use crate::engine::write::{Note, Outcome, Ticket, Write};
use crate::view::marks::MANAGER;
use crate::view::{Kind, Target};

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";
/// Merges conditions by their type. Only built-in kinds take it.
const STRATEGIC_MERGE: &str = "application/strategic-merge-patch+json";

/// A write that went through, with the grace if it was a delete, or whatever else became of it.
type Written = Result<u32, Outcome>;

pub struct Executor {
    api: Arc<Api>,
    is_dry_run: bool,
    /// The engine keeps to the same limit, but one of its writes can be a batch of many requests.
    places: Semaphore,
}

fn outcome(written: Written) -> Outcome {
    written.map_or_else(|outcome| outcome, |grace| Outcome::Accepted { grace })
}

/// The server keeps times to the second.
fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

/// The part of a patch that makes it apply to this object at this version only.
fn pinned(target: &Target) -> Value {
    json!({"uid": target.uid, "resourceVersion": target.version})
}

impl Executor {
    pub fn new(api: Arc<Api>, is_dry_run: bool) -> Self {
        Self { api, is_dry_run, places: Semaphore::new(MAX_IN_FLIGHT) }
    }

    /// Calls `report` once for each of the write's tickets.
    pub async fn execute(
        &self,
        write: Write,
        cancellation: &Cancellation,
        report: impl Fn(Ticket, Outcome) + Sync,
    ) {
        let tickets = write.tickets();
        let place = self.places.acquire().await;
        let written = match write {
            _ if write.is_disruptive()
                && let Err(unsent) = cancellation.check() =>
            {
                Err(unsent)
            }
            Write::EvictDirectly(pods) => {
                let reserved = self.reserve(&pods).await;
                drop(place);
                return self.finish_all(&pods, &reserved, cancellation, tickets, &report).await;
            }
            Write::Evict(removal) => self.evict(&removal, cancellation).await,
            Write::Delete(removal) => self.delete(&removal, cancellation).await,
            Write::Cordon(cordoning) => self.cordon(&cordoning).await,
            Write::Mark(marking) => self.mark_node(&marking).await,
            Write::RunPod(pod) => self.run_pod(&pod).await,
            Write::Scale(scaling) => self.scale(&scaling).await,
            Write::Release(pod, mark) => self.release(&pod, &mark).await,
            Write::GiveBack(pod, mark) => self.give_back(&pod, &mark).await,
            Write::DeleteFirst(pod) => self.delete_first(&pod).await,
            Write::KeepFinalizers(target, kept) => {
                let mut patch = json!({"metadata": pinned(&target)});
                patch["metadata"]["finalizers"] = kept.into();
                self.patch(&target, "", MERGE, &patch).await.map(|_| 0)
            }
            Write::Recount(budget) => self.recount(&budget).await,
            Write::SetConditions(conditions) => self.set_conditions(&conditions).await,
            Write::Note(note) => self.note(&note).await,
        };
        let outcome = outcome(written);
        for ticket in tickets {
            report(ticket, outcome.clone());
        }
    }

    async fn resource(&self, kind: &Kind) -> Result<Resource, Outcome> {
        self.api
            .resource(kind)
            .await?
            .ok_or_else(|| Outcome::Stale(format!("the kind {} is no longer served", kind.name)))
    }

    async fn path(&self, target: &Target) -> Result<String, Outcome> {
        Ok(self.resource(&target.kind).await?.object(&target.namespace, &target.name))
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: &Value,
    ) -> Result<Reply, Outcome> {
        Ok(self.send(method, path, media_type, body).await?)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: &Value,
    ) -> Result<Reply, Failure> {
        // Admission sees a dry run only if it is in the query.
        let dry_run = if self.is_dry_run { "&dryRun=All" } else { "" };
        self.api.write(method, &format!("{path}?fieldManager={MANAGER}{dry_run}"), media_type, body).await
    }

    async fn patch(
        &self,
        target: &Target,
        subresource: &str,
        media_type: &str,
        patch: &Value,
    ) -> Result<Reply, Outcome> {
        self.write(Method::PATCH, &(self.path(target).await? + subresource), media_type, patch).await
    }

    async fn note(&self, note: &Note) -> Written {
        let Target { kind, namespace, name, uid, .. } = &note.target;
        // Events about a node live in `default`.
        let home = if namespace.is_empty() { "default" } else { namespace };
        let event = json!({
            "metadata": {"generateName": format!("{name:.200}-"), "namespace": home},
            "involvedObject": {"apiVersion": kind.api_version, "kind": kind.name, "namespace": namespace, "name": name, "uid": uid},
            "type": note.severity,
            "reason": note.reason,
            "message": format!("{:.900}", note.message),
            "source": {"component": MANAGER},
            "firstTimestamp": now(),
            "lastTimestamp": now(),
            "count": 1,
        });
        let events =
            Resource { kind: Kind::new("v1", "Event"), plural: "events".to_owned(), has_namespaces: true };
        self.write(Method::POST, &events.collection(home), JSON, &event).await.map(|_| 0)
    }
}
