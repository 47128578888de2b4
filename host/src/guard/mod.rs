//! The guard: what the host checks whatever a policy says. It tells a dangerous verdict from a safe one by
//! the host's own copy of Kubernetes' rules, which shares no code with any policy.

pub mod admission;
pub mod budgets;
pub mod grace;
pub mod steps;

use std::sync::Arc;

use grace::Terms;

use crate::policy::{Author, DeletionRuling, EvictionRuling, Fault, NodeRuling, PolicyError};
use crate::view::{Budget, Item};
use crate::wit::{Batch, Meta, Node, Request, Workload};
use crate::{Grant, Reason};

/// What the guard makes of an eviction that the policies allow.
pub struct Permit {
    pub terms: Terms,
    /// The owner to scale up first, and its new size.
    pub scale_up: Option<Box<(Workload, u32)>>,
    /// How many seconds the replacement gets, if the pod is to be released first.
    pub release: Option<u32>,
}

/// Checks the rulings that let the pod at this place of the batch go. `budgets` is None if they were not read.
pub fn check_eviction(
    batch: &Batch,
    place: usize,
    budgets: Option<&[Arc<Budget>]>,
    eviction: &EvictionRuling,
    deletion: &DeletionRuling,
) -> Result<Permit, PolicyError> {
    let candidate = &batch.pods[place];
    budgets::check(&batch.request, &candidate.pod, budgets, eviction)?;
    let terms = grace::check(batch, candidate, *deletion.grace, &deletion.grace.by)?;
    let scale_up = eviction
        .preparation
        .as_ref()
        .map(|step| steps::check_preparation(batch, candidate, step))
        .transpose()?;
    let release =
        eviction.release.as_ref().map(|wish| steps::check_release(batch, candidate, wish)).transpose()?;
    Ok(Permit { terms, release, scale_up: scale_up.map(|(owner, size)| Box::new((owner.clone(), size))) })
}

/// Checks the ruling for the subject at this place of a delete, where the batch's pods come first.
pub fn check_deletion(
    batch: &Batch,
    place: usize,
    item: &Item,
    ruling: &DeletionRuling,
) -> Result<Terms, PolicyError> {
    if ruling.refusal.is_some() {
        return Ok(Terms::Plain);
    }
    steps::check_steps(&batch.request, item, &ruling.steps)?;
    batch
        .pods
        .get(place)
        .map_or(Ok(Terms::Plain), |pod| grace::check(batch, pod, *ruling.grace, &ruling.grace.by))
}

/// Checks when a node's turn is to come, since that may be past the user's limit on nodes.
pub fn check_start(request: &Request, node: &Meta, ruling: &NodeRuling) -> Result<(), PolicyError> {
    let Some(start) = &ruling.start_by else { return Ok(()) };
    let action = || format!("starts node {node} out of its turn");
    if request.deadline.is_none() {
        return Err(start.by.fail(Fault::Nonsense(format!("it {} with no deadline to meet", action()))));
    }
    require(request, Grant::BypassBudget, &start.by, action)
}

/// Why the node's machine must not go down beside those that are out: etcd could lose its quorum.
pub fn second_control_plane<'a>(node: &Node, mut out: impl Iterator<Item = &'a Node>) -> Option<Reason> {
    let first = out.find(|other| node.is_control_plane() && other.is_control_plane())?;
    let message = format!("control-plane nodes go one at a time, and {} is out of service", first.meta);
    Some(Reason::new("control-plane", message))
}

fn require(
    request: &Request,
    grant: Grant,
    by: &Author,
    action: impl FnOnce() -> String,
) -> Result<(), PolicyError> {
    if request.allows(&grant) { Ok(()) } else { Err(by.fail(Fault::NotGranted { action: action(), grant })) }
}

#[cfg(test)]
mod tests;
