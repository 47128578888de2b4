//! kubectl's drain filters, in its order; then waves, warnings and when a node is done.

use bailiff_guest::drain::{Decision, NodeVerdict, Site, Verdict};
use bailiff_guest::objects::{Timestamp, seconds};
use bailiff_guest::wording::{count, named};
use bailiff_guest::{Batch, Candidate, Drain, Lookup, Reason};

use crate::{Standard, deadline, terminating, volumes};

/// The priority of `system-cluster-critical`; `system-node-critical` is higher still.
const SYSTEM_CRITICAL: i32 = 2_000_000_000;

/// Leaves room for other policies to put waves in between.
const CRITICAL_WAVE: i32 = 100;

/// One return may be a pod that the scheduler placed before it saw the cordon; two are a loop.
const MAX_RETURNS: u32 = 2;

impl Drain for Standard {
    fn plan_pod(&self, pod: Candidate<'_>, site: &Site, _base: Option<&Verdict>) -> Option<Verdict> {
        let skipped_at = skip_time(pod);
        let verdict = if skipped_at.is_some_and(|time| pod.now() >= time) {
            Verdict::leave(Reason::new(
                "skip-wait",
                "it is past --skip-wait-for-delete-timeout, and not confirmed stopped",
            ))
        } else {
            let filters =
                [daemon_set(pod), mirror(pod), local_data(pod), no_controller(pod), comes_back(pod, site)];
            filters
                .into_iter()
                .flatten()
                .rfold(self.evict(pod, site), |next, objection| objection.otherwise(next))
        };

        // At the last call there is no time left to wait for an earlier wave.
        let last_call = deadline::last_call(pod);
        let is_late = pod.priority >= SYSTEM_CRITICAL && last_call.is_none_or(|time| pod.now() < time);
        let times = [verdict.until, skipped_at, last_call];
        let until = times.into_iter().flatten().filter(|&time| time > pod.now()).min();
        Some(Verdict { until, ..verdict }.in_wave(if is_late { CRITICAL_WAVE } else { 0 }))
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
            .or_else(|| (pod.priority >= SYSTEM_CRITICAL).then(detaching).flatten())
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

fn mirror(pod: Candidate<'_>) -> Option<Verdict> {
    pod.is_mirror().then(|| Verdict::leave(Reason::new("mirror", "it is a static pod, which keeps running")))
}

fn local_data(pod: Candidate<'_>) -> Option<Verdict> {
    let scratch = volumes::scratch(&pod);
    (!scratch.is_empty() && !pod.is_finished() && !pod.options().delete_emptydir_data).then(|| {
        let message = format!("{pod} would lose the data in its emptyDir {}", named("volume", scratch));
        Verdict::block(Reason::new("local-data", message).remedy("accept that with --delete-emptydir-data"))
    })
}

fn no_controller(pod: Candidate<'_>) -> Option<Verdict> {
    (pod.meta.controller.is_none() && !pod.is_finished() && !pod.options().force).then(|| {
        let message = format!("{pod} has no controller, so nothing would replace it");
        Verdict::block(Reason::new("no-controller", message).remedy("accept that with --force"))
    })
}

fn comes_back(pod: Candidate<'_>, site: &Site) -> Option<Verdict> {
    (pod.history().returns >= MAX_RETURNS && !pod.meta.is_terminating()).then(|| {
        let message = format!("{pod} is the second replacement in a row to land on node {}", site.node.meta);
        let remedy = "take the toleration or nodeName out of its template, or exclude it with --pod-selector";
        Verdict::block(Reason::new("comes-back", message).remedy(remedy))
    })
}

fn daemon_set(pod: Candidate<'_>) -> Option<Verdict> {
    let controller =
        pod.meta.controller.as_ref().filter(|owner| owner.is_apps("DaemonSet") && !pod.is_finished())?;
    let owner = format!("DaemonSet {}/{}", pod.meta.namespace, controller.name);
    let options = pod.options();
    let leave = || Verdict::leave(Reason::new("daemonset", format!("it belongs to {owner}")));
    Some(match pod.controller() {
        Lookup::Absent if options.force => return None,
        Lookup::Absent => {
            let message = format!("{pod} belongs to {owner}, which is gone, so nothing would replace it");
            Verdict::block(Reason::new("daemonset-gone", message).remedy("accept that with --force"))
        }
        _ if !options.ignore_daemonsets => {
            let message = format!("{pod} belongs to {owner}, which would put it straight back");
            Verdict::block(
                Reason::new("daemonset", message).remedy("leave such pods with --ignore-daemonsets"),
            )
        }
        Lookup::Present(_) => leave(),
        Lookup::Unreadable(why) => {
            leave().warning(Reason::new("daemonset-unreadable", format!("{owner} is taken to exist: {why}")))
        }
    })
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
    let unowned = is_unowned.then(|| Reason::new("no-controller", format!("nothing will replace {pod}")));
    let may_return = (!is_unowned && pod.tolerates_cordon() && pod.history().returns == 0).then(|| {
        Reason::new(
            "tolerates-cordon",
            format!("{pod} tolerates the cordon, so its replacement may land here"),
        )
    });
    [data, unowned, may_return, loses_every_replica(pod)].into_iter().flatten().collect()
}

fn loses_every_replica(pod: Candidate<'_>) -> Option<Reason> {
    let owner = pod.controller().present()?;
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
    Some(if replicas == 1 {
        reason
    } else {
        reason.remedy("give it a PodDisruptionBudget, or add --policy pace")
    })
}

#[cfg(test)]
mod tests;
