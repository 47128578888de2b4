//! Asks the cluster whether the user whom a review names may evict its pod.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use http::{Method, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::live::api::{Api, lock};
use crate::live::claims::Warnings;
use crate::{Error, Reason, Review};

const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

/// How long an answer is trusted: for two rounds of a `kubectl drain`.
const ANSWER_TIME: Duration = Duration::from_secs(10);

/// Who asks for an eviction, as an AdmissionReview's `userInfo` has it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Caller {
    /// The user's name.
    pub user: String,
    /// The user's UID, or nothing.
    pub uid: String,
    /// The user's groups.
    pub groups: Vec<String>,
    /// What else the authenticator said, which some authorizers need.
    pub extra: BTreeMap<String, Vec<String>>,
}

pub struct Callers {
    api: Arc<Api>,
    warnings: Warnings,
    warned: Once,
    /// Each answer and its time, by the digest of its question, whose size is the caller's choice.
    answers: Mutex<HashMap<String, (bool, Instant)>>,
}

impl Callers {
    pub fn new(api: Arc<Api>, warnings: Warnings) -> Self {
        Self { api, warnings, warned: Once::new(), answers: Mutex::default() }
    }

    /// Why no claim is held on this caller's word.
    pub async fn objection(&self, caller: &Caller, review: &Review) -> Result<Option<Reason>, Error> {
        let (namespace, name) = (&review.namespace, &review.name);
        let is_named = !caller.user.is_empty() || !caller.groups.is_empty();
        // Most who may evict a pod may evict its neighbours, so that one answer serves for them all.
        if is_named
            && (self.may_evict(caller, namespace, "").await?
                || self.may_evict(caller, namespace, name).await?)
        {
            return Ok(None);
        }
        let message = format!("the user {:?} may not evict pod {namespace}/{name}", caller.user);
        Ok(Some(Reason::new("caller-unverified", message)))
    }

    /// With the empty name: any pod of the namespace.
    async fn may_evict(&self, caller: &Caller, namespace: &str, name: &str) -> Result<bool, Error> {
        let Caller { user, uid, groups, extra } = caller;
        let act = json!({
            "verb": "create",
            "resource": "pods",
            "subresource": "eviction",
            "namespace": namespace,
            "name": name,
        });
        let spec =
            json!({"user": user, "uid": uid, "groups": groups, "extra": extra, "resourceAttributes": act});
        let digest = hex::encode(Sha256::digest(spec.to_string()));
        let known = lock(&self.answers).get(&digest).copied();
        if let Some((is_allowed, _)) = known.filter(|(_, at)| at.elapsed() < ANSWER_TIME) {
            return Ok(is_allowed);
        }
        let is_allowed = self.ask(&json!({"spec": spec})).await?;
        let mut answers = lock(&self.answers);
        answers.retain(|_, (_, at)| at.elapsed() < ANSWER_TIME);
        answers.insert(digest, (is_allowed, Instant::now()));
        Ok(is_allowed)
    }

    async fn ask(&self, question: &Value) -> Result<bool, Error> {
        match self.api.write(Method::POST, ACCESS_REVIEWS, "application/json", question).await {
            Ok(reply) => Ok(reply.body["status"]["allowed"] == true),
            // An installation that lacks this right still has to keep evictions to their claims.
            Err(failure) if failure.code() == Some(StatusCode::FORBIDDEN) => {
                let message = format!("the users whom reviews name are not checked: {failure}");
                let reason = Reason::new("callers-unchecked", message)
                    .remedy("grant the right to create subjectaccessreviews");
                self.warned.call_once(|| (self.warnings)(&reason));
                Ok(true)
            }
            Err(failure) => {
                Err(Error::Unreadable { what: "the caller's rights".to_owned(), why: failure.to_string() })
            }
        }
    }
}
