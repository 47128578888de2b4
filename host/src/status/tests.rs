use serde_json::{Value, json};

use super::*;

const BEGAN: &str = "2026-01-14T12:00:00.000Z";
const LATER: &str = "2026-01-14T12:05:00.000Z";

/// Marks are given as JSON, and other annotations as text.
fn annotations(entries: &Value) -> Value {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    entries.as_object().unwrap().iter().map(|(key, value)| (key.clone(), text(value))).collect()
}

fn node(name: &str, marks: Value) -> Value {
    json!({"metadata": {"name": name, "annotations": annotations(&marks)}})
}

fn cordoned_by(manager: &str, mut node: Value) -> Value {
    node["metadata"]["managedFields"] =
        json!([{"manager": manager, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}]);
    node["spec"]["unschedulable"] = true.into();
    node
}

fn tainted(command: &str, mut node: Value) -> Value {
    node["spec"]["taints"] =
        json!([{"key": "bailiff/waiting", "value": command, "effect": "PreferNoSchedule"}]);
    node
}

fn in_phase(phase: &str, mut node: Value) -> Value {
    node["status"]["conditions"] =
        json!([{"type": "Drained", "status": "False", "reason": phase, "message": "so far"}]);
    node
}

fn rolling(name: &str, step: &str, more: Value) -> Value {
    let mut mark = json!({
        "version": 1, "name": name, "by": "alice", "began": BEGAN, "size": 4, "until": "rebooted", "step": step, "at": LATER,
    });
    mark.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"bailiff/rolling": mark})
}

fn rolled(names: &[&str]) -> Value {
    let rolls: Vec<_> = names.iter().map(|name| json!({"name": name, "began": BEGAN, "at": BEGAN})).collect();
    json!({"bailiff/rolled": {"version": 1, "rolls": rolls}})
}

fn drained() -> Value {
    json!({"bailiff/cordoned": {"version": 1, "by": "bob", "at": BEGAN, "command": "drain", "wasCordoned": false}})
}

fn overview(nodes: &[Value], labelled: &[(Kind, Value)]) -> Overview {
    let nodes: Vec<_> = nodes.iter().map(|node| Item::from_json(&Kind::NODE, node).unwrap()).collect();
    let labelled: Vec<_> =
        labelled.iter().map(|(kind, object)| Item::from_json(kind, object).unwrap()).collect();
    Overview::new(&nodes, &labelled)
}

/// Each as `NAME CODE`.
fn leftovers(overview: &Overview) -> Vec<String> {
    assert!(overview.leftovers.iter().all(|each| each.reason.remedy.is_some()));
    overview.leftovers.iter().map(|each| format!("{} {}", each.object.name, each.reason.code)).collect()
}

#[test]
fn a_roll_is_counted_from_its_nodes() {
    let failure = json!({"code": "unhealthy", "message": "it is not Ready"});
    let nodes = [
        node("d", rolling("kernel", "waiting", json!({"runner": "p1"}))),
        node("c", rolling("kernel", "acting", json!({"runner": "p1"}))),
        node("b", rolling("kernel", "recovering", json!({"failure": failure}))),
        node("a", rolled(&["earlier", "kernel", "(serve)"])),
        node("e", rolling("firmware", "draining", json!({"at": BEGAN}))),
    ];

    let rolls = overview(&nodes, &[]).rolls;

    let states: Vec<_> = rolls.iter().map(|roll| (roll.name.as_str(), roll.state)).collect();
    assert_eq!(
        states,
        [("kernel", RollState::Running), ("firmware", RollState::Stopped), ("earlier", RollState::Finished)]
    );
    let kernel = json!({
        "name": "kernel", "state": "running", "by": "alice", "runner": "p1", "began": BEGAN, "updated": LATER,
        "done": 1, "active": 1, "waiting": 1, "failed": 1,
        "nodes": [
            {"node": "b", "step": "recovering", "since": LATER, "failure": failure},
            {"node": "c", "step": "acting", "since": LATER},
            {"node": "d", "step": "queued", "since": LATER},
        ],
    });
    assert_eq!(json!(rolls[0]), kernel);
}

#[test]
fn a_cordon_mark_is_believed_on_a_node_that_has_no_managed_fields() {
    let mut nodes = [node("marked", drained()), node("unmarked", json!({}))];
    for node in &mut nodes {
        node["spec"]["unschedulable"] = true.into();
    }

    let overview = overview(&nodes, &[]);

    let cordoned: Vec<_> = overview.cordons.iter().map(|cordon| cordon.node.as_str()).collect();
    assert_eq!(cordoned, ["marked"]);
    assert!(leftovers(&overview).is_empty());
}

