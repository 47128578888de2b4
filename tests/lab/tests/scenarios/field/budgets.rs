//! Budgets that hold a drain, and telling one kind of refusal from another.

use std::sync::mpsc;
use std::time::Instant;

use super::*;

#[tokio::test]
async fn a_drain_names_the_budget_that_holds_it() {
    let lab = Lab::bare().await;
    tokio::join!(
        a_wait_is_explained_once_and_again_when_it_changes(&lab),
        overlapping_budgets_are_found_before_the_cordon(&lab),
        an_uncounted_budget_is_called_stale(&lab),
        throttling_is_no_budget_and_its_pause_is_kept(&lab),
    );
}

#[tokio::test]
async fn slow_is_told_from_never_and_each_remedy_works() {
    let lab = Lab::start().await;
    a_starting_replacement_is_not_a_closed_budget(&lab).await;
    a_single_replica_is_reported_and_kept(&lab).await;
    unready_pods_are_kept_until_the_budget_lets_them_go(&lab).await;
    a_budget_that_cannot_be_counted_needs_a_person(&lab).await;
}

/// kubernetes/kubectl#172: the drain retried for ever without naming the budget.
async fn a_wait_is_explained_once_and_again_when_it_changes(lab: &Lab) {
    place(lab, "silent").await;
    guard(lab, "silent").await;
    let proxy = lab.proxy(|_| Fault::Pass).await;
    let mut run = lab.bailiff("drain silent-node --force").through(&proxy).spawn();

    let line = run.wait_for_line("pod default/silent waiting:").await;
    for fragment in ["budget default/silent", "needs 1 healthy pod", "has 1", "loosen the budget"] {
        assert!(line.contains(fragment), "expected {fragment:?} in {line:?}");
    }
    wait_until("the pod has been offered twice", async || {
        proxy.requests().iter().filter(|(request, _)| request.is_eviction()).count() >= 2
    })
    .await;
    lab.set_budget_status("silent", 1, 2).await;
    run.wait_for_line("needs 2 healthy pods").await;
    let output = run.output();
    assert_eq!(output.stdout.matches("pod default/silent waiting:").count(), 2, "{output}");

    lab.set_budget_status("silent", 2, 1).await;
    run.wait().await.assert_success().assert_stdout("pod/silent evicted");
}

/// kubernetes/kubernetes#75957: two budgets on one pod first showed up as a failed upgrade.
async fn overlapping_budgets_are_found_before_the_cordon(lab: &Lab) {
    place(lab, "twice").await;
    place_as(lab, "peer", |pod| pod.label("app", "twice")).await;
    for name in ["one", "other"] {
        lab.create(budget(name).selecting("app", "twice").min_available(1)).await;
        lab.set_budget_status(name, 2, 1).await;
    }

    let refused = drain(lab, "twice-node --force").await;
    refused.assert_code(3).assert_reason("twice", "several-budgets", &["default/one", "default/other"]);
    assert!(!is_cordoned(lab, "twice-node").await);
    assert!(writes_to(lab, "twice").await.is_empty());

    drain(lab, "twice-node --force --via direct").await.assert_success();
    assert!(lab.pods_on("twice-node").await.is_empty());
    for name in ["one", "other"] {
        assert_eq!(lab.get(Kind::BUDGET, name).await["status"]["disruptionsAllowed"], 0);
    }
}

/// kubernetes/kubernetes#106286: one 429 stands for several things. This is the stale budget.
async fn an_uncounted_budget_is_called_stale(lab: &Lab) {
    let held = place(lab, "stale").await;
    lab.create(budget("stale").min_available(1)).await;
    let mut run = drain(lab, "stale-node --force").spawn();

    told(&mut run, "stale", "budget-stale", &["default/stale"]).await;
    assert!(lab.is_untouched(&held).await);

    lab.set_budget_status("stale", 2, 1).await;
    run.wait().await.assert_success().assert_state("stale", "evicted");
}

/// kubernetes/kubernetes#106286: this is the server's own throttling.
async fn throttling_is_no_budget_and_its_pause_is_kept(lab: &Lab) {
    place(lab, "busy").await;
    let (record, attempts) = mpsc::channel();
    let mut faults = [Fault::Throttle(3)].into_iter();
    let proxy = lab
        .proxy(move |request| {
            if !request.is_eviction() {
                return Fault::Pass;
            }
            record.send(Instant::now()).unwrap();
            faults.next().unwrap_or(Fault::Pass)
        })
        .await;

    let output = drain(lab, "busy-node --force").through(&proxy).await;

    output.assert_success().assert_reason("busy", "throttled", &[]).assert_never_says("budget-");
    let attempts: Vec<Instant> = attempts.try_iter().collect();
    assert_eq!(attempts.len(), 2);
    assert!(attempts[1] - attempts[0] >= secs(3), "Retry-After was not honoured");
}

