//! Promises 5 and 6: what is said to be done is done, and a rerun finishes the job.

use super::holders::is_in_action;
use super::nodes::has_finished;
use super::past::Past;
use super::scope::{Scope, picks, was_known};
use super::{Finding, ensure};
use crate::simulator::history::{Ending, Event};
use crate::simulator::scenario::Task;
use crate::view::marks::{Mark, RollStep, Rolled, Rolling};
use crate::view::{Item, Node, Pod};
use crate::{Change, Conclusion, Error, NodeState, OnRequest, State};

/// A node that is reported as drained or rolled is, and so is a pod that is reported as evicted or deleted.
pub fn is_true(past: &Past<'_>, position: usize, run: usize, change: &Change, node_news: usize) -> Finding {
    match change {
        Change::Node(status) if status.state == NodeState::Drained => {
            let node = &status.node;
            ensure(!was_known(past, node, node_news, position, |node| !node.unschedulable), || {
                format!("node {node} is reported as drained, but is not cordoned")
            })?;
            is_drained(past, position, run, node)
        }
        Change::Node(status) if matches!(status.state, NodeState::Rolled | NodeState::AlreadyRolled) => {
            let is_roll = matches!(past.runs[run].command.task, Task::Roll(..));
            let mut versions = past.states(0..=position).filter_map(|state| state.node(&status.node));
            ensure(!is_roll || versions.any(|node| is_rolled(past, run, node)), || {
                format!("node {} is reported as {:?}, but its marks do not say so", status.node, status.state)
            })
        }
        Change::Object(status) if matches!(status.state, State::Evicted | State::Deleted) => {
            let pod = past.state(position).pod(&status.object.uid);
            ensure(pod.is_none_or(|pod| is_done_with(past, run, pod)), || {
                format!("pod {} is reported as {:?}, but is still there", status.object, status.state)
            })
        }
        _ => Ok(()),
    }
}

/// Whether the node has finished the run's roll. An unnamed one goes by the name in its first mark, if it wrote any.
fn is_rolled(past: &Past<'_>, run: usize, node: &Node) -> bool {
    let Task::Roll(job, _) = &past.runs[run].command.task else { return false };
    let written =
        || past.node_writes.iter().filter(|write| write.run == run).find_map(|write| write.mark.as_ref());
    match job.name.as_ref().or_else(|| Some(&written()?.name)) {
        Some(name) => has_finished(node, name),
        None => Rolled::on(&node.meta).is_some(),
    }
}

/// Whether a run may be done with a pod that is still there: a webhook has taken it over and stripped it of its
/// labels, or the run was asked not to wait.
fn is_done_with(past: &Past<'_>, run: usize, pod: &Pod) -> bool {
    let waits = !matches!(&past.runs[run].command.task, Task::Evict(job) if !job.wait);
    pod.meta.labels.is_empty() || (!waits && pod.is_terminating())
}

/// No pod that must go is left of those that the node had when the run began. And unless the node has been open to
/// the scheduler again, no other is there or lands later, but for those that tolerate the cordon.
pub fn is_drained(past: &Past<'_>, position: usize, run: usize, node: &str) -> Finding {
    let Some(scope) = Scope::of(past.runs[run].command) else { return Ok(()) };
    let start = past.runs[run].start;
    let is_here = |pod: &Pod| pod.node_name.as_deref() == Some(node) && scope.must_go(pod);
    let was_here = |pod: &Pod| past.state(start).pod(&pod.meta.uid).is_some_and(|pod| is_here(pod));
    if let Some(pod) = past.state(position).pods().find(|pod| is_here(pod) && was_here(pod)) {
        return Err(format!("node {node} passes for drained, but still has pod {}", pod.meta));
    }
    let end = past.history.position();
    let reopened = (start..end).find(|&position| reopens(&past.history.entries[position].event, node));
    for later in position..reopened.unwrap_or(end) {
        if let Some(pod) = past.state(later).pods().find(|pod| is_here(pod) && !pod.tolerates_cordon()) {
            return Err(format!("node {node} passes for drained, but has pod {} before #{later}", pod.meta));
        }
    }
    Ok(())
}

