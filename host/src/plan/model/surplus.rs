//! Which pods a controller deletes when it has too many.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Model;
use super::controllers::ordinal;
use crate::kubernetes::DELETION_COST;
use crate::plan::Action;
use crate::view::{Item, Kind, Pod};

/// Puts first the pods that a ReplicaSet would keep, as `ActivePodsWithRanks` in Kubernetes' `controller_utils.go`
/// does. That compares times only roughly, and also counts restarts.
fn rank(pods: &mut [Arc<Pod>]) {
    let mut crowds = BTreeMap::<_, usize>::new();
    for pod in &*pods {
        *crowds.entry(pod.node_name.clone()).or_default() += 1;
    }
    pods.sort_by_cached_key(|pod| {
        let cost = pod.meta.annotation(DELETION_COST).and_then(|cost| cost.parse::<i32>().ok()).unwrap_or(0);
        let progress = (pod.node_name.is_some(), pod.phase != "Pending", pod.ready_since.is_some());
        (Reverse((progress, cost)), crowds[&pod.node_name], pod.ready_since, pod.meta.created)
    });
}

impl Model<'_> {
    /// Returns the pods that stay. No budget has a say in this.
    pub(super) fn delete_surplus(&mut self, controller: &Item) -> Vec<Arc<Pod>> {
        let own = self.store.pods_of(&controller.meta().uid);
        let mut pods: Vec<_> = own.into_iter().filter(|pod| pod.is_active()).cloned().collect();
        if controller.kind() == Kind::STATEFUL_SET {
            pods.sort_by_key(|pod| ordinal(&pod.meta.name));
        } else {
            rank(&mut pods);
        }
        let size = controller.replicas().unwrap_or(0) as usize;
        for surplus in pods.split_off(size.min(pods.len())) {
            self.journal_removal(Action::Delete, &surplus, None);
            self.terminate(&surplus, None);
        }
        pods
    }
}
