//! Each thing that the model cannot know, and the nearest case in which it can.

use super::sketch::{NOW, references_to};
use super::*;

fn plain() -> Sketch {
    Sketch::guarded(|web| web)
}

/// A custom resource.
fn database() -> Value {
    let metadata = json!({"namespace": "default", "name": "main"});
    json!({"apiVersion": "example.com/v1", "kind": "Database", "metadata": metadata})
}

fn owned_by_database() -> Value {
    json!({"metadata": {"ownerReferences": references_to(&database())}})
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_an_operator_will_lift_its_budget() {
    let closed = budget("web").min_available(2);
    let owned = closed.clone().merge(owned_by_database());
    plain().with(database()).protected(owned).plan("a").await.assert_hangs_on("operator-budget");
    plain().protected(closed).plan("a").await.assert_verdict(STICKS).entry("blockers", "budget-never-opens");

    let open = budget("web").min_available(1).merge(owned_by_database());
    plain().with(database()).protected(open).plan("a").await.assert_verdict(FINISHES);
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_a_changed_budget_will_be_counted() {
    let changed = plain().changing("PodDisruptionBudget", "web", |budget| {
        budget["metadata"]["generation"] = json!(2);
    });
    changed.plan("a").await.assert_hangs_on("uncounted-budget");
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_an_autoscaler_will_add_a_node() {
    let full = plain().without("Node", "b");
    full.plan("a").await.assert_verdict(STICKS);

    let managed = node("a").label("karpenter.sh/nodepool", "default");
    full.clone().with(managed.clone()).plan("a").await.assert_hangs_on("autoscaler");
    plain().with(managed).plan("a").await.assert_verdict(FINISHES);

    let metadata = json!({"namespace": "kube-system", "name": "cluster-autoscaler-status"});
    let status = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    full.with(status).plan("a").await.assert_hangs_on("autoscaler");
}

#[tokio::test]
async fn a_plan_cannot_tell_what_another_scheduler_will_do_but_that_may_not_matter() {
    let custom = Sketch::guarded(|web| web.merge_pod(json!({"spec": {"schedulerName": "volcano"}})));
    custom.plan("a").await.assert_hangs_on("custom-scheduler").assert_mentions("unknowns", "volcano");

    // With no budget, nothing waits for the replacements.
    let plan = custom.without("PodDisruptionBudget", "web").plan("a").await;
    assert_eq!(plan.assert_verdict(FINISHES).entry("unknowns", "custom-scheduler")["decisive"], false);
}

#[tokio::test]
async fn a_plan_does_not_guess_at_constraints_that_it_does_not_model() {
    // A running pod has lost its gates, so only the template shows them.
    let gated = plain().changing("ReplicaSet", "web-v1", |set| {
        set["spec"]["template"]["spec"]["schedulingGates"] = json!([{"name": "example.com/quota"}]);
    });
    let device = json!({"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}});
    let claiming = Sketch::guarded(|web| web.merge_pod(device));
    let unreadable = Sketch::guarded(|web| web.requesting("cpu", "plenty"));

    let volume = |claim: &str| bound_volume("default", claim, HOST, &["a", "b"]);
    let mounting = Sketch::guarded(|web| web.claiming("data")).with_all(volume("data"));
    mounting.plan("a").await.assert_verdict(FINISHES);
    let unbound = mounting.clone().changing("PersistentVolumeClaim", "data", |claim| {
        claim["spec"]["volumeName"] = Value::Null;
    });
    let limit = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": {"name": "b"},
        "spec": {"drivers": [{"name": "disks.example.com", "nodeID": "b", "allocatable": {"count": 1}}]},
    });
    let limited =
        mounting.with(limit).with_all(volume("logs")).running(pod("tenant").claiming("logs"), &["b"]);

    for sketch in [gated, claiming, unreadable, unbound, limited] {
        sketch.plan("a").await.assert_hangs_on("unmodelled-constraint");
    }
}

/// The namesake is made from the new template, and no pod shows whether that one can run.
#[tokio::test]
async fn a_plan_cannot_tell_what_a_stateful_sets_newer_template_will_make() {
    let set = stateful_set("db", 2)
        .label("controller-revision-hash", "db-v1")
        .merge(json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    let wanting = |revision: &str| {
        Sketch::of_nodes(&["a", "b"])
            .running(set.clone(), &["a", "a"])
            .changing("StatefulSet", "db", |set| set["status"]["updateRevision"] = json!(revision))
            .protected(budget("db").max_unavailable(1))
    };
    wanting("db-v1").plan("a").await.assert_verdict(FINISHES).assert_no("unknowns");
    let plan = wanting("db-v2").plan("a").await;
    plan.assert_hangs_on("unmodelled-constraint").assert_mentions("unknowns", "template");
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_a_replacement_will_preempt() {
    let crowded = |spec: Value| {
        Sketch::guarded(|web| web.requesting("cpu", "1").merge_pod(json!({"spec": spec})))
            .with(with_room(node("b"), json!({"cpu": "1"})))
            .running(pod("filler").requesting("cpu", "1"), &["b"])
    };
    crowded(json!({"priority": 1000})).plan("a").await.assert_hangs_on("preemption");
    crowded(json!({"priority": 1000, "preemptionPolicy": "Never"})).plan("a").await.assert_verdict(STICKS);
    crowded(json!({"priority": 0})).plan("a").await.assert_verdict(STICKS);
}

/// `urgent` moves first, and the only room for it is that of `web-1`. Preemption may break a budget, and then
/// `web-0` cannot go.
#[tokio::test]
async fn a_plan_cannot_tell_whether_a_replacement_will_preempt_a_pod_that_a_budget_counts_on() {
    let plan_with = async |spec: Value| {
        let urgent = deployment("urgent", 1).requesting("cpu", "1").merge_pod(json!({"spec": spec}));
        let sketch = Sketch::of_nodes(&["old-1", "old-2"])
            .with(with_room(node("new"), json!({"cpu": "1"})))
            .running(urgent, &["old-1"])
            .running(deployment("web", 2).requesting("cpu", "1"), &["old-2", "new"])
            .protected(budget("web").max_unavailable(1));
        sketch.plan("old-1 old-2").await
    };
    plan_with(json!({"priority": 1000})).await.assert_hangs_on("preemption");
    plan_with(json!({"priority": 1000, "preemptionPolicy": "Never"})).await.assert_verdict(FINISHES);
    plan_with(json!({"priority": 0})).await.assert_verdict(FINISHES);
}

/// `easy` moves first, to either of two equal nodes. `picky` can use only one of them.
#[tokio::test]
async fn a_plan_cannot_tell_which_of_two_equal_nodes_the_scheduler_will_fill() {
    let picky = deployment("picky", 2).requesting("cpu", "1").selecting_nodes("disk", "ssd");
    let spares = |cpu: &str, ssd: &str| {
        Sketch::of_nodes(&["old-1", "old-2"])
            .with_all(["new-1", "new-2"].map(|name| with_room(node(name), json!({"cpu": cpu}))))
            .changing("Node", ssd, |node| node["metadata"]["labels"]["disk"] = json!("ssd"))
            .running(deployment("easy", 1).requesting("cpu", "1"), &["old-1"])
            .running(picky.clone(), &["old-2", "old-2"])
            .protected(budget("picky").max_unavailable(1))
    };
    for ssd in ["new-1", "new-2"] {
        spares("1", ssd).plan("old-1 old-2").await.assert_hangs_on("placement");
    }
    spares("2", "new-1").plan("old-1 old-2").await.assert_verdict(FINISHES);
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_a_custom_controller_will_replace_its_pod() {
    let member = |name: &str| pod(name).label("app", "db").merge(owned_by_database());
    let sketch = Sketch::of_nodes(&["a", "b"])
        .with(database())
        .running(member("db-0"), &["a"])
        .running(member("db-1"), &["a"]);
    sketch.plan("a").await.assert_verdict(FINISHES);
    sketch.protected(budget("db").min_available(1)).plan("a").await.assert_hangs_on("custom-controller");
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_a_finalizer_will_be_taken_off() {
    let plan = Sketch::guarded(|web| web.finalizer("example.com/backup")).plan("a").await;
    plan.assert_hangs_on("finalizer").assert_mentions("unknowns", "example.com/backup");
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_a_young_pod_will_become_ready() {
    let with_peer = |status: fn(&Value) -> Value, created: &str| {
        Sketch::of_nodes(&["a", "b"])
            .running(deployment("web", 2), &["a", "b"])
            .reporting("web-1", status)
            .changing("Pod", "web-1", |pod| {
                pod["metadata"]["creationTimestamp"] = json!(created);
                pod["status"]["startTime"] = json!(created);
                for condition in pod["status"]["conditions"].as_array_mut().into_iter().flatten() {
                    condition["lastTransitionTime"] = json!(created);
                }
            })
            .protected(budget("web").max_unavailable(1))
    };
    with_peer(unready_status, NOW).plan("a").await.assert_hangs_on("readiness");
    for broken in [with_peer(crashing_status, NOW), with_peer(unready_status, "2027-01-08T11:00:00Z")] {
        broken.plan("a").await.assert_verdict(STICKS).assert_mentions("blockers", "web-1");
    }
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_a_pod_that_it_waits_for_will_finish() {
    let awaiting = |workload: Workload| {
        let workload = workload.label("cluster.x-k8s.io/drain", "wait-completed");
        Sketch::of_nodes(&["a", "b"]).running(workload, &["a"])
    };
    awaiting(job("report", 1)).plan("a --policy annotations").await.assert_hangs_on("completion");
    awaiting(deployment("web", 1)).plan("a --policy annotations").await.assert_verdict(STICKS);
}

#[tokio::test]
async fn a_plan_cannot_tell_whether_a_drain_will_beat_a_limit_close_to_its_estimate() {
    plain().plan("a --timeout 24h").await.assert_verdict(FINISHES).assert_takes(50);
    for limit in ["--timeout 47s", "--timeout 54s", "--deadline 54s"] {
        plain().plan(&format!("a {limit}")).await.assert_hangs_on("timing");
    }
}

#[tokio::test]
async fn only_recent_restarts_are_a_crash_loop() {
    // Its readiness probe has just failed, and it holds the budget shut until it is back.
    let restarted_at = |time: &str| {
        let sketch = Sketch::of_nodes(&["a", "b"]).running(deployment("web", 2), &["a", "b"]);
        let unready = sketch.changing("Pod", "web-1", |pod| {
            pod["status"]["conditions"][1] =
                json!({"type": "Ready", "status": "False", "lastTransitionTime": "2027-01-08T11:59:50Z"});
            pod["status"]["containerStatuses"] =
                json!([{"restartCount": 4, "state": {"running": {"startedAt": time}}}]);
        });
        unready.protected(budget("web").max_unavailable(1))
    };
    restarted_at("2027-01-08T11:59:50Z").plan("a").await.assert_verdict(STICKS);
    restarted_at("2027-01-08T09:05:00Z")
        .plan("a")
        .await
        .assert_verdict(CANNOT_TELL)
        .entry("unknowns", "readiness");
}
