//! What Bailiff's marks say of a cluster: its rolls, cordons and requests, and what earlier runs have left behind.
//!
//! Serialised, an [`Overview`] is the output of `bailiff status -o json`. Its text comes from the cluster: escape it
//! for display.

mod leftovers;
mod requests;
mod rolls;

use std::time::SystemTime;

pub use leftovers::Leftover;
pub use requests::Request;
pub use rolls::{Roll, RollNode, RollState};
use serde::{Serialize, Serializer};

use crate::Reason;
use crate::event::rfc3339;
use crate::guard::steps::SCALABLE;
use crate::view::marks::{ACTION_LABEL, Cordoned, Mark, Released, Scaled};
use crate::view::{Item, Kind, Node, Query};

/// All that Bailiff is doing to a cluster, or has left on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// The unfinished rolls and then the finished ones, each with the latest first.
    pub rolls: Vec<Roll>,
    /// The cordoned nodes that a command has marked, by name.
    pub cordons: Vec<Cordon>,
    /// The drains that `serve` has been asked for, by the node's name.
    pub requests: Vec<Request>,
    /// What stays until someone acts, unless a run is still at work on it.
    pub leftovers: Vec<Leftover>,
    /// What could not be read.
    pub warnings: Vec<Reason>,
}

/// A node that a command has cordoned or drained.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cordon {
    /// The node's name.
    pub node: String,
    /// `drain`, `cordon`, `roll` or `serve`.
    pub command: String,
    /// Who ran it, by their own account.
    pub by: String,
    /// When it marked the node.
    #[serde(serialize_with = "rfc3339")]
    pub since: SystemTime,
    /// Whether the node was cordoned before that, so that the cordon is someone else's.
    pub was_cordoned: bool,
}

impl Overview {
    /// Beside the nodes, only the objects that have one of Bailiff's labels are read.
    pub(crate) fn labelled_objects() -> Vec<Query> {
        let workloads = SCALABLE.map(|kind| (kind, Scaled::KEY));
        let kinds = workloads.into_iter().chain([(Kind::POD, Released::KEY), (Kind::POD, ACTION_LABEL)]);
        kinds.map(|(kind, label)| Query::all(kind).labelled(Some(label.to_owned()))).collect()
    }

    /// `labelled` is what could be read of [`Self::labelled_objects`].
    pub(crate) fn new(nodes: &[Item], labelled: &[Item]) -> Self {
        let mut nodes: Vec<&Node> = nodes.iter().filter_map(Item::node).map(|node| &**node).collect();
        nodes.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
        Self {
            rolls: rolls::of(&nodes),
            cordons: nodes.iter().copied().filter_map(Cordon::on).collect(),
            requests: nodes.iter().copied().filter_map(Request::on).collect(),
            leftovers: leftovers::of(&nodes, labelled),
            warnings: nodes.iter().copied().flat_map(Node::request_mistakes).collect(),
        }
    }
}

impl Cordon {
    fn on(node: &Node) -> Option<Self> {
        let Cordoned { by, at, command, was_cordoned, .. } = node.cordon_mark()?;
        Some(Self { node: node.meta.name.clone(), command, by, since: at.into(), was_cordoned })
    }
}

fn some_rfc3339<S: Serializer>(time: &Option<SystemTime>, to: S) -> Result<S::Ok, S::Error> {
    match time {
        Some(time) => rfc3339(time, to),
        None => to.serialize_none(),
    }
}

#[cfg(test)]
mod tests;
