//! The floor: as little as a drain through the Eviction API can do.
//!
//! Its connections are open, its lists read and its watches running before the clock starts. It checks
//! nothing, knows each pod's budget by name, and is done when a watch shows the last pod gone.
//!
//! The floor of a handover first releases every pod, and evicts one for each replacement that becomes Ready.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;

use anyhow::{Context, Result, bail};
use bailiff_lab::{Kind, Method, Object, Value, json, millis};
use futures::future::try_join_all;
use futures::stream::{FuturesUnordered, LocalBoxStream, SelectAll};
use futures::{StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use kube::Client;
use kube::core::WatchEvent;

/// Enough to keep the server busy. Each needs a connection of its own.
const EVICTIONS_AT_ONCE: usize = 64;
pub const PODS: &str = "/api/v1/namespaces/default/pods?";
pub const BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets?";

pub type Watch = LocalBoxStream<'static, kube::Result<WatchEvent<Object>>>;

/// When the next eviction goes to a budget that has room for several. They never go together, because the
/// server sleeps for half a second whenever two writes to a budget conflict.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// As soon as the last has been answered.
    Eager,
    /// Once the disruption controller, whose writes conflict too, has counted the last.
    Patient,
}

/// Which comes first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    EvictionFirst,
    ReplacementFirst,
}

pub struct Floor<'a> {
    client: Client,
    nodes: &'a [String],
    watches: SelectAll<Watch>,
    view: View,
}

impl<'a> Floor<'a> {
    pub async fn connect(client: Client, nodes: &'a [String], pace: Pace, order: Order) -> Result<Self> {
        let mut view = View {
            pace,
            nodes: nodes.to_vec(),
            pods: BTreeMap::new(),
            replacements: HashSet::new(),
            budgets: HashMap::new(),
        };
        let collections: Vec<String> = match order {
            Order::EvictionFirst => {
                nodes.iter().map(|node| format!("/api/v1/pods?fieldSelector=spec.nodeName={node}&")).collect()
            }
            Order::ReplacementFirst => vec![PODS.to_owned()],
        };
        let mut watches = SelectAll::new();
        for collection in collections {
            let (pods, watch) = follow(&client, &collection).await?;
            pods.iter().for_each(|pod| view.see_pod(pod));
            watches.push(watch);
        }
        for pod in view.pods.values_mut() {
            pod.awaits_replacement = order == Order::ReplacementFirst;
        }
        let (budgets, watch) = follow(&client, BUDGETS).await?;
        budgets.iter().for_each(|budget| view.see_budget(budget));
        watches.push(watch);

        let connections = view.pods.len().min(EVICTIONS_AT_ONCE).max(nodes.len());
        try_join_all((0..connections).map(|_| client.request_text(request(Method::GET, "/version", None))))
            .await?;
        Ok(Self { client, nodes, watches, view })
    }

    pub async fn drain(self) -> Result<()> {
        let Self { client, nodes, mut watches, mut view } = self;
        let cordon = json!({"spec": {"unschedulable": true}});
        let cordons = nodes.iter().map(|node| request(Method::PATCH, &Kind::NODE.path(node), Some(&cordon)));
        try_join_all(cordons.map(|cordon| client.request_text(cordon))).await?;

        let release = json!({"metadata": {"labels": {"pod-template-hash": null}}});
        let releases: Vec<_> = (view.pods.iter().filter(|(_, pod)| pod.awaits_replacement))
            .map(|(name, _)| request(Method::PATCH, &Kind::POD.path(name), Some(&release)))
            .collect();
        let releases = stream::iter(releases).map(|release| client.request_text(release));
        let mut released = pin!(releases.buffer_unordered(EVICTIONS_AT_ONCE).try_collect::<Vec<_>>());
        // The server ends a watch that is left unread.
        loop {
            tokio::select! {
                answers = &mut released => {
                    answers?;
                    break;
                }
                Some(event) = watches.next() => view.observe(event?)?,
            }
        }

        let mut evictions = FuturesUnordered::new();
        while !view.pods.is_empty() {
            while evictions.len() < EVICTIONS_AT_ONCE
                && let Some(eviction) = view.next_eviction()
            {
                evictions.push(eviction.send(&client));
            }
            tokio::select! {
                Some(answer) = evictions.next() => {
                    let (eviction, is_accepted) = answer?;
                    view.record(&eviction, is_accepted);
                }
                event = watches.next() => view.observe(event.context("the watches have ended")??)?,
            }
        }
        Ok(())
    }
}

struct View {
    pace: Pace,
    nodes: Vec<String>,
    /// The names of the Ready pods on other nodes.
    replacements: HashSet<String>,
    /// By name, which a Deployment does not use twice.
    pods: BTreeMap<String, Pod>,
    budgets: HashMap<String, Budget>,
}

struct Pod {
    app: String,
    is_ready: bool,
    is_going: bool,
    awaits_replacement: bool,
}

#[derive(Default)]
struct Budget {
    has_room: bool,
    awaits_answer: bool,
    /// The pod whose eviction the watch has yet to show. Until then, `has_room` is out of date.
    awaits_entry: Option<String>,
}

struct Eviction {
    pod: String,
    app: String,
}

impl Eviction {
    /// Gives it back, with whether it was accepted.
    async fn send(self, client: &Client) -> Result<(Self, bool)> {
        let is_accepted = evict(client, &self.pod).await?;
        Ok((self, is_accepted))
    }
}

