//! Drains: every node is checked, then every node is cordoned, then a few at a time are emptied under one
//! view of the budgets.

mod conditions;
mod node;
mod on_request;
mod pool;
mod request;
mod roster;
mod survey;
mod tally;

use std::collections::HashSet;
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;
use node::{NodeDrain, Stage};

use super::cordon::{Command, CordonWriter, Goal, Signature};
use super::evictor::Evictor;
use super::nodes::{node_names, selected_nodes};
use super::write::Purpose;
use super::{Engine, Tick, Work, after};
use crate::event::{Conclusion, Reason};
use crate::policy::JobPolicies;
use crate::view::{Item, Items, Kind, Query, Update};
use crate::{Drain, DryRun, Error, Job, NodeState, Pick, Policies};

/// How long a drain that is done waits for a last list of its selection.
const LAST_LOOK_TIME: Duration = Duration::from_secs(5);

struct DrainJob {
    job: Drain,
    signature: Signature,
    start: Timestamp,
    policies: JobPolicies,
    evictor: Evictor,
    /// None until they are known.
    nodes: Option<Vec<NodeDrain>>,
    /// Whether the nodes that are being drained are to end at the next step.
    is_giving_up: bool,
    /// When the last node was drained.
    drained: Option<Timestamp>,
    /// Set once the job has ended.
    tidying: Option<Tidying>,
}

struct Tidying {
    since: Timestamp,
    /// The nodes still to be uncordoned, by name and UID.
    cordons: Vec<(String, String, CordonWriter)>,
}

impl Engine {
    /// `by` names the user in the cordon's mark.
    pub fn drain(job: Drain, policies: &Policies, by: String, start: Timestamp) -> Result<Self, Error> {
        let policies = JobPolicies::new(policies, Job::Drain(&job), start)?;
        let deadline = job.deadline;
        let drain = DrainJob {
            evictor: Evictor::new(&policies, job.dry_run),
            signature: Signature { command: Command::Drain, by, selector: None },
            job,
            start,
            policies,
            nodes: None,
            is_giving_up: false,
            drained: None,
            tidying: None,
        };
        Ok(Self::new(drain, start, deadline))
    }
}

fn at(nodes: &mut [NodeDrain], stage: Stage) -> impl Iterator<Item = &mut NodeDrain> {
    nodes.iter_mut().filter(move |node| node.stage == stage)
}

/// Evicts from nodes that have been looked at, under one view of the budgets. Returns false while it waits
/// for one that has just started.
fn evict_from(tick: &mut Tick<'_>, evictor: &mut Evictor, nodes: Vec<&mut NodeDrain>) -> Result<bool, Error> {
    if nodes.iter().any(|node| node.is_joining(tick)) {
        return Ok(false);
    }
    let entries: Vec<_> = nodes.iter().map(|node| node.entries()).collect();
    let counts: Vec<_> = entries.iter().map(Vec::len).collect();
    let mut progress = evictor.admit(tick, &entries.into_iter().flatten().collect::<Vec<_>>()).into_iter();
    for (node, count) in nodes.into_iter().zip(counts) {
        node.conclude(tick, evictor, progress.by_ref().take(count).collect())?;
    }
    Ok(true)
}

impl DrainJob {
    fn find_nodes(&mut self, tick: &mut Tick<'_>) -> Result<(), Error> {
        let first = self.job.max_nodes.get();
        let begin = |(place, name)| {
            NodeDrain::new(name, &self.job, &self.policies, &self.signature, self.start, place < first)
        };
        self.nodes = node_names(tick, &self.job.nodes)?
            .map(|names| names.into_iter().enumerate().map(begin).collect());
        Ok(())
    }

    /// Takes the nodes as far as they can go. Returns whether that has freed a place for another.
    fn advance(&mut self, tick: &mut Tick<'_>, nodes: &mut [NodeDrain]) -> Result<bool, Error> {
        at(nodes, Stage::Checking).try_for_each(|node| node.check(tick, &self.policies))?;
        if at(nodes, Stage::Checking).next().is_none() {
            at(nodes, Stage::Cordoning).try_for_each(|node| node.cordon(tick))?;
        }
        // Otherwise a replacement could land on a node that is about to be drained.
        if nodes.iter().any(|node| matches!(node.stage, Stage::Checking | Stage::Cordoning)) {
            for node in nodes.iter().filter(|node| !node.is_over()) {
                node.stand_by(tick);
            }
            return Ok(false);
        }
        let places = self.job.max_nodes.get().saturating_sub(at(nodes, Stage::Draining).count());
        for (place, node) in at(nodes, Stage::Queued).enumerate() {
            if place < places || node.start_by.is_some_and(|time| tick.reached(time)) {
                node.start(tick);
            }
        }
        let draining = at(nodes, Stage::Draining).count();
        at(nodes, Stage::Draining).try_for_each(|node| node.look(tick, &self.policies, &self.evictor))?;

        if !evict_from(tick, &mut self.evictor, at(nodes, Stage::Draining).collect())? {
            return Ok(false);
        }
        self.evictor.restore(tick, |mark| {
            nodes.iter().find(|node| node.scope == mark.scope).map(|node| !node.awaits(&mark.pod))
        });
        Ok(at(nodes, Stage::Draining).count() < draining && at(nodes, Stage::Queued).next().is_some())
    }

