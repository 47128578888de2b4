//! The host's tables and indexes, as references that a policy can follow.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use crate::bindings::types as wire;
use crate::memo::Memos;
use crate::objects::{Budget, Meta, Node, Object, Pod, Timestamp, VolumeClaim, value};
use crate::{History, Options, Request};

/// The keys of a candidate's `other` facts.
pub(crate) const DRAIN_STARTED: &str = "drain-started";
pub(crate) const FORMER_CONTROLLER: &str = "former-controller";

/// The result of looking one thing up. Unreadable never means absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup<'a, T> {
    /// It exists.
    Present(T),
    /// It is known not to exist.
    Absent,
    /// It may exist, but could not be read or was not asked for in [`needs`](crate::Policy::needs).
    Unreadable(&'a str),
}

impl<'a, T> Lookup<'a, T> {
    /// The thing, for rules that treat absent and unreadable alike.
    pub fn present(self) -> Option<T> {
        match self {
            Self::Present(found) => Some(found),
            Self::Absent | Self::Unreadable(_) => None,
        }
    }

    fn follow(lookup: &'a wire::Lookup, entry: impl FnOnce(usize) -> T) -> Self {
        match lookup {
            wire::Lookup::Present(index) => Self::Present(entry(*index as usize)),
            wire::Lookup::Absent => Self::Absent,
            wire::Lookup::Unreadable(why) => Self::Unreadable(why),
            wire::Lookup::NotAsked => Self::Unreadable("the policy did not ask for it in its needs"),
        }
    }
}

/// Everything that one call decides about. In a drain, the pods of one node.
#[derive(Debug)]
pub struct Batch {
    wire: wire::Batch,
    /// Counted once, so that a rule about a pod's siblings keeps the call linear.
    tally: OnceCell<BTreeMap<String, u32>>,
    memos: Memos,
}

impl Batch {
    #[doc(hidden)]
    pub fn new(wire: wire::Batch) -> Self {
        Self { wire, tally: OnceCell::new(), memos: Memos::default() }
    }

    /// The job.
    pub fn request(&self) -> &Request {
        &self.wire.request
    }

    /// The time of the call.
    pub fn now(&self) -> Timestamp {
        self.wire.now
    }

    /// The pods, sorted by namespace and name.
    pub fn pods(&self) -> impl ExactSizeIterator<Item = Candidate<'_>> {
        self.wire.pods.iter().map(|wire| Candidate { batch: self, wire })
    }

    /// How many of the batch's pods that are neither finished nor terminating belong to this controller
    /// or budget.
    pub fn running_pods_of(&self, controller_or_budget: &Meta) -> u32 {
        let tally = self.tally.get_or_init(|| {
            let mut tally = BTreeMap::new();
            for pod in self.pods().filter(|pod| pod.is_active()) {
                let budgets = pod.budgets().unwrap_or_default().into_iter().map(|budget| &budget.meta.uid);
                for uid in budgets.chain(pod.meta.controller.as_ref().map(|controller| &controller.uid)) {
                    *tally.entry(uid.clone()).or_default() += 1;
                }
            }
            tally
        });
        tally.get(&controller_or_budget.uid).copied().unwrap_or(0)
    }

    /// Computes a value once for each key and type, so that work which many pods share keeps the call
    /// linear.
    pub fn once<T: 'static>(&self, key: &str, compute: impl FnOnce() -> T) -> Rc<T> {
        self.memos.once(key, compute)
    }

    /// The objects of a kind named in [`Needs::kind`](crate::Needs::kind), or why they could not be read.
    pub fn listing(&self, api_version: &str, kind: &str) -> Result<&[Object], &str> {
        let mut listings = self.wire.facts.listings.iter();
        match listings.find(|listing| listing.api_version == api_version && listing.kind == kind) {
            Some(listing) => listing.objects.as_deref().map_err(String::as_str),
            None => Err("the policy did not ask for this kind in its needs"),
        }
    }

    fn node<'a>(&'a self, lookup: &'a wire::Lookup) -> Lookup<'a, &'a Node> {
        Lookup::follow(lookup, |index| &self.wire.facts.nodes[index])
    }

    fn workload<'a>(&'a self, lookup: &'a wire::Lookup) -> Lookup<'a, Workload<'a>> {
        Lookup::follow(lookup, |index| Workload { batch: self, wire: &self.wire.facts.workloads[index] })
    }

    fn peers<'a>(&'a self, lookup: &'a wire::Lookup) -> Lookup<'a, impl Iterator<Item = Peer<'a>> + Clone> {
        Lookup::follow(lookup, |index| {
            self.wire.facts.peer_groups[index].iter().map(|wire| Peer { batch: self, wire })
        })
    }
}

/// A pod to decide about. It dereferences to the [`Pod`], and displays as `pod NAMESPACE/NAME`.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    batch: &'a Batch,
    wire: &'a wire::Candidate,
}

