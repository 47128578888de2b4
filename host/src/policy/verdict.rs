//! Rulings, as the library's users see them.

use std::fmt;
use std::time::SystemTime;

use serde::{Serialize, Serializer};

use super::combine::{DeletionRuling, DrainRuling, EvictionRuling, NodeRuling, SelectionRuling, SweepRuling};
use crate::wit::{self, Interface, deletion, drain, eviction, selection, sweep};
use crate::{Reason, Subject};

/// The decisions of all interfaces. Each displays as it does in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    /// Eviction: it goes once its claims fit.
    Allow,
    /// Eviction: not now.
    Hold,
    /// Eviction: not until a person changes something.
    Deny,
    /// Deletion: it may be removed.
    Proceed,
    /// Deletion or sweep: it must not be removed.
    Refuse,
    /// Drain: remove it in its wave.
    Evict,
    /// Drain: it may stay.
    Leave,
    /// Drain, sweep or selection: not yet.
    Wait,
    /// Drain: the node cannot be drained.
    Block,
    /// Drain: the node is done once every pod that remains may stay.
    Done,
    /// Sweep: delete it.
    Remove,
    /// Sweep: it stays.
    Keep,
    /// Selection: the node starts once it has a place and its claims fit.
    Start,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the policies, combined, say of one object through one interface.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Verdict {
    /// The object.
    pub object: Subject,
    /// The interface.
    pub interface: Interface,
    /// The decision.
    pub decision: Decision,
    /// Why, and which policy says so.
    #[serde(flatten)]
    pub reason: Reason,
    /// When the policies want to be asked again.
    #[serde(serialize_with = "shortest_rfc3339", skip_serializing_if = "Option::is_none")]
    pub until: Option<SystemTime>,
    /// Drain: when the node's turn comes at the latest.
    #[serde(serialize_with = "shortest_rfc3339", skip_serializing_if = "Option::is_none")]
    pub start_by: Option<SystemTime>,
    /// Drain: the pod's wave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<i32>,
    /// Drain and eviction: the codes of the warnings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Eviction: the pod's rank. Selection: the rank that the added policies give the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<i32>,
    /// Selection: the rank that the base gives the node, which breaks ties.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_rank: Option<i32>,
    /// Eviction and selection: each claim, as `budget NAME: CAPACITY`, `units KEY: CAPACITY` or `exclusive KEY: VALUE`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<String>,
    /// Deletion: the grace. None means the object's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_seconds: Option<u32>,
    /// What else is done, in order: `scale-up REPLICAS`, `release SECONDS`, `bypass-budget`, `scale-to-zero`,
    /// `await-pods`, `delete PROPAGATION`, `remove-finalizers NAMES`, `mark-failed` or `mark-disrupted`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    /// Selection: what the job is doing with the node, by its name in the contract. The decision and the ranks
    /// count only while that is `waiting`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// Selection: the drain that a policy asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<Ask>,
}

/// A policy's own request that a node be drained.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Ask {
    /// Why, and which policy asks.
    #[serde(flatten)]
    pub reason: Reason,
    /// Higher goes first.
    pub priority: i32,
    /// When the node must be empty.
    #[serde(serialize_with = "shortest_rfc3339", skip_serializing_if = "Option::is_none")]
    pub deadline: Option<SystemTime>,
    /// Whether the policy holds back, so that its cause is only reported.
    pub withheld: bool,
}

/// Unlike an event's time, it has no trailing zeros: test cases compare it as text with what their authors write.
fn shortest_rfc3339<S: Serializer>(time: &Option<SystemTime>, to: S) -> Result<S::Ok, S::Error> {
    time.map(jiff::Timestamp::try_from).transpose().map_err(serde::ser::Error::custom)?.serialize(to)
}

impl Verdict {
    fn new(
        object: Subject,
        interface: Interface,
        decision: Decision,
        reason: &Reason,
        until: Option<i64>,
    ) -> Self {
        Self {
            object,
            interface,
            decision,
            reason: reason.clone(),
            until: until.map(|until| wit::time(until).into()),
            start_by: None,
            wave: None,
            warnings: Vec::new(),
            rank: None,
            base_rank: None,
            claims: Vec::new(),
            grace_seconds: None,
            steps: Vec::new(),
            stage: None,
            ask: None,
        }
    }

    pub(super) fn of_eviction(pod: Subject, each: &EvictionRuling) -> Self {
        let decision = match *each.ruling.decision {
            eviction::Decision::Allow => Decision::Allow,
            eviction::Decision::Hold => Decision::Hold,
            eviction::Decision::Deny => Decision::Deny,
        };
        let claims = each.claims.iter().map(|claim| match &claim.usage {
            eviction::Usage::Budget(share) => format!("budget {}: {}", share.key, share.capacity),
            eviction::Usage::Units(share) => format!("units {}: {}", share.key, share.capacity),
            eviction::Usage::Exclusive(only) => format!("exclusive {}: {}", only.key, only.value),
        });
        let scale_up = each
            .preparation
            .as_deref()
            .map(|eviction::Preparation::ScaleUp(to)| format!("scale-up {}", to.replicas));
        Self {
            rank: Some(each.rank),
            claims: claims.collect(),
            warnings: each.warnings.iter().map(|warning| warning.code.clone()).collect(),
            steps: scale_up
                .into_iter()
                .chain(each.release.as_deref().map(|seconds| format!("release {seconds}")))
                .chain(each.bypass.as_ref().map(|_| "bypass-budget".to_owned()))
                .collect(),
            ..Self::new(pod, Interface::Eviction, decision, &each.ruling.reason, each.ruling.until)
        }
    }

