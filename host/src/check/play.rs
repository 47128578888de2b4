//! One drain of one node, and what of its outcome is sure.

use std::time::SystemTime;

use super::causes::{Cause, Causes, Key};
use super::codes::{NEVER_OPENS, POLICY_HOLD, STAYS_PENDING, STICKS, UNCOUNTABLE, UNREADY_PODS};
use super::objects::{named, workload_of};
use super::{Code, Undecided, diagnosis, inspection};
use crate::plan::model::Alteration;
use crate::plan::{Options, Outlook, Unknown};
use crate::view::{Item, Selector};
use crate::{Drain, Error, Pick, Policies, Reason, Snapshot, Subject};

/// All that the plays of a check have in common.
#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub policies: &'a Policies,
    pub snapshot: &'a Snapshot,
    /// It names no nodes.
    pub manner: &'a Drain,
    pub options: &'a Options,
    pub start: SystemTime,
}

pub struct Play {
    pub causes: Causes,
    /// The blockers of the likely course that an unknown may lift.
    pub doubted: Causes,
    /// Those that the outcome hangs on.
    pub unknowns: Vec<Undecided>,
    pub assumptions: Vec<Reason>,
    pub warnings: Vec<Reason>,
}

impl Play {
    pub fn is_blocked(&self) -> bool {
        self.causes.keys().any(Key::is_blocker)
    }

    /// Whether the cause is met, or is likely to be.
    pub fn meets(&self, key: &Key) -> bool {
        self.causes.contains_key(key) || self.doubted.contains_key(key)
    }
}

impl Stage<'_> {
    pub fn play(&self, node: &str, alteration: Option<&Alteration>) -> Result<Play, Error> {
        let job = Drain { nodes: Pick::names([node]), ..self.manner.clone() };
        let mut options = self.options.clone();
        options.alterations.extend(alteration.cloned());
        let plan = self.policies.plan_with(&job, self.snapshot, self.start, &options)?;

        let store = &self.snapshot.store;
        let mut causes = diagnosis::diagnose(store, node, &plan);
        // The plan has refused a selector that cannot be read.
        let drained: Option<Selector> = job.pod_selector.and_then(|selector| selector.parse().ok());
        causes.extend(inspection::pods_without_controller(store, node, &drained.unwrap_or_default()));
        for cause in causes.values_mut() {
            cause.nodes.push(node.to_owned());
        }

        let cannot_tell = plan.outlook == Outlook::CannotTell;
        let met = plan.unknowns.into_iter().filter(|unknown| unknown.is_decisive || !cannot_tell);
        let mut unknowns: Vec<_> = met.map(|unknown| self.undecided(unknown, node)).collect();
        let is_doubted = |key: &Key, cause: &Cause| {
            key.is_blocker() && (cannot_tell || unknowns.iter().any(|it| may_lift(it, key.code, cause)))
        };
        let (mut doubted, mut causes): (Causes, Causes) =
            causes.into_iter().partition(|(key, cause)| is_doubted(key, cause));
        // The plan has tried its luck with all of them, and has stuck even so.
        if plan.outlook == Outlook::Sticks && !causes.keys().any(Key::is_blocker) {
            causes.append(&mut doubted);
        }
        unknowns.retain(|it| cannot_tell || doubted.iter().any(|(key, cause)| may_lift(it, key.code, cause)));
        Ok(Play { causes, doubted, unknowns, assumptions: plan.assumptions, warnings: plan.warnings })
    }

    fn undecided(&self, unknown: Unknown, node: &str) -> Undecided {
        let store = &self.snapshot.store;
        let workload = |object: Subject| match store.find(&object).and_then(Item::pod) {
            Some(pod) => workload_of(store, pod),
            None => object,
        };
        let mut objects: Vec<_> = unknown.objects.into_iter().map(workload).collect();
        objects.sort_by_cached_key(named);
        objects.dedup();
        Undecided { reason: unknown.reason, objects, nodes: vec![node.to_owned()] }
    }
}

/// A plan asks only whether an unknown could change its verdict. One that cannot may still lift one blocker of
/// several, or find a node for a replacement that the drain does not wait for.
fn may_lift(unknown: &Undecided, code: Code, cause: &Cause) -> bool {
    let lifted: &[Code] = match unknown.reason.code.as_str() {
        "autoscaler" | "custom-scheduler" | "preemption" | "placement" | "missing-object" => &[STAYS_PENDING],
        "completion" => &[STAYS_PENDING, POLICY_HOLD],
        "operator-budget" => &[NEVER_OPENS, UNCOUNTABLE, UNREADY_PODS],
        "finalizer" => &[STICKS],
        _ => &[],
    };
    lifted.contains(&code) && unknown.objects.iter().any(|workload| cause.bears_on(workload))
}
