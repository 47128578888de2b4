//! Gives a Deployment that cannot spare a pod one more first. The host takes it back afterwards.

mod budgets;

use bailiff_guest::deployment::Strategy;
use bailiff_guest::eviction::{Decision, Verdict};
use bailiff_guest::objects::Budget;
use bailiff_guest::{
    Candidate, Eviction, Lookup, Lookups, Needs, Operation, Policy, Reason, Request, Scope, Workload,
};

#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Surge {
    #[serde(rename = "match")]
    scope: Scope,
}

impl Policy for Surge {
    const NAME: &str = "surge";
    const SETTINGS_HELP: &str = "match: namespaces, namespaceSelector, podSelector, nodeSelector (every pod)";

    fn needs(&self, request: &Request) -> Needs {
        if !can_prepare(request) {
            return Needs::default();
        }
        if yields(request) {
            let message = "surge scales nothing up while pods may be handed over";
            return Needs::default().warning("surge-yields", message);
        }
        let needs = Needs::from(Lookups::AUTOSCALERS | Lookups::VOLUMES | Lookups::OWNER_PEERS);
        let needs = needs.fact::<Strategy>().scope(&self.scope);
        if request.allows("scale") {
            return needs;
        }
        needs.warning(NEEDS_GRANT, "no Deployment gets another replica without --allow scale")
    }
}

/// A review only answers for someone else's eviction.
fn can_prepare(request: &Request) -> bool {
    matches!(request.operation, Operation::Drain | Operation::Evict)
}

/// A handover does the same job, and a pod can have only one preparation.
fn yields(request: &Request) -> bool {
    request.allows("release")
}

impl Eviction for Surge {
    fn judge(&self, pod: Candidate<'_>, base: Option<&Verdict>) -> Option<Verdict> {
        let is_moot = base.is_some_and(|base| base.decision != Decision::Allow || base.bypass_budget);
        let is_replica = pod.is_healthy() && pod.is_controlled_by("ReplicaSet") && !pod.is_released();
        if is_moot || !can_prepare(pod.request()) || yields(pod.request()) || !is_replica {
            return None;
        }
        self.surge(pod).unwrap_or_else(|reason| {
            // A missing flag is best found before the cordon, and no wait will bring it.
            let is_unstarted = pod.request().operation == Operation::Drain && pod.drain_started().is_none();
            if reason.code == NEEDS_GRANT && is_unstarted {
                return Some(Verdict::deny(reason));
            }
            // Only a hold gets its reason shown, and the pod was going to wait for its budget anyway.
            Some(Verdict::hold(reason))
        })
    }
}

impl Surge {
    /// The error is why a pod that needs another replica does not get one.
    fn surge(&self, pod: Candidate<'_>) -> Result<Option<Verdict>, Reason> {
        let budgets = match pod.budgets() {
            Ok(budgets) => budgets,
            // The server may well allow it, and surge protects nothing that a hold would keep safe.
            Err(why) => {
                let message = format!("its budgets cannot be read, so no replica is added for it: {why}");
                return Ok(Some(Verdict::allow(Reason::new("budgets-unreadable", message))));
            }
        };
        let Some(stuck) = budgets::stuck(pod, &budgets) else { return Ok(None) };
        if !self.scope.covers(pod)? {
            return Ok(None);
        }
        let Some(deployment) = deployment_of(pod)? else { return Ok(None) };
        // A whole-number minAvailable looks complete between a pod's end and its replacement.
        let is_complete = |replicas: &u32| i64::from(stuck.current_healthy) >= i64::from(*replicas);
        let Some(replicas) = deployment.replicas().filter(is_complete) else { return Ok(None) };
        if deployment.scaled_from().is_some() {
            return Ok(None);
        }

        if let Some(Obstacle { code, what, remedy }) = obstacle(pod, deployment, &budgets) {
            let message = format!(
                "budget {} cannot spare {pod}, and {deployment} is not scaled up: {what}",
                stuck.meta
            );
            return Err(Reason::new(code, message).remedy(remedy));
        }
        let message = format!("{deployment} gets one more replica first, to open budget {}", stuck.meta);
        Ok(Some(Verdict::allow(Reason::new("surge", message)).scaling_up(deployment, replicas + 1)))
    }
}

fn deployment_of(pod: Candidate<'_>) -> Result<Option<Workload<'_>>, Reason> {
    let owner = match pod.controller() {
        Lookup::Present(replica_set) => replica_set.owner(),
        other => other,
    };
    if let Lookup::Unreadable(why) = owner {
        let message =
            format!("{pod} needs another replica to open its budget, and its owner cannot be read: {why}");
        return Err(Reason::new(UNREADABLE, message).remedy(CHECK_RIGHTS));
    }
    Ok(pod.deployment())
}

const NEEDS_GRANT: &str = "needs-grant";
const UNREADABLE: &str = "surge-unreadable";
const CHECK_RIGHTS: &str = "check your right to read it";

/// Why one more replica would not help, would not last, or may not be added.
struct Obstacle {
    code: &'static str,
    what: String,
    remedy: &'static str,
}

fn obstacle(pod: Candidate<'_>, deployment: Workload<'_>, budgets: &[&Budget]) -> Option<Obstacle> {
    let found = |code, what, remedy| Some(Obstacle { code, what, remedy });
    if let Some(budget) = budgets.iter().find(|budget| !budget.opens_with(1)) {
        let what = format!("one more replica would not open budget {}", budget.meta);
        return found("surge-futile", what, "loosen the budget");
    }
    if pod.fact::<Strategy>().is_ok_and(|strategy| strategy.recreates) {
        let what = "its strategy is Recreate, so its pods must not overlap".to_owned();
        return found("recreate", what, "loosen the budget, and accept the downtime");
    }
    match deployment.autoscaler() {
        Lookup::Present(autoscaler) => {
            let what = format!("HorizontalPodAutoscaler {autoscaler} sets its size");
            return found("autoscaled", what, "raise the autoscaler's minReplicas");
        }
        Lookup::Unreadable(why) => {
            return found(UNREADABLE, format!("its autoscaler, if any, cannot be read: {why}"), CHECK_RIGHTS);
        }
        Lookup::Absent => {}
    }
    if let Some(owner) = &deployment.meta.controller {
        let what = format!("{} {} sets its size", owner.kind, owner.name);
        return found("operator-managed", what, "add a replica through that object");
    }
    for (name, claim) in pod.volume_claims() {
        if let Lookup::Unreadable(why) = claim {
            return found(UNREADABLE, format!("its claim {name} cannot be read: {why}"), CHECK_RIGHTS);
        }
        if claim.present().is_some_and(|claim| claim.is_single_writer()) {
            let what = format!("a replica on another node could not mount its claim {name}");
            return found("single-writer", what, "loosen the budget, and accept the downtime");
        }
    }
    if !pod.request().allows("scale") {
        return found(NEEDS_GRANT, "that has not been granted".to_owned(), "accept that with --allow scale");
    }
    None
}

bailiff_guest::export!(Surge: Eviction);

#[cfg(test)]
mod tests;
