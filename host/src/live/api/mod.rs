//! Requests to the API server.

mod address;
mod contact;
mod failure;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use address::{Resource, escape, field_selector, group_path};
use contact::Contact;
pub use failure::{Failure, LoginError, Rejection, login_failure, root_cause};
use futures::FutureExt;
use http::header::{ACCEPT, CONTENT_TYPE, DATE, RETRY_AFTER};
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::Value;

use crate::Error;
use crate::view::{Kind, Query};
use crate::wait::{self, Attempt, Limits, WaitError};

/// The server cuts a write off after 34 s, so a later answer will not come.
pub const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(40);

/// A pause longer than this is more likely a mistake than a wish.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A successful answer.
pub struct Reply {
    pub body: Value,
    /// The server's clock.
    pub date: Option<Timestamp>,
}

/// One connection's client, and what has been learnt about its server.
pub struct Api {
    pub client: kube::Client,
    pub server: String,
    pub request_timeout: Duration,
    pub resources: Mutex<BTreeMap<Kind, Resource>>,
    /// The kinds and namespaces that the user may not watch.
    pub unwatchable: Mutex<BTreeSet<(Kind, Option<String>)>>,
    contact: Mutex<Contact>,
}

impl Api {
    pub fn new(client: kube::Client, server: String, request_timeout: Duration) -> Self {
        Self {
            client,
            server,
            request_timeout,
            resources: Mutex::default(),
            unwatchable: Mutex::default(),
            contact: Mutex::default(),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Reply, Failure> {
        self.send(http::Request::get(path), Vec::new()).await
    }

    /// One page of a consistent list, and the token of the next if there is one. The first has the empty token.
    pub async fn page(
        &self,
        resource: &Resource,
        query: &Query,
        size: u32,
        token: &str,
    ) -> Result<(Vec<Value>, Option<String>), Failure> {
        let mut path =
            format!("{}?limit={size}", resource.collection(query.namespace.as_deref().unwrap_or_default()));
        let token = (!token.is_empty()).then(|| token.to_owned());
        for (name, value) in [
            ("fieldSelector", field_selector(query)),
            ("labelSelector", query.labels.clone()),
            ("continue", token),
        ] {
            path.extend(value.map(|value| format!("&{name}={}", escape(&value))));
        }
        let mut page = self.get(&path).await?.body;
        let objects =
            page.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        Ok((
            objects,
            page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()).map(str::to_owned),
        ))
    }

    pub async fn get_as(&self, path: &str, media_type: &str) -> Result<Reply, Failure> {
        self.send(http::Request::get(path).header(ACCEPT, media_type), Vec::new()).await
    }

    pub async fn write(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: &Value,
    ) -> Result<Reply, Failure> {
        self.send(
            http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type),
            body.to_string().into(),
        )
        .await
    }

    /// Sent through `Client::send`, since kube's typed calls drop the headers.
    async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Reply, Failure> {
        let exchange = async {
            let request = request.body(body.into()).map_err(kube::Error::HttpError)?;
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok::<_, kube::Error>((head, body.collect_bytes().await?))
        };
        let (head, bytes) = match tokio::time::timeout(self.request_timeout, exchange).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => return Err(self.contact().failed(&error)),
            Err(_) => return Err(self.contact().timed_out(self.request_timeout)),
        };
        self.contact().answered();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let body = serde_json::from_slice::<Value>(&bytes);
        if head.status.is_success() {
            let date = header(DATE)
                .and_then(|date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
            return body
                .map(|body| Reply { body, date })
                .map_err(|error| Failure::Lost(format!("the answer is not JSON: {error}")));
        }
        let mut status = body.unwrap_or_default();
        let text = || format!("{}: {:.200}", head.status, String::from_utf8_lossy(&bytes).trim());
        let retry_after =
            header(RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        Err(self.contact().rejected(Rejection {
            code: head.status,
            message: status["message"].as_str().map_or_else(text, str::to_owned),
            details: status.get_mut("details").map(Value::take).unwrap_or_default(),
            retry_after: retry_after.map(|pause| pause.min(LONGEST_PAUSE)),
        }))
    }

    /// Tries a read again while the server is busy. The inner error is its refusal.
    pub async fn insist<T, F>(
        &self,
        limit: Duration,
        mut read: impl FnMut() -> F,
    ) -> Result<Result<T, Failure>, Error>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let judge = |result: Result<T, Failure>| match result {
            Err(failure @ Failure::Lost(_)) if !self.contact().has_answered => Attempt::Failed(failure),
            Err(failure) if failure.code() == Some(StatusCode::UNAUTHORIZED) => Attempt::Failed(failure),
            Err(failure) if failure.is_transient() && failure.code() != Some(StatusCode::GONE) => {
                Attempt::Again(failure)
            }
            result => Attempt::Done(result),
        };
        match wait::retry(|| read().map(judge), &Limits::new(limit)).await {
            Ok(result) => Ok(result),
            Err(WaitError::TimedOut { last: Some(failure) }) => Ok(Err(*failure)),
            Err(WaitError::Failed { cause, .. }) => Err(self.unreachable(&cause)),
            Err(_) => Err(self.unreachable(&Failure::Lost(format!("no answer within {limit:?}")))),
        }
    }

    /// The error for a server that gives no answer, or does not know who is asking.
    pub fn unreachable(&self, failure: &Failure) -> Error {
        let (server, why) = (self.server.clone(), failure.to_string());
        match failure.code() {
            Some(StatusCode::UNAUTHORIZED) => Error::Unauthorized { server, why },
            _ => Error::Unreachable { server, why },
        }
    }

    pub fn contact(&self) -> MutexGuard<'_, Contact> {
        lock(&self.contact)
    }
}

/// What these locks guard is valid after each single change, so a panic elsewhere cannot leave it broken.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
