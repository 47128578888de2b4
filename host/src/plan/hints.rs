//! Names `--handover` where a plan finds downtime that it would prevent.

use super::Loss;
use crate::view::{Deployment, Item, Kind};
use crate::{Drain, Grant, Policies, Snapshot, Via};

pub fn suggest_handover(losses: &mut [Loss], job: &Drain, policies: &Policies, snapshot: &Snapshot) {
    if job.via == Via::Delete || policies.grants().contains(&Grant::Release) {
        return;
    }
    let can_surge = |it: &Deployment| it.max_surge > 0 && !it.is_paused && !it.is_pinned && !it.shares_claims;
    for Loss { object, reason } in losses.iter_mut().filter(|loss| loss.reason.code == "loses-every-replica")
    {
        let kind = Kind::new(&object.api_version, &object.kind);
        let workload =
            snapshot.store.get(&kind, object.namespace.as_deref().unwrap_or_default(), &object.name);
        // An outage with no remedy is one whose replacement never runs.
        if let Some(remedy) = &mut reason.remedy
            && workload.and_then(Item::deployment).is_some_and(can_surge)
        {
            *remedy = format!("add --handover to start replacements first; otherwise {remedy}");
        }
    }
}
