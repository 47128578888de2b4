//! Cordons and uncordons nodes.

mod goal;
mod writer;

use std::task::Poll;

pub(super) use goal::{Command, Goal, Signature};
use jiff::Timestamp;
pub(super) use writer::CordonWriter;

use super::nodes::{named_node, node_names};
use super::{Engine, Tick, Work};
use crate::event::{Conclusion, NodeState};
use crate::view::{Kind, Query};
use crate::{Cordon, DryRun, Error, Pick, Uncordon};

struct CordonJob {
    pick: Pick,
    goal: Goal,
    dry_run: DryRun,
    /// The nodes that are still to be done. None until they are known.
    nodes: Option<Vec<(Query, CordonWriter)>>,
    conclusion: Conclusion,
}

impl Engine {
    pub fn cordon(job: Cordon, by: String, start: Timestamp) -> Result<Self, Error> {
        let goal = Goal::Cordon(Signature { command: Command::Cordon, by, selector: None });
        Ok(Self::new(CordonJob::new(job.nodes, goal, job.dry_run)?, start, None))
    }

    pub fn uncordon(job: Uncordon, start: Timestamp) -> Result<Self, Error> {
        let goal = Goal::Uncordon { only: job.if_ours.then_some(Command::Drain) };
        Ok(Self::new(CordonJob::new(job.nodes, goal, job.dry_run)?, start, None))
    }
}

impl CordonJob {
    fn new(pick: Pick, goal: Goal, dry_run: DryRun) -> Result<Self, Error> {
        pick.check()?;
        Ok(Self { pick, goal, dry_run, nodes: None, conclusion: Conclusion::Done })
    }
}

impl Work for CordonJob {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        if self.nodes.is_none() {
            let start = |name: String| {
                (
                    Query::all(Kind::NODE).named(&name).following(false),
                    CordonWriter::new(self.goal.clone(), self.dry_run),
                )
            };
            self.nodes = node_names(tick, &self.pick)?.map(|names| names.into_iter().map(start).collect());
        }
        let Some(pending) = &mut self.nodes else { return Ok(None) };
        if matches!(self.pick, Pick::Selector(_)) {
            // A pool may shrink between its list and its cordons.
            pending.retain(|(query, _)| !matches!(named_node(tick, query), Err(Error::NotFound(_))));
        }
        // A mistyped name is found before any node is changed.
        let nodes =
            pending.iter().map(|(query, _)| named_node(tick, query)).collect::<Result<Vec<_>, _>>()?;
        let Some(nodes) = nodes.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };

        let mut nodes = nodes.into_iter();
        pending.retain_mut(|(query, writer)| {
            let Some(node) = nodes.next() else { return true };
            match writer.poll(tick, query, node) {
                Poll::Pending => return true,
                Poll::Ready(Ok(state)) => tick.report_node(&node.meta.name, state, None),
                Poll::Ready(Err(reason)) => {
                    self.conclusion = Conclusion::Failed;
                    tick.report_node(&node.meta.name, NodeState::Failed, Some(reason));
                }
            }
            false
        });
        Ok(pending.is_empty().then_some(self.conclusion))
    }
}
