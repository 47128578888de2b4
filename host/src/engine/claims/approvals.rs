//! The ledger of approvals: which pods hold which claims, for all who approve evictions.
//!
//! Each reader judges on a view of its own, and one view may be behind another. So nobody takes an approval out
//! before its time, not even on seeing its pod go. A reader passes over those that its own view has caught up with.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Reason;
use crate::policy::Attributed;
use crate::view::Target;
use crate::wit::eviction::{Claim, Usage};

/// How long an approval holds its claims if the pod does not start to go, as when a budget refuses it.
const APPROVAL_TIME: Duration = Duration::from_secs(30);

/// How long an approved eviction may take to land. The server can spend 10 s on conflicts over a budget.
const LANDING_TIME: Duration = Duration::from_secs(12);

/// How far apart the clocks of those who share a ledger may be.
const MAX_SKEW: Duration = Duration::from_secs(2);

/// How often a view that is well is confirmed to be up to date.
pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// Nothing is judged on a view that was last confirmed longer ago.
pub const MAX_VIEW_AGE: Duration = Duration::from_secs(15);

/// How long a pod whose approval has lapsed leaves the room to others: until their views have caught up, and
/// kubectl, which asks every 5 s, has asked.
const YIELDING_TIME: Duration = MAX_SKEW.saturating_add(HEARTBEAT).saturating_add(Duration::from_secs(6));

/// How long a lapsed approval is kept: until the oldest view, by the slowest clock, has no need of it.
const KEEPING_TIME: Duration = MAX_VIEW_AGE.saturating_add(MAX_SKEW.saturating_mul(2));

/// A time further ahead was written by a broken clock, and would hold claims for as long as that is wrong.
const FURTHEST_TIME: Duration = Duration::from_secs(300);

/// An object's annotations may be 256 KiB in all.
const MAX_BYTES: usize = 200 << 10;

const FORMAT: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    version: u64,
    /// Set when a ledger was lost: by then all that it held has lapsed.
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_until: Option<Timestamp>,
    /// By the pod's UID.
    approvals: BTreeMap<String, Approval>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub namespace: String,
    pub name: String,
    /// Tells a view that lacks the pod whether the pod is gone, or has yet to come.
    pub resource_version: String,
    keys: BTreeSet<Key>,
    until: Timestamp,
}

/// A unit of a key or, with a value, the key for that value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key {
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
}

/// A pod that policies allow to go, if its claims fit.
#[derive(Debug)]
pub struct Application {
    pub pod: Target,
    /// Those on budgets are left to the server.
    pub claims: Vec<Attributed<Claim>>,
    /// The view that it was judged on shows all that happened before this time.
    pub as_of: Timestamp,
    /// The UIDs of approved pods that this view shows going or gone, so that the policies have counted them.
    pub departed: BTreeSet<String>,
    /// The UIDs of the pods that the applicant is removing itself, and whose claims it has counted.
    pub own: BTreeSet<String>,
    pub is_dry_run: bool,
}

/// An application whose claims fit.
#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    /// The ledger has them already.
    Held,
    Free,
}

impl Key {
    fn of(usage: &Usage) -> Option<Self> {
        match usage {
            Usage::Budget(_) => None,
            Usage::Units(share) => Some(Self { key: share.key.clone(), value: None }),
            Usage::Exclusive(held) => Some(Self { key: held.key.clone(), value: Some(held.value.clone()) }),
        }
    }

    fn competes_with(&self, other: &Self) -> bool {
        self.key == other.key && self.value.is_some() == other.value.is_some()
    }
}

impl Application {
    pub fn new(pod: Target, claims: Vec<Attributed<Claim>>, as_of: Timestamp) -> Self {
        Self { pod, claims, as_of, departed: BTreeSet::new(), own: BTreeSet::new(), is_dry_run: false }
    }

    fn keys(&self) -> BTreeSet<Key> {
        self.claims.iter().filter_map(|claim| Key::of(&claim.usage)).collect()
    }

    /// Whether an eviction that landed by this time may be missing from its view.
    fn may_miss(&self, time: Timestamp) -> bool {
        self.as_of - MAX_SKEW < time
    }
}

impl Default for Ledger {
    fn default() -> Self {
        Self { version: FORMAT, closed_until: None, approvals: BTreeMap::new() }
    }
}

