//! Grace, as kubectl asks for it and the server grants it, and the steps of a delete.

use bailiff_guest::deletion::{Propagation, Step, Verdict};
use bailiff_guest::objects::{Meta, Object};
use bailiff_guest::wording::named;
use bailiff_guest::{Batch, Candidate, Cascade, Deletion, Operation, Reason, Request};

use crate::Standard;

impl Deletion for Standard {
    fn prescribe_pod(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        Some(with_steps(grace(pod), &pod.meta, pod.request(), Vec::new()))
    }

    fn prescribe_object(&self, object: &Object, batch: &Batch, _base: Option<&Verdict>) -> Option<Verdict> {
        let request = batch.request();
        if request.options.cascade != Some(Cascade::Reap) || !is_reapable(object) {
            let message = format!("a {} has no graceful deletion", object.kind);
            return Some(with_steps(proceed("not-graceful", message), &object.meta, request, Vec::new()));
        }
        if let Some(owner) = object.meta.controller.as_ref().filter(|owner| owner.is_apps("Deployment")) {
            let message =
                format!("{object} belongs to Deployment {}, which would scale it up again", owner.name);
            return Some(Verdict::refuse(Reason::new("controlled", message).remedy("delete the Deployment")));
        }
        if loses_claims_when_scaled(object) {
            let message =
                format!("scaling {object} to zero would delete its volume claims, which deleting it keeps");
            return Some(Verdict::refuse(
                Reason::new("would-lose-claims", message).remedy("use --cascade=foreground"),
            ));
        }
        let verdict = proceed("reap", "it is scaled to zero first, and its pods get their own grace");
        Some(with_steps(verdict, &object.meta, request, vec![Step::ScaleToZero, Step::AwaitPods]))
    }
}

fn proceed(code: &str, message: impl Into<String>) -> Verdict {
    Verdict::proceed(Reason::new(code, message))
}

fn is_reapable(object: &Object) -> bool {
    matches!(
        (object.api_version.as_str(), object.kind.as_str()),
        ("v1", "ReplicationController") | ("apps/v1", "ReplicaSet" | "Deployment" | "StatefulSet")
    )
}

fn loses_claims_when_scaled(object: &Object) -> bool {
    let json: serde_json::Value =
        object.meta.json.as_deref().and_then(|json| json.parse().ok()).unwrap_or_default();
    let retention = &json["spec"]["persistentVolumeClaimRetentionPolicy"];
    retention["whenScaled"] == "Delete" && retention["whenDeleted"] != "Delete"
}

fn grace(pod: Candidate<'_>) -> Verdict {
    let operation = &pod.request().operation;
    if *operation == Operation::Delete && pod.is_mirror() {
        return proceed("mirror", "it only mirrors a static pod, so the kubelet will bring it back")
            .with_grace(0);
    }
    if let Some(node) =
        pod.node().present().filter(|node| *operation == Operation::Drain && node.is_out_of_service())
    {
        let message = format!("node {} is out of service, so nothing there is left to stop", node.meta);
        return proceed("out-of-service", message).with_grace(0);
    }

    let asked = asked_for(pod);
    // What is asked for is always sent, and the server has the last word: its pod may be newer than ours.
    let granted =
        |code, message: &str| Verdict { grace_seconds: asked.grace_seconds, ..proceed(code, message) };
    match &pod.meta.termination {
        Some(begun) if asked.grace_seconds.is_none_or(|grace| grace >= begun.grace_seconds) => granted(
            "already-terminating",
            "it was already terminating, and a second delete never extends the grace",
        ),
        None if pod.is_finished() => granted("finished", "it has finished, so there is nothing to stop"),
        None if pod.node_name.is_none() => {
            granted("unscheduled", "it never reached a node, so there is nothing to stop")
        }
        _ if asked.grace_seconds == Some(0) && !may_force(pod) => Verdict::refuse(
            Reason::new(
                "needs-force-delete",
                format!("with no grace, {pod} would be forgotten while it may still run"),
            )
            .remedy("accept that with --allow force-delete"),
        ),
        Some(_) if asked.grace_seconds != Some(0) => granted(
            "shortened",
            "it counts from the first delete, and the kubelet may still wait out the longer grace",
        ),
        _ => asked,
    }
}

fn may_force(pod: Candidate<'_>) -> bool {
    pod.request().allows("force-delete") || pod.grace_seconds == 0 || pod.is_finished() || pod.is_mirror()
}

fn asked_for(pod: Candidate<'_>) -> Verdict {
    let options = pod.options();
    let is_delete = pod.request().operation == Operation::Delete;
    let forced =
        || proceed("forced", "it is removed without waiting, and may keep running on its node").with_grace(0);
    match options.grace_seconds {
        None if is_delete && options.force => forced(),
        None => proceed("own-grace", "it is the pod's own"),
        Some(0) if is_delete && !options.force => {
            proceed("least-grace", "0 means 1 without --force").with_grace(1)
        }
        Some(0) => forced(),
        Some(grace) => proceed("asked-grace", "it is what was asked for").with_grace(grace),
    }
}

