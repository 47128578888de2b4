//! A kubelet that is short of disk, and so fails a workload's pods as fast as they are made.

use http::Method;
use serde_json::json;

use super::StandIn;
use super::scope::Scope;
use crate::api::Kind;
use crate::lab::Lab;
use crate::object::Object;

impl Lab {
    /// Sets each pod labelled `app=APP` to Failed as soon as it runs.
    pub fn disk_pressure(&self, namespace: &str, app: &str) -> StandIn {
        let (scope, app) = (Scope::new(self, namespace), app.to_owned());
        StandIn::spawn(None, async move {
            let status = json!({
                "phase": "Failed",
                "reason": "Evicted",
                "conditions": [{"type": "Ready", "status": "False"}],
            });
            loop {
                let mut pods = scope.until(|pods| pods.iter().any(|pod| runs(pod, &app))).await;
                pods.retain(|pod| runs(pod, &app));
                for pod in pods {
                    let path = format!("{}/status", Kind::POD.path(&pod.key()));
                    scope.request(Method::PATCH, &path, Some(json!({"status": status}))).await;
                }
            }
        })
    }
}

fn runs(pod: &Object, app: &str) -> bool {
    pod.label("app") == Some(app) && pod.phase() == "Running"
}