    pub(super) fn of_deletion(object: Subject, ruling: &DeletionRuling) -> Self {
        if let Some(refusal) = &ruling.refusal {
            return Self::new(object, Interface::Deletion, Decision::Refuse, refusal, None);
        }
        let steps = ruling.steps.iter().map(|step| match step {
            deletion::Step::ScaleToZero => "scale-to-zero".to_owned(),
            deletion::Step::AwaitPods => "await-pods".to_owned(),
            deletion::Step::Delete(deletion::Propagation::Background) => "delete background".to_owned(),
            deletion::Step::Delete(deletion::Propagation::Foreground) => "delete foreground".to_owned(),
            deletion::Step::Delete(deletion::Propagation::Orphan) => "delete orphan".to_owned(),
            deletion::Step::RemoveFinalizers(names) => format!("remove-finalizers {}", names.join(",")),
        });
        Self {
            grace_seconds: *ruling.grace,
            steps: steps.collect(),
            ..Self::new(object, Interface::Deletion, Decision::Proceed, &ruling.reason, None)
        }
    }

    pub(super) fn of_drain(pod: Subject, each: &DrainRuling) -> Self {
        let decision = match *each.ruling.decision {
            drain::Decision::Evict => Decision::Evict,
            drain::Decision::Leave => Decision::Leave,
            drain::Decision::Wait => Decision::Wait,
            drain::Decision::Block => Decision::Block,
        };
        Self {
            wave: Some(each.wave),
            warnings: each.warnings.iter().map(|warning| warning.code.clone()).collect(),
            ..Self::new(pod, Interface::Drain, decision, &each.ruling.reason, each.ruling.until)
        }
    }

    pub(super) fn of_node(node: Subject, each: &NodeRuling) -> Self {
        let decision = match *each.ruling.decision {
            drain::NodeDecision::Done => Decision::Done,
            drain::NodeDecision::Wait => Decision::Wait,
            drain::NodeDecision::Block => Decision::Block,
        };
        Self {
            start_by: each.start_by.as_ref().map(|time| wit::time(**time).into()),
            ..Self::new(node, Interface::Drain, decision, &each.ruling.reason, each.ruling.until)
        }
    }

    pub(super) fn of_sweep(pod: Subject, each: &SweepRuling) -> Self {
        let decision = match *each.ruling.decision {
            sweep::Decision::Remove => Decision::Remove,
            sweep::Decision::Wait => Decision::Wait,
            sweep::Decision::Keep => Decision::Keep,
            sweep::Decision::Refuse => Decision::Refuse,
        };
        let marks = [(each.mark_failed, "mark-failed"), (each.mark_disrupted, "mark-disrupted")];
        Self {
            steps: marks.into_iter().filter(|(is_set, _)| *is_set).map(|(_, step)| step.to_owned()).collect(),
            ..Self::new(pod, Interface::Sweep, decision, &each.ruling.reason, each.ruling.until)
        }
    }

    pub(super) fn of_selection(candidate: &selection::Candidate, each: &SelectionRuling) -> Self {
        let decision = match *each.ruling.decision {
            selection::Decision::Start => Decision::Start,
            selection::Decision::Wait => Decision::Wait,
        };
        let claims = each.claims.iter().map(|claim| match &claim.usage {
            selection::Usage::Units(share) => format!("units {}: {}", share.key, share.capacity),
            selection::Usage::Exclusive(only) => format!("exclusive {}: {}", only.key, only.value),
        });
        let ask = each.ask.as_ref().map(|ask| Ask {
            reason: ask.explain(&ask.reason),
            priority: ask.priority,
            deadline: ask.deadline.map(|deadline| wit::time(deadline).into()),
            withheld: ask.withheld,
        });
        let node = Subject::new("v1", "Node", &candidate.node.meta);
        Self {
            rank: Some(each.rank.0),
            base_rank: Some(each.rank.1),
            claims: claims.collect(),
            stage: Some(name_of(&candidate.stage).to_owned()),
            ask,
            ..Self::new(node, Interface::Selection, decision, &each.ruling.reason, each.ruling.until)
        }
    }
}

fn name_of(stage: &selection::Stage) -> &str {
    use selection::Stage;
    match stage {
        Stage::Aside => "aside",
        Stage::Idle => "idle",
        Stage::Waiting => "waiting",
        Stage::Draining => "draining",
        Stage::Drained => "drained",
        Stage::Acting => "acting",
        Stage::Recovering => "recovering",
        Stage::Failed => "failed",
        Stage::Uncordoned => "uncordoned",
        Stage::Other(name) => name,
    }
}
