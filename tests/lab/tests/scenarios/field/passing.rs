//! States that would block a drain if they lasted, and that the drain itself brings about.

use super::*;

#[tokio::test]
async fn a_passing_state_is_not_taken_as_final() {
    let lab = Lab::start().await;
    tokio::join!(
        a_pod_that_is_disowned_by_its_eviction_is_waited_for(&lab),
        a_pod_that_is_disowned_while_it_waits_still_goes(&lab),
        a_pod_that_leaves_the_selector_by_its_eviction_is_waited_for(&lab),
        a_second_budget_that_passes_is_outlasted(&lab),
        a_node_that_is_not_ready_for_a_while_is_waited_for(&lab),
        a_migration_is_waited_for(&lab, "migrating", false),
        a_migration_is_waited_for(&lab, "doubled", true),
    );
}

/// foriequal0/pod-graceful-drain#34: the eviction succeeds as a dry run, and the pod loses its labels and
/// with them its ReplicaSet.
async fn a_pod_that_is_disowned_by_its_eviction_is_waited_for(lab: &Lab) {
    add_site(lab, "graceful").await;
    let web = lab.deploy(at("graceful", deployment("web", 1))).await.remove(0);
    lab.add_spare("graceful").await;
    let _webhook = lab.relabeller("graceful", "web", secs(5)).await;
    let witness = lab.witness().await;

    drain(lab, "graceful-node --ignore-daemonsets --delete-emptydir-data").await.assert_success();

    assert!(lab.pods_on("graceful-node").await.is_empty());
    assert_eq!(lab.pods_on("graceful-spare").await.len(), 1);
    let history = witness.history().await;
    let leaving = history.terminations().into_iter().find(|pod| pod.uid == web.uid());
    assert!(
        leaving.is_some_and(|pod| pod.labels.is_empty()),
        "it left before it was relabelled: {leaving:?}"
    );
    assert_eq!(writes_to(lab, web.name()).await.len(), 1, "a second eviction might get past the webhook");
}

async fn a_pod_that_leaves_the_selector_by_its_eviction_is_waited_for(lab: &Lab) {
    add_site(lab, "selected").await;
    lab.deploy(at("selected", deployment("picked", 1))).await;
    let _webhook = lab.relabeller("selected", "picked", secs(5)).await;

    let output = drain(lab, "selected-node --pod-selector app=picked").await;

    output.assert_success().assert_says("eviction-deferred");
    assert!(lab.pods_on("selected-node").await.is_empty());
}

/// An operator that swaps budgets makes the new one before it deletes the old.
async fn a_second_budget_that_passes_is_outlasted(lab: &Lab) {
    add_site(lab, "swapped").await;
    let osd = lab.deploy(at("swapped", deployment("osd", 1))).await.remove(0);
    lab.protect(budget("osd").namespace("swapped").min_available(1)).await;
    let mut run = drain(lab, "swapped-node").spawn();
    told(&mut run, osd.name(), "budget-never-opens", &[]).await;

    lab.protect(budget("next").namespace("swapped").selecting("app", "osd").min_available(0)).await;
    told(&mut run, osd.name(), "several-budgets", &["may yet"]).await;
    lab.delete(Kind::BUDGET, "swapped/osd").await;

    run.wait().await.assert_success().assert_state(osd.name(), "evicted");
}

async fn a_node_that_is_not_ready_for_a_while_is_waited_for(lab: &Lab) {
    let overdue = place_as(lab, "overdue", |pod| pod.grace(1).never_stops()).await;
    let mut run = drain(lab, "overdue-node --force").spawn();
    told(&mut run, "overdue", "overdue", &[]).await;

    lab.set_node_ready("overdue-node", false).await;
    told(&mut run, "overdue", "unconfirmed", &[]).await;
    lab.set_node_ready("overdue-node", true).await;
    lab.force_delete(Kind::POD, &overdue.key()).await;

    run.wait().await.assert_success();
}

/// The same loss of a controller, before any eviction has been accepted.
async fn a_pod_that_is_disowned_while_it_waits_still_goes(lab: &Lab) {
    add_site(lab, "disowned").await;
    let shop = lab.deploy(at("disowned", deployment("shop", 1))).await.remove(0);
    lab.add_spare("disowned").await;
    lab.protect(budget("shop").namespace("disowned").min_available(1)).await;
    let mut run = drain(lab, "disowned-node").spawn();
    told(&mut run, shop.name(), "budget-never-opens", &[]).await;

    // It stays under the budget, which opens once the ReplicaSet has replaced it.
    lab.patch(Kind::POD, &shop.key(), json!({"metadata": {"labels": {"workload": null}}})).await;

    run.wait().await.assert_success();
    assert!(lab.pods_on("disowned-node").await.is_empty());
    assert_eq!(evicted_in(lab, "disowned").await, [shop.name()]);
}

/// kubevirt/kubevirt#5460: the eviction starts a migration, which has a budget of its own while it lasts.
async fn a_migration_is_waited_for(lab: &Lab, site: &str, adds_budget: bool) {
    let (home, vm) = (format!("{site}-node"), format!("{site}-vm"));
    add_site(lab, site).await;
    lab.add_spare(site).await;
    let _operator =
        lab.migrator(at(site, pod(&vm).on(&home)), Migration { takes: secs(6), adds_budget }).await;
    let witness = lab.witness().await;

    drain(lab, &home).await.assert_success();

    assert!(lab.pods_on(&home).await.is_empty());
    assert_eq!(lab.pod_names_on(&format!("{site}-spare")).await, [format!("{vm}-moved")]);
    assert_eq!(witness.history().await.min_ready(&format!("app={vm}")), 1);
    assert!(writes_to(lab, &vm).await.iter().all(AuditEntry::is_eviction));
}
