//! Names `--handover` and `roll` where they would prevent what a plan finds.

use super::model::ROLL_INSTEAD;
use super::{Loss, Plan};
use crate::view::{Deployment, Item};
use crate::{Drain, Grant, Policies, Snapshot, Via};

/// For a drain, which cordons all its nodes first.
pub fn suggest_roll(plan: &mut Plan) {
    if plan.nodes.len() < 2 {
        return;
    }
    let causes = plan.blockers.iter_mut().flat_map(|blocker| &mut blocker.causes);
    let reasons = plan.losses.iter_mut().map(|loss| &mut loss.reason).chain(causes);
    for reason in reasons.filter(|reason| reason.code == "stays-pending") {
        reason.remedy = reason.remedy.take().map(|remedy| format!("{remedy}; or {ROLL_INSTEAD}"));
    }
}

/// Where there is downtime.
pub fn suggest_handover(losses: &mut [Loss], job: &Drain, policies: &Policies, snapshot: &Snapshot) {
    if job.via == Via::Delete || policies.grants().contains(&Grant::Release) {
        return;
    }
    let can_surge = |it: &Deployment| it.max_surge > 0 && !it.is_paused && !it.is_pinned && !it.shares_claims;
    let outages = losses.iter_mut().filter(|loss| loss.reason.code == "loses-every-replica");
    for Loss { object, reason, .. } in outages {
        // An outage with no remedy is one whose replacement never runs.
        if let Some(remedy) = &mut reason.remedy
            && snapshot.store.find(object).and_then(Item::deployment).is_some_and(can_surge)
        {
            *remedy =
                format!("have Bailiff drain with --handover to start replacements first; otherwise {remedy}");
        }
    }
}
