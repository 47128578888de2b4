//! Nodes go zone by zone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bailiff_guest::objects::{Timestamp, seconds};
use bailiff_guest::selection::{Claim, Fleet, NodeCandidate, Stage, Verdict};
use bailiff_guest::{Reason, Selection};

use crate::Zones;

/// The rank of the zones that are still to come, above those by which other policies order one zone's nodes.
const LATER: i32 = 1_000_000_000;

/// `serve` starts a node this long before its deadline, whatever else is out.
const URGENT_SECONDS: u32 = 15 * 60;

/// Whose turn it is.
enum Turn {
    /// A node of this zone is being worked on.
    Taken(String),
    /// None is. These zones have waiting nodes, the next one first.
    Open(Vec<String>),
}

impl Selection for Zones {
    fn pick(&self, node: NodeCandidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        if !(is_in_line(node) || is_at_work(node)) {
            return None;
        }
        let zone = self.zone_of_node(node);
        let busy = Reason::new("one-zone-at-a-time", "a node of another zone is out of service");
        let claim = Claim::exclusive(format!("zones/{}", self.zone_label), &zone, busy);
        let start = Verdict::start(Reason::new("zone-turn", format!("it is the turn of {zone}")));
        let until = urgent_from(node);
        // Drains that end at the drain are separate requests, with no zone to finish.
        if !(node.is_waiting() && node.fleet().acts()) {
            return Some(Verdict { until, ..start.claiming(claim) });
        }
        let verdict = match &*node.fleet().once("", || self.turn(node.fleet())) {
            Turn::Taken(current) if *current == zone => start,
            Turn::Taken(current) => Verdict::wait(Reason::new(
                "other-zone-first",
                format!("{node} is in {zone}, and {current} goes first"),
            )),
            // A rank, not a wait: another policy may hold all that is left of the next zone for ever, which this
            // one cannot see. With no zone out, any may safely go.
            Turn::Open(zones) => match zones.iter().position(|each| *each == zone) {
                Some(place @ 1..) => start.ranked(LATER + place as i32),
                _ => start,
            },
        };
        Some(Verdict { until, ..verdict.claiming(claim) })
    }
}

impl Zones {
    /// The nodes without the label are one zone.
    fn zone_of_node(&self, node: NodeCandidate<'_>) -> String {
        node.meta.label(&self.zone_label).map_or("an unknown zone".to_owned(), |zone| format!("zone {zone}"))
    }

    /// It follows from the nodes alone, so it is the same in every call and after a restart.
    fn turn(&self, fleet: &Fleet) -> Turn {
        if let Some(node) = fleet.nodes().find(|node| is_at_work(*node)) {
            return Turn::Taken(self.zone_of_node(node));
        }
        let mut priorities = BTreeMap::new();
        for node in fleet.nodes().filter(|node| is_in_line(*node)) {
            let priority = node.drain_request().map_or(0, |request| request.priority);
            let highest = priorities.entry(self.zone_of_node(node)).or_insert(priority);
            *highest = priority.max(*highest);
        }
        let mut zones: Vec<_> = priorities.keys().cloned().collect();
        zones.sort_by_key(|zone| Reverse(priorities[zone]));
        Turn::Open(zones)
    }
}

fn urgent_from(node: NodeCandidate<'_>) -> Option<Timestamp> {
    node.deadline().map(|deadline| deadline - seconds(URGENT_SECONDS))
}

/// A node goes down at its deadline, whoever's turn it is. So near that, it neither waits for one nor takes one.
fn is_urgent(node: NodeCandidate<'_>) -> bool {
    urgent_from(node).is_some_and(|from| from <= node.now())
}

fn is_in_line(node: NodeCandidate<'_>) -> bool {
    node.is_waiting() && !is_urgent(node)
}

/// A node that has failed or is drained may stay so for ever, and must not hold the other zones that long.
fn is_at_work(node: NodeCandidate<'_>) -> bool {
    node.stage().is_out() && !matches!(node.stage(), Stage::Drained | Stage::Failed) && !is_urgent(node)
}

