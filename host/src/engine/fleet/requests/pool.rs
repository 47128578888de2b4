//! The nodes that one server may drain, and so which marks are its own. Others may be serving other pools.

use crate::engine::command::Command;
use crate::view::marks::{Cordoned, Mark, Triggered, WAITING_TAINT};
use crate::view::{Item, Items, Kind, Node, Query, Selector};
use crate::{Error, Pick};

pub struct Pool {
    picks: Vec<(Query, Selector)>,
    /// What the marks of its cordons call it. None for all nodes.
    pub selector: Option<String>,
}

/// The mark of a cordon that some server has made.
pub fn server_mark(node: &Node) -> Option<Cordoned> {
    Cordoned::on(&node.meta).filter(|mark| mark.command == Command::Serve.name())
}

/// Whether it has a server's cordon, or the mark of its maintenance.
pub fn shows_as_out(node: &Node) -> bool {
    (node.unschedulable && server_mark(node).is_some()) || node.server_visit().is_some()
}

pub fn has_waiting_taint(node: &Node) -> bool {
    node.taints.iter().any(|taint| taint.key == WAITING_TAINT && taint.value == Command::Serve.name())
}

impl Pool {
    pub fn new(nodes: &Pick) -> Result<Self, Error> {
        let with_selector = |query: Query| query.selector().map(|selector| (query, selector));
        let picks = Query::all(Kind::NODE).picking(nodes).into_iter().map(with_selector);
        let picks = picks.collect::<Result<_, _>>().map_err(|why| Error::Invalid(why.message))?;
        let selector = match nodes {
            Pick::Names(names) => names.join(" "),
            Pick::Selector(selector) => selector.clone(),
        };
        Ok(Self { picks, selector: Some(selector).filter(|selector| !selector.is_empty()) })
    }

    pub fn contains(&self, node: &Item) -> bool {
        self.picks.iter().any(|(query, selector)| query.covers(selector, node))
    }

    /// Whether the node's cordon was made for another pool.
    pub fn has_foreign_mark(&self, node: &Node) -> bool {
        server_mark(node).is_some_and(|mark| mark.selector.is_some() && mark.selector != self.selector)
    }

    /// Whether a server's cordon on the node is this one's to undo. None if it has none.
    pub fn owns_cordon(&self, node: &Item) -> Option<bool> {
        let mark = server_mark(node.node()?)?;
        Some(self.contains(node) || mark.selector == self.selector)
    }

    /// Whether this server has marked the node for a policy that asked.
    pub fn has_triggered(&self, node: &Node) -> bool {
        Triggered::on(&node.meta).is_some_and(|mark| mark.selector == self.selector)
    }

    /// Whether a preparation with this scope was made by a server, and no other one has a use for it.
    pub fn owns_scope(&self, nodes: &Items, scope: &str) -> bool {
        // A node that was cordoned before its request keeps the mark of that cordon.
        let is_ours = |node: &Item| {
            let is_requested = node.node().is_some_and(|node| node.drain_request().is_some());
            self.owns_cordon(node).unwrap_or(!is_requested || self.contains(node))
        };
        Command::Serve.node_of(scope).is_some_and(|name| nodes.named("", name).is_none_or(is_ours))
    }
}
