//! Starts the replacement of a Deployment's pod before the pod goes. The host releases the pod, waits for the
//! replacement and, if that fails, gives the pod back. This policy says which pods, and how many at once.

mod obstacles;

use bailiff_guest::deployment::{HASH_LABEL, HashSelectors, Placement, Quota, Strategy};
use bailiff_guest::eviction::{Claim, Verdict};
use bailiff_guest::wording::count;
use bailiff_guest::{
    Candidate, Eviction, Lookup, Lookups, Needs, Operation, Policy, Reason, Request, Route, Scope,
    SettingsError, Workload,
};

use crate::obstacles::{Obstacle, Siblings};

const GRANT: &str = "release";
const NEEDS_GRANT: &str = "needs-grant";

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Handover {
    #[serde(rename = "match")]
    scope: Scope,
    pace: Pace,
    wait_seconds: Option<u32>,
    open_zero_budgets: bool,
}

#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
enum Pace {
    #[default]
    MaxSurge,
    All,
}

impl Policy for Handover {
    const NAME: &str = "handover";
    const SETTINGS_HELP: &str = "\
match: namespaces, namespaceSelector, podSelector, nodeSelector (every pod)
pace: maxSurge to keep within each Deployment's own, or all to release every pod at once (maxSurge)
waitSeconds: how long a replacement gets to become available (the Deployment's progress deadline)
openZeroBudgets: also move pods under maxUnavailable: 0 or minAvailable: 100% (false)";

    fn validate(&self) -> Result<(), SettingsError> {
        match self.wait_seconds {
            Some(0) => Err(SettingsError::at(["waitSeconds"], "it must be at least 1")),
            _ => Ok(()),
        }
    }

    fn needs(&self, request: &Request) -> Needs {
        if !evicts(request) {
            return Needs::default();
        }
        if request.route == Route::Delete {
            return Needs::default().warning("handover-off", "no pod is handed over with --disable-eviction");
        }
        let needs = Needs::from(Lookups::VOLUMES).scope(&self.scope);
        needs.fact::<Strategy>().fact::<HashSelectors>().fact::<Quota>().fact::<Placement>()
    }
}

/// A review only answers for someone else's eviction.
fn evicts(request: &Request) -> bool {
    matches!(request.operation, Operation::Drain | Operation::Evict)
}

impl Eviction for Handover {
    fn judge(&self, pod: Candidate<'_>, base: Option<&Verdict>) -> Option<Verdict> {
        // A pod that goes past its budget has no time to wait for a replacement.
        if base.is_some_and(|base| base.bypass_budget) {
            return None;
        }
        if pod.is_released() {
            return released(pod);
        }
        match self.hand_over(pod) {
            Ok(verdict) => verdict,
            Err(Obstacle::Declined(reason)) => Some(Verdict::allow(reason).warning()),
            Err(Obstacle::Unknown(reason)) => Some(Verdict::hold(reason)),
        }
    }
}

impl Handover {
    /// None for a pod that is none of this policy's business.
    fn hand_over(&self, pod: Candidate<'_>) -> Result<Option<Verdict>, Obstacle> {
        let is_replica = pod.is_controlled_by("ReplicaSet") && pod.meta.label(HASH_LABEL).is_some();
        let is_moved = evicts(pod.request()) && pod.request().route != Route::Delete && pod.is_active();
        if !is_replica || !is_moved || !self.scope.covers(pod).map_err(Obstacle::Unknown)? {
            return Ok(None);
        }
        let Some(deployment) = deployment_of(pod)? else { return Ok(None) };
        let strategy: Strategy = obstacles::known(pod, "strategy", pod.fact())?;
        let siblings = Siblings::of(pod)?;
        // A quota that cannot be read costs at most a handover that fails, and is given back.
        let quota: Quota = pod.fact().unwrap_or_default();
        obstacles::of_deployment(pod, deployment, &strategy, &siblings)?;
        obstacles::of_selectors(pod, deployment, self.open_zero_budgets)?;
        obstacles::of_replacement(pod, deployment, &quota)?;

        if !pod.request().allows(GRANT) {
            let message = format!("{pod} is not handed over, as that has not been granted");
            let reason = Reason::new(NEEDS_GRANT, message).remedy("accept that with --allow release");
            return Ok(Some(Verdict::deny(reason)));
        }
        let reason = Reason::new("handover", format!("{deployment} starts its replacement first"));
        let within_surge =
            (self.pace == Pace::MaxSurge).then(|| surge_turn(deployment, &strategy, &siblings));
        let within_quota = quota.room.map(|room| quota_turn(pod, room));
        let claims = within_surge.into_iter().chain(within_quota).collect();
        let wait_seconds = self.wait_seconds.unwrap_or(strategy.progress_deadline_seconds);
        Ok(Some(Verdict { claims, until: siblings.until, ..Verdict::allow(reason) }.releasing(wait_seconds)))
    }
}

/// Released pods are taken off the capacity, so that another process's count too.
fn surge_turn(deployment: Workload<'_>, strategy: &Strategy, siblings: &Siblings) -> Claim {
    let most = count(strategy.max_surge, "pod");
    let message = format!("{deployment} hands over {most} at a time, which is its maxSurge");
    let full = Reason::new("max-surge", message)
        .remedy("--handover=all lifts that limit; kubectl get pods -A -l bailiff/released shows the others");
    let capacity = strategy.max_surge.saturating_sub(siblings.released);
    Claim::units(format!("handover/{}", deployment.meta.uid), capacity, full)
}

/// A namespace's Deployments share its quota. Were each to get only some of its replacements, none would finish.
fn quota_turn(pod: Candidate<'_>, room: u32) -> Claim {
    let namespace = &pod.meta.namespace;
    let message = format!("other handovers are using the room in the quota of namespace {namespace}");
    Claim::units(format!("handover-quota/{namespace}"), room, Reason::new("quota-in-use", message))
}

/// The host sees a released pod through. It is charged to its quota until it is gone, and never waits for that.
fn released(pod: Candidate<'_>) -> Option<Verdict> {
    pod.fact::<Quota>().ok()?.room?;
    let reason = Reason::new("handover", "it has been released");
    Some(Verdict::allow(reason).claiming(quota_turn(pod, u32::MAX)))
}

/// None too for one that is being deleted, and so replaces nothing.
fn deployment_of(pod: Candidate<'_>) -> Result<Option<Workload<'_>>, Obstacle> {
    let owner = match pod.controller() {
        Lookup::Present(replica_set) => replica_set.owner(),
        other => other,
    };
    obstacles::found(pod, "owner", owner)?;
    Ok(pod.deployment().filter(|_| pod.owners().all(|owner| !owner.meta.is_terminating())))
}

bailiff_guest::export!(Handover: Eviction);

#[cfg(test)]
mod tests;
