use bailiff_guest::drain::Decision::{self, Block, Evict, Leave, Wait};
use bailiff_guest::drain::Verdict;
use bailiff_guest::eviction::Decision::{Deny, Hold};
use bailiff_guest::objects::{VolumeSource, seconds};
use bailiff_guest::testing::{NOW, PodBuilder, Scene, pod, workload};

use super::*;
use crate::autoscaler::{SAFE_TO_EVICT, SAFE_VOLUMES};
use crate::cluster_api::DRAIN;
use crate::karpenter::DO_NOT_DISRUPT;

fn judge(given: PodBuilder) -> Option<eviction::Verdict> {
    Scene::drain().pod(given).judge(&Annotations::default()).get("p").cloned()
}

fn plan(base: &Verdict, given: PodBuilder) -> Option<Verdict> {
    Scene::drain().pod(given).plan_after(base, &Annotations::default()).get("p").cloned()
}

/// The decision, and whether it overrides the base.
fn decide(base: &Verdict, given: PodBuilder) -> Option<(Decision, bool)> {
    plan(base, given).map(|verdict| (verdict.decision, verdict.overrides_base))
}

/// A base that would evict, were it not for these objections.
fn objecting(codes: &[&str]) -> Verdict {
    let evict = Verdict::evict(Reason::new("on-node", "base"));
    codes.iter().rfold(evict, |next, code| Verdict::block(Reason::new(*code, "base")).otherwise(next))
}

#[test]
fn do_not_disrupt_holds_only_active_pods() {
    let protected = || pod("p").annotation(DO_NOT_DISRUPT, "true");
    assert_eq!(judge(protected()).map(|verdict| (verdict.decision, verdict.until)), Some((Hold, None)));
    assert_eq!(judge(protected().phase("Succeeded")), None);
    assert_eq!(judge(protected().terminating_since(NOW)), None);
}

#[test]
fn a_duration_counts_from_the_pods_start() {
    let hour_old = |value| pod("p").annotation(DO_NOT_DISRUPT, value);
    assert_eq!(judge(hour_old("1h30m")).unwrap().until, Some(NOW + seconds(1800)));
    assert_eq!(judge(hour_old("1h")), None);
    assert_eq!(judge(hour_old("1s").with(|pod| pod.started = None)).unwrap().decision, Hold);
}

#[test]
fn values_that_mean_nothing_are_warned_of() {
    let given = pod("p").annotation(DO_NOT_DISRUPT, "True").label(DRAIN, "never");
    assert_eq!(judge(given.clone()), None);
    let verdict = plan(&objecting(&[]), given).unwrap();
    assert_eq!((verdict.decision, verdict.overrides_base, verdict.warnings.len()), (Evict, false, 2));
}

#[test]
fn not_safe_to_evict_blocks_the_node_unless_the_pod_belongs_to_it() {
    let pinned = || pod("p").annotation(SAFE_TO_EVICT, "false");
    assert_eq!(judge(pinned()).unwrap().decision, Deny);
    assert_eq!(decide(&objecting(&[]), pinned().label(DRAIN, "skip")), Some((Block, false)));
    assert_eq!(decide(&objecting(&[]), pinned().terminating_since(NOW)), None);
    assert_eq!(decide(&objecting(&["daemonset"]), pinned().owned_by(workload("DaemonSet", "agent"))), None);
}

#[test]
fn safe_to_evict_stands_for_both_of_kubectls_flags_and_no_more() {
    let safe = || pod("p").annotation(SAFE_TO_EVICT, "true");
    assert_eq!(decide(&objecting(&["local-data", "no-controller"]), safe()), Some((Evict, true)));
    assert_eq!(plan(&objecting(&["local-data", "comes-back"]), safe()).unwrap().reason.code, "comes-back");
    assert_eq!(decide(&objecting(&["daemonset", "local-data"]), safe()), None);
    assert_eq!(judge(safe().annotation(DO_NOT_DISRUPT, "true")).unwrap().decision, Hold);
}

#[test]
fn every_local_volume_must_be_listed_and_only_their_loss_is_waived() {
    let listing = |names| {
        let disks = pod("p").volume("a", VolumeSource::EmptyDir).volume("b", VolumeSource::HostPath);
        disks.volume("c", VolumeSource::Memory).annotation(SAFE_VOLUMES, names)
    };
    let base = objecting(&["local-data"]);
    assert_eq!(decide(&base, listing("a,b")), Some((Evict, true)));
    assert_eq!(decide(&base, listing("a")), None);
    assert_eq!(decide(&base, listing("a, b")), None);
    let bare = plan(&objecting(&["local-data", "no-controller"]), listing("a,b")).unwrap();
    assert_eq!((bare.decision, bare.reason.code.as_str()), (Block, "no-controller"));
}

#[test]
fn a_job_is_waited_for_until_it_has_finished() {
    for job in [pod("p").label(DRAIN, "WaitCompleted"), pod("p").annotation(SAFE_TO_EVICT, "on-completion")] {
        assert_eq!(decide(&objecting(&["no-controller"]), job.clone()), Some((Wait, true)));
        assert_eq!(decide(&objecting(&[]), job.clone().phase("Succeeded")), None);
        assert_eq!(decide(&Verdict::leave(Reason::new("skip-wait", "base")), job), None);
    }
}

#[test]
fn skip_lifts_only_objections_to_evicting() {
    let skipped = || pod("p").label(DRAIN, "skip");
    assert_eq!(decide(&objecting(&["no-controller"]), skipped()), Some((Leave, true)));
    assert_eq!(decide(&Verdict::block(Reason::new("unconfirmed", "base")), skipped()), Some((Leave, false)));
}

#[test]
fn each_tool_can_be_switched_off() {
    let policy = Annotations::from_settings(
        r#"{"karpenter": false, "clusterAutoscaler": false, "clusterApi": false}"#,
    )
    .unwrap();
    let given =
        pod("p").annotation(DO_NOT_DISRUPT, "true").annotation(SAFE_TO_EVICT, "false").label(DRAIN, "skip");
    let scene = Scene::drain().pod(given);
    assert_eq!(scene.judge(&policy).get("p"), None);
    assert_eq!(scene.plan(&policy).get("p"), None);
}
