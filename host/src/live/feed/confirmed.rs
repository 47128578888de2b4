//! A watch that proves that it is alive.
//!
//! A watch that has stalled looks just like one of a kind in which nothing happens. So the server is asked to end
//! each watch after a few seconds: that end arrives behind all that came before it. kube's watcher cannot serve,
//! because it hides the end of a watch, and takes a connection that broke for one.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt};
use kube::core::WatchEvent;
use kube::runtime::watcher::Error::{WatchError, WatchStartFailed};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::{Abandoned, Feed};
use crate::engine::review::HEARTBEAT;
use crate::live::api::{Failure, Resource, escape};
use crate::live::context::slim;
use crate::live::input::News;
use crate::view::Update;

/// A watch that has not ended by then has stalled.
const LONGEST_WATCH: Duration = HEARTBEAT.saturating_mul(2);

/// One that ends sooner was ended for another reason, such as a backlog, and proves nothing.
const SHORTEST_WATCH: Duration = HEARTBEAT.saturating_sub(Duration::from_millis(100));

const EARLY_END_PAUSE: Duration = Duration::from_millis(250);

impl Feed {
    pub(super) async fn watch_confirmed(&self, resource: &Resource, failures: &mut u32) -> Abandoned {
        let Err(failure) = self.list_and_watch(&resource.collection(""), failures).await;
        failure.into()
    }

    async fn list_and_watch(&self, path: &str, failures: &mut u32) -> Result<Infallible, Failure> {
        let mut version = self.list(path).await?;
        loop {
            let (opened, since) = (self.context.clock.now(), Instant::now());
            match timeout(LONGEST_WATCH, self.watch_once(path, &mut version)).await {
                Ok(ended) => ended?,
                Err(_) => return Err(self.context.api.contact().timed_out(LONGEST_WATCH)),
            }
            if since.elapsed() < SHORTEST_WATCH {
                sleep(EARLY_END_PAUSE).await;
            } else {
                *failures = 0;
                self.tell(News::Confirmed(opened + SHORTEST_WATCH));
            }
        }
    }

    /// Returns the version to watch from.
    async fn list(&self, path: &str) -> Result<String, Failure> {
        let _turn = self.context.lists.acquire().await;
        let (begun, size) = (self.context.clock.now(), self.context.page_size);
        let (mut items, mut address) = (Vec::new(), format!("{path}?limit={size}"));
        loop {
            let page = self.context.api.get(&address).await?.body;
            for object in page["items"].as_array().into_iter().flatten() {
                items.push(slim(&self.query, object)?);
            }
            match page["metadata"]["continue"].as_str() {
                Some("") | None => {
                    let version = version_of(&page)?;
                    self.tell(News::Update(Update::Listed { begun, items: Ok(items) }));
                    return Ok(version);
                }
                Some(token) => address = format!("{path}?limit={size}&continue={}", escape(token)),
            }
        }
    }

    /// Tells of changes, and moves `version` on, until the server ends the watch.
    async fn watch_once(&self, path: &str, version: &mut String) -> Result<(), Failure> {
        let api = &self.context.api;
        let (seconds, from) = (HEARTBEAT.as_secs(), escape(version).to_string());
        let query =
            format!("watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={from}");
        let request = http::Request::get(format!("{path}?{query}")).body(Vec::new());
        let request = request.map_err(|error| Failure::Lost(error.to_string()))?;
        let opened = api.client.request_stream(request).await;
        let mut lines = pin!(opened.map_err(|error| self.failure(&WatchStartFailed(error)))?.lines());
        while let Some(line) = lines.next().await {
            let line = line.map_err(|error| api.contact().failed(&error))?;
            let event: WatchEvent<Value> = serde_json::from_str(&line)
                .map_err(|error| Failure::Lost(format!("a watch event cannot be read: {error}")))?;
            *version = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    self.tell(News::Update(Update::Changed(slim(&self.query, &object)?)));
                    version_of(&object)?
                }
                WatchEvent::Deleted(object) => {
                    self.tell(News::Update(Update::Removed(slim(&self.query, &object)?)));
                    version_of(&object)?
                }
                WatchEvent::Bookmark(bookmark) => bookmark.metadata.resource_version,
                WatchEvent::Error(status) => return Err(self.failure(&WatchError(status))),
            };
        }
        Ok(())
    }
}

fn version_of(object: &Value) -> Result<String, Failure> {
    let version = object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
    version.ok_or_else(|| Failure::Lost("the server gave no resourceVersion".to_owned()))
}
