//! Nodes go together if they do not compete for budgets, and the control plane goes last, one node at a time.

use std::collections::BTreeMap;

use bailiff_guest::objects::{Budget, Node};
use bailiff_guest::selection::{Claim, Fleet, NodeCandidate, Stage, Verdict};
use bailiff_guest::{Reason, Selection};

use crate::Standard;

const CONTROL_PLANE_LABELS: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/etcd",
];

/// Above any number of budgets.
const CONTROL_PLANE_RANK: i32 = 1_000_000;

impl Selection for Standard {
    fn pick(&self, node: NodeCandidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        let start = Verdict::start(Reason::new("may-start", "nothing keeps it from starting"));
        let rank = contested_budgets(node);
        // A drain alone leaves the static pods of a control plane running.
        let is_at_stake = node.is_waiting() || node.stage().is_out();
        if !(node.fleet().acts() && is_control_plane(&node) && is_at_stake) {
            return Some(start.ranked(rank));
        }
        let busy = Reason::new("control-plane-busy", "another node of the control plane is out of service");
        let verdict = other_member_down(node).map_or(start, Verdict::wait);
        Some(verdict.ranked(CONTROL_PLANE_RANK + rank).claiming(Claim::units(
            "standard/control-plane",
            1,
            busy,
        )))
    }
}

fn is_control_plane(node: &Node) -> bool {
    CONTROL_PLANE_LABELS.iter().any(|label| node.meta.label(label).is_some())
}

/// With one member down, a second could cost etcd its quorum.
fn other_member_down(node: NodeCandidate<'_>) -> Option<Reason> {
    let is_down = |other: &NodeCandidate<'_>| !other.ready && is_control_plane(other);
    let down = node.fleet().nodes().filter(is_down).find(|other| other.meta.uid != node.meta.uid)?;
    let reason = Reason::new("control-plane-unready", format!("{down} of the control plane is not Ready"));
    Some(reason.remedy("get that node Ready, or delete it if its machine is gone"))
}

/// How many budgets would hold up the node's pods for the sake of other nodes' pods. The counts may be a minute
/// old, so they only ever set the order.
fn contested_budgets(node: NodeCandidate<'_>) -> i32 {
    if !node.is_waiting() {
        return 0;
    }
    let leaving = node.fleet().once("", || leaving_pods(node.fleet()));
    let is_contested = |&(budget, pods): &(&Budget, u32)| {
        let room = u32::try_from(budget.disruptions_allowed).unwrap_or(0);
        let ahead = leaving.get(&budget.meta.uid).copied().unwrap_or(0);
        pods > 0 && (room == 0 || (ahead > 0 && ahead + pods > room))
    };
    node.budgets().unwrap_or_default().into_iter().filter(is_contested).count() as i32
}

/// For each budget, by UID, how many of its pods have yet to leave the nodes that are draining.
fn leaving_pods(fleet: &Fleet) -> BTreeMap<String, u32> {
    let mut leaving = BTreeMap::new();
    for node in fleet.nodes().filter(|node| *node.stage() == Stage::Draining) {
        for (budget, pods) in node.budgets().unwrap_or_default() {
            *leaving.entry(budget.meta.uid.clone()).or_default() += pods;
        }
    }
    leaving
}

#[cfg(test)]
mod tests {
    use bailiff_guest::selection::Decision::{Start, Wait};
    use bailiff_guest::testing::{FleetScene, NodeBuilder, Verdicts, budget, node};

    use super::*;

    fn member(name: &str) -> NodeBuilder {
        node(name).label("node-role.kubernetes.io/control-plane", "")
    }

    fn pick(scene: FleetScene) -> Verdicts<Verdict> {
        scene.pick(&Standard::default())
    }

    #[test]
    fn a_node_ranks_later_for_each_budget_that_it_would_wait_for() {
        let waiting = |name: &str| node(name).at_stage(Stage::Waiting);
        let (tight, roomy, full) =
            (budget("tight"), budget("roomy").healthy(5, 3), budget("full").healthy(2, 2));
        let verdicts = pick(
            FleetScene::roll()
                .node(node("out").at_stage(Stage::Draining).under(tight.clone(), 1).under(roomy.clone(), 1))
                .node(waiting("apart").under(budget("own"), 2))
                .node(waiting("fits").under(roomy.clone(), 1))
                .node(waiting("unread").budgets_unread())
                .node(waiting("overflows").under(roomy, 2))
                .node(waiting("both").under(tight, 1).under(full, 1)),
        );
        for (name, rank) in [("apart", 0), ("fits", 0), ("unread", 0), ("overflows", 1), ("both", 2)] {
            assert_eq!((verdicts[name].decision, verdicts[name].rank), (Start, Some(rank)), "{name}");
        }
    }

    #[test]
    fn the_control_plane_goes_last_and_holds_one_place_while_it_is_out() {
        let worker = node("worker").at_stage(Stage::Waiting).under(budget("full").healthy(2, 2), 1);
        let verdicts = pick(FleetScene::roll().node(worker).node(member("m").at_stage(Stage::Waiting)));
        assert!(verdicts["m"].rank > verdicts["worker"].rank);
        assert!(verdicts["worker"].claims.is_empty());

        let claims = |stage| pick(FleetScene::roll().node(member("m").at_stage(stage)))["m"].claims.len();
        let out = [
            Stage::Waiting,
            Stage::Draining,
            Stage::Drained,
            Stage::Acting,
            Stage::Recovering,
            Stage::Failed,
        ];
        assert_eq!(out.map(claims), [1; 6]);
        assert_eq!([Stage::Aside, Stage::Uncordoned].map(claims), [0; 2]);
    }

    #[test]
    fn a_member_that_is_down_holds_the_others_but_only_from_an_action() {
        let decide = |scene: FleetScene| {
            let down = node("down").label("node-role.kubernetes.io/etcd", "true").unready();
            let nodes = [down, member("up"), node("worker")].map(|each| each.at_stage(Stage::Waiting));
            let verdicts = pick(nodes.into_iter().fold(scene, FleetScene::node));
            ["down", "up", "worker"].map(|name| verdicts[name].decision)
        };
        assert_eq!(decide(FleetScene::roll()), [Start, Wait, Start]);
        assert_eq!(decide(FleetScene::on_request()), [Start; 3]);
    }
}
