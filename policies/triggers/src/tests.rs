use bailiff_guest::testing::{FleetScene, NOW, NodeBuilder, NodeCandidateBuilder, Verdicts, node};

use super::*;

const PRESETS: &str =
    r#"{"presets": ["node-problem-detector", "aws-node-termination-handler"], "maxNodes": 2}"#;
const LONG_AGO: i64 = NOW - seconds(3600);

fn pick(settings: &str, nodes: impl IntoIterator<Item = NodeCandidateBuilder>) -> Verdicts<Verdict> {
    let scene = nodes.into_iter().fold(FleetScene::on_request().size(8), FleetScene::node);
    scene.pick(&Triggers::from_settings(settings).unwrap())
}

/// What is asked for the node `n`.
fn ask(settings: &str, nodes: impl IntoIterator<Item = NodeCandidateBuilder>) -> Option<Ask> {
    pick(settings, nodes).get("n")?.ask.clone()
}

fn deadlocked(given: NodeBuilder, stage: Stage, since: i64) -> NodeCandidateBuilder {
    given.at_stage(stage).condition("KernelDeadlock", "True", since)
}

fn sick(name: &str) -> NodeCandidateBuilder {
    deadlocked(node(name), Stage::Idle, LONG_AGO)
}

fn noticed(stage: Stage) -> NodeCandidateBuilder {
    node("n").taint("aws-node-termination-handler/spot-itn", "i-1", "NoSchedule").at_stage(stage)
}

fn earlier() -> Ask {
    Ask::new(Reason::new("node-condition", "it was sick"))
}

fn taken(given: NodeCandidateBuilder) -> NodeCandidateBuilder {
    given.asked_by("triggers", earlier())
}

#[test]
fn a_condition_asks_only_once_it_has_lasted() {
    let young = pick(PRESETS, [deadlocked(node("n"), Stage::Idle, NOW - seconds(299))]);
    assert_eq!((&young["n"].ask, young["n"].until), (&None, Some(NOW + seconds(1))));

    let due = pick(PRESETS, [deadlocked(node("n"), Stage::Idle, NOW - seconds(300))]);
    let reason = Reason::new("node-condition", "node n has the condition KernelDeadlock=True");
    assert_eq!((&due["n"].ask, due["n"].until), (&Some(Ask::new(reason)), None));

    let passed = node("n").at_stage(Stage::Idle).condition("KernelDeadlock", "False", LONG_AGO);
    assert_eq!(pick(PRESETS, [passed]).get("n"), None);
}

#[test]
fn a_condition_with_no_time_is_only_reported_unless_it_need_not_last() {
    let timeless = || [node("n").at_stage(Stage::Idle).condition("KernelDeadlock", "True", None)];
    let reported = ask(PRESETS, timeless()).unwrap();
    assert_eq!((reported.withheld, reported.reason.code.as_str()), (true, "since-unknown"));
    let at_once = r#"{"conditions": [{"type": "KernelDeadlock", "status": "True"}]}"#;
    assert!(!ask(at_once, timeless()).unwrap().withheld);
}

#[test]
fn a_taint_must_meet_every_part_that_is_given() {
    let settings = r#"{"taints": [{"key": "k", "value": "v", "effect": "NoSchedule"}]}"#;
    let asks = |(key, value, effect)| {
        ask(settings, [node("n").taint(key, value, effect).at_stage(Stage::Idle)]).is_some()
    };
    let taints = [
        ("k", "v", "NoSchedule"),
        ("j", "v", "NoSchedule"),
        ("k", "w", "NoSchedule"),
        ("k", "v", "NoExecute"),
    ];
    assert_eq!(taints.map(asks), [true, false, false, false]);
}

#[test]
fn a_deadline_is_set_once_and_only_ever_brought_forward() {
    let first = ask(PRESETS, [noticed(Stage::Idle)]).unwrap();
    assert_eq!((first.priority, first.deadline), (100, Some(NOW + seconds(110))));

    let standing = first.clone().by(Some(NOW + seconds(5)));
    let later = noticed(Stage::Draining).asked_by("triggers", standing.clone());
    assert_eq!(ask(PRESETS, [later]), Some(standing));
    assert_eq!(ask(PRESETS, [taken(noticed(Stage::Waiting))]), Some(first));
}

