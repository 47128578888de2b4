//! Answers admission reviews of other people's evictions. Like the rest of the engine it has no I/O and no
//! clock. An answer cannot wait for a read, so it keeps whole kinds and not single queries.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::evictor::room::Room;
use crate::policy::{JobPolicies, Sources};
use crate::view::marks::OWN_LABEL;
use crate::view::{Item, Kind, Pod, Query, Store, Unreadable, Update, View};
use crate::wit::eviction::{Decision, Usage};
use crate::{Error, Job, Policies, Reason, Review, wit};

/// How long an approval holds its claims if the pod does not start to go, as when a budget refuses it.
const APPROVAL_TIME: Duration = Duration::from_secs(30);

/// How long an approved eviction may take to land. The server can spend 10 s on conflicts over a budget.
const LANDING_TIME: Duration = Duration::from_secs(12);

/// How long a pod whose approval has lapsed leaves the room to others. kubectl asks every 5 s.
const YIELDING_TIME: Duration = Duration::from_secs(6);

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

/// What a review needs before it can be answered.
pub enum Need {
    /// A feed of this query, for all objects of a kind.
    Feed(Query),
    /// A consistent read of the pod, which may be too new for its feed.
    Pod(Query),
}

struct Approval {
    pod: Arc<Pod>,
    claims: Vec<Usage>,
    until: Timestamp,
}

pub struct Reviews {
    policies: JobPolicies,
    /// Where Bailiff's own pods are.
    home: String,
    store: Store,
    /// For each kind that is up to date: whether its objects have their JSON, or why it has none.
    kinds: BTreeMap<Kind, Result<bool, Unreadable>>,
    /// By UID.
    approvals: HashMap<String, Approval>,
}

impl Reviews {
    pub fn inquire(policies: &Policies) -> Result<JobPolicies, Error> {
        JobPolicies::new(policies, Job::Review(&Review::new("", "")), Timestamp::UNIX_EPOCH)
    }

    pub fn new(policies: JobPolicies, home: String) -> Self {
        Self { policies, home, store: Store::default(), kinds: BTreeMap::new(), approvals: HashMap::new() }
    }

    /// Approvals keep their claims.
    pub fn swap(&mut self, policies: JobPolicies) {
        self.policies = policies;
    }

    /// The feeds that most reviews will need, the pods' first.
    pub fn usual_feeds(&self) -> Vec<Query> {
        let own = [self.policies.subjects(Kind::POD), self.policies.nodes(), Query::all(Kind::BUDGET)];
        let listed = self.policies.listed_kinds().map(|kind| Query::all(kind).with_json(true));
        own.into_iter().chain(listed).chain(self.policies.likely_kinds().map(Query::all)).collect()
    }

    /// None until the feed has listed.
    pub fn state_of(&self, feed: &Query) -> Option<Result<(), Unreadable>> {
        match self.kinds.get(&feed.kind)? {
            Ok(has_json) => (*has_json || !feed.json).then_some(Ok(())),
            Err(why) => Some(Err(why.clone())),
        }
    }

    /// The kind's watch has been stopped, so what is held of it is of no use until it is listed again.
    pub fn lose_track_of(&mut self, kind: &Kind) {
        self.kinds.retain(|each, state| each != kind || state.is_err());
    }

    pub fn observe(&mut self, feed: &Query, update: Update) {
        match update {
            Update::Listed { items, .. } => {
                self.store.clear(&feed.kind);
                self.kinds.insert(feed.kind.clone(), items.as_ref().map(|_| feed.json).map_err(Clone::clone));
                for item in items.unwrap_or_default() {
                    self.put(item);
                }
            }
            Update::Changed(item) => self.put(item),
            Update::Removed(item) => {
                self.approvals.remove(&item.meta().uid);
                self.store.remove(&item);
            }
        }
    }

    /// From here on the policies see for themselves that the pod is going.
    fn put(&mut self, item: Item) {
        if item.meta().termination.is_some() {
            self.approvals.remove(&item.meta().uid);
        }
        self.store.put(item);
    }