impl<'a> Candidate<'a> {
    /// The batch that it came in.
    pub fn batch(self) -> &'a Batch {
        self.batch
    }

    /// The job.
    pub fn request(self) -> &'a Request {
        self.batch.request()
    }

    /// The user's flags.
    pub fn options(self) -> &'a Options {
        &self.request().options
    }

    /// The time of the call.
    pub fn now(self) -> Timestamp {
        self.batch.now()
    }

    /// What has happened to it in this run.
    pub fn history(self) -> &'a History {
        &self.wire.history
    }

    /// When its node's turn came. None in the check before the cordon, and outside a drain.
    pub fn drain_started(self) -> Option<Timestamp> {
        value(&self.wire.other, DRAIN_STARTED)?.parse().ok()
    }

    /// The kind of the controller that it has lost since its node's turn came, as by being relabelled.
    pub fn former_controller(self) -> Option<&'a str> {
        value(&self.wire.other, FORMER_CONTROLLER)
    }

    pub(crate) fn other(self) -> &'a [(String, String)] {
        &self.wire.other
    }

    /// Its node. Absent if it is not scheduled, or the node is gone.
    pub fn node(self) -> Lookup<'a, &'a Node> {
        self.batch.node(&self.wire.node)
    }

    /// The budgets that match it, by name, or why they were not read.
    pub fn budgets(self) -> Result<Vec<&'a Budget>, &'a str> {
        let indexes = self.wire.budgets.as_ref().map_err(String::as_str)?;
        Ok(indexes.iter().map(|&index| &self.batch.wire.facts.budgets[index as usize]).collect())
    }

    /// Its controller. Needs [`CONTROLLER`](crate::Lookups::CONTROLLER) or
    /// [`OWNER_CHAIN`](crate::Lookups::OWNER_CHAIN).
    pub fn controller(self) -> Lookup<'a, Workload<'a>> {
        self.batch.workload(&self.wire.controller)
    }

    /// Its controller and those above it, as far as they could be read. Needs
    /// [`OWNER_CHAIN`](crate::Lookups::OWNER_CHAIN).
    pub fn owners(self) -> impl Iterator<Item = Workload<'a>> {
        std::iter::successors(self.controller().present(), |workload| workload.owner().present())
    }

    /// Its namespace. Needs [`NAMESPACE`](crate::Lookups::NAMESPACE).
    pub fn namespace(self) -> Lookup<'a, &'a Meta> {
        Lookup::follow(&self.wire.namespace, |index| &self.batch.wire.facts.namespaces[index])
    }

    /// The claims that it mounts, with their names. Needs [`VOLUMES`](crate::Lookups::VOLUMES).
    pub fn volume_claims(self) -> impl Iterator<Item = (&'a str, Lookup<'a, &'a VolumeClaim>)> {
        let claims = &self.batch.wire.facts.volume_claims;
        let mounted = self.wire.volume_claims.iter();
        mounted.map(|(name, lookup)| (name.as_str(), Lookup::follow(lookup, |index| &claims[index])))
    }

    /// The pods of its workload on any node, itself included. Needs
    /// [`OWNER_PEERS`](crate::Lookups::OWNER_PEERS).
    pub fn owner_peers(self) -> Lookup<'a, impl Iterator<Item = Peer<'a>> + Clone> {
        self.batch.peers(&self.wire.owner_peers)
    }

    /// The pods of its namespace with the same value of this label, itself included. Absent if it lacks
    /// the label. Needs [`Needs::peers_by_label`](crate::Needs::peers_by_label).
    pub fn label_peers(self, key: &str) -> Lookup<'a, impl Iterator<Item = Peer<'a>> + Clone> {
        self.batch.peers(match self.wire.label_peers.iter().find(|(name, _)| name == key) {
            Some((_, lookup)) => lookup,
            None if self.meta.label(key).is_some() => &wire::Lookup::NotAsked,
            None => &wire::Lookup::Absent,
        })
    }
}

impl Deref for Candidate<'_> {
    type Target = Pod;

    fn deref(&self) -> &Pod {
        &self.wire.pod
    }
}

impl fmt::Display for Candidate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pod {}", self.meta)
    }
}

/// An owner of pods. It dereferences to the [`Object`], and displays as `KIND NAMESPACE/NAME`.
#[derive(Clone, Copy, Debug)]
pub struct Workload<'a> {
    batch: &'a Batch,
    wire: &'a wire::Workload,
}

impl<'a> Workload<'a> {
    /// How many pods it should have. None for kinds that have no such number.
    pub fn replicas(self) -> Option<u32> {
        self.wire.replicas
    }

    /// Its size before the host scaled it for a preparation.
    pub fn scaled_from(self) -> Option<u32> {
        self.wire.scaled_from
    }

    /// Its own controller. Needs [`OWNER_CHAIN`](crate::Lookups::OWNER_CHAIN).
    pub fn owner(self) -> Lookup<'a, Self> {
        self.batch.workload(&self.wire.owner)
    }

    /// An autoscaler that sizes it. Needs [`AUTOSCALERS`](crate::Lookups::AUTOSCALERS).
    pub fn autoscaler(self) -> Lookup<'a, &'a Meta> {
        Lookup::follow(&self.wire.autoscaler, |index| &self.batch.wire.facts.autoscalers[index])
    }
}

impl Deref for Workload<'_> {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.wire.object
    }
}

impl fmt::Display for Workload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.wire.object.fmt(f)
    }
}

/// A pod of a peer group. It dereferences to the [`Pod`].
#[derive(Clone, Copy, Debug)]
pub struct Peer<'a> {
    batch: &'a Batch,
    wire: &'a wire::Peer,
}

impl<'a> Peer<'a> {
    /// Its node. Absent if it is not scheduled, or the node is gone.
    pub fn node(self) -> Lookup<'a, &'a Node> {
        self.batch.node(&self.wire.node)
    }
}

impl Deref for Peer<'_> {
    type Target = Pod;

    fn deref(&self) -> &Pod {
        &self.wire.pod
    }
}