#[cfg(test)]
mod tests {
    use bailiff_guest::Policy;
    use bailiff_guest::selection::Decision::{Start, Wait};
    use bailiff_guest::selection::{Exclusive, Usage};
    use bailiff_guest::testing::{FleetScene, NOW, NodeCandidateBuilder, Verdicts, node};

    use super::*;

    fn placed(name: &str, zone: &str, stage: Stage) -> NodeCandidateBuilder {
        node(name).label("topology.kubernetes.io/zone", zone).at_stage(stage)
    }

    /// Adds the waiting nodes `in-a` and `in-b`.
    fn pick(scene: FleetScene) -> Verdicts<Verdict> {
        let scene = scene.node(placed("in-a", "a", Stage::Waiting)).node(placed("in-b", "b", Stage::Waiting));
        scene.pick(&Zones::from_settings(r#"{"nodesOnly": true}"#).unwrap())
    }

    #[test]
    fn a_zone_that_is_being_worked_on_holds_the_others() {
        let turn = Exclusive { key: "zones/topology.kubernetes.io/zone".into(), value: "zone b".into() };
        for stage in [Stage::Draining, Stage::Acting, Stage::Recovering] {
            let verdicts = pick(FleetScene::roll().node(placed("out", "b", stage)));
            assert_eq!([verdicts["in-a"].decision, verdicts["in-b"].decision], [Wait, Start]);
            for name in ["out", "in-b"] {
                assert_eq!(verdicts[name].claims[0].usage, Usage::Exclusive(turn.clone()));
            }
        }
    }

    #[test]
    fn with_no_zone_out_the_first_by_priority_and_name_leads_and_none_waits() {
        let verdicts = pick(FleetScene::roll().node(placed("a-first-name", "c", Stage::Waiting)));
        let order = ["in-a", "in-b", "a-first-name"];
        assert_eq!(order.map(|name| verdicts[name].rank), [None, Some(LATER + 1), Some(LATER + 2)]);
        assert_eq!(order.map(|name| verdicts[name].decision), [Start; 3]);

        let urgent = placed("urgent", "b", Stage::Waiting).annotated(5, None);
        let verdicts = pick(FleetScene::on_request().acting().node(urgent));
        assert_eq!([verdicts["in-b"].rank, verdicts["in-a"].rank], [None, Some(LATER + 1)]);
    }

    #[test]
    fn a_node_that_may_stay_out_or_is_near_its_deadline_holds_no_zone() {
        let resting = [Stage::Failed, Stage::Drained, Stage::Uncordoned, Stage::Aside];
        let due = [Stage::Waiting, Stage::Draining]
            .map(|stage| placed("other", "b", stage).annotated(9, Some(NOW)));
        for other in resting.map(|stage| placed("other", "b", stage)).into_iter().chain(due) {
            let verdicts = pick(FleetScene::on_request().acting().node(other));
            assert_eq!(verdicts.get("other"), None);
            assert_eq!((verdicts["in-a"].decision, verdicts["in-a"].rank), (Start, None));
        }
    }

    #[test]
    fn a_node_waits_for_its_zone_until_its_deadline_is_near() {
        let later =
            placed("later", "a", Stage::Waiting).annotated(0, Some(NOW + seconds(URGENT_SECONDS + 60)));
        let verdicts =
            pick(FleetScene::on_request().acting().node(placed("out", "b", Stage::Acting)).node(later));
        assert_eq!((verdicts["later"].decision, verdicts["later"].until), (Wait, Some(NOW + seconds(60))));
    }

    #[test]
    fn drains_with_no_action_are_only_kept_apart() {
        let verdicts = pick(FleetScene::on_request().node(placed("out", "b", Stage::Draining)));
        assert_eq!((verdicts["in-a"].decision, verdicts["in-a"].rank), (Start, None));
        assert_ne!(verdicts["in-a"].claims[0].usage, verdicts["out"].claims[0].usage);
    }

    #[test]
    fn nodes_without_the_label_are_one_zone() {
        let unlabelled = [node("out").at_stage(Stage::Acting), node("next").at_stage(Stage::Waiting)];
        let verdicts = pick(unlabelled.into_iter().fold(FleetScene::roll(), FleetScene::node));
        assert_eq!([verdicts["next"].decision, verdicts["in-a"].decision], [Start, Wait]);
    }
}
