//! Answers admission reviews from a real cluster's state.

mod callers;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use callers::Caller;
use callers::Callers;
use jiff::Timestamp;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, mpsc, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::api::{Api, lock};
use super::claims::Claims;
use super::clock::Clock;
use super::context::Context;
use super::feed::{Feed, REFUSAL_PAUSE};
use super::input::{Input, News};
use super::swaps::Swaps;
use super::task::off_thread;
use crate::engine::review::{Reviews, Step};
use crate::view::{Item, Kind, Query, Unreadable, Update};
use crate::{Admission, Error, Policies, Review};

/// A pod takes about 100 KB until its page is slimmed, and the allocator keeps the peak.
const LARGEST_PAGE: u32 = 100;

/// Judges evictions that others ask for, as an admission webhook does. It watches the pods, and whatever
/// else the policies look up, until it is dropped. It counts claims in memory and never writes, unless its
/// cluster is [sharing claims](super::Cluster::sharing_claims).
pub struct Reviewer {
    shared: Arc<Shared>,
    claims: Claims,
    callers: Callers,
    _upkeep: AbortOnDropHandle<()>,
}

struct Shared {
    context: Arc<Context>,
    reviews: Arc<Mutex<Reviews>>,
    swaps: std::sync::Mutex<Swaps>,
    feeds: std::sync::Mutex<Feeds>,
    /// Told when any kind has been listed, or confirmed to be up to date.
    listed: Notify,
}

#[derive(Default)]
struct Feeds {
    running: BTreeMap<Kind, Running>,
    started: u64,
}

struct Running {
    id: u64,
    has_json: bool,
    since: Instant,
    task: AbortOnDropHandle<()>,
}

impl Reviewer {
    pub(super) async fn start(
        api: Arc<Api>,
        page_size: u32,
        policies: watch::Receiver<Policies>,
        home: String,
        claims: Claims,
    ) -> Result<Self, Error> {
        let (first, swaps) = Swaps::begin(policies);
        let reviews = Reviews::new(off_thread(move || Reviews::policies(&first)).await?, home);
        let page_size = if page_size == 0 { page_size } else { page_size.min(LARGEST_PAGE) };
        let callers = Callers::new(api.clone(), claims.warnings.clone());
        let (context, inputs) = Context::new(api, Clock::Wall, page_size);
        let shared = Arc::new(Shared {
            context,
            reviews: Arc::new(Mutex::new(reviews)),
            swaps: std::sync::Mutex::new(swaps.clone()),
            feeds: std::sync::Mutex::default(),
            listed: Notify::new(),
        });
        let upkeep = tokio::spawn(shared.clone().keep_up(inputs, swaps));
        Ok(Self { shared, claims, callers, _upkeep: AbortOnDropHandle::new(upkeep) })
    }

    /// Waits until what most reviews need has been read. It fails if the pods may not be.
    pub async fn ready(&self) -> Result<(), Error> {
        let is_final =
            |state: &Result<Timestamp, Unreadable>| !state.as_ref().is_err_and(|why| why.is_provisional);
        loop {
            let listed = self.shared.listed.notified();
            let mut reviews = self.shared.up_to_date().await;
            let feeds = reviews.usual_feeds();
            for feed in &feeds {
                self.shared.supply(&mut reviews, feed);
            }
            let now = Timestamp::now();
            let states: Option<Vec<_>> =
                feeds.iter().map(|feed| reviews.state_of(feed, now).filter(is_final)).collect();
            if let Some(states) = states {
                let unreadable =
                    |why: Unreadable| Error::Unreadable { what: feeds[0].to_string(), why: why.message };
                return states[0].clone().map(drop).map_err(unreadable);
            }
            drop(reviews);
            listed.await;
        }
    }

    /// Judges one eviction that the API server is known to have asked about. It is held while the view of the
    /// cluster is out of date. It waits for what has yet to be read, so give it a time limit.
    pub async fn review(&self, review: &Review) -> Result<Admission, Error> {
        self.admit(review, None).await
    }

    /// The same for a review that anyone may have sent: it holds no claim unless the cluster says that the
    /// caller whom it names may evict the pod.
    pub async fn review_unverified(&self, review: &Review, caller: &Caller) -> Result<Admission, Error> {
        self.admit(review, Some(caller)).await
    }

    async fn admit(&self, review: &Review, unverified: Option<&Caller>) -> Result<Admission, Error> {
        let mut read: Option<Arc<[Item]>> = None;
        let mut has_applied = false;
        loop {
            let listed = self.shared.listed.notified();
            let application = match self.judge(review, read.clone()).await? {
                Step::Answer(admission) => return Ok(admission),
                Step::Claim(application) => *application,
                Step::Feed(_) => {
                    listed.await;
                    continue;
                }
                Step::Read => {
                    read = Some(self.read_pod(review).await?);
                    continue;
                }
            };
            if !review.dry_run {
                if let Some(caller) = unverified
                    && let Some(objection) = self.callers.objection(caller, review).await?
                {
                    return Ok(Admission::Held(objection));
                }
                // No claim is held for a pod that only the view still has.
                if read.is_none() {
                    let pod = read.insert(self.read_pod(review).await?).first().and_then(Item::pod);
                    if pod.is_none_or(|pod| pod.meta.uid != application.pod.uid || pod.is_terminating()) {
                        continue;
                    }
                }
            }
            match self.claims.apply(application).await {
                Ok(send_by) if review.dry_run || Timestamp::now() <= send_by => {
                    return Ok(Admission::Allowed);
                }
                Err(reason) if has_applied => return Ok(Admission::Held(reason)),
                // Its turn has run out meanwhile, or the ledger had approvals that the view may show to be over.
                _ => has_applied = true,
            }
        }
    }

