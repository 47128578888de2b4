//! A controller of a kind that Kubernetes does not know, such as OpenKruise's own DaemonSet.

use http::Method;
use serde_json::{Value, json};

use super::scope::Scope;
use super::{Comeback, StandIn};
use crate::api::{creation_path, plural};
use crate::lab::Lab;
use crate::manifest::Workload;
use crate::wait::wait_for;

const GROUP: &str = "apps.example.com";

impl Lab {
    /// Like [`Lab::recreator`], for a pod that is controlled by a custom resource of this kind.
    pub async fn custom_controller(&self, kind: &str, pod: Workload, comeback: Comeback) -> StandIn {
        self.recreator(self.with_custom_owner(kind, pod).await, comeback).await
    }

    /// Gives a bare pod a controller of its own name. That has to exist, or the pod would be collected.
    pub(super) async fn with_custom_owner(&self, kind: &str, pod: Workload) -> Workload {
        let manifest = Value::from(pod.clone());
        let (namespace, name) = (&manifest["metadata"]["namespace"], &manifest["metadata"]["name"]);
        // Another case may have defined it already.
        Scope::new(self, "default").create(definition(kind)).await;

        let api_version = format!("{GROUP}/v1");
        let metadata = json!({"namespace": namespace, "name": name});
        let owner = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        let path = creation_path(&owner);
        let owner = wait_for(&format!("the kind {kind} is served"), async || {
            self.request(Method::POST, &path, Some(owner.clone())).await.ok()
        })
        .await;
        let reference = json!({
            "apiVersion": api_version,
            "kind": kind,
            "name": name,
            "uid": owner.uid(),
            "controller": true,
        });
        pod.merge(json!({"metadata": {"ownerReferences": [reference]}}))
    }
}

fn definition(kind: &str) -> Value {
    let plural = plural(kind);
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}
