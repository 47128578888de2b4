//! The writes that bring one node's cordon to a goal.

use std::task::Poll;

use super::Goal;
use crate::DryRun;
use crate::engine::Tick;
use crate::engine::write::{Purpose, Write};
use crate::event::{NodeState, Reason};
use crate::view::{Node, Query};

pub struct CordonWriter {
    goal: Goal,
    dry_run: DryRun,
    /// What the last write that was sent will have done, once it is known to be stored.
    sent: Option<NodeState>,
}

impl CordonWriter {
    pub fn new(goal: Goal, dry_run: DryRun) -> Self {
        Self { goal, dry_run, sent: None }
    }

    pub fn poll(
        &mut self,
        tick: &mut Tick<'_>,
        query: &Query,
        node: &Node,
    ) -> Poll<Result<NodeState, Reason>> {
        let (verb, purpose) = match self.goal {
            Goal::Uncordon { .. } => ("uncordon", Purpose::Uncordon),
            _ => ("cordon", Purpose::Cordon),
        };
        let ticket = purpose.of(&node.meta.uid);
        let (needed, state) = self.goal.plan(node, tick.now);
        let attempts = tick.attempts(&ticket);
        let state_if_stored = self.sent.filter(|_| attempts.may_have_landed()).unwrap_or(state);
        let Some(needed) = needed.filter(|_| self.dry_run != DryRun::Client && !attempts.is_accepted())
        else {
            return Poll::Ready(Ok(state_if_stored));
        };
        if let Some(why) = attempts.rejection() {
            // Draining a node that is cordoned already needs no right to write the mark.
            if state == NodeState::AlreadyCordoned && needed.exclude_from_load_balancers.is_none() {
                return Poll::Ready(Ok(state));
            }
            let message = format!("cannot {verb} node {}: {}", node.meta, why.message);
            return Poll::Ready(Err(Reason { code: "cordon-failed".to_owned(), message, ..why.clone() }));
        }
        if tick.try_send(Write::Cordon(needed), &node.version, query) {
            self.sent = Some(state);
        }
        Poll::Pending
    }
}
