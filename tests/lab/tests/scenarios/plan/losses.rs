//! What a drain would cost, even if it finishes.

use super::*;

fn on_a(workload: Workload, pods: usize) -> Sketch {
    Sketch::of_nodes(&["a", "b"]).running(workload, &vec!["a"; pods])
}

#[tokio::test]
async fn a_plan_names_a_workload_that_loses_every_replica() {
    let unguarded = on_a(deployment("web", 2), 2);
    unguarded.plan("a").await.assert_verdict(FINISHES).assert_loss("loses-every-replica", "web");
    unguarded.protected(budget("web").max_unavailable(1)).plan("a").await.assert_no("losses");

    // A budget is no help if it lets the only replica go.
    let alone = on_a(deployment("web", 1), 1).protected(budget("web").max_unavailable(1));
    alone.plan("a").await.assert_verdict(FINISHES).assert_loss("loses-every-replica", "web");
}

#[tokio::test]
async fn a_plan_counts_replicas_across_the_nodes_that_drain_together() {
    let sketch = Sketch::of_nodes(&["a", "b", "c"]).running(deployment("web", 2), &["a", "b"]);
    sketch.plan("a b").await.assert_verdict(FINISHES).assert_no("losses");
    sketch.plan("a b --max-nodes 2").await.assert_verdict(FINISHES).assert_loss("loses-every-replica", "web");
}

#[tokio::test]
async fn a_plan_names_a_bare_pod_as_a_blocker_or_as_not_replaced() {
    let sketch = on_a(pod("lone"), 1);
    let refused = sketch.plan("a").await;
    refused.assert_verdict(STICKS).assert_mentions("blockers", "--force").entry("blockers", "no-controller");
    assert!(refused.steps("cordon", "").is_empty(), "a refused node is left untouched: {refused}");

    sketch.plan("a --force").await.assert_verdict(FINISHES).assert_loss("not-replaced", "lone");
}

#[tokio::test]
async fn a_plan_names_the_pod_of_a_job_that_has_no_try_left() {
    let with_retries = |limit: u32| on_a(job("report", 1).merge(json!({"spec": {"backoffLimit": limit}})), 1);
    with_retries(0).plan("a").await.assert_verdict(FINISHES).assert_loss("not-replaced", "report");

    let plan = with_retries(1).plan("a").await;
    assert!(plan.list("losses").iter().all(|loss| loss["reason"]["code"] != "not-replaced"), "{plan}");
}

#[tokio::test]
async fn a_plan_counts_a_jobs_earlier_failures_against_its_tries() {
    let having_failed = |times: u32| {
        let report = job("report", 1).merge(json!({"spec": {"backoffLimit": 2}}));
        on_a(report, 1).changing("Job", "report", |job| job["status"]["failed"] = json!(times))
    };
    having_failed(1).plan("a").await.assert_verdict(FINISHES).assert_no("losses");
    having_failed(2).plan("a").await.assert_verdict(FINISHES).assert_loss("not-replaced", "report");
}

/// TangleML/tangle#358: one eviction failed a task for good.
#[tokio::test]
async fn a_plan_counts_the_tries_of_each_index_of_a_job() {
    let indexed = |retries: u32, failures: &str| {
        let spec = json!({"completionMode": "Indexed", "backoffLimitPerIndex": retries});
        let task = job("task", 1).annotation("batch.kubernetes.io/job-index-failure-count", failures);
        on_a(task.merge(json!({"spec": spec})), 1)
            .changing("Job", "task", |job| job["status"]["failed"] = json!(9))
    };
    indexed(0, "0").plan("a").await.assert_loss("not-replaced", "task");
    indexed(2, "2").plan("a").await.assert_loss("not-replaced", "task");
    indexed(2, "1").plan("a").await.assert_verdict(FINISHES).assert_no("losses");
}

#[tokio::test]
async fn a_jobs_first_rule_about_disruption_decides_whether_its_pod_is_replaced() {
    let rule = |action: &str, condition: &str| json!({"action": action, "onPodConditions": [{"type": condition, "status": "True"}]});
    let disrupted = |action: &str| rule(action, "DisruptionTarget");
    for (retries, rules, args, is_replaced) in [
        (0, vec![disrupted("Ignore")], "a", true),
        (0, vec![disrupted("Ignore")], "a --disable-eviction", false),
        (0, vec![rule("Ignore", "ConfigIssue")], "a", false),
        (0, vec![disrupted("Count"), disrupted("Ignore")], "a", false),
        (6, vec![disrupted("FailJob")], "a", false),
        (6, vec![disrupted("FailIndex")], "a", false),
        (6, vec![disrupted("FailJob")], "a --disable-eviction", true),
    ] {
        let spec = json!({"backoffLimit": retries, "podFailurePolicy": {"rules": rules}});
        let plan = on_a(job("report", 1).merge(json!({"spec": spec})), 1).plan(args).await;
        if is_replaced {
            plan.assert_verdict(FINISHES).assert_no("losses");
        } else {
            plan.assert_loss("not-replaced", "report");
        }
    }
}

#[tokio::test]
async fn a_plan_names_a_replacement_that_stays_pending_after_the_drain() {
    let sketch = on_a(deployment("web", 1).selecting_nodes(HOST, "a"), 1);
    sketch.plan("a").await.assert_verdict(FINISHES).assert_loss("stays-pending", "web").assert_no("blockers");
}

#[tokio::test]
async fn a_plan_names_local_data_as_a_blocker_or_as_lost() {
    let sketch = Sketch::guarded(Workload::empty_dir);
    sketch.plan("a").await.assert_verdict(STICKS).entry("blockers", "local-data");

    let plan = sketch.plan("a --delete-emptydir-data").await;
    plan.assert_verdict(FINISHES).assert_loss("local-data", "web-0").assert_loss("local-data", "web-1");
}
