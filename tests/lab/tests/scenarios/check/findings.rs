//! Each code, on a real cluster. A case is a function with a pool of its own, and they share a lab.

use super::checked::assert_fix;
use super::*;
use crate::plan::crashing_status;

#[tokio::test]
async fn a_check_finds_each_blocker_and_warning_and_writes_nothing() {
    let lab = Lab::start().await;
    what_any_drain_copes_with_is_no_finding(&lab).await;
    a_budget_that_never_opens_passes_once_it_is_mended(&lab).await;
    a_cause_on_many_nodes_is_one_finding(&lab).await;
    a_budget_over_a_job_cannot_be_counted(&lab).await;
    a_crashing_pod_keeps_its_budget_shut(&lab).await;
    overlapping_budgets_block_only_the_eviction_api(&lab).await;
    a_replacement_with_nowhere_to_go_needs_a_node(&lab).await;
    a_hold_blocks_only_under_its_policy(&lab).await;
    a_node_that_is_down_is_one_finding(&lab).await;
    an_operators_budget_cannot_be_told_unless_assumed(&lab).await;
    downtime_fails_only_if_asked_to(&lab).await;
    a_bare_pod_is_a_warning(&lab).await;
    // Last, since it is found whichever nodes are checked.
    a_budget_that_selects_nothing_is_a_warning(&lab).await;

    assert_only_read(&lab, User::Bailiff).await;
}

async fn what_any_drain_copes_with_is_no_finding(lab: &Lab) {
    deploy_with_spare(lab, "calm", deployment("calm", 2).empty_dir()).await;
    protect(lab, budget("calm").max_unavailable(1), 2).await;
    lab.deploy(daemon_set("agent").in_pool("calm")).await;
    lab.deploy(pod("etcd").on("calm-node").mirror()).await;

    let checked = check_in(lab, "").await;

    checked.assert_is(PASSES, &[]);
    assert_eq!(checked.0["nodes"], json!({"played": 2, "drainable": 2, "blocked": 0, "unknown": 0}));
}

async fn a_budget_that_never_opens_passes_once_it_is_mended(lab: &Lab) {
    deploy_with_spare(lab, "solo", deployment("solo", 1)).await;
    protect(lab, budget("solo").min_available(1), 1).await;

    let checked = check_in(lab, "-l pool=solo").await;

    let finding = checked.only(FAILS, NEVER_OPENS);
    assert_eq!(finding["severity"], "blocker");
    assert_eq!(finding["workload"]["kind"], "Deployment");
    assert_eq!(finding["budgets"][0]["name"], "solo");
    assert_eq!(finding["nodes"], json!(["solo-node"]));
    assert_eq!(checked.0["nodes"], json!({"played": 2, "drainable": 1, "blocked": 1, "unknown": 0}));
    assert_fix(finding, "maxUnavailable: 1");
    let replicas = &assert_fix(finding, "2 replicas")["value"];
    check_in(lab, "solo-spare").await.assert_is(PASSES, &[]);
    check_in(lab, "solo-node --handover").await.assert_is(PASSES, &[]);

    lab.patch(Kind::DEPLOYMENT, "solo", json!({"spec": {"replicas": replicas}})).await;
    wait_until_counted(lab, "solo", 2).await;
    check_in(lab, "-l pool=solo").await.assert_is(PASSES, &[]);
}

async fn a_cause_on_many_nodes_is_one_finding(lab: &Lab) {
    let names = ["wide-1", "wide-2", "wide-3", "wide-4", "wide-5"];
    lab.create_all(names.map(|name| node(name).label("pool", "wide"))).await;
    lab.deploy(deployment("wide", 5).in_pool("wide").away_from("wide", "kubernetes.io/hostname")).await;
    lab.add_spare("wide").await;
    protect(lab, budget("wide").max_unavailable(0), 5).await;

    let checked = check_in(lab, "-l pool=wide").await;

    let finding = checked.only(FAILS, NEVER_OPENS);
    assert_eq!(finding["nodes"], json!(names));
    assert_fix(finding, "maxUnavailable: 1");
    let text = lab.bailiff("check -l pool=wide").await;
    text.assert_code(3).assert_stdout("Fails: 1 blocker. 1 of 6 nodes can be drained.");
    text.assert_stdout("wide-1, wide-2, wide-3 and 2 more");
}

async fn a_budget_over_a_job_cannot_be_counted(lab: &Lab) {
    deploy_with_spare(lab, "report", job("report", 1)).await;
    lab.create(budget("report").max_unavailable(1)).await;
    wait_until("the disruption controller has failed", async || {
        let budget = lab.get(Kind::BUDGET, "report").await;
        budget.condition("DisruptionAllowed").is_some_and(|condition| condition["reason"] == "SyncFailed")
    })
    .await;

    let checked = check_in(lab, "report-node").await;

    assert_fix(checked.only(FAILS, "budget-uncountable"), "minAvailable: 0");
}