    /// `read` is the result of a [`Need::Pod`], once there is one.
    pub fn review(
        &mut self,
        review: &Review,
        read: Option<&[Item]>,
        now: Timestamp,
    ) -> Result<Result<Admission, Need>, Error> {
        let pods = self.policies.subjects(Kind::POD);
        let is_meant = |pod: &&Arc<Pod>| review.uid.as_ref().is_none_or(|uid| *uid == pod.meta.uid);
        let known = self.state_of(&pods).and(self.store.get(&Kind::POD, &review.namespace, &review.name));
        let Some(pod) = read.map_or(known, <[_]>::first).and_then(Item::pod).filter(is_meant).cloned() else {
            // With its JSON, which policies that take over during the read may need.
            let query = pods.with_json(true).in_namespace(&review.namespace).named(&review.name);
            // The server itself refuses to evict a pod that is not there.
            return Ok(if read.is_some() { Ok(Admission::Allowed) } else { Err(Need::Pod(query)) });
        };
        let is_own = pod.meta.namespace == self.home && pod.meta.label(OWN_LABEL.0) == Some(OWN_LABEL.1);
        if is_own || pod.is_terminating() {
            return Ok(Ok(Admission::Allowed));
        }
        let batch = match self.gather(&pod, review, now) {
            Ok(batch) => batch,
            Err(feed) => return Ok(Err(Need::Feed(*feed))),
        };
        let each = self.policies.set.judge(&batch)?.swap_remove(0);
        match *each.ruling.decision {
            Decision::Hold => return Ok(Ok(Admission::Held(each.ruling.reason))),
            Decision::Deny => return Ok(Ok(Admission::Denied(each.ruling.reason))),
            Decision::Allow => {}
        }

        self.approvals.retain(|_, approval| now < approval.until + YIELDING_TIME);
        let mut room = Room::default();
        for Approval { pod, claims, .. } in self.approvals.values().filter(|approval| now < approval.until) {
            for claim in claims {
                room.take(&pod.meta, claim);
            }
        }
        let claims: Vec<_> =
            each.claims.iter().filter(|claim| !matches!(claim.usage, Usage::Budget(_))).collect();
        if let Some(full) = claims.iter().find(|claim| !room.fits(&pod.meta, &claim.usage)) {
            return Ok(Ok(Admission::Held(full.explain(&full.when_full))));
        }
        if !review.dry_run && !claims.is_empty() {
            // Asking again does not renew the claims, or a pod that the server keeps refusing would never
            // let another go.
            let until =
                self.approvals.get(&pod.meta.uid).map_or(now + APPROVAL_TIME, |earlier| earlier.until);
            if until < now + LANDING_TIME {
                let message =
                    format!("the turn of pod {} is running out, and others get theirs first", pod.meta);
                return Ok(Ok(Admission::Held(Reason::new("turn-over", message))));
            }
            let claims = claims.iter().map(|claim| claim.usage.clone()).collect();
            self.approvals.insert(pod.meta.uid.clone(), Approval { pod: pod.clone(), claims, until });
        }
        Ok(Ok(Admission::Allowed))
    }

    /// The error is a feed that is lacking.
    fn gather(&self, pod: &Arc<Pod>, review: &Review, now: Timestamp) -> Result<wit::Batch, Box<Query>> {
        let mut lacking = self.policies.subjects(Kind::POD);
        let answer = |query: &Query| {
            lacking = Query::all(query.kind.clone()).with_json(query.json);
            Some(self.state_of(&lacking)?.and_then(|()| self.store.answer(query)))
        };
        let shown = self.policies.subjects(Kind::POD).shape(Item::Pod(pod.clone()));
        let gathered = View::default().read_through(now, answer, |view| {
            let pods = shown.pod().into_iter().cloned().collect();
            self.policies.gather(view, pods, Sources::ONCE, |_| wit::History::default())
        });
        let mut batch = gathered.ok_or(lacking)?.batch;
        batch.request.dry_run = review.dry_run;
        batch.request.options.grace_seconds = review.grace_seconds;
        Ok(batch)
    }
}
