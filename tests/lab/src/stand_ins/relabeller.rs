//! A webhook that only pretends to evict, as pod-graceful-drain does while a load balancer lets go.

use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc;
use http::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::StandIn;
use super::scope::Scope;
use crate::api::Kind;
use crate::lab::Lab;
use crate::webhook::Admission;

impl Lab {
    /// Turns the eviction of each pod `APP-…` into a dry run, strips the pod of its labels, and deletes it
    /// after `delay`. Without its labels, a pod is disowned by its ReplicaSet and replaced.
    pub async fn relabeller(&self, namespace: &str, app: &str, delay: Duration) -> StandIn {
        let (sender, evicted) = mpsc::unbounded::<String>();
        let (prefix, home) = (format!("{app}-"), namespace.to_owned());
        let judge = move |request: &Value| {
            let name = request["name"].as_str().unwrap_or_default();
            if !name.starts_with(&prefix) || request["dryRun"] == true {
                return Admission::Allow;
            }
            // This fails only once the stand-in has been dropped.
            let _ = sender.unbounded_send(format!("{home}/{name}"));
            let mut options = request["object"]["deleteOptions"].clone();
            options["dryRun"] = json!(["All"]);
            Admission::Patch(json!([{"op": "add", "path": "/deleteOptions", "value": options}]))
        };
        let webhook =
            self.mutating_webhook_in(namespace, &format!("{app}.{namespace}.relabeller.test"), judge).await;

        let scope = Scope::new(self, namespace);
        StandIn::spawn(Some(webhook), async move {
            let scope = &scope;
            evicted.for_each_concurrent(None, move |key| retire(scope, key, delay)).await;
        })
    }
}

async fn retire(scope: &Scope, key: String, delay: Duration) {
    let unlabelled = json!({"metadata": {"labels": null}});
    if let Some(pod) = scope.request(Method::PATCH, &Kind::POD.path(&key), Some(unlabelled)).await {
        sleep(delay).await;
        scope.delete(Kind::POD, &pod).await;
    }
}
