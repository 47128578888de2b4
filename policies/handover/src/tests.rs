use bailiff_guest::eviction::{Decision, Usage};
use bailiff_guest::objects::Toleration;
use bailiff_guest::testing::{NOW, PodBuilder, Scene, WorkloadBuilder, budget, pod, workload};

use super::*;

fn web() -> WorkloadBuilder {
    workload("Deployment", "web")
}

fn of_revision(name: &str, replica_set: &str) -> PodBuilder {
    let owned =
        pod(name).label(HASH_LABEL, "abc").owned_by(workload("ReplicaSet", replica_set).owned_by(web()));
    let owned = owned.fact(|_: &mut Strategy| {}).fact(|_: &mut HashSelectors| {});
    owned.fact(|_: &mut Quota| {}).fact(|_: &mut Placement| {})
}

fn replica(name: &str) -> PodBuilder {
    of_revision(name, "web-abc")
}

fn granted() -> Scene {
    Scene::drain().granting(GRANT)
}

fn judge_with(settings: &str, scene: Scene, given: PodBuilder) -> Option<Verdict> {
    scene.pod(given).judge(&Handover::from_settings(settings).unwrap()).get("p").cloned()
}

fn judge(scene: Scene, given: PodBuilder) -> Option<Verdict> {
    judge_with("{}", scene, given)
}

fn capacities(verdict: Option<Verdict>) -> Vec<u32> {
    let capacity = |claim: Claim| match claim.usage {
        Usage::Units(share) => share.capacity,
        other => panic!("{other:?}"),
    };
    verdict.unwrap().claims.into_iter().map(capacity).collect()
}

/// The code of the warning with which the pod is left to an ordinary eviction.
#[track_caller]
fn declined(scene: Scene, given: PodBuilder) -> String {
    let scene = scene.pod(given);
    let verdict = scene.judge(&Handover::default())["p"].clone();
    assert_eq!((verdict.decision, verdict.release_seconds()), (Decision::Allow, None));
    assert!(verdict.claims.is_empty());
    assert_eq!(verdict.other, Verdict::allow(verdict.reason.clone()).warning().other);
    verdict.reason.code
}

