//! What stands behind the refusal of a node.

use super::*;

#[tokio::test]
async fn a_plan_names_the_budget_behind_a_missing_flag() {
    let open = Sketch::guarded(Workload::empty_dir);
    assert_eq!(
        open.plan("a").await.list("blockers").iter().filter(|it| it["behindRefusal"] == true).count(),
        0
    );

    let closed = open.protected(budget("web").min_available(2));
    let plan = closed.plan("a").await;
    assert_eq!(plan.assert_verdict(STICKS).entry("blockers", "local-data")["behindRefusal"], false);
    assert_eq!(plan.entry("blockers", "budget-never-opens")["behindRefusal"], true);
    plan.assert_no("timeline").assert_no("losses");
    closed.plan_as_text("a").await.assert_says("--delete-emptydir-data").assert_says("behind the refusal");
}

#[tokio::test]
async fn a_plan_names_the_budget_behind_a_refusal_that_no_flag_lifts() {
    let precious = deployment("db", 1).annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
    let sketch =
        Sketch::guarded(|web| web).protected(budget("web").min_available(2)).running(precious, &["a"]);
    for args in ["a --policy annotations", "a --policy annotations --pod-selector app"] {
        let plan = sketch.plan(args).await;
        assert_eq!(
            plan.assert_verdict(STICKS).entry("blockers", "not-safe-to-evict")["behindRefusal"],
            false
        );
        assert_eq!(plan.entry("blockers", "budget-never-opens")["behindRefusal"], true);
    }
}
