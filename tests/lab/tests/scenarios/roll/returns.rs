//! Nodes that do not come back, or not well.

use jiff::Timestamp;

use super::*;

#[tokio::test]
async fn a_node_that_never_returns_stops_the_roll_and_stays_cordoned() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 3).await;

    let (run, canary) = fleet.hold(fleet.reboot("--max-nodes 3 --return-timeout 2s -o text")).await;
    let output = run.wait().await;

    assert_eq!(fleet.assert_stuck_at_canary(&output, "no-proof").await, canary);
    let mut last_lines =
        [&output.stdout, &output.stderr].into_iter().flat_map(|text| text.lines().rev().take(6));
    assert!(last_lines.any(|line| line.contains(&canary) && line.contains("boot ID")), "{output}");
    assert_eq!(shields(&fleet.node(&canary).await), 4);

    // A late return is proof all the same.
    fleet.release(&canary).await;
    fleet.reboot("--max-nodes 3").await.assert_success();
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
}

#[tokio::test]
async fn a_node_that_returns_sick_is_not_put_back() {
    let lab = start().await;
    a_daemon_set_pod_crashes(&lab).await;
    the_check_fails(&lab).await;
}

async fn a_daemon_set_pod_crashes(lab: &Lab) {
    let fleet = Fleet::new(lab, "crashing", 2).await;
    fleet.datacenter.set_usual(Aftermath::ReturnsSick);

    let output = fleet.reboot("--return-timeout 4s").await;

    let canary = fleet.assert_stuck_at_canary(&output, "unhealthy").await;
    assert_ending(&output, &canary, "timed-out unhealthy");
    assert!(report_on(&output, &canary)["reason"]["message"].to_string().contains("agent"), "{output}");

    fleet.datacenter.set_usual(Aftermath::Reboots);
    lab.restart_pods(&canary).await;
    fleet.reboot("").await.assert_success();
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
}

async fn the_check_fails(lab: &Lab) {
    let fleet = Fleet::new(lab, "checked", 2).await;
    let check = r#"echo "no disk on $BAILIFF_NODE"; exit 7"#;

    let output =
        fleet.roll("--name patch --run true --until exit --return-timeout 2s --check").arg(check).await;

    let canary = fleet.assert_stuck_at_canary(&output, "unhealthy").await;
    let printed = events_of(&output, "output");
    let line = format!("no disk on {canary}");
    assert!(printed.iter().any(|event| event["node"] == canary && event["line"] == line), "{output}");
}

#[tokio::test]
async fn a_node_that_is_unwell_during_its_soak_starts_the_soak_again() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 1).await;
    let run = fleet.reboot("--soak 4s").spawn();
    let node = fleet.wait_for_step("recovering").await;
    lab.wait_for_ready("app=agent", 1).await;
    tokio::time::sleep(secs(1)).await;

    lab.set_node_ready(&node, false).await;
    tokio::time::sleep(millis(500)).await;
    let well_again = Timestamp::now();
    lab.set_node_ready(&node, true).await;

    run.wait().await.assert_success();
    let uncordoned = fleet.history().await.uncordons()[0].time;
    assert!(uncordoned >= well_again + secs(4), "well again at {well_again}, and uncordoned at {uncordoned}");
    fleet.assert_each_acted_on_once();
}

#[tokio::test]
async fn failures_are_borne_up_to_a_limit() {
    let lab = start().await;
    two_nodes_fail_and_no_more_are_begun(&lab, "limited", "--max-failures 1").await;
    // Each failed node keeps its place, since it is still out of service.
    two_nodes_fail_and_no_more_are_begun(&lab, "full", "--max-failures 4 --max-nodes 2").await;
}

async fn two_nodes_fail_and_no_more_are_begun(lab: &Lab, pool: &'static str, flags: &str) {
    let fleet = Fleet::new(lab, pool, 5).await;
    fleet.datacenter.set_usual(Aftermath::Nothing);
    let succeeds_once = format!("{}; mkdir {pool}", fleet.datacenter.command());

    let output = fleet.roll(&format!("--name patch --until exit {flags} --run")).arg(succeeds_once).await;

    output.assert_code(1);
    let requests = fleet.datacenter.requests();
    assert_eq!(requests.len(), 3, "{output}");
    for node in &fleet.nodes {
        let ending = match requests.iter().position(|request| request == node) {
            Some(0) => "rolled",
            Some(_) => "failed action-failed",
            None => "queued",
        };
        assert_ending(&output, node, ending);
        assert_eq!(fleet.node(node).await.is_cordoned(), ending.starts_with("failed"), "{node}");
    }
    fleet.assert_stopped().await;
}

#[tokio::test]
async fn failed_nodes_stay_their_rolls_and_are_tried_again_in_turn() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 3).await;
    let patch = |flags: &str, command: &str| fleet.roll(&format!("--name patch {flags} --run")).arg(command);
    patch("--max-nodes 2 --max-failures 2", "mkdir only-once").await.assert_code(1);
    let failed = fleet.cordoned().await;
    assert_eq!(failed.len(), 2);

    assert_warns(fleet.roll("--name firmware --run true").await.assert_code(3), "other-roll");

    for node in &failed {
        lab.set_cordoned(node, false).await;
    }
    patch("--max-nodes 1", "true").await.assert_success();

    let history = fleet.history().await;
    let (cordons, uncordons) = (history.cordons(), history.uncordons());
    assert_eq!(cordons.len(), 5);
    assert!(uncordons[3].revision < cordons[4].revision, "both were tried again at once");
    fleet.assert_finished("patch").await;
}

#[tokio::test]
async fn a_node_that_goes_down_after_its_uncordon_stops_the_roll() {
    let lab = start().await;
    it_fails_while_it_settles(&lab).await;
    it_holds_a_place_once_it_has_finished(&lab).await;
}

async fn it_fails_while_it_settles(lab: &Lab) {
    let fleet = Fleet::shaped(lab, "settling", 1, |_, node| node.label("welcomes-web", "true")).await;
    fleet.deploy(deployment("web", 1).selecting_nodes("welcomes-web", "true")).await;
    let node = &fleet.nodes[0];
    lab.patch(Kind::NODE, node, json!({"metadata": {"labels": {"welcomes-web": null}}})).await;
    let run = fleet.roll("--name patch --run true --return-timeout 6s").spawn();
    fleet.wait_for_step("settling").await;

    lab.set_node_ready(node, false).await;
    lab.patch(Kind::DEPLOYMENT, "web", json!({"spec": {"replicas": 0}})).await;

    assert_ending(run.wait().await.assert_code(4), node, "timed-out unhealthy");
    assert!(!has_finished(&fleet.node(node).await, "patch"));
}

async fn it_holds_a_place_once_it_has_finished(lab: &Lab) {
    let fleet = Fleet::new(lab, "finished", 2).await;
    lab.bailiff("roll finished-1 --name patch --run true --ignore-daemonsets").await.assert_success();
    lab.set_node_ready("finished-1", false).await;

    let output = fleet.roll("--name patch --run true --return-timeout 1s").await;

    assert_warns(output.assert_code(4), "unhealthy");
    assert_eq!(names(&fleet.history().await.cordons()), ["finished-1"]);
    fleet.assert_stopped().await;
}
