//! Cordons and uncordons nodes.

mod goal;
mod writer;

use std::task::Poll;

pub(super) use goal::{Goal, Signature};
use jiff::Timestamp;
pub(super) use writer::CordonWriter;

use super::command::Command;
use super::nodes::{named_node, node_names};
use super::preparation::{Handovers, Need};
use super::{Engine, Tick, Work};
use crate::event::{Conclusion, NodeState};
use crate::view::marks::{Mark, Released};
use crate::view::{Items, Kind, Query};
use crate::{Cordon, DryRun, Error, Pick, Uncordon};

struct CordonJob {
    pick: Pick,
    goal: Goal,
    dry_run: DryRun,
    /// The nodes that are still to be done. None until they are known.
    nodes: Option<Vec<(Query, CordonWriter)>>,
    conclusion: Conclusion,
    /// The nodes that are open again, and have not been searched for released pods yet.
    opened: Vec<String>,
    handovers: Handovers,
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
        let (nodes, opened, handovers) = Default::default();
        Ok(Self { pick, goal, dry_run, nodes, conclusion: Conclusion::Done, opened, handovers })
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
                Poll::Ready(Ok(state)) => {
                    let is_open = matches!(state, NodeState::Uncordoned | NodeState::AlreadyUncordoned);
                    self.opened
                        .extend((is_open && self.dry_run == DryRun::None).then(|| node.meta.name.clone()));
                    tick.report_node(&node.meta.name, state, None);
                }
                Poll::Ready(Err(reason)) => {
                    self.conclusion = Conclusion::Failed;
                    tick.report_node(&node.meta.name, NodeState::Failed, Some(reason));
                }
            }
            false
        });
        // The right to uncordon is enough for that, so pods that cannot be read are passed over.
        self.opened.retain(|node| {
            let released = Query::all(Kind::POD).on_node(node).labelled(Some(Released::KEY.to_owned()));
            let reading = tick.view.read(&released.following(false));
            self.handovers.adopt(reading.into_iter().flatten().flat_map(Items::pods));
            reading.is_none()
        });
        Ok((pending.is_empty() && self.opened.is_empty()).then_some(self.conclusion))
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, _ended: Timestamp) -> bool {
        self.handovers.undo(tick, &|_, _| Need::Spare)
    }
}
