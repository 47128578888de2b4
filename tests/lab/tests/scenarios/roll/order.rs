//! Which nodes may be out together, and when.

use jiff::Timestamp;

use super::*;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const ZONE: &str = "topology.kubernetes.io/zone";
const RELEASED_BASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../released/0.1/policies/standard.wasm");

#[tokio::test]
async fn control_plane_nodes_go_one_at_a_time() {
    let lab = start().await;
    only_the_workers_go_together(&lab, "standard", "").await;

    // This base knows nothing of nodes' order.
    lab.write_file("released.yaml", json!({"version": 1, "base": {"policy": RELEASED_BASE}}).to_string());
    only_the_workers_go_together(&lab, "released", "--config released.yaml").await;
}

/// There are three of each, so that two are left whichever is the canary.
async fn only_the_workers_go_together(lab: &Lab, pool: &'static str, flags: &str) {
    let fleet = Fleet::shaped(
        lab,
        pool,
        6,
        |number, node| if number <= 3 { node.label(CONTROL_PLANE, "") } else { node },
    )
    .await;

    fleet.reboot(&format!("--max-nodes 100% {flags}")).await.assert_success();

    fleet.assert_each_acted_on_once();
    let history = fleet.history().await;
    assert_eq!(history.most(|node| node.is_cordoned() && node.label(CONTROL_PLANE).is_some()), 1);
    assert!(history.most(Object::is_cordoned) > 1);
}

#[tokio::test]
async fn added_policies_choose_the_order_and_the_time() {
    let lab = start().await;
    zones_finishes_a_zone_before_the_next(&lab).await;
    windows_starts_a_node_only_in_its_window(&lab).await;
}

async fn zones_finishes_a_zone_before_the_next(lab: &Lab) {
    let fleet = Fleet::shaped(lab, "zoned", 6, |number, node| node.zone(["east", "west"][number % 2])).await;
    configure(lab, "zones.yaml", "zones", json!({"nodesOnly": true}));

    fleet.reboot("--max-nodes 4 --config zones.yaml").await.assert_success();

    fleet.assert_each_acted_on_once();
    let history = fleet.history().await;
    let (cordons, uncordons) = (history.cordons(), history.uncordons());
    let zones: Vec<_> = cordons.iter().map(|seen| seen.node.label(ZONE)).collect();
    assert_eq!(zones[..3], [zones[0]; 3]);
    assert!(uncordons[2].revision < cordons[3].revision, "the second zone began before the first was back");
    assert!(history.most(Object::is_cordoned) > 1);
}

async fn windows_starts_a_node_only_in_its_window(lab: &Lab) {
    let fleet = Fleet::new(lab, "timed", 1).await;
    let opens = Timestamp::from_second(Timestamp::now().as_second() + 5).unwrap();
    let [start, end] = [opens, opens + secs(3600)].map(|time| time.strftime("%H:%M:%S").to_string());
    configure(lab, "windows.yaml", "windows", json!({"windows": [{"start": start, "end": end}]}));

    fleet.reboot("--config windows.yaml").await.assert_success();

    let cordoned = fleet.history().await.cordons()[0].time;
    assert!(cordoned >= opens, "cordoned at {cordoned}, but the window opened at {opens}");
}
