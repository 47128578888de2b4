//! What a witness saw of nodes, and the questions that it can answer.

use std::collections::HashSet;

use jiff::Timestamp;

use super::history::{History, State};
use crate::object::Object;

/// One state of one node.
#[derive(Clone, Debug)]
pub struct NodeSighting {
    /// When the witness saw it.
    pub time: Timestamp,
    /// The revision of etcd, which orders sightings exactly, those of pods too.
    pub revision: u64,
    /// All of the node.
    pub node: Object,
    /// Whether the node no longer exists.
    pub gone: bool,
}

impl State for NodeSighting {
    fn of(node: &Object) -> Self {
        Self { time: Timestamp::now(), revision: node.revision(), node: node.clone(), gone: false }
    }

    fn removed_at(self, revision: u64) -> Self {
        Self { time: Timestamp::now(), revision, gone: true, ..self }
    }

    fn uid(&self) -> &str {
        self.node.uid()
    }

    fn revision(&self) -> u64 {
        self.revision
    }

    fn is_gone(&self) -> bool {
        self.gone
    }
}

impl History<NodeSighting> {
    /// The most nodes that were ever so at once.
    pub fn most(&self, is_so: impl Fn(&Object) -> bool) -> usize {
        let (mut those, mut most) = (HashSet::new(), 0);
        for seen in self.initial.iter().chain(&self.changes) {
            if !seen.gone && is_so(&seen.node) {
                those.insert(seen.uid());
            } else {
                those.remove(seen.uid());
            }
            most = most.max(those.len());
        }
        most
    }

    /// Each moment at which a node was cordoned, in order.
    pub fn cordons(&self) -> Vec<&NodeSighting> {
        self.turns(|before, after| !before.is_cordoned() && after.is_cordoned())
    }

    /// Each moment at which a node was uncordoned, in order.
    pub fn uncordons(&self) -> Vec<&NodeSighting> {
        self.turns(|before, after| before.is_cordoned() && !after.is_cordoned())
    }

    /// Each moment at which a node showed a new boot ID, in order.
    pub fn boots(&self) -> Vec<&NodeSighting> {
        self.turns(|before, after| before.boot_id() != after.boot_id())
    }

    /// The changes that are wanted, judged by the node before and after each. A node's creation is not one.
    pub fn turns(&self, is_wanted: impl Fn(&Object, &Object) -> bool) -> Vec<&NodeSighting> {
        let is_turn = |after: &NodeSighting| {
            let before = self.at(after.revision - 1).into_iter().find(|seen| seen.uid() == after.uid());
            before.is_some_and(|before| is_wanted(&before.node, &after.node))
        };
        self.changes.iter().filter(|after| is_turn(after)).collect()
    }
}
