//! Each kind of hard drain, and the root that `why` names for it.

use super::*;
use crate::plan::webhook::installed;
use crate::plan::{HOST, bound_volume, crashing_status, unready_status};
use crate::policies::desk::Ran;

const MANUAL: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/unstick-a-drain.md"));

const AN_HOUR_AGO: &str = "2027-01-08T11:00:00Z";
const SOON: &str = "2027-01-08T12:00:20Z";

async fn why(sketch: &Sketch, args: &str) -> Ran {
    sketch.on_desk().bailiff(&format!("why -f cluster.json {args}")).await
}

/// Asks about the node `a`.
async fn assert_root(sketch: &Sketch, flags: &str, exit: i32, code: &str, fragments: &[&str]) -> Value {
    chain(&why(sketch, &format!("a -o json {flags}")).await.assert_code(exit).json_lines(), code, fragments)
}

fn plain() -> Sketch {
    Sketch::guarded(|web| web)
}

/// `web-0` is on `a`, and its budget keeps it unless `web-1` on `b` is Ready.
fn with_peer(change: impl FnOnce(Sketch) -> Sketch) -> Sketch {
    let sketch = Sketch::of_nodes(&["a", "b"]).running(deployment("web", 2), &["a", "b"]);
    change(sketch).protected(budget("web").max_unavailable(1))
}

/// As [`with_peer`], but `web-1` of this workload is being deleted, and has no replacement yet.
fn with_stopping_peer(workload: Workload, deadline: &str) -> Sketch {
    let sketch = Sketch::of_nodes(&["a", "b"]).running(workload, &["a", "b"]);
    let sketch =
        sketch.reporting("web-1", unready_status).changing("Pod", "web-1", |pod| stopping(pod, deadline));
    sketch.protected(budget("web").max_unavailable(1))
}

fn stopping(pod: &mut Value, deadline: &str) {
    pod["metadata"]["deletionTimestamp"] = json!(deadline);
    pod["metadata"]["deletionGracePeriodSeconds"] = json!(30);
}

/// Its grace ran out an hour ago.
fn overdue(pod: &mut Value) {
    stopping(pod, AN_HOUR_AGO);
}

#[tokio::test]
async fn the_manuals_example_is_what_why_prints() {
    let sketch = Sketch::of_nodes(&[])
        .with(node("node-1").cordoned())
        .with(with_room(node("node-3"), json!({"cpu": "750m"})))
        .running(deployment("web", 3).requesting("cpu", "1"), &["node-1"; 3])
        .changing("Pod", "web-2", |pod| {
            let refusal = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
            pod["spec"]["nodeName"] = Value::Null;
            pod["status"] = json!({"phase": "Pending", "conditions": [refusal]});
        })
        .protected(budget("web").max_unavailable(1));

    let ran = why(&sketch, "").await;

    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    ran.assert_code(STUCK).assert_says("node-3 is short of 250m cpu");
    assert!(words(MANUAL).contains(&words(&ran.stdout)), "the manual does not show this:\n{}", ran.stdout);
}

#[tokio::test]
async fn a_replacement_that_would_fit_no_node_is_the_root_before_it_exists() {
    let small = with_room(node("b"), json!({"memory": "512Mi"}));
    let tied = bound_volume("default", "data", HOST, &["a"]);
    for (sketch, obstacle) in [
        (Sketch::guarded(|web| web.requesting("memory", "1Gi")).with(small), "b is short of 512Mi memory"),
        (plain().with(node("b").taint("dedicated", "NoSchedule")), "1 tainted dedicated"),
        (Sketch::guarded(|web| web.claiming("data")).with_all(tied), "its volume's node affinity"),
        (plain().without("Node", "b"), "fits no node: 1 cordoned"),
    ] {
        let fragments = ["waits for the replacement of pod default/web-", obstacle, "add a node"];
        let found = assert_root(&sketch, "", STUCK, "stays-pending", &fragments).await;
        assert_eq!(found["links"].as_array().map(Vec::len), Some(1), "no made-up pod is a link: {found}");
    }
}

