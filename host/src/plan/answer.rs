//! What a plan says. Serialised, it is the output of `bailiff plan -o json`.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};

use super::Assumption;
use super::waits::Wait;
use crate::{NodeState, Proof, Reason, Subject};

/// How a drain or a roll will end. Its times count from `start`, and are estimates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The short answer.
    #[serde(rename = "verdict")]
    pub outlook: Outlook,
    /// Where it cannot tell: the assumptions with which it could, and what it would say.
    #[serde(rename = "ifAssumed", skip_serializing_if = "Option::is_none")]
    pub if_assumed: Option<IfAssumed>,
    /// For a roll: the proof that each node is taken to give. None for a drain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Proof>,
    /// When the model's clock began.
    #[serde(serialize_with = "crate::event::rfc3339")]
    pub start: SystemTime,
    /// How long the drain takes, or when it first sticks.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
    /// Each node, in the order that they end. Those whose turn in a roll never comes are last.
    pub nodes: Vec<NodeForecast>,
    /// What stops the drain.
    pub blockers: Vec<Blocker>,
    /// What goes down, does not come back, or is lost, from the worst down.
    pub losses: Vec<Loss>,
    /// What happens until the drain ends or first sticks, in order.
    pub timeline: Vec<Moment>,
    /// How often pods are moved in that time.
    pub moves: Moves,
    /// What holds the drain up longest, if anything does.
    pub pace: Option<Pace>,
    /// What the model could not know.
    pub unknowns: Vec<Unknown>,
    /// What it took for granted.
    pub assumptions: Vec<Reason>,
    /// What the drain would warn of, beyond the losses.
    pub warnings: Vec<Reason>,
    /// Empty unless the options ask for them.
    #[serde(skip)]
    pub(crate) waits: Vec<Wait>,
}

pub(crate) fn seconds<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64(duration.as_millis() as f64 / 1000.0)
}

/// The verdict of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outlook {
    /// Every node is drained or, in a roll, back in service.
    Finishes,
    /// A node is refused, waits for ever or runs out of time.
    Sticks,
    /// An unknown decides it. The rest of the plan shows the likely course.
    CannotTell,
}

/// What a plan that cannot tell would say, if more were assumed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct IfAssumed {
    /// What to assume, beyond what already is.
    pub assume: Vec<Assumption>,
    /// That it finishes, or that it sticks.
    #[serde(rename = "verdict")]
    pub outlook: Outlook,
    /// As [`Plan::duration`].
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
}

/// How one node's drain, or its turn in a roll, ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NodeForecast {
    /// The node's name.
    pub node: String,
    /// How it ends.
    pub state: NodeState,
    /// Why, if it does not get through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// When its turn comes.
    #[serde(rename = "fromSeconds", serialize_with = "seconds")]
    pub from: Duration,
    /// When it ends or sticks.
    #[serde(rename = "toSeconds", serialize_with = "seconds")]
    pub to: Duration,
}

/// One thing that stops the drain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Blocker {
    /// What the drain itself would say.
    pub reason: Reason,
    /// What it holds.
    pub objects: Vec<Subject>,
    /// What lies behind it, such as a replacement with nowhere to go.
    pub causes: Vec<Reason>,
    /// Whether the drain would meet it only once what refuses a node up front is dealt with.
    #[serde(rename = "behindRefusal")]
    pub is_behind_refusal: bool,
}

impl Blocker {
    pub(super) fn new(reason: Reason, objects: Vec<Subject>, causes: Vec<Reason>) -> Self {
        Self { reason, objects, causes, is_behind_refusal: false }
    }
}

/// A cost of the drain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// A workload or a pod.
    pub object: Subject,
    /// Its code is `loses-every-replica`, `not-replaced`, `stays-pending` or `local-data`.
    pub reason: Reason,
    /// False for a workload that gets a Ready replica back.
    #[serde(rename = "lasting")]
    pub is_lasting: bool,
}

/// One entry of the timeline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Moment {
    /// When.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub at: Duration,
    /// What.
    pub action: Action,
    /// To what. A replacement has a made-up name, unless it is a StatefulSet's.
    pub object: Subject,
    /// For a person to read.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// The grace of an eviction or a delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_seconds: Option<u32>,
    /// For a replacement: the UID of the pod that it replaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
}

/// What happens at a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    /// A node is cordoned.
    Cordon,
    /// A workload gets another size.
    Scale,
    /// A pod is evicted.
    Evict,
    /// A pod is deleted.
    Delete,
    /// A budget's room changes.
    Budget,
    /// A pod is gone.
    Gone,
    /// A new pod gets a node.
    Schedule,
    /// A pod becomes Ready.
    Ready,
    /// A node is done.
    Drained,
    /// A pod is released from its ReplicaSet, which starts its replacement.
    Release,
    /// A released pod goes back to its ReplicaSet.
    GiveBack,
    /// In a roll, a node's action begins.
    Act,
    /// It is proven, as by a new boot ID.
    Proven,
    /// A node is uncordoned.
    Uncordon,
    /// A node has finished the roll.
    Rolled,
}

/// How often pods are moved. A replacement that lands on a node which is still to come is moved again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Moves {
    /// The evictions and deletes.
    pub evictions: usize,
    /// The pods that they move. A pod and its replacements count as one.
    pub pods: usize,
}

impl Moves {
    pub(super) fn of(timeline: &[Moment]) -> Self {
        let removals =
            || timeline.iter().filter(|moment| matches!(moment.action, Action::Evict | Action::Delete));
        let removed: HashSet<_> = removals().map(|moment| &moment.object.uid).collect();
        let firsts =
            removals().filter(|moment| moment.replaces.as_ref().is_none_or(|uid| !removed.contains(uid)));
        let firsts: HashSet<_> = firsts.map(|moment| &moment.object.uid).collect();
        Self { evictions: removed.len(), pods: firsts.len() }
    }

    /// The moves of each pod on average: 1 at best, or 0 if no pod is moved.
    pub fn per_pod(self) -> f64 {
        self.evictions as f64 / self.pods.max(1) as f64
    }
}

/// What pods wait for longest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pace {
    /// The budget, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Subject>,
    /// Otherwise the policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// What would spare pods the wait, if a policy knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// For how long some pod waits for it.
    #[serde(rename = "seconds", serialize_with = "seconds")]
    pub duration: Duration,
}

/// Something that the model could not know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unknown {
    /// What, and how to find out.
    pub reason: Reason,
    /// What it bears on.
    pub objects: Vec<Subject>,
    /// Whether unknowns of this kind could change the verdict.
    #[serde(rename = "decisive")]
    pub is_decisive: bool,
}
