use bailiff_guest::drain::Decision::{self, Block, Evict, Leave, Wait};
use bailiff_guest::drain::NodeDecision;
use bailiff_guest::objects::{Attachment, VolumeSource};
use bailiff_guest::testing::{NOW, PodBuilder, Scene, budget, pod, workload};
use bailiff_guest::{Lookups, Options};

use super::*;

fn plan(scene: Scene, given: PodBuilder) -> Verdict {
    scene.pod(given).plan(&Standard::default())["p"].clone()
}

fn decide(flags: fn(&mut Options), given: PodBuilder) -> Decision {
    plan(Scene::drain().options(flags), given).decision
}

fn replica(name: &str) -> PodBuilder {
    pod(name).owned_by(workload("ReplicaSet", "web-abc").replicas(2).owned_by(workload("Deployment", "web")))
}

fn daemon() -> PodBuilder {
    pod("p").owned_by(workload("DaemonSet", "agent"))
}

fn no_flags(_: &mut Options) {}

#[test]
fn daemon_set_pods_need_a_flag_and_orphans_need_force() {
    assert_eq!(decide(no_flags, daemon()), Block);
    assert_eq!(decide(|options| options.force = true, daemon()), Block);
    assert_eq!(decide(|options| options.ignore_daemonsets = true, daemon()), Leave);
    assert_eq!(decide(|options| options.ignore_daemonsets = true, daemon().orphaned()), Block);
    assert_eq!(decide(|options| options.force = true, daemon().orphaned()), Evict);
}

#[test]
fn daemon_pods_that_kubectl_evicts_are_left_with_the_flag_and_evicted_once_without() {
    let namesake = workload("DaemonSet", "agent").with(|owner| owner.api_version = "example.com/v1".into());
    for given in [daemon().phase("Failed"), pod("p").owned_by(namesake)] {
        assert_eq!(decide(|options| options.ignore_daemonsets = true, given.clone()), Leave);
        assert_eq!(decide(|options| options.ignore_daemonsets = true, given.clone().orphaned()), Evict);
        assert_eq!(decide(no_flags, given.clone()), Evict);
        assert_eq!(decide(no_flags, given.history(|history| history.returns = 1)), Leave);
    }
}

#[test]
fn what_becomes_of_a_pods_controller_during_the_drain_blocks_nothing() {
    let under_way =
        |given: PodBuilder| decide(|options| options.ignore_daemonsets = true, given.draining_since(NOW));
    assert_eq!(under_way(replica("p").disowned()), Evict);
    assert_eq!(under_way(daemon().disowned()), Leave);
    assert_eq!(under_way(daemon().orphaned()), Leave);
    assert_eq!(under_way(pod("p").terminating_since(NOW)), Evict);
    assert_eq!(under_way(pod("p")), Block);
}

#[test]
fn an_unreadable_daemon_set_is_never_taken_for_a_missing_one() {
    let scene = Scene::drain().options(|options| (options.force, options.ignore_daemonsets) = (true, true));
    let verdict = plan(scene.unreadable(Lookups::CONTROLLER), daemon());
    assert_eq!((verdict.decision, verdict.warnings[0].code.as_str()), (Leave, "daemonset-unreadable"));
}

#[test]
fn mirror_pods_stay_even_when_finished() {
    assert_eq!(
        decide(no_flags, pod("p").annotation("kubernetes.io/config.mirror", "x").phase("Failed")),
        Leave
    );
}

#[test]
fn local_data_and_bare_pods_need_consent_unless_finished() {
    let scratch = || replica("p").volume("cache", VolumeSource::Memory);
    assert_eq!(decide(no_flags, scratch()), Block);
    assert_eq!(decide(no_flags, scratch().phase("Succeeded")), Evict);
    let accepted = plan(Scene::drain().options(|options| options.delete_emptydir_data = true), scratch());
    assert_eq!(accepted.warnings[0].message, "pod default/p loses the data in its emptyDir volume cache");
    assert_eq!(decide(no_flags, pod("p")), Block);
    assert_eq!(decide(no_flags, pod("p").phase("Succeeded")), Evict);
    assert_eq!(decide(|options| options.force = true, pod("p")), Evict);
}