impl Ledger {
    /// `stored` is the text that was found, and `has_existed` whether this reader has seen a ledger there before.
    pub fn decode(stored: Option<&str>, has_existed: bool, now: Timestamp) -> Result<Self, Reason> {
        if stored.is_none() && !has_existed {
            return Ok(Self::default());
        }
        let json: Value = stored.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        if let Some(version) = json["version"].as_u64().filter(|version| *version > FORMAT) {
            let message = format!("the ledger of claims has format {version}, which a later Bailiff wrote");
            let remedy = "finish the upgrade or, after a downgrade, delete the Lease that holds it";
            return Err(Reason::new("ledger-unreadable", message).remedy(remedy));
        }
        let lost = |_| Self { closed_until: Some(now + APPROVAL_TIME + MAX_SKEW), ..Self::default() };
        let mut ledger = serde_json::from_value::<Self>(json).unwrap_or_else(lost);
        ledger.approvals.retain(|_, approval| approval.until < now + FURTHEST_TIME);
        ledger.closed_until.take_if(|until| *until >= now + FURTHEST_TIME);
        Ok(ledger)
    }

    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("its maps have text for keys")
    }

    /// Each with its pod's UID.
    pub fn approvals(&self) -> impl Iterator<Item = (&String, &Approval)> {
        self.approvals.iter()
    }

    /// The error is why the pod must wait. Asking again does not renew an approval, or a pod that the server keeps
    /// refusing would never let another go.
    pub fn check(&self, application: &Application, now: Timestamp) -> Result<Standing, Reason> {
        if now > application.as_of + MAX_VIEW_AGE {
            return Err(Reason::new("view-stale", "the view that it was judged on has grown too old"));
        }
        if self.closed_until.is_some_and(|until| application.may_miss(until)) {
            let message = "the ledger of claims was lost, and what it held has yet to lapse";
            return Err(Reason::new("ledger-lost", message));
        }
        if let Some(full) = application.claims.iter().find(|claim| !self.fits(application, &claim.usage)) {
            return Err(full.explain(&full.when_full));
        }
        match self.turn_of(&application.pod, now).filter(|_| !application.is_dry_run) {
            Some(turn) if turn.until < now + LANDING_TIME => {
                let Target { namespace, name, .. } = &application.pod;
                let message =
                    format!("the turn of pod {namespace}/{name} is running out, and others get theirs first");
                Err(Reason::new("turn-over", message))
            }
            Some(turn) if turn.keys.is_superset(&application.keys()) => Ok(Standing::Held),
            _ => Ok(Standing::Free),
        }
    }

    /// Has the pod hold its claims, unless it is a dry run. Returns by when its removal must be sent.
    pub fn admit(&mut self, application: &Application, now: Timestamp) -> Result<Timestamp, Reason> {
        let (pod, standing) = (&application.pod, self.check(application, now)?);
        let turn = self.turn_of(pod, now);
        let until = turn.map_or(now + APPROVAL_TIME, |turn| turn.until);
        if standing == Standing::Free && !application.is_dry_run {
            let mut keys = application.keys();
            keys.extend(turn.into_iter().flat_map(|turn| turn.keys.iter().cloned()));
            let Target { namespace, name, uid, version: resource_version, .. } = pod.clone();
            let mut next = self.clone();
            next.approvals.retain(|_, approval| now - KEEPING_TIME < approval.until);
            next.approvals.insert(uid, Approval { namespace, name, resource_version, keys, until });
            if next.encode().len() > MAX_BYTES {
                let message = "the ledger of claims is full, until older approvals have lapsed";
                return Err(Reason::new("ledger-full", message));
            }
            *self = next;
        }
        Ok(until - LANDING_TIME)
    }

    /// The pod's approval, while it lasts or the pod yields.
    fn turn_of(&self, pod: &Target, now: Timestamp) -> Option<&Approval> {
        self.approvals.get(&pod.uid).filter(|approval| now - YIELDING_TIME < approval.until)
    }

    fn fits(&self, application: &Application, usage: &Usage) -> bool {
        let Some(wanted) = Key::of(usage) else { return true };
        let counts = |uid: &String, approval: &Approval| {
            *uid != application.pod.uid
                && application.may_miss(approval.until)
                && !application.departed.contains(uid)
        };
        let rivals: Vec<_> = (self.approvals.iter().filter(|(uid, approval)| counts(uid, approval)))
            .flat_map(|(uid, approval)| approval.keys.iter().map(move |key| (uid, key)))
            .filter(|(_, key)| key.competes_with(&wanted))
            .collect();
        // A drain knows better than the ledger when its own pods let go, but not how they add up with others'.
        if !rivals.is_empty() && rivals.iter().all(|(uid, _)| application.own.contains(*uid)) {
            return true;
        }
        match usage {
            Usage::Budget(share) | Usage::Units(share) => rivals.len() < share.capacity as usize,
            Usage::Exclusive(_) => rivals.iter().all(|(_, key)| **key == wanted),
        }
    }
}
