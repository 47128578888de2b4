//! Leaves nodes in good order: one that has failed, and all of them when the roll ends.

use std::collections::VecDeque;
use std::task::Poll;

use jiff::Timestamp;

use super::tenure::Tenure;
use crate::engine::command::Command;
use crate::engine::cordon::{CordonWriter, Goal};
use crate::engine::marking::NodeEdit;
use crate::engine::write::Purpose;
use crate::engine::{MAX_IN_FLIGHT, Tick};
use crate::view::marks::{Cause, Mark, RollStep, Rolled, Rolling};
use crate::view::{Node, Query};
use crate::{DryRun, NodeState};

/// How a node is left.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub failure: Option<&'a Cause>,
    /// Whether it goes back into service if its action has not begun.
    pub uncordons: bool,
    pub roll: Fate,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    GoesOn,
    /// Its marks stay, for `status` and for the next run.
    Stops,
    /// It has touched no node, so there is nothing to go on from.
    NeverBegan,
}

/// Returns whether there is nothing more to write.
pub fn leave(tick: &mut Tick<'_>, tenure: &Tenure, home: &Query, node: &Node, terms: Terms<'_>) -> bool {
    let Some(mut mark) = tenure.own_mark(node) else { return true };
    if terms.uncordons && mark.step == RollStep::Draining {
        let mut writer = CordonWriter::new(Goal::Uncordon { only: Some(Command::Roll) }, DryRun::None);
        match writer.poll(tick, home, node) {
            Poll::Pending => return false,
            Poll::Ready(Err(reason)) => tick.board.warn(&reason),
            Poll::Ready(Ok(_)) => mark.shields.clear(),
        }
        if terms.failure.is_none() && tick.attempts(&Purpose::Uncordon.of(&node.meta.uid)).may_have_landed() {
            tick.report_node(&node.meta.name, NodeState::Uncordoned, None);
        }
    }
    mark.failure = terms.failure.cloned().or(mark.failure);
    mark.runner.take_if(|_| terms.roll != Fate::GoesOn);
    let mark = (terms.roll != Fate::NeverBegan).then_some(Rolling { challenger: None, ..mark });
    NodeEdit::of(node).rolling(mark.as_ref()).try_to_store(tick, home)
}

/// Takes this process's name and taint off every node.
#[derive(Default)]
pub struct Release {
    /// When the last of the job's writes had been answered.
    quiet: Option<Timestamp>,
    /// The names of the nodes that are still to be done, and what becomes of their marks.
    pending: Option<(VecDeque<String>, Fate)>,
}

impl Release {
    /// Returns whether that is done. `has_acted` tells of nodes that were deleted with their marks.
    pub fn poll<'a>(
        &mut self,
        tick: &mut Tick<'_>,
        tenure: &Tenure,
        home: &Query,
        has_acted: bool,
        terms: impl Fn(&str, Fate) -> Terms<'a>,
    ) -> bool {
        tick.view.read(home);
        // A mark that is on its way would not show yet.
        self.quiet = self.quiet.or(tick.log.is_idle_but_for_pods().then_some(tick.now));
        let Some(Ok(nodes)) = self.quiet.and_then(|quiet| tick.view.read_since(home, quiet)) else {
            return false;
        };
        let (pending, fate) = self.pending.get_or_insert_with(|| {
            let own: Vec<_> = nodes.nodes().filter_map(|node| Some((node, tenure.own_mark(node)?))).collect();
            // The rejection of an earlier mark may be why the roll has ended. The taints must still be tried.
            for (node, _) in &own {
                let ticket = Purpose::Mark.of(&node.meta.uid);
                if tick.attempts(&ticket).rejection().is_some() {
                    tick.log.reset(&ticket);
                }
            }
            let has_begun = own.iter().any(|(_, mark)| mark.step > RollStep::Waiting)
                || has_acted
                || nodes.nodes().any(|node| is_marked(node, tenure));
            let names = own.into_iter().map(|(node, _)| node.meta.name.clone());
            (names.collect(), if has_begun { Fate::Stops } else { Fate::NeverBegan })
        });
        let mut place = 0;
        while place < pending.len().min(MAX_IN_FLIGHT) {
            let name = &pending[place];
            if nodes.node(name).is_none_or(|node| leave(tick, tenure, home, node, terms(name, *fate))) {
                pending.remove(place);
            } else {
                place += 1;
            }
        }
        pending.is_empty()
    }
}

/// Whether the node has finished the roll, or another process has marked it for it.
fn is_marked(node: &Node, tenure: &Tenure) -> bool {
    let name = &tenure.blank.name;
    let is_others = |mark: Rolling| mark.name == *name && mark.runner != tenure.blank.runner;
    Rolled::find(&node.meta, name).is_some() || Rolling::on(&node.meta).is_some_and(is_others)
}
