//! A webhook that refuses an eviction and moves the pod itself, as KubeVirt does with a virtual machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::StandIn;
use super::scope::Scope;
use crate::api::Kind;
use crate::lab::Lab;
use crate::manifest::{Workload, budget};
use crate::object::Object;
use crate::webhook::Admission;

/// How a pod is moved.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    /// How long the old pod and the new one both run.
    pub takes: Duration,
    /// Whether both are under a second budget meanwhile.
    pub adds_budget: bool,
}

impl Lab {
    /// Runs the bare pod `NAME` under a controller and a budget of `minAvailable: 1`.
    ///
    /// Its evictions get a 429. The first makes the pod `NAME-moved`, and later deletes the old one.
    pub async fn migrator(&self, pod: Workload, migration: Migration) -> StandIn {
        let pod = self.with_custom_owner("VirtualMachineInstance", pod).await;
        let source = self.deploy(pod.clone()).await.remove(0);
        let (namespace, name) = (source.namespace().to_owned(), source.name().to_owned());
        self.protect(budget(&name).namespace(&namespace).min_available(1)).await;

        let (asked, has_moved) = (Arc::new(Notify::new()), Arc::new(AtomicBool::new(false)));
        let judge = {
            let (name, asked, has_moved) = (name.clone(), Arc::clone(&asked), Arc::clone(&has_moved));
            move |request: &Value| {
                if request["name"] != name.as_str() || has_moved.load(Ordering::Relaxed) {
                    return Admission::Allow;
                }
                if request["dryRun"] != true {
                    asked.notify_one();
                }
                Admission::deny(429, "the eviction has started a migration")
            }
        };
        let webhook =
            self.eviction_webhook_in(&namespace, &format!("{name}.{namespace}.migrator.test"), judge).await;

        let scope = Scope::new(self, &namespace);
        StandIn::spawn(Some(webhook), async move {
            asked.notified().await;
            migrate(&scope, &source, pod, migration).await;
            has_moved.store(true, Ordering::Relaxed);
        })
    }
}

async fn migrate(scope: &Scope, source: &Object, pod: Workload, migration: Migration) {
    let name = format!("{}-moved", source.name());
    let both = budget(&name).namespace(source.namespace()).selecting("app", source.name()).min_available(2);
    let second_budget = if migration.adds_budget { scope.create(both.into()).await } else { None };

    scope.create(pod.merge(json!({"metadata": {"name": name}, "spec": {"nodeName": null}})).into()).await;
    scope.until(|pods| pods.iter().any(|pod| pod.name() == name && pod.is_ready())).await;
    sleep(migration.takes).await;

    scope.delete(Kind::POD, source).await;
    if let Some(budget) = second_budget {
        scope.delete(Kind::BUDGET, &budget).await;
    }
}
