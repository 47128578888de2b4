//! The fleet: which nodes get a place, and when each may go on to the next state of its life. A source says which
//! nodes are in play and tells the world how they stand: `selection` for `drain` and `plan`, `requests` for `serve`.

mod requests;
mod selection;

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
    /// A node is left alone until it has a place. An error in its step, a policy's fault too, ends only it.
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
        loop {
            let ended_before = ended(nodes);
            if !self.start(tick, nodes)? {
                return Ok(());
            }
            self.evict(tick, nodes)?;
            let is_waiting =
                |node: &&mut NodeDrain| matches!(node.life, Life::Queued | Life::Cordoned { .. });
            // A node that has just ended has left a place.
            if ended(nodes) == ended_before || !nodes.iter().any(is_waiting) {
                break;
            }
        }
        self.evictor.undo_spare(tick, |scope, pod| {
            Need::of(owns(scope), nodes.iter().any(|node| node.scope == scope && node.awaits(pod)))
        });
        Ok(())
    }

    /// Brings nodes as far as Draining, and has each that is draining look at its pods. Returns false while some
    /// hold the others up.
    fn start(&self, tick: &mut Tick<'_>, nodes: Nodes<'_, '_>) -> Result<bool, Error> {
        let together = self.cordons == Cordons::Together;
        let is_checking = |node: &NodeDrain| matches!(node.life, Life::Checking(_));
        let is_cordoning = |node: &NodeDrain| matches!(node.life, Life::Cordoning { .. });
        let has_place = |node: &NodeDrain| match node.life {
            Life::Queued | Life::Ended(_) => false,
            Life::Checking(_) | Life::Cordoning { .. } | Life::Cordoned { .. } => !together,
            Life::Draining(_) => true,
        };
        nodes.iter_mut().for_each(|node| node.keep_time(tick, &self.spec));
        let mut places =
            self.spec.job.max_nodes.get().saturating_sub(nodes.iter().filter(|it| has_place(it)).count());
        let mut take_place = || places.checked_sub(1).inspect(|left| places = *left).is_some();

        self.step(tick, nodes, |_, node| matches!(node.life, Life::Queued) && (together || take_place()))?;
        self.step(tick, nodes, |_, node| is_checking(node))?;
        let may_cordon = !together || !nodes.iter().any(|node| is_checking(node));
        self.step(tick, nodes, |_, node| may_cordon && is_cordoning(node))?;
        if together && nodes.iter().any(|node| is_checking(node) || is_cordoning(node)) {
            nodes.iter().for_each(|node| node.stand_by(tick));
            return Ok(false);
        }
        self.step(tick, nodes, |tick, node| match node.life {
            Life::Cordoned { start_by, .. } => {
                !together || take_place() || start_by.is_some_and(|it| tick.reached(it))
            }
            _ => false,
        })?;
        self.step(tick, nodes, |_, node| matches!(node.life, Life::Draining(_)))?;
        Ok(true)
    }

    fn step(
        &self,
        tick: &mut Tick<'_>,
        nodes: Nodes<'_, '_>,
        mut may_go_on: impl FnMut(&Tick<'_>, &NodeDrain) -> bool,
    ) -> Result<(), Error> {
        for node in nodes {
            if !may_go_on(tick, node) {
                continue;
            }
            match node.step(tick, &self.spec, &self.evictor.mode) {
                Err(error) if self.cordons == Cordons::InTurn => {
                    node.end(tick, Conclusion::Failed, Some(Reason::new("error", error.to_string())));
                }
                result => result?,
            }
        }
        Ok(())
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
