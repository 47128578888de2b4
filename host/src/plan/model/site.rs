//! A node as the scheduler sees it.

use std::sync::Arc;

use crate::kubernetes::quantity::Resources;
use crate::snapshot::details::Details;
use crate::view::demands::{Demands, Port};
use crate::view::{Node, Pod};

/// A node, and what is taken of it.
#[derive(Clone)]
pub struct Site {
    pub node: Arc<Node>,
    pub ports: Vec<Port>,
    /// None if the node does not say.
    pub allocatable: Option<Resources>,
    /// The lowest of any storage driver.
    pub volume_limit: Option<usize>,
    /// Of the pods that it had at the start: the lowest priority, and whether any may finish.
    pub lowest_priority: i32,
    pub may_get_room: bool,
    requested: Resources,
    pub claims: usize,
}

impl Site {
    /// An empty one.
    pub fn new(node: Arc<Node>, allocatable: Option<Resources>, volume_limit: Option<usize>) -> Self {
        Self {
            node,
            ports: Vec::new(),
            allocatable,
            volume_limit,
            lowest_priority: i32::MAX,
            may_get_room: false,
            requested: Resources::default(),
            claims: 0,
        }
    }

    /// Takes what a pod with this many claims needs.
    pub fn seat(&mut self, demands: &Demands, claims: usize) {
        self.requested.merge(&demands.requests, i64::saturating_add);
        self.ports.extend_from_slice(&demands.ports);
        self.claims += claims;
    }

    pub fn unseat(&mut self, demands: &Demands, claims: usize) {
        self.requested.merge(&demands.requests, i64::saturating_sub);
        self.ports.retain(|port| !demands.ports.contains(port));
        self.claims = self.claims.saturating_sub(claims);
    }

    /// How many `PreferNoSchedule` taints it has that the pod does not tolerate.
    pub fn deterrents(&self, pod: &Pod) -> usize {
        let soft = self.node.taints.iter().filter(|taint| taint.effect == "PreferNoSchedule");
        soft.filter(|taint| !pod.tolerates(&taint.key, &taint.value, &taint.effect)).count()
    }

    pub fn free(&self, resource: &str) -> Option<i64> {
        Some(self.allocatable.as_ref()?.of(resource).saturating_sub(self.requested.of(resource)))
    }

    /// Whether devices, which the model does not count, decide if it has room for this resource.
    pub fn leaves_to_dra(&self, resource: &str, details: &Details) -> bool {
        details.is_served_by_dra(resource) && self.allocatable.as_ref().is_some_and(|it| it.of(resource) == 0)
    }

    /// The default profile's preference for empty nodes, and for even use of processor and memory.
    pub fn score(&self, demands: &Demands) -> f64 {
        let [cpu, memory] = ["cpu", "memory"].map(|name| {
            let all = self.allocatable.as_ref().map_or(0, |allocatable| allocatable.of(name));
            (self.requested.of(name) as f64 + demands.requests.of(name) as f64) / all.max(1) as f64
        });
        100.0 * (2.0 - (cpu + memory) / 2.0 - (cpu - memory).abs() / 2.0)
    }
}
