//! Pods that are released from their ReplicaSets, and given back.

use std::sync::Arc;
use std::time::Duration;

use super::server::{Served, accepted};
use super::{Model, set};
use crate::kubernetes::{DELETION_COST, TEMPLATE_HASH};
use crate::plan::Action;
use crate::view::marks::{Mark, Owner, Released};
use crate::view::{Item, Kind, Pod, Target};
use crate::{Subject, wit};

/// The pod as it was before its release.
fn in_its_set(pod: &Pod, mark: &Released) -> Pod {
    let mut pod = pod.clone();
    let wit::Meta { labels, annotations, controller, .. } = &mut pod.record.meta;
    set(labels, TEMPLATE_HASH, Some(mark.hash.clone()));
    set(labels, Released::KEY, None);
    set(annotations, Released::KEY, None);
    let (Kind { api_version, name: kind }, Owner { name, uid }) =
        (Kind::REPLICA_SET, mark.replica_set.clone());
    *controller = Some(wit::Controller { api_version: api_version.into(), kind: kind.into(), name, uid });
    pod
}

/// None unless the pod is released.
pub(super) fn before_release(pod: &Pod) -> Option<Arc<Pod>> {
    Released::on(&pod.meta).map(|mark| Arc::new(in_its_set(pod, &mark)))
}

impl Model<'_> {
    /// With no controller, the pod still counts as healthy in its budgets, but adds nothing to their scale.
    pub(super) fn release(&mut self, target: &Target, mark: &Released) -> Served {
        let pod = self.stored_pod(target, Some(target.version.as_str()))?;
        let mut released = Pod::clone(&pod);
        let wit::Meta { labels, annotations, controller, .. } = &mut released.record.meta;
        set(labels, TEMPLATE_HASH, None);
        set(labels, Released::KEY, Some("true".to_owned()));
        set(annotations, Released::KEY, Some(mark.encode()));
        *controller = None;
        let detail = "it serves until its replacement is available".to_owned();
        self.journal(Action::Release, Subject::of_pod(&pod), detail);
        self.put_pod(released);
        // A budget that selects on the hash has lost it.
        self.recount_budgets_of(&pod);
        self.replace(&pod, None, Duration::ZERO);
        accepted(0)
    }

    /// The ReplicaSet adopts the pod, unless either is going, and then deletes what it has too many.
    pub(super) fn give_back(&mut self, target: &Target, mark: &Released) -> Served {
        let stored = self.stored_pod(target, Some(target.version.as_str()))?;
        let mut pod = in_its_set(&stored, mark);
        let adopter = self.live_controller(&pod).filter(|_| pod.is_active());
        if adopter.is_none() {
            pod.record.meta.controller = None;
        }
        let detail = format!("back to ReplicaSet {}", mark.replica_set.name);
        self.journal(Action::GiveBack, Subject::of_pod(&pod), detail);
        self.put_pod(pod);
        if let Some(replica_set) = adopter {
            self.delete_surplus(&replica_set);
        }
        accepted(0)
    }

    pub(super) fn delete_first(&mut self, target: &Target) -> Served {
        let mut pod = Item::Pod(self.stored_pod(target, None)?);
        set(&mut pod.meta_mut().annotations, DELETION_COST, Some(i32::MIN.to_string()));
        self.put(pod);
        accepted(0)
    }

    /// A snapshot may be taken between a pod's release and the making of its replacement.
    pub(super) fn resume_handover(&mut self, pod: &Pod) {
        if let Some(pattern) = before_release(pod) {
            self.replace(&pattern, None, Duration::ZERO);
        }
    }
}
