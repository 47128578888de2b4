//! Answers admission reviews of other people's evictions. Like the rest of the engine it has no I/O and no
//! clock. An answer cannot wait for a read, so it keeps whole kinds and not single queries.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use super::claims::approvals::{Application, HEARTBEAT, Ledger};
use super::claims::approvals::{Approval, MAX_VIEW_AGE, Standing};
use crate::job::ON_REQUEST;
use crate::policy::{JobPolicies, Sources};
use crate::view::marks::OWN_LABEL;
use crate::view::{Item, Kind, Node, Pod, Query, Store, Unreadable, Update, View};
use crate::wit::eviction::Decision;
use crate::{Error, Job, Policies, Reason, Review, wit};

/// What the policies say of an eviction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Admission {
    /// It may go on to the server's own checks.
    Allowed,
    /// Not now.
    Held(Reason),
    /// Not until a person changes something.
    Denied(Reason),
}

/// How far a review has got.
pub enum Step {
    Answer(Admission),
    /// It is allowed once the ledger admits this.
    Claim(Box<Application>),
    /// It needs a feed of this query, for all objects of a kind.
    Feed(Box<Query>),
    /// It needs a consistent read of the pod, which may be newer than its feed.
    Read,
}

/// A kind that has been listed.
struct Listing {
    has_json: bool,
    /// The store shows all that happened to the kind before this time.
    as_of: Timestamp,
}

pub struct Reviews {
    policies: JobPolicies,
    /// Where Bailiff's own pods are.
    home: String,
    store: Store,
    kinds: BTreeMap<Kind, Result<Listing, Unreadable>>,
    /// The latest version of any pod that the store has been told of.
    pods_version: Option<u64>,
}

impl Reviews {
    pub fn policies(policies: &Policies) -> Result<JobPolicies, Error> {
        JobPolicies::new(policies, Job::Review(&Review::new("", "")), Timestamp::UNIX_EPOCH)
    }

    pub fn new(policies: JobPolicies, home: String) -> Self {
        Self { policies, home, store: Store::default(), kinds: BTreeMap::new(), pods_version: None }
    }

    pub fn swap(&mut self, policies: JobPolicies) {
        self.policies = policies;
    }

    /// The feeds that most reviews will need, the pods' first.
    pub fn usual_feeds(&self) -> Vec<Query> {
        let own = [self.policies.subjects(Kind::POD), self.policies.nodes(), Query::all(Kind::BUDGET)];
        let listed = self.policies.listed_kinds().map(|kind| Query::all(kind).with_json(true));
        own.into_iter().chain(listed).chain(self.policies.likely_kinds().map(Query::all)).collect()
    }

    /// The query for a [`Step::Read`]. It has the JSON, which policies that take over meanwhile may need.
    pub fn pod_of(review: &Review) -> Query {
        Query::all(Kind::POD).with_json(true).in_namespace(&review.namespace).named(&review.name)
    }

    /// Up to when the feed is known to be complete. None until it has listed.
    pub fn state_of(&self, feed: &Query, now: Timestamp) -> Option<Result<Timestamp, Unreadable>> {
        match self.kinds.get(&feed.kind)? {
            Ok(listing) if feed.json && !listing.has_json => None,
            Ok(listing) if now <= listing.as_of + MAX_VIEW_AGE => Some(Ok(listing.as_of)),
            Ok(_) => {
                let why = format!("nothing has confirmed it for {} s", MAX_VIEW_AGE.as_secs());
                Some(Err(Unreadable { is_provisional: true, ..Unreadable::because(why) }))
            }
            Err(why) => Some(Err(why.clone())),
        }
    }

    /// The kind's watch has been stopped, so what is held of it is of no use until it is listed again.
    pub fn lose_track_of(&mut self, kind: &Kind) {
        self.kinds.retain(|each, state| each != kind || state.is_err());
    }

    /// The feed has told of all that happened before this time.
    pub fn confirm(&mut self, feed: &Query, as_of: Timestamp) {
        if let Some(Ok(listing)) = self.kinds.get_mut(&feed.kind) {
            listing.as_of = as_of;
        }
    }

    pub fn observe(&mut self, feed: &Query, update: Update) {
        match update {
            // The objects stay, since they still tell which pods are Bailiff's own.
            Update::Listed { items: Err(why), .. } => {
                self.kinds.insert(feed.kind.clone(), Err(why));
            }
            Update::Listed { begun, items: Ok(items) } => {
                self.kinds.insert(feed.kind.clone(), Ok(Listing { has_json: feed.json, as_of: begun }));
                self.store.clear(&feed.kind);
                // A server that was restored from a backup has gone back to earlier versions.
                self.pods_version.take_if(|_| feed.kind == Kind::POD);
                for item in items {
                    self.observe(feed, Update::Changed(item));
                }
            }
            Update::Changed(item) => {
                self.note_version(&item);
                self.store.put(item);
            }
            Update::Removed(item) => {
                self.note_version(&item);
                self.store.remove(&item);
            }
        }
    }

    fn note_version(&mut self, item: &Item) {
        self.pods_version = self.pods_version.max(item.pod().and_then(|pod| pod.version.parse().ok()));
    }

