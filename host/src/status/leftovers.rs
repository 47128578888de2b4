//! What earlier runs have left behind, and how to be rid of it.
//!
//! A remedy's command holds only the names of objects, which the API server has checked, and no text from a mark.

use serde::Serialize;

use super::Cordon;
use crate::view::marks::{
    ACTION_LABEL, ActionPod, Cordoned, EXCLUDE_FROM_LOAD_BALANCERS, MANAGER, Mark, Released, Rolled, Rolling,
    Scaled, Triggered, WAITING_TAINT,
};
use crate::view::{Item, Node, Pod};
use crate::wit::Meta;
use crate::{Reason, Subject};

/// Something temporary that is still on an object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Leftover {
    /// The object.
    pub object: Subject,
    /// What it is, always with a remedy.
    pub reason: Reason,
}

pub(super) fn of(nodes: &[&Node], labelled: &[Item]) -> Vec<Leftover> {
    let mut leftovers = Vec::new();
    let mut add = |object: Subject, reasons: &[Option<Reason>]| {
        let each = reasons.iter().flatten();
        leftovers.extend(each.map(|reason| Leftover { object: object.clone(), reason: reason.clone() }));
    };
    for node in nodes {
        add(Subject::of(node.target()), &on_node(node));
    }
    // An object that is being deleted takes its marks with it.
    for item in labelled.iter().filter(|item| item.meta().termination.is_none()) {
        let reasons = match item.pod() {
            Some(pod) => [released(pod), action_pod(pod, nodes)],
            None => [scaled(item), None],
        };
        add(Subject::of_item(item), &reasons);
    }
    leftovers
}

fn on_node(node: &Node) -> Vec<Option<Reason>> {
    let meta = &node.meta;
    let unknown = vec![
        unknown::<Cordoned>(meta),
        unknown::<Rolling>(meta),
        unknown::<Rolled>(meta),
        unknown::<Triggered>(meta),
    ];
    // A mark that cannot be read may account for all the rest.
    if unknown.iter().any(Option::is_some) {
        return unknown;
    }
    vec![cordon_mark(node), load_balancer_label(node), waiting_taint(node)]
}

fn cordon_mark(node: &Node) -> Option<Reason> {
    let Cordoned { command, by, .. } = Cordoned::on(&node.meta).filter(|_| Cordon::on(node).is_none())?;
    let name = &node.meta.name;
    let (fact, remedy) = if node.unschedulable {
        ("someone else has cordoned it since", format!("kubectl annotate node {name} {}-", Cordoned::KEY))
    } else {
        ("it is not cordoned", format!("bailiff uncordon {name}"))
    };
    Some(
        Reason::new("cordon-mark", format!("it has the mark of a {command} by {by}, but {fact}"))
            .remedy(remedy),
    )
}

fn load_balancer_label(node: &Node) -> Option<Reason> {
    let is_left = node.meta.label(EXCLUDE_FROM_LOAD_BALANCERS) == Some(MANAGER) && Cordon::on(node).is_none();
    is_left.then(|| {
        Reason::new("out-of-load-balancers", "an earlier drain still keeps it out of load balancers")
            .remedy(format!("bailiff uncordon {} --if-ours", node.meta.name))
    })
}

fn waiting_taint(node: &Node) -> Option<Reason> {
    let taint = node.taints.iter().find(|taint| taint.key == WAITING_TAINT)?;
    let has_owner = match taint.value.as_str() {
        "serve" => node.drain_request().is_some(),
        _ => Rolling::on(&node.meta).is_some_and(|mark| mark.runner.is_some()),
    };
    (!has_owner).then(|| {
        Reason::new("waiting-taint", "its taint keeps pods away, and no roll or request is waiting for it")
            .remedy(format!("kubectl taint node {} {WAITING_TAINT}-", node.meta.name))
    })
}

fn scaled(workload: &Item) -> Option<Reason> {
    let Some(mark) = Scaled::on(workload.meta()) else { return unknown::<Scaled>(workload.meta()) };
    let Scaled { from, to, scope, .. } = &mark;
    let since = if mark.stands_on(workload) { "" } else { ", and someone has resized it since" };
    let message = format!("it was scaled from {from} to {to} replicas for {scope}{since}");
    Some(Reason::new("scaled", message).remedy("if no drain is at work, run the one that scaled it again"))
}

fn released(pod: &Pod) -> Option<Reason> {
    let Some(Released { deployment, scope, at, .. }) = Released::on(&pod.meta) else {
        return unknown::<Released>(&pod.meta);
    };
    let message = format!("it was released from Deployment {} for {scope} at {at}", deployment.name);
    Some(Reason::new("released", message).remedy("if no drain is at work, drain its node or uncordon it"))
}

fn action_pod(pod: &Pod, nodes: &[&Node]) -> Option<Reason> {
    pod.meta.label(ACTION_LABEL)?;
    let Meta { namespace, name, .. } = &pod.meta;
    let own = ActionPod { namespace: namespace.clone(), name: name.clone() };
    let node = nodes.iter().find(|node| pod.node_name.as_ref() == Some(&node.meta.name));
    let mark = node.and_then(|node| Rolling::on(&node.meta)).filter(|mark| mark.pod.as_ref() == Some(&own));
    let (message, remedy) = match mark {
        Some(Rolling { failure: Some(_), .. }) => (
            "it is the action of a node that has failed, and is kept for its logs",
            format!("kubectl logs -n {namespace} {name}"),
        ),
        Some(Rolling { runner: Some(_), .. }) => return None,
        Some(_) => {
            ("it is the action of a roll that has stopped", "run the roll again, or abort it".to_owned())
        }
        None => (
            "it is an action that no roll is waiting for",
            format!("kubectl delete pod -n {namespace} {name}"),
        ),
    };
    Some(Reason::new("action-pod", message).remedy(remedy))
}

/// A mark that is there, or that its label promises, and cannot be read.
fn unknown<M: Mark>(object: &Meta) -> Option<Reason> {
    let trace = if M::HAS_LABEL { object.label(M::KEY) } else { object.annotation(M::KEY) };
    (trace.is_some() && M::on(object).is_none()).then(|| {
        Reason::new("unknown-mark", format!("its mark {} is damaged, or of another version", M::KEY))
            .remedy("this release undoes nothing by it; use the one that wrote it")
    })
}
