//! The floor of a roll: as little as a roll with a canary and taints can do.
//!
//! Its connections are open and its watches running before the clock starts. It takes the nodes in order of name,
//! checks nothing beforehand and marks nothing. A node goes back into service as soon as a watch shows a new boot ID,
//! Ready, and its DaemonSet pod Ready.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use bailiff_lab::{Datacenter, Kind, Method, Object, Value, json};
use futures::future::try_join_all;
use futures::stream::SelectAll;
use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;
use kube::core::WatchEvent;
use tokio::sync::{Mutex, watch};

use super::{AGENT, WIDTH};
use crate::bench::floor::{BUDGETS, PODS, Watch, evict, follow, request};

const NODES: &str = "/api/v1/nodes?";

pub struct Floor<'a> {
    client: Client,
    datacenter: &'a Datacenter,
    view: watch::Sender<View>,
    /// By budget. The server sleeps for half a second whenever two writes to a budget conflict.
    turns: HashMap<String, Mutex<()>>,
}

/// Each by name.
struct View {
    nodes: BTreeMap<String, Object>,
    pods: BTreeMap<String, Object>,
    budgets: BTreeMap<String, Object>,
}

impl<'a> Floor<'a> {
    pub async fn connect(client: Client, datacenter: &'a Datacenter) -> Result<(Self, SelectAll<Watch>)> {
        let (nodes, node_watch) = follow(&client, NODES).await?;
        let (pods, pod_watch) = follow(&client, PODS).await?;
        let (budgets, budget_watch) = follow(&client, BUDGETS).await?;
        try_join_all(nodes.iter().map(|_| client.request_text(request(Method::GET, "/version", None))))
            .await?;

        let turns = budgets.iter().map(|budget| (budget.name().to_owned(), Mutex::new(()))).collect();
        let view = View { nodes: by_name(nodes), pods: by_name(pods), budgets: by_name(budgets) };
        let floor = Self { client, datacenter, view: watch::Sender::new(view), turns };
        Ok((floor, stream::select_all([node_watch, pod_watch, budget_watch])))
    }

    pub async fn roll(&self, nodes: &[String], watches: SelectAll<Watch>) -> Result<()> {
        tokio::select! {
            rolled = self.roll_all(nodes) => rolled,
            failure = self.observe(watches) => failure,
        }
    }

    async fn roll_all(&self, nodes: &[String]) -> Result<()> {
        let [canary, others @ ..] = nodes else { return Ok(()) };
        let taint = json!({"taints": [{"key": "waiting", "effect": "PreferNoSchedule"}]});
        try_join_all(others.iter().map(|node| self.patch(node, taint.clone()))).await?;
        self.roll_one(canary).await?;
        stream::iter(others).map(|node| self.roll_one(node)).buffer_unordered(WIDTH).try_collect().await
    }

    async fn roll_one(&self, node: &str) -> Result<()> {
        self.patch(node, json!({"unschedulable": true, "taints": null})).await?;
        // A pod can land on the node until the scheduler has seen the cordon.
        loop {
            let pods: Vec<_> =
                self.view.borrow().pods_on(node).filter(|pod| !is_agent(pod)).cloned().collect();
            if pods.is_empty() {
                break;
            }
            try_join_all(pods.iter().map(|pod| self.remove(pod))).await?;
        }

        let old = self.view.borrow().nodes[node].boot_id().to_owned();
        self.datacenter.ask(node);
        self.until(|view| {
            let has_agent = view.pods_on(node).any(|pod| is_agent(pod) && pod.is_ready());
            view.nodes[node].boot_id() != old && view.nodes[node].is_ready() && has_agent
        })
        .await;
        self.patch(node, json!({"unschedulable": null})).await
    }

    async fn remove(&self, pod: &Object) -> Result<()> {
        let app = pod.label("app").unwrap_or_default();
        let turn = self.turns[app].lock().await;
        loop {
            self.until(|view| view.budgets[app]["status"]["disruptionsAllowed"] != 0).await;
            if evict(&self.client, pod.name()).await? {
                break;
            }
        }
        drop(turn);
        self.until(|view| !view.pods.contains_key(pod.name())).await;
        Ok(())
    }

    async fn patch(&self, node: &str, spec: Value) -> Result<()> {
        let patch = request(Method::PATCH, &Kind::NODE.path(node), Some(&json!({"spec": spec})));
        self.client.request_text(patch).await?;
        Ok(())
    }

    async fn until(&self, holds: impl FnMut(&View) -> bool) {
        let mut view = self.view.subscribe();
        drop(view.wait_for(holds).await.expect("the floor has the sender"));
    }

    /// Keeps the view up to date, and ends only by failing.
    async fn observe(&self, mut watches: SelectAll<Watch>) -> Result<()> {
        while let Some(event) = watches.try_next().await? {
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => self.view.send_modify(|view| {
                    view.kind_of(&object).insert(object.name().to_owned(), object);
                }),
                WatchEvent::Deleted(object) => self.view.send_modify(|view| {
                    view.kind_of(&object).remove(object.name());
                }),
                WatchEvent::Bookmark(_) => {}
                WatchEvent::Error(status) => bail!("a watch failed: {}", status.message),
            }
        }
        bail!("the watches have ended")
    }
}

impl View {
    fn kind_of(&mut self, object: &Object) -> &mut BTreeMap<String, Object> {
        match object["kind"].as_str() {
            Some("Node") => &mut self.nodes,
            Some("Pod") => &mut self.pods,
            _ => &mut self.budgets,
        }
    }

    fn pods_on(&self, node: &str) -> impl Iterator<Item = &Object> {
        self.pods.values().filter(move |pod| pod.node() == node)
    }
}

fn by_name(objects: Vec<Object>) -> BTreeMap<String, Object> {
    objects.into_iter().map(|object| (object.name().to_owned(), object)).collect()
}

fn is_agent(pod: &Object) -> bool {
    pod.label("app") == Some(AGENT)
}