/// Whether the node is uncordoned, deleted or made.
fn reopens(event: &Event, node: &str) -> bool {
    match event {
        Event::Changed { before: Some(Item::Node(before)), after: Some(Item::Node(after)), .. } => {
            after.meta.name == node && before.unschedulable && !after.unschedulable
        }
        Event::Changed { before: Some(Item::Node(only)), after: None, .. }
        | Event::Changed { before: None, after: Some(Item::Node(only)), .. } => only.meta.name == node,
        _ => false,
    }
}

/// A run that ends as done has dealt with all that it was asked to.
pub fn is_earned(past: &Past<'_>, position: usize, run: usize, ending: &Ending) -> Finding {
    if !matches!(ending, Ending::Concluded(Conclusion::Done)) {
        return Ok(());
    }
    let first = past.state(past.runs[run].start);
    let neglected = match &past.runs[run].command.task {
        Task::Evict(job) => {
            let picked = past.state(position).pods().filter(|pod| picks(&job.pods, &pod.meta));
            let mut left = picked.filter(|pod| !is_done_with(past, run, pod)).map(|pod| &pod.meta);
            left.find(|pod| first.pod(&pod.uid).is_some())
        }
        Task::Roll(job, _) => {
            let nodes = past.state(position).nodes().filter(|node| past.state(0).current(node).is_some());
            let mut left = nodes.filter(|node| !is_rolled(past, run, node)).map(|node| &node.meta);
            left.find(|node| picks(&job.drain.nodes, node))
        }
        // A roll may be at work beside an abort, so only what the last one leaves is judged.
        Task::Abort(_) => None,
        Task::Drain(job) | Task::Serve(OnRequest { drain: job, .. }) => {
            let is_reported =
                |node: &str| past.reports(run, node, position).any(|(_, state)| state == NodeState::Drained);
            let mut nodes = first.items().filter_map(Item::node).map(|node| &node.meta);
            nodes.find(|node| {
                picks(&job.nodes, node) && past.is_lasting(&node.name) && !is_reported(&node.name)
            })
        }
    };
    neglected.map_or(Ok(()), |object| Err(format!("run {run} ends as done, but has not dealt with {object}")))
}

/// No fault here is worth an error, but for a node that is gone. And once they have stopped, a command that nothing
/// blocks succeeds.
pub fn is_expected(past: &Past<'_>, run: usize, ending: &Ending) -> Finding {
    let must_succeed = past.runs[run].must_succeed;
    match ending {
        Ending::Killed | Ending::Concluded(Conclusion::Done) => Ok(()),
        Ending::Concluded(Conclusion::Blocked) if meets_unproven_action(past, run) => Ok(()),
        Ending::Concluded(other) => ensure(!must_succeed, || format!("closing run {run} ends as {other:?}")),
        Ending::Failed(Error::NotFound(_)) if !must_succeed => Ok(()),
        Ending::Failed(error) => Err(format!("run {run} fails: {error}")),
    }
}

/// Whether the run found a node whose action may have begun, and that is not its own to go on with.
fn meets_unproven_action(past: &Past<'_>, run: usize) -> bool {
    let nodes = past.state(past.runs[run].start).nodes();
    let marks: Vec<_> = nodes.filter_map(|node| Rolling::on(&node.meta)).collect();
    marks.iter().filter(|mark| is_in_action(mark)).any(|mark| match &past.runs[run].command.task {
        Task::Abort(_) => mark.step == RollStep::Acting,
        Task::Roll(job, _) => match &job.name {
            Some(own) => *own != mark.name,
            None => {
                marks.iter().any(|other| other.name != mark.name) || !mark.name.starts_with(Rolling::UNNAMED)
            }
        },
        _ => false,
    })
}
