//! Changes of a workload's size.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::{Executor, MERGE, Written, pinned};
use crate::Reason;
use crate::engine::write::{Outcome, Scaling, ScalingPurpose};
use crate::view::marks::{Mark, Scaled};
use crate::view::{Item, Target};
use crate::wait::{self, Limits, WaitError};

impl Executor {
    /// A workload's status changes all the time, so the write is pinned to a version read just before,
    /// and what the decision rests on is compared by value.
    pub(super) async fn scale(&self, scaling: &Scaling) -> Written {
        let target = &scaling.target;
        let stored = self.api.get(&self.path(target).await?).await?.body;
        let stored =
            Item::from_json(&target.kind, &stored).map_err(|error| Outcome::Unknown(error.to_string()))?;
        let mark = Scaled::on(stored.meta());
        let (is_as_decided, new_mark) = match &scaling.purpose {
            ScalingPurpose::Surge(new) => (!mark.is_some_and(|mark| mark.stands_on(&stored)), Some(new)),
            ScalingPurpose::Restore(expected) => (mark == *expected, None),
            ScalingPurpose::Reap => (true, None),
        };
        if stored.meta().uid != target.uid || stored.replicas() != Some(scaling.from) || !is_as_decided {
            return Err(Outcome::Stale(format!("{} {} has changed", target.kind.name, stored.meta())));
        }

        let mut metadata = pinned(&stored.target());
        metadata["annotations"] = json!({Scaled::KEY: new_mark.map(Mark::encode)});
        metadata["labels"] = json!({Scaled::KEY: new_mark.map(|_| "true")});
        let patch = json!({"metadata": metadata, "spec": {"replicas": scaling.to}});
        let scaled = self.patch(target, "", MERGE, &patch).await?.body;
        if matches!(scaling.purpose, ScalingPurpose::Reap) && !self.is_dry_run {
            self.await_controller(target, &scaled).await?;
        }
        Ok(0)
    }

    /// Until its controller has seen the new size, a workload may still make pods.
    async fn await_controller(&self, target: &Target, scaled: &Value) -> Result<(), Outcome> {
        let generation = scaled["metadata"]["generation"].as_i64();
        let has_seen_it = |workload: Option<&DynamicObject>| {
            workload
                .is_none_or(|workload| workload.data["status"]["observedGeneration"].as_i64() >= generation)
        };
        let workloads = self.resource(&target.kind).await?.client(&self.api, &target.namespace);
        let limits = Limits::new(self.api.request_timeout);
        match wait::until(workloads, &target.name, Some(&target.uid), has_seen_it, &limits).await {
            Ok(_) => Ok(()),
            Err(WaitError::Failed { cause, .. }) => {
                Err(Outcome::Failed(Reason::new("forbidden", cause.message)))
            }
            Err(_) => {
                let message = format!(
                    "its controller did not act on the new size within {:?}",
                    self.api.request_timeout
                );
                Err(Outcome::Failed(
                    Reason::new("controller-silent", message).remedy("check kube-controller-manager"),
                ))
            }
        }
    }
}
