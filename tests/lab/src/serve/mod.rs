//! A running `bailiff serve`: its log, its routes and its webhook.

mod connection;
mod service;
mod volume;

use std::net::SocketAddr;
use std::thread;

use http::Method;
use serde_json::{Value, json};

pub use self::connection::{Answer, Connection, Endpoint, Reply, admission_review};
use self::service::Service;
pub use self::volume::Volume;
use crate::api::Kind;
use crate::command::{Invocation, Output, Running};
use crate::lab::Lab;
use crate::wait::{wait_for, wait_until};
use crate::webhook::registration;

const REGISTRATIONS: Kind =
    Kind::cluster_scoped("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations");

/// A started server, which is killed when this is dropped. A scenario that fails prints its log.
#[must_use = "the server is killed when this is dropped"]
pub struct Serving<'a> {
    lab: &'a Lab,
    running: Running,
}

impl Lab {
    /// `bailiff serve` on a free port and logging JSON, with `args` split at spaces.
    pub fn serve(&self, args: &str) -> Invocation<'_> {
        self.bailiff(&format!("serve -o json --listen 127.0.0.1:0 {args}"))
    }

    /// Like [`Lab::serve`], with the webhook on a free port too. It presents the lab's certificate.
    pub fn serve_webhook(&self, args: &str) -> Invocation<'_> {
        self.serve(&format!("--webhook 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key {args}"))
    }
}

impl<'a> Invocation<'a> {
    /// Starts a `bailiff serve` that logs JSON, and returns at once.
    pub fn serving(self) -> Serving<'a> {
        Serving { lab: self.lab, running: self.spawn() }
    }

    /// Starts a `bailiff serve` that logs JSON, and waits until it is ready.
    pub async fn ready(self) -> Serving<'a> {
        let mut server = self.serving();
        server.wait_until_ready().await;
        server
    }
}

impl Serving<'_> {
    /// The process's id, until it is known to have ended.
    pub fn id(&self) -> Option<u32> {
        self.running.id()
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        self.running.output()
    }

    /// The lines of its log so far whose `event` is `kind`.
    pub fn events(&mut self, kind: &str) -> Vec<Value> {
        self.output().events().into_iter().filter(|event| event["event"] == kind).collect()
    }

    /// Waits until it has logged `count` events of a kind, and returns the last of those.
    pub async fn wait_for_events(&mut self, kind: &str, count: usize) -> Value {
        self.wait_for_pick(kind, |events| events.into_iter().nth(count - 1)).await
    }

    /// Waits until it has logged an event of a kind that `matches`, and returns the first.
    pub async fn wait_for_event(&mut self, kind: &str, matches: impl Fn(&Value) -> bool) -> Value {
        self.wait_for_pick(kind, |events| events.into_iter().find(&matches)).await
    }

    /// Waits until `/readyz` answers 200.
    pub async fn wait_until_ready(&mut self) {
        wait_until("the server is ready", async || self.get("/readyz").await.code == 200).await;
    }

    /// Reads a route of `--listen`.
    pub async fn get(&mut self, path: &str) -> Reply {
        let address = self.address("status").await;
        let exchange = async { Connection::plain(address).await?.send(Method::GET, path, "").await };
        exchange.await.unwrap_or_else(|error| panic!("cannot get {path}: {error}"))
    }

    /// The sum of a metric's samples that have all these labels, which is 0 if there are none.
    pub async fn metric(&mut self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let page = self.get("/metrics").await.body;
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect();
        let is_asked = |series: &str| {
            let mut parts = series.split(['{', ',', '}']);
            parts.next() == Some(name) && labels.iter().all(|label| parts.clone().any(|part| part == label))
        };
        let samples = page.lines().filter_map(|line| line.rsplit_once(' '));
        samples
            .filter(|(series, _)| is_asked(series))
            .map(|(_, value)| value.parse::<f64>().expect("a sample is a number"))
            .sum()
    }

    /// Its webhook, for a client that trusts the lab's certificate.
    pub async fn webhook(&mut self) -> Endpoint {
        Endpoint::new(self.address("webhook").await, &self.lab.control_plane.identity)
    }

    /// Asks its webhook about the pod `key` as the API server would, though nothing is evicted.
    pub async fn review(&mut self, key: &str) -> Answer {
        let webhook = self.webhook().await;
        let exchange = async { webhook.connect().await?.review(key).await };
        exchange.await.unwrap_or_else(|error| panic!("cannot have {key} reviewed: {error}"))
    }

    /// Has the API server put every eviction to this server, in place of any earlier one.
    ///
    /// Evictions fail while it does not answer, so that an outage cannot pass for an approval.
    pub async fn register(&mut self) {
        self.register_as(every_eviction()).await;
    }

    /// The same for this server and another replica, through a stand-in for their Service.
    pub async fn register_with(&mut self, other: &mut Serving<'_>) -> Service {
        let service =
            Service::start(vec![self.address("webhook").await, other.address("webhook").await]).await;
        self.register_at(service.address, every_eviction()).await;
        service
    }

    /// Stores a ValidatingWebhookConfiguration with this server's address, and waits until it is called.
    pub async fn register_as(&mut self, configuration: Value) {
        let address = self.address("webhook").await;
        self.register_at(address, configuration).await;
    }

    async fn register_at(&mut self, address: SocketAddr, mut configuration: Value) {
        let (lab, url) = (self.lab, format!("https://{address}/review"));
        for webhook in configuration["webhooks"].as_array_mut().expect("it needs webhooks") {
            webhook["clientConfig"] = lab.webhook_client(&url);
        }
        let name = configuration["metadata"]["name"].as_str().expect("it needs a name").to_owned();
        let before = self.metric("bailiff_reviews_total", &[]).await;
        if lab.find(REGISTRATIONS, &name).await.is_some() {
            lab.patch(REGISTRATIONS, &name, json!({"webhooks": configuration["webhooks"]})).await;
        } else {
            lab.create(configuration).await;
        }
        wait_until(&format!("the API server calls {url}"), async || {
            lab.probe_webhooks().await;
            self.metric("bailiff_reviews_total", &[]).await > before
        })
        .await;
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn stop(&mut self) -> Output {
        self.running.terminate();
        self.ended().await
    }

    /// Sends SIGKILL, and waits for the end.
    pub async fn kill(&mut self) -> Output {
        self.running.kill();
        self.ended().await
    }

    async fn ended(&mut self) -> Output {
        wait_until("the server has ended", async || !self.running.is_running()).await;
        self.output()
    }

    async fn address(&mut self, server: &str) -> SocketAddr {
        let event = self.wait_for_event("listening", |event| event["server"] == server).await;
        event["address"].as_str().and_then(|address| address.parse().ok()).expect("it logs its address")
    }

    async fn wait_for_pick(&mut self, kind: &str, pick: impl Fn(Vec<Value>) -> Option<Value>) -> Value {
        wait_for(&format!("the server has logged the expected {kind} event"), async || {
            // This comes first, so that the log is complete if it has ended.
            let is_running = self.running.is_running();
            let event = pick(self.events(kind));
            assert!(event.is_some() || is_running, "the server ended without the expected {kind} event");
            event
        })
        .await
    }
}

fn every_eviction() -> Value {
    let mut configuration = registration("evictions.bailiff.test", Value::Null);
    configuration["metadata"]["labels"] = json!({"app.kubernetes.io/name": "bailiff"});
    configuration
}

impl Drop for Serving<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.output());
        }
    }
}
