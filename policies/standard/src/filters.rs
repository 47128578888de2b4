//! kubectl's drain filters, in its order, and one against pods that keep coming back.
//!
//! kubectl asks once, and Bailiff all through the drain. So that what an operator does to a pod on its way out
//! blocks nothing, a pod is judged by the controller that it had when its node's turn came.

use bailiff_guest::drain::{Site, Verdict};
use bailiff_guest::wording::named;
use bailiff_guest::{Candidate, Lookup, Reason};

use crate::volumes;

/// One return may be a pod that the scheduler placed before it saw the cordon; two are a loop.
const MAX_RETURNS: u32 = 2;

/// Each reason not to evict the pod.
pub fn objections(pod: Candidate<'_>, site: &Site) -> impl DoubleEndedIterator<Item = Verdict> {
    [daemon_set(pod), mirror(pod), local_data(pod), no_controller(pod), comes_back(pod, site)]
        .into_iter()
        .flatten()
}

fn daemon_set(pod: Candidate<'_>) -> Option<Verdict> {
    let options = pod.options();
    if pod.former_controller() == Some("DaemonSet") && options.ignore_daemonsets {
        return Some(Verdict::leave(Reason::new(
            "daemonset",
            "it belonged to a DaemonSet when the drain began",
        )));
    }
    let controller = pod.meta.controller.as_ref().filter(|_| pod.is_daemon())?;
    let owner = format!("DaemonSet {}/{}", pod.meta.namespace, controller.name);
    let leave = || Verdict::leave(Reason::new("daemonset", format!("it belongs to {owner}")));
    // kubectl evicts a finished pod, and one of another API group's DaemonSet, whatever the flags.
    let needs_consent = controller.is_apps("DaemonSet") && !pod.is_finished();
    Some(match pod.controller() {
        Lookup::Absent if options.force || !needs_consent => return None,
        Lookup::Absent if pod.drain_started().is_none() => {
            let message = format!("{pod} belongs to {owner}, which is gone, so nothing would replace it");
            Verdict::block(Reason::new("daemonset-gone", message).remedy("accept that with --force"))
        }
        Lookup::Unreadable(why) if options.ignore_daemonsets => {
            leave().warning(Reason::new("daemonset-unreadable", format!("{owner} is taken to exist: {why}")))
        }
        _ if options.ignore_daemonsets => leave(),
        _ if pod.history().returns > 0 => {
            let warning = Reason::new(
                "daemonset-replacement",
                format!("{owner} has put its pod back, and that one stays"),
            );
            leave().warning(warning.remedy("leave such pods from the start with --ignore-daemonsets"))
        }
        _ if !needs_consent => return None,
        _ => {
            let message = format!("{pod} belongs to {owner}, which would put it straight back");
            Verdict::block(
                Reason::new("daemonset", message).remedy("leave such pods with --ignore-daemonsets"),
            )
        }
    })
}

fn mirror(pod: Candidate<'_>) -> Option<Verdict> {
    pod.is_mirror().then(|| Verdict::leave(Reason::new("mirror", "it is a static pod, which keeps running")))
}

fn local_data(pod: Candidate<'_>) -> Option<Verdict> {
    let scratch = volumes::scratch(&pod);
    (!scratch.is_empty() && is_at_stake(pod) && !pod.options().delete_emptydir_data).then(|| {
        let message = format!("{pod} would lose the data in its emptyDir {}", named("volume", scratch));
        Verdict::block(Reason::new("local-data", message).remedy("accept that with --delete-emptydir-data"))
    })
}

fn no_controller(pod: Candidate<'_>) -> Option<Verdict> {
    let is_bare = pod.meta.controller.is_none() && pod.former_controller().is_none();
    (is_bare && is_at_stake(pod) && !pod.options().force).then(|| {
        let message = format!("{pod} has no controller, so nothing would replace it");
        Verdict::block(Reason::new("no-controller", message).remedy("accept that with --force"))
    })
}

/// Whether the drain could cost the pod anything. One that someone else removes meanwhile is only waited for.
fn is_at_stake(pod: Candidate<'_>) -> bool {
    if pod.drain_started().is_some() { pod.is_active() } else { !pod.is_finished() }
}

fn comes_back(pod: Candidate<'_>, site: &Site) -> Option<Verdict> {
    (pod.history().returns >= MAX_RETURNS && !pod.meta.is_terminating()).then(|| {
        let message = format!("{pod} is the second replacement in a row to land on node {}", site.node.meta);
        let remedy = "take the toleration or nodeName out of its template, or exclude it with --pod-selector";
        Verdict::block(Reason::new("comes-back", message).remedy(remedy))
    })
}
