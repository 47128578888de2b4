//! Which nodes belong to a roll, and what earlier runs have marked on them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::view::marks::{Mark, Rolled, Rolling};
use crate::view::{Items, Node, Selector};
use crate::{Error, Pick, Proof, Roll, wit};

/// The nodes that the user has picked.
pub enum Scope {
    Names(BTreeSet<String>),
    Selector(Selector),
}

impl Scope {
    /// The pick has been checked.
    pub fn new(pick: &Pick) -> Self {
        match pick {
            Pick::Names(names) => Self::Names(names.iter().cloned().collect()),
            Pick::Selector(selector) => Self::Selector(selector.parse().unwrap_or_default()),
        }
    }

    /// What stands for it in the marks. It is short, however many nodes are named.
    pub fn key(&self) -> String {
        match self {
            Self::Names(names) => {
                let sum = Sha256::digest(Vec::from_iter(names.iter().map(String::as_str)).join(","));
                format!("names:{}", hex::encode(&sum[..8]))
            }
            Self::Selector(selector) => selector.to_string(),
        }
    }

    pub fn contains(&self, node: &Node) -> bool {
        match self {
            Self::Names(names) => names.contains(&node.meta.name),
            Self::Selector(selector) => selector.matches(&node.meta),
        }
    }

    /// Whether a node that has joined can stand in for one that was deleted. It seldom has the same name.
    pub fn admits(&self, node: &Node) -> bool {
        matches!(self, Self::Names(_)) || self.contains(node)
    }

    /// Fails for a name that no node has.
    pub fn check(&self, nodes: &Items) -> Result<(), Error> {
        let Self::Names(names) = self else { return Ok(()) };
        let missing = names.iter().find(|name| nodes.node(name).is_none());
        missing.map_or(Ok(()), |name| Err(Error::NotFound(format!("Node {name}"))))
    }
}

impl Rolling {
    /// Whether the node has finished the roll that this mark is of.
    pub(super) fn is_finished_on(&self, node: &Node) -> bool {
        Rolled::find(&node.meta, &self.name).is_some()
    }
}

pub struct Members {
    /// The mark of a node that waits for its turn.
    pub blank: Rolling,
    /// Those that have finished the roll too.
    pub nodes: Vec<Arc<Node>>,
    /// Those that have joined since the roll began, where they are what it is for.
    pub newcomers: Vec<Arc<Node>>,
    /// How many nodes were deleted under an earlier run, and have no replacement yet.
    pub vacancies: usize,
}

impl Members {
    /// `blank` is the mark of a roll that has not been run before.
    pub fn find(job: &Roll, scope: &Scope, nodes: &Items, mut blank: Rolling) -> Result<Self, Error> {
        let replaces = job.maintenance.until == Proof::Replaced;
        if job.name.is_none() {
            let mark_on = |node: &Node| {
                Rolling::on(&node.meta)
                    .filter(|mark| scope.contains(node) || mark.selection == blank.selection)
            };
            let unfinished = nodes
                .nodes()
                .filter_map(|node| mark_on(node))
                .find(|mark| mark.name.starts_with(Rolling::UNNAMED));
            blank.name = unfinished.map_or(blank.name, |mark| mark.name);
        }
        let (name, selection) = (blank.name.clone(), blank.selection.clone());
        let own = |node: &Node| Rolling::on(&node.meta).filter(|mark| mark.name == name);
        // When the roll began and how it picked its nodes, by this one's marks.
        let record = |node: &Node| {
            let finished = || Rolled::find(&node.meta, &name).map(|it| (it.began, it.selection));
            own(node).map(|it| (it.began, it.selection)).or_else(finished)
        };
        let was_picked = |node: &Node| record(node).is_some_and(|(_, picked_by)| picked_by == selection);
        let belongs = |node: &Node| scope.contains(node) || was_picked(node);
        // Only a run with these very names can have had one of them replaced.
        if !(replaces && nodes.nodes().any(|node| was_picked(node))) {
            scope.check(nodes)?;
        }
        let earlier =
            nodes.nodes().filter(|node| belongs(node)).filter_map(|node| Some(record(node)?.0)).min();
        // The server's clock may be ahead of ours.
        let after_all = nodes
            .nodes()
            .filter(|node| scope.admits(node))
            .map(|node| created(node) + Duration::from_secs(1))
            .max();
        blank.began = earlier.unwrap_or(blank.began.max(after_all.unwrap_or_default()));

        let (mut members, mut newcomers) = (Vec::new(), Vec::new());
        for node in nodes.nodes() {
            if replaces && created(node) >= blank.began && record(node).is_none() {
                newcomers.extend(scope.admits(node).then(|| node.clone()));
            } else if belongs(node) {
                members.push(node.clone());
            }
        }
        let size = members.iter().filter_map(|node| own(node)).map(|mark| mark.size as usize).max();
        let vacancies = size.filter(|_| replaces).map_or(0, |size| size.saturating_sub(members.len()));
        blank.size = (members.len() + vacancies) as u32;
        Ok(Self { blank, nodes: members, newcomers, vacancies })
    }
}

fn created(node: &Node) -> Timestamp {
    wit::time(node.meta.created)
}

/// Whether a newcomer can prove that `old` was replaced. That is None for a node that an earlier run saw go.
pub fn can_replace(new: &Node, old: Option<&Node>) -> bool {
    let is_like =
        |old: &Node| old.meta.name == new.meta.name || old.is_control_plane() == new.is_control_plane();
    // One that has been through a roll is some other node's replacement, or none.
    new.ready
        && Rolling::on(&new.meta).is_none()
        && Rolled::on(&new.meta).is_none()
        && old.is_none_or(is_like)
}

#[cfg(test)]
mod tests;
