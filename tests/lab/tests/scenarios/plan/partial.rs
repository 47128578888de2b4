//! Files that lack part of the cluster.

use super::*;

fn plain() -> Sketch {
    Sketch::guarded(|web| web)
}

#[tokio::test]
async fn a_plan_says_that_it_takes_files_without_webhooks_to_have_none() {
    plain().unmarked().plan("a").await.assert_verdict(FINISHES).assert_mentions("assumptions", "webhook");
}

#[tokio::test]
async fn a_plan_cannot_tell_without_an_object_that_a_pod_refers_to() {
    let ownerless = plain().unmarked().without("ReplicaSet", "web-v1");
    ownerless.plan("a").await.assert_hangs_on("missing-object").assert_mentions("unknowns", "web-v1");

    let claimless = Sketch::guarded(|web| web.claiming("uploads")).unmarked();
    claimless.plan("a").await.assert_hangs_on("missing-object").assert_mentions("unknowns", "uploads");
}

#[tokio::test]
async fn a_plan_believes_only_a_snapshot_that_there_are_no_budgets() {
    let snapshot = plain().without("PodDisruptionBudget", "web");
    snapshot.plan("a").await.assert_verdict(FINISHES);
    let files = snapshot.unmarked();
    files.plan("a").await.assert_hangs_on("no-budgets");
    files.plan("a --via direct").await.assert_hangs_on("no-budgets");
    files.plan("a --disable-eviction").await.assert_verdict(FINISHES);
    files.protected(budget("other").min_available(0)).plan("a").await.assert_verdict(FINISHES);
}

#[tokio::test]
async fn a_plan_believes_only_a_snapshot_that_there_are_no_pods() {
    let snapshot = Sketch::of_nodes(&["a", "b"]);
    snapshot.plan("a").await.assert_verdict(FINISHES);
    for args in ["a", "a --disable-eviction"] {
        let plan = snapshot.clone().unmarked().plan(args).await;
        plan.assert_hangs_on("missing-object").assert_mentions("unknowns", "no pods");
    }
}

/// Even a budget that holds no pod of the drain shows that pods were left out, and those may be on the node.
#[tokio::test]
async fn a_plan_does_not_promise_a_finish_if_a_budget_counts_pods_that_the_files_lack() {
    let files =
        plain().running(deployment("db", 1), &["b"]).protected(budget("db").min_available(1)).unmarked();
    files.plan("a").await.assert_verdict(FINISHES);
    for (missing, counter) in [("web-1", "default/web"), ("db-0", "default/db")] {
        let plan = files.clone().without("Pod", missing).plan("a").await;
        plan.assert_hangs_on("missing-object").assert_mentions("unknowns", counter);
    }

    // No pod of `db` could open the budget of `web`.
    let closed = files.without("Pod", "db-0").protected(budget("web").min_available(2));
    closed.plan("a").await.assert_verdict(STICKS);
}
