//! Keeps one query of the view fed: by one read, by a watch or, without the right to watch, by polling.

mod confirmed;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use http::StatusCode;
use jiff::Timestamp;
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event, ListSemantic};
use serde_json::Value;

use super::api::{Failure, Rejection, Resource, field_selector, lock};
use super::context::{Context, slim};
use super::input::{Input, News};
use crate::view::{Query, Unreadable, Update};
use crate::wait::refusal_of;

/// How long what may not be read is left alone before it is tried again.
pub const REFUSAL_PAUSE: Duration = Duration::from_secs(10);

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Short, because a watch that has silently stalled is only noticed when it should have ended.
const WATCH_TIMEOUT: Duration = Duration::from_secs(30);

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

/// How many server errors in a row make an object unreadable for the time being.
const PATIENCE: u32 = 3;

pub struct Feed {
    pub context: Arc<Context>,
    pub query: Arc<Query>,
    /// Tells this feed's news from that of one it has replaced.
    pub id: u64,
    /// Whether its first list may come from the server's cache.
    pub may_start_stale: bool,
}

/// Why a watch gave up.
enum Abandoned {
    /// It may not be watched, but perhaps read.
    Forbidden,
    /// Kubernetes 1.30 leaves `items` out of some empty lists, which kube cannot read.
    Unlistable,
    Failed(Failure),
}

impl From<Failure> for Abandoned {
    fn from(failure: Failure) -> Self {
        match failure.code() {
            Some(StatusCode::FORBIDDEN | StatusCode::METHOD_NOT_ALLOWED) => Self::Forbidden,
            // Starting again with a list is always right, even against a server restored from a backup.
            _ => Self::Failed(failure),
        }
    }
}

#[derive(Clone, Copy)]
enum Watch {
    Plain,
    Confirmed,
}

impl Feed {
    pub async fn run(self) {
        self.run_with(Watch::Plain).await;
    }

    /// For a whole kind. It also tells every few seconds up to when it has missed nothing.
    pub async fn run_confirmed(self) {
        self.run_with(Watch::Confirmed).await;
    }

    async fn run_with(mut self, watch: Watch) {
        let mut failures = 0;
        loop {
            let failure = match self.supply(watch, &mut failures).await {
                Ok(()) => return,
                Err(failure) => failure,
            };
            if failure.code() == Some(StatusCode::UNAUTHORIZED) {
                return self.tell(News::Unauthorized(failure));
            }
            let is_provisional = failure.is_transient();
            // One object can be out of reach for long, as when its kind's conversion webhook is down.
            let is_out_of_reach = self.query.name.is_some()
                && failures >= PATIENCE
                && failure.code().is_some_and(|code| code.is_server_error());
            if !is_provisional || is_out_of_reach {
                let no_such_kind = failure.code() == Some(StatusCode::NOT_FOUND);
                let why = Unreadable { no_such_kind, is_provisional, message: failure.to_string() };
                self.tell(News::Update(Update::Listed { begun: self.context.clock.now(), items: Err(why) }));
            }
            if !is_provisional {
                return;
            }
            // A second list must not take the view back in time.
            self.may_start_stale = false;
            self.pause_after(watch, failure, &mut failures).await;
        }
    }

    fn tell(&self, news: News) {
        // The driver has gone only if the job is over.
        let _ = self.context.inputs.send(Input::Feed { query: self.query.clone(), id: self.id, news });
    }

    async fn pause_after(&self, watch: Watch, failure: Failure, failures: &mut u32) {
        let [shortest, longest] = RETRY_PAUSES;
        let asked = if let Failure::Rejected(rejection) = &failure { rejection.retry_after } else { None };
        let pause = asked.unwrap_or_default().max((shortest * (1 << (*failures).min(4))).min(longest));
        *failures += 1;
        // An expired watch is routine, but changes are missed until the next list, and reviews must know that.
        if matches!(watch, Watch::Confirmed) || failure.code() != Some(StatusCode::GONE) {
            self.tell(News::Trouble(failure));
        }
        tokio::time::sleep(pause).await;
    }