#[tokio::test]
async fn a_pod_elsewhere_that_is_not_ready_is_the_root() {
    let unready = |sketch: Sketch| sketch.reporting("web-1", unready_status);
    for (sketch, code, trouble) in [
        (with_peer(|it| it.reporting("web-1", crashing_status)), "cannot-start", "on b: CrashLoopBackOff"),
        (with_peer(unready), "not-ready", "kubectl describe pod"),
        (
            with_peer(|it| unready(it).with(node("b").not_ready())),
            "node-not-ready",
            "on b, which is not Ready",
        ),
    ] {
        let start = "pod default/web-0 waits for budget default/web, which waits for pod default/web-1";
        assert_root(&sketch, "", STUCK, code, &[start, trouble]).await;
    }
}

#[tokio::test]
async fn a_pod_that_has_no_node_is_not_said_to_be_on_the_models() {
    let unscheduled = |gates: Value, conditions: Value| {
        with_peer(|sketch| {
            sketch.changing("Pod", "web-1", |pod| {
                pod["spec"]["nodeName"] = Value::Null;
                pod["spec"]["schedulingGates"] = gates;
                pod["status"] = json!({"phase": "Pending", "conditions": conditions});
            })
        })
    };
    let root = ["pod default/web-1, which has no node yet"];
    assert_root(&unscheduled(json!([]), json!([])), "", WILL_PASS, "unscheduled", &root).await;

    let held = json!([{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]);
    let gated = unscheduled(json!([{"name": "example.com/queue"}]), held);
    assert_root(&gated, "", CANNOT_TELL, "unscheduled", &root).await;
    why(&gated, "a").await.assert_says("schedulingGates");
}

#[tokio::test]
async fn a_pod_that_is_replaced_only_once_it_is_gone_is_the_root_until_then() {
    let set = || stateful_set("web", 2);
    let kept = || set().finalizer("example.com/keep");
    for (workload, deadline, exit, code, trouble) in [
        (set(), SOON, WILL_PASS, "terminating", "is stopping on b"),
        (set(), AN_HOUR_AGO, STUCK, "terminating", "is stopping on b"),
        (kept(), SOON, CANNOT_TELL, "finalizers", "has finalizers: example.com/keep"),
        (kept(), AN_HOUR_AGO, STUCK, "finalizers", "has finalizers: example.com/keep"),
    ] {
        let sketch = with_stopping_peer(workload, deadline);
        assert_root(&sketch, "", exit, code, &["waits for pod default/web-1", trouble]).await;
    }

    let stranded = with_stopping_peer(set(), AN_HOUR_AGO).with(node("b").not_ready());
    let fragments = ["is stopping on b, which is not Ready", "out-of-service"];
    assert_root(&stranded, "", STUCK, "node-not-ready", &fragments).await;
}

#[tokio::test]
async fn a_pod_that_is_not_created_is_the_root_with_its_controllers_reason() {
    // A ReplicaSet does not wait for the pod that is stopping, so that one is not to blame.
    let short = with_stopping_peer(deployment("web", 2), AN_HOUR_AGO);
    assert_root(&short, "", STUCK, "not-created", &["another pod, which nothing will create"]).await;

    let refused = short.changing("ReplicaSet", "web-v1", |set| {
        let failure = json!({"type": "ReplicaFailure", "status": "True", "message": "exceeded quota: team"});
        set["status"]["conditions"] = json!([failure]);
    });
    let trouble = "ReplicaSet default/web-v1 fails to create: exceeded quota: team";
    assert_root(&refused, "", STUCK, "not-created", &[trouble]).await;
}

#[tokio::test]
async fn a_refusal_by_bailiffs_webhook_is_followed_too() {
    let paced = installed(deployment("web", 2), "version: 1", "--policy=pace");
    let closed = paced.with(node("b").taint("dedicated", "NoSchedule"));
    let fragments = ["waits for Deployment default/web", "1 tainted dedicated"];
    let found = assert_root(&closed, "", STUCK, "stays-pending", &fragments).await;
    assert_eq!(found["reason"]["code"], "webhook");
}

#[tokio::test]
async fn a_budget_that_keeps_crashing_pods_can_be_told_to_let_them_go() {
    let sick = plain().reporting("web-0", crashing_status).reporting("web-1", crashing_status);
    let sick = sick.protected(budget("web").max_unavailable(1));
    assert_root(&sick, "", STUCK, "cannot-start", &["CrashLoopBackOff", "AlwaysAllow"]).await;

    let mended = sick.protected(budget("web").max_unavailable(1).always_allow_unhealthy());
    why(&mended, "a").await.assert_code(WILL_PASS);
}

#[tokio::test]
async fn a_pod_that_does_not_go_or_comes_back_is_its_own_root() {
    let alone = |workload: Workload| Sketch::of_nodes(&["a", "b"]).running(workload, &["a"]);
    let slow = alone(pod("report")).changing("Pod", "report", overdue);
    assert_root(&slow, "", STUCK, "overdue", &["pod default/report", "check the kubelet"]).await;

    let held = alone(pod("report").finalizer("example.com/keep")).changing("Pod", "report", overdue);
    assert_root(&held, "", CANNOT_TELL, "finalizers", &["example.com/keep", "--remove-finalizer"]).await;

    let pinned = alone(deployment("web", 1).pinned_to("a"));
    assert_root(&pinned, "", STUCK, "comes-back", &["pod default/web-0", "nodeName"]).await;
}

#[tokio::test]
async fn a_pod_that_is_refused_outright_hides_no_other_root() {
    let second = budget("other").selecting("app", "db").min_available(1);
    let sketch = plain().without("Node", "b").running(deployment("db", 1), &["a"]);
    let sketch = sketch.protected(budget("db").min_available(1)).with(second);
    for code in ["several-budgets", "stays-pending"] {
        assert_root(&sketch, "", STUCK, code, &[]).await;
    }
}

#[tokio::test]
async fn where_it_cannot_tell_it_still_names_the_likely_root() {
    let managed = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "db-operator"}}});
    let operated = plain().protected(budget("web").min_available(2).merge(managed));
    assert_root(&operated, "", CANNOT_TELL, "budget-never-opens", &["db-operator"]).await;
    why(&operated, "a").await.assert_says("With --assume operator-budget, waiting will help");
    why(&operated, "a --assume operator-budget")
        .await
        .assert_code(WILL_PASS)
        .assert_says("That rests on --assume operator-budget");

    let volume = bound_volume("default", "data", HOST, &["a", "b"]).map(|mut object| {
        object["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
        object
    });
    let sharing = Sketch::guarded(|web| web.claiming("data")).with_all(volume);
    assert_root(&sharing, "", CANNOT_TELL, "volume-attached", &["ReadWriteOnce"]).await;
}

