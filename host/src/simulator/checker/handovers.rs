//! A handover costs no replica, whether it is seen through or given up.

use std::time::Duration;

use super::past::{Past, Removal, termination};
use super::{Finding, ensure};
use crate::Conclusion;
use crate::engine::write::Write;
use crate::simulator::history::{Actor, Ending, Event, STALEST_LIST};
use crate::view::marks::{Mark, Released};
use crate::view::{Item, Pod};

/// A write that lands later than this meets a cluster that its run could not know.
const PROMPT: Duration = Duration::from_secs(1);

fn are_siblings(pod: &Pod, other: &Pod) -> bool {
    pod.meta.label("app") == other.meta.label("app")
}

/// Each time before this position that one of the pod's app ceased to be healthy: that pod, and whose doing it was.
fn losses<'h>(past: &Past<'h>, position: usize, pod: &Pod) -> Vec<(&'h Pod, Actor)> {
    let changes = past.history.entries[..position].iter().filter_map(|entry| match &entry.event {
        Event::Changed { by, before: Some(Item::Pod(before)), after: Some(Item::Pod(after)) } => {
            (before.is_healthy() && !after.is_healthy()).then_some((&**before, *by))
        }
        _ => None,
    });
    changes.filter(|(lost, _)| are_siblings(pod, lost)).collect()
}

/// Whether the run knew of the release: it was its own, or older than any of its views.
fn knew_of_release(past: &Past<'_>, removal: &Removal<'_>) -> bool {
    let uid = &removal.pod.meta.uid;
    let is_released = |position: usize| past.state(position).pod(uid).is_some_and(|pod| pod.is_released());
    let release = (0..removal.position).rfind(|&position| !is_released(position));
    let Some(entry) = release.filter(|release| *release < removal.sent).map(|it| &past.history.entries[it])
    else {
        return false;
    };
    let Event::Changed { by: Actor::Write(sent), .. } = &entry.event else { return false };
    entry.at < past.runs[removal.run].at - STALEST_LIST
        || matches!(&past.history.entries[*sent].event, Event::Sent { run, .. } if *run == removal.run)
}

/// A released pod goes only if that leaves its Deployment the desired number of available pods. One that others
/// took during the run still counts, as the view may have shown it. The shortfall in the mark is believed only if
/// the Deployment has in fact lost a pod.
pub fn keeps_replicas(past: &Past<'_>, removal: &Removal<'_>) -> Finding {
    let Removal { position, pod, .. } = *removal;
    let mark =
        Released::on(&pod.meta).filter(|_| past.was_surely_ready(removal) && knew_of_release(past, removal));
    let Some(mark) = mark else { return Ok(()) };
    let Some(deployment) = past.state(position).find(&mark.deployment.uid) else { return Ok(()) };

    let ready_by = removal.at.as_millisecond() - i64::from(deployment.min_ready_seconds()) * 1000;
    let is_available =
        |other: &Pod| are_siblings(pod, other) && other.ready_since.is_some_and(|it| it <= ready_by);
    let mut left = past.ever_healthy(past.runs[removal.run].start..=position, is_available);
    let own = past.removals.iter().filter(|each| each.run == removal.run && each.position <= position);
    for handed_over in own.filter(|each| each.pod.is_released() && knew_of_release(past, each)) {
        left.retain(|uid| *uid != handed_over.pod.meta.uid);
    }
    let mut lost = losses(past, position, pod).into_iter();
    let is_short = lost.any(|(lost, by)| !lost.is_released() || by == Actor::Outsider);
    let needed = deployment.replicas().unwrap_or(0).saturating_sub(if is_short { mark.shortfall } else { 0 });
    ensure(left.len() >= needed as usize, || {
        format!("released pod {} goes, which leaves only {left:?} of {needed} available", pod.meta)
    })
}

/// When a pod is given back, no healthy pod that was there from the start goes in place of a replacement. It is not
/// judged once others have taken pods of the Deployment, since the one that was named to go may be among those.
pub fn spares_siblings(past: &Past<'_>, position: usize) -> Finding {
    let entries = &past.history.entries;
    let Some((victim, _, Actor::Write(sent))) = termination(&entries[position].event) else { return Ok(()) };
    let Event::Sent { write, .. } = &entries[sent].event else { return Ok(()) };
    let Write::GiveBack(returned, _) = &**write else { return Ok(()) };
    let is_original = |pod: &Pod| past.state(0).pod(&pod.meta.uid).is_some();
    let is_sibling = victim.is_healthy() && is_original(victim) && victim.meta.uid != returned.uid;
    let is_foreseeable = entries[position].at < entries[sent].at + PROMPT
        && losses(past, position, victim).iter().all(|(_, by)| *by != Actor::Outsider);
    let mut own = past.state(position).pods().filter(|pod| pod.meta.controller == victim.meta.controller);
    match own.find(|pod| pod.is_active() && !is_original(pod)).filter(|_| is_sibling && is_foreseeable) {
        Some(spared) => {
            Err(format!("giving {} back costs pod {}, not {}", returned.name, victim.meta, spared.meta))
        }
        None => Ok(()),
    }
}

/// The last run leaves no released pod, unless it was refused before it could come across one.
pub fn leaves_none_released(past: &Past<'_>) -> Finding {
    let is_refused = past.history.entries.iter().any(|entry| match &entry.event {
        Event::Ended { run, ending: Ending::Failed(_) | Ending::Concluded(Conclusion::Blocked) } => {
            *run + 1 == past.runs.len()
        }
        _ => false,
    });
    match past.last_state().pods().find(|pod| pod.is_active() && pod.is_released()).filter(|_| !is_refused) {
        Some(pod) => Err(format!("pod {} is still released", pod.meta)),
        None => Ok(()),
    }
}
