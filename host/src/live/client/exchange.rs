//! Sends one request with the current credential, and once more if that had to be renewed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::AUTHORIZATION;
use http::{Response, StatusCode};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use kube::client::Body;
use tower::BoxError;

use super::hooks::{Hooks, RequestLog, RequestRecord};
use super::login::{Login, Session};
use super::tls;
use crate::live::api::lock;

type Answer = Result<Response<Incoming>, hyper_util::client::legacy::Error>;

pub async fn send(
    login: Arc<Login>,
    hooks: Arc<Hooks>,
    request: http::Request<Body>,
) -> Result<Response<Incoming>, BoxError> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let request = http::Request::from_parts(head, Full::new(body));

    let session = login.session().await?;
    let mut answer = attempt(&session, request.clone(), &hooks).await;
    // A server acts on nothing from someone it does not know, so even a write is safe to repeat.
    if refuses_credential(&answer)
        && let Some(renewed) = login.replace(&session).await?
    {
        answer = attempt(&renewed, request, &hooks).await;
    }
    Ok(answer?)
}

fn refuses_credential(answer: &Answer) -> bool {
    match answer {
        Ok(response) => response.status() == StatusCode::UNAUTHORIZED,
        Err(error) => tls::refuses_certificate(error),
    }
}

async fn attempt(session: &Session, mut request: http::Request<Full<Bytes>>, hooks: &Hooks) -> Answer {
    if let Some(authorization) = &session.credential.authorization {
        request.headers_mut().insert(AUTHORIZATION, authorization.clone());
    }
    let mut entry = LogEntry::begin(hooks, &request);
    let response = session.transport.send(request).await?;
    if let Some(entry) = &mut entry {
        entry.record.status = Some(response.status().as_u16());
    }
    Ok(response)
}

/// Logs when it is dropped, so that a request that timed out shows too.
struct LogEntry {
    log: RequestLog,
    record: RequestRecord,
    began: Instant,
}

impl LogEntry {
    fn begin(hooks: &Hooks, request: &http::Request<Full<Bytes>>) -> Option<Self> {
        let log = lock(&hooks.request_log).clone()?;
        let (method, url) = (request.method().to_string(), request.uri().to_string());
        let record = RequestRecord { method, url, status: None, elapsed: Duration::ZERO };
        Some(Self { log, record, began: Instant::now() })
    }
}

impl Drop for LogEntry {
    fn drop(&mut self) {
        self.record.elapsed = self.began.elapsed();
        (self.log)(&self.record);
    }
}
