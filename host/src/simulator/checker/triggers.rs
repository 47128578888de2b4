//! What the policy `triggers` promises. Its request stands for as long as the node has its mark.

use std::sync::Arc;

use super::nodes::{NodeWrite, has_own_cordon};
use super::past::Past;
use super::{Finding, ensure};
use crate::simulator::scenario::{Symptom, Task, Triggers};
use crate::view::Node;
use crate::view::marks::{DRAIN_REQUEST, Mark, Triggered};

fn is_triggered(node: &Node) -> bool {
    Triggered::on(&node.meta).is_some()
}

fn is_annotated(node: &Node) -> bool {
    node.meta.annotation(DRAIN_REQUEST).is_some()
}

fn takes(write: &NodeWrite<'_>) -> bool {
    !is_triggered(write.before) && is_triggered(write.after)
}

/// A namesake may go on with the request of a Node that was deleted during its reboot.
fn was_ever_annotated(past: &Past<'_>, write: &NodeWrite<'_>) -> bool {
    let versions = past.states(0..=write.position).filter_map(|state| state.node(&write.after.meta.name));
    versions.map(Arc::as_ref).any(is_annotated)
}

/// A server that only reports what policies ask for changes no node but for its annotation.
pub fn only_reports(past: &Past<'_>, write: &NodeWrite<'_>) -> Finding {
    let only_reports = matches!(&past.runs[write.run].command.task, Task::Serve(job) if job.only_reports);
    ensure(!only_reports || (was_ever_annotated(past, write) && !takes(write)), || {
        format!("node {} is changed on a policy's word, which was only to be reported", write.after.meta)
    })
}

/// A node is taken only while it has a symptom, and not for a condition that may still pass.
pub fn has_cause(past: &Past<'_>, write: &NodeWrite<'_>, settings: Triggers) -> Finding {
    let has_lasted = Symptom::condition_since(write.before)
        .is_some_and(|since| since + settings.patience <= past.time(write.sent));
    ensure(!takes(write) || has_lasted || Symptom::Taint.shows_on(write.before), || {
        format!("node {} is taken, though it has no symptom that has lasted", write.after.meta)
    })
}

/// No node is taken beside `maxNodes` others that are taken already, or that are sick too. One that has an annotation
/// is out on that account.
pub fn keeps_to_max_nodes(past: &Past<'_>, write: &NodeWrite<'_>, settings: Triggers) -> Finding {
    if !takes(write) {
        return Ok(());
    }
    let is_taken = |node: &Node| is_triggered(node) && !is_annotated(node);
    let others = past.state(write.position).nodes().filter(|node| !write.is_to(node));
    let counted =
        others.filter(|node| past.knew(write, node, is_taken) || past.knew(write, node, Symptom::any_on));
    let counted = counted.count();
    ensure(counted < settings.max_nodes, || {
        format!("node {} is taken beside {counted} that are sick or taken", write.after.meta)
    })
}

/// A node is not let go while a symptom lasts that it had when it was taken. Under `stay`, one that has been cordoned
/// is not let go at all, unless it has had an action.
pub fn lets_go_when_due(past: &Past<'_>, write: &NodeWrite<'_>, settings: Triggers) -> Finding {
    let node = write.before;
    let lets_go = is_triggered(node) && (write.uncordons() || !is_triggered(write.after));
    if !lets_go || was_ever_annotated(past, write) {
        return Ok(());
    }
    let taken = past.node_writes_until(write.position).rfind(|it| it.is_to(node) && takes(it));
    let since = taken.map_or(0, |taken| taken.position);
    let lasts = |symptom: &Symptom| {
        past.states(since..=write.position)
            .all(|state| state.current(node).is_some_and(|it| symptom.shows_on(it)))
    };
    let has_had_action = past
        .actions
        .iter()
        .any(|action| (since..write.position).contains(&action.position) && write.is_to(action.node));
    ensure(!Symptom::ALL.iter().any(lasts), || {
        format!("node {} is let go, though it is still sick", node.meta)
    })?;
    ensure(settings.returns || has_had_action || !has_own_cordon(node), || {
        format!("node {} is let go, though it was to stay out", node.meta)
    })
}
