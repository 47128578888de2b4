//! The operator behind a finalizer, which takes a while to clean up after a pod.

use std::time::Duration;

use http::Method;
use serde_json::json;
use tokio::time::sleep;

use super::StandIn;
use super::scope::Scope;
use crate::api::Kind;
use crate::lab::Lab;
use crate::object::Object;

impl Lab {
    /// Releases each terminating pod whose only finalizer is this one, after `delay` or a little more.
    pub fn finalizer_owner(&self, namespace: &str, finalizer: &str, delay: Duration) -> StandIn {
        let (scope, finalizer) = (Scope::new(self, namespace), finalizer.to_owned());
        StandIn::spawn(None, async move {
            loop {
                let mut pods = scope.until(|pods| pods.iter().any(|pod| is_held(pod, &finalizer))).await;
                pods.retain(|pod| is_held(pod, &finalizer));
                sleep(delay).await;
                for pod in pods {
                    let release = json!({"metadata": {"finalizers": null}});
                    scope.request(Method::PATCH, &Kind::POD.path(&pod.key()), Some(release)).await;
                }
            }
        })
    }
}

fn is_held(pod: &Object, finalizer: &str) -> bool {
    pod.is_terminating() && pod["metadata"]["finalizers"] == json!([finalizer])
}
