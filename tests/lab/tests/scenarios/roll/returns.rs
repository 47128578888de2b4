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
