//! System-critical pods go last, unless the others may be waiting for them.

use bailiff_guest::drain::{Decision, Site, Verdict};
use bailiff_guest::objects::{Pod, Timestamp, seconds};
use bailiff_guest::{Candidate, Reason};

use crate::{budgets, deadline};

/// The priority of `system-cluster-critical`; `system-node-critical` is higher still.
const SYSTEM_CRITICAL: i32 = 2_000_000_000;

/// Leaves room for other policies to put waves in between.
const CRITICAL_WAVE: i32 = 100;

/// How long the first wave may stand still with no sign that it will move.
const PATIENCE: i64 = seconds(10);

/// The same where a replacement is on its way, or a pod has begun to go.
const LONG_PATIENCE: i64 = seconds(60);

/// When the first wave stops holding the critical pods. None while the cluster holds none of its pods.
struct YieldsAt(Option<Timestamp>);

pub fn is_critical(pod: &Pod) -> bool {
    pod.priority >= SYSTEM_CRITICAL
}

/// Gives the verdict its wave.
pub fn place(pod: Candidate<'_>, site: &Site, verdict: Verdict) -> Verdict {
    // At the last call there is no time left to wait for an earlier wave.
    if !is_critical(&pod) || deadline::last_call(pod).is_some_and(|time| pod.now() >= time) {
        return verdict.in_wave(0);
    }
    match pod.batch().once("", || YieldsAt(yields_at(pod, site))).0 {
        Some(time) if pod.now() >= time && verdict.decision == Decision::Evict => {
            let message = format!(
                "the other pods of node {} are stuck, and may be waiting for its critical pods, so those go now",
                site.node.meta
            );
            verdict.in_wave(0).warning(Reason::new("wave-yields", message))
        }
        time => {
            Verdict { until: time.into_iter().chain(verdict.until).min(), ..verdict }.in_wave(CRITICAL_WAVE)
        }
    }
}

fn yields_at(critical: Candidate<'_>, site: &Site) -> Option<Timestamp> {
    let first_wave =
        || critical.batch().pods().filter(|pod| !is_critical(pod) && !pod.is_daemon() && !pod.is_mirror());
    let hold = critical.options().load_balancer_hold_seconds;
    let graces = first_wave().filter_map(|pod| Some(pod.meta.termination.as_ref()?.deadline));
    let still_since = graces
        .chain(site.last_departure)
        .chain(site.cordoned.zip(hold).map(|(cordoned, hold)| cordoned + seconds(hold)))
        .fold(critical.drain_started()?, Timestamp::max);
    Some(still_since + first_wave().filter_map(patience).max()?)
}

/// None unless the cluster holds the pod. A policy that holds it has its own reasons, and they keep the order.
fn patience(pod: Candidate<'_>) -> Option<i64> {
    if pod.meta.is_terminating() {
        return Some(LONG_PATIENCE);
    }
    let closed =
        pod.budgets().unwrap_or_default().into_iter().filter(|budget| budget.disruptions_allowed <= 0);
    let of_budgets =
        closed.map(|budget| if budgets::is_recovering(pod, budget) { LONG_PATIENCE } else { PATIENCE });
    of_budgets.max().or(pod.history().refusal.as_ref().map(|_| PATIENCE))
}

#[cfg(test)]
mod tests {
    use bailiff_guest::Refusal;
    use bailiff_guest::testing::{NOW, PodBuilder, Scene, budget, pod, workload};

    use super::*;
    use crate::Standard;

    /// The critical pod's wave and wake time, this many seconds into a drain that it shares with `other`.
    fn beside(other: PodBuilder, elapsed: u32) -> (Option<i32>, Option<Timestamp>) {
        let member = |pod: PodBuilder| pod.owned_by(workload("ReplicaSet", "r")).draining_since(NOW);
        let critical = pod("critical").with(|pod| pod.priority = SYSTEM_CRITICAL);
        let scene = Scene::drain().at(NOW + seconds(elapsed)).pod(member(critical)).pod(member(other));
        let verdicts = scene.plan(&Standard::default());
        assert_eq!(verdicts["p"].wave, Some(0));
        (verdicts["critical"].wave, verdicts["critical"].until)
    }

    #[test]
    fn a_wave_that_cannot_move_yields_soon() {
        let refusal = Refusal { code: "webhook".into(), message: "no".into(), at: NOW };
        for stuck in
            [pod("p").under(budget("b").healthy(1, 1)), pod("p").history(|it| it.refusal = Some(refusal))]
        {
            assert_eq!(beside(stuck.clone(), 9), (Some(CRITICAL_WAVE), Some(NOW + PATIENCE)));
            assert_eq!(beside(stuck, 10), (Some(0), None));
        }
    }

    #[test]
    fn a_wave_that_is_only_slow_gets_longer() {
        let awaiting_replacement = || pod("p").under(budget("b").healthy(1, 1).expecting(2));
        assert_eq!(beside(awaiting_replacement(), 59).0, Some(CRITICAL_WAVE));
        assert_eq!(beside(awaiting_replacement(), 60).0, Some(0));
        assert_eq!(beside(pod("p").terminating_since(NOW), 89).0, Some(CRITICAL_WAVE));
        assert_eq!(beside(pod("p").terminating_since(NOW), 90).0, Some(0));
    }

    #[test]
    fn a_wave_that_the_cluster_does_not_hold_never_yields() {
        assert_eq!(beside(pod("p").under(budget("b")), 3600), (Some(CRITICAL_WAVE), None));
    }
}
