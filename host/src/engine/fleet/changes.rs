//! What has changed among the cluster's nodes, so that a tick need not look at them all.

use std::collections::BTreeSet;

use crate::view::{Item, Query, Update};

/// Follows one query for all nodes.
#[derive(Default)]
pub struct NodeChanges {
    known: BTreeSet<String>,
    changed: BTreeSet<String>,
    /// Those that are cordoned or not Ready, whoever saw to that.
    pub aside: BTreeSet<String>,
}

impl NodeChanges {
    pub fn observe(&mut self, followed: &Query, query: &Query, update: &Update) {
        match update {
            _ if query != followed => {}
            Update::Listed { items: Err(_), .. } => {}
            Update::Listed { items: Ok(items), .. } => {
                self.changed.append(&mut self.known);
                self.aside.clear();
                items.iter().for_each(|item| self.put(item));
            }
            Update::Changed(item) => self.put(item),
            Update::Removed(item) => {
                let name = &item.meta().name;
                self.known.remove(name);
                self.aside.remove(name);
                self.changed.insert(name.clone());
            }
        }
    }

    fn put(&mut self, item: &Item) {
        let name = &item.meta().name;
        self.known.insert(name.clone());
        self.changed.insert(name.clone());
        if item.node().is_some_and(|node| node.unschedulable || !node.ready) {
            self.aside.insert(name.clone());
        } else {
            self.aside.remove(name);
        }
    }

    /// The names of the nodes that have come, changed or gone since this was last called.
    pub fn take(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.changed)
    }
}
