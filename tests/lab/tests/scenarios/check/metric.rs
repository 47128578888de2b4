//! `serve --check-every`.

use super::*;

const FINDINGS: &str = "bailiff_findings";

#[tokio::test]
async fn the_leader_exports_a_finding_for_as_long_as_it_stands() {
    let lab = Lab::start().await;
    lab.create(namespace("shop")).await;
    deploy_with_spare(&lab, "till", deployment("till", 1).namespace("shop")).await;
    protect(&lab, budget("till").namespace("shop").min_available(1), 1).await;
    let mut server = lab.serve("--check-every 1s").ready().await;
    let blocker = |accepted| {
        [
            ("code", NEVER_OPENS),
            ("severity", "blocker"),
            ("workload_namespace", "shop"),
            ("accepted", accepted),
        ]
    };

    server.wait_for_events("checked", 1).await;

    assert_eq!(server.metric(FINDINGS, &blocker("false")).await, 1.0);
    for outcome in ["drainable", "blocked"] {
        assert_eq!(server.metric("bailiff_checked_nodes", &[("outcome", outcome)]).await, 1.0, "{outcome}");
    }
    assert_eq!(server.metric("bailiff_verdicts_total", &[]).await, 0.0, "a play is no drain");

    let annotations = json!({ACCEPT: "budget-never-opens: one licence"});
    lab.patch(Kind::DEPLOYMENT, "shop/till", json!({"metadata": {"annotations": annotations}})).await;
    wait_until("it is accepted", async || server.metric(FINDINGS, &blocker("true")).await == 1.0).await;
    assert_eq!(server.metric(FINDINGS, &[]).await, 1.0);

    lab.patch(Kind::DEPLOYMENT, "shop/till", json!({"spec": {"replicas": 2}})).await;
    server
        .wait_for_event("checked", |event| event["findings"] == 0 && event["nodes"]["drainable"] == 2)
        .await;
    wait_until("its series has gone", async || server.metric(FINDINGS, &[]).await == 0.0).await;

    server.stop().await.assert_success();
    let mut writes = lab.writes(User::Bailiff).await;
    writes.retain(|write| write.resource != "leases");
    assert!(writes.is_empty(), "expected no write but those of the election: {writes:#?}");
}