#[test]
fn the_breaker_counts_nodes_that_are_taken_and_faults_that_are_young() {
    let drained = || taken(node("drained").at_stage(Stage::Drained));
    assert!(!ask(PRESETS, [sick("n"), drained()]).unwrap().withheld);

    let verdicts = pick(PRESETS, [sick("n"), drained(), deadlocked(node("young"), Stage::Idle, NOW)]);
    let withheld = verdicts["n"].ask.clone().unwrap();
    assert_eq!((withheld.withheld, withheld.reason.code.as_str()), (true, "breaker-open"));
    assert_eq!([&verdicts["drained"].ask, &verdicts["young"].ask], [&Some(earlier()), &None]);

    assert_eq!(ask(PRESETS, ["n", "a", "b", "c"].map(sick)), Some(withheld));
}

#[test]
fn an_open_breaker_holds_neither_a_termination_notice_nor_a_node_that_is_taken() {
    for given in [noticed(Stage::Idle), taken(deadlocked(node("n"), Stage::Waiting, LONG_AGO))] {
        assert!(!ask(PRESETS, [given, sick("a"), sick("b"), sick("c")]).unwrap().withheld);
    }
}

#[test]
fn the_breaker_opens_above_a_quarter_of_the_fleet_by_default() {
    let settings = r#"{"presets": ["node-problem-detector"]}"#;
    assert!(!ask(settings, ["n", "a"].map(sick)).unwrap().withheld);
    assert!(ask(settings, ["n", "a", "b"].map(sick)).unwrap().withheld);
}

#[test]
fn a_node_whose_cause_has_cleared_stays_only_while_it_is_out_and_not_recovering() {
    let returning = r#"{"presets": ["node-problem-detector"], "whenCleared": "return"}"#;
    for (stage, stays) in [
        (Stage::Waiting, false),
        (Stage::Draining, true),
        (Stage::Drained, true),
        (Stage::Acting, true),
        (Stage::Failed, true),
        (Stage::Recovering, false),
        (Stage::Uncordoned, false),
    ] {
        let cleared = || [taken(node("n").at_stage(stage.clone()))];
        assert_eq!(ask(PRESETS, cleared()), stays.then(earlier), "{stage:?}");
        assert_eq!(ask(returning, cleared()), None, "{stage:?}");
        let relapsed = taken(deadlocked(node("n"), stage.clone(), NOW));
        assert_eq!(ask(returning, [relapsed]), Some(earlier()), "{stage:?}");
    }
    assert_eq!(ask(PRESETS, [node("n").at_stage(Stage::Drained).asked_by("cel", earlier())]), None);
}

#[test]
fn another_drainers_node_is_left_to_it_and_never_put_back() {
    let doomed = |name: &str, stage| {
        deadlocked(node(name).taint("ToBeDeletedByClusterAutoscaler", "1", "NoSchedule"), stage, LONG_AGO)
    };
    assert_eq!(ask(PRESETS, [doomed("n", Stage::Idle)]), None);
    assert_eq!(ask(PRESETS, [taken(doomed("n", Stage::Waiting))]), None);
    let returning = r#"{"presets": ["node-problem-detector"], "whenCleared": "return"}"#;
    assert_eq!(ask(returning, [taken(doomed("n", Stage::Drained))]), Some(earlier()));

    let aside = deadlocked(node("c"), Stage::Aside, LONG_AGO);
    let uncounted = [sick("n"), doomed("a", Stage::Idle), doomed("b", Stage::Idle), aside, sick("d")];
    assert!(!ask(PRESETS, uncounted).unwrap().withheld);
}

#[test]
fn it_has_no_say_in_a_roll() {
    let scene = FleetScene::roll().node(deadlocked(node("n"), Stage::Waiting, LONG_AGO));
    assert_eq!(scene.pick(&Triggers::from_settings(PRESETS).unwrap()).get("n"), None);
}

#[test]
fn mistakes_have_their_path() {
    for (settings, path) in [
        ("{}", ""),
        (r#"{"presets": ["azure"]}"#, "presets.0"),
        (r#"{"presets": ["gke"], "maxNodes": "many"}"#, "maxNodes"),
        (r#"{"conditions": [{"type": "", "status": "True"}]}"#, "conditions.0.type"),
        (r#"{"conditions": [{"type": "Ready", "status": "false"}]}"#, "conditions.0.status"),
        (r#"{"taints": [{"key": "k", "effect": "Never"}]}"#, "taints.0.effect"),
        (r#"{"taints": [{"key": "node.kubernetes.io/unschedulable"}]}"#, "taints.0.key"),
    ] {
        assert_eq!(Triggers::from_settings(settings).err().unwrap().path.join("."), path, "{settings}");
    }
}
