//! What a roll writes on its nodes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Mark, VERSION, to_the_second};
use crate::Proof;
use crate::wit::Meta;

/// The key of the `PreferNoSchedule` taint of a node that waits for its turn. Its value is the command's name.
pub const WAITING_TAINT: &str = "bailiff/waiting";

/// The label of a pod that is run as a node's action.
pub const ACTION_LABEL: &str = "bailiff/action";

/// What keeps others from removing or repairing a node that is empty or down. Each is set to `true`.
pub const SHIELD_ANNOTATIONS: [&str; 3] = [
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
    "karpenter.sh/do-not-repair",
];
pub const SHIELD_LABEL: &str = "remediation.medik8s.io/exclude-from-remediation";

/// On each node that has not finished its roll. Each step is written before it is taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rolling {
    pub version: u32,
    /// [`Self::ON_REQUEST`] under `serve`.
    pub name: String,
    /// Who ran the command, by their own account.
    pub by: String,
    /// When the roll was first run. A node that was created since is not one of those that it set out to replace.
    pub began: Timestamp,
    /// How many nodes the roll has, so that a later run can miss one that has been deleted.
    pub size: u32,
    pub until: Proof,
    /// The selector that picked the node, or a digest of the names. By it the same command finds a node that its
    /// action has relabelled, or that has taken the place of one that was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<String>,
    /// The process that may act on the node. None once it has stopped in good order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// Another process, which takes over unless the runner takes this off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub challenger: Option<String>,
    pub step: RollStep,
    /// When the step was reached.
    pub at: Timestamp,
    /// The node's boot ID before its action.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub boot_id: String,
    /// How many DaemonSet and static pods it had then.
    #[serde(default)]
    pub daemon_pods: u32,
    /// Whether this is a new Node object, which has yet to get the cordon that the old one had.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_cordon: bool,
    /// The pod of its action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<ActionPod>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub displaced: Vec<Displaced>,
    /// The keys of the shields that the roll has added, and so takes off again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shields: Vec<String>,
    /// Why the node did not get past its step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Cause>,
}

impl Mark for Rolling {
    const KEY: &str = "bailiff/rolling";
}

impl Rolling {
    /// The name and the runner in the marks of `serve`, whose Lease says which process acts. No roll can have it.
    pub const ON_REQUEST: &str = "(serve)";

    /// How the name begins that a roll without one is given.
    pub const UNNAMED: &str = "unnamed-";

    /// The mark of a node that waits for its turn in a roll that begins now.
    pub fn waiting(name: &str, by: &str, runner: &str, until: Proof, now: Timestamp) -> Self {
        Self {
            version: VERSION,
            name: name.to_owned(),
            by: by.to_owned(),
            began: to_the_second(now),
            size: 0,
            until,
            selection: None,
            runner: Some(runner.to_owned()),
            challenger: None,
            step: RollStep::Waiting,
            at: to_the_second(now),
            boot_id: String::new(),
            daemon_pods: 0,
            lacks_cordon: false,
            pod: None,
            displaced: Vec::new(),
            shields: Vec::new(),
            failure: None,
        }
    }

    /// Goes on to this step, unless it is there already.
    pub fn reach(&mut self, step: RollStep, now: Timestamp) {
        if self.step != step {
            (self.step, self.at) = (step, to_the_second(now));
        }
    }

    /// Whether the node has another boot ID than before its action.
    pub fn has_rebooted(&self, boot_id: &str) -> bool {
        self.step >= RollStep::Acting && !boot_id.is_empty() && boot_id != self.boot_id
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RollStep {
    Waiting,
    Draining,
    /// The action may have begun.
    Acting,
    /// The action is proven.
    Recovering,
    /// The node is back in service, and the pods that it displaced are not.
    Settling,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActionPod {
    pub namespace: String,
    pub name: String,
}

/// A workload that had a Ready pod on the node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Displaced {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// How many Ready pods it had in all.
    pub ready: u32,
}

impl Displaced {
    /// Of two counts of a workload, the higher stands.
    pub fn merge(all: &mut Vec<Self>, found: impl IntoIterator<Item = Self>) {
        for each in found {
            match all.iter_mut().find(|known| known.uid == each.uid) {
                Some(known) => known.ready = known.ready.max(each.ready),
                None => all.push(each),
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub code: String,
    pub message: String,
}

/// On a node, for good: the rolls that it has finished, the latest last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rolled {
    pub version: u32,
    pub rolls: Vec<FinishedRoll>,
}

impl Mark for Rolled {
    const KEY: &str = "bailiff/rolled";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FinishedRoll {
    pub name: String,
    /// As in [`Rolling`].
    pub began: Timestamp,
    /// As in [`Rolling`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<String>,
    pub at: Timestamp,
}

impl Rolled {
    /// An annotation must not grow for ever.
    const KEPT: usize = 20;

    /// The node's record of the roll with this name.
    pub fn find(node: &Meta, name: &str) -> Option<FinishedRoll> {
        Self::on(node)?.rolls.into_iter().find(|roll| roll.name == name)
    }

    /// The node's mark once it has finished one more.
    pub fn after(node: &Meta, finished: FinishedRoll) -> Self {
        let mut rolls = Self::on(node).map(|mark| mark.rolls).unwrap_or_default();
        rolls.retain(|roll| roll.name != finished.name);
        rolls.push(finished);
        rolls.drain(..rolls.len().saturating_sub(Self::KEPT));
        Self { version: VERSION, rolls }
    }
}
