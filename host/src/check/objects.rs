//! The workloads that findings are about, and their pods.

use std::sync::Arc;

use crate::Subject;
use crate::view::{Item, Pod, Store};
use crate::wit::Controller;

/// Owner references can form a cycle.
const MAX_OWNERS: usize = 8;

/// `Deployment shop/web`.
pub fn named(object: &Subject) -> String {
    format!("{} {object}", object.kind)
}

/// What a person would edit to change the pod: the highest owner that stands for its replicas, or else the pod.
pub fn workload_of(store: &Store, pod: &Pod) -> Subject {
    let shown = pod.shown();
    let mut workload = Subject { node: None, ..Subject::of_pod(pod) };
    let mut owned = &shown.meta;
    for depth in 0..MAX_OWNERS {
        let Some(reference) = &owned.controller else { break };
        let owner = store.controller_of(owned);
        let is_known = matches!(reference.kind.as_str(), "Deployment" | "CronJob");
        if depth > 0 && !is_known && owner.and_then(Item::replicas).is_none() {
            break;
        }
        workload = owner_of(workload, reference);
        let Some(owner) = owner else { break };
        owned = owner.meta();
    }
    workload
}

/// What one of the object's references names.
pub fn owner_of(owned: Subject, reference: &Controller) -> Subject {
    Subject {
        api_version: reference.api_version.clone(),
        kind: reference.kind.clone(),
        name: reference.name.clone(),
        uid: reference.uid.clone(),
        ..owned
    }
}

/// The pods that a workload or a budget selects. A pod stands for itself.
pub fn pods_of<'a>(store: &'a Store, item: &'a Item) -> Vec<&'a Arc<Pod>> {
    let selector = match item {
        Item::Pod(pod) => return vec![pod],
        Item::Budget(budget) => return store.pods_under(budget),
        _ => item.pod_selector(),
    };
    match selector {
        Some(selector) => store.select(&item.meta().namespace, selector),
        None => store.pods_of(&item.meta().uid),
    }
}
