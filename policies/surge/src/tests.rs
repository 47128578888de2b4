use bailiff_guest::eviction::{Preparation, Resize};
use bailiff_guest::testing::{BudgetBuilder, NOW, PodBuilder, Scene, WorkloadBuilder, budget, pod, workload};

use super::*;

fn web() -> WorkloadBuilder {
    workload("Deployment", "web")
}

fn closed() -> BudgetBuilder {
    budget("b").healthy(1, 1)
}

fn replica(deployment: WorkloadBuilder, budget: BudgetBuilder) -> PodBuilder {
    pod("p").owned_by(workload("ReplicaSet", "web-abc").owned_by(deployment)).under(budget)
}

fn granted() -> Scene {
    Scene::drain().granting("scale")
}

fn judge(scene: Scene, given: PodBuilder) -> Option<Verdict> {
    scene.pod(given).judge(&Surge::default()).get("p").cloned()
}

#[track_caller]
fn declined(scene: Scene, given: PodBuilder) -> String {
    let verdict = judge(scene, given).unwrap();
    assert_eq!((verdict.decision, verdict.preparation), (Decision::Hold, None));
    verdict.reason.code
}

#[test]
fn an_only_replica_gets_one_more_and_only_one() {
    let verdict = judge(granted(), replica(web(), closed())).unwrap();
    let resize = Resize { uid: "Deployment/web".into(), replicas: 2 };
    assert_eq!(
        (verdict.decision, verdict.preparation),
        (Decision::Allow, Some(Preparation::ScaleUp(resize)))
    );
    assert_eq!(judge(granted(), replica(web().replicas(2).scaled_from(1), budget("b").healthy(2, 2))), None);
}

#[test]
fn a_budget_that_is_open_or_may_yet_open_needs_nothing() {
    let spent = closed().with(|budget| budget.disrupted_pods = vec![("q".into(), NOW)]);
    let stale = closed().with(|budget| budget.observed_generation = 0);
    for waiting in [budget("b"), closed().expecting(2), spent, stale] {
        assert_eq!(judge(granted(), replica(web(), waiting)), None);
    }
    assert_eq!(judge(granted(), replica(web().replicas(2), closed())), None);
}

#[test]
fn a_failed_sibling_is_not_a_replica_on_its_way() {
    let beside = |phase| {
        let set = workload("ReplicaSet", "web-abc").owned_by(web());
        granted().peer(pod("old").phase(phase).owned_by(set))
    };
    let only = || replica(web(), closed().expecting(2));
    assert!(judge(beside("Failed"), only()).unwrap().preparation.is_some());
    assert_eq!(judge(beside("Pending"), only()), None);
}

#[test]
fn a_missing_grant_is_found_before_the_cordon() {
    let verdict = judge(Scene::drain(), replica(web(), closed())).unwrap();
    assert_eq!((verdict.decision, verdict.reason.code.as_str()), (Decision::Deny, NEEDS_GRANT));
}

#[test]
fn one_more_replica_must_open_the_budget() {
    let helps = |min: Option<&str>, max: Option<&str>| {
        let limited = closed().with(|budget| {
            budget.min_available = min.map(String::from);
            budget.max_unavailable = max.map(String::from);
        });
        judge(granted(), replica(web(), limited)).unwrap().preparation.is_some()
    };
    assert_eq!(
        ["1", "50%", "2", "51%", "100%"].map(|min| helps(Some(min), None)),
        [true, true, false, false, false]
    );
    assert_eq!([Some("0"), Some("0%"), None].map(|max| helps(None, max)), [false; 3]);
}

#[test]
fn it_says_why_it_declines() {
    let only = || replica(web(), closed());
    assert_eq!(declined(Scene::drain(), only().draining_since(NOW)), "needs-grant");
    assert_eq!(declined(granted(), replica(web(), budget("b").healthy(1, 2))), "surge-futile");
    assert_eq!(declined(granted(), replica(web().autoscaled_by("web"), closed())), "autoscaled");
    assert_eq!(
        declined(granted(), replica(web().owned_by(workload("App", "shop")), closed())),
        "operator-managed"
    );
    assert_eq!(declined(granted(), only().claim("data", "ReadWriteOnce")), "single-writer");
    assert_eq!(declined(granted(), only().fact(|it: &mut Strategy| it.recreates = true)), "recreate");
    for lookups in [Lookups::OWNER_CHAIN, Lookups::AUTOSCALERS, Lookups::VOLUMES] {
        assert_eq!(
            declined(granted().unreadable(lookups), only().claim("data", "ReadWriteMany")),
            UNREADABLE
        );
    }
}

#[test]
fn it_keeps_out_of_reviews_other_kinds_and_bypassed_budgets() {
    assert_eq!(judge(Scene::of(Operation::Review), replica(web(), closed())), None);
    assert_eq!(judge(granted(), pod("p").owned_by(workload("StatefulSet", "db")).under(closed())), None);
    let deadline = Verdict::allow(Reason::new("deadline", "base")).bypassing_budget();
    assert_eq!(
        granted().pod(replica(web(), closed())).judge_after(&deadline, &Surge::default()).get("p"),
        None
    );
}

#[test]
fn it_leaves_pods_to_a_handover() {
    assert_eq!(judge(granted().granting("release"), replica(web(), closed())), None);
    assert_eq!(judge(granted(), replica(web(), closed()).released()), None);
}
