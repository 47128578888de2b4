//! What a roll or a server would be doing with each node, by the node's marks.

use std::sync::Arc;

use crate::Job;
use crate::policy::Shown;
use crate::view::Node;
use crate::view::marks::{Mark, Phase, RollStep, Rolled, Rolling};
use crate::wit::selection::Stage;

/// Tells how one job shows nodes to `selection`.
#[derive(Clone, Copy)]
pub struct Stages<'a> {
    pub job: Job<'a>,
    pub shows_idle_nodes: bool,
}

impl Stages<'_> {
    /// None if the job would not show it.
    pub fn show(self, node: &Arc<Node>, is_selected: bool) -> Option<Shown> {
        let (stage, request) = match self.job {
            Job::Roll(job) if is_selected => (in_roll(node, job.name.as_deref()), None),
            Job::OnRequest(_) if is_selected => {
                let request = node.drain_request();
                let stage = request.as_ref().map(|_| on_request(node));
                (stage.or(self.shows_idle_nodes.then_some(Stage::Idle)), request)
            }
            _ => (None, None),
        };
        let stage = stage.or((node.unschedulable || !node.ready).then_some(Stage::Aside))?;
        Some(Shown { node: node.clone(), reads_budgets: has_pods_to_move(&stage), stage, request })
    }
}

pub fn has_pods_to_move(stage: &Stage) -> bool {
    matches!(stage, Stage::Waiting | Stage::Draining)
}

/// None if it has finished the roll.
fn in_roll(node: &Node, name: Option<&str>) -> Option<Stage> {
    let Some(mark) = Rolling::on(&node.meta).filter(|mark| mark.name != Rolling::ON_REQUEST) else {
        let finished = Rolled::on(&node.meta).map(|mark| mark.rolls).unwrap_or_default();
        return finished.iter().all(|roll| Some(roll.name.as_str()) != name).then_some(Stage::Waiting);
    };
    Some(match mark.step {
        _ if mark.failure.is_some() => Stage::Failed,
        RollStep::Waiting => Stage::Waiting,
        RollStep::Draining => Stage::Draining,
        RollStep::Acting => Stage::Acting,
        RollStep::Recovering | RollStep::Settling => Stage::Recovering,
    })
}

fn on_request(node: &Node) -> Stage {
    match node.drain_status.as_ref().map(|status| status.phase) {
        None | Some(Phase::Queued | Phase::CalledOff | Phase::Completed) => Stage::Waiting,
        Some(Phase::Draining) => Stage::Draining,
        Some(Phase::Drained) => Stage::Drained,
        Some(Phase::Acting) => Stage::Acting,
        Some(Phase::Recovering) => Stage::Recovering,
        Some(Phase::Blocked | Phase::Failed | Phase::TimedOut) => Stage::Failed,
        Some(Phase::Uncordoned) => Stage::Uncordoned,
    }
}
