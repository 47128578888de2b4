//! Whether a handover would help a pod, as far as that shows without further reads.

use bailiff_guest::deployment::HASH_LABEL;
use bailiff_guest::objects::VolumeSource;
use bailiff_guest::{Candidate, Reason, Workload};

const ADVICE: &str = "have Bailiff drain with --handover to start replacements first";

/// Whether the pod has been released, or is likely to be.
pub fn is_expected(pod: Candidate<'_>) -> bool {
    pod.is_released() || (pod.request().allows("release") && is_possible(pod))
}

/// Puts the flag before the reason's own remedy, if it would help and has not been given.
pub fn suggest(pod: Candidate<'_>, reason: Reason) -> Reason {
    if pod.request().allows("release") || !is_possible(pod) {
        return reason;
    }
    let remedy = reason.remedy.as_ref().map_or(ADVICE.to_owned(), |own| format!("{ADVICE}; otherwise {own}"));
    reason.remedy(remedy)
}

fn is_possible(pod: Candidate<'_>) -> bool {
    let is_of_deployment = |replica_set: Workload<'_>| {
        replica_set.meta.controller.as_ref().is_some_and(|owner| owner.is_apps("Deployment"))
    };
    pod.is_healthy()
        && pod.meta.label(HASH_LABEL).is_some()
        && pod.controller().present().is_some_and(|owner| is_of_deployment(owner) && may_surge(owner))
        && pod.budgets().is_ok_and(|budgets| budgets.iter().all(|budget| !budget.is_zero()))
        && !pod.tolerates_cordon()
        && pod.volumes.iter().all(|volume| !matches!(volume.source, VolumeSource::Claim(_)))
}

/// A ReplicaSet notes its Deployment's size with and without the surge. For `Recreate` they are the same.
fn may_surge(replica_set: Workload<'_>) -> bool {
    let [most, desired] = ["max-replicas", "desired-replicas"]
        .map(|key| replica_set.meta.annotation(&format!("deployment.kubernetes.io/{key}")));
    most.is_none() || most != desired
}

#[cfg(test)]
mod tests {
    use bailiff_guest::testing::{PodBuilder, Scene, budget, pod, workload};

    use super::*;
    use crate::Standard;

    fn replica(most: &str) -> PodBuilder {
        let note = |key: &str, size: &str| (format!("deployment.kubernetes.io/{key}"), size.to_owned());
        let replica_set = workload("ReplicaSet", "web-abc").owned_by(workload("Deployment", "web"));
        let sizes = vec![note("desired-replicas", "1"), note("max-replicas", most)];
        pod("p").label(HASH_LABEL, "abc").owned_by(replica_set.with(|it| it.meta.annotations = sizes))
    }

    fn names_the_flag(reason: &Reason) -> bool {
        reason.remedy.as_ref().is_some_and(|remedy| remedy.contains("--handover"))
    }

    #[test]
    fn a_budgets_remedy_names_the_flag_only_where_it_would_help() {
        let only = || budget("b").healthy(1, 1);
        let zero = only().with(|budget| budget.min_available = Some("100%".into()));
        for (scene, given, helps) in [
            (Scene::drain(), replica("2").under(only()), true),
            (Scene::drain(), replica("2").under(budget("b").healthy(3, 2)), true),
            (Scene::drain(), replica("2").under(budget("b").healthy(1, 3)), false),
            (Scene::drain(), replica("2").under(zero), false),
            (Scene::drain(), replica("1").under(only()), false),
            (Scene::drain(), replica("2").under(only()).claim("data", "ReadWriteOnce"), false),
            (Scene::drain().granting("release"), replica("2").under(only()), false),
        ] {
            let verdicts = scene.pod(given.clone()).judge(&Standard::default());
            assert_eq!(names_the_flag(&verdicts["p"].claims[0].when_full), helps, "{given:?}");
        }
    }

    #[test]
    fn downtime_is_warned_of_with_the_flag_unless_that_is_given() {
        let warnings =
            |scene: Scene| scene.pod(replica("2")).plan(&Standard::default())["p"].warnings.clone();
        assert!(names_the_flag(&warnings(Scene::drain())[0]));
        assert!(warnings(Scene::drain().granting("release")).is_empty());
    }
}
