//! A node goes back into service, and frees its place, only when it has earned that.
//!
//! Bailiff is let off for no stale view of pods here. It can read them anew once it has the proof, so there must be a
//! moment after the proof at which all was well.

use std::time::Duration;

use super::nodes::{NodeWrite, has_own_cordon};
use super::past::{Past, State};
use super::{Finding, ensure};
use crate::Proof;
use crate::engine::tasks::Errand;
use crate::simulator::history::{STALEST_LIST, runner};
use crate::simulator::scenario::Task;
use crate::view::marks::{RollStep, Rolling};
use crate::view::{Item, Node, Pod};

/// How long DaemonSet pods that are missing are waited for.
const REPORTING_TIME: Duration = Duration::from_secs(15);

/// Whatever the command, a cordon that someone else made stays.
pub fn leaves_others_cordons(write: &NodeWrite<'_>) -> Finding {
    ensure(!write.uncordons() || has_own_cordon(write.before), || {
        format!("node {} loses a cordon that is not Bailiff's", write.after.meta)
    })
}

/// A roll cordons only a node that it holds.
pub fn cordons_only_its_own(past: &Past<'_>, write: &NodeWrite<'_>) -> Finding {
    let is_roll = matches!(past.runs[write.run].command.task, Task::Roll(..));
    let is_held = write.was.as_ref().is_some_and(|mark| mark.runner == Some(runner(write.run)));
    ensure(!(is_roll && write.cordons()) || is_held, || {
        format!("run {} cordons node {}, which it does not hold", write.run, write.after.meta)
    })
}

/// The roll's mark on the node or, since that may come off first, the last that it had under this cordon.
fn last_mark<'p>(past: &'p Past<'_>, write: &NodeWrite<'_>) -> Option<&'p Rolling> {
    let own = past.node_writes_until(write.position).rev().filter(|it| it.is_to(write.after));
    own.take_while(|it| !it.cordons()).find_map(|it| it.was.as_ref())
}

/// A roll leaves a node that has failed cordoned, unless it was asked not to and no action has begun.
pub fn keeps_failures_out(past: &Past<'_>, write: &NodeWrite<'_>) -> Finding {
    let Task::Roll(job, _) = &past.runs[write.run].command.task else { return Ok(()) };
    let Some(mark) = last_mark(past, write).filter(|_| write.uncordons()) else { return Ok(()) };
    let may_return = if mark.step < RollStep::Acting {
        job.drain.uncordon_on_failure
    } else {
        !past.has_given_up(write.run, write.after, write.sent)
    };
    ensure(may_return, || format!("node {} is uncordoned, though it has not come through", write.after.meta))
}

/// A node that may have been acted on is uncordoned only with its proof, and in good health. An abort also takes a
/// failure for an end, and a server gives a failed node back when its request is called off.
pub fn uncordon_is_earned(past: &Past<'_>, write: &NodeWrite<'_>) -> Finding {
    let Some(mark) = last_mark(past, write).filter(|_| write.uncordons()) else { return Ok(()) };
    let (run, node) = (&past.runs[write.run], write.before);
    let has_failed = mark.failure.is_some() || past.has_given_up(write.run, node, write.sent);
    match &run.command.task {
        Task::Abort(_) => {
            if mark.step == RollStep::Acting && !has_failed {
                proof(past, write, mark)?;
            }
            let mut states = past.states(past.history.position_at(run.at - STALEST_LIST)..=write.sent);
            ensure(states.any(|state| is_well(state, node, 0)), || {
                format!("node {} is not well", node.meta)
            })?;
        }
        Task::Serve(_) if has_failed => return Ok(()),
        _ if mark.step < RollStep::Acting => return Ok(()),
        _ => has_recovered(past, write, mark)?,
    }
    ensure(node.ready, || format!("node {} is uncordoned while it is not Ready", node.meta))
}

/// A node that is marked as rolled has recovered, whoever cordoned it, and is back in service.
pub fn finish_is_earned(past: &Past<'_>, write: &NodeWrite<'_>) -> Finding {
    let Some(roll) = write.finish() else { return Ok(()) };
    let node = &write.after.meta;
    let mark = last_mark(past, write).filter(|mark| mark.name == roll);
    has_recovered(
        past,
        write,
        mark.ok_or_else(|| format!("node {node} finishes roll {roll} without its mark"))?,
    )?;
    ensure(write.after.ready, || format!("node {node} finishes its roll, and is not Ready"))?;
    ensure(!has_own_cordon(write.after), || format!("node {node} finishes its roll, and is still cordoned"))
}

