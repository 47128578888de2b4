//! The passes of Kubernetes' pod garbage collector, and `--max-grace`.

use std::collections::BTreeSet;

use bailiff_guest::objects::{Node, Termination, seconds};
use bailiff_guest::sweep::Verdict;
use bailiff_guest::wording::time;
use bailiff_guest::{Batch, Candidate, Lookup, Reason, Sweep};

use crate::{Standard, volumes};

impl Sweep for Standard {
    fn select(&self, batch: &Batch, _base: &[Verdict]) -> Vec<Verdict> {
        let excess = excess_finished(batch);
        let verdict = |pod: Candidate<'_>| {
            if excess.contains(&pod.meta.uid) {
                return Verdict::remove(&pod, Reason::new("finished", "it is above --terminated-threshold"));
            }
            self.leftover(pod)
                .unwrap_or_else(|| Verdict::keep(&pod, Reason::new("not-due", "no rule picks it")))
        };
        batch.pods().map(verdict).collect()
    }
}

/// The UIDs of the finished pods above the threshold: first those that a kubelet evicted, then the oldest.
fn excess_finished(batch: &Batch) -> BTreeSet<String> {
    let Some(threshold) = batch.request().options.terminated_threshold else { return BTreeSet::new() };
    let mut finished: Vec<_> = batch.pods().filter(|pod| pod.is_finished()).collect();
    let is_evicted =
        |pod: &Candidate<'_>| pod.phase == "Failed" && pod.status_reason.as_deref() == Some("Evicted");
    finished.sort_by(|a, b| {
        (!is_evicted(a), a.meta.created, &a.meta.name).cmp(&(!is_evicted(b), b.meta.created, &b.meta.name))
    });
    finished.truncate(finished.len().saturating_sub(threshold as usize));
    finished.iter().map(|pod| pod.meta.uid.clone()).collect()
}

impl Standard {
    fn leftover(&self, pod: Candidate<'_>) -> Option<Verdict> {
        let remove =
            |code, message: String| Verdict::remove(&pod, Reason::new(code, message)).marking_failed();
        let termination = pod.meta.termination.as_ref();
        match (&pod.node_name, pod.node()) {
            (None, _) => termination
                .map(|_| remove("unscheduled", "it is terminating and never reached a node".to_owned())),
            (Some(name), Lookup::Absent) => {
                // A node that is being registered again is missing for a moment.
                let due = pod.history().node_missing_since? + seconds(self.quarantine_seconds);
                if pod.now() < due {
                    let message =
                        format!("node {name} does not exist; it has until {} to come back", time(due));
                    return Some(Verdict::wait(&pod, Reason::new("quarantine", message)).until(due));
                }
                Some(remove("node-gone", format!("node {name} no longer exists")).marking_disrupted())
            }
            (Some(name), Lookup::Present(node)) if node.is_out_of_service() => termination.map(|_| {
                remove("out-of-service", format!("it is terminating on node {name}, which is out of service"))
            }),
            (Some(_), Lookup::Present(node)) => overstayed(pod, termination?, node),
            (Some(_), Lookup::Unreadable(_)) => None,
        }
    }
}

fn overstayed(pod: Candidate<'_>, termination: &Termination, node: &Node) -> Option<Verdict> {
    let grace = pod.options().max_grace_seconds?.min(termination.grace_seconds);
    let due = termination.began() + seconds(grace);
    let name = &node.meta;
    let refuse = |code, message: String, remedy| {
        Some(Verdict::refuse(&pod, Reason::new(code, message).remedy(remedy)))
    };
    if node.ready {
        let message = format!("node {name} is Ready, so its kubelet can still stop {pod}");
        return refuse("node-ready", message, "wait for it, or use bailiff delete --force");
    }
    // A cut-off node looks the same as a dead one, and a freed name lets a second copy start.
    let identity = pod.is_controlled_by("StatefulSet").then(|| "it belongs to a StatefulSet".to_owned());
    if let Some(why) = identity.or_else(|| volumes::single_writer(pod)) {
        let remedy =
            "if the machine is off, taint the node node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";
        return refuse("single-writer", format!("time alone does not force {pod} out: {why}"), remedy);
    }
    if !pod.request().allows("force-delete") {
        return refuse(
            "needs-force-delete",
            format!("{pod} may still be running"),
            "accept that with --allow force-delete",
        );
    }
    Some(if pod.now() < due {
        Verdict::wait(&pod, Reason::new("within-grace", format!("it has until {} to stop", time(due))))
            .until(due)
    } else {
        Verdict::remove(
            &pod,
            Reason::new(
                "overstayed",
                format!("it overstayed {grace} s of grace on node {name}, which is not Ready"),
            ),
        )
    })
}

