//! Apps that no budget keeps up.

use super::*;

#[tokio::test]
async fn an_app_with_no_budget_is_not_lost_node_by_node() {
    let lab = start().await;
    a_node_keeps_its_place_until_its_pods_are_ready_again(&lab).await;
    replacements_that_never_get_ready_stop_the_roll(&lab).await;
}

/// With one pod to a node, a replacement can start only once its node is back.
async fn a_node_keeps_its_place_until_its_pods_are_ready_again(lab: &Lab) {
    let fleet = Fleet::new(lab, "slow", 2).await;
    fleet.deploy(deployment("slow", 2).away_from("slow", HOSTNAME).start_delay(millis(700))).await;
    let witness = lab.witness().await;

    fleet.reboot("").await.assert_success().assert_stdout("settling");

    let history = witness.history().await;
    assert_eq!((history.terminations().len(), history.min_ready("app=slow")), (2, 1));
    let pods = lab.list(Kind::POD, "app=slow").await;
    assert_eq!(pods.iter().filter(|pod| pod.is_ready()).count(), 2);
}

async fn replacements_that_never_get_ready_stop_the_roll(lab: &Lab) {
    let fleet = Fleet::new(lab, "broken", 2).await;
    let app = replica_set("broken", 2).away_from("broken", HOSTNAME);
    fleet.deploy(app.clone()).await;
    // Unlike a Deployment, a ReplicaSet applies this only to the pods that it has yet to make.
    lab.patch(Kind::REPLICA_SET, "broken", app.never_ready().into()).await;
    let witness = lab.witness().await;

    let output = fleet.roll("--name patch --run true --until exit --return-timeout 3s").await;

    let history = fleet.history().await;
    let begun = names(&history.cordons());
    assert_eq!(begun.len(), 1, "{output}");
    assert_ending(output.assert_code(4), begun[0], "timed-out not-settled");
    assert!(
        report_on(&output, begun[0])["reason"]["message"].to_string().contains("default/broken"),
        "{output}"
    );
    assert_eq!(witness.history().await.min_ready("app=broken"), 1);
    assert!(fleet.cordoned().await.is_empty());
    fleet.assert_stopped().await;
}

#[tokio::test]
async fn with_a_handover_an_only_replica_serves_throughout() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 3).await;
    let only = fleet.deploy(deployment("web", 1)).await.remove(0);
    lab.protect(budget("web").min_available(1)).await;
    let witness = lab.witness().await;

    fleet.reboot("--handover --max-nodes 2").await.assert_success();

    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
    let history = witness.history().await;
    assert!(history.removed_uids().contains(only.uid()));
    assert_eq!(history.min_ready("app=web"), 1);
    assert!(lab.list(Kind::POD, "bailiff/released").await.is_empty());
}
