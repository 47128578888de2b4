//! The writes that the engine asks for, and what can become of them.

use std::sync::Arc;
use std::time::Duration;

use crate::Reason;
use crate::guard::budgets::Charge;
use crate::guard::grace::Terms;
use crate::policy::Attributed;
use crate::view::marks::{Condition, Cordoned, DrainStatus, Phase, Released, Scaled};
use crate::view::{Budget, Pod, Target};
use crate::wit::deletion::Propagation;
use crate::wit::eviction::Claim;

/// A write. Each is pinned to its target's UID.
#[derive(Debug)]
pub enum Write {
    /// Post an Eviction.
    Evict(Removal),
    /// Reserve in the budgets for all these pods at once, then mark and delete each.
    EvictDirectly(Vec<Reservation>),
    Delete(Removal),
    /// Only if the node is still at its target's version.
    Cordon(Cordoning),
    /// Likewise.
    Mark(Marking),
    /// Create the pod of a node's action.
    RunPod(NewPod),
    Scale(Scaling),
    /// Take the pod from its ReplicaSet and mark it, if it is still at its target's version.
    Release(Target, Released),
    /// Undo that, if the pod is still at its target's version.
    GiveBack(Target, Released),
    /// Have the pod's ReplicaSet delete it before any other Ready pod.
    DeleteFirst(Target),
    /// Leave only these finalizers, if the object is still at its target's version.
    KeepFinalizers(Target, Vec<String>),
    /// Have the disruption controller count a budget again.
    Recount(Target),
    SetConditions(Conditions),
    /// Record an Event.
    Note(Note),
}

#[derive(Clone, Debug)]
pub struct Removal {
    pub target: Target,
    /// None means the object's own.
    pub grace: Option<u32>,
    /// Only if the object is still at its target's version.
    pub is_pinned: bool,
    /// Only if a live read shows that this node is gone or out of service.
    pub lost_node: Option<String>,
    pub propagation: Option<Propagation>,
    pub mark_failed: bool,
    pub mark_disrupted: Option<Disruption>,
    /// Its claims on policies' keys, for a driver that shares them with other processes.
    pub claims: Vec<Attributed<Claim>>,
}

/// A `DisruptionTarget` condition to set before a delete.
#[derive(Clone, Debug)]
pub struct Disruption {
    pub reason: &'static str,
    pub message: String,
    /// False if the condition is true already, and so keeps its time.
    pub is_transition: bool,
}

impl Disruption {
    pub fn of(pod: &Pod, reason: &'static str, message: &str) -> Self {
        Self { reason, message: message.to_owned(), is_transition: !pod.is_marked }
    }
}

impl Removal {
    pub fn new(target: Target, grace: Option<u32>, terms: Terms) -> Self {
        let is_pinned = terms == Terms::Unchanged;
        let lost_node = if let Terms::NodeLost(node) = terms { Some(node) } else { None };
        let (propagation, mark_failed, mark_disrupted, claims) = Default::default();
        Self { target, grace, is_pinned, lost_node, propagation, mark_failed, mark_disrupted, claims }
    }
}

/// A pod to evict by the direct route, with every budget that matched it when that was decided.
#[derive(Debug)]
pub struct Reservation {
    pub pod: Arc<Pod>,
    pub removal: Removal,
    pub budgets: Vec<(Arc<Budget>, Charge)>,
}

/// The state that a node is to have.
#[derive(Debug)]
pub struct Cordoning {
    pub target: Target,
    pub unschedulable: bool,
    /// None takes the mark off.
    pub mark: Option<Cordoned>,
    /// None leaves the label alone.
    pub exclude_from_load_balancers: Option<bool>,
}