#[cfg(test)]
mod tests {
    use bailiff_guest::objects::VolumeSource;
    use bailiff_guest::sweep::Decision::{self, Keep, Refuse, Remove, Wait};
    use bailiff_guest::testing::{NOW, PodBuilder, Scene, node, pod, workload};
    use bailiff_guest::{Lookups, Operation};

    use super::*;

    fn sweep() -> Scene {
        Scene::of(Operation::Sweep)
    }

    fn decide(scene: Scene, given: PodBuilder) -> Decision {
        scene.pod(given).select(&Standard::default())["p"].decision
    }

    #[test]
    fn evicted_pods_go_first_then_the_oldest_then_by_name() {
        let made = |name, created| pod(name).phase("Failed").with(|pod| pod.meta.created = created);
        let evicted = made("evicted", 9).with(|pod| pod.status_reason = Some("Evicted".into()));
        let scene = sweep().pod(made("b", 2)).pod(made("a", 2)).pod(made("old", 1)).pod(evicted);
        let verdicts =
            scene.options(|options| options.terminated_threshold = Some(1)).select(&Standard::default());
        assert_eq!(
            ["evicted", "old", "a", "b"].map(|name| verdicts[name].decision),
            [Remove, Remove, Remove, Keep]
        );
    }

    #[test]
    fn a_missing_node_is_quarantined_first() {
        assert_eq!(decide(sweep(), pod("p").node_missing_since(NOW - seconds(39))), Wait);
        assert_eq!(decide(sweep(), pod("p").node_missing_since(NOW - seconds(40))), Remove);
    }

    #[test]
    fn terminating_pods_go_when_nothing_can_be_running() {
        assert_eq!(decide(sweep(), pod("p").unscheduled().terminating_since(NOW)), Remove);
        assert_eq!(decide(sweep(), pod("p").on(node("n").out_of_service()).terminating_since(NOW)), Remove);
        assert_eq!(decide(sweep(), pod("p").on(node("n").out_of_service())), Keep);
        assert_eq!(decide(sweep(), pod("p").on(node("n").unready()).terminating_since(0)), Keep);
    }

    #[test]
    fn time_forces_only_what_a_second_copy_cannot_harm() {
        let forcing =
            || sweep().options(|options| options.max_grace_seconds = Some(10)).granting("force-delete");
        let stuck = |ago| pod("p").on(node("n").unready()).terminating_since(NOW - seconds(ago));
        assert_eq!(decide(forcing(), stuck(9)), Wait);
        assert_eq!(decide(forcing(), stuck(10)), Remove);
        assert_eq!(decide(forcing(), stuck(10).on(node("n"))), Refuse);
        assert_eq!(decide(forcing(), stuck(10).owned_by(workload("StatefulSet", "db"))), Refuse);
        assert_eq!(decide(forcing(), stuck(10).claim("data", "ReadWriteOncePod")), Refuse);
        assert_eq!(decide(forcing(), stuck(10).volume("disk", VolumeSource::Other("iscsi".into()))), Refuse);
        let shared = || stuck(10).claim("data", "ReadWriteMany");
        assert_eq!(decide(forcing(), shared()), Remove);
        assert_eq!(decide(forcing().unreadable(Lookups::VOLUMES), shared()), Refuse);
    }
}