    fn run(&mut self, tick: &mut Tick<'_>, nodes: &mut [NodeDrain]) -> Result<Option<Conclusion>, Error> {
        if std::mem::take(&mut self.is_giving_up) {
            let reason = Reason::new("stuck", "it would wait for ever");
            for node in at(nodes, Stage::Draining) {
                node.end(tick, Conclusion::Blocked, Some(reason.clone()));
            }
        }
        loop {
            if let Some(timeout) = self.job.timeout {
                for node in nodes.iter_mut() {
                    node.keep_time(tick, timeout);
                }
            }
            let was_queued = at(nodes, Stage::Queued).count();
            let has_room = self.advance(tick, nodes)?;
            // A node that has just started needs its clock set, and one that has just ended its place filled.
            if !has_room && at(nodes, Stage::Queued).count() >= was_queued {
                break;
            }
        }
        let conclusion =
            nodes.iter().try_fold(Conclusion::Done, |worst, node| Some(worst.max(node.conclusion()?)));
        Ok(conclusion
            .filter(|&conclusion| conclusion != Conclusion::Done || self.name_newcomers(tick, nodes)))
    }

    /// Warns of nodes that the selector has come to match, since evicted pods may have landed there. They are not
    /// drained, or an autoscaler that answers each drain with a new node would never let the job end. Returns
    /// whether that is done.
    fn name_newcomers(&mut self, tick: &mut Tick<'_>, nodes: &[NodeDrain]) -> bool {
        let (Pick::Selector(selector), DryRun::None) = (&self.job.nodes, self.job.dry_run) else {
            return true;
        };
        let since = *self.drained.get_or_insert(tick.now);
        let Some(reading) = tick.view.read_since(&selected_nodes(selector), since) else {
            return tick.reached(since + LAST_LOOK_TIME);
        };
        let known: HashSet<_> = nodes.iter().map(|node| &node.name).collect();
        for node in
            reading.into_iter().flat_map(Items::iter).map(Item::meta).filter(|it| !known.contains(&it.name))
        {
            let message =
                format!("node {node} came to match {selector} during the drain, and was not drained");
            let remedy = "keep the pool from growing, and run the same command again";
            tick.board.warn(&Reason::new("node-joined", message).remedy(remedy));
        }
        true
    }

    fn begin_tidying(&self, now: Timestamp) -> Tidying {
        let is_undone = self.job.uncordon_on_failure && self.job.dry_run == DryRun::None;
        let failed = self
            .nodes
            .iter()
            .flatten()
            .filter(|node| is_undone && node.stage != Stage::Ended(Conclusion::Done));
        let release = || CordonWriter::new(Goal::Uncordon { only: Some(Command::Drain) }, DryRun::None);
        let cordons = failed.filter_map(|node| Some((node.name.clone(), node.uid()?.to_owned(), release())));
        Tidying { since: now, cordons: cordons.collect() }
    }
}

impl Work for DrainJob {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        if self.nodes.is_none() {
            self.find_nodes(tick)?;
        }
        let Some(mut nodes) = self.nodes.take() else {
            let timed_out = self.job.timeout.is_some_and(|timeout| tick.reached(after(self.start, timeout)));
            return Ok(timed_out.then_some(Conclusion::TimedOut));
        };
        let result = self.run(tick, &mut nodes);
        self.nodes = Some(nodes);
        result
    }

    fn warnings(&self) -> &[Reason] {
        &self.policies.warnings
    }

    fn observe(&mut self, update: &Update) {
        self.evictor.observe(update);
    }

    fn give_up(&mut self) {
        self.is_giving_up = true;
    }

    fn stop(&mut self, tick: &mut Tick<'_>, why: Conclusion) {
        let reason = match why {
            Conclusion::TimedOut => Reason::new("deadline", "the deadline came first"),
            Conclusion::Interrupted => Reason::new("interrupted", "the drain was interrupted"),
            _ => Reason::new("error", "the drain ended in an error"),
        };
        // An error before the cordon says all there is to say.
        let is_told = |node: &NodeDrain| {
            why != Conclusion::Failed || matches!(node.stage, Stage::Queued | Stage::Draining)
        };
        let unfinished = self.nodes.iter_mut().flatten().filter(|node| !node.is_over() && is_told(node));
        for node in unfinished {
            node.end(tick, why, Some(reason.clone()));
        }
    }

    fn tidy(&mut self, tick: &mut Tick<'_>) -> bool {
        let mut tidying = self.tidying.take().unwrap_or_else(|| self.begin_tidying(tick.now));
        let since = tidying.since;
        tidying.cordons.retain_mut(|(name, uid, release)| !uncordon(tick, name, uid, release, since));
        let is_ours = |scope: &str| self.nodes.iter().flatten().any(|node| node.scope == scope);
        let is_restored = self.evictor.restore_all(tick, since, |mark| is_ours(&mark.scope));
        self.tidying.insert(tidying).cordons.is_empty() && is_restored
    }
}

/// Returns whether there is nothing more to do about the node's cordon.
fn uncordon(
    tick: &mut Tick<'_>,
    name: &str,
    uid: &str,
    release: &mut CordonWriter,
    since: Timestamp,
) -> bool {
    let cordon = tick.attempts(&Purpose::Cordon.of(uid));
    if cordon.in_flight {
        return false;
    }
    let since = cordon.answer.as_ref().map_or(since, |answer| answer.at.max(since));
    let query = Query::all(Kind::NODE).named(name).following(false);
    // A node that cannot be read is never done with, so that the user hears of it.
    let Some(Ok(found)) = tick.view.read_since(&query, since) else { return false };
    let node = found.first().and_then(Item::node).filter(|node| node.meta.uid == uid);
    match node.map(|node| release.poll(tick, &query, node)) {
        Some(Poll::Pending) => return false,
        Some(Poll::Ready(Err(reason))) => tick.board.warn(&reason),
        Some(Poll::Ready(Ok(NodeState::AlreadyUncordoned))) | None => {}
        Some(Poll::Ready(Ok(state))) => tick.report_node(name, state, None),
    }
    true
}
