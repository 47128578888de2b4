//! When a replacement is said to stay Pending, where that hangs on other pending pods or on the scheduler's choices.

use super::*;
use crate::plan::sketch::Sketch;
use crate::plan::{ZONE, with_room};

const STAYS_PENDING: &str = "stays-pending";

/// Checks the node `old`, and leaves out the warnings.
async fn blockers_of(sketch: &Sketch) -> Checked {
    let mut checked = check_at(&sketch.on_desk(), "old --snapshot cluster.json").await;
    checked.0["findings"].as_array_mut().unwrap().retain(|finding| finding["severity"] == "blocker");
    checked
}

/// Makes the pod one for which the scheduler has found no node.
fn pending(sketch: Sketch, name: &str) -> Sketch {
    sketch.changing("Pod", name, |pod| {
        pod["spec"].as_object_mut().unwrap().remove("nodeName");
        let unschedulable = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
        pod["status"] = json!({"phase": "Pending", "conditions": [unschedulable]});
    })
}

/// `old` and `spare` are in the west, and `far` is in the east.
fn two_zones() -> Sketch {
    Sketch::of_nodes(&[]).with_all([
        node("old").zone("west"),
        node("spare").zone("west"),
        node("far").zone("east"),
    ])
}

fn with_cpu(name: &str, cpu: &str) -> Node {
    with_room(node(name), json!({"cpu": cpu}))
}

/// Moves `easy` and then `picky`, which can use only `ssd`. That and `plain` have room for one of them each.
fn race_for(ssd: &str, plain: &str, shape: impl FnOnce(Workload) -> Workload) -> Sketch {
    let picky = stateful_set("picky", 1).requesting("cpu", "1").selecting_nodes("disk", "ssd");
    Sketch::of_nodes(&["old"])
        .with_all([with_cpu(ssd, "1").label("disk", "ssd"), with_cpu(plain, "1")])
        .running(shape(deployment("easy", 1).requesting("cpu", "1")), &["old"])
        .running(picky, &["old"])
}

/// Either constraint allows `web` one pod in the west and one in the east, before the drain and after it.
#[tokio::test]
async fn a_deployment_that_keeps_as_many_pods_on_nodes_is_no_blocker() {
    let web = deployment("web", 3);
    for web in [web.clone().spreading("web", ZONE), web.away_from("web", ZONE)] {
        let zones = two_zones().with(node("shut").zone("north").taint("dedicated", "NoSchedule"));
        let sketch = pending(zones.running(web, &["old", "far", "far"]), "web-2");

        blockers_of(&sketch).await.assert_is(PASSES, &[]);
        blockers_of(&sketch.without("Node", "spare")).await.only(FAILS, STAYS_PENDING);
    }
}

#[tokio::test]
async fn a_member_of_a_stateful_set_is_stranded_although_another_takes_its_place() {
    let set = two_zones().running(stateful_set("db", 3).away_from("db", ZONE), &["old", "far", "far"]);

    blockers_of(&pending(set, "db-2")).await.only(FAILS, STAYS_PENDING);
}

/// `rival` may get into the west between the end of `db-0` and the making of its replacement.
#[tokio::test]
async fn a_pending_pod_of_another_workload_may_take_the_place_that_the_drain_frees() {
    let sketch = (two_zones().without("Node", "far").running(stateful_set("db", 1), &["old"]))
        .running(deployment("rival", 1).away_from("db", ZONE), &["spare"]);

    let checked = blockers_of(&pending(sketch, "rival-0")).await;

    checked.assert_is(CANNOT_TELL, &[]).assert_mentions("unknowns", "placement");
}

/// A node like `old` has room for `web` beside `db-0`, but not once `db-1` has followed.
#[tokio::test]
async fn another_node_is_not_offered_where_a_stateful_set_that_is_behind_would_fill_it() {
    let with_set_of = |replicas: u32| {
        let sketch = (Sketch::of_nodes(&[]).with(with_cpu("old", "4")))
            .running(deployment("web", 1).requesting("cpu", "2"), &["old"])
            .running(pod("bare").requesting("cpu", "2"), &["old"])
            .running(stateful_set("db", replicas).requesting("cpu", "2"), &["old"]);
        pending(sketch, "db-0")
    };
    for (replicas, fixes) in [(1, 1), (2, 0)] {
        let checked = blockers_of(&with_set_of(replicas)).await;
        assert_eq!(
            checked.only(FAILS, STAYS_PENDING)["fixes"].as_array().unwrap().len(),
            fixes,
            "{replicas}"
        );
    }
}

#[tokio::test]
async fn a_check_cannot_tell_which_of_two_equal_nodes_is_filled_even_beside_a_sure_blocker() {
    for (ssd, plain) in [("new-1", "new-2"), ("new-2", "new-1")] {
        let sketch = race_for(ssd, plain, |easy| easy);
        blockers_of(&sketch).await.assert_is(CANNOT_TELL, &[]).assert_mentions("unknowns", "placement");

        let shut = sketch.running(deployment("web", 1), &["old"]).protected(budget("web").min_available(1));
        blockers_of(&shut).await.only(FAILS, NEVER_OPENS);
    }
}

#[tokio::test]
async fn a_replacement_goes_to_the_node_that_it_prefers() {
    let preferring = |name: &str| race_for("new-1", "new-2", |easy| easy.preferring(name));

    blockers_of(&preferring("new-1")).await.only(FAILS, STAYS_PENDING);
    blockers_of(&preferring("new-2")).await.assert_is(PASSES, &[]);
}

/// `easy` keeps out of the zone in which it has a pod already.
#[tokio::test]
async fn a_replacement_goes_to_the_zone_that_has_least_of_its_workload() {
    let beside = |zone: &str| {
        race_for("new-1", "new-2", |easy| easy)
            .with_all([
                with_cpu("new-1", "1").label("disk", "ssd").zone("east"),
                with_cpu("new-2", "1").zone("west"),
            ])
            .with(with_cpu("full", "2").zone(zone))
            .running(deployment("easy", 3).requesting("cpu", "1"), &["old", "full", "full"])
    };

    blockers_of(&beside("west")).await.only(FAILS, STAYS_PENDING);
    blockers_of(&beside("east")).await.assert_is(PASSES, &[]);
}
