//! Undoing a preparation leaves a ReplicaSet with too many pods, and it deletes some without asking any budget or
//! policy. It is told beforehand to take those that the preparation brought about.

use std::cmp::Reverse;

use crate::engine::Tick;
use crate::engine::write::{Purpose, Write};
use crate::kubernetes::DELETION_COST;
use crate::view::{Item, Kind, Pod, Query};

/// Where a Deployment's pods are, the released ones too. Policies see their peers by the same query.
pub fn pods_of(deployment: &Item) -> Query {
    let selector = deployment.pod_selector().map(ToString::to_string);
    Query::all(Kind::POD).in_namespace(&deployment.meta().namespace).labelled(selector)
}

/// Whether one of the Deployment's ReplicaSets controls the pod. Another Deployment's pods can have its labels too.
pub fn is_replica_of(pod: &Pod, deployment: &Item) -> bool {
    let name = pod.meta.controller.as_ref().and_then(|set| set.name.rsplit_once('-'));
    pod.is_active() && name.is_some_and(|(name, _hash)| name == deployment.meta().name)
}

fn goes_first(pod: &Pod) -> bool {
    pod.meta.annotation(DELETION_COST).and_then(|cost| cost.parse().ok()) == Some(i32::MIN)
}

/// Gives the lowest deletion cost to all but `kept` of the pods: those of the lowest rank, then the least far along,
/// then the newest. Returns whether that is done, or cannot be.
pub fn name_surplus(
    tick: &mut Tick<'_>,
    home: &Query,
    mut pods: Vec<&Pod>,
    kept: usize,
    rank: impl Fn(&Pod) -> u8,
) -> bool {
    pods.sort_by_key(|pod| {
        let age = Reverse((pod.meta.created, pod.ready_since));
        (rank(pod), !goes_first(pod), pod.node_name.is_some(), pod.is_ready(), age)
    });
    pods.truncate(pods.len().saturating_sub(kept));
    pods.retain(|pod| {
        let attempts = tick.attempts(&Purpose::DeleteFirst.of(&pod.meta.uid));
        !goes_first(pod) && !attempts.is_accepted() && attempts.rejection().is_none()
    });
    for pod in &pods {
        tick.try_send(Write::DeleteFirst(pod.target()), "", home);
    }
    pods.is_empty()
}
