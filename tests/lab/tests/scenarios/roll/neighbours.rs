//! What others do to the nodes, before a roll and during it.

use super::*;

#[tokio::test]
async fn what_others_have_put_on_a_node_stays() {
    let lab = start().await;
    let fleet = Fleet::shaped(&lab, "a", 2, |number, node| match number {
        1 => node.cordoned(),
        _ => node.annotation(SHIELD_ANNOTATIONS[0], "true").taint("example.com/spot", "PreferNoSchedule"),
    })
    .await;
    let before = fleet.present().await;

    fleet.reboot("").await.assert_success();

    fleet.assert_each_acted_on_once();
    for (old, new) in before.iter().zip(fleet.present().await) {
        assert!(has_finished(&new, "kernel") && new.annotation(ROLLING).is_none(), "{}", new["metadata"]);
        assert_eq!(new["spec"], old["spec"]);
        assert_eq!(shields(&new), shields(old), "{new:?}");
    }
    assert_eq!(names(&fleet.history().await.uncordons()), ["a-2"]);
}

#[tokio::test]
async fn two_rolls_over_the_same_nodes_do_not_both_act() {
    let lab = start().await;
    a_newcomer_is_refused(&lab).await;
    two_that_start_together_act_once_between_them(&lab).await;
}

async fn a_newcomer_is_refused(lab: &Lab) {
    let fleet = Fleet::new(lab, "taken", 3).await;
    let (first, canary) = fleet.hold(fleet.reboot("")).await;

    assert_warns(fleet.reboot("").await.assert_code(3), "roll-running");
    assert_warns(fleet.act("--name firmware --until rebooted").await.assert_code(3), "other-roll");

    assert_eq!(fleet.datacenter.requests(), [canary.as_str()]);
    assert_eq!(fleet.present().await.iter().filter(|node| node.taint(WAITING).is_some()).count(), 2);
    fleet.release(&canary).await;
    first.wait().await.assert_success();
    fleet.assert_each_acted_on_once();
    fleet.assert_finished("kernel").await;
}

/// If each gets some of the nodes, both may give way, so a third run finishes what is left.
async fn two_that_start_together_act_once_between_them(lab: &Lab) {
    let fleet = Fleet::new(lab, "raced", 3).await;

    for run in [fleet.reboot("").spawn(), fleet.reboot("").spawn()] {
        let output = run.wait().await;
        assert!(matches!(output.code(), Some(0 | 3)), "{output}");
    }
    fleet.reboot("").await.assert_success();

    fleet.assert_each_acted_on_once();
    assert_eq!(fleet.history().await.most(Object::is_cordoned), 1);
    fleet.assert_finished("kernel").await;
}

#[tokio::test]
async fn a_node_that_joins_is_left_for_the_next_run_and_one_that_vanishes_is_no_failure() {
    let lab = start().await;
    let fleet = Fleet::new(&lab, "a", 3).await;
    let (mut run, canary) = fleet.hold(fleet.reboot("")).await;
    let vanished = fleet.nodes.iter().find(|node| **node != canary).unwrap();

    lab.remove_node(vanished).await;
    let late = lab.create(node("late").label("pool", "a")).await;
    run.wait_for_event("the warning node-joined", |event| is_warning(event, "node-joined")).await;
    fleet.release(&canary).await;

    assert_ending(run.wait().await.assert_success(), vanished, "gone");
    assert_eq!(fleet.datacenter.requests().len(), 2);
    assert_eq!(fleet.node("late").await, late);

    fleet.reboot("").await.assert_success();
    assert_eq!(fleet.datacenter.requests()[2..], ["late"]);
    fleet.assert_finished("kernel").await;
}
