use bailiff_guest::selection::Ask;
use bailiff_guest::selection::Decision::{Start, Wait};
use bailiff_guest::testing::{FleetScene, NOW, NodeCandidateBuilder, Verdicts, node};
use bailiff_guest::{Needs, Policy, Request, SettingsError};
use serde_json::{Value, json};

use super::*;

const OUTDATED: &str = "semver(node.status.nodeInfo.kubeletVersion, true).isLessThan(semver('1.34.0'))";

fn rules(rules: Value) -> Result<Cel, SettingsError> {
    Cel::from_settings(&json!({"nodeRules": rules}).to_string())
}

fn running(name: &str, version: &str, stage: Stage) -> NodeCandidateBuilder {
    let metadata = json!({"name": name, "creationTimestamp": "2026-01-14T11:00:00Z"});
    let manifest = json!({"metadata": metadata, "status": {"nodeInfo": {"kubeletVersion": version}}});
    node(name).with(|node| node.meta.json = Some(manifest.to_string())).at_stage(stage)
}

fn outdated(name: &str, stage: Stage) -> NodeCandidateBuilder {
    running(name, "v1.33.9-eks-5", stage)
}

fn pick(
    scene: FleetScene,
    given: Value,
    nodes: impl IntoIterator<Item = NodeCandidateBuilder>,
) -> Verdicts<Verdict> {
    nodes.into_iter().fold(scene, FleetScene::node).pick(&rules(given).unwrap())
}

/// What one rule asks for the node `n`.
fn ask(rule: Value, given: NodeCandidateBuilder) -> Option<Ask> {
    pick(FleetScene::on_request(), json!([rule]), [given]).get("n")?.ask.clone()
}

fn earlier() -> Ask {
    Ask::new(Reason::new("old", "it was old")).by(Some(NOW))
}

#[test]
fn a_waiting_node_is_held_or_gets_the_highest_rank_that_applies() {
    let given = json!([
        {"name": "pinned", "when": "node.metadata.name == 'a'", "action": "wait"},
        {"name": "early", "when": OUTDATED, "action": "rank", "rank": -5},
        {"name": "late", "when": "node.metadata.name == 'b'", "action": "rank", "rank": 7},
    ]);
    let nodes = ["a", "b", "c"].map(|name| outdated(name, Stage::Waiting));
    let others = [running("d", "v1.34.0", Stage::Waiting), outdated("e", Stage::Draining)];
    let verdicts = pick(FleetScene::roll(), given, nodes.into_iter().chain(others));
    assert_eq!(
        ["a", "b", "c"].map(|name| (verdicts[name].decision, verdicts[name].rank)),
        [(Wait, Some(-5)), (Start, Some(7)), (Start, Some(-5))]
    );
    assert_eq!(verdicts["a"].reason.message, "rule pinned applies to node a");
    assert_eq!([verdicts.get("d"), verdicts.get("e")], [None; 2]);
}

#[test]
fn a_rule_about_the_time_is_asked_again_whatever_it_says() {
    let when = "now - timestamp(node.metadata.creationTimestamp) > duration('2h')";
    for (now, asks) in [(NOW, false), (NOW + seconds(3601), true)] {
        let given = json!([{"name": "old", "when": when, "action": "drain"}]);
        let verdicts = pick(FleetScene::on_request().at(now), given, [outdated("n", Stage::Idle)]);
        assert_eq!((verdicts["n"].ask.is_some(), verdicts["n"].until), (asks, Some(now + RECHECK)));
    }
}

#[test]
fn a_rule_asks_for_no_more_nodes_than_its_cap_with_those_that_it_has() {
    let given = json!([{
        "name": "old", "when": OUTDATED, "action": "drain", "maxNodes": 2, "priority": 3, "deadlineSeconds": 60,
    }]);
    let drained = outdated("z", Stage::Drained).asked_by("cel", earlier());
    let nodes =
        [outdated("a", Stage::Aside), outdated("b", Stage::Idle), outdated("c", Stage::Idle), drained];
    let verdicts = pick(FleetScene::on_request(), given, nodes);
    let fresh = Ask::new(Reason::new("old", "rule old applies to node b"))
        .with_priority(3)
        .by(Some(NOW + seconds(60)));
    assert_eq!([&verdicts["b"].ask, &verdicts["z"].ask], [&Some(fresh), &Some(earlier())]);
    assert_eq!([verdicts.get("a"), verdicts.get("c")], [None; 2]);
}