#[tokio::test]
async fn a_wait_that_will_end_is_named_and_is_no_failure() {
    assert_root(&plain(), "", WILL_PASS, "not-ready", &["the replacement of pod default/web-", "on b"]).await;
}

#[tokio::test]
async fn a_policys_wait_is_followed_through_the_workload() {
    let full = plain().without("PodDisruptionBudget", "web").without("Node", "b");
    why(&full, "a").await.assert_code(WILL_PASS).assert_says("nowhere to go");
    assert_root(&full, "--policy pace", STUCK, "stays-pending", &["waits for Deployment default/web"]).await;
}

#[tokio::test]
async fn a_node_that_an_autoscaler_removes_counts_as_cordoned() {
    let tainted = |name: &str, key: &str| node(name).taint(key, "NoSchedule");
    let sketch = Sketch::of_nodes(&["c"])
        .with(tainted("a", "karpenter.sh/disrupted"))
        .with(tainted("b", "ToBeDeletedByClusterAutoscaler"))
        .running(deployment("web", 2).annotation("karpenter.sh/do-not-disrupt", "true"), &["a", "b"]);

    let lines = why(&sketch, "-o json").await.assert_code(STUCK).json_lines();

    assert_eq!(node_names(&lines), ["a", "b"]);
    chain(&lines, "do-not-disrupt", &["pod default/web-0", "remove the annotation"]);
    // Only Karpenter honours the annotation.
    why(&sketch, "b").await.assert_code(WILL_PASS).assert_says("1 pod can be evicted now");
}

#[tokio::test]
async fn a_node_that_is_not_there_is_an_error() {
    why(&plain(), "nowhere").await.assert_code(1).assert_says("Node nowhere does not exist");
    let nodeless = plain().unmarked().without("Node", "a").without("Node", "b");
    why(&nodeless, "").await.assert_code(2).assert_says("no node among the objects");
}
