//! An action is run on a node that is fit for it, by the process that holds the node, and only once.

use super::nodes::{Action, NodeWrite};
use super::past::Past;
use super::{Finding, endings, ensure};
use crate::Proof;
use crate::simulator::history::{Actor, Event, Origin, runner};
use crate::simulator::scenario::{Symptom, Task};
use crate::view::marks::{
    ACTION_LABEL, DRAIN_REQUEST, Mark, RollStep, Rolling, SHIELD_ANNOTATIONS, SHIELD_LABEL,
};
use crate::view::{Item, Node};

/// The write by which its own run had announced it, and the mark in that.
fn announcement<'p, 'h>(
    past: &'p Past<'h>,
    action: &Action<'_>,
) -> Result<(&'p NodeWrite<'h>, &'p Rolling), String> {
    let Origin { run, decided, .. } = action.origin;
    let own = past.node_writes_until(decided).filter(|write| write.run == run && write.is_to(action.node));
    let latest = own.rev().find_map(|write| Some((write, write.announcement()?)));
    latest.ok_or_else(|| format!("node {} is acted on before run {run} has marked it so", action.node.meta))
}

/// Whether this held of the node while it was marked as acting, at some time since the run had last heard of it.
fn may_have_seen(past: &Past<'_>, action: &Action<'_>, holds: impl Fn(&Node, &Rolling) -> bool) -> bool {
    let Origin { decided, node_news, .. } = action.origin;
    past.states(node_news..=decided).filter_map(|state| state.current(action.node)).any(|node| {
        Rolling::on(&node.meta).is_some_and(|mark| mark.step == RollStep::Acting && holds(node, &mark))
    })
}

/// A runner acts on no node that it knows to have been taken from it.
pub fn is_by_the_holder(past: &Past<'_>, action: &Action<'_>) -> Finding {
    let (run, (_, announced)) = (action.origin.run, announcement(past, action)?);
    let holder = if announced.name == Rolling::ON_REQUEST { announced.name.clone() } else { runner(run) };
    ensure(may_have_seen(past, action, |_, mark| mark.runner.as_ref() == Some(&holder)), || {
        format!("run {run} acts on node {}, which it does not hold", action.node.meta)
    })
}

/// The node is cordoned and drained and, unless it is to be replaced, shielded from autoscalers.
pub fn is_prepared(past: &Past<'_>, action: &Action<'_>) -> Finding {
    let (Origin { run, decided, .. }, name) = (action.origin, &action.node.meta.name);
    ensure(may_have_seen(past, action, |node, _| node.unschedulable), || {
        format!("node {name} is acted on, but is not cordoned")
    })?;
    let is_shielded = |node: &Node| {
        SHIELD_ANNOTATIONS.iter().all(|key| node.meta.annotation(key) == Some("true"))
            && node.meta.label(SHIELD_LABEL) == Some("true")
    };
    ensure(
        may_have_seen(past, action, |node, mark| mark.until == Proof::Replaced || is_shielded(node)),
        || format!("node {name} is acted on without its shields"),
    )?;
    endings::is_drained(past, decided, run, name)
}

/// The shields stay on until the action is proven, or the node is no longer the roll's.
pub fn keeps_shields(write: &NodeWrite<'_>) -> Finding {
    let is_acting =
        write.mark.as_ref().is_some_and(|mark| mark.step == RollStep::Acting && mark.failure.is_none());
    let shields = |node: &Node| {
        let annotations = SHIELD_ANNOTATIONS.iter().filter_map(|key| node.meta.annotation(key));
        annotations.chain(node.meta.label(SHIELD_LABEL)).count()
    };
    ensure(!is_acting || shields(write.after) >= shields(write.before), || {
        format!("node {} loses a shield while it is acted on", write.after.meta)
    })
}

/// A roll acts on a node again only in a later run, and only for want of a proof: after a failure, or once the time
/// for the proof is up. An abort, or another roll that takes the node over, wipes the slate.
pub fn is_no_repeat(past: &Past<'_>, action: &Action<'_>) -> Finding {
    let (run, node) = (action.origin.run, action.node);
    let Task::Roll(job, _) = &past.runs[run].command.task else {
        return has_a_request_of_its_own(past, action);
    };
    let (second, announced) = announcement(past, action)?;
    let earlier =
        past.actions.iter().filter(|it| it.position < action.position && it.node.meta.uid == node.meta.uid);
    let mut earlier = earlier.rev().filter_map(|it| Some((it, announcement(past, it).ok()?)));
    let Some((earlier, (first, mark))) = earlier.find(|(_, (_, mark))| mark.name == announced.name) else {
        return Ok(());
    };
    let require = |holds: bool, why: &str| {
        ensure(holds, || format!("node {} is acted on as at #{}, {why}", node.meta, earlier.position))
    };

    let between =
        past.node_writes_until(second.position).filter(|it| it.position > first.position && it.is_to(node));
    let between: Vec<_> = between.collect();
    require(
        between.iter().all(|it| it.finish().as_ref() != Some(&mark.name)),
        "though it has finished the roll",
    )?;
    let wipes = |write: &&NodeWrite<'_>| match &write.mark {
        Some(other) => other.name != mark.name,
        None => matches!(past.runs[write.run].command.task, Task::Abort(_)),
    };
    if between.iter().any(wipes) {
        return Ok(());
    }
    require(earlier.origin.run != run, "by the same run")?;
    let is_same_attempt = |other: &Rolling| other.step == RollStep::Acting && other.at == mark.at;
    let Some(retry) = between.iter().find(|write| !write.mark.as_ref().is_some_and(is_same_attempt)) else {
        return require(false, "with no new mark");
    };
    require(earlier.origin.decided < retry.position, "which began after it was given up")?;

    let has_succeeded_pod = || {
        let mut pods = past.state(past.runs[retry.run].start).pods_on(&node.meta.name);
        pods.any(|pod| pod.meta.label(ACTION_LABEL).is_some() && pod.phase == "Succeeded")
    };
    let is_proven = retry.mark.as_ref().is_some_and(|mark| mark.step > RollStep::Acting)
        || (mark.until == Proof::Rebooted && retry.before.boot_id != first.after.boot_id)
        || (mark.until == Proof::Exit && has_succeeded_pod());
    require(!is_proven, "though that is proven")?;
    let has_failed = between.iter().any(|it| it.was.as_ref().is_some_and(|mark| mark.failure.is_some()));
    require(has_failed || retry.at >= mark.at + job.maintenance.return_timeout, "whose time is not up")
}

/// Under `serve`, a node gets no more actions than others have given it causes for.
fn has_a_request_of_its_own(past: &Past<'_>, action: &Action<'_>) -> Finding {
    let causes = |node: &Node| {
        let symptoms = Symptom::ALL.iter().filter(|symptom| symptom.shows_on(node)).count();
        symptoms + usize::from(node.meta.annotation(DRAIN_REQUEST).is_some())
    };
    let uid = &action.node.meta.uid;
    let given = past.history.entries[..action.position].iter().map(|entry| match &entry.event {
        Event::Changed {
            by: Actor::Outsider,
            before: Some(Item::Node(before)),
            after: Some(Item::Node(after)),
        } if after.meta.uid == *uid => causes(after).saturating_sub(causes(before)),
        _ => 0,
    });
    let given: usize = given.sum();
    let actions =
        past.actions.iter().filter(|it| it.position <= action.position && it.node.meta.uid == *uid).count();
    ensure(actions <= given, || {
        format!("node {} gets {actions} actions for {given} causes", action.node.meta)
    })
}
