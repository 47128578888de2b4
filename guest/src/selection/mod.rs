//! Which node goes next, and which nodes need a drain? `roll` and `serve` ask; `drain` does not.
//!
//! ```
//! use bailiff_guest::selection::{Decision, NodeCandidate, Stage, Verdict};
//! use bailiff_guest::testing::{FleetScene, node};
//! use bailiff_guest::{Policy, Reason, Selection};
//!
//! #[derive(serde::Deserialize)]
//! struct Pinned {}
//!
//! impl Policy for Pinned {
//!     const NAME: &str = "pinned";
//! }
//!
//! impl Selection for Pinned {
//!     fn pick(&self, node: NodeCandidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
//!         node.meta.label("pinned")?;
//!         Some(Verdict::wait(Reason::new("pinned", format!("{node} is pinned"))))
//!     }
//! }
//!
//! bailiff_guest::export!(Pinned: Selection);
//!
//! let scene = FleetScene::roll().node(node("a").label("pinned", "true").at_stage(Stage::Waiting));
//! assert_eq!(scene.pick(&Pinned {})["a"].decision, Decision::Wait);
//! ```

mod asks;
mod fleet;

pub use self::asks::{MaxNodes, WhenCleared};
pub use self::fleet::{Fleet, NodeCandidate};
pub use crate::bindings::selection::exports::bailiff::policy::selection::{
    Ask, Claim, Condition, Decision, DrainRequest, Exclusive, Extent, Share, Stage, Usage, Verdict,
};
use crate::{Policy, Reason, verdict};

/// A policy that says which nodes go next.
pub trait Selection: Policy {
    /// Decides for one node, at whatever [`Stage`] it is: a node that is out of service holds only what its
    /// verdict claims in this call. `base` is the base policy's verdict, or `None` when this policy is the base
    /// or the base lacks this interface. Return `None` to abstain.
    fn pick(&self, node: NodeCandidate<'_>, base: Option<&Verdict>) -> Option<Verdict>;
}

#[doc(hidden)]
pub fn pick_fleet(policy: &impl Selection, fleet: &Fleet, base: &[Verdict]) -> Vec<Verdict> {
    verdict::for_each(fleet.nodes(), |node| &node.meta.uid, base, |node, base| policy.pick(*node, base))
}

verdict::shared_methods!(Verdict, until);

impl Verdict {
    /// A waiting node starts once it has a place and all its claims fit.
    pub fn start(reason: Reason) -> Self {
        Self::new(Decision::Start, reason)
    }

    /// A waiting node does not start now, and stays in service.
    pub fn wait(reason: Reason) -> Self {
        Self::new(Decision::Wait, reason)
    }

    /// Asks `serve` to drain the node, and lets it start. Needs [`Needs::idle_nodes`](crate::Needs::idle_nodes).
    pub fn drain(ask: Ask) -> Self {
        Self::start(ask.reason.clone()).asking(ask)
    }

    fn new(decision: Decision, reason: Reason) -> Self {
        Self {
            uid: String::new(),
            decision,
            reason,
            overrides_base: false,
            until: None,
            rank: None,
            claims: Vec::new(),
            ask: None,
            other: Vec::new(),
        }
    }

    /// Adds something that the node uses up while it is out of service.
    #[must_use]
    pub fn claiming(mut self, claim: Claim) -> Self {
        self.claims.push(claim);
        self
    }

    /// Lower ranks start first.
    #[must_use]
    pub fn ranked(self, rank: i32) -> Self {
        Self { rank: Some(rank), ..self }
    }

    /// Also asks `serve` to drain the node. Needs [`Needs::idle_nodes`](crate::Needs::idle_nodes).
    #[must_use]
    pub fn asking(self, ask: Ask) -> Self {
        Self { ask: Some(ask), ..self }
    }
}

impl Claim {
    /// One of `capacity` units of a key.
    pub fn units(key: impl Into<String>, capacity: u32, when_full: Reason) -> Self {
        Self { usage: Usage::Units(Share { key: key.into(), capacity }), when_full }
    }

    /// A key that only nodes with the same value may hold together.
    pub fn exclusive(key: impl Into<String>, value: impl Into<String>, when_full: Reason) -> Self {
        Self { usage: Usage::Exclusive(Exclusive { key: key.into(), value: value.into() }), when_full }
    }
}

impl Stage {
    /// Whether the job has taken the node out of service, or may have.
    pub fn is_out(&self) -> bool {
        !matches!(self, Self::Aside | Self::Idle | Self::Waiting | Self::Uncordoned)
    }
}