#[test]
fn a_node_that_a_rule_is_no_longer_true_of_stays_as_the_rule_says() {
    let asks = |when_cleared: &str, stage| {
        let rule = json!({"name": "old", "when": OUTDATED, "action": "drain", "whenCleared": when_cleared});
        ask(rule, running("n", "v1.34.2", stage).asked_by("cel", earlier())).is_some()
    };
    assert!(asks("stay", Stage::Drained));
    assert!(!asks("return", Stage::Drained));
    assert!(!asks("stay", Stage::Waiting));
    assert!(!asks("stay", Stage::Recovering));
}

#[test]
fn a_rule_that_fails_starts_no_node_drains_none_and_puts_none_back() {
    let when = "node.metadata.labels.pool == 'a'";
    let given = json!([{"name": "first", "when": when, "action": "rank", "rank": 1}]);
    let verdicts = pick(FleetScene::roll(), given, [outdated("n", Stage::Waiting)]);
    assert_eq!((verdicts["n"].decision, verdicts["n"].reason.code.as_str()), (Wait, "rule-failed"));

    let rule = || json!({"name": "old", "when": when, "action": "drain", "whenCleared": "return"});
    let reported = ask(rule(), outdated("n", Stage::Idle)).unwrap();
    assert_eq!((reported.withheld, reported.reason.code.as_str()), (true, "rule-failed"));
    assert_eq!(ask(rule(), outdated("n", Stage::Drained).asked_by("cel", earlier())), Some(earlier()));
}

#[test]
fn only_a_rule_that_drains_needs_idle_nodes_and_only_under_serve() {
    let needs = |scene: FleetScene, action: &str| {
        let policy = rules(json!([{"name": "all", "when": "true", "action": action}])).unwrap();
        let mut needs = Needs::default();
        let _ = scene.request(|request: &mut Request| needs = policy.needs(request));
        needs
    };
    assert_eq!(needs(FleetScene::on_request(), "drain"), Needs::default().idle_nodes());
    assert_eq!(needs(FleetScene::on_request(), "wait"), Needs::default());
    assert_eq!(needs(FleetScene::roll(), "drain"), Needs::default());
}

#[test]
fn versions_compare_by_precedence() {
    for when in [
        "semver('1.9.0').isLessThan(semver('1.10.0')) && semver('2.0.0').isGreaterThan(semver('1.10.0'))",
        "semver('v1.34.1-gke.2', true).compareTo(semver('1.34.1')) == -1",
        "semver('v1.34.1+k3s1', true) == semver('1.34.1') && semver('v1.04', true) == semver('1.4.0')",
        "semver('1.34.2').major() == 1 && semver('1.34.2').minor() == 34 && semver('1.34.2').patch() == 2",
        "isSemver('1.2.3') && !isSemver('v1.2.3') && isSemver('v1', true) && !isSemver('1.2.3.4', true)",
    ] {
        let asked = ask(json!({"name": "old", "when": when, "action": "drain"}), outdated("n", Stage::Idle));
        assert_eq!(asked.map(|ask| ask.reason.code).as_deref(), Some("old"), "{when}");
    }
}

#[test]
fn mistakes_have_their_path() {
    for (rule, key) in [
        (json!({"name": "", "when": "true", "action": "wait"}), "name"),
        (json!({"name": "r", "when": "node.status.nodeInfo.kubletVersion == ''", "action": "wait"}), "when"),
        (json!({"name": "r", "when": "pod.spec.priority > 0", "action": "wait"}), "when"),
        (json!({"name": "r", "when": "true", "action": "hold"}), "action"),
        (json!({"name": "r", "when": "true", "action": "rank"}), "rank"),
        (json!({"name": "r", "when": "true", "action": "wait", "maxNodes": 1}), "maxNodes"),
    ] {
        assert_eq!(rules(json!([rule])).err().unwrap().path, ["nodeRules", "0", key]);
    }
    assert!(Cel::from_settings("{}").is_err());
}
