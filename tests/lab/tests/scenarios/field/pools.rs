//! Pools that change during a drain, and nodes that compete for budgets.

use super::*;

#[tokio::test]
async fn a_pool_may_change_and_its_nodes_may_compete() {
    let lab = Lab::start().await;
    tokio::join!(
        a_node_that_is_scaled_away_is_done(&lab),
        the_pods_of_a_deleted_node_still_go(&lab),
        a_new_node_of_the_same_name_is_not_called_drained(&lab),
        a_node_that_joins_is_named_and_left_alone(&lab),
        one_of_two_nodes_gets_all_the_budgets(&lab, "even", &[]),
        one_of_two_nodes_gets_all_the_budgets(&lab, "uneven", &[("etcd", "a"), ("api", "b")]),
    );
}

/// kubernetes/kops#13149: a rolling update failed because a node went away before its turn.
async fn a_node_that_is_scaled_away_is_done(lab: &Lab) {
    add_site(lab, "shrinking").await;
    let slow = lab.deploy(at("shrinking", pod("slow").never_stops())).await.remove(0);
    lab.add_spare("shrinking").await;
    let run = drain(lab, "-l pool=shrinking --force").spawn();
    wait_until_terminating(lab, &slow.key()).await;

    let _autoscaler = lab.autoscaler("shrinking", "shrinking");
    wait_until("the empty node is gone", async || lab.find(Kind::NODE, "shrinking-spare").await.is_none())
        .await;
    lab.force_delete(Kind::POD, &slow.key()).await;

    let output = run.wait().await;
    output.assert_success();
    assert!(warns_of(&output, "shrinking-spare"), "{output}");
}

async fn the_pods_of_a_deleted_node_still_go(lab: &Lab) {
    place(lab, "orphan").await;
    lab.protect(budget("orphan").min_available(1)).await;
    let mut run = drain(lab, "orphan-node --force").spawn();
    told(&mut run, "orphan", "budget-never-opens", &[]).await;

    lab.delete(Kind::NODE, "orphan-node").await;
    told(&mut run, WARNING, "node-deleted", &["orphan-node"]).await;
    lab.delete(Kind::BUDGET, "orphan").await;
    told(&mut run, "orphan", "node-gone", &["bailiff sweep"]).await;
    // As the pod garbage collector would.
    lab.force_delete(Kind::POD, "orphan").await;

    run.wait().await.assert_success().assert_state("orphan", "evicted");
}

async fn a_new_node_of_the_same_name_is_not_called_drained(lab: &Lab) {
    place_as(lab, "reborn", Workload::never_stops).await;
    let run = drain(lab, "reborn-node --force").spawn();
    wait_until_terminating(lab, "reborn").await;

    lab.delete(Kind::NODE, "reborn-node").await;
    lab.add_nodes(["reborn-node"]).await;

    run.wait().await.assert_code(1).assert_reason(
        "reborn-node",
        "node-deleted",
        &["a new node has its name"],
    );
}

/// eksctl-io/eksctl#8711: the autoscaler added a node to the very group that was being removed, and the
/// evicted pods landed there without a word.
async fn a_node_that_joins_is_named_and_left_alone(lab: &Lab) {
    add_site(lab, "growing").await;
    lab.deploy(at("growing", deployment("shop", 2))).await;
    lab.protect(budget("shop").namespace("growing").max_unavailable(1)).await;
    let _autoscaler = lab.autoscaler("growing", "growing");

    let output = drain(lab, "-l pool=growing").await;

    output.assert_success().assert_reason(WARNING, "node-joined", &["growing-added-1"]);
    assert!(!is_cordoned(lab, "growing-added-1").await);
    assert!(lab.wait_for_ready("app=shop", 2).await.iter().all(|pod| pod.node() == "growing-added-1"));
    assert_eq!(evicted_in(lab, "growing").await.len(), 2);
}

/// openshift/machine-api-operator#1066: two control-plane nodes each won some of the budgets, and neither
/// could finish. Each app has a pod on each node, and `extras` are further ones, by app and node.
async fn one_of_two_nodes_gets_all_the_budgets(lab: &Lab, site: &str, extras: &[(&str, &str)]) {
    const APPS: [&str; 3] = ["etcd", "api", "oauth"];
    lab.create(namespace(site)).await;
    for place in ["a", "b", "c"] {
        let home = format!("{site}-{place}");
        lab.add_nodes([&home]).await;
        for app in APPS {
            let replicas = 1 + u32::from(extras.contains(&(app, place)));
            let guard = deployment(&format!("{app}-{place}"), replicas).namespace(site);
            let guard = guard.label("app", app).label("site", site);
            lab.deploy(guard.selecting_nodes("kubernetes.io/hostname", &home)).await;
        }
    }
    for app in APPS {
        lab.protect(budget(app).namespace(site).min_available(2)).await;
    }
    let witness = lab.witness().await;

    let output = drain(lab, &format!("{site}-a {site}-b --max-nodes 2 --timeout 20s")).await;

    output.assert_code(4);
    let left = [lab.pods_on(&format!("{site}-a")).await, lab.pods_on(&format!("{site}-b")).await];
    assert!(left.iter().any(Vec::is_empty), "{left:?} remain after {output}");
    let history = witness.history().await;
    for app in APPS {
        assert_eq!(history.min_ready(&format!("site={site},app={app}")), 2, "{output}");
    }
}
