//! What the feeds of one job share, and the single reads that they are made of.

use std::sync::Arc;

use http::StatusCode;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::api::{Api, Failure, Resource};
use super::clock::Clock;
use super::input::Input;
use crate::view::{Item, Kind, Query};

const MAX_LISTS_AT_ONCE: usize = 16;

/// With lists and writes, this stays below the 256 open files that macOS allows by default.
const MAX_WATCHES: usize = 180;

pub struct Context {
    pub api: Arc<Api>,
    pub clock: Clock,
    /// 0 reads each list in one piece.
    pub page_size: u32,
    /// Limits how many lists are under way at once.
    pub lists: Semaphore,
    /// Limits how many watches are open, since each holds a connection. Other feeds poll meanwhile.
    pub watches: Semaphore,
    pub inputs: UnboundedSender<Input>,
}

impl Context {
    pub fn new(api: Arc<Api>, clock: Clock, page_size: u32) -> (Arc<Self>, UnboundedReceiver<Input>) {
        let (inputs, receiver) = unbounded_channel();
        let (lists, watches) = (Semaphore::new(MAX_LISTS_AT_ONCE), Semaphore::new(MAX_WATCHES));
        (Arc::new(Self { api, clock, page_size, lists, watches, inputs }), receiver)
    }

    pub async fn resource(&self, kind: &Kind) -> Result<Resource, Failure> {
        self.api.resource(kind).await?.ok_or_else(|| Failure::no_such_kind(kind))
    }

    /// One consistent read.
    pub async fn read(&self, query: &Query) -> Result<Vec<Item>, Failure> {
        let resource = self.resource(&query.kind).await?;
        // A name needs only the right to get.
        if let Some(name) = &query.name {
            return match self
                .api
                .get(&resource.object(query.namespace.as_deref().unwrap_or_default(), name))
                .await
            {
                Ok(reply) => Ok(vec![slim(query, &reply.body)?]),
                Err(failure) if failure.code() == Some(StatusCode::NOT_FOUND) => Ok(Vec::new()),
                Err(failure) => Err(failure),
            };
        }
        let (mut items, mut token) = (Vec::new(), Some(String::new()));
        while let Some(from) = token {
            let objects;
            (objects, token) = self.api.page(&resource, query, self.page_size, &from).await?;
            for object in &objects {
                items.push(slim(query, object)?);
            }
        }
        Ok(items)
    }
}

pub fn slim(query: &Query, object: &Value) -> Result<Item, Failure> {
    let item = Item::from_json(&query.kind, object)
        .map_err(|error| Failure::Lost(format!("an object cannot be read: {error}")))?;
    Ok(if query.json { item.with_json(object) } else { item })
}