    async fn supply(&mut self, watch: Watch, failures: &mut u32) -> Result<(), Failure> {
        let api = self.context.api.clone();
        let resource = self.context.resource(&self.query.kind).await?;
        let scope = (self.query.kind.clone(), self.query.namespace.clone());
        loop {
            let may_watch = !lock(&api.unwatchable).contains(&scope);
            if self.query.follow
                && may_watch
                && let Ok(_place) = self.context.watches.try_acquire()
            {
                let abandoned = match watch {
                    Watch::Plain => self.watch(&resource, failures).await,
                    Watch::Confirmed => self.watch_confirmed(&resource, failures).await,
                };
                match abandoned {
                    Abandoned::Forbidden => {
                        lock(&api.unwatchable).insert(scope.clone());
                    }
                    Abandoned::Unlistable => {}
                    Abandoned::Failed(failure) => return Err(failure),
                }
            }
            let permit = self.context.lists.acquire().await;
            let begun = self.context.clock.now();
            let items = self.context.read(&self.query).await?;
            drop(permit);
            *failures = 0;
            self.tell(News::Update(Update::Listed { begun, items: Ok(items) }));
            if !self.query.follow {
                return Ok(());
            }
            if lock(&api.unwatchable).contains(&scope) {
                self.tell(News::Polling);
            }
            self.may_start_stale = false;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn watch(&self, resource: &Resource, failures: &mut u32) -> Abandoned {
        let api = &self.context.api;
        let config = watcher::Config {
            label_selector: self.query.labels.clone(),
            field_selector: field_selector(&self.query),
            timeout: Some(WATCH_TIMEOUT.min(api.request_timeout).as_secs().max(1) as u32),
            // kube asks the cache only for a list without pages.
            page_size: Some(self.context.page_size).filter(|&size| size > 0 && !self.may_start_stale),
            list_semantic: if self.may_start_stale { ListSemantic::Any } else { ListSemantic::MostRecent },
            ..watcher::Config::default()
        };
        let mut events = pin!(watcher::watcher(self.objects(resource), config));
        // While a list is under way: when it began, its objects so far, and its turn.
        let mut listing = None;
        loop {
            let event = match listing {
                None => events.next().await,
                Some(_) => match tokio::time::timeout(api.request_timeout, events.next()).await {
                    Ok(event) => event,
                    Err(_) => return Abandoned::Failed(api.contact().timed_out(api.request_timeout)),
                },
            };
            let slim = |object: DynamicObject| slim(&self.query, &serde_json::json!(object));
            let update = match event {
                Some(Ok(Event::Init)) => {
                    let turn = self.context.lists.acquire().await;
                    let begun = if self.may_start_stale { Timestamp::MIN } else { self.context.clock.now() };
                    listing = Some((begun, Vec::new(), turn));
                    continue;
                }
                Some(Ok(Event::InitApply(object))) => slim(object).map(|item| {
                    if let Some((_, items, _)) = &mut listing {
                        items.push(item);
                    }
                    None
                }),
                Some(Ok(Event::InitDone)) => {
                    api.contact().answered();
                    Ok(listing.take().map(|(begun, items, _)| Update::Listed { begun, items: Ok(items) }))
                }
                Some(Ok(Event::Apply(object))) => slim(object).map(|item| Some(Update::Changed(item))),
                Some(Ok(Event::Delete(object))) => slim(object).map(|item| Some(Update::Removed(item))),
                Some(Err(watcher::Error::InitialListFailed(kube::Error::SerdeError(_)))) => {
                    return Abandoned::Unlistable;
                }
                Some(Err(error)) => Err(self.failure(&error)),
                None => Err(Failure::Lost("the watch ended".to_owned())),
            };
            match update {
                Ok(None) => {}
                Ok(Some(update)) => {
                    // A list that works says nothing of the watch after it.
                    if !matches!(update, Update::Listed { .. }) {
                        *failures = 0;
                    }
                    self.tell(News::Update(update));
                }
                Err(failure) => return failure.into(),
            }
        }
    }

    fn objects(&self, resource: &Resource) -> kube::Api<DynamicObject> {
        resource.client(&self.context.api, self.query.namespace.as_deref().unwrap_or_default())
    }

    fn failure(&self, error: &watcher::Error) -> Failure {
        let api = &self.context.api;
        match refusal_of(error) {
            Some(status) => api.contact().rejected(Rejection {
                code: StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                // kube drops the Retry-After header; this is its usual value.
                retry_after: (status.code == 429).then_some(Duration::from_secs(1)),
                message: status.message.clone(),
                details: Value::Null,
            }),
            None => api.contact().failed(error),
        }
    }
}
