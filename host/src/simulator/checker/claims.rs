//! Promise 4, and what the added policies ask for.
//!
//! Claims bind only within one process. Policies spare unready pods their rules, and a view may be behind, so only
//! pods that every view showed as Ready are judged.

use super::past::{Past, Removal};
use super::scope::Scope;
use super::{Finding, ensure};
use crate::simulator::scenario::{Added, GROUP, PROTECTION, ZONE};
use crate::view::{Item, Pod};

fn is_judged(past: &Past<'_>, removal: &Removal<'_>, policy: Added) -> bool {
    past.command_of(removal).added.contains(&policy) && past.was_surely_ready(removal)
}

/// What the same run had removed before, of the pods that share this label's value with the removal's.
fn predecessors<'p>(past: &'p Past<'_>, removal: &Removal<'_>, label: &str) -> Vec<&'p Pod> {
    let earlier =
        past.removals.iter().filter(|each| each.run == removal.run && each.position < removal.position);
    let pods = earlier.filter(|each| past.was_surely_ready(each)).map(|each| each.pod);
    pods.filter(|pod| pod.meta.label(label) == removal.pod.meta.label(label)).collect()
}

/// Of a workload with no budget, a pod goes only once the last one is gone and has been replaced. A replica that
/// others took during the run still counts, as the view may have shown it.
pub fn keeps_pace(past: &Past<'_>, removal: &Removal<'_>) -> Finding {
    let Removal { position, pod, .. } = *removal;
    let (state, start) = (past.state(position), past.runs[removal.run].start);
    let workload = state.workload_of(&pod.meta).filter(|_| is_judged(past, removal, Added::Pace));
    let Some(workload) = workload.map(Item::meta) else { return Ok(()) };
    if past.all_states().any(|state| state.budgets().any(|budget| budget.covers(&pod.meta))) {
        return Ok(());
    }
    let earlier = predecessors(past, removal, "app");
    if let Some(going) = earlier.iter().find(|earlier| state.pod(&earlier.meta.uid).is_some()) {
        return Err(format!("pod {} goes while pod {} still is going", pod.meta, going.meta));
    }
    let mut seen =
        past.ever_healthy(start..=position, |other| other.meta.label("app") == pod.meta.label("app"));
    seen.retain(|uid| earlier.iter().all(|earlier| earlier.meta.uid != *uid));
    let sizes = past.states(start..=position).filter_map(|state| state.find(&workload.uid)?.replicas());
    let replicas = sizes.min().unwrap_or(0) as usize;
    ensure(seen.len() >= replicas, || {
        format!("pod {} goes while {workload} has only {seen:?} of {replicas} replicas", pod.meta)
    })
}

/// A group's pod does not go while another is going in another zone.
pub fn keeps_to_one_zone(past: &Past<'_>, removal: &Removal<'_>) -> Finding {
    let Removal { position, pod, .. } = *removal;
    if !is_judged(past, removal, Added::Zones) || pod.meta.label(GROUP).is_none() {
        return Ok(());
    }
    let zone = |pod: &Pod| past.first_node(pod.node_name.as_deref()?)?.meta.label(ZONE);
    let mut going = predecessors(past, removal, GROUP);
    going.retain(|other| past.state(position).pod(&other.meta.uid).is_some() && zone(other) != zone(pod));
    ensure(going.is_empty(), || {
        format!("pod {} goes while pod {} is going in another zone", pod.meta, going[0].meta)
    })
}

/// A pod of the last wave stays until the others are gone that were on its node from the start.
pub fn keeps_to_waves(past: &Past<'_>, removal: &Removal<'_>) -> Finding {
    let Removal { position, pod, .. } = *removal;
    let command = past.command_of(removal);
    let is_last = |pod: &Pod| pod.meta.label("role") == Some("last");
    let is_judged = is_judged(past, removal, Added::Order) && is_last(pod) && !command.has_deadline();
    let Some(scope) = Scope::of(command).filter(|_| is_judged) else { return Ok(()) };
    let mut others = past.state(position).pods().filter(|other| other.node_name == pod.node_name);
    match others
        .find(|other| scope.must_go(other) && !is_last(other) && past.state(0).pod(&other.meta.uid).is_some())
    {
        Some(other) => Err(format!("pod {} goes before pod {}, of an earlier wave", pod.meta, other.meta)),
        None => Ok(()),
    }
}

/// A pod that a policy holds stays, even at a deadline.
pub fn respects_holds(past: &Past<'_>, removal: &Removal<'_>) -> Finding {
    let (pod, (annotation, seconds)) = (removal.pod, PROTECTION);
    let is_held = is_judged(past, removal, Added::Annotations)
        && pod.meta.annotation(annotation).is_some()
        && pod.started.is_some_and(|started| removal.at.as_millisecond() < started + seconds * 1000);
    ensure(!is_held, || format!("pod {} goes while its annotation protects it", pod.meta))
}