#[test]
fn a_cordon_mark_counts_only_while_its_own_cordon_stands() {
    let excluded = |mut node: Value| {
        node["metadata"]["labels"] =
            json!({"node.kubernetes.io/exclude-from-external-load-balancers": "bailiff"});
        node
    };
    let nodes = [
        excluded(cordoned_by("bailiff", node("ours", drained()))),
        excluded(node("opened", drained())),
        cordoned_by("kubectl", node("recordoned", drained())),
        cordoned_by("kubectl", node("theirs", json!({}))),
    ];

    let overview = overview(&nodes, &[]);

    let ours = json!({"node": "ours", "command": "drain", "by": "bob", "since": BEGAN, "wasCordoned": false});
    assert_eq!(json!(overview.cordons), json!([ours]));
    assert_eq!(
        leftovers(&overview),
        ["opened cordon-mark", "opened out-of-load-balancers", "recordoned cordon-mark"]
    );
    let remedy = overview.leftovers[2].reason.remedy.as_deref().unwrap();
    assert!(!remedy.contains("uncordon"), "someone else's cordon must stay: {remedy}");
}

#[test]
fn a_request_names_who_asked_and_an_annotation_comes_before_a_policy() {
    let triggered = json!({
        "version": 1, "policy": "triggers", "code": "sick", "message": "it is sick", "at": BEGAN, "priority": 5,
    });
    let both = json!({
        "bailiff/triggered": triggered,
        "bailiff/drain": "spot",
        "bailiff/drain-priority": "high",
        "bailiff/drain-deadline": LATER,
    });
    let nodes = [
        in_phase("TimedOut", node("a", json!({"bailiff/triggered": triggered}))),
        in_phase("CalledOff", node("b", both)),
        in_phase("Acting", node("c", rolling("(serve)", "acting", json!({})))),
        in_phase("Completed", node("d", json!({}))),
    ];

    let overview = overview(&nodes, &[]);

    let sick = json!({"policy": "triggers", "code": "sick", "message": "it is sick"});
    let requests = json!([
        {"node": "a", "state": "failed", "message": "so far", "reason": sick, "priority": 5},
        {"node": "b", "reason": {"code": "annotated", "message": "spot"}, "priority": 5, "deadline": LATER},
        {"node": "c", "state": "acting", "message": "so far", "priority": 0},
    ]);
    assert_eq!(json!(overview.requests), requests);
    assert!(overview.rolls.is_empty());
    let [warning] = overview.warnings.as_slice() else { panic!("expected one warning: {overview:?}") };
    assert!(warning.message.contains("bailiff/drain-priority of node b"), "{warning}");
}

#[test]
fn a_waiting_taint_is_left_over_once_nothing_waits() {
    let nodes = [
        tainted("roll", node("a", rolling("kernel", "waiting", json!({"runner": "p1"})))),
        tainted("roll", node("b", rolling("kernel", "waiting", json!({})))),
        tainted("serve", node("c", json!({"bailiff/drain": ""}))),
        tainted("serve", node("d", json!({}))),
        tainted("roll", node("e", rolling("kernel", "waiting", json!({"version": 2})))),
    ];
    assert_eq!(leftovers(&overview(&nodes, &[])), ["b waiting-taint", "d waiting-taint", "e unknown-mark"]);
}

#[test]
fn labelled_objects_are_left_over_unless_a_roll_is_at_work_on_them() {
    let object = |name: &str, label: &str, mark: Value| {
        let annotations = annotations(&json!({label: mark}));
        let metadata =
            json!({"namespace": "n", "name": name, "labels": {label: "true"}, "annotations": annotations});
        json!({"metadata": metadata, "spec": {"nodeName": "a", "replicas": 2}})
    };
    let owner = json!({"name": "web", "uid": "1"});
    let released = json!({
        "version": 1, "hash": "h", "replicaSet": owner, "deployment": owner, "scope": "node/a", "at": BEGAN,
        "waitSeconds": 60, "shortfall": 0,
    });
    let scaled = json!({"version": 1, "from": 1, "to": 2, "pod": "1", "scope": "node/a"});
    let labelled = [
        (Kind::DEPLOYMENT, object("web", "bailiff/scaled", scaled)),
        (Kind::STATEFUL_SET, object("db", "bailiff/scaled", json!({"version": 2}))),
        (Kind::POD, object("web-1", "bailiff/released", released)),
        (Kind::POD, object("reboot", "bailiff/action", Value::Null)),
        (Kind::POD, object("stray", "bailiff/action", Value::Null)),
    ];
    let acting = json!({"runner": "p1", "pod": {"namespace": "n", "name": "reboot"}});

    let overview = overview(&[node("a", rolling("kernel", "acting", acting))], &labelled);

    assert_eq!(leftovers(&overview), ["web scaled", "db unknown-mark", "web-1 released", "stray action-pod"]);
}
