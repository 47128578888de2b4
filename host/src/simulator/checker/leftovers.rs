//! Promise 6: what was temporary is undone.

use super::past::{Past, Run};
use super::{Finding, ensure, handovers};
use crate::simulator::history::{Ending, Event, runner};
use crate::simulator::scenario::Task;
use crate::view::marks::{
    ACTION_LABEL, Cordoned, EXCLUDE_FROM_LOAD_BALANCERS, Mark, Rolling, SHIELD_ANNOTATIONS, SHIELD_LABEL,
    Scaled, Triggered, WAITING_TAINT,
};
use crate::view::{Item, Node};
use crate::{Change, Conclusion};

fn is_tainted(node: &Node) -> bool {
    node.taints.iter().any(|taint| taint.key == WAITING_TAINT)
}

/// A roll that ends in good order holds no node any more and leaves no taint, unless it says that it could not undo
/// them. A taint stays only on a node that another runner holds.
pub fn lets_go(past: &Past<'_>, position: usize, run: usize, ending: &Ending) -> Finding {
    let has_warned = past.history.entries[..position].iter().any(|entry| match &entry.event {
        Event::Reported { run: by, change: Change::Warning { reason }, .. } => {
            *by == run && reason.code == "not-undone"
        }
        _ => false,
    });
    if has_warned
        || matches!(ending, Ending::Killed)
        || !matches!(past.runs[run].command.task, Task::Roll(..))
    {
        return Ok(());
    }
    past.state(position).nodes().try_for_each(|node| {
        let holder = Rolling::on(&node.meta).and_then(|mark| mark.runner);
        ensure(holder.map_or(!is_tainted(node), |holder| holder != runner(run)), || {
            format!("run {run} has ended, and node {} is still held or tainted", node.meta)
        })
    })
}

/// What is due at the end depends on the closing commands. An abort undoes what is on nodes, and only a roll
/// undoes what is on workloads.
pub fn leaves_nothing(past: &Past<'_>) -> Finding {
    let is_roll = |run: &Run<'_>| matches!(run.command.task, Task::Roll(..));
    let is_done = |run: &Run<'_>| matches!(run.ending, Some(Ending::Concluded(Conclusion::Done)));
    let closing = || past.runs.iter().filter(|run| run.must_succeed);
    let (restores_workloads, restores_nodes) = if past.runs.iter().any(is_roll) {
        (closing().any(|run| is_roll(run) && is_done(run)), closing().all(is_done))
    } else {
        (true, past.runs.iter().all(|run| matches!(run.command.task, Task::Serve(_))))
    };
    if restores_workloads {
        workloads_are_restored(past)?;
        handovers::leaves_none_released(past)?;
    }
    if restores_nodes { nodes_are_restored(past) } else { Ok(()) }
}

/// Every workload has its own size again, and no mark.
fn workloads_are_restored(past: &Past<'_>) -> Finding {
    past.last_state().items().try_for_each(|item| {
        let (kind, meta) = (item.kind().name, item.meta());
        let own_size = past.state(0).find(&meta.uid).and_then(Item::replicas);
        ensure(item.replicas() == own_size && Scaled::on(meta).is_none(), || {
            format!(
                "{kind} {meta} is still scaled or marked, with {:?} replicas of {own_size:?}",
                item.replicas()
            )
        })
    })
}

/// Every node is back in service, with nothing of Bailiff's on it but the record of its rolls. A server keeps a
/// failed pod for its logs, and the pods of a node that is gone are the garbage collector's.
fn nodes_are_restored(past: &Past<'_>) -> Finding {
    let state = past.last_state();
    let is_server = matches!(past.runs[0].command.task, Task::Serve(_));
    for node in state.nodes() {
        let meta = &node.meta;
        let mut annotations =
            [Cordoned::KEY, Rolling::KEY, Triggered::KEY].into_iter().chain(SHIELD_ANNOTATIONS);
        let mut labels = [EXCLUDE_FROM_LOAD_BALANCERS, SHIELD_LABEL].into_iter();
        let mut actions = state.pods_on(&meta.name).filter(|pod| pod.meta.label(ACTION_LABEL).is_some());
        let action = actions.find(|pod| !(pod.is_terminating() || (is_server && pod.phase == "Failed")));
        let leftover = (node.unschedulable.then_some("its cordon"))
            .or(is_tainted(node).then_some(WAITING_TAINT))
            .or(annotations.find(|key| meta.annotation(key).is_some()))
            .or(labels.find(|key| meta.label(key).is_some()))
            .or(action.filter(|_| past.is_lasting(&meta.name)).map(|pod| pod.meta.name.as_str()));
        if let Some(leftover) = leftover {
            return Err(format!("node {meta} still has {leftover}"));
        }
    }
    Ok(())
}
