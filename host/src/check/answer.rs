//! What a check says. Serialised, it is the output of `bailiff check -o json`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Severity;
use crate::{Origin, Reason, Subject};

/// Whether every node can be drained, and what stands in the way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Audit {
    /// How the plays ended.
    pub nodes: NodeCounts,
    /// Whether there was no cluster, so that one was made up for the manifests. Its nodes are never named.
    #[serde(rename = "madeUp")]
    pub is_made_up: bool,
    /// One for each cause. Blockers come first.
    pub findings: Vec<Finding>,
    /// What the model could not know, where a node's outcome hangs on it.
    pub unknowns: Vec<Undecided>,
    /// What it took for granted.
    pub assumptions: Vec<Reason>,
    /// What is amiss with the input, and what the policies warn of.
    pub warnings: Vec<Reason>,
}

/// How many nodes were played. Each is drainable, blocked or unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NodeCounts {
    /// All of them.
    pub played: usize,
    /// Those that no blocker and no unknown names.
    pub drainable: usize,
    /// Those that a blocker names, even one that is accepted or not new.
    pub blocked: usize,
    /// The others.
    pub unknown: usize,
}

/// One cause of trouble, however many pods and nodes it bears on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// One of [`CODES`](super::CODES).
    pub code: &'static str,
    /// That of its code.
    pub severity: Severity,
    /// A sentence that names the objects involved. Escape it for display.
    pub message: String,
    /// That of its workload or its budgets. None if it is about a node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The workload, or a pod that has none. None if it is about no workload, or about several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Subject>,
    /// The budgets involved.
    pub budgets: Vec<Subject>,
    /// The nodes whose drains meet it, by name. Empty for a cluster that was made up.
    pub nodes: Vec<String>,
    /// What to do about it: the `fixes` in a phrase or, if there are none, advice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// Whether the model has played the remedy, and found that it mends this.
    #[serde(rename = "remedyTried")]
    pub is_remedy_tried: bool,
    /// The changes that the model has tried with success. Any one of them will do.
    pub fixes: Vec<Fix>,
    /// The reason that the annotation [`ACCEPT`](super::ACCEPT) gives for living with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
    /// Whether the manifests bring it in. None unless they are laid over a cluster.
    #[serde(rename = "new", skip_serializing_if = "Option::is_none")]
    pub is_new: Option<bool>,
    /// Where the manifests have its workload, or else one of its budgets, or else what one of its fixes changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Those of its workload, or else of its first budget, over those of its namespace. They are for grouping.
    pub labels: BTreeMap<String, String>,
}

/// A change that mends a finding, in a form that a program can apply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// The change in a few words, such as `2 replicas`.
    pub text: String,
    /// What to do.
    pub action: Edit,
    /// To what. None for a flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Subject>,
    /// A path with dots, such as `spec.replicas`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<&'static str>,
    /// Null if the action takes none.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub value: Value,
}

/// The kinds of [`Fix`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Edit {
    /// Give the field the value. A budget's `minAvailable` and `maxUnavailable` take each other's place.
    Set,
    /// Add the value to the list in the field.
    Append,
    /// Delete the object.
    Delete,
    /// Add a node like the object.
    AddNode,
    /// Drain with the flag that is the value.
    Flag,
}

/// Something that the model could not know, and that decides whether some nodes can be drained.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Undecided {
    /// What, and how to find out. Its code is that of a plan's [`Unknown`](crate::plan::Unknown).
    pub reason: Reason,
    /// The workloads that it bears on.
    pub objects: Vec<Subject>,
    /// The nodes, by name. Empty for a cluster that was made up.
    pub nodes: Vec<String>,
}
