//! Promises 2 and 4: no pod goes past a budget without the grant, however stale the view.

use std::collections::BTreeMap;
use std::time::Duration;

use super::past::{Past, Removal, State};
use super::{Finding, ensure};
use crate::Via;
use crate::engine::write::Write;
use crate::simulator::scenario::Task;
use crate::view::Budget;

/// The removal leaves each of the pod's budgets the healthy pods that it needs, counted from the pods themselves.
///
/// A unit is spent on the controller's count, which may be `lag` old when the write is sent. Kubernetes itself
/// cannot keep a budget against what happens after that count. So a pod that anything but an eviction of Bailiff's
/// has taken since then still counts, the budget needs the least that it has since then, and a newer one is let off.
pub fn are_kept(past: &Past<'_>, removal: &Removal<'_>, lag: Duration) -> Finding {
    let Removal { position, pod, .. } = *removal;
    if is_plain_delete(removal) {
        let command = past.command_of(removal);
        let via = match &command.task {
            Task::Evict(job) => Some(job.via),
            task => task.drain().map(|job| job.via),
        };
        return ensure(via == Some(Via::Delete) || command.has_deadline(), || {
            format!("pod {} is deleted without the grant bypass-budget", pod.meta)
        });
    }
    let counted =
        |removal: &Removal<'_>| past.history.position_at(past.history.entries[removal.sent].at - lag);
    let must_pay = |removal: &Removal<'_>, budget: &Budget| {
        removal.pod.is_healthy()
            && budget.covers(&removal.pod.meta)
            && !is_plain_delete(removal)
            && past.state(counted(removal)).find(&budget.meta.uid).is_some()
    };
    for budget in past.state(position).budgets().filter(|budget| must_pay(removal, budget)) {
        let mut left = past.ever_healthy(counted(removal)..=position, |pod| budget.covers(&pod.meta));
        for paid in past.removals.iter().filter(|each| each.position <= position && must_pay(each, budget)) {
            left.retain(|uid| *uid != paid.pod.meta.uid);
        }
        let needed =
            past.states(counted(removal)..=position).map(|state| needs(budget, state)).min().unwrap_or(0);
        ensure(left.len() >= needed, || {
            format!("pod {} goes, which leaves budget {} only {left:?} of {needed}", pod.meta, budget.meta)
        })?;
    }
    Ok(())
}

fn is_plain_delete(removal: &Removal<'_>) -> bool {
    matches!(removal.write, Write::Delete(_))
}

/// How many healthy pods the budget asks for.
fn needs(budget: &Budget, state: &State) -> usize {
    let covered = state.pods().filter(|pod| budget.covers(&pod.meta));
    let sizes: BTreeMap<_, _> = (covered.filter_map(|pod| state.workload_of(&pod.meta)))
        .map(|workload| (&workload.meta().uid, workload.replicas().unwrap_or(0) as usize))
        .collect();
    let scale: usize = sizes.values().sum();
    let pods = |amount: &str| match amount.strip_suffix('%') {
        Some(percent) => (scale * percent.parse::<usize>().unwrap()).div_ceil(100),
        None => amount.parse::<usize>().unwrap(),
    };
    match &budget.max_unavailable {
        Some(unavailable) => scale.saturating_sub(pods(unavailable)),
        None => budget.min_available.as_deref().map_or(0, pods),
    }
}
