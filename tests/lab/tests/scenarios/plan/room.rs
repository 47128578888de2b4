//! A drain of several nodes cordons them all first, and says so where that leaves pods nowhere to go.

use super::*;

/// Where the warning comes among the events.
fn place_of_warning(output: &Output) -> Option<usize> {
    output.assert_success().json_lines().iter().position(|event| event["reason"]["code"] == "no-room")
}

async fn dry_run_warns(lab: &Lab, nodes: &str) -> bool {
    place_of_warning(&lab.bailiff(&format!("drain {nodes} --dry-run=client -o json")).await).is_some()
}

#[tokio::test]
async fn a_drain_that_leaves_pods_no_room_says_so_before_it_cordons() {
    let lab = Lab::start().await;
    for name in ["old-1", "old-2"] {
        lab.create(node(name).label("pool", "web").label("age", "old")).await;
    }
    lab.deploy(deployment("web", 2).in_pool("web").requesting("cpu", "1")).await;
    lab.create(with_room(node("busy").label("pool", "web"), json!({"cpu": "2"}))).await;
    lab.deploy(pod("lodger").on("busy").requesting("cpu", "1")).await;
    lab.create(node("reserved").label("pool", "web").taint("dedicated", "NoSchedule")).await;
    lab.add_to_pool("batch", "unrelated").await;

    // `busy` has room for only one of the two.
    assert!(dry_run_warns(&lab, "-l age=old").await);
    assert!(dry_run_warns(&lab, "old-1 old-2").await);
    assert!(!dry_run_warns(&lab, "old-1").await);
    assert!(!dry_run_warns(&lab, "-l age=old --pod-selector app=none").await);
    let requests = lab.requests(User::Bailiff).await;
    let was_read = |node: &str| requests.iter().any(|it| it.resource == "pods" && it.uri.contains(node));
    assert_eq!(["busy", "reserved", "unrelated"].map(was_read), [true, false, false], "{requests:#?}");

    let plan = plan_in(&lab, "-l age=old").await;
    plan.assert_loss("stays-pending", "web").assert_mentions("losses", "bailiff roll");

    lab.add_spare("web").await;
    assert!(!dry_run_warns(&lab, "-l age=old").await);

    lab.set_cordoned("web-spare", true).await;
    let output = lab.bailiff("drain -l age=old -o json").await;
    let cordon = output.json_lines().iter().position(|event| event["state"] == "cordoned");
    assert!(
        place_of_warning(&output).zip(cordon).is_some_and(|(warning, cordon)| warning < cordon),
        "{output}"
    );
    output.assert_stdout("bailiff roll");
    // The warning was right.
    wait_until("one replacement runs and the other has no node", async || {
        let pods = lab.list(Kind::POD, "app=web").await;
        let those = |node: &str| pods.iter().filter(|pod| pod.node() == node).count();
        (those("busy"), those("")) == (1, 1)
    })
    .await;
}
