//! Where a pod's volumes let it run, and when.

use std::sync::Arc;
use std::time::Duration;

use super::{Doubt, Model};
use crate::snapshot::reach::Reach;
use crate::view::{Detail, Item, Kind, Pod};

impl Model<'_> {
    /// The volume that a claim of the pod is bound to. The error is the object that is missing.
    pub(super) fn volume_of(&self, pod: &Pod, claim: &str) -> Result<Option<&str>, (Kind, String)> {
        let found = self.store.get(&Kind::VOLUME_CLAIM, &pod.meta.namespace, claim).and_then(Item::detail);
        match found.ok_or_else(|| (Kind::VOLUME_CLAIM, format!("{}/{claim}", pod.meta.namespace)))? {
            Detail::VolumeClaim { volume: Some(volume), .. } => {
                match self.store.get(&Kind::VOLUME, "", volume) {
                    Some(_) => Ok(Some(volume)),
                    None => Err((Kind::VOLUME, volume.clone())),
                }
            }
            _ => Ok(None),
        }
    }

    pub(super) fn volume_reaches(&self, pod: &Pod) -> Vec<&Reach> {
        let lasting =
            pod.claims().filter(|(volume, _)| self.details(pod).ephemeral.iter().all(|name| name != volume));
        let volumes = lasting.filter_map(|(_, claim)| self.volume_of(pod, claim).ok()?);
        volumes.filter_map(|volume| self.snapshot.details.reaches.get(volume)).collect()
    }

    /// Whether a pod on another node still has a volume that only one node may. If so, the pod is kept for
    /// [`Self::retry_attaching`].
    pub(super) fn waits_for_volume(&mut self, pod: &Arc<Pod>) -> bool {
        let is_for_one_node = |claim: &&str| {
            let found =
                self.store.get(&Kind::VOLUME_CLAIM, &pod.meta.namespace, claim).and_then(Item::detail);
            matches!(found, Some(Detail::VolumeClaim { access_modes, .. })
                if !access_modes.is_empty() && access_modes.iter().all(|mode| mode.starts_with("ReadWriteOnce")))
        };
        let ephemeral = &self.details(pod).ephemeral;
        let lasting = pod.claims().filter(|(volume, _)| ephemeral.iter().all(|name| name != volume));
        let own: Vec<_> = lasting.map(|(_, claim)| claim).filter(is_for_one_node).collect();
        if own.is_empty() {
            return false;
        }
        let holds = |other: &&Arc<Pod>| other.node_name != pod.node_name && other.phase == "Running";
        let others = own.iter().flat_map(|claim| self.store.pods_claiming(&pod.meta.namespace, claim));
        let Some(is_brief) = others.filter(holds).map(|other| other.is_terminating()).min() else {
            return false;
        };
        let message = "pods share a ReadWriteOnce volume, which only some drivers let two nodes mount";
        let waits = is_brief || !self.luckily(Doubt::UnmodelledConstraint, message, pod);
        self.attaching.extend(waits.then(|| pod.clone()));
        waits
    }

    pub(super) fn retry_attaching(&mut self) {
        for pod in &std::mem::take(&mut self.attaching) {
            self.start(pod, Duration::ZERO);
        }
    }
}
