//! `drain --wait-ready`.

use bailiff_lab::*;

#[tokio::test]
async fn a_drain_that_waits_for_replacements_ends_only_when_they_are_ready() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    lab.deploy(deployment("web", 2).away_from("web", "kubernetes.io/hostname").start_delay(millis(1500)))
        .await;
    lab.add_nodes(["c", "d"]).await;
    let witness = lab.witness().await;

    lab.bailiff("drain a b --wait-ready").await.assert_success().assert_stdout("settling");

    let pods = lab.list(Kind::POD, "app=web").await;
    assert_eq!(pods.iter().filter(|pod| pod.is_ready()).count(), 2);
    assert_eq!(witness.history().await.min_ready("app=web"), 1, "the second node waited for the first's pod");
}

#[tokio::test]
async fn a_replacement_that_fits_nowhere_is_named_by_each_run_until_it_is_ready() {
    let lab = Lab::start().await;
    lab.add_nodes(["a"]).await;
    lab.deploy(deployment("web", 1)).await;
    let lack = "Deployment default/web has 0 of its 1 Ready pods back";

    lab.bailiff("plan a --wait-ready").await.assert_code(3).assert_stdout(lack);
    let output = lab.bailiff("drain a --wait-ready --timeout 4s -o json").await;

    output.assert_code(4).assert_stdout(&format!("ran out: {lack}"));
    assert!(lab.pods_on("a").await.is_empty());

    // The node is empty by now, so only its mark tells what to wait for. A plain drain leaves that as it is.
    lab.bailiff("drain a").await.assert_success();
    lab.bailiff("drain a --wait-ready --timeout 4s -o json").await.assert_code(4).assert_stdout(lack);

    lab.add_nodes(["b"]).await;
    lab.bailiff("drain a --wait-ready").await.assert_success();

    let pods = lab.list(Kind::POD, "app=web").await;
    assert_eq!(pods.iter().filter(|pod| pod.is_ready()).count(), 1);
}

#[tokio::test]
async fn no_node_starts_after_one_whose_pods_were_not_replaced() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    lab.deploy(deployment("web", 2).away_from("web", "kubernetes.io/hostname")).await;

    for run in ["first", "second"] {
        let output = lab.bailiff("drain a b --wait-ready --timeout 4s -o json").await;

        output.assert_code(4).assert_stdout("the pods of node a are not all replaced");
        assert_eq!(lab.pods_on("b").await.len(), 1, "the last replica stays in the {run} run");
    }
}
