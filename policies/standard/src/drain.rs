//! What a drain does with each pod, what it warns of, and when a node is done.

use bailiff_guest::drain::{Decision, NodeVerdict, Site, Verdict};
use bailiff_guest::objects::{Timestamp, seconds};
use bailiff_guest::wording::{count, named};
use bailiff_guest::{Batch, Candidate, Drain, Lookup, Reason};

use crate::{Standard, deadline, filters, handover, terminating, volumes, waves};

impl Drain for Standard {
    fn plan_pod(&self, pod: Candidate<'_>, site: &Site, _base: Option<&Verdict>) -> Option<Verdict> {
        let skipped_at = skip_time(pod);
        let verdict = if skipped_at.is_some_and(|time| pod.now() >= time) {
            Verdict::leave(Reason::new(
                "skip-wait",
                "it is past --skip-wait-for-delete-timeout, and not confirmed stopped",
            ))
        } else {
            filters::objections(pod, site)
                .rfold(self.evict(pod, site), |next, objection| objection.otherwise(next))
        };
        let verdict = waves::place(pod, site, verdict);
        let times = [verdict.until, skipped_at, deadline::last_call(pod)];
        let until = times.into_iter().flatten().filter(|&time| time > pod.now()).min();
        Some(Verdict { until, ..verdict })
    }

    fn plan_node(&self, batch: &Batch, site: &Site, _base: Option<&NodeVerdict>) -> Option<NodeVerdict> {
        let must_go = |pod: &Candidate<'_>| {
            self.plan_pod(*pod, site, None).is_some_and(|verdict| verdict.decision != Decision::Leave)
        };
        let start_by = deadline::last_start(batch.request(), batch.pods().filter(must_go));
        Some(NodeVerdict { start_by, ..self.is_done(batch, site) })
    }
}

impl Standard {
    fn is_done(&self, batch: &Batch, site: &Site) -> NodeVerdict {
        if let Some((reason, until)) = load_balancer_hold(batch, site) {
            return NodeVerdict::wait(reason).until(until);
        }
        match self.detach_wait(batch, site) {
            None => NodeVerdict::done(Reason::new("empty", "every pod that remains may stay")),
            Some((reason, until)) if batch.now() < until && site.attachments.is_ok() => {
                NodeVerdict::wait(reason).until(until)
            }
            Some((reason, _)) => NodeVerdict::block(
                reason.remedy("check the storage driver, and your right to list volumeattachments"),
            ),
        }
    }

    fn evict(&self, pod: Candidate<'_>, site: &Site) -> Verdict {
        if let Some(termination) = &pod.meta.termination {
            return terminating::follow(pod, termination, site);
        }
        // A critical pod may be the storage driver that has to do the detaching.
        let detaching = || self.detach_wait(pod.batch(), site).filter(|_| site.attachments.is_ok());
        let wait = load_balancer_hold(pod.batch(), site)
            .or_else(|| waves::is_critical(&pod).then(detaching).flatten())
            .filter(|(_, until)| pod.now() < *until)
            .filter(|_| deadline::last_call(pod).is_none_or(|time| pod.now() < time));
        match wait {
            // Before the cordon it is shown as an eviction, so that its budgets are checked too.
            Some((reason, until)) if site.cordoned.is_some() => Verdict::wait(reason).until(until),
            _ => Verdict {
                warnings: warnings(pod),
                ..Verdict::evict(Reason::new("on-node", "its node is being drained"))
            },
        }
    }

    /// What `--wait-for-detach` still waits for, and when it gives up.
    fn detach_wait(&self, batch: &Batch, site: &Site) -> Option<(Reason, Timestamp)> {
        let since =
            site.last_departure.or(site.cordoned).filter(|_| batch.request().options.wait_for_detach)?;
        Some((volumes::still_attached(batch, site)?, since + seconds(self.detach_timeout_seconds)))
    }
}

/// When the pod's deadline will be more than the user's limit past, counted in whole seconds.
fn skip_time(pod: Candidate<'_>) -> Option<Timestamp> {
    Some(pod.meta.termination.as_ref()?.deadline + seconds(pod.options().skip_wait_seconds?) + seconds(1))
}

fn load_balancer_hold(batch: &Batch, site: &Site) -> Option<(Reason, Timestamp)> {
    let hold = batch.request().options.load_balancer_hold_seconds?;
    let until = site.cordoned? + seconds(hold);
    let message = format!("load balancers get {hold} s to stop sending traffic to node {}", site.node.meta);
    (batch.now() < until).then(|| (Reason::new("load-balancer-hold", message), until))
}

fn warnings(pod: Candidate<'_>) -> Vec<Reason> {
    if pod.is_finished() {
        return Vec::new();
    }
    let scratch = volumes::scratch(&pod);
    let data = (!scratch.is_empty()).then(|| {
        Reason::new(
            "local-data",
            format!("{pod} loses the data in its emptyDir {}", named("volume", scratch)),
        )
    });
    let is_unowned = matches!(pod.controller(), Lookup::Absent);
    let is_replaced = pod.former_controller().is_some() || pod.history().returns > 0;
    let unowned = (is_unowned && !is_replaced)
        .then(|| Reason::new("no-controller", format!("nothing will replace {pod}")));
    let may_return = (!is_unowned && pod.tolerates_cordon() && pod.history().returns == 0).then(|| {
        Reason::new(
            "tolerates-cordon",
            format!("{pod} tolerates the cordon, so its replacement may land here"),
        )
    });
    [data, unowned, may_return, loses_every_replica(pod)].into_iter().flatten().collect()
}

fn loses_every_replica(pod: Candidate<'_>) -> Option<Reason> {
    let owner = pod.controller().present().filter(|_| !handover::is_expected(pod))?;
    let replicas = owner.replicas().filter(|&replicas| replicas > 0)?;
    if !pod.budgets().ok()?.is_empty() || pod.batch().running_pods_of(&owner.meta) < replicas {
        return None;
    }
    let workload = match &owner.meta.controller {
        Some(above) => format!("{} {}/{}", above.kind, owner.meta.namespace, above.name),
        None => owner.to_string(),
    };
    let loss = if replicas == 1 {
        "its only replica".to_owned()
    } else {
        format!("all {} at once", count(replicas, "replica"))
    };
    let reason = Reason::new("loses-every-replica", format!("{workload} has no budget and will lose {loss}"));
    let remedy = (replicas > 1).then(|| "give it a PodDisruptionBudget, or add --policy pace".to_owned());
    Some(handover::suggest(pod, Reason { remedy, ..reason }))
}

#[cfg(test)]
mod tests;