async fn a_crashing_pod_keeps_its_budget_shut(lab: &Lab) {
    let pods = deploy_with_spare(lab, "crashing", deployment("crashing", 2)).await;
    for pod in &pods {
        lab.patch_status(Kind::POD, &pod.key(), crashing_status(pod)).await;
    }
    protect(lab, budget("crashing").max_unavailable(1), 0).await;

    let checked = check_in(lab, "crashing-node").await;

    assert_fix(checked.only(FAILS, "budget-unready-pods"), "unhealthyPodEvictionPolicy: AlwaysAllow");
}

async fn overlapping_budgets_block_only_the_eviction_api(lab: &Lab) {
    deploy_with_spare(lab, "twice", deployment("twice", 2)).await;
    for name in ["one", "other"] {
        protect(lab, budget(name).selecting("app", "twice").max_unavailable(1), 2).await;
    }

    let checked = check_in(lab, "twice-node").await;

    let finding = checked.only(FAILS, "budgets-overlap");
    assert_eq!([&finding["budgets"][0]["name"], &finding["budgets"][1]["name"]], ["one", "other"]);
    assert_fix(finding, "delete budget default/one");
    check_in(lab, "twice-node --via direct").await.assert_is(PASSES, &[]);
}

/// The budget waits too, but only because of this.
async fn a_replacement_with_nowhere_to_go_needs_a_node(lab: &Lab) {
    lab.deploy_in_pool("tight", deployment("tight", 2)).await;
    protect(lab, budget("tight").max_unavailable(1), 2).await;

    let checked = check_in(lab, "tight-node").await;

    assert_fix(checked.only(FAILS, "stays-pending"), "one more node like tight-node");
    lab.add_spare("tight").await;
    check_in(lab, "tight-node").await.assert_is(PASSES, &[]);
}

async fn a_hold_blocks_only_under_its_policy(lab: &Lab) {
    deploy_with_spare(lab, "held", deployment("held", 2).label("hold", "true")).await;
    protect(lab, budget("held").max_unavailable(1), 2).await;

    let checked = Checked::of(&lab.bailiff("check held-node -o json --policy").arg(guest("hold")).await);

    assert_eq!(checked.only(FAILS, "policy-hold")["workload"]["name"], "held");
    checked.assert_mentions("findings", "has the label hold");
    check_in(lab, "held-node").await.assert_is(PASSES, &[]);
}

async fn a_node_that_is_down_is_one_finding(lab: &Lab) {
    deploy_with_spare(lab, "down", job("down", 2)).await;
    lab.set_node_ready("down-node", false).await;

    let checked = check_in(lab, "down-node").await;

    assert_eq!(checked.only(FAILS, "drain-sticks")["nodes"], json!(["down-node"]));
}

async fn an_operators_budget_cannot_be_told_unless_assumed(lab: &Lab) {
    deploy_with_spare(lab, "db", deployment("db", 2)).await;
    let metadata = json!({"namespace": "default", "name": "db"});
    let owner = lab.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).await;
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "db", "uid": owner.uid(), "controller": true});
    let owned = budget("db").min_available(2).merge(json!({"metadata": {"ownerReferences": [reference]}}));
    protect(lab, owned, 2).await;

    check_in(lab, "db-node").await.assert_is(CANNOT_TELL, &[]).assert_mentions("unknowns", "operator-budget");

    let assumed = check_in(lab, "db-node --assume operator-budget").await;
    assert_eq!(assumed.assert_mentions("assumptions", "operator-budget").0["verdict"], PASSES);
}

async fn downtime_fails_only_if_asked_to(lab: &Lab) {
    deploy_with_spare(lab, "lone", deployment("lone", 1)).await;

    let checked = check_in(lab, "-l pool=lone").await;

    assert_eq!(checked.only(PASSES, "downtime")["severity"], "warning");
    check_in(lab, "lone-node --fail-on no-controller").await.assert_is(PASSES, &["downtime"]);
    check_in(lab, "lone-node --fail-on no-controller,downtime").await.assert_is(FAILS, &["downtime"]);
}

async fn a_bare_pod_is_a_warning(lab: &Lab) {
    lab.add_nodes(["bare-node"]).await;
    lab.deploy(pod("bare").on("bare-node")).await;

    let checked = check_in(lab, "bare-node").await;

    assert_eq!(checked.only(PASSES, "no-controller")["workload"]["kind"], "Pod");
}

async fn a_budget_that_selects_nothing_is_a_warning(lab: &Lab) {
    lab.deploy(deployment("dormant", 0)).await;
    protect(lab, budget("dormant").selecting("workload", "dormant").min_available(1), 0).await;
    protect(lab, budget("misspelt").min_available(1), 0).await;

    let checked = check_in(lab, "calm-node").await;

    assert_eq!(checked.only(PASSES, "budget-selects-nothing")["budgets"][0]["name"], "misspelt");
}
