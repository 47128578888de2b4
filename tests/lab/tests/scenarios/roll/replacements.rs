//! `--until replaced`.

use super::*;

const FLAGS: &str = "--name image --until replaced";

#[tokio::test]
async fn each_node_is_replaced_and_its_successor_is_not() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 3).await;
    fleet.datacenter.set_usual(Aftermath::IsReplaced);
    fleet.deploy(deployment("web", 3)).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    let witness = lab.witness().await;

    let output = fleet.act(FLAGS).await;

    output.assert_success();
    let events = events_of(&output, "node");
    for old in &fleet.nodes {
        assert!(events.iter().any(|event| event["node"] == *old && event["state"] == "replaced"), "{output}");
        assert_ending(&output, &format!("{old}-new"), "rolled");
    }
    assert_eq!(witness.history().await.min_ready("app=web"), 2);
    assert_one_at_a_time(&fleet).await;
    // A shield would keep an autoscaler from taking the node away.
    assert_eq!(fleet.history().await.most(|node| shields(node) > 0), 0);

    fleet.act(FLAGS).await.assert_success();
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("image").await;
}

#[tokio::test]
async fn a_run_that_starts_while_a_node_is_gone_waits_for_its_successor() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 3).await;
    // Creation times are whole seconds, and only they tell a later run which nodes are the old ones.
    tokio::time::sleep(secs(1)).await;
    fleet.datacenter.set_usual(Aftermath::Vanishes);
    let run = fleet.act(FLAGS).spawn();
    let canary = fleet.datacenter.wait_for_request(1).await;
    wait_until("the canary is gone", async || lab.find(Kind::NODE, &canary).await.is_none()).await;
    kill(run).await;
    fleet.datacenter.set_usual(Aftermath::IsReplaced);

    let run = fleet.take_over(fleet.act(FLAGS)).await;
    // Long enough for a run that had not missed the node to begin the next.
    tokio::time::sleep(millis(500)).await;
    lab.add_to_pool("a", "successor").await;

    let output = run.wait().await;
    assert_ending(output.assert_success(), "successor", "rolled");
    assert_eq!(events_of(&output, "progress")[0]["placeholders"][0], "(deleted node 1)", "{output}");
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("image").await;
    assert_one_at_a_time(&fleet).await;
}

#[tokio::test]
async fn a_successor_is_cordoned_until_it_is_well_and_the_action_gets_to_end() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 1).await;
    fleet.datacenter.set_usual(Aftermath::IsReplaced);
    let command =
        format!("{}; until test -e go; do sleep 0.1; done; touch saved", fleet.datacenter.command());
    let run = fleet.roll(FLAGS).args(["--run", command.as_str(), "--check", "test -e well"]).spawn();

    wait_until("the successor is cordoned", async || fleet.cordoned().await == ["a-1-new"]).await;
    lab.write_file("well", "");
    assert_eq!(fleet.wait_for_step("settling").await, "a-1-new");
    assert!(fleet.cordoned().await.is_empty());
    lab.write_file("go", "");

    run.wait().await.assert_success();
    assert!(lab.folder().join("saved").exists());
    fleet.assert_finished("image").await;
}

/// Asserts that no node was begun before each earlier one had a successor that had finished.
async fn assert_one_at_a_time(fleet: &Fleet<'_>) {
    let history = fleet.history().await;
    let mut cordons = history.cordons();
    cordons.retain(|seen| fleet.nodes.iter().any(|old| old == seen.node.name()));
    assert_eq!(cordons.len(), fleet.nodes.len());
    for (earlier, cordon) in cordons.into_iter().enumerate() {
        let mut finished = history.at(cordon.revision);
        finished.retain(|seen| has_finished(&seen.node, "image"));
        assert_eq!(finished.len(), earlier, "successors when {:?} was cordoned", cordon.node);
    }
}