    async fn judge(&self, review: &Review, read: Option<Arc<[Item]>>) -> Result<Step, Error> {
        let mut reviews = self.shared.up_to_date().await;
        let (shared, review, ledger) = (self.shared.clone(), review.clone(), self.claims.known());
        off_thread(move || {
            let step = reviews.review(&review, read.as_deref(), &ledger, Timestamp::now());
            if let Ok(Step::Feed(feed)) = &step {
                shared.supply(&mut reviews, feed);
            }
            step
        })
        .await
    }

    async fn read_pod(&self, review: &Review) -> Result<Arc<[Item]>, Error> {
        let query = Reviews::pod_of(review);
        match self.shared.context.read(&query).await {
            Ok(found) => Ok(found.into()),
            Err(failure) => Err(Error::Unreadable { what: query.to_string(), why: failure.to_string() }),
        }
    }
}

impl Shared {
    /// The reviews, under the latest policies.
    async fn up_to_date(&self) -> OwnedMutexGuard<Reviews> {
        let mut reviews = self.reviews.clone().lock_owned().await;
        let Some(next) = lock(&self.swaps).take() else { return reviews };
        // The thread keeps the lock, so the swap is made even if the caller gives up.
        off_thread(move || {
            // The sender has been told to check them. Policies that fail all the same change nothing.
            if let Ok(policies) = Reviews::policies(&next) {
                reviews.swap(policies);
            }
            reviews
        })
        .await
    }

    /// Starts the feed, unless one that will do is running or was refused a moment ago.
    fn supply(&self, reviews: &mut Reviews, query: &Query) {
        let mut feeds = lock(&self.feeds);
        let running = feeds.running.get(&query.kind);
        let will_do = |feed: &Running| {
            (feed.has_json || !query.json)
                && (!feed.task.is_finished() || feed.since.elapsed() < REFUSAL_PAUSE)
        };
        if running.is_some_and(will_do) {
            return;
        }
        let has_json = query.json || running.is_some_and(|feed| feed.has_json);
        reviews.lose_track_of(&query.kind);
        feeds.started += 1;
        let (id, kind) = (feeds.started, query.kind.clone());
        let query = Arc::new(query.clone().with_json(has_json));
        let feed = Feed { context: self.context.clone(), query, id, may_start_stale: false };
        let task = tokio::spawn(feed.run_confirmed());
        feeds.running.insert(
            kind,
            Running { id, has_json, since: Instant::now(), task: AbortOnDropHandle::new(task) },
        );
    }

    async fn supply_all(&self) {
        let mut reviews = self.up_to_date().await;
        let known: Vec<_> = lock(&self.feeds).running.keys().cloned().map(Query::all).collect();
        for feed in reviews.usual_feeds().iter().chain(&known) {
            self.supply(&mut reviews, feed);
        }
    }

    async fn keep_up(self: Arc<Self>, mut inputs: mpsc::UnboundedReceiver<Input>, mut swaps: Swaps) {
        let mut retries = tokio::time::interval(REFUSAL_PAUSE);
        loop {
            tokio::select! {
                Some(input) = inputs.recv() => {
                    let mut reviews = self.reviews.lock().await;
                    let waiting = std::iter::from_fn(|| inputs.try_recv().ok());
                    for input in std::iter::once(input).chain(waiting) { self.take_in(&mut reviews, input); }
                }
                // What the new policies look up is read before a review has to wait for it.
                () = swaps.offered() => {
                    swaps.take();
                    retries.reset_immediately();
                }
                _ = retries.tick() => self.supply_all().await,
            }
        }
    }

    fn take_in(&self, reviews: &mut Reviews, input: Input) {
        let Input::Feed { query, id, news } = input else { return };
        if lock(&self.feeds).running.get(&query.kind).is_none_or(|feed| feed.id != id) {
            return;
        }
        let update = match news {
            News::Update(update) => update,
            News::Unauthorized(why) => {
                Update::Listed { begun: Timestamp::MIN, items: Err(Unreadable::because(why.to_string())) }
            }
            // What a feed has lost track of is unreadable until it lists again, and the reason says why.
            News::Trouble(failure) => {
                let why = Unreadable { is_provisional: true, ..Unreadable::because(failure.to_string()) };
                Update::Listed { begun: Timestamp::MIN, items: Err(why) }
            }
            News::Confirmed(as_of) => {
                reviews.confirm(&query, as_of);
                return self.listed.notify_waiters();
            }
            News::Polling => return,
        };
        let is_list = matches!(update, Update::Listed { .. });
        reviews.observe(&query, update);
        if is_list {
            self.listed.notify_waiters();
        }
    }
}

impl fmt::Debug for Reviewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reviewer").field("server", &self.shared.context.api.server).finish_non_exhaustive()
    }
}