impl View {
    fn observe(&mut self, event: WatchEvent<Object>) -> Result<()> {
        match event {
            WatchEvent::Added(pod) | WatchEvent::Modified(pod) if pod["kind"] == "Pod" => self.see_pod(&pod),
            WatchEvent::Added(budget) | WatchEvent::Modified(budget) => self.see_budget(&budget),
            WatchEvent::Deleted(pod) => {
                self.pods.remove(pod.name());
            }
            WatchEvent::Bookmark(_) => {}
            WatchEvent::Error(status) => bail!("a watch failed: {}", status.message),
        }
        Ok(())
    }

    fn see_pod(&mut self, pod: &Object) {
        let app = pod.label("app").unwrap_or_default().to_owned();
        if self.nodes.iter().any(|node| node == pod.node()) {
            let new = Pod { app, is_ready: false, is_going: pod.is_terminating(), awaits_replacement: false };
            self.pods.entry(pod.name().to_owned()).or_insert(new).is_ready = pod.is_ready();
        } else if pod.is_ready()
            && self.replacements.insert(pod.name().to_owned())
            && let Some(replaced) =
                self.pods.values_mut().find(|old| old.awaits_replacement && old.app == app)
        {
            replaced.awaits_replacement = false;
        }
    }

    fn see_budget(&mut self, seen: &Object) {
        let budget = self.budgets.entry(seen.name().to_owned()).or_default();
        let entries = &seen["status"]["disruptedPods"];
        let is_counted = entries.as_object().is_none_or(serde_json::Map::is_empty);
        let allowed = seen["status"]["disruptionsAllowed"].as_i64().unwrap_or(0);
        budget.has_room = allowed > 0 && (is_counted || self.pace == Pace::Eager);
        budget.awaits_entry.take_if(|pod| entries.get(pod.as_str()).is_some());
    }

    fn next_eviction(&mut self) -> Option<Eviction> {
        let is_open =
            |budget: &Budget| budget.has_room && !budget.awaits_answer && budget.awaits_entry.is_none();
        let (name, pod) = self.pods.iter_mut().find(|(_, pod)| {
            !pod.is_going && !pod.awaits_replacement && self.budgets.get(&pod.app).is_none_or(is_open)
        })?;
        pod.is_going = true;
        if let Some(budget) = self.budgets.get_mut(&pod.app) {
            budget.awaits_answer = true;
            // A replacement that lands on the node before the scheduler has seen the cordon spends nothing.
            budget.awaits_entry = pod.is_ready.then(|| name.clone());
        }
        Some(Eviction { pod: name.clone(), app: pod.app.clone() })
    }

    fn record(&mut self, eviction: &Eviction, is_accepted: bool) {
        if let Some(pod) = self.pods.get_mut(&eviction.pod) {
            pod.is_going = is_accepted;
        }
        if let Some(budget) = self.budgets.get_mut(&eviction.app) {
            budget.awaits_answer = false;
            if !is_accepted {
                budget.awaits_entry = None;
            }
        }
    }
}

/// Lists, and watches from there. `collection` ends where another parameter can follow.
pub async fn follow(client: &Client, collection: &str) -> Result<(Vec<Object>, Watch)> {
    let mut list: Value = client.request(request(Method::GET, collection, None)).await?;
    let version = list["metadata"]["resourceVersion"].as_str().context("a list has no version")?;
    let cursor = Cursor {
        events: watch_from(client, collection, version).await?,
        client: client.clone(),
        collection: collection.to_owned(),
        version: version.to_owned(),
    };
    let watch = stream::try_unfold(cursor, Cursor::advance).boxed_local();
    Ok((serde_json::from_value(list["items"].take())?, watch))
}

/// A watch, and how far it has come.
struct Cursor {
    events: Watch,
    client: Client,
    collection: String,
    version: String,
}

impl Cursor {
    /// A busy server ends a watch that falls behind, and gives no error. It is taken up where it ended.
    async fn advance(mut self) -> kube::Result<Option<(WatchEvent<Object>, Self)>> {
        loop {
            let Some(event) = self.events.try_next().await? else {
                self.events = watch_from(&self.client, &self.collection, &self.version).await?;
                continue;
            };
            if let WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object) =
                &event
                && let Some(version) = object["metadata"]["resourceVersion"].as_str()
            {
                self.version = version.to_owned();
            }
            return Ok(Some((event, self)));
        }
    }
}

async fn watch_from(client: &Client, collection: &str, version: &str) -> kube::Result<Watch> {
    let path = format!("{collection}watch=true&resourceVersion={version}");
    Ok(client.request_events::<Object>(request(Method::GET, &path, None)).await?.boxed_local())
}

/// Whether the eviction was accepted.
pub async fn evict(client: &Client, pod: &str) -> Result<bool> {
    let body = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    let path = format!("{}/eviction", Kind::POD.path(pod));
    match client.request_text(request(Method::POST, &path, Some(&body))).await {
        Ok(_) => Ok(true),
        Err(kube::Error::Api(status)) if matches!(status.code, 409 | 429) => {
            // The view is behind, and asking again at once would only slow the server.
            tokio::time::sleep(millis(5)).await;
            Ok(false)
        }
        Err(error) => bail!("cannot evict {pod}: {error}"),
    }
}

pub fn request(method: Method, path: &str, body: Option<&Value>) -> http::Request<Vec<u8>> {
    let content_type =
        if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    http::Request::builder()
        .method(method)
        .uri(path)
        .header(CONTENT_TYPE, content_type)
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .expect("the path is valid")
}
