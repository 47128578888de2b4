//! Leaves nodes in good order: one that has failed, and all of them when the roll ends.

use std::collections::VecDeque;
use std::task::Poll;

use jiff::Timestamp;

use super::course::{Course, Failed};
use super::tenure::Tenure;
use crate::engine::command::Command;
use crate::engine::cordon::{CordonWriter, Goal};
use crate::engine::marking::NodeEdit;
use crate::engine::write::Purpose;
use crate::engine::{MAX_IN_FLIGHT, Tick};
use crate::view::Node;
use crate::view::marks::{Mark, RollStep, Rolling};
use crate::{DryRun, NodeState, Roll};

/// What becomes of the roll as a node is left.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    GoesOn,
    /// Its marks stay, for `status` and for the next run.
    Stops,
    /// It has touched no node, so there is nothing to go on from.
    NeverBegan,
}

/// Returns whether there is nothing more to write.
pub fn leave(
    tick: &mut Tick<'_>,
    job: &Roll,
    tenure: &Tenure,
    node: &Node,
    failed: Option<&Failed>,
    roll: Fate,
) -> bool {
    let Some(mut mark) = tenure.own_mark(node) else { return true };
    let failure = failed.and_then(|failed| failed.cause.as_ref());
    if job.drain.uncordon_on_failure && failed.is_some() && mark.step == RollStep::Draining {
        let mut writer = CordonWriter::new(Goal::Uncordon { only: Some(Command::Roll) }, DryRun::None);
        match writer.poll(tick, &tenure.home, node) {
            Poll::Pending => return false,
            Poll::Ready(Err(reason)) => tick.board.warn(&reason),
            Poll::Ready(Ok(_)) => mark.shields.clear(),
        }
        if failure.is_none() && tick.attempts(&Purpose::Uncordon.of(&node.meta.uid)).may_have_landed() {
            tick.report_node(&node.meta.name, NodeState::Uncordoned, None);
        }
    }
    mark.failure = failure.cloned().or(mark.failure);
    mark.runner.take_if(|_| roll != Fate::GoesOn);
    let mark = (roll != Fate::NeverBegan).then_some(Rolling { challenger: None, ..mark });
    NodeEdit::of(node).rolling(mark.as_ref()).try_to_store(tick, &tenure.home)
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
    /// Returns whether that is done.
    pub fn poll(
        &mut self,
        tick: &mut Tick<'_>,
        job: &Roll,
        tenure: &Tenure,
        course: Option<&Course>,
    ) -> bool {
        tick.view.read(&tenure.home);
        // A mark that is on its way would not show yet.
        self.quiet = self.quiet.or_else(|| tick.log.is_idle_but_for_pods().then_some(tick.now));
        let Some(Ok(nodes)) = self.quiet.and_then(|quiet| tick.view.read_since(&tenure.home, quiet)) else {
            return false;
        };
        let (pending, fate) = self.pending.get_or_insert_with(|| {
            let own: Vec<_> =
                nodes.nodes().filter_map(|node| Some((&**node, tenure.own_mark(node)?))).collect();
            // The rejection of an earlier mark may be why the roll has ended. The taints must still be tried.
            for (node, _) in &own {
                let ticket = Purpose::Mark.of(&node.meta.uid);
                if tick.attempts(&ticket).rejection().is_some() {
                    tick.log.reset(&ticket);
                }
            }
            let has_begun = own.iter().any(|(_, mark)| mark.step > RollStep::Waiting)
                // A node that was deleted has taken its marks with it.
                || course.is_some_and(Course::has_begun)
                || nodes.nodes().any(|node| is_marked(node, tenure));
            let doubted = nodes.nodes().filter(|node| may_yet_be_claimed(tick, tenure, node));
            let names = own.into_iter().map(|(node, _)| node).chain(doubted.map(|node| &**node));
            let names = names.map(|node| node.meta.name.clone());
            (names.collect(), if has_begun { Fate::Stops } else { Fate::NeverBegan })
        });
        let mut place = 0;
        while place < pending.len().min(MAX_IN_FLIGHT) {
            let name = &pending[place];
            let failed = course.and_then(|course| course.failed.get(name));
            let is_done = nodes.node(name).is_none_or(|node| {
                !may_yet_be_claimed(tick, tenure, node) && leave(tick, job, tenure, node, failed, *fate)
            });
            if is_done {
                pending.remove(place);
            } else {
                place += 1;
            }
        }
        pending.is_empty()
    }
}

/// Whether a claim whose answer was lost may still land on it.
fn may_yet_be_claimed(tick: &Tick<'_>, tenure: &Tenure, node: &Node) -> bool {
    let until = tick.attempts(&Purpose::Mark.of(&node.meta.uid)).may_land_on(&node.version);
    tenure.own_mark(node).is_none() && until.is_some_and(|until| !tick.reached(until))
}

/// Whether the node has finished the roll, or another process has marked it for it.
fn is_marked(node: &Node, tenure: &Tenure) -> bool {
    let is_others = |mark: Rolling| mark.name == tenure.blank.name && mark.runner != tenure.blank.runner;
    tenure.blank.is_finished_on(node) || Rolling::on(&node.meta).is_some_and(is_others)
}
