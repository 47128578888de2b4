//! The fleet: when each node may go on to the next state of its life. A source says which nodes are in play and tells
//! the world how they stand: `selection` for `drain` and `plan`, `roll` for `roll`, `requests` for `serve`. The last
//! two have the `queue` say which node is next.

mod changes;
mod queue;
mod requests;
mod roll;
mod selection;

use std::collections::HashMap;

use super::Tick;
use super::eviction::Evictor;
use super::node::{DrainSpec, Life, NodeDrain};
use super::preparation::Need;
use crate::Error;
use crate::event::{Conclusion, Reason};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cordons {
    /// Every node is checked, then every node is cordoned, and only then is any emptied. Otherwise a replacement
    /// could land on a node that is about to be drained. An error ends them all.
    Together,
    /// The source brings a node into play only once it has a place. An error in its step, a policy's fault too,
    /// ends only it.
    InTurn,
}

struct Fleet {
    spec: DrainSpec,
    cordons: Cordons,
    evictor: Evictor,
}

/// The nodes in play, in the order in which they get places.
type Nodes<'a, 'node> = &'a mut [&'node mut NodeDrain];

impl Fleet {
    fn new(spec: DrainSpec, cordons: Cordons) -> Self {
        Self { evictor: Evictor::new(&spec.policies.request, spec.job.dry_run, true), spec, cordons }
    }

    /// Takes the nodes as far as they can go. `owns` says whether a preparation with this scope is the source's.
    fn advance(
        &mut self,
        tick: &mut Tick<'_>,
        nodes: Nodes<'_, '_>,
        owns: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let ended = |nodes: Nodes<'_, '_>| nodes.iter().filter(|node| node.conclusion().is_some()).count();
        let ended_before = ended(nodes);
        nodes.iter_mut().for_each(|node| node.keep_time(tick, &self.spec));
        match self.cordons {
            Cordons::Together if !self.start_together(tick, nodes)? => return Ok(()),
            Cordons::Together => {}
            Cordons::InTurn => self.step_each(tick, nodes),
        }
        self.evict(tick, nodes)?;
        // A node that has just ended has left a place.
        if ended(nodes) != ended_before {
            tick.again();
        }
        self.evictor.undo_spare(tick, |scope, pod| {
            Need::of(owns(scope), nodes.iter().any(|node| node.scope == scope && node.awaits(pod)))
        });
        Ok(())
    }

    /// Brings nodes as far as Draining, and has each that is draining look at its pods. Returns false while some
    /// hold the others up.
    fn start_together(&self, tick: &mut Tick<'_>, nodes: Nodes<'_, '_>) -> Result<bool, Error> {
        let is_checking = |node: &NodeDrain| matches!(node.life, Life::Checking(_));
        let is_cordoning = |node: &NodeDrain| matches!(node.life, Life::Cordoning { .. });
        self.step(tick, nodes, |_, node| matches!(node.life, Life::Queued))?;
        self.step(tick, nodes, |_, node| is_checking(node))?;
        let may_cordon = !nodes.iter().any(|node| is_checking(node));
        self.step(tick, nodes, |_, node| may_cordon && is_cordoning(node))?;
        if nodes.iter().any(|node| is_checking(node) || is_cordoning(node)) {
            nodes.iter().for_each(|node| node.stand_by(tick));
            return Ok(false);
        }
        let placed = nodes.iter().filter(|node| node.has_place_in_drain()).count();
        let mut places = self.spec.job.max_nodes.get().saturating_sub(placed);
        let mut take_place = || places.checked_sub(1).inspect(|left| places = *left).is_some();
        self.step(tick, nodes, |tick, node| match node.life {
            Life::Cordoned { start_by, .. } => take_place() || start_by.is_some_and(|it| tick.reached(it)),
            _ => false,
        })?;
        self.step(tick, nodes, |_, node| node.has_place_in_drain())?;
        Ok(true)
    }

    fn step(
        &self,
        tick: &mut Tick<'_>,
        nodes: Nodes<'_, '_>,
        mut may_go_on: impl FnMut(&Tick<'_>, &NodeDrain) -> bool,
    ) -> Result<(), Error> {
        for node in nodes {
            if may_go_on(tick, node) {
                node.step(tick, &self.spec, &self.evictor.mode)?;
            }
        }
        Ok(())
    }

    /// Takes each node as far as it can go by itself.
    fn step_each(&self, tick: &mut Tick<'_>, nodes: Nodes<'_, '_>) {
        for node in nodes.iter_mut() {
            let mut result = Ok(true);
            while let Ok(true) = result {
                result = node.step(tick, &self.spec, &self.evictor.mode);
            }
            if let Err(error) = result {
                node.end(tick, Conclusion::Failed, Some(Reason::new("error", error.to_string())));
            }
        }
        share_counts(nodes);
    }

    /// Evicts from all nodes under one view of the budgets, unless one has just started and may have a better claim.
    fn evict(&mut self, tick: &mut Tick<'_>, nodes: Nodes<'_, '_>) -> Result<(), Error> {
        if nodes.iter().any(|node| node.draining().is_some_and(|it| it.is_joining(tick))) {
            return Ok(());
        }
        let entries: Vec<_> = nodes.iter().map(|node| node.entries(&self.spec)).collect();
        let counts: Vec<_> = entries.iter().map(Vec::len).collect();
        let mut progress =
            self.evictor.evict(tick, &entries.into_iter().flatten().collect::<Vec<_>>()).into_iter();
        for (node, count) in nodes.iter_mut().zip(counts) {
            node.conclude(tick, &self.evictor.mode, progress.by_ref().take(count).collect())?;
        }
        Ok(())
    }
}

/// A node that counted a workload's Ready pods while another had displaced some must wait for those too, or the
/// workload could be lost pod by pod.
fn share_counts(nodes: Nodes<'_, '_>) {
    let mut most = HashMap::<String, u32>::new();
    for workload in
        nodes.iter().filter_map(|node| node.visit.as_ref()).flat_map(|visit| &visit.mark.displaced)
    {
        let ready = most.entry(workload.uid.clone()).or_default();
        *ready = workload.ready.max(*ready);
    }
    let draining = nodes.iter_mut().filter(|node| node.draining().is_some());
    for workload in
        draining.filter_map(|node| node.visit.as_mut()).flat_map(|visit| &mut visit.mark.displaced)
    {
        workload.ready = most[&workload.uid];
    }
}
