//! No pod gets less grace than it should without the user's grant.

use super::require;
use crate::Grant;
use crate::policy::{Author, PolicyError};
use crate::wit::{Batch, Candidate, Lookup, Operation};

/// On what terms a pod may get the grace that a policy chose.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terms {
    /// None.
    #[default]
    Plain,
    /// The pod must not have changed: it could be scheduled and start running meanwhile.
    Unchanged,
    /// A live read must show that this node is gone or out of service.
    NodeLost(String),
    /// The user has accepted that it may still be running afterwards.
    Forced,
}

/// Checks the grace that `by` gives a pod of the batch. None means the pod's own.
pub fn check(
    batch: &Batch,
    candidate: &Candidate,
    grace: Option<u32>,
    by: &Author,
) -> Result<Terms, PolicyError> {
    let (request, pod) = (&batch.request, &candidate.pod);
    let given = grace.unwrap_or(pod.grace_seconds);
    let due = request.options.grace_seconds.unwrap_or(pod.grace_seconds);
    let is_unremarkable = given >= due && (given > 0 || pod.grace_seconds == 0);
    let looks_lost = match candidate.node {
        Lookup::Present(place) => batch.facts.nodes[place as usize].is_out_of_service(),
        Lookup::Absent => true,
        Lookup::Unreadable(_) | Lookup::NotAsked => false,
    };
    // A sweep removes such a pod because its node is lost, so that must be true whatever its grace.
    let rests_on_lost_node = request.operation == Operation::Sweep && looks_lost;
    let is_harmless = is_unremarkable || pod.is_mirror() || (grace.is_none() && pod.is_terminating());
    if pod.is_finished() || (is_harmless && !rests_on_lost_node) {
        return Ok(Terms::Plain);
    }
    let Some(node) = &pod.node_name else {
        return Ok(if pod.is_terminating() { Terms::Plain } else { Terms::Unchanged });
    };
    if looks_lost {
        Ok(Terms::NodeLost(node.clone()))
    } else if given == 0 && pod.grace_seconds > 0 {
        require(request, Grant::ForceDelete, by, || format!("removes pod {} with no grace", pod.meta))?;
        Ok(Terms::Forced)
    } else {
        let action = || format!("gives pod {} {given} s of grace in place of {due} s", pod.meta);
        require(request, Grant::ShortenGrace, by, action).map(|()| Terms::Plain)
    }
}
