//! Operators and webhooks that take part in a drain, and dry runs that must not wake them.

use super::*;

#[tokio::test]
async fn operators_get_their_say_and_dry_runs_change_nothing() {
    let lab = Lab::bare().await;
    let webhook = lab
        .eviction_webhook("guard.example.com", |request| match request["name"].as_str() {
            Some("kafka") => Admission::deny(500, "The pod will be rolled by the operator"),
            Some("vm") => Admission::deny(429, "Eviction triggered evacuation"),
            _ => Admission::Allow,
        })
        .await;
    tokio::join!(
        an_operators_budget_is_named_and_never_bypassed(&lab),
        an_operator_that_waits_for_the_cordon_sees_one(&lab),
        an_operator_that_waits_for_an_eviction_sees_one(&lab, &webhook),
        a_webhooks_denial_is_shown_and_retried_slowly(&lab, &webhook),
    );
    a_client_dry_run_lists_pods_and_what_holds_them(&lab).await;
    a_server_dry_run_ends_and_is_seen_as_one(&lab, &webhook).await;
}

fn reviews_of(webhook: &Webhook, name: &str) -> Vec<Value> {
    webhook.requests().into_iter().filter(|request| request["name"] == name).collect()
}

/// longhorn/longhorn#2673: the drain looped on a storage pod with only the generic message.
async fn an_operators_budget_is_named_and_never_bypassed(lab: &Lab) {
    let manager = place(lab, "manager").await;
    lab.deploy(pod("neighbour").on("manager-node")).await;
    let owner = controlled_by("longhorn.io/v1beta2", "InstanceManager", "im-1", "im-1-uid");
    lab.create(budget("manager").min_available(1).merge(owner)).await;
    lab.set_budget_status("manager", 1, 1).await;

    let output = drain(lab, "manager-node --force --timeout 10s").await;

    output.assert_code(4);
    output.assert_reason("manager", "budget-never-opens", &["default/manager", "InstanceManager im-1"]);
    assert!(lab.is_untouched(&manager).await);
    assert!(writes_to(lab, "manager").await.iter().all(AuditEntry::is_eviction));
    assert_eq!(lab.pod_names_on("manager-node").await, ["manager"]);
}

/// cloudnative-pg/cloudnative-pg#5299: the switchover starts only on `spec.unschedulable`, so a budget
/// that looks hopeless must not stop the cordon or the drain.
async fn an_operator_that_waits_for_the_cordon_sees_one(lab: &Lab) {
    place(lab, "primary").await;
    guard(lab, "primary").await;
    let mut run = drain(lab, "primary-node --force").spawn();

    told(&mut run, "primary", "budget-never-opens", &[]).await;
    assert!(is_cordoned(lab, "primary-node").await);
    // The operator demotes the pod, which takes it out of the budget.
    lab.patch(Kind::POD, "primary", json!({"metadata": {"labels": {"app": "replica"}}})).await;

    run.wait().await.assert_success().assert_state("primary", "evicted");
    assert!(lab.pods_on("primary-node").await.is_empty());
}

/// KubeVirt starts a migration when its webhook sees an eviction, and keeps the budget at zero throughout.
/// Its 429 is neither a budget's nor throttling (kubernetes/kubernetes#106286).
async fn an_operator_that_waits_for_an_eviction_sees_one(lab: &Lab, webhook: &Webhook) {
    place(lab, "vm").await;
    guard(lab, "vm").await;
    let mut run = drain(lab, "vm-node --force").spawn();

    told(&mut run, "vm", "webhook", &["guard.example.com", "triggered evacuation"]).await;
    assert_ne!(reviews_of(webhook, "vm")[0]["dryRun"], true);
    lab.delete(Kind::POD, "vm").await;

    run.wait().await.assert_success().assert_never_says("throttled");
    assert!(lab.pods_on("vm-node").await.is_empty());
}

/// Azure/AKS#5637: Strimzi's 500 aborted an upgrade although its operator was about to move the pod.
async fn a_webhooks_denial_is_shown_and_retried_slowly(lab: &Lab, webhook: &Webhook) {
    place(lab, "kafka").await;
    let mut run = drain(lab, "kafka-node --force").spawn();

    told(&mut run, "kafka", "webhook", &["guard.example.com", "will be rolled"]).await;
    wait_for_refusals(lab, "kafka", 2).await;
    assert!(reviews_of(webhook, "kafka").len() >= 2);
    let attempts = writes_to(lab, "kafka").await;
    assert!(seconds_between(attempts[0].time, attempts[1].time) >= 4.0, "{attempts:?}");
    lab.delete(Kind::POD, "kafka").await;

    run.wait().await.assert_success().assert_state("kafka", "gone");
    assert!(writes_to(lab, "kafka").await.iter().all(|write| write.is_eviction() && !write.succeeded()));
}

/// kubernetes/kubectl#719: a dry run said nothing of pods or budgets.
async fn a_client_dry_run_lists_pods_and_what_holds_them(lab: &Lab) {
    let names = ["shop-0", "shop-1", "shop-2"];
    lab.add_nodes(["shop-node"]).await;
    for name in names {
        lab.deploy(pod(name).label("app", "shop").on("shop-node")).await;
    }
    lab.create(budget("shop").min_available(2)).await;
    let writes_before = lab.writes(User::Bailiff).await.len();

    lab.set_budget_status("shop", 3, 2).await;
    let unforced = drain(lab, "shop-node --dry-run=client").await;
    let open = lab.bailiff("drain shop-node --force --dry-run=client").await;
    lab.set_budget_status("shop", 3, 3).await;
    let closed = drain(lab, "shop-node --force --dry-run=client").await;

    for name in names {
        unforced.assert_code(3).assert_reason(name, "no-controller", &[]);
        open.assert_success().assert_stdout(name).assert_stdout("(dry run)");
        closed.assert_reason(name, "budget-never-opens", &["default/shop"]);
    }
    assert_eq!(lab.writes(User::Bailiff).await.len(), writes_before);
}

/// kubernetes/kubernetes#137543: a server dry run waited for ever for pods that it had not deleted.
/// kubectl's also looks real to a webhook, since it is marked only in the body.
async fn a_server_dry_run_ends_and_is_seen_as_one(lab: &Lab, webhook: &Webhook) {
    let rehearsed = place(lab, "rehearsed").await;

    drain(lab, "rehearsed-node --force --dry-run=server --disable-eviction").await.assert_success();
    drain(lab, "rehearsed-node --force --dry-run=server").await.assert_success();
    guard(lab, "rehearsed").await;
    drain(lab, "rehearsed-node --force --dry-run=server")
        .await
        .assert_code(3)
        .assert_says("default/rehearsed");

    assert!(lab.is_untouched(&rehearsed).await);
    assert!(!is_cordoned(lab, "rehearsed-node").await);
    assert!(writes_to(lab, "rehearsed").await.iter().all(AuditEntry::is_dry_run));
    let reviews = reviews_of(webhook, "rehearsed");
    assert!(!reviews.is_empty() && reviews.iter().all(|review| review["dryRun"] == true), "{reviews:?}");
}
