//! The source for `drain` and `plan`: the nodes that were named, or that a selector matched at the start.

use std::collections::HashSet;
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;

use super::{Cordons, Fleet};
use crate::engine::command::Command;
use crate::engine::cordon::{CordonWriter, Goal, Signature};
use crate::engine::node::{DrainSpec, Life, NodeDrain};
use crate::engine::nodes::{node_names, selected_nodes};
use crate::engine::write::Purpose;
use crate::engine::{Engine, Tick, Work, after};
use crate::event::{Conclusion, Reason};
use crate::policy::JobPolicies;
use crate::view::{Item, Items, Kind, Query, Update};
use crate::{Drain, DryRun, Error, Job, NodeState, Pick, Policies};

/// How long a drain that is done waits for a last list of its selection.
const LAST_LOOK_TIME: Duration = Duration::from_secs(5);

struct Selection {
    fleet: Fleet,
    start: Timestamp,
    /// None until they are known.
    nodes: Option<Vec<NodeDrain>>,
    /// Those of the nodes.
    scopes: HashSet<String>,
    /// When the last node was drained.
    drained: Option<Timestamp>,
    /// Once the job has ended: the nodes still to be uncordoned, by name and UID.
    uncordons: Option<Vec<(String, String, CordonWriter)>>,
}

impl Engine {
    /// `by` names the user in the cordon's mark.
    pub fn drain(job: Drain, policies: &Policies, by: String, start: Timestamp) -> Result<Self, Error> {
        let (policies, deadline) = (JobPolicies::new(policies, Job::Drain(&job), start)?, job.deadline);
        let signature = Signature { command: Command::Drain, by, selector: None };
        let fleet = Fleet::new(DrainSpec { job, policies, signature }, Cordons::Together);
        Ok(Self::new(
            Selection { fleet, start, nodes: None, scopes: HashSet::new(), drained: None, uncordons: None },
            start,
            deadline,
        ))
    }
}

impl Selection {
    /// Warns of nodes that the selector has come to match, since evicted pods may have landed there. They are not
    /// drained, or an autoscaler that answers each drain with a new node would never let the job end. Returns
    /// whether that is done.
    fn name_newcomers(&mut self, tick: &mut Tick<'_>) -> bool {
        let Drain { nodes: Pick::Selector(selector), dry_run: DryRun::None, .. } = &self.fleet.spec.job
        else {
            return true;
        };
        let since = *self.drained.get_or_insert(tick.now);
        let Some(reading) = tick.view.read_since(&selected_nodes(selector), since) else {
            return tick.reached(since + LAST_LOOK_TIME);
        };
        let known: HashSet<_> = self.nodes.iter().flatten().map(NodeDrain::name).collect();
        let selected = reading.into_iter().flat_map(Items::iter).map(Item::meta);
        for node in selected.filter(|node| !known.contains(node.name.as_str())) {
            let message =
                format!("node {node} came to match {selector} during the drain, and was not drained");
            let remedy = "keep the pool from growing, and run the same command again";
            tick.board.warn(&Reason::new("node-joined", message).remedy(remedy));
        }
        true
    }
}

impl Work for Selection {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        tick.board.warn_all(self.fleet.spec.policies.warnings.drain(..));
        let spec = &self.fleet.spec;
        if self.nodes.is_none() {
            let add = |(place, name)| {
                NodeDrain::new(name, spec, Some(self.start), place < spec.job.max_nodes.get())
            };
            self.nodes =
                node_names(tick, &spec.job.nodes)?.map(|all| all.into_iter().enumerate().map(add).collect());
            self.scopes = self.nodes.iter().flatten().map(|node| node.scope.clone()).collect();
        }
        let Some(nodes) = &mut self.nodes else {
            let timed_out = spec.job.timeout.is_some_and(|timeout| tick.reached(after(self.start, timeout)));
            return Ok(timed_out.then_some(Conclusion::TimedOut));
        };
        self.fleet.advance(tick, &mut Vec::from_iter(&mut *nodes), |scope| self.scopes.contains(scope))?;
        let worst =
            nodes.iter().try_fold(Conclusion::Done, |worst, node| Some(worst.max(node.conclusion()?)));
        Ok(worst.filter(|&worst| worst != Conclusion::Done || self.name_newcomers(tick)))
    }

    fn observe(&mut self, _query: &Query, update: &Update) {
        self.fleet.evictor.claims.observe(update);
    }

    fn give_up(&mut self, tick: &mut Tick<'_>) {
        self.nodes.iter_mut().flatten().for_each(|node| node.give_up(tick));
    }

    fn stop(&mut self, tick: &mut Tick<'_>, why: Conclusion) {
        let reason = match why {
            Conclusion::TimedOut => Reason::new("deadline", "the deadline came first"),
            Conclusion::Interrupted => Reason::new("interrupted", "the drain was interrupted"),
            _ => Reason::new("error", "the drain ended in an error"),
        };
        for node in self.nodes.iter_mut().flatten().filter(|node| node.conclusion().is_none()) {
            // An error before the cordon says all there is to say.
            if why != Conclusion::Failed
                || matches!(node.life, Life::Cordoned { .. })
                || node.has_place_in_drain()
            {
                node.end(tick, why, Some(reason.clone()));
            }
        }
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, ended: Timestamp) -> bool {
        let (job, nodes) = (&self.fleet.spec.job, self.nodes.as_deref().unwrap_or_default());
        let uncordons = self.uncordons.get_or_insert_with(|| {
            let is_undone = job.uncordon_on_failure && job.dry_run == DryRun::None;
            let failed = nodes.iter().filter(|node| is_undone && node.conclusion() != Some(Conclusion::Done));
            let writer = || CordonWriter::new(Goal::Uncordon { only: Some(Command::Drain) }, DryRun::None);
            failed
                .filter_map(|node| Some((node.name().to_owned(), node.uid()?.to_owned(), writer())))
                .collect()
        });
        uncordons.retain_mut(|(name, uid, writer)| !uncordon(tick, name, uid, writer, ended));
        let is_undone =
            self.fleet.evictor.undo_all(tick, ended, |scope| nodes.iter().any(|it| it.scope == scope));
        is_undone && uncordons.is_empty()
    }
}

/// Returns whether there is nothing more to do about the node's cordon.
fn uncordon(tick: &mut Tick<'_>, name: &str, uid: &str, writer: &mut CordonWriter, ended: Timestamp) -> bool {
    let cordon = tick.attempts(&Purpose::Cordon.of(uid));
    if cordon.in_flight {
        return false;
    }
    let since = cordon.answered().map_or(ended, |answered| answered.max(ended));
    let query = Query::all(Kind::NODE).named(name).following(false);
    // A node that cannot be read is never done with, so that the user hears of it.
    let Some(Ok(found)) = tick.view.read_since(&query, since) else { return false };
    let node = found.first().and_then(Item::node).filter(|node| node.meta.uid == uid);
    match node.map(|node| writer.poll(tick, &query, node)) {
        Some(Poll::Pending) => return false,
        Some(Poll::Ready(Err(reason))) => tick.board.warn(&reason),
        Some(Poll::Ready(Ok(NodeState::AlreadyUncordoned))) | None => {}
        Some(Poll::Ready(Ok(state))) => tick.report_node(name, state, None),
    }
    true
}
