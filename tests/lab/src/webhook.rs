//! An admission webhook that judges evictions.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use http::{Method, Request, Response, StatusCode};
use k8s_openapi::ByteString;
use kube::client::Body;
use serde_json::{Value, json};

use crate::api::Kind;
use crate::lab::Lab;
use crate::server::{Handler, Server, response};
use crate::tls;
use crate::wait::wait_until;

/// A pod that does not exist. Admission comes before the pod is read, so evicting it tests a webhook.
const PROBE: &str = "webhook-probe";
const VALIDATING: &str = "ValidatingWebhookConfiguration";
const MUTATING: &str = "MutatingWebhookConfiguration";

/// A webhook's answer.
#[derive(Clone, Debug)]
pub enum Admission {
    /// Let the eviction go on.
    Allow,
    /// Refuse it with this HTTP status and message.
    Deny(u16, String),
    /// Let it go on, changed by this JSON patch. Only for [`Lab::mutating_webhook_in`].
    Patch(Value),
}

impl Admission {
    /// Short for [`Admission::Deny`].
    pub fn deny(code: u16, message: &str) -> Self {
        Self::Deny(code, message.to_owned())
    }
}

/// A registered webhook. Dropping it leaves the registration, so evictions then fail as in an outage.
#[must_use = "the webhook stops answering when this is dropped"]
pub struct Webhook {
    reviewer: Arc<Reviewer>,
    _server: Server,
}

impl Webhook {
    /// The `request` of each AdmissionReview that it has judged.
    pub fn requests(&self) -> Vec<Value> {
        self.reviewer.requests.lock().unwrap().clone()
    }
}

impl Lab {
    /// Registers a validating webhook for `pods/eviction`, and waits until the API server calls it.
    ///
    /// `name` needs three parts, like `guard.example.com`. `judge` gets the `request` of each
    /// AdmissionReview, in which `name` and `namespace` are the pod's.
    pub async fn eviction_webhook(
        &self,
        name: &str,
        judge: impl FnMut(&Value) -> Admission + Send + 'static,
    ) -> Webhook {
        self.register_webhook(VALIDATING, None, name, Box::new(judge)).await
    }

    /// Like [`Lab::eviction_webhook`], for the pods of one namespace.
    pub async fn eviction_webhook_in(
        &self,
        namespace: &str,
        name: &str,
        judge: impl FnMut(&Value) -> Admission + Send + 'static,
    ) -> Webhook {
        self.register_webhook(VALIDATING, Some(namespace), name, Box::new(judge)).await
    }

    /// Like [`Lab::eviction_webhook_in`], for a webhook that may change the Eviction.
    pub async fn mutating_webhook_in(
        &self,
        namespace: &str,
        name: &str,
        judge: impl FnMut(&Value) -> Admission + Send + 'static,
    ) -> Webhook {
        self.register_webhook(MUTATING, Some(namespace), name, Box::new(judge)).await
    }

    async fn register_webhook(
        &self,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
        judge: Judge,
    ) -> Webhook {
        let identity = &self.control_plane.identity;
        let reviewer = Arc::new(Reviewer {
            judge: Mutex::new(judge),
            requests: Mutex::default(),
            probed: AtomicBool::new(false),
        });
        let server = Server::start(identity, Arc::clone(&reviewer)).await;
        let mut configuration = registration(name, self.webhook_client(&tls::url(server.port)));
        configuration["kind"] = json!(kind);
        if let Some(namespace) = namespace {
            configuration["webhooks"][0]["namespaceSelector"] =
                json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        }
        self.create(configuration).await;
        wait_until(&format!("the API server calls the webhook {name}"), async || {
            self.probe_webhooks_in(namespace.unwrap_or("default")).await;
            reviewer.probed.load(Ordering::Relaxed)
        })
        .await;
        Webhook { reviewer, _server: server }
    }

    /// The `clientConfig` of a webhook at `url` that presents the lab's certificate.
    pub(crate) fn webhook_client(&self, url: &str) -> Value {
        let authority = ByteString(self.control_plane.identity.certificate_pem().into_bytes());
        json!({"url": url, "caBundle": authority})
    }

    /// Has the API server call the eviction webhooks that it knows of.
    pub(crate) async fn probe_webhooks(&self) {
        self.probe_webhooks_in("default").await;
    }

    async fn probe_webhooks_in(&self, namespace: &str) {
        let path = format!("{}/eviction?dryRun=All", Kind::POD.path(&format!("{namespace}/{PROBE}")));
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": PROBE}});
        // The reply is always a refusal, since there is no such pod.
        let _ = self.request(Method::POST, &path, Some(eviction)).await;
    }
}

/// A ValidatingWebhookConfiguration for every eviction.
pub(crate) fn registration(name: &str, client: Value) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": VALIDATING,
        "metadata": {"name": name},
        "webhooks": [{
            "name": name,
            "clientConfig": client,
            "rules": [{
                "operations": ["CREATE"],
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["pods/eviction"],
            }],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
        }],
    })
}

type Judge = Box<dyn FnMut(&Value) -> Admission + Send>;

struct Reviewer {
    judge: Mutex<Judge>,
    requests: Mutex<Vec<Value>>,
    probed: AtomicBool,
}

impl Reviewer {
    fn admit(&self, request: &Value) -> Admission {
        if request["name"] == PROBE {
            self.probed.store(true, Ordering::Relaxed);
            return Admission::Allow;
        }
        self.requests.lock().unwrap().push(request.clone());
        let mut judge = self.judge.lock().unwrap();
        (*judge)(request)
    }
}

impl Handler for Reviewer {
    async fn handle(&self, request: Request<Vec<u8>>) -> Option<Response<Body>> {
        let review: Value = serde_json::from_slice(request.body()).ok()?;
        let uid = &review["request"]["uid"];
        let verdict = match self.admit(&review["request"]) {
            Admission::Allow => json!({"uid": uid, "allowed": true}),
            Admission::Deny(code, message) => {
                json!({"uid": uid, "allowed": false, "status": {"code": code, "message": message}})
            }
            Admission::Patch(patch) => {
                let patch = ByteString(patch.to_string().into_bytes());
                json!({"uid": uid, "allowed": true, "patchType": "JSONPatch", "patch": patch})
            }
        };
        let review =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": verdict});
        Some(response(StatusCode::OK, "application/json", review.to_string()))
    }
}
