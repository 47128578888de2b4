//! Takes back what a server has done to a node whose request has ended.

use std::task::Poll;

use jiff::Timestamp;

use super::conditions::ConditionWriter;
use super::pool::{has_waiting_taint, server_mark, shows_as_out};
use crate::DryRun;
use crate::engine::Tick;
use crate::engine::command::Command;
use crate::engine::cordon::{CordonWriter, Goal};
use crate::engine::marking::NodeEdit;
use crate::engine::node::{PodFate, remove_pod};
use crate::view::marks::{DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST, DrainStatus, Phase, Triggered};
use crate::view::{Kind, Node, Query};

pub struct Withdrawal {
    pub name: String,
    conditions: ConditionWriter,
    /// Whether the node was cordoned when that began.
    pub was_cordoned: bool,
    /// Whether it showed a server's cordon or the mark of a maintenance when last seen.
    is_shown_out: bool,
    status: DrainStatus,
}

impl Withdrawal {
    /// `policy` is the one that had asked, if that is known.
    pub fn new(node: &Node, is_completed: bool, policy: Option<&str>) -> Self {
        let was_recovering = node
            .drain_status
            .as_ref()
            .is_some_and(|shown| matches!(shown.phase, Phase::Recovering | Phase::Completed));
        let (phase, message) = match (node.drain_request(), policy) {
            (Some(_), _) => {
                (Phase::CalledOff, "the node is no longer among those that may be drained".to_owned())
            }
            _ if node.server_visit().is_none() && (is_completed || was_recovering) => {
                (Phase::Completed, "the node has had its action, and is back in service".to_owned())
            }
            (None, Some(policy)) => (Phase::CalledOff, format!("policy {policy} no longer asks for it")),
            (None, None) => (Phase::CalledOff, "the annotation was taken off".to_owned()),
        };
        let (name, status) = (node.meta.name.clone(), DrainStatus { phase, message });
        let (was_cordoned, is_shown_out) = (node.unschedulable, shows_as_out(node));
        Self { name, conditions: ConditionWriter::default(), was_cordoned, is_shown_out, status }
    }

    /// Whether it still counts as out of service. While it has the mark of a maintenance, its cordon may yet land.
    pub fn is_out(&self) -> bool {
        self.was_cordoned || self.is_shown_out
    }

    /// Whether its conditions have been sent, and its taint is off.
    pub fn is_said(&self, node: &Node) -> bool {
        self.conditions.has_spoken() && !has_waiting_taint(node)
    }

    /// The conditions go before the cordon. Otherwise a new request could take our own uncordon for someone else's.
    pub fn poll(&mut self, tick: &mut Tick<'_>, node: &Node) {
        self.is_shown_out = shows_as_out(node);
        let home = Query::all(Kind::NODE).named(&node.meta.name).following(false);
        if !drop_terms(tick, &home, node)
            || !self.conditions.show(tick, node, &self.status)
            || !unmark(tick, &home, node, true)
            || server_mark(node).is_none()
        {
            return;
        }
        let mut release = CordonWriter::new(Goal::Uncordon { only: Some(Command::Serve) }, DryRun::None);
        if let Poll::Ready(Err(reason)) = release.poll(tick, &home, node) {
            tick.board.warn(&reason);
        }
    }
}

/// Takes off the priority and the deadline of an annotation that is gone, or the next request would inherit them.
/// Returns whether that is done.
fn drop_terms(tick: &mut Tick<'_>, home: &Query, node: &Node) -> bool {
    let edit = NodeEdit::of(node).annotation(DRAIN_PRIORITY, None).annotation(DRAIN_DEADLINE, None);
    node.meta.annotation(DRAIN_REQUEST).is_some() || edit.try_to_store(tick, home)
}

/// Takes off the taint and what a maintenance has left, and if the request `is_over`, a policy's mark too. Returns
/// whether that is done.
pub fn unmark(tick: &mut Tick<'_>, home: &Query, node: &Node, is_over: bool) -> bool {
    let mut edit = NodeEdit::of(node).waiting(Command::Serve, false);
    if let Some(mark) = node.server_visit() {
        if let Ok(PodFate::Staying(_)) = remove_pod(tick, node, &mark, Timestamp::MIN) {
            return false;
        }
        edit = edit.rolling(None);
    }
    if is_over { edit.mark::<Triggered>(None) } else { edit }.try_to_store(tick, home)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::fleet::requests::testing::{node, rolling};
    use crate::engine::testing::Bench;
    use crate::view::marks::{Mark, Rolling};

    #[test]
    fn a_node_that_is_called_off_before_its_cordon_is_out_until_its_mark_is_off() {
        let mark = rolling(Rolling::ON_REQUEST, "draining", false);
        let marked = node(&json!({(Rolling::KEY): mark}), None, false);
        let mut withdrawal = Withdrawal::new(&marked, false, None);
        assert!(withdrawal.is_out());

        let mut bench = Bench::default();
        withdrawal.poll(&mut bench.at(0), &node(&json!({}), None, false));

        assert!(!withdrawal.is_out());
    }
}