/// Adds the delete itself, and the removal of finalizers after it.
fn with_steps(verdict: Verdict, object: &Meta, request: &Request, mut steps: Vec<Step>) -> Verdict {
    let propagation = match request.options.cascade {
        None => return verdict,
        Some(Cascade::Background | Cascade::Reap) => Propagation::Background,
        Some(Cascade::Foreground) => Propagation::Foreground,
        Some(Cascade::Orphan) => Propagation::Orphan,
    };
    steps.push(Step::Delete(propagation));

    let is_named = |finalizer: &&String| request.options.remove_finalizers.contains(finalizer);
    let finalizers: Vec<_> = object.finalizers.iter().filter(is_named).cloned().collect();
    if !finalizers.is_empty() {
        if !request.allows("remove-finalizers") {
            let message = format!(
                "taking {} off {object} skips the clean-up it stands for",
                named("finalizer", finalizers)
            );
            return Verdict::refuse(
                Reason::new("needs-grant", message).remedy("accept that with --allow remove-finalizers"),
            );
        }
        steps.push(Step::RemoveFinalizers(finalizers));
    }
    verdict.by_steps(steps)
}

#[cfg(test)]
mod tests {
    use bailiff_guest::testing::{NOW, PodBuilder, Scene, node, object, pod};

    use super::*;

    fn delete(cascade: Cascade) -> Scene {
        Scene::of(Operation::Delete).options(|options| options.cascade = Some(cascade))
    }

    fn grace_in(scene: Scene, asked: Option<u32>, given: PodBuilder) -> (Option<u32>, String) {
        let verdicts =
            scene.options(|options| options.grace_seconds = asked).pod(given).prescribe(&Standard::default());
        (verdicts["p"].grace_seconds, verdicts["p"].reason.code.clone())
    }

    #[test]
    fn zero_means_one_for_delete_unless_forced_and_zero_for_drain() {
        let plain = || delete(Cascade::Background);
        let forced = || plain().options(|options| options.force = true).granting("force-delete");
        assert_eq!(grace_in(plain(), None, pod("p")), (None, "own-grace".into()));
        assert_eq!(grace_in(plain(), Some(0), pod("p")), (Some(1), "least-grace".into()));
        assert_eq!(grace_in(forced(), None, pod("p")), (Some(0), "forced".into()));
        assert_eq!(
            grace_in(Scene::drain().granting("force-delete"), Some(0), pod("p")),
            (Some(0), "forced".into())
        );
        assert_eq!(grace_in(Scene::drain().options(|options| options.force = true), None, pod("p")).0, None);
        assert_eq!(grace_in(Scene::of(Operation::Evict), Some(0), pod("p")).1, "needs-force-delete");
    }

    #[test]
    fn a_second_delete_shortens_but_never_extends() {
        let again = |asked| grace_in(delete(Cascade::Background), asked, pod("p").terminating_since(NOW)).1;
        assert_eq!(
            [again(None), again(Some(30)), again(Some(29))],
            ["already-terminating", "already-terminating", "shortened"]
        );
    }

    #[test]
    fn mirrors_and_pods_of_a_node_that_is_off_get_no_grace() {
        let mirror = pod("p").annotation("kubernetes.io/config.mirror", "x");
        assert_eq!(grace_in(delete(Cascade::Background), None, mirror).0, Some(0));
        assert_eq!(grace_in(Scene::drain(), None, pod("p").on(node("n").out_of_service())).0, Some(0));
        assert_eq!(grace_in(Scene::drain(), None, pod("p").on(node("n").unready())).0, None);
    }

    #[test]
    fn only_workloads_are_reaped() {
        let scene = delete(Cascade::Reap)
            .object(object("apps/v1", "Deployment", "web"))
            .object(object("v1", "Service", "db"));
        let verdicts = scene.prescribe(&Standard::default());
        let delete = Step::Delete(Propagation::Background);
        assert_eq!(verdicts["web"].steps, [Step::ScaleToZero, Step::AwaitPods, delete.clone()]);
        assert_eq!(verdicts["db"].steps, [delete]);
    }

    #[test]
    fn a_reap_never_deletes_claims_that_a_delete_would_keep() {
        let is_refused = |when_deleted: &str| {
            let retention = serde_json::json!({"whenScaled": "Delete", "whenDeleted": when_deleted});
            let mut set = object("apps/v1", "StatefulSet", "db");
            set.meta.json = Some(
                serde_json::json!({"spec": {"persistentVolumeClaimRetentionPolicy": retention}}).to_string(),
            );
            delete(Cascade::Reap).object(set).prescribe(&Standard::default())["db"].refuse
        };
        assert_eq!((is_refused("Retain"), is_refused("Delete")), (true, false));
    }

    #[test]
    fn finalizers_come_off_by_name_and_with_the_grant() {
        let scene = delete(Cascade::Background)
            .options(|options| options.remove_finalizers = vec!["a/x".into(), "c/z".into()])
            .pod(pod("p").with(|pod| pod.meta.finalizers = vec!["a/x".into(), "b/y".into()]));
        assert!(scene.prescribe(&Standard::default())["p"].refuse);
        let granted = scene.granting("remove-finalizers").prescribe(&Standard::default());
        assert_eq!(granted["p"].steps[1], Step::RemoveFinalizers(vec!["a/x".into()]));
    }
}
