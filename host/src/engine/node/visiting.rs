//! What a source does with a node that has a visit.

use std::sync::Arc;

use jiff::Timestamp;

use super::followed::Followed;
use super::maintenance::{Acting, Recovering, Settling};
use super::{DrainSpec, Life, NodeDrain, Turn, Visit};
use crate::engine::Tick;
use crate::view::Node;
use crate::view::marks::RollStep;
use crate::{NodeState, Reason};

impl NodeDrain {
    /// A node that goes on from the step in its visit's mark. `node` is None for one that has been deleted.
    pub fn visiting(
        name: String,
        node: Option<Arc<Node>>,
        spec: &DrainSpec,
        visit: Visit,
        now: Timestamp,
    ) -> Self {
        let mut drain = Self::new(name, spec, None, true);
        drain.followed.is_deleted = node.is_none();
        drain.followed.node = node;
        drain.life = match visit.mark.step {
            RollStep::Waiting | RollStep::Draining => Life::Queued,
            RollStep::Acting => Life::Acting(Acting::resumed(now).into()),
            RollStep::Recovering => Life::Recovering(Recovering::resumed(&visit, now).into()),
            RollStep::Settling => Life::Settling(Settling::new(&visit, now).into()),
        };
        Self { visit: Some(visit.into()), ..drain }
    }

    /// Whether it has failed in an earlier run, and does nothing until it is given another turn.
    pub fn wants_turn(&self) -> bool {
        matches!(self.life, Life::Queued | Life::Acting(_))
            && self.visit.as_ref().is_some_and(|visit| visit.turn == Turn::Wanted)
    }

    /// Whether its action has had its proof.
    pub fn is_proven(&self) -> bool {
        self.visit.as_ref().is_some_and(|visit| visit.is_proven)
    }

    /// Whether it has been deleted, and waits for a new node to take its place.
    pub fn is_vacant(&self) -> bool {
        matches!(self.life, Life::Acting(_)) && self.followed.is_deleted
    }

    /// Goes on with the node that has taken its place.
    pub fn replace(&mut self, tick: &mut Tick<'_>, spec: &DrainSpec, node: &Arc<Node>) {
        let (Life::Acting(acting), Some(visit)) = (&self.life, &mut self.visit) else { return };
        let reason = Reason::new("replaced", format!("node {} has taken its place", node.meta));
        tick.report_node(&self.followed.name, NodeState::Replaced, Some(reason));
        self.followed = Followed::new(node.meta.name.clone(), spec, true);
        visit.adopt(&mut self.followed, node);
        self.life = acting.proven(tick, visit);
    }
}