/// kubernetes/kubernetes#106286: this is the failed sync. A Job has no scale for `maxUnavailable` to use.
async fn a_budget_that_cannot_be_counted_needs_a_person(lab: &Lab) {
    let held = deploy_with_spare(lab, "report", job("report", 1)).await.remove(0);
    lab.create(budget("report").max_unavailable(1)).await;
    let mut run = drain(lab, "report-node").spawn();

    told(&mut run, held.name(), "budget-sync-failed", &["default/report", "minAvailable"]).await;
    assert!(lab.is_untouched(&held).await);

    lab.patch(Kind::BUDGET, "report", json!({"spec": {"maxUnavailable": null, "minAvailable": 0}})).await;
    run.wait().await.assert_success();
    assert!(lab.pods_on("report-node").await.is_empty());
}

/// kubereboot/kured#78: "slow" could not be told from "never", and the lock was held for ever.
async fn a_starting_replacement_is_not_a_closed_budget(lab: &Lab) {
    lab.add_to_pool("slow", "slow-node").await;
    lab.deploy(stateful_set("slow", 2).in_pool("slow")).await;
    let never = lab.deploy(deployment("never", 1).in_pool("slow")).await.remove(0);
    lab.protect(budget("slow").max_unavailable(1)).await;
    lab.protect(budget("never").min_available(1)).await;
    let mut run = drain(lab, "slow-node --uncordon-on-failure").spawn();

    // With no other node in the pool, the first replacement cannot start.
    told(&mut run, never.name(), "budget-never-opens", &["default/never", "needs a person"]).await;
    wait_until("a replica waits for the other's replacement", async || {
        let output = run.output();
        ["slow-0", "slow-1"]
            .iter()
            .any(|name| output.gave_reason(name, "budget-exhausted", &["default/slow"]))
    })
    .await;
    lab.add_to_pool("slow", "slow-spare").await;
    wait_until("only the hopeless pod is left", async || {
        lab.pod_names_on("slow-node").await == [never.name()]
    })
    .await;

    run.interrupt();
    let output = run.wait().await;
    output.assert_code(130);
    for name in ["slow-0", "slow-1"] {
        assert!(!output.gave_reason(name, "budget-never-opens", &[]), "{output}");
    }
    assert!(lab.is_untouched(&never).await);
    assert!(!is_cordoned(lab, "slow-node").await);
}

/// kubernetes/kubernetes#66811: one replica either blocks every drain or goes down in each. Unasked,
/// Bailiff says so and scales nothing.
async fn a_single_replica_is_reported_and_kept(lab: &Lab) {
    let only = deploy_with_spare(lab, "single", deployment("single", 1)).await.remove(0);
    lab.protect(budget("single").min_available(1)).await;
    let witness = lab.witness().await;
    let mut run = drain(lab, "single-node").spawn();

    told(&mut run, only.name(), "budget-never-opens", &["default/single", "add a replica"]).await;
    assert!(lab.is_untouched(&only).await);

    lab.patch(Kind::DEPLOYMENT, "single", json!({"spec": {"replicas": 2}})).await;
    run.wait().await.assert_success();
    assert_eq!(witness.history().await.min_ready("app=single"), 1);
    assert!(writes_to(lab, "single").await.is_empty());
}

/// kubernetes/kubernetes#72320: crash-looping pods could not be evicted, and nothing said why.
async fn unready_pods_are_kept_until_the_budget_lets_them_go(lab: &Lab) {
    let sick = deploy_with_spare(lab, "sick", deployment("sick", 2).never_ready()).await;
    lab.protect(budget("sick").max_unavailable(1)).await;
    let mut run = drain(lab, "sick-node").spawn();

    for each in &sick {
        told(&mut run, each.name(), "budget-holds-unready-pod", &["default/sick", "AlwaysAllow"]).await;
        assert!(lab.is_untouched(each).await);
    }

    lab.patch(Kind::BUDGET, "sick", json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})).await;
    run.wait().await.assert_success();
    assert!(lab.pods_on("sick-node").await.is_empty());
}
