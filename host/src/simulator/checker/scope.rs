//! Promises 1 and 2: only what the request covers is changed, and only on the terms that the user gave.

use super::nodes::NodeWrite;
use super::past::{Past, Removal};
use super::requests::is_requested;
use super::{Finding, ensure};
use crate::simulator::history::Event;
use crate::simulator::scenario::{Added, Command, Task};
use crate::view::marks::ACTION_LABEL;
use crate::view::{Node, Pod, Selector};
use crate::wit::Meta;
use crate::{Drain, Pick, Proof};

pub fn picks(pick: &Pick, object: &Meta) -> bool {
    match pick {
        Pick::Names(names) => names.contains(&object.name),
        Pick::Selector(selector) => selector.parse::<Selector>().unwrap().matches(object),
    }
}

/// What a drain is about.
pub struct Scope<'c> {
    job: &'c Drain,
    pods: Selector,
    has_rules: bool,
}

impl<'c> Scope<'c> {
    /// None for a command that drains no node.
    pub fn of(command: &'c Command) -> Option<Self> {
        let job = command.task.drain()?;
        let pods = job.pod_selector.as_deref().unwrap_or_default().parse().unwrap();
        Some(Self { job, pods, has_rules: command.added.contains(&Added::Order) })
    }

    /// Whether a node is not drained while it has this pod.
    pub fn must_go(&self, pod: &Pod) -> bool {
        let is_daemon = pod.meta.controller.as_ref().is_some_and(|controller| controller.kind == "DaemonSet");
        let is_left = self.has_rules && pod.meta.label("role") == Some("stays");
        self.pods.matches(&pod.meta) && !is_daemon && !is_left && pod.meta.label(ACTION_LABEL).is_none()
    }

    fn has_consent_for(&self, pod: &Pod) -> bool {
        let keeps_data = pod.volumes.is_empty() || self.job.delete_emptydir_data;
        pod.is_finished() || (keeps_data && (pod.meta.controller.is_some() || self.job.force))
    }
}

/// The pod is the very one that the write was for, and the command covers it. It is judged as it was made, since a
/// webhook may take its labels and its controller on its way out.
pub fn is_covered(past: &Past<'_>, removal: &Removal<'_>) -> Finding {
    let (pod, command) = (removal.pod, past.command_of(removal));
    ensure(removal.write.tickets().iter().any(|ticket| ticket.uid == pod.meta.uid), || {
        format!("pod {} ({}) goes by a write for its namesake", pod.meta, pod.meta.uid)
    })?;
    let made = past.all_states().find_map(|state| state.pod(&pod.meta.uid)).map_or(pod, |made| &**made);
    let is_covered = match &command.task {
        Task::Evict(job) => {
            // The pods are picked once, before the first write.
            let is_own = |event: &Event| matches!(event, Event::Sent { run, .. } if *run == removal.run);
            let first = past.history.entries.iter().position(|entry| is_own(&entry.event)).unwrap_or(0);
            picks(&job.pods, &made.meta) && past.state(first).pod(&pod.meta.uid).is_some()
        }
        _ => Scope::of(command).is_some_and(|scope| {
            let node = pod.node_name.as_deref().and_then(|name| past.first_node(name));
            node.is_some_and(|node| picks(&scope.job.nodes, &node.meta))
                && scope.must_go(made)
                && scope.has_consent_for(made)
        }),
    };
    ensure(is_covered, || {
        format!("pod {} ({}) goes, which the command does not cover", pod.meta, pod.meta.uid)
    })
}

/// Whether this held of a node that was never deleted, from the last that a run had heard of it up to `position`.
pub fn was_known(
    past: &Past<'_>,
    node: &str,
    news: usize,
    position: usize,
    holds: impl Fn(&Node) -> bool,
) -> bool {
    past.is_lasting(node)
        && past.states(news..=position).all(|state| state.node(node).is_some_and(|node| holds(node)))
}

/// No removal is sent from a node that the run knows to be uncordoned, or no longer requested.
pub fn is_still_wanted(past: &Past<'_>, removal: &Removal<'_>) -> Finding {
    let Removal { pod, node_news, sent, .. } = *removal;
    let task = &past.command_of(removal).task;
    let (Some(node), Some(_)) = (&pod.node_name, task.drain()) else { return Ok(()) };
    ensure(!was_known(past, node, node_news, sent, |node| !node.unschedulable), || {
        format!("pod {} goes from node {node}, which was not cordoned", pod.meta)
    })?;
    let is_unrequested = was_known(past, node, node_news, sent, |node| !is_requested(node));
    ensure(!(is_unrequested && matches!(task, Task::Serve(_))), || {
        format!("pod {} goes from node {node}, which was not requested", pod.meta)
    })
}

/// A pod that may be running gets the grace that the user asked for, or else its own.
pub fn gets_its_grace(past: &Past<'_>, removal: &Removal<'_>) -> Finding {
    let Removal { pod, grace_seconds, .. } = *removal;
    let asked = match &past.command_of(removal).task {
        Task::Evict(job) => job.grace_seconds,
        task => task.drain().and_then(|job| job.grace_seconds),
    };
    let due = asked.unwrap_or(pod.grace_seconds);
    ensure(grace_seconds >= due || pod.is_finished() || pod.node_name.is_none(), || {
        format!("pod {} gets {grace_seconds} s of grace in place of {due} s", pod.meta)
    })
}

/// A write changes no node but those that its command picks, and those that may have joined to replace one.
pub fn is_own_node(past: &Past<'_>, changed: &NodeWrite<'_>) -> Finding {
    let Event::Sent { write, .. } = &past.history.entries[changed.sent].event else { return Ok(()) };
    let (task, node) = (&past.runs[changed.run].command.task, changed.after);
    let is_picked = match task {
        Task::Abort(job) => picks(&job.nodes, &node.meta),
        _ => task.drain().is_some_and(|job| picks(&job.nodes, &node.meta)),
    };
    let may_replace = task.maintenance().is_some_and(|it| it.until == Proof::Replaced)
        && past.state(0).current(node).is_none();
    ensure(
        (is_picked || may_replace) && write.tickets().iter().any(|ticket| ticket.uid == node.meta.uid),
        || format!("node {} ({}) is changed, which the command does not cover", node.meta, node.meta.uid),
    )
}
