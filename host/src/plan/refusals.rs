//! Looks behind the refusal of a node, so that one plan names all that stands in the way.

use std::collections::HashSet;

use super::model::SET_ASIDE;
use super::rehearsal::Setup;
use super::waits::Wait;
use super::{Plan, Unknown, judge};
use crate::{Drain, Reason, Roll, Subject};

/// One refusal can hide another, as when a roll never reaches its later nodes.
const MAX_PASSES: usize = 4;

/// Plans the job again with all that its flags can accept, and then without the pods that are refused even so. Adds
/// the blockers that only those courses meet.
pub fn look_behind(setup: &Setup<'_>, plan: &mut Plan, mut refused: Vec<Subject>) {
    let (mut job, mut options) = (setup.job.clone(), setup.options.clone());
    for _ in 0..MAX_PASSES {
        if refused.is_empty() {
            break;
        }
        if job.force && job.ignore_daemonsets && job.delete_emptydir_data {
            options.set_aside.append(&mut refused);
            let pod_selector = Some(without_those_set_aside(setup.job));
            job = Drain { pod_selector, wait_for_detach: false, ..job };
        } else {
            job = Drain { force: true, ignore_daemonsets: true, delete_emptydir_data: true, ..job };
        }
        let roll = setup.roll.map(|roll| Roll { drain: job.clone(), ..roll.clone() });
        let behind = match judge(&Setup { job: &job, roll: roll.as_ref(), options: &options, ..*setup }) {
            Ok(behind) => behind,
            // The job that was asked for never gets that far, so its plan stands.
            Err(error) => {
                let message = format!("behind the refusal, it would end in an error: {error}");
                plan.warnings.push(Reason::new("error-behind-refusal", message));
                break;
            }
        };
        refused = behind.refused;
        add_blockers(plan, behind.plan);
    }
}

fn without_those_set_aside(job: &Drain) -> String {
    match job.pod_selector.as_deref().filter(|selector| !selector.trim().is_empty()) {
        Some(selector) => format!("{selector},!{SET_ASIDE}"),
        None => format!("!{SET_ASIDE}"),
    }
}

fn add_blockers(plan: &mut Plan, behind: Plan) {
    let mut known = HashSet::new();
    for blocker in &plan.blockers {
        known.extend(blocker.objects.iter().map(|object| (blocker.reason.code.clone(), object.uid.clone())));
    }
    let earlier = plan.blockers.len();
    for mut blocker in behind.blockers {
        blocker.objects.retain(|object| !known.contains(&(blocker.reason.code.clone(), object.uid.clone())));
        blocker.is_behind_refusal = true;
        if !blocker.objects.is_empty() {
            plan.blockers.push(blocker);
        }
    }
    if plan.blockers.len() == earlier {
        return;
    }
    let is_new = |wait: &Wait| !known.contains(&(wait.reason.code.clone(), wait.object.uid.clone()));
    plan.waits.extend(behind.waits.into_iter().filter(is_new));
    // They may lift those blockers, but not the refusal.
    for unknown in behind.unknowns {
        if plan.unknowns.iter().all(|other| other.reason != unknown.reason) {
            plan.unknowns.push(Unknown { is_decisive: false, ..unknown });
        }
    }
}