/// The first position at which the cluster, or the action's success, proved the node's action. A namesake may bring
/// the proof, as some clouds delete the Node of a machine that is off.
fn proof(past: &Past<'_>, write: &NodeWrite<'_>, mark: &Rolling) -> Result<usize, String> {
    let (node, name) = (write.after, &write.after.meta.name);
    let announced = past.node_writes_until(write.position).rfind(|it| {
        it.after.meta.name == *name && it.announcement().is_some_and(|other| other.name == mark.name)
    });
    let position = match (mark.until, announced) {
        (Proof::Replaced, Some(announced)) if announced.is_to(node) => None,
        (Proof::Replaced, _) => {
            (0..=write.sent).find(|&it| past.state(it).current(node).is_some()).filter(|it| *it > 0)
        }
        (_, None) => None,
        (Proof::Rebooted, Some(announced)) => (announced.position..=write.sent)
            .find(|&it| past.state(it).node(name).is_some_and(|now| now.boot_id != announced.after.boot_id)),
        (Proof::Exit, Some(announced)) => past
            .successes(Errand::Action, name)
            .find(|it| (announced.position..write.sent).contains(it))
            .map(|success| success + 1),
    };
    position.ok_or_else(|| format!("node {name} is put back with no proof of its action"))
}

/// Whether the node is Ready, with at least this many DaemonSet pods, and all of those Ready that are to stay.
fn is_well(state: &State, node: &Node, daemon_pods: u32) -> bool {
    let daemons = || state.pods_on(&node.meta.name).filter(|pod| pod.is_part_of_node());
    state.current(node).is_some_and(|node| node.ready)
        && daemons().count() >= daemon_pods as usize
        && daemons().all(|pod| pod.is_ready() || !pod.is_active())
}

/// After its proof the node was well, has had its soak since, and has then passed the user's check.
fn has_recovered(past: &Past<'_>, write: &NodeWrite<'_>, mark: &Rolling) -> Finding {
    let (task, node) = (&past.runs[write.run].command.task, write.after);
    let (proven, sent_at) = (proof(past, write, mark)?, past.time(write.sent));
    let daemon_pods = if sent_at < past.time(proven - 1) + REPORTING_TIME { mark.daemon_pods } else { 0 };
    let well = (proven..=write.sent).find(|&it| is_well(past.state(it), node, daemon_pods));
    let well =
        well.ok_or_else(|| format!("node {} has not been well since its proof at #{proven}", node.meta))?;

    let soaked = past.time(well - 1) + task.maintenance().map_or(Duration::ZERO, |it| it.soak);
    ensure(sent_at >= soaked, || {
        format!("node {} is well from #{well}, and has not had its soak", node.meta)
    })?;
    let has_check = matches!(task, Task::Roll(_, abilities) if abilities.has_check);
    let mut passed = past.successes(Errand::Check, &node.meta.name);
    ensure(!has_check || passed.any(|it| (well..write.sent).contains(&it) && past.time(it) >= soaked), || {
        format!("node {} has not passed its check at the end of its soak", node.meta)
    })
}

/// A node keeps its place until each workload that it displaced has had as many Ready pods as before. The mark's count
/// is believed only where it is higher than the least that the workload had while the run could have counted.
pub fn has_settled(past: &Past<'_>, write: &NodeWrite<'_>) -> Finding {
    let Some(mark) = write.finish().and(last_mark(past, write)) else { return Ok(()) };
    let proven = proof(past, write, mark)?;
    for workload in past.state(0).items().filter(|item| item.meta().controller.is_none()) {
        let (app, Some(replicas)) = (workload.meta(), workload.replicas()) else { continue };
        let is_own = |uid: &str| {
            let counted = past.state(0).find(uid).map(Item::meta);
            counted.is_some_and(|it| it.uid == app.uid || it.controller_uid() == Some(app.uid.as_str()))
        };
        let marked = mark.displaced.iter().filter(|it| is_own(&it.uid)).map(|it| it.ready as usize);
        let needed = marked.fold(least_displaced(past, write, &app.name), usize::max).min(replicas as usize);
        let ready = |state: &State| state.pods().filter(|pod| is_ready_in(&app.name, pod)).count();
        ensure(past.states(proven..=write.sent).any(|state| ready(state) >= needed), || {
            format!("node {} frees its place before {app} has {needed} Ready pods again", write.after.meta)
        })?;
    }
    Ok(())
}

fn is_ready_in(app: &str, pod: &Pod) -> bool {
    pod.is_healthy() && pod.meta.label("app") == Some(app)
}

/// The fewest Ready pods that the app had from its run's start to the node's. It is 0 unless a pod that the roll then
/// removed from the node was among them all that time.
fn least_displaced(past: &Past<'_>, finish: &NodeWrite<'_>, app: &str) -> usize {
    let start =
        past.node_writes_until(finish.position).rfind(|it| it.is_to(finish.after) && it.start().is_some());
    let Some(start) = start else { return 0 };
    let before =
        || past.states(past.history.position_at(past.runs[start.run].at - STALEST_LIST)..=start.position);
    let counts = |pod: &Pod| is_ready_in(app, pod) && pod.meta.controller.is_some();
    let is_here = |pod: &Pod| pod.node_name.as_ref() == Some(&finish.after.meta.name);
    let was_displaced = past.removals.iter().any(|removal| {
        (start.position..finish.position).contains(&removal.position)
            && before()
                .all(|state| state.pod(&removal.pod.meta.uid).is_some_and(|pod| is_here(pod) && counts(pod)))
    });
    let least = before().map(|state| state.pods().filter(|pod| counts(pod)).count()).min();
    least.filter(|_| was_displaced).unwrap_or(0)
}
