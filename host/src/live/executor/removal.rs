//! Evictions and deletes.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::{Cancellation, Executor, JSON, STRATEGIC_MERGE, Written, now};
use crate::engine::write::{Disruption, Outcome, Removal};
use crate::view::{Item, Kind};
use crate::wit::deletion::Propagation;

impl Executor {
    pub(super) async fn evict(&self, removal: &Removal, cancellation: &Cancellation) -> Written {
        self.confirm(removal, cancellation).await?;
        let target = &removal.target;
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": target.name, "namespace": target.namespace},
            "deleteOptions": self.options(removal, &target.version),
        });
        self.write(Method::POST, &(self.path(target).await? + "/eviction"), JSON, &eviction).await.map(|_| 0)
    }

    pub(super) async fn delete(&self, removal: &Removal, cancellation: &Cancellation) -> Written {
        self.confirm(removal, cancellation).await?;
        let marked = self.mark(removal).await?;
        self.delete_marked(removal, marked.as_ref()).await
    }

    /// Sets what the removal asks for in the pod's status. Returns the pod afterwards, if that was a write.
    pub(super) async fn mark(&self, removal: &Removal) -> Result<Option<Value>, Outcome> {
        let mut status = serde_json::Map::new();
        if removal.mark_failed {
            status.insert("phase".into(), "Failed".into());
        }
        if let Some(Disruption { reason, message, is_transition }) = &removal.mark_disrupted {
            let mut condition =
                json!({"type": "DisruptionTarget", "status": "True", "reason": reason, "message": message});
            if *is_transition {
                condition["lastTransitionTime"] = now().into();
            }
            status.insert("conditions".into(), json!([condition]));
        }
        if status.is_empty() {
            return Ok(None);
        }
        let target = &removal.target;
        let mut metadata = json!({"uid": target.uid});
        if removal.is_pinned {
            metadata["resourceVersion"] = target.version.as_str().into();
        }
        let patch = json!({"metadata": metadata, "status": status});
        Ok(Some(self.patch(target, "/status", STRATEGIC_MERGE, &patch).await?.body))
    }

    pub(super) async fn delete_marked(&self, removal: &Removal, marked: Option<&Value>) -> Written {
        // A pin moves on to the version that our own mark made.
        let version = marked
            .and_then(|pod| pod["metadata"]["resourceVersion"].as_str())
            .unwrap_or(&removal.target.version);
        let reply = self
            .write(Method::DELETE, &self.path(&removal.target).await?, JSON, &self.options(removal, version))
            .await?;
        let granted = reply.body["metadata"]["deletionGracePeriodSeconds"].as_u64();
        Ok(granted.map_or(0, |seconds| seconds.try_into().unwrap_or(u32::MAX)))
    }

    fn options(&self, removal: &Removal, version: &str) -> Value {
        let propagation = removal.propagation.map(|propagation| match propagation {
            Propagation::Background => "Background",
            Propagation::Foreground => "Foreground",
            Propagation::Orphan => "Orphan",
        });
        json!({
            "preconditions": {"uid": removal.target.uid, "resourceVersion": removal.is_pinned.then_some(version)},
            "gracePeriodSeconds": removal.grace,
            "propagationPolicy": propagation,
            // A delete that has a body ignores its query.
            "dryRun": self.is_dry_run.then_some(["All"]),
        })
    }

    /// The last check before a removal's first write.
    pub(super) async fn confirm(
        &self,
        removal: &Removal,
        cancellation: &Cancellation,
    ) -> Result<(), Outcome> {
        self.confirm_node_lost(removal).await?;
        cancellation.check()
    }

    async fn confirm_node_lost(&self, removal: &Removal) -> Result<(), Outcome> {
        let Some(name) = &removal.lost_node else { return Ok(()) };
        let node = match self.api.get(&self.resource(&Kind::NODE).await?.object("", name)).await {
            Err(failure) if failure.code() == Some(StatusCode::NOT_FOUND) => return Ok(()),
            reply => Item::from_json(&Kind::NODE, &reply?.body),
        };
        if node.is_ok_and(|node| node.node().is_some_and(|node| node.is_out_of_service())) {
            Ok(())
        } else {
            Err(Outcome::Stale(format!("node {name} is back")))
        }
    }
}
