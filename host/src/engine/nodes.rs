//! Finds the nodes that a job is about.

use std::sync::Arc;

use super::Tick;
use crate::view::{Item, Kind, Node, Query};
use crate::{Error, Pick, Reason};

pub fn selected_nodes(selector: &str) -> Query {
    Query::all(Kind::NODE).labelled(Some(selector.to_owned())).following(false)
}

/// The names that a pick stands for, without repeats. None while they are being read.
pub fn node_names(tick: &mut Tick<'_>, pick: &Pick) -> Result<Option<Vec<String>>, Error> {
    match pick {
        Pick::Names(names) => {
            let first_mentions =
                names.iter().enumerate().filter(|(place, name)| !names[..*place].contains(name));
            Ok(Some(first_mentions.map(|(_, name)| name.clone()).collect()))
        }
        Pick::Selector(selector) => {
            let Some(nodes) = tick.require(&selected_nodes(selector))? else { return Ok(None) };
            if nodes.first().is_none() {
                tick.board.warn(&Reason::new("nothing-selected", format!("no node matches {selector}")));
            }
            Ok(Some(nodes.iter().map(|node| node.meta().name.clone()).collect()))
        }
    }
}

/// The node that a query names. None while it is being read.
pub fn named_node<'a>(tick: &Tick<'a>, query: &Query) -> Result<Option<&'a Arc<Node>>, Error> {
    let found = tick.require(query)?.map(|found| found.first().and_then(Item::node));
    found.map(|node| node.ok_or_else(|| Error::NotFound(query.to_string()))).transpose()
}
