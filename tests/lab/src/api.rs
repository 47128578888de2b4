//! Reading and writing objects of any kind, as the administrator.
//!
//! A key is `NAMESPACE/NAME`, or `NAME` for the namespace `default` and for kinds without namespaces.

use futures::{StreamExt, stream};
use http::Method;
use http::header::CONTENT_TYPE;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::lab::Lab;
use crate::object::Object;
use crate::wait::PATIENCE;

const CONCURRENT_CREATES: usize = 16;

/// Where the API server keeps the objects of one kind.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    api_version: &'static str,
    plural: &'static str,
    namespaced: bool,
}

#[allow(missing_docs, reason = "each is the Kubernetes kind of that name")]
impl Kind {
    pub const BUDGET: Self = Self::namespaced("policy/v1", "poddisruptionbudgets");
    pub const DAEMON_SET: Self = Self::namespaced("apps/v1", "daemonsets");
    pub const DEPLOYMENT: Self = Self::namespaced("apps/v1", "deployments");
    pub const EVENT: Self = Self::namespaced("v1", "events");
    pub const JOB: Self = Self::namespaced("batch/v1", "jobs");
    pub const NAMESPACE: Self = Self::cluster_scoped("v1", "namespaces");
    pub const NODE: Self = Self::cluster_scoped("v1", "nodes");
    pub const POD: Self = Self::namespaced("v1", "pods");
    pub const REPLICA_SET: Self = Self::namespaced("apps/v1", "replicasets");
    pub const STATEFUL_SET: Self = Self::namespaced("apps/v1", "statefulsets");
}

impl Kind {
    /// A kind whose objects live in namespaces.
    pub const fn namespaced(api_version: &'static str, plural: &'static str) -> Self {
        Self { api_version, plural, namespaced: true }
    }

    /// A kind whose objects have no namespace.
    pub const fn cluster_scoped(api_version: &'static str, plural: &'static str) -> Self {
        Self { api_version, plural, namespaced: false }
    }

    /// The URL path of the object `key`.
    pub fn path(self, key: &str) -> String {
        let (namespace, name) = key.split_once('/').unwrap_or(("default", key));
        format!("{}/{name}", collection(self.api_version, self.plural, self.namespaced.then_some(namespace)))
    }
}

impl Lab {
    /// Creates an object from a builder or from JSON, which must name its namespace if its kind has one.
    pub async fn create(&self, manifest: impl Into<Value>) -> Object {
        let manifest: Value = manifest.into();
        self.expect(Method::POST, &creation_path(&manifest), Some(manifest)).await
    }

    /// Creates many objects, several at a time.
    pub async fn create_all(&self, manifests: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Object> {
        stream::iter(manifests)
            .map(|manifest| self.create(manifest))
            .buffered(CONCURRENT_CREATES)
            .collect()
            .await
    }

    /// Reads an object that must exist.
    pub async fn get(&self, kind: Kind, key: &str) -> Object {
        self.expect(Method::GET, &kind.path(key), None).await
    }

    /// Reads an object, if it exists.
    pub async fn find(&self, kind: Kind, key: &str) -> Option<Object> {
        match self.request(Method::GET, &kind.path(key), None).await {
            Ok(object) => Some(object),
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            Err(error) => panic!("cannot read {} {key}: {error}", kind.plural),
        }
    }

    /// Lists the objects of all namespaces that match a label selector. An empty one matches all.
    pub async fn list(&self, kind: Kind, selector: &str) -> Vec<Object> {
        let path = collection(kind.api_version, kind.plural, None);
        let path = format!("{path}?labelSelector={}", selector.replace(' ', "+"));
        self.expect(Method::GET, &path, None).await.into_items()
    }

    /// Applies a JSON merge patch.
    pub async fn patch(&self, kind: Kind, key: &str, patch: Value) -> Object {
        self.expect(Method::PATCH, &kind.path(key), Some(patch)).await
    }

    /// Merges `status` into an object's status. Lists, such as the conditions, are replaced whole.
    pub async fn patch_status(&self, kind: Kind, key: &str, status: Value) -> Object {
        let patch = serde_json::json!({"status": status});
        self.expect(Method::PATCH, &format!("{}/status", kind.path(key)), Some(patch)).await
    }

    /// Begins an ordinary deletion, and does not wait for it.
    pub async fn delete(&self, kind: Kind, key: &str) {
        self.expect(Method::DELETE, &kind.path(key), None).await;
    }

    /// Deletes with no grace.
    pub async fn force_delete(&self, kind: Kind, key: &str) {
        self.expect(Method::DELETE, &format!("{}?gracePeriodSeconds=0", kind.path(key)), None).await;
    }

    /// Sends any request, and leaves a refusal to the caller. A patch is a JSON merge patch.
    pub async fn request(&self, method: Method, path: &str, body: Option<Value>) -> kube::Result<Object> {
        send(&self.admin, method, path, body).await
    }

    /// Sends a request that must succeed.
    pub(crate) async fn expect(&self, method: Method, path: &str, body: Option<Value>) -> Object {
        let reply = self.request(method.clone(), path, body).await;
        reply.unwrap_or_else(|error| panic!("{method} {path} failed: {error}"))
    }
}

pub(crate) async fn send(
    client: &kube::Client,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> kube::Result<Object> {
    let content_type =
        if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let request = http::Request::builder()
        .method(method)
        .uri(path)
        .header(CONTENT_TYPE, content_type)
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .unwrap_or_else(|error| panic!("cannot request {path}: {error}"));
    tokio::time::timeout(PATIENCE, client.request::<Object>(request))
        .await
        .unwrap_or_else(|_| panic!("no reply about {path} after {PATIENCE:?}"))
}

/// Where a manifest is posted.
pub(crate) fn creation_path(manifest: &Value) -> String {
    let api_version = manifest["apiVersion"].as_str().expect("a manifest needs an apiVersion");
    let kind = manifest["kind"].as_str().expect("a manifest needs a kind");
    let path = collection(api_version, &plural(kind), manifest["metadata"]["namespace"].as_str());
    format!("{path}?fieldValidation=Strict")
}

pub(crate) fn plural(kind: &str) -> String {
    ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural
}

fn collection(api_version: &str, plural: &str, namespace: Option<&str>) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    match namespace {
        Some(namespace) => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
        None => format!("/{root}/{api_version}/{plural}"),
    }
}
