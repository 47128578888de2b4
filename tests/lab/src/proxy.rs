//! A proxy between a client and the API server, for the faults that a real server cannot be asked for.

use std::future;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::{DATE, HOST, RETRY_AFTER, TRANSFER_ENCODING};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use jiff::fmt::rfc2822::DateTimePrinter;
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::server::{Disruption, Handler, Server, response};
use crate::users::User;

/// What the proxy does with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Forward it, and stream the reply back.
    Pass,
    /// Close the connection without forwarding it.
    Cut,
    /// Neither forward it nor answer.
    Stall,
    /// Forward it after this long.
    Delay(Duration),
    /// Forward it, and close the connection once the server has answered.
    LoseReply,
    /// Answer with the plain-text 429 of Priority and Fairness, with this many seconds in `Retry-After`.
    Throttle(u32),
    /// Answer a watch with an `ERROR` event of code 410. Other requests pass.
    ExpireWatch,
    /// Forward it, and move the reply's `Date` by this many seconds.
    ShiftDate(i64),
}

/// A request, as a proxy's rule sees it.
#[derive(Clone, Debug)]
pub struct ProxiedRequest {
    /// The HTTP method.
    pub method: Method,
    /// The path, without the query.
    pub path: String,
    /// The query, still encoded.
    pub query: String,
    /// The body, or null if it is not JSON.
    pub body: Value,
}

impl ProxiedRequest {
    /// Whether it opens a watch.
    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    /// Whether its method is one that changes something.
    pub fn is_write(&self) -> bool {
        !self.method.is_safe()
    }

    /// Whether it posts an Eviction.
    pub fn is_eviction(&self) -> bool {
        self.path.ends_with("/eviction")
    }
}

/// A listening proxy. Send a command through it with [`Invocation::through`](crate::Invocation::through).
#[must_use = "the proxy stops when this is dropped"]
pub struct Proxy {
    forwarder: Arc<Forwarder>,
    server: Server,
}

impl Proxy {
    /// Replaces the rule, for requests from now on.
    pub fn set_rule(&self, rule: impl FnMut(&ProxiedRequest) -> Fault + Send + 'static) {
        *self.forwarder.rule.lock().unwrap() = Box::new(rule);
    }

    /// Every request so far, with what the rule chose for it.
    pub fn requests(&self) -> Vec<(ProxiedRequest, Fault)> {
        self.forwarder.requests.lock().unwrap().clone()
    }

    /// Whether any request has met [`Fault::Stall`].
    pub fn has_stalled(&self) -> bool {
        self.requests().iter().any(|(_, fault)| *fault == Fault::Stall)
    }

    /// Closes every open connection, watches included. New ones work.
    pub fn cut_connections(&self) {
        self.server.disrupt(Disruption::Cut);
    }

    /// Leaves every open connection open but silent, until it is cut. New ones work.
    pub fn stall_connections(&self) {
        self.server.disrupt(Disruption::Stall);
    }

    pub(crate) fn port(&self) -> u16 {
        self.server.port
    }
}

impl Lab {
    /// Starts a proxy that asks `rule` what to do with each request.
    pub async fn proxy(&self, rule: impl FnMut(&ProxiedRequest) -> Fault + Send + 'static) -> Proxy {
        let identity = &self.control_plane.identity;
        let forwarder = Arc::new(Forwarder {
            // With no token of its own, so that the API server sees the client's.
            upstream: identity.client(self.control_plane.port, None),
            rule: Mutex::new(Box::new(rule)),
            requests: Mutex::default(),
        });
        let server = Server::start(identity, Arc::clone(&forwarder)).await;
        Proxy { forwarder, server }
    }

    /// A kubeconfig file for `user` that leads through `proxy`.
    pub fn kubeconfig_through(&self, proxy: &Proxy, user: User) -> PathBuf {
        self.control_plane.kubeconfig(user, proxy.port())
    }
}

type Rule = Box<dyn FnMut(&ProxiedRequest) -> Fault + Send>;

struct Forwarder {
    upstream: kube::Client,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<(ProxiedRequest, Fault)>>,
}

impl Forwarder {
    fn choose(&self, request: &Request<Vec<u8>>) -> Fault {
        let request = ProxiedRequest {
            method: request.method().clone(),
            path: request.uri().path().to_owned(),
            query: request.uri().query().unwrap_or_default().to_owned(),
            body: serde_json::from_slice(request.body()).unwrap_or_default(),
        };
        let mut rule = self.rule.lock().unwrap();
        let fault = match (*rule)(&request) {
            Fault::ExpireWatch if !request.is_watch() => Fault::Pass,
            fault => fault,
        };
        self.requests.lock().unwrap().push((request, fault));
        fault
    }

    /// Gives nothing if the API server is down, so that the client too sees a broken connection.
    async fn forward(&self, mut request: Request<Vec<u8>>) -> Option<Response<Body>> {
        request.headers_mut().remove(HOST);
        request.headers_mut().remove(TRANSFER_ENCODING);
        let mut reply = self.upstream.send(request.map(Body::from)).await.ok()?;
        reply.headers_mut().remove(TRANSFER_ENCODING);
        Some(reply)
    }
}

impl Handler for Forwarder {
    async fn handle(&self, request: Request<Vec<u8>>) -> Option<Response<Body>> {
        match self.choose(&request) {
            Fault::Pass => self.forward(request).await,
            Fault::Cut => None,
            Fault::Stall => future::pending().await,
            Fault::Delay(delay) => {
                tokio::time::sleep(delay).await;
                self.forward(request).await
            }
            Fault::LoseReply => {
                self.forward(request).await;
                None
            }
            Fault::Throttle(seconds) => Some(throttled(seconds)),
            Fault::ExpireWatch => Some(expired_watch()),
            Fault::ShiftDate(seconds) => {
                let mut reply = self.forward(request).await?;
                reply.headers_mut().insert(DATE, shifted_date(seconds));
                Some(reply)
            }
        }
    }
}

fn throttled(retry_after: u32) -> Response<Body> {
    let text = "Too many requests, please try again later.\n".to_owned();
    let mut reply = response(StatusCode::TOO_MANY_REQUESTS, "text/plain; charset=utf-8", text);
    reply.headers_mut().insert(RETRY_AFTER, HeaderValue::from(retry_after));
    reply
}

fn expired_watch() -> Response<Body> {
    let event = json!({"type": "ERROR", "object": {
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "message": "too old resource version",
        "reason": "Expired",
        "code": 410,
    }});
    response(StatusCode::OK, "application/json", format!("{event}\n"))
}

fn shifted_date(seconds: i64) -> HeaderValue {
    let time = Timestamp::now() + SignedDuration::from_secs(seconds);
    let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&time).expect("the year has four digits");
    HeaderValue::from_str(&date).expect("a date is a valid header")
}
