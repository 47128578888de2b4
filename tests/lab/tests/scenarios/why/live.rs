//! Nodes of a real cluster that others have failed to drain. A case has a pool of its own, and they share a lab.

use super::*;

const ROLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/roles.yaml");

/// Has only the documented role.
const READER: User = User::Alice;

#[tokio::test]
async fn why_names_the_root_with_only_the_right_to_read() {
    let lab = Lab::start().await;
    lab.kubectl("apply -f").arg(ROLES).await.assert_success();
    let binding =
        format!("create clusterrolebinding readers --clusterrole=bailiff-plan --user={}", READER.name());
    lab.kubectl(&binding).await.assert_success();
    wait_until("the role applies", async || lab.kubectl("get nodes").user(READER).await.succeeded()).await;
    lab.add_nodes(["idle"]).await;
    lab.bailiff("why").user(READER).await.assert_success().assert_stdout("No node is cordoned");

    tokio::join!(
        a_replacement_with_no_room_is_the_root_for_why_and_for_a_drain(&lab),
        a_single_replica_needs_a_person(&lab),
        overlapping_budgets_are_both_named(&lab),
        a_budget_that_cannot_be_counted_is_named(&lab),
        nothing_confirms_the_end_of_a_dead_nodes_pods(&lab),
        a_finalizer_may_yet_be_taken_off(&lab),
    );

    let all = why(&lab, "").await;
    assert_eq!(
        node_names(&all.assert_code(STUCK).json_lines()),
        ["lost-node", "prow-node", "report-node", "single-node", "twice-node", "web-node"]
    );
    let writes = lab.writes(READER).await;
    assert!(writes.is_empty(), "expected no write, not even a dry run: {writes:#?}");
}

async fn why(lab: &Lab, node: &str) -> Output {
    lab.bailiff(&format!("why {node} -o json")).user(READER).await
}

/// Runs the workload on `POOL-node`, with room for it elsewhere, and cordons that node.
async fn cordon_under(lab: &Lab, pool: &str, workload: Workload) {
    lab.deploy_in_pool(pool, workload).await;
    lab.add_spare(pool).await;
    lab.set_cordoned(&format!("{pool}-node"), true).await;
}

async fn assert_stuck(lab: &Lab, node: &str, code: &str, fragments: &[&str]) -> Value {
    chain(&why(lab, node).await.assert_code(STUCK).json_lines(), code, fragments)
}

async fn a_replacement_with_no_room_is_the_root_for_why_and_for_a_drain(lab: &Lab) {
    lab.deploy_in_pool("web", deployment("web", 3).requesting("cpu", "1")).await;
    lab.create(with_room(node("web-small").label("pool", "web"), json!({"cpu": "750m"}))).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    let kubectl = lab.kubectl("drain web-node").spawn();
    let pending = wait_for("the scheduler has refused a replacement", async || {
        let is_refused =
            |pod: &Object| pod.condition("PodScheduled").is_some_and(|it| it["status"] == "False");
        lab.list(Kind::POD, "app=web").await.into_iter().find(is_refused)
    })
    .await;
    let root = format!("waits for pod {}, which fits no node: ", pending.key());

    let sentence = format!("wait for budget default/web, which {root}web-small is short of 250m cpu");
    let found = assert_stuck(lab, "web-node", "stays-pending", &[sentence.as_str(), "make room"]).await;
    assert_eq!(found["links"][0]["kind"], "PodDisruptionBudget", "{found}");
    assert_eq!(found["links"][1]["uid"], pending.uid(), "{found}");
    kubectl.kill();
    kubectl.wait().await;

    let mut drain = lab.bailiff("drain web-node").spawn();
    let line = drain.wait_for_line(&root).await;
    for fragment in ["waiting: budget default/web needs", "Insufficient cpu", "make room"] {
        assert!(line.contains(fragment), "expected {fragment:?} in {line:?}");
    }

    // The remedy works.
    lab.add_spare("web").await;
    drain.wait().await.assert_success();
    lab.bailiff("why web-node")
        .user(READER)
        .await
        .assert_code(WILL_PASS)
        .assert_stdout("no pod left to evict");
}

async fn a_single_replica_needs_a_person(lab: &Lab) {
    cordon_under(lab, "single", deployment("single", 1)).await;
    lab.protect(budget("single").min_available(1)).await;
    assert_stuck(lab, "single-node", "budget-never-opens", &["default/single", "add a replica"]).await;
}

async fn overlapping_budgets_are_both_named(lab: &Lab) {
    cordon_under(lab, "twice", deployment("twice", 2)).await;
    for name in ["one", "other"] {
        lab.protect(budget(name).selecting("app", "twice").min_available(1)).await;
    }
    assert_stuck(lab, "twice-node", "several-budgets", &["default/one", "default/other", "selectors"]).await;
}

/// A Job has no scale for `maxUnavailable` to use.
async fn a_budget_that_cannot_be_counted_is_named(lab: &Lab) {
    cordon_under(lab, "report", job("report", 1)).await;
    lab.create(budget("report").max_unavailable(1)).await;
    wait_until("the count has failed", async || {
        let budget = lab.get(Kind::BUDGET, "report").await;
        budget.condition("DisruptionAllowed").is_some_and(|it| it["reason"] == "SyncFailed")
    })
    .await;
    assert_stuck(lab, "report-node", "budget-sync-failed", &["default/report", "minAvailable"]).await;
}

async fn nothing_confirms_the_end_of_a_dead_nodes_pods(lab: &Lab) {
    cordon_under(lab, "lost", pod("lost")).await;
    lab.set_node_ready("lost-node", false).await;
    lab.delete(Kind::POD, "lost").await;
    assert_stuck(lab, "lost-node", "unconfirmed", &["lost-node is not Ready", "out-of-service"]).await;
}

async fn a_finalizer_may_yet_be_taken_off(lab: &Lab) {
    cordon_under(lab, "prow", pod("prow").finalizer("example.com/report")).await;
    lab.delete(Kind::POD, "prow").await;
    let output = lab.bailiff("why prow-node").user(READER).await;
    output.assert_code(CANNOT_TELL).assert_stdout("example.com/report").assert_stdout("pod default/prow");
}
