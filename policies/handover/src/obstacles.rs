//! Why a pod is not handed over.

use bailiff_guest::deployment::{HASH_LABEL, HashSelectors, Placement, Quota, Strategy};
use bailiff_guest::objects::Timestamp;
use bailiff_guest::{Candidate, Lookup, Operation, Reason, Workload};

/// The Deployment controller keeps it on a Deployment and on each of its ReplicaSets.
const REVISION: &str = "deployment.kubernetes.io/revision";

pub enum Obstacle {
    /// It is left to an ordinary eviction.
    Declined(Reason),
    /// What would decide cannot be read. Either guess could cost a replica, so the pod stays.
    Unknown(Reason),
}

fn decline(code: &str, deployment: Workload<'_>, why: &str) -> Result<(), Obstacle> {
    Err(Obstacle::Declined(Reason::new(code, format!("{deployment} is not handed over: {why}"))))
}

pub fn known<T>(pod: Candidate<'_>, what: &str, reading: Result<T, &str>) -> Result<T, Obstacle> {
    reading.map_err(|why| {
        let message = format!("the {what} of {pod} cannot be read, and a handover depends on that: {why}");
        let remedy = "check your rights, or leave the pod out with the setting match";
        Obstacle::Unknown(Reason::new("handover-unreadable", message).remedy(remedy))
    })
}

pub fn found<T>(pod: Candidate<'_>, what: &str, lookup: Lookup<'_, T>) -> Result<Option<T>, Obstacle> {
    match lookup {
        Lookup::Unreadable(why) => known(pod, what, Err(why)),
        readable => Ok(readable.present()),
    }
}

/// What the Deployment's other pods show. Its status would not do, since each release disturbs that.
#[derive(Clone, Copy, Default)]
pub struct Siblings {
    /// Released pods that have not begun to go. One whose time has run out may have been forgotten, and must not
    /// hold the others up for ever.
    pub released: u32,
    /// When the time of the first of them runs out.
    pub until: Option<Timestamp>,
    of_another_revision: bool,
}

impl Siblings {
    pub fn of(pod: Candidate<'_>) -> Result<Self, Obstacle> {
        let peers = found(pod, "replicas", pod.owner_peers())?;
        let replica_set = pod.meta.controller.as_ref().map_or("", |controller| controller.uid.as_str());
        let count = || {
            let mut siblings = Self::default();
            for peer in peers.into_iter().flatten().filter(|peer| peer.is_active()) {
                let is_other = peer.is_controlled_by("ReplicaSet")
                    && peer.meta.controller.as_ref().is_some_and(|controller| controller.uid != replica_set);
                let until = peer.released_until();
                if peer.is_released() && until.is_none_or(|until| pod.now() < until) {
                    siblings.released += 1;
                    siblings.until = siblings.until.into_iter().chain(until).min();
                }
                siblings.of_another_revision |= is_other;
            }
            siblings
        };
        Ok(*pod.batch().once(replica_set, count))
    }
}

/// The Deployment must allow an extra pod, and make one like this.
pub fn of_deployment(
    pod: Candidate<'_>,
    deployment: Workload<'_>,
    strategy: &Strategy,
    siblings: &Siblings,
) -> Result<(), Obstacle> {
    if strategy.recreates {
        return decline("recreate", deployment, "its strategy is Recreate, so its pods must not overlap");
    }
    if strategy.max_surge == 0 {
        return decline("no-surge", deployment, "its maxSurge is 0, so it may have no extra pod");
    }
    if strategy.paused {
        return decline("paused", deployment, "it is paused");
    }
    let is_outdated = |replica_set: Workload<'_>| {
        replica_set.meta.annotation(REVISION) != deployment.meta.annotation(REVISION)
    };
    if siblings.of_another_revision || pod.controller().present().is_some_and(is_outdated) {
        return decline("rolling-out", deployment, "it is in the middle of a rollout");
    }
    if !pod.is_ready() {
        let message = format!("{pod} is not handed over: it is not Ready, so its going costs no replica");
        return Err(Obstacle::Declined(Reason::new("not-ready", message)));
    }
    Ok(())
}

/// A released pod must still be served and guarded as before.
pub fn of_selectors(
    pod: Candidate<'_>,
    deployment: Workload<'_>,
    opens_zero_budgets: bool,
) -> Result<(), Obstacle> {
    let budgets = known(pod, "budgets", pod.budgets())?;
    if let Some(budget) = budgets.iter().find(|budget| budget.is_zero() && !opens_zero_budgets) {
        let message = format!("{deployment} is not handed over: budget {} allows no disruption", budget.meta);
        let remedy = "if it only guards against lost replicas, set openZeroBudgets for the policy handover";
        return Err(Obstacle::Declined(Reason::new("zero-budget", message).remedy(remedy)));
    }
    let selectors: HashSelectors = known(pod, "Services and NetworkPolicies", pod.fact())?;
    match selectors.objects.first() {
        Some(object) => decline("selects-hash", deployment, &format!("{object} selects on {HASH_LABEL}")),
        None => Ok(()),
    }
}

/// The replacement must be able to run beside the pod.
pub fn of_replacement(pod: Candidate<'_>, deployment: Workload<'_>, quota: &Quota) -> Result<(), Obstacle> {
    for (name, claim) in pod.volume_claims() {
        if found(pod, "volume claims", claim)?.is_some_and(|claim| claim.is_single_writer()) {
            return decline(
                "single-writer",
                deployment,
                &format!("only one node can mount its claim {name}"),
            );
        }
    }
    if quota.room == Some(0) {
        return decline("no-quota", deployment, &format!("another pod would exceed {}", quota.limit));
    }
    let placement: Placement = known(pod, "placement", pod.fact())?;
    if let Some(key) = placement.needs_own_domain {
        let why =
            format!("its anti-affinity leaves a replacement only the {key} of the pod that it replaces");
        return decline("anti-affinity", deployment, &why);
    }
    let is_drain = pod.request().operation == Operation::Drain;
    if is_drain && (placement.pinned || pod.tolerates_cordon()) {
        return decline(
            "stays-on-node",
            deployment,
            "its pods are pinned to their node, or tolerate the cordon",
        );
    }
    Ok(())
}
