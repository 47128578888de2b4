//! A stand-in's way to the cluster.

use std::pin::pin;

use futures::StreamExt;
use http::Method;
use kube::Client;
use kube::core::WatchEvent;
use serde_json::{Value, json};

use crate::api::{Kind, creation_path, send};
use crate::lab::Lab;
use crate::object::Object;

/// A client that sees the pods of one namespace. It shrugs at losing a race, as an operator must.
pub(super) struct Scope {
    client: Client,
    pods_path: String,
}

impl Scope {
    pub fn new(lab: &Lab, namespace: &str) -> Self {
        Self { client: lab.admin.clone(), pods_path: format!("/api/v1/namespaces/{namespace}/pods") }
    }

    /// Nothing if the object is missing, or in conflict.
    pub async fn request(&self, method: Method, path: &str, body: Option<Value>) -> Option<Object> {
        match send(&self.client, method.clone(), path, body).await {
            Ok(object) => Some(object),
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => None,
            Err(error) => panic!("{method} {path} failed: {error}"),
        }
    }

    pub async fn create(&self, manifest: Value) -> Option<Object> {
        self.request(Method::POST, &creation_path(&manifest), Some(manifest)).await
    }

    /// Deletes this very object, and never a namesake.
    pub async fn delete(&self, kind: Kind, object: &Object) {
        let options = json!({"preconditions": {"uid": object.uid()}});
        self.request(Method::DELETE, &kind.path(&object.key()), Some(options)).await;
    }

    pub async fn pods(&self) -> Vec<Object> {
        self.list_pods().await.into_items()
    }

    /// Watches the pods until they are as wanted, however long that takes, and returns them.
    pub async fn until(&self, is_wanted: impl Fn(&[Object]) -> bool) -> Vec<Object> {
        loop {
            let list = self.list_pods().await;
            let path = format!("{}?watch=true&resourceVersion={}", self.pods_path, list.revision());
            let mut pods = list.into_items();
            let request = http::Request::get(path).body(Vec::new()).expect("the path is valid");
            let events = self.client.request_events::<Object>(request).await.expect("cannot watch pods");
            let mut events = pin!(events);
            loop {
                if is_wanted(&pods) {
                    return pods;
                }
                match events.next().await {
                    Some(Ok(WatchEvent::Added(pod) | WatchEvent::Modified(pod))) => {
                        pods.retain(|other| other.uid() != pod.uid());
                        pods.push(pod);
                    }
                    Some(Ok(WatchEvent::Deleted(pod))) => pods.retain(|other| other.uid() != pod.uid()),
                    _ => break,
                }
            }
        }
    }

    async fn list_pods(&self) -> Object {
        self.request(Method::GET, &self.pods_path, None).await.expect("pods can always be listed")
    }
}
