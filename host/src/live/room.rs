//! Looks, as a drain begins, whether the nodes that stay have room for its pods.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;

use super::api::Api;
use super::task::off_thread;
use crate::plan::model::Unplaced;
use crate::view::{Item, Kind, Node, Query, Selector};
use crate::{Drain, Job, Pick, Reason, Snapshot};

/// The drain waits for the look at its room, and so goes without it after this long.
const PATIENCE: Duration = Duration::from_secs(2);

/// The pods of at most this many nodes are placed. Where those do not fit, all do not.
const MOST_NODES: u32 = 50;

const READS_AT_ONCE: usize = 10;

/// The warning for a drain of several nodes whose cordons leave pods nowhere to go. It is only advice, so there is
/// none if anything cannot be read, or not in time.
pub(super) async fn warn_of_no_room(api: &Arc<Api>, page_size: u32, job: &Drain) -> Option<Reason> {
    Job::Drain(job).check().ok()?;
    let survey = Survey { api, page_size, job };
    tokio::time::timeout(PATIENCE, survey.unplaced()).await.ok()??.warning()
}

/// A node, with its JSON for the snapshot.
type Listed = (Arc<Node>, Value);

/// Reads no more of the cluster than it takes to find room for a drain's pods.
struct Survey<'a> {
    api: &'a Api,
    page_size: u32,
    job: &'a Drain,
}

impl Survey<'_> {
    /// None for a drain of one node, which a roll would treat no differently.
    async fn unplaced(&self) -> Option<Unplaced> {
        let selected = self.selected_nodes().await.filter(|nodes| nodes.len() > 1)?;
        let (mut snapshot, mut unplaced) = self.place_with(Snapshot::without_json(), selected).await?;
        let (mut others, mut token) = (Vec::<Listed>::new(), Some(String::new()));
        // It doubles, so that all the rounds together cost about as much as the last.
        let mut batch = 2;
        while !unplaced.is_empty() {
            let next: Vec<_> =
                others.extract_if(.., |(node, _)| unplaced.may_use(node)).take(batch).collect();
            if next.is_empty() {
                let Some(from) = token.take() else { break };
                let page;
                (page, token) = self.page(&Query::all(Kind::NODE), self.page_size, &from).await?;
                others.extend(self.unselected(page)?);
            } else {
                (snapshot, unplaced) = self.place_with(snapshot, next).await?;
                batch = batch.saturating_mul(2);
            }
        }
        Some(unplaced)
    }

    async fn selected_nodes(&self) -> Option<Vec<Listed>> {
        let nodes = Query::all(Kind::NODE);
        let found = match &self.job.nodes {
            Pick::Selector(selector) => {
                self.page(&nodes.labelled(Some(selector.clone())), MOST_NODES, "").await?.0
            }
            Pick::Names(names) => {
                let names: BTreeSet<_> = names.iter().take(MOST_NODES as usize).collect();
                if names.len() < 2 {
                    return None;
                }
                let queries: Vec<_> = names.into_iter().map(|name| nodes.clone().named(name)).collect();
                self.list_each(&queries).await?
            }
        };
        found.into_iter().map(listed).collect()
    }

    fn unselected(&self, nodes: Vec<Value>) -> Option<Vec<Listed>> {
        let mut nodes: Vec<_> = nodes.into_iter().map(listed).collect::<Option<_>>()?;
        match &self.job.nodes {
            Pick::Names(names) => nodes.retain(|(node, _)| !names.contains(&node.meta.name)),
            Pick::Selector(selector) => {
                let selector: Selector = selector.parse().ok()?;
                nodes.retain(|(node, _)| !selector.matches(&node.meta));
            }
        }
        Some(nodes)
    }

    /// Adds these nodes and their pods to the snapshot, and places the drain's pods anew.
    async fn place_with(&self, mut snapshot: Snapshot, nodes: Vec<Listed>) -> Option<(Snapshot, Unplaced)> {
        let queries: Vec<_> =
            nodes.iter().map(|(node, _)| Query::all(Kind::POD).on_node(&node.meta.name)).collect();
        let (pods, job) = (self.list_each(&queries).await?, self.job.clone());
        off_thread(move || {
            let mut objects = nodes.into_iter().map(|(_, json)| json).chain(pods);
            objects.try_for_each(|object| snapshot.add(object)).ok()?;
            let unplaced = Unplaced::after(&job, &snapshot);
            Some((snapshot, unplaced))
        })
        .await
    }

    async fn list_each(&self, queries: &[Query]) -> Option<Vec<Value>> {
        let mut objects = Vec::new();
        for some in queries.chunks(READS_AT_ONCE) {
            let lists: Vec<_> = some.iter().map(|query| self.list(query)).collect();
            for list in join_all(lists).await {
                objects.extend(list?);
            }
        }
        Some(objects)
    }

    async fn list(&self, query: &Query) -> Option<Vec<Value>> {
        let (mut objects, mut token) = (Vec::new(), Some(String::new()));
        while let Some(from) = token {
            let page;
            (page, token) = self.page(query, self.page_size, &from).await?;
            objects.extend(page);
        }
        Some(objects)
    }

    async fn page(&self, query: &Query, size: u32, token: &str) -> Option<(Vec<Value>, Option<String>)> {
        let resource = self.api.resource(&query.kind).await.ok()??;
        let (mut objects, next) = self.api.page(&resource, query, size, token).await.ok()?;
        // Items of a list come without these.
        for object in objects.iter_mut().filter_map(Value::as_object_mut) {
            object.insert("apiVersion".to_owned(), query.kind.api_version.as_ref().into());
            object.insert("kind".to_owned(), query.kind.name.as_ref().into());
        }
        Some((objects, next))
    }
}

fn listed(json: Value) -> Option<Listed> {
    let node = Item::from_json(&Kind::NODE, &json).ok()?.node()?.clone();
    Some((node, json))
}
