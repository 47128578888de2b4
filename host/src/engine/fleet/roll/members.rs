//! Which nodes belong to a roll, and what earlier runs have marked on them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::view::marks::{Mark, Rolled, Rolling};
use crate::view::{Items, Node, Selector};
use crate::{Error, Pick, Proof, Roll, wit};

/// The nodes that the user has picked.
pub enum Scope {
    Names(HashSet<String>),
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
        let missing = names.iter().filter(|name| nodes.node(name).is_none()).min();
        missing.map_or(Ok(()), |name| Err(Error::NotFound(format!("Node {name}"))))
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
        let in_reach =
            || nodes.nodes().filter(|node| if replaces { scope.admits(node) } else { scope.contains(node) });
        if job.name.is_none() {
            let mut marks = in_reach().filter_map(|node| Rolling::on(&node.meta));
            let unfinished = marks.find(|mark| mark.name.starts_with(Rolling::UNNAMED));
            blank.name = unfinished.map_or(blank.name, |mark| mark.name);
        }
        let name = blank.name.clone();
        let own = |node: &Node| Rolling::on(&node.meta).filter(|mark| mark.name == name);
        let began_on = |node: &Node| {
            own(node).map(|it| it.began).or_else(|| Some(Rolled::find(&node.meta, &name)?.began))
        };
        let earlier = in_reach().filter_map(|node| began_on(node)).min();
        if !replaces || earlier.is_none() {
            scope.check(nodes)?;
        }
        // The server's clock may be ahead of ours.
        let after_all = in_reach().map(|node| created(node) + Duration::from_secs(1)).max();
        blank.began = earlier.unwrap_or(blank.began.max(after_all.unwrap_or_default()));

        let (mut members, mut newcomers) = (Vec::new(), Vec::new());
        for node in in_reach() {
            match (replaces && created(node) >= blank.began, began_on(node)) {
                (true, None) => newcomers.push(node.clone()),
                (false, _) if !scope.contains(node) => {}
                _ => members.push(node.clone()),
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
