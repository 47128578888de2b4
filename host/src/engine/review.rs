//! Answers admission reviews of other people's evictions. Like the rest of the engine it has no I/O and no
//! clock. An answer cannot wait for a read, so it keeps whole kinds and not single queries.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::claims::Approvals;
use crate::policy::{JobPolicies, Sources};
use crate::view::marks::OWN_LABEL;
use crate::view::{Item, Kind, Pod, Query, Store, Unreadable, Update, View};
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

/// What a review needs before it can be answered.
pub enum Missing {
    /// A feed of this query, for all objects of a kind.
    Feed(Query),
    /// A consistent read of the pod, which may be too new for its feed.
    Pod(Query),
}

pub struct Reviews {
    policies: JobPolicies,
    /// Where Bailiff's own pods are.
    home: String,
    store: Store,
    /// For each kind that is up to date: whether its objects have their JSON, or why it has none.
    kinds: BTreeMap<Kind, Result<bool, Unreadable>>,
    approvals: Approvals,
}

impl Reviews {
    pub fn policies(policies: &Policies) -> Result<JobPolicies, Error> {
        JobPolicies::new(policies, Job::Review(&Review::new("", "")), Timestamp::UNIX_EPOCH)
    }

    pub fn new(policies: JobPolicies, home: String) -> Self {
        Self {
            policies,
            home,
            store: Store::default(),
            kinds: BTreeMap::new(),
            approvals: Approvals::default(),
        }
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
                self.approvals.free(&item.meta().uid);
                self.store.remove(&item);
            }
        }
    }

    /// From here on the policies see for themselves that the pod is going.
    fn put(&mut self, item: Item) {
        if item.meta().termination.is_some() {
            self.approvals.free(&item.meta().uid);
        }
        self.store.put(item);
    }

    /// `read` is the result of a [`Missing::Pod`], once there is one.
    pub fn review(
        &mut self,
        review: &Review,
        read: Option<&[Item]>,
        now: Timestamp,
    ) -> Result<Result<Admission, Missing>, Error> {
        let is_own =
            |pod: &Pod| pod.meta.namespace == self.home && pod.meta.label(OWN_LABEL.0) == Some(OWN_LABEL.1);
        let pod = match self.find_pod(review, read) {
            Ok(Some(pod)) if !is_own(&pod) && !pod.is_terminating() => pod,
            // The server itself refuses to evict a pod that is not there.
            Ok(_) => return Ok(Ok(Admission::Allowed)),
            Err(query) => return Ok(Err(Missing::Pod(*query))),
        };
        let each = match self.gather(&pod, review, now) {
            Ok(batch) => self.policies.set.judge(&batch)?.swap_remove(0),
            Err(feed) => return Ok(Err(Missing::Feed(*feed))),
        };
        Ok(Ok(match (*each.ruling.decision, self.approvals.objection(&pod, &each.claims, now)) {
            (Decision::Deny, _) => Admission::Denied(each.ruling.reason),
            (Decision::Hold, _) => Admission::Held(each.ruling.reason),
            (Decision::Allow, Some(full)) => Admission::Held(full),
            (Decision::Allow, None) if review.dry_run => Admission::Allowed,
            (Decision::Allow, None) => self
                .approvals
                .hold(&pod, &each.claims, now)
                .map_or_else(Admission::Held, |()| Admission::Allowed),
        }))
    }

    /// The error is the read that would tell. It has the JSON, which policies that take over meanwhile may need.
    fn find_pod(&self, review: &Review, read: Option<&[Item]>) -> Result<Option<Arc<Pod>>, Box<Query>> {
        let pods = self.policies.subjects(Kind::POD);
        let is_meant = |pod: &&Arc<Pod>| review.uid.as_ref().is_none_or(|uid| *uid == pod.meta.uid);
        let known = self.state_of(&pods).and(self.store.get(&Kind::POD, &review.namespace, &review.name));
        match read.map_or(known, <[_]>::first).and_then(Item::pod).filter(is_meant) {
            None if read.is_none() => {
                Err(pods.with_json(true).in_namespace(&review.namespace).named(&review.name).into())
            }
            found => Ok(found.cloned()),
        }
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
