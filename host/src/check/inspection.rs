//! The warnings that show in the objects themselves, with no play.

use std::collections::HashMap;

use super::causes::{Cause, Causes, Key};
use super::codes::{NO_CONTROLLER, SELECTS_NOTHING};
use super::objects::{named, workload_of};
use crate::view::{Budget, Item, Kind, Selector, Store};
use crate::wit::Meta;

/// `drained` picks the pods that the drain is about.
pub fn pods_without_controller(store: &Store, node: &str, drained: &Selector) -> Causes {
    let mut pods = store.pods_on(node);
    pods.retain(|pod| pod.meta.controller.is_none() && pod.is_active() && drained.matches(&pod.meta));
    let bare = pods.into_iter().filter(|pod| !pod.is_mirror() && !pod.is_released());
    bare.map(|pod| {
        let message = format!("pod {} has no controller, so nothing would replace it", pod.meta);
        let advice = "run it from a Deployment, a StatefulSet or a Job".to_owned();
        let subject = workload_of(store, pod);
        let key = Key { code: NO_CONTROLLER, culprit: named(&subject) };
        (key, Cause::new(message, Some(advice)).of(subject, Some(pod)))
    })
    .collect()
}

/// The budget of a workload that is scaled to zero is as it should be.
pub fn budgets_without_pods(store: &Store) -> Causes {
    let mut dormant = HashMap::<_, Vec<_>>::new();
    let workloads = store.all(&Kind::DEPLOYMENT).chain(store.all(&Kind::STATEFUL_SET));
    for workload in workloads.filter(|workload| workload.replicas() == Some(0)) {
        dormant.entry(workload.meta().namespace.as_str()).or_default().extend(pod_to_be(workload));
    }
    let is_idle = |budget: &Budget| {
        let mut to_be = dormant.get(budget.meta.namespace.as_str()).into_iter().flatten();
        // Partial files may lack the pods that its status counts.
        budget.current_healthy == 0
            && store.pods_under(budget).is_empty()
            && !to_be.any(|pod| budget.covers(pod))
    };
    let idle = store.all(&Kind::BUDGET).filter_map(Item::budget).filter(|budget| is_idle(budget));
    idle.map(|budget| {
        let message = match &budget.selector {
            Some(selector) if selector.is_empty() => {
                format!("budget {} has no pod in its namespace", budget.meta)
            }
            Some(selector) => format!("budget {} selects no pod with {selector}", budget.meta),
            None => format!("budget {} has no selector, and so selects no pod", budget.meta),
        };
        let advice = "match its selector to the labels of its pods, or delete it".to_owned();
        let key = Key { code: SELECTS_NOTHING, culprit: budget.meta.to_string() };
        (key, Cause::new(message, Some(advice)).under(vec![budget.clone()]))
    })
    .collect()
}

/// As much of a workload's pods as its selector tells.
fn pod_to_be(workload: &Item) -> Option<Meta> {
    let labels = workload.pod_selector()?.required_labels().map(|(key, value)| (key.into(), value.into()));
    Some(Meta { labels: labels.collect(), ..workload.meta().clone() })
}
