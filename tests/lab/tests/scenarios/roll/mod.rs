//! `roll`: each node goes through its drain, an action and back into service.
//!
//! A case has a [`Fleet`] of its own, and related cases follow one another in a lab. The policies choose the order of
//! the nodes, so a case learns the canary from the datacenter. A node that stays down holds a roll still, which lets a
//! case look and meddle without depending on time.

mod actions;
mod apps;
mod course;
mod embedding;
mod endings;
mod fleet;
mod kills;
mod neighbours;
mod order;
mod replacements;
mod returns;
mod rights;
mod usage;

use bailiff_lab::*;

use self::fleet::Fleet;
use crate::policies::{configure, interrupt};

const ROLLING: &str = "bailiff/rolling";
const ROLLED: &str = "bailiff/rolled";
const WAITING: &str = "bailiff/waiting";
const ACTION_PODS: &str = "bailiff/action=true";
const HOSTNAME: &str = "kubernetes.io/hostname";
const SHIELD_ANNOTATIONS: [&str; 3] = [
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
    "karpenter.sh/do-not-repair",
];
const SHIELD_LABEL: &str = "remediation.medik8s.io/exclude-from-remediation";

/// A lab with the DaemonSet `agent`.
async fn start() -> Lab {
    let lab = Lab::start().await;
    lab.create(daemon_set("agent")).await;
    lab
}

/// How many of the four shields a node has.
fn shields(node: &Object) -> usize {
    let values = SHIELD_ANNOTATIONS.into_iter().map(|key| node.annotation(key));
    values.chain([node.label(SHIELD_LABEL)]).filter(|&value| value == Some("true")).count()
}

fn has_finished(node: &Object, roll: &str) -> bool {
    let mark = node.mark(ROLLED);
    mark["rolls"].as_array().is_some_and(|rolls| rolls.iter().any(|finished| finished["name"] == roll))
}

fn names<'a>(moments: &[&'a NodeSighting]) -> Vec<&'a str> {
    moments.iter().map(|seen| seen.node.name()).collect()
}

/// The events of one kind that `-o json` has printed.
fn events_of(output: &Output, kind: &str) -> Vec<Value> {
    output.json_lines().into_iter().filter(|event| event["event"] == kind).collect()
}

/// What the report of `-o json` says of a node.
#[track_caller]
fn report_on(output: &Output, node: &str) -> Value {
    let reports = events_of(output, "finished");
    let mut nodes = reports.iter().filter_map(|report| report["nodes"].as_array()).flatten();
    let Some(found) = nodes.find(|each| each["node"] == node) else {
        panic!("expected a report on {node} from {output}")
    };
    found.clone()
}

/// Asserts a node's state in the report and, if `ending` has a second word, the code of its reason.
#[track_caller]
fn assert_ending(output: &Output, node: &str, ending: &str) {
    let report = report_on(output, node);
    let mut pairs = [&report["state"], &report["reason"]["code"]].into_iter().zip(ending.split(' '));
    assert!(pairs.all(|(actual, word)| actual == word), "expected {node} to end as {ending:?} in {output}");
}

fn is_warning(event: &Value, code: &str) -> bool {
    event["event"] == "warning" && event["reason"]["code"] == code
}

#[track_caller]
fn assert_warns(output: &Output, code: &str) {
    assert!(output.events().iter().any(|event| is_warning(event, code)), "expected {code} from {output}");
}

async fn kill(run: Running) {
    run.kill();
    let output = run.wait().await;
    assert_eq!(output.code(), None, "it had ended by itself: {output}");
}