    /// `read` is the result of a [`Step::Read`], once there is one. `ledger` may be an old copy: it can refuse a
    /// claim or show it to be held, but not grant it.
    pub fn review(
        &self,
        review: &Review,
        read: Option<&[Item]>,
        ledger: &Ledger,
        now: Timestamp,
    ) -> Result<Step, Error> {
        let (pod, as_of, batch) = match self.prepare(review, read, now) {
            Ok(prepared) => prepared,
            Err(step) => return Ok(step),
        };
        let mut each = self.policies.set.judge(&batch)?.swap_remove(0);
        each.claims.retain(|claim| claim.usage.budget().is_none());
        Ok(Step::Answer(match *each.ruling.decision {
            Decision::Deny => Admission::Denied(each.ruling.reason),
            Decision::Hold => Admission::Held(each.ruling.reason),
            Decision::Allow if each.claims.is_empty() => Admission::Allowed,
            Decision::Allow => {
                let departed = ledger.approvals().filter(|(uid, approval)| self.shows_going(uid, approval));
                let application = Application {
                    departed: departed.map(|(uid, _)| uid.clone()).collect(),
                    is_dry_run: review.dry_run,
                    ..Application::new(pod.target(), each.claims, as_of)
                };
                match ledger.check(&application, now) {
                    Ok(Standing::Free) => return Ok(Step::Claim(Box::new(application))),
                    Ok(Standing::Held) => Admission::Allowed,
                    Err(reason) => Admission::Held(reason),
                }
            }
        }))
    }

    /// The pod, up to when the pods are known, and what the policies are to see. The error is what comes instead.
    fn prepare(
        &self,
        review: &Review,
        read: Option<&[Item]>,
        now: Timestamp,
    ) -> Result<(Arc<Pod>, Timestamp, wit::Batch), Step> {
        let is_own =
            |pod: &Pod| pod.meta.namespace == self.home && pod.meta.label(OWN_LABEL.0) == Some(OWN_LABEL.1);
        let is_meant = |pod: &&Arc<Pod>| review.uid.as_ref().is_none_or(|uid| *uid == pod.meta.uid);
        let known = self.store.get(&Kind::POD, &review.namespace, &review.name);
        let pod = match read.map_or(known, <[_]>::first).and_then(Item::pod).filter(is_meant) {
            Some(pod) if is_own(pod) => return Err(Step::Answer(Admission::Allowed)),
            Some(pod) if !pod.is_terminating() => pod,
            // A namesake may have taken its place.
            _ if read.is_none() => return Err(Step::Read),
            // It is going already, or the server itself refuses to evict a pod that is not there.
            _ => return Err(Step::Answer(Admission::Allowed)),
        };
        let pods = self.policies.subjects(Kind::POD);
        match self.state_of(&pods, now) {
            Some(Ok(as_of)) => Ok((pod.clone(), as_of, self.gather(pod, review, now)?)),
            _ => Err(self.lacking(pods, now)),
        }
    }

    fn gather(&self, pod: &Arc<Pod>, review: &Review, now: Timestamp) -> Result<wit::Batch, Step> {
        let mut last = self.policies.subjects(Kind::POD);
        // Policies are told of a kind that may not be read, but are not asked while one is only out of reach.
        let answer = |query: &Query| {
            last = Query::all(query.kind.clone()).with_json(query.json);
            match self.state_of(&last, now)? {
                Ok(_) => Some(self.store.answer(query)),
                Err(why) if why.is_provisional => None,
                Err(why) => Some(Err(why)),
            }
        };
        let node = pod.node_name.as_ref().and_then(|name| self.store.get(&Kind::NODE, "", name)?.node());
        let batch = batch_for(&self.policies, review, pod, node, now, answer);
        batch.ok_or_else(|| self.lacking(last, now))
    }

    /// A first list is waited for. A feed that is in trouble may be so for long.
    fn lacking(&self, feed: Query, now: Timestamp) -> Step {
        let Some(Err(why)) = self.state_of(&feed, now) else { return Step::Feed(Box::new(feed)) };
        let message = format!("Bailiff's view of {feed} is out of date: {}", why.message);
        Step::Answer(Admission::Held(Reason::new("view-stale", message)))
    }

    /// Whether the policies see for themselves that an approved pod is going or gone. The versions of one kind
    /// are ordered, and where they are not numbers, the approval stands until it lapses.
    fn shows_going(&self, uid: &str, approval: &Approval) -> bool {
        let found = self.store.get(&Kind::POD, &approval.namespace, &approval.name).and_then(Item::pod);
        match found.filter(|pod| pod.meta.uid == uid) {
            Some(pod) => pod.is_terminating(),
            None => {
                approval.resource_version.parse::<u64>().is_ok_and(|seen| Some(seen) <= self.pods_version)
            }
        }
    }
}

/// What the policies are to see of a pod under review. None if `answer` has none for something that they need.
pub fn batch_for(
    policies: &JobPolicies,
    review: &Review,
    pod: &Arc<Pod>,
    node: Option<&Arc<Node>>,
    now: Timestamp,
    answer: impl FnMut(&Query) -> Option<Result<Vec<Item>, Unreadable>>,
) -> Option<wit::Batch> {
    let shown = policies.subjects(Kind::POD).shape(Item::Pod(pod.clone()));
    let gathered = View::default().read_through(now, answer, |view| {
        let pods = shown.pod().into_iter().cloned().collect();
        policies.gather(view, pods, Sources::ONCE, |_| wit::History::default())
    });
    let mut batch = gathered?.batch;
    batch.request.dry_run = review.dry_run;
    batch.request.options.grace_seconds = review.grace_seconds;
    // Or a policy that lets a spot node's drain pass would still hold its evictions here.
    if let Some(request) = node.filter(|node| node.unschedulable).and_then(|node| node.drain_request()) {
        batch.request.deadline = request.deadline;
        batch.request.options.other.push((ON_REQUEST.to_owned(), String::new()));
    }
    Some(batch)
}
