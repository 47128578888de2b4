//! Promises 5 and 6: what is said to be done is done, and a rerun finishes the job and undoes what was temporary.

use super::past::Past;
use super::scope::{Scope, picks, was_known};
use super::{Finding, ensure};
use crate::simulator::history::{Ending, Event};
use crate::simulator::scenario::Task;
use crate::view::marks::{EXCLUDE_FROM_LOAD_BALANCERS, Mark, Scaled};
use crate::view::{Item, Pod};
use crate::{Change, Conclusion, Error, NodeState, State};

/// A node that is reported as drained is, and so is a pod that is reported as evicted or deleted.
pub fn is_true(past: &Past<'_>, position: usize, run: usize, change: &Change, node_news: usize) -> Finding {
    match change {
        Change::Node(status) if status.state == NodeState::Drained => {
            let node = &status.node;
            ensure(!was_known(past, node, node_news, position, |node| !node.unschedulable), || {
                format!("node {node} is reported as drained, but is not cordoned")
            })?;
            is_drained(past, position, run, node)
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

/// Whether a run may be done with a pod that is still there: a webhook has taken it over and stripped it of its
/// labels, or the run was asked not to wait.
fn is_done_with(past: &Past<'_>, run: usize, pod: &Pod) -> bool {
    let waits = !matches!(&past.runs[run].command.task, Task::Evict(job) if !job.wait);
    pod.meta.labels.is_empty() || (!waits && pod.is_terminating())
}

/// No pod that must go is left of those that the node had when the run began. And unless the node has been open to
/// the scheduler again, no other is there or lands later, but for those that tolerate the cordon.
fn is_drained(past: &Past<'_>, position: usize, run: usize, node: &str) -> Finding {
    let Some(scope) = Scope::of(past.runs[run].command) else { return Ok(()) };
    let start = past.runs[run].start;
    let is_here = |pod: &Pod| pod.node_name.as_deref() == Some(node) && scope.must_go(pod);
    let was_here = |pod: &Pod| past.state(start).pod(&pod.meta.uid).is_some_and(|pod| is_here(pod));
    if let Some(pod) = past.state(position).pods().find(|pod| is_here(pod) && was_here(pod)) {
        return Err(format!("node {node} is reported as drained, but still has pod {}", pod.meta));
    }
    let end = past.history.position();
    let reopened = (start..end).find(|&position| reopens(&past.history.entries[position].event, node));
    for later in position..reopened.unwrap_or(end) {
        if let Some(pod) = past.state(later).pods().find(|pod| is_here(pod) && !pod.tolerates_cordon()) {
            return Err(format!(
                "node {node} is reported as drained, but has pod {} before #{later}",
                pod.meta
            ));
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
        Task::Drain(job) | Task::Serve(job) => {
            let is_reported = |node: &str| {
                past.history.entries[..position].iter().any(|entry| match &entry.event {
                    Event::Reported { run: by, change: Change::Node(status), .. } => {
                        *by == run && status.node == node && status.state == NodeState::Drained
                    }
                    _ => false,
                })
            };
            let mut nodes = first.items().filter_map(Item::node).map(|node| &node.meta);
            nodes.find(|node| {
                picks(&job.nodes, node) && past.is_lasting(&node.name) && !is_reported(&node.name)
            })
        }
    };
    neglected.map_or(Ok(()), |object| Err(format!("run {run} ends as done, but has not dealt with {object}")))
}

/// No fault here is worth an error, but for a node that is gone. And once they have stopped, a drain that nothing
/// blocks succeeds.
pub fn is_expected(past: &Past<'_>, run: usize, ending: &Ending) -> Finding {
    let must_succeed = past.runs[run].must_succeed;
    match ending {
        Ending::Killed | Ending::Concluded(Conclusion::Done) => Ok(()),
        Ending::Concluded(other) => ensure(!must_succeed, || format!("the last run ends as {other:?}")),
        Ending::Failed(Error::NotFound(_)) if !must_succeed => Ok(()),
        Ending::Failed(error) => Err(format!("run {run} fails: {error}")),
    }
}

/// Every workload has its own size again, and no mark. Where only a server has been at work, and its requests have
/// been taken off, every node is back in service.
pub fn leaves_nothing(past: &Past<'_>) -> Finding {
    let has_only_served = past.runs.iter().all(|run| matches!(run.command.task, Task::Serve(_)));
    for item in past.last_state().items() {
        let (kind, meta) = (item.kind().name, item.meta());
        let own_size = past.state(0).find(&meta.uid).and_then(Item::replicas);
        ensure(item.replicas() == own_size && Scaled::on(meta).is_none(), || {
            format!(
                "{kind} {meta} is still scaled or marked, with {:?} replicas of {own_size:?}",
                item.replicas()
            )
        })?;
        let is_out = item.node().is_some_and(|node| node.unschedulable)
            || meta.label(EXCLUDE_FROM_LOAD_BALANCERS).is_some();
        ensure(!(has_only_served && is_out), || format!("{kind} {meta} is still out of service"))?;
    }
    Ok(())
}
