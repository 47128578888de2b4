//! The nodes of one call, as references that a policy can follow.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use super::{Condition, DrainRequest, Extent, Stage};
use crate::Request;
use crate::bindings::selection::exports::bailiff::policy::selection as wire;
use crate::memo::Memos;
use crate::objects::{Budget, Node, Timestamp};

/// Everything that one call of `selection` decides about.
#[derive(Debug)]
pub struct Fleet {
    wire: wire::Fleet,
    memos: Memos,
}

impl Fleet {
    #[doc(hidden)]
    pub fn new(wire: wire::Fleet) -> Self {
        Self { wire, memos: Memos::default() }
    }

    /// The job.
    pub fn request(&self) -> &Request {
        &self.wire.request
    }

    /// The time of the call.
    pub fn now(&self) -> Timestamp {
        self.wire.now
    }

    /// Whether each node gets an action after its drain, so that its machine may go down.
    pub fn acts(&self) -> bool {
        self.wire.acts
    }

    /// How many nodes the job's selection has, shown or not.
    pub fn size(&self) -> u32 {
        self.wire.size
    }

    /// Which of them are shown. An ask is read only when [all](Extent::All) are.
    pub fn extent(&self) -> Extent {
        self.wire.extent
    }

    /// The nodes that are shown, sorted by name.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeCandidate<'_>> {
        self.wire.nodes.iter().map(|wire| NodeCandidate { fleet: self, wire })
    }

    /// Computes a value once for each key and type, so that a rule about the other nodes keeps the call linear.
    pub fn once<T: 'static>(&self, key: &str, compute: impl FnOnce() -> T) -> Rc<T> {
        self.memos.once(key, compute)
    }
}

/// A node to decide about. It dereferences to the [`Node`], and displays as `node NAME`.
#[derive(Clone, Copy, Debug)]
pub struct NodeCandidate<'a> {
    fleet: &'a Fleet,
    wire: &'a wire::Candidate,
}

impl<'a> NodeCandidate<'a> {
    /// The fleet that it came in.
    pub fn fleet(self) -> &'a Fleet {
        self.fleet
    }

    /// The time of the call.
    pub fn now(self) -> Timestamp {
        self.fleet.now()
    }

    /// What the job is doing with it.
    pub fn stage(self) -> &'a Stage {
        &self.wire.stage
    }

    /// Whether it waits for its turn. Only then are its decision and rank read.
    pub fn is_waiting(self) -> bool {
        self.wire.stage == Stage::Waiting
    }

    /// All its conditions but those in which `serve` shows its own progress, sorted by type.
    pub fn conditions(self) -> &'a [Condition] {
        &self.wire.conditions
    }

    /// Its condition of this type, such as `Ready`.
    pub fn condition(self, kind: &str) -> Option<&'a Condition> {
        self.conditions().iter().find(|condition| condition.type_ == kind)
    }

    /// Such as `v1.34.1`. Empty if the node does not say.
    pub fn kubelet_version(self) -> &'a str {
        &self.wire.kubelet_version
    }

    /// The drain that `serve` has been asked for. None in a roll.
    pub fn drain_request(self) -> Option<&'a DrainRequest> {
        self.wire.drain_request.as_ref()
    }

    /// The same, if the policy of this name asked for it. This is all that a policy can remember.
    pub fn request_of(self, policy: &str) -> Option<&'a DrainRequest> {
        self.drain_request().filter(|request| request.policy.as_deref() == Some(policy))
    }

    /// When its request wants it empty.
    pub fn deadline(self) -> Option<Timestamp> {
        self.drain_request()?.deadline
    }

    /// The budgets of its pods, each with how many healthy pods of the node it covers, or why they were not read.
    /// They are read only for the few nodes that are next in line, and for those that are draining.
    pub fn budgets(self) -> Result<Vec<(&'a Budget, u32)>, &'a str> {
        let coverage = self.wire.budgets.as_ref().map_err(String::as_str)?;
        Ok(coverage.iter().map(|each| (&self.fleet.wire.budgets[each.budget as usize], each.pods)).collect())
    }
}

impl Deref for NodeCandidate<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.wire.node
    }
}

impl fmt::Display for NodeCandidate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {}", self.meta)
    }
}
