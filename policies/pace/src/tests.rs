use bailiff_guest::Operation;
use bailiff_guest::eviction::Decision::{Allow, Hold};
use bailiff_guest::eviction::{Share, Usage};
use bailiff_guest::testing::{NOW, PodBuilder, Scene, budget, pod, workload};

use super::*;

/// A pod of a two-replica Deployment, in a ReplicaSet of its own as in the middle of a rollout.
fn replica(name: &str) -> PodBuilder {
    pod(name).owned_by(workload("ReplicaSet", name).owned_by(workload("Deployment", "web").replicas(2)))
}

/// With a minimum, it counts the peers itself.
fn judge(scene: Scene, given: PodBuilder) -> Option<Verdict> {
    scene.pod(given).judge(&Pace { min_ready_seconds: 1, ..Pace::default() }).get("p").cloned()
}

fn beside(other: PodBuilder) -> Verdict {
    judge(Scene::drain().peer(other), replica("p")).unwrap()
}

#[test]
fn replicas_share_one_turn_across_replica_sets_until_they_are_gone() {
    let turn = Usage::Units(Share { key: "pace/Deployment/web".into(), capacity: 1 });
    let leaving = judge(Scene::drain(), replica("p").unready().terminating_since(NOW)).unwrap();
    for verdict in [beside(replica("q")), leaving] {
        assert_eq!((verdict.decision, &verdict.claims[0].usage), (Allow, &turn));
    }
}

#[test]
fn the_next_waits_until_the_replacement_is_ready() {
    assert_eq!(beside(replica("q").terminating_since(NOW)).decision, Hold);
    assert_eq!(judge(Scene::drain(), replica("p")).unwrap().decision, Hold);
    assert_eq!(
        beside(replica("q").unready()).reason.message,
        "Deployment default/web has no budget, and 1 of 2 replicas available"
    );
}

#[test]
fn with_no_minimum_it_goes_by_the_hosts_count() {
    let counted = |ready| replica("p").fact(|replicas: &mut Replicas| replicas.ready = ready);
    for (given, code) in [
        (counted(Some(2)), Some("paced")),
        (counted(Some(1)), Some("awaiting-replica")),
        (counted(None), None),
        (replica("p").fact_unreadable::<Replicas>(), Some("workload-unreadable")),
        (replica("p"), Some("workload-unreadable")),
    ] {
        let verdicts = Scene::drain().pod(given).judge(&Pace::default());
        assert_eq!(verdicts.get("p").map(|verdict| verdict.reason.code.as_str()), code);
    }
}

#[test]
fn its_own_count_takes_the_pods_that_the_hosts_does() {
    let web = || workload("Deployment", "web").replicas(9);
    let member = |name: &str, kind: &str| pod(name).owned_by(workload(kind, name).owned_by(web()));
    let scene = Scene::drain()
        .peer(member("new", "ReplicaSet"))
        .peer(member("released", "ReplicaSet").released())
        .peer(member("starting", "ReplicaSet").unready())
        .peer(member("terminating", "ReplicaSet").terminating_since(NOW))
        .peer(member("stranger", "StatefulSet"));
    assert_eq!(
        judge(scene, member("p", "ReplicaSet")).unwrap().reason.message,
        "Deployment default/web has no budget, and 3 of 9 replicas available"
    );
}

#[test]
fn a_replacement_can_be_given_time_to_settle() {
    let policy = Pace::from_settings(r#"{"minReadySeconds": 30}"#).unwrap();
    let scene = Scene::drain().pod(replica("p")).peer(replica("q").with(|pod| pod.ready_since = Some(NOW)));
    assert_eq!(scene.judge(&policy)["p"].until, Some(NOW + seconds(30)));
    assert_eq!(scene.at(NOW + seconds(30)).judge(&policy)["p"].decision, Allow);
}

#[test]
fn an_only_replica_goes_at_once() {
    assert_eq!(
        judge(Scene::drain(), pod("p").owned_by(workload("StatefulSet", "db"))).unwrap().decision,
        Allow
    );
}

#[test]
fn another_stateful_set_of_the_same_operator_does_not_count() {
    let shard = |name| workload("StatefulSet", name).replicas(2).owned_by(workload("Cluster", "db"));
    let scene = Scene::drain().peer(pod("q").owned_by(shard("b")));
    assert_eq!(judge(scene, pod("p").owned_by(shard("a"))).unwrap().decision, Hold);
}

#[test]
fn pods_with_a_budget_or_nothing_to_lose_are_not_paced() {
    let daemon = pod("p").owned_by(workload("DaemonSet", "agent"));
    for given in [replica("p").under(budget("b")), replica("p").unready(), daemon, pod("p")] {
        assert_eq!(judge(Scene::drain(), given), None);
    }
    let elsewhere = Pace::from_settings(r#"{"match": {"namespaces": ["shop"]}}"#).unwrap();
    assert_eq!(Scene::drain().pod(replica("p")).judge(&elsewhere).get("p"), None);
}

#[test]
fn unreadable_is_never_taken_for_safe() {
    let review = Scene::of(Operation::Review).budgets_unreadable();
    assert_eq!(judge(review, replica("p").under(budget("b"))).unwrap().reason.code, "awaiting-replica");
    for lookups in [Lookups::OWNER_CHAIN, Lookups::OWNER_PEERS] {
        let verdict = judge(Scene::drain().unreadable(lookups), replica("p")).unwrap();
        assert_eq!((verdict.decision, verdict.reason.code.as_str()), (Hold, "workload-unreadable"));
    }
}
