//! One replica at a time, for workloads with no budget.

use super::*;

#[tokio::test]
async fn pace_moves_one_replica_at_a_time_unless_there_is_a_budget() {
    let lab = Lab::start().await;
    each_waits_for_the_last_ones_replacement(&lab, "web", deployment("web", 3)).await;
    each_waits_for_the_last_ones_replacement(&lab, "db", stateful_set("db", 3)).await;
    a_workload_with_a_budget_is_left_to_it(&lab).await;
}

async fn each_waits_for_the_last_ones_replacement(lab: &Lab, name: &str, workload: Workload) {
    lab.deploy_in_pool(name, workload).await;
    let witness = lab.witness().await;

    let mut run = drain(lab, &format!("{name}-node --policy pace")).spawn();
    told(&mut run, "pace", "awaiting-replica").await;
    assert_eq!(witness.history().await.terminations().len(), 1, "{}", run.output());

    lab.add_spare(name).await;
    run.wait().await.assert_success();
    assert_empty(lab, &format!("{name}-node")).await;
    assert_eq!(witness.history().await.min_ready(&format!("app={name}")), 2);
}

async fn a_workload_with_a_budget_is_left_to_it(lab: &Lab) {
    lab.deploy_in_pool("cache", deployment("cache", 2)).await;
    lab.protect(budget("cache").max_unavailable(2)).await;
    // No replacement can start, so a paced drain would never end.
    drain(lab, "cache-node --policy pace --timeout 60s").await.assert_success();
    assert_empty(lab, "cache-node").await;
}
