//! Ctrl-C, `--abort`, and what `status` makes of a roll.

use super::*;

#[tokio::test]
async fn ctrl_c_takes_the_taints_off_and_a_roll_with_no_name_goes_on() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 3).await;
    let roll = || fleet.act("--until rebooted --max-nodes 2");
    let (run, canary) = fleet.hold(roll()).await;
    assert_eq!(fleet.present().await.iter().filter(|node| node.taint(WAITING).is_some()).count(), 2);

    interrupt(run).await;

    fleet.assert_stopped().await;
    assert_eq!(fleet.cordoned().await, [canary.as_str()]);
    let stopped = status(&lab).await["rolls"][0].take();
    assert_eq!(stopped["state"], "stopped", "{stopped}");
    lab.bailiff("status").await.assert_success().assert_stdout("It has stopped");

    fleet.release(&canary).await;
    roll().await.assert_success();
    fleet.assert_each_acted_on_once();
    fleet.assert_finished(stopped["name"].as_str().unwrap()).await;

    // With nothing unfinished, it is another roll.
    roll().await.assert_success();
    assert_eq!(fleet.history().await.boots().len(), 6);
}

#[tokio::test]
async fn an_abort_takes_everything_away_but_the_cordon_of_a_node_that_is_unwell() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 4).await;
    let roll = fleet.reboot("--max-nodes 2").args(["--check", r#"test -e "$BAILIFF_NODE.well""#]);
    let (run, canary) = fleet.hold(roll).await;
    lab.write_file(&format!("{canary}.well"), "");
    lab.power_on(&canary).await;
    // One of the next two is back, and waits only for its check.
    let (back, down) = (fleet.wait_until_down(2).await, fleet.wait_until_down(3).await);
    lab.power_on(&back).await;
    assert_eq!(fleet.wait_for_step("recovering").await, back);
    lab.wait_for_ready("app=agent", 3).await;

    let output = fleet.abort().await;

    assert_ending(output.assert_code(3), &down, "blocked");
    assert_ending(&output, &back, "uncordoned");
    assert_warns(run.wait().await.assert_code(3), "aborted");
    assert_eq!(fleet.cordoned().await, [down.as_str()]);
    for node in fleet.present().await {
        assert_eq!(node.taint(WAITING), None, "{node:?}");
        assert_eq!(node.annotation(ROLLING).is_some(), node.name() == down, "{node:?}");
        assert_eq!(has_finished(&node, "kernel"), node.name() == canary, "{node:?}");
    }

    lab.power_on(&down).await;
    lab.wait_for_ready("app=agent", 4).await;
    fleet.abort().await.assert_success();
    fleet.assert_clean().await;
    assert_eq!(fleet.datacenter.requests().len(), 3);
}

#[tokio::test]
async fn an_abort_finds_a_relabelled_node_and_unmarks_one_that_someone_else_has_cordoned() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 2).await;
    let (run, canary) = fleet.hold(fleet.reboot("")).await;
    kill(run).await;
    let waiting = fleet.nodes.iter().find(|node| **node != canary).unwrap();
    lab.set_cordoned(waiting, true).await;
    lab.set_node_ready(waiting, false).await;
    lab.patch(Kind::NODE, &canary, json!({"metadata": {"labels": {"pool": "patched"}}})).await;
    lab.power_on(&canary).await;
    wait_until("the canary is well", async || lab.pods_on(&canary).await.iter().all(Object::is_ready)).await;

    let output = fleet.abort().await;

    assert_ending(output.assert_success(), &canary, "uncordoned");
    for name in &fleet.nodes {
        let node = fleet.node(name).await;
        assert!(node.annotation(ROLLING).is_none() && node.taint(WAITING).is_none(), "{node:?}");
        assert_eq!(node.is_cordoned(), name == waiting, "{node:?}");
    }
}

async fn status(lab: &Lab) -> Value {
    lab.bailiff("status -o json").await.assert_success().json_lines().remove(0)
}

#[tokio::test]
async fn status_shows_a_roll_from_its_marks_alone() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 4).await;
    lab.bailiff("status").await.assert_success().assert_stdout("Found no unfinished roll");
    let (run, canary) = fleet.hold(fleet.reboot("")).await;
    lab.power_on(&canary).await;
    let down = fleet.wait_until_down(2).await;

    let running = status(&lab).await;

    let roll = &running["rolls"][0];
    let summary = ["name", "state", "done", "active", "waiting", "failed"].map(|field| &roll[field]);
    assert_eq!(json!(summary), json!(["kernel", "running", 1, 1, 2, 0]), "{running}");
    let nodes = roll["nodes"].as_array().unwrap();
    assert!(nodes.iter().any(|node| node["node"] == down && node["step"] == "acting"), "{running}");
    let cordon = &running["cordons"][0];
    assert!(cordon["node"] == down && cordon["command"] == "roll", "{running}");

    kill(run).await;
    let writes = lab.writes(User::Bailiff).await.len();
    assert_eq!(status(&lab).await["rolls"], running["rolls"]);
    let text = lab.bailiff("status").await;
    text.assert_success().assert_stdout("Roll kernel").assert_stdout("1 done, 1 active, 2 waiting, 0 failed");
    text.assert_stdout(&format!("{down}  acting for")).assert_stdout("unless that was killed");
    assert_eq!(lab.writes(User::Bailiff).await.len(), writes);

    fleet.release(&down).await;
    fleet.reboot("--max-nodes 3").await.assert_success();
    let finished = status(&lab).await;
    assert!(finished["rolls"][0]["state"] == "finished" && finished["rolls"][0]["done"] == 4, "{finished}");
    assert!(finished["cordons"] == json!([]) && finished["leftovers"] == json!([]), "{finished}");
}
