//! What a drain says of a pod that has started to go.

use bailiff_guest::drain::{Site, Verdict};
use bailiff_guest::objects::{Termination, seconds};
use bailiff_guest::wording::{count, named, time};
use bailiff_guest::{Candidate, Lookup, Reason};

/// How long past its deadline a healthy kubelet may take to report that a pod has stopped. It gives a pod 2 s more
/// after a `preStop` hook that overran, and then takes the sandbox down.
pub const KUBELET_LAG: i64 = seconds(10);

/// How long a node that stops being Ready during its drain gets to come back. Pods wait as long by default.
const OUTAGE_PATIENCE: i64 = seconds(300);

/// Names what holds the pod, and gives up where nothing will ever confirm its end.
pub fn follow(pod: Candidate<'_>, termination: &Termination, site: &Site) -> Verdict {
    let overdue_at = termination.deadline + KUBELET_LAG;
    let overdue = pod.now() >= overdue_at;
    let stopped = termination.grace_seconds == 0 || pod.is_finished();
    let finalizers = &pod.meta.finalizers;

    let reason = if !finalizers.is_empty() && (stopped || (overdue && site.node.ready)) {
        held_by_finalizers(pod, termination)
    } else if matches!(pod.node(), Lookup::Absent) {
        let node = &site.node.meta;
        let message = format!("node {node} is gone, and Kubernetes clears its pods away in about a minute");
        Reason::new("node-gone", message).remedy(format!("if this lasts: bailiff sweep --node {node}"))
    } else if !site.node.ready && !site.node.is_out_of_service() {
        let outage =
            site.node.ready_changed.filter(|&since| pod.drain_started().is_some_and(|at| since > at));
        let lost_at = outage.map_or(overdue_at, |since| overdue_at.max(since + OUTAGE_PATIENCE));
        // Before the cordon a block would spare the node's other pods, which can still be moved.
        return if pod.now() >= lost_at && site.cordoned.is_some() {
            Verdict::block(unconfirmed(pod, site))
        } else {
            Verdict::evict(unconfirmed(pod, site)).until(lost_at)
        };
    } else if overdue {
        let message = format!(
            "its grace ran out at {}, and its kubelet has not reported its end",
            time(termination.deadline)
        );
        Reason::new("overdue", message).remedy(format!("check the kubelet of node {}", site.node.meta))
    } else {
        Reason::new("terminating", format!("stopping, with {} s of grace", termination.grace_seconds))
    };
    let verdict = Verdict::evict(reason);
    if overdue { verdict } else { verdict.until(overdue_at) }
}

fn held_by_finalizers(pod: Candidate<'_>, termination: &Termination) -> Reason {
    let containers = match pod.running_containers {
        0 => "its containers have stopped".to_owned(),
        running => format!("{} may still be running", count(running, "container")),
    };
    let finalizers = named("finalizer", &pod.meta.finalizers);
    let message = format!("held by {finalizers} since {}; {containers}", time(termination.began()));
    Reason::new("finalizers", message).remedy(format!(
        "fix the controller that owns it, or: bailiff delete pod {} -n {} --remove-finalizer NAME --allow remove-finalizers",
        pod.meta.name, pod.meta.namespace
    ))
}

fn unconfirmed(pod: Candidate<'_>, site: &Site) -> Reason {
    let node = &site.node.meta;
    Reason::new("unconfirmed", format!("node {node} is not Ready, so nothing confirms that {pod} has stopped")).remedy(
        "if the machine is off, taint the node node.kubernetes.io/out-of-service=nodeshutdown:NoExecute and drain again",
    )
}

#[cfg(test)]
mod tests {
    use bailiff_guest::drain::Decision;
    use bailiff_guest::testing::{NOW, PodBuilder, Scene, pod, workload};

    use super::*;
    use crate::Standard;

    fn plan(scene: Scene, given: PodBuilder) -> Verdict {
        scene.pod(given.owned_by(workload("ReplicaSet", "r"))).plan(&Standard::default())["p"].clone()
    }

    #[test]
    fn a_dead_node_is_waited_for_until_the_grace_is_over() {
        let dead = || Scene::drain().site(|site| site.node.ready = false);
        let early = plan(dead(), pod("p").terminating_since(NOW));
        assert_eq!((early.decision, early.until), (Decision::Evict, Some(NOW + seconds(40))));
        let late = || pod("p").terminating_since(NOW - seconds(40));
        let blocked = plan(dead(), late());
        assert_eq!((blocked.decision, blocked.reason.code.as_str()), (Decision::Block, "unconfirmed"));
        assert_eq!(plan(dead().site(|site| site.cordoned = None), late()).decision, Decision::Evict);
    }

    #[test]
    fn a_node_that_fails_during_its_drain_gets_time_to_come_back() {
        let failed_ago = |ago| {
            let scene = Scene::drain()
                .site(|site| (site.node.ready, site.node.ready_changed) = (false, Some(NOW - seconds(ago))));
            plan(scene, pod("p").terminating_since(NOW - seconds(400)).draining_since(NOW - seconds(400)))
                .decision
        };
        assert_eq!([299, 300].map(failed_ago), [Decision::Evict, Decision::Block]);
    }

    #[test]
    fn a_finalizer_is_named_once_it_is_what_holds_the_pod() {
        let held = || pod("p").with(|pod| pod.meta.finalizers = vec!["example.com/keep".into()]);
        assert_eq!(plan(Scene::drain(), held().terminating_since(NOW)).reason.code, "terminating");
        assert_eq!(
            plan(Scene::drain(), held().phase("Failed").terminating_since(NOW)).reason.message,
            "held by finalizer example.com/keep since 2026-01-14T12:00:00Z; its containers have stopped"
        );
        let running = plan(Scene::drain(), held().terminating_since(NOW - seconds(60)));
        assert!(running.reason.message.ends_with("1 container may still be running"));
    }
}
