//! What `why` says. Serialised, it is the output of `bailiff why -o json`.

use std::time::Duration;

use serde::Serialize;

use super::chains;
use crate::plan::{IfAssumed, Loss, Outlook, Plan, Unknown};
use crate::{Reason, Subject};

/// What holds each node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// It sticks if any node does. Otherwise it cannot tell if it cannot of any node.
    #[serde(rename = "verdict")]
    pub outlook: Outlook,
    /// By name.
    pub nodes: Vec<Explanation>,
}

impl Answer {
    pub(super) fn new(nodes: Vec<Explanation>) -> Self {
        let is_met = |outlook: &Outlook| nodes.iter().any(|node| node.outlook == *outlook);
        let outlook = [Outlook::Sticks, Outlook::CannotTell].into_iter().find(is_met);
        Self { outlook: outlook.unwrap_or(Outlook::Finishes), nodes }
    }
}

/// What holds one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// The node's name.
    pub node: String,
    /// Whether it is cordoned, or an autoscaler is removing it.
    #[serde(rename = "leaving")]
    pub is_leaving: bool,
    /// Whether waiting will help, as long as something goes on evicting its pods.
    #[serde(rename = "verdict")]
    pub outlook: Outlook,
    /// Where it cannot tell: the assumptions with which it could, and what it would say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub if_assumed: Option<IfAssumed>,
    /// How long until it is empty, or until nothing more moves. An estimate.
    #[serde(rename = "seconds", serialize_with = "crate::plan::seconds")]
    pub duration: Duration,
    /// How many pods can still be evicted in that time.
    pub evictions: usize,
    /// The waits that are not likely to end or, if there are none, the first wait of each pod.
    pub chains: Vec<Chain>,
    /// Those that keep it from telling.
    pub unknowns: Vec<Unknown>,
    /// What the rest of the drain costs.
    pub losses: Vec<Loss>,
    /// What it took for granted.
    pub assumptions: Vec<Reason>,
}

impl Explanation {
    pub(super) fn new(node: String, is_leaving: bool, plan: Plan) -> Self {
        Self {
            node,
            is_leaving,
            outlook: plan.outlook,
            if_assumed: plan.if_assumed,
            duration: plan.duration,
            evictions: plan.moves.evictions,
            chains: chains::of(plan.waits),
            unknowns: plan.unknowns.into_iter().filter(|unknown| unknown.is_decisive).collect(),
            losses: plan.losses,
            assumptions: plan.assumptions,
        }
    }
}

/// From some pods to the root of their wait.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Chain {
    /// The pods that wait, or the node itself.
    pub objects: Vec<Subject>,
    /// What a drain says of them.
    pub reason: Reason,
    /// What they wait for, each link for the next: a budget or a workload, and then a pod if that exists yet.
    /// Empty if the reason is the root.
    pub links: Vec<Subject>,
    /// Its code and remedy are those of the root, and its message is the whole chain as a sentence.
    pub root: Reason,
}