#[test]
fn later_filters_stand_behind_the_first() {
    let verdict = plan(Scene::drain(), pod("p").volume("cache", VolumeSource::EmptyDir));
    let behind: Vec<_> = verdict.fallbacks.iter().map(|next| next.reason.code.as_str()).collect();
    assert_eq!(verdict.reason.code, "local-data");
    assert_eq!(behind, ["no-controller", "on-node"]);
}

#[test]
fn the_skip_limit_counts_whole_seconds_from_the_deadline() {
    let past = |by| {
        let scene = Scene::drain().options(|options| options.skip_wait_seconds = Some(2));
        plan(scene, replica("p").terminating_since(NOW - seconds(30) - by))
    };
    assert_eq!((past(2999).decision, past(2999).until), (Evict, Some(NOW + 1)));
    assert_eq!(past(3000).decision, Leave);
}

#[test]
fn critical_pods_go_later() {
    assert_eq!(plan(Scene::drain(), replica("p")).wave, Some(0));
    assert_eq!(plan(Scene::drain(), replica("p").with(|pod| pod.priority = 2_000_000_000)).wave, Some(100));
}

#[test]
fn losing_every_replica_without_a_budget_is_warned_of() {
    let both = plan(Scene::drain().pod(replica("q")), replica("p"));
    assert_eq!(
        both.warnings[0].message,
        "Deployment default/web has no budget and will lose all 2 replicas at once"
    );
    assert_eq!(plan(Scene::drain(), replica("p")).warnings, []);
    assert_eq!(plan(Scene::drain().pod(replica("q")), replica("p").under(budget("b"))).warnings, []);
}

#[test]
fn a_pod_that_keeps_coming_back_blocks() {
    assert_eq!(decide(no_flags, replica("p").history(|history| history.returns = 1)), Evict);
    assert_eq!(decide(no_flags, replica("p").history(|history| history.returns = 2)), Block);
}

#[test]
fn the_load_balancer_hold_runs_from_the_cordon() {
    let held = || Scene::drain().options(|options| options.load_balancer_hold_seconds = Some(60));
    let verdict = plan(held(), replica("p"));
    assert_eq!((verdict.decision, verdict.until), (Wait, Some(NOW + seconds(60))));
    assert_eq!(held().plan_node(&Standard::default()).unwrap().decision, NodeDecision::Wait);
    assert_eq!(plan(held().at(NOW + seconds(60)), replica("p")).decision, Evict);
}

#[test]
fn the_detach_wait_is_bounded_and_ignores_volumes_of_pods_that_stay() {
    let attached =
        Attachment { name: "csi-1".into(), node_name: "node-1".into(), volume: Some("data".into()) };
    let scene = Scene::drain()
        .options(|options| options.wait_for_detach = true)
        .site(|site| site.attachments = Ok(vec![attached]));
    let decision = |scene: Scene| scene.plan_node(&Standard::default()).unwrap().decision;
    assert_eq!(decision(scene.clone()), NodeDecision::Wait);
    assert_eq!(decision(scene.clone().at(NOW + seconds(300))), NodeDecision::Block);
    assert_eq!(decision(scene.clone().unreadable(Lookups::ATTACHMENTS)), NodeDecision::Block);
    assert_eq!(decision(scene.clone().pod(daemon().claim("data", "ReadWriteOnce"))), NodeDecision::Done);
    assert_eq!(plan(scene, replica("p").with(|pod| pod.priority = 2_000_000_000)).decision, Wait);
}

#[test]
fn a_deadline_above_budgets_starts_the_node_in_time_for_the_longest_grace_that_it_must_give() {
    let lasting = |pod: PodBuilder, grace| pod.with(|pod| pod.grace_seconds = grace);
    let scene = Scene::drain()
        .options(|options| options.ignore_daemonsets = true)
        .request(|request| request.deadline = Some(NOW + seconds(100)))
        .pod(lasting(replica("p"), 10))
        .pod(lasting(replica("q"), 40))
        .pod(lasting(daemon(), 90));
    let start_by = |scene: Scene| scene.plan_node(&Standard::default()).unwrap().start_by;
    assert_eq!(start_by(scene.clone()), None);
    assert_eq!(start_by(scene.granting("bypass-budget")), Some(NOW + seconds(48)));
}
