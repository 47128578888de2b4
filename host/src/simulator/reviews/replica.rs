//! One replica: the part of the live reviewer that moves things between its view, the cluster and the ledger.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::pods::Pods;
use crate::engine::review::{Application, HEARTBEAT, Ledger, Reviews, Step};
use crate::simulator::dice::Dice;
use crate::simulator::scenario::NAMESPACE;
use crate::view::{Item, Kind, Query, Update};
use crate::{Admission, Policies, Review};

/// After this the webhook refuses, whatever becomes of the write.
const VERDICT_TIME: Duration = Duration::from_secs(3);

/// The stored ledger, which takes only a write that names its version.
#[derive(Clone, Default)]
pub struct Lease {
    version: u64,
    text: Option<String>,
}

impl Lease {
    pub fn delete(&mut self) {
        *self = Self { version: self.version + 1, text: None };
    }

    fn write(&mut self, read_at: u64, ledger: &Ledger) -> bool {
        let (is_current, text) = (read_at == self.version, Some(ledger.encode()));
        if is_current && text != self.text {
            *self = Self { version: read_at + 1, text };
        }
        is_current
    }
}

/// An application on its way.
struct Applying {
    application: Application,
    /// An approval that comes later is not passed on.
    deadline: Timestamp,
    /// Once the Lease has been read: its version then, and the ledger with the application in it.
    draft: Option<(u64, Ledger)>,
}

pub struct Replica {
    reviews: Reviews,
    /// The pods' first.
    feeds: Vec<Query>,
    /// How far its clock is ahead.
    skew: Duration,
    /// How long news takes to reach it.
    lag: Duration,
    stalled_until: Timestamp,
    confirmed: Timestamp,
    /// How many of the pods' events it has been told of.
    told: usize,
    known: Ledger,
    applying: Vec<Applying>,
}

fn item(query: &Query, json: &Value) -> Item {
    query.shape(Item::from_json(&query.kind, json).unwrap().with_json(json))
}

impl Replica {
    pub fn start(
        policies: &Policies,
        pods: &Pods,
        lease: &mut Lease,
        now: Timestamp,
        dice: &mut Dice,
    ) -> Self {
        let skew = dice.millis(0..=2_000);
        let known = Ledger::decode(lease.text.as_deref(), false, now + skew).unwrap();
        lease.write(lease.version, &known);
        let mut replica = Self {
            reviews: Reviews::new(Reviews::policies(policies).unwrap(), "bailiff".to_owned()),
            feeds: Vec::new(),
            skew,
            lag: if dice.chance(50) { dice.millis(0..=6_000) } else { Duration::ZERO },
            stalled_until: now,
            confirmed: now,
            told: pods.events.len(),
            known,
            applying: Vec::new(),
        };
        for feed in replica.reviews.usual_feeds() {
            replica.list(feed, pods, now);
        }
        replica
    }

    fn list(&mut self, feed: Query, pods: &Pods, now: Timestamp) {
        let items = pods.list(&feed.kind).iter().map(|json| item(&feed, json)).collect();
        self.reviews.observe(&feed, Update::Listed { begun: now + self.skew, items: Ok(items) });
        self.feeds.push(feed);
    }

    /// Takes in what its watches deliver by now.
    pub fn follow(&mut self, pods: &Pods, now: Timestamp, dice: &mut Dice) {
        if dice.number(1..=300) == 1 {
            self.stalled_until = now + dice.millis(1_000..=60_000);
        }
        if now < self.stalled_until {
            return;
        }
        let (feed, horizon) = (&self.feeds[0], now - self.lag);
        for event in pods.events[self.told..].iter().take_while(|event| event.at <= horizon) {
            let pod = item(feed, &event.pod);
            self.reviews
                .observe(feed, if event.is_removal { Update::Removed(pod) } else { Update::Changed(pod) });
            self.told += 1;
        }
        if horizon >= self.confirmed + HEARTBEAT {
            self.confirmed = horizon;
            for feed in &self.feeds {
                self.reviews.confirm(feed, horizon + self.skew);
            }
        }
    }

    /// Returns the pod's UID if it is allowed at once.
    pub fn review(&mut self, name: &str, pods: &Pods, now: Timestamp) -> Option<String> {
        let review = Review::new(NAMESPACE, name);
        let read = [item(&Query::all(Kind::POD), &pods.get(name)?)];
        loop {
            match self.reviews.review(&review, Some(read.as_slice()), &self.known, now + self.skew).unwrap() {
                Step::Answer(Admission::Allowed) => return Some(read[0].meta().uid.clone()),
                Step::Answer(_) => return None,
                Step::Claim(application) => {
                    let (application, deadline) = (*application, now + VERDICT_TIME);
                    self.applying.push(Applying { application, deadline, draft: None });
                    return None;
                }
                Step::Feed(feed) => self.list(*feed, pods, now),
                Step::Read => unreachable!("the pod has been read"),
            }
        }
    }

    /// Takes applications a request further. Returns the UIDs of the pods that this has allowed.
    pub fn go_on(&mut self, lease: &mut Lease, now: Timestamp, dice: &mut Dice) -> Vec<String> {
        let mut allowed = Vec::new();
        for mut each in std::mem::take(&mut self.applying) {
            if dice.chance(25) {
                self.applying.push(each);
            } else if let Some((version, ledger)) = each.draft.take() {
                if !lease.write(version, &ledger) {
                    self.applying.push(each);
                } else if dice.chance(90) {
                    // Otherwise the reply is lost.
                    self.known = ledger;
                    allowed.extend((now <= each.deadline).then_some(each.application.pod.uid));
                }
            } else {
                let mut ledger = Ledger::decode(lease.text.as_deref(), true, now + self.skew).unwrap();
                if let Ok(send_by) = ledger.admit(&each.application, now + self.skew) {
                    each.deadline = each.deadline.min(send_by - self.skew);
                    each.draft = Some((lease.version, ledger));
                    self.applying.push(each);
                } else {
                    lease.write(lease.version, &ledger);
                    self.known = ledger;
                }
            }
        }
        allowed
    }
}