#[test]
fn a_replacement_gets_the_progress_deadline_unless_the_settings_say_otherwise() {
    let given = || replica("p").fact(|it: &mut Strategy| it.progress_deadline_seconds = 90);
    let wait = |settings| judge_with(settings, granted(), given()).unwrap().release_seconds();
    assert_eq!(["{}", r#"{"waitSeconds": 5}"#].map(wait), [Some(90), Some(5)]);
    assert_eq!(Handover::from_settings(r#"{"waitSeconds": 0}"#).err().unwrap().path, ["waitSeconds"]);
}

#[test]
fn released_pods_use_up_the_surge_until_they_go_and_hold_a_unit_of_the_quota() {
    let scene =
        || granted().peer(replica("a").released()).peer(replica("b").released().terminating_since(NOW));
    let given = || replica("p").fact(|it: &mut Strategy| it.max_surge = 3);
    let limited = || given().fact(|it: &mut Quota| it.room = Some(3));
    assert_eq!(capacities(judge(granted(), given())), [3]);
    assert_eq!(capacities(judge(scene(), limited())), [2, 3]);
    assert_eq!(capacities(judge(scene(), limited().released())), [u32::MAX]);
    assert_eq!(capacities(judge_with(r#"{"pace": "all"}"#, scene(), limited())), [3]);
    assert!(capacities(judge_with(r#"{"pace": "all"}"#, scene(), given())).is_empty());
}

#[test]
fn it_says_why_it_declines() {
    let given = || replica("p");
    let everything = Toleration {
        key: String::new(),
        effect: String::new(),
        operator: "Exists".into(),
        value: String::new(),
    };
    let revised =
        web().with(|it| it.meta.annotations = vec![("deployment.kubernetes.io/revision".into(), "2".into())]);
    for (code, given) in [
        ("recreate", given().fact(|it: &mut Strategy| it.recreates = true)),
        ("no-surge", given().fact(|it: &mut Strategy| it.max_surge = 0)),
        ("paused", given().fact(|it: &mut Strategy| it.paused = true)),
        ("rolling-out", given().owned_by(workload("ReplicaSet", "web-abc").owned_by(revised))),
        ("not-ready", given().unready()),
        (
            "selects-hash",
            given().fact(|it: &mut HashSelectors| it.objects.push("Service default/web".into())),
        ),
        ("single-writer", given().claim("data", "ReadWriteOnce")),
        ("no-quota", given().fact(|it: &mut Quota| it.room = Some(0))),
        ("anti-affinity", given().fact(|it: &mut Placement| it.needs_own_domain = Some("zone".into()))),
        ("stays-on-node", given().fact(|it: &mut Placement| it.pinned = true)),
        ("stays-on-node", given().with(|pod| pod.tolerations.push(everything))),
    ] {
        assert_eq!(declined(granted(), given), code);
    }
    assert_eq!(declined(granted().peer(of_revision("new", "web-def")), given()), "rolling-out");
}

#[test]
fn what_only_looks_like_an_obstacle_is_none() {
    let evict = Scene::of(Operation::Evict).granting(GRANT);
    for (scene, given) in [
        (granted(), replica("p").claim("data", "ReadWriteMany")),
        (granted(), replica("p").fact_unreadable::<Quota>()),
        (granted().peer(of_revision("old", "web-def").terminating_since(NOW)), replica("p")),
        (evict, replica("p").fact(|it: &mut Placement| it.pinned = true)),
    ] {
        assert_eq!(judge(scene, given).unwrap().release_seconds(), Some(600));
    }
}

#[test]
fn a_zero_budget_stays_shut_unless_the_settings_open_it() {
    for (min, max) in [(None, Some("0")), (None, Some("0%")), (Some("100%"), None)] {
        let zero = budget("b").with(|budget| {
            (budget.min_available, budget.max_unavailable) = (min.map(String::from), max.map(String::from));
        });
        let given = replica("p").under(zero);
        assert_eq!(declined(granted(), given.clone()), "zero-budget");
        let opened = judge_with(r#"{"openZeroBudgets": true}"#, granted(), given);
        assert_eq!(opened.unwrap().release_seconds(), Some(600));
    }
    let tight = replica("p").under(budget("b").healthy(1, 1));
    assert_eq!(judge(granted(), tight).unwrap().release_seconds(), Some(600));
}

#[test]
fn a_pod_stays_while_what_would_decide_is_unreadable_or_the_grant_is_missing() {
    for (scene, given) in [
        (granted().unreadable(Lookups::OWNER_CHAIN), replica("p")),
        (granted().unreadable(Lookups::OWNER_PEERS), replica("p")),
        (granted().unreadable(Lookups::VOLUMES), replica("p").claim("data", "ReadWriteMany")),
        (granted().budgets_unreadable(), replica("p")),
        (granted(), replica("p").fact_unreadable::<HashSelectors>()),
    ] {
        let verdict = judge(scene, given).unwrap();
        assert_eq!((verdict.decision, verdict.reason.code.as_str()), (Decision::Hold, "handover-unreadable"));
    }
    let verdict = judge(Scene::drain(), replica("p")).unwrap();
    assert_eq!((verdict.decision, verdict.reason.code.as_str()), (Decision::Deny, NEEDS_GRANT));
}

#[test]
fn it_keeps_out_of_reviews_other_kinds_released_pods_and_bypassed_budgets() {
    assert_eq!(judge(Scene::of(Operation::Review).granting(GRANT), replica("p")), None);
    assert_eq!(judge(granted(), replica("p").owned_by(workload("ReplicaSet", "alone"))), None);
    assert_eq!(judge(granted(), replica("p").released()), None);
    assert_eq!(judge_with(r#"{"match": {"namespaces": ["shop"]}}"#, granted(), replica("p")), None);
    let deadline = Verdict::allow(Reason::new("deadline", "base")).bypassing_budget();
    assert_eq!(granted().pod(replica("p")).judge_after(&deadline, &Handover::default()).get("p"), None);
}