/// Changes to a node's metadata and taints. A value of None takes the key off.
#[derive(Debug)]
pub struct Marking {
    pub target: Target,
    pub annotations: Vec<(&'static str, Option<String>)>,
    pub labels: Vec<(&'static str, Option<String>)>,
    /// The whole new list. None leaves it alone.
    pub taints: Option<Vec<Taint>>,
}

#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
    pub time_added: Option<String>,
}

#[derive(Debug)]
pub struct NewPod {
    /// The node that it is for.
    pub node: Target,
    /// The whole manifest, with its namespace and name.
    pub manifest: serde_json::Value,
}

/// A node's drain conditions.
#[derive(Debug)]
pub struct Conditions {
    pub target: Target,
    /// Those to write.
    pub types: Vec<Condition>,
    pub drain_status: DrainStatus,
    /// The phase that they show now.
    pub was: Option<Phase>,
}

/// A new size, if the workload still has the old one.
#[derive(Debug)]
pub struct Scaling {
    pub target: Target,
    pub from: u32,
    pub to: u32,
    pub purpose: ScalingPurpose,
}

#[derive(Debug)]
pub enum ScalingPurpose {
    /// For a while: the mark goes on in the same write.
    Surge(Scaled),
    /// Back again, if it still has this mark, which comes off in the same write.
    Restore(Option<Scaled>),
    /// For good. It has succeeded only once the workload's controller has acted on it.
    Reap,
}

#[derive(Debug)]
pub struct Note {
    pub target: Target,
    pub severity: Severity,
    pub reason: &'static str,
    pub message: String,
}

/// An Event's type.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub enum Severity {
    Normal,
    Warning,
}

/// Names a write across its attempts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub purpose: Purpose,
    /// Of the object that it is aimed at.
    pub uid: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Remove,
    Cordon,
    Uncordon,
    Mark,
    RunPod,
    Scale,
    Restore,
    Release,
    GiveBack,
    DeleteFirst,
    Finalizers,
    Recount,
    Conditions,
    Note(&'static str),
}

impl Purpose {
    pub fn of(self, uid: &str) -> Ticket {
        Ticket { purpose: self, uid: uid.to_owned() }
    }
}

impl Write {
    /// Whether it takes the job further, as opposed to undoing or reporting something.
    pub fn is_disruptive(&self) -> bool {
        self.tickets().iter().any(|ticket| match ticket.purpose {
            Purpose::Remove | Purpose::Cordon | Purpose::Scale | Purpose::Release => true,
            Purpose::Finalizers | Purpose::RunPod => true,
            Purpose::Uncordon | Purpose::Restore | Purpose::GiveBack | Purpose::DeleteFirst => false,
            Purpose::Mark | Purpose::Recount | Purpose::Conditions | Purpose::Note(_) => false,
        })
    }

    /// One for each outcome that the write will have, in order.
    pub fn tickets(&self) -> Vec<Ticket> {
        let (purpose, target) = match self {
            Self::EvictDirectly(pods) => {
                return pods.iter().map(|each| Purpose::Remove.of(&each.pod.meta.uid)).collect();
            }
            Self::Evict(removal) | Self::Delete(removal) => (Purpose::Remove, &removal.target),
            Self::Cordon(node) if node.mark.is_some() => (Purpose::Cordon, &node.target),
            Self::Cordon(node) => (Purpose::Uncordon, &node.target),
            Self::Mark(marking) => (Purpose::Mark, &marking.target),
            Self::RunPod(pod) => (Purpose::RunPod, &pod.node),
            Self::Scale(Scaling { target, purpose: ScalingPurpose::Restore(_), .. }) => {
                (Purpose::Restore, target)
            }
            Self::Scale(scaling) => (Purpose::Scale, &scaling.target),
            Self::Release(pod, _) => (Purpose::Release, pod),
            Self::GiveBack(pod, _) => (Purpose::GiveBack, pod),
            Self::DeleteFirst(pod) => (Purpose::DeleteFirst, pod),
            Self::KeepFinalizers(target, _) => (Purpose::Finalizers, target),
            Self::Recount(target) => (Purpose::Recount, target),
            Self::SetConditions(conditions) => (Purpose::Conditions, &conditions.target),
            Self::Note(note) => (Purpose::Note(note.reason), &note.target),
        };
        vec![purpose.of(&target.uid)]
    }
}

/// What became of a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It was stored. For a delete, with this much grace.
    Accepted { grace: u32 },
    /// It was decided on a view that is out of date: something has changed or gone.
    Stale(String),
    /// It may or may not have been stored.
    Unknown(String),
    /// The server is busy, and asks for this long a pause.
    Throttled(Duration),
    /// The server says no, for now.
    Refused(Refusal, Reason),
    /// Trying again would not help.
    Failed(Reason),
}

impl Outcome {
    pub fn unsent() -> Self {
        Self::Stale("it was never sent".to_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Budget,
    SeveralBudgets,
    Admission,
    NamespaceTerminating,
    /// Another process holds one of its claims.
    Claim,
}
