//! Keeps budgets in step with the pods that manifests take away, and with those that they cannot show.
//!
//! None is counted here: the model does that as each play begins.

use std::sync::Arc;

use serde_json::Value;

use super::overlay::Overlay;
use super::{Manifest, is_custom, pods};
use crate::Reason;
use crate::view::{Budget, Item, Kind, Pod};

/// Where Kubernetes' own kinds have the template of their pods.
const TEMPLATES: [&str; 2] = ["/spec/template", "/spec/jobTemplate/spec/template"];

/// The API of Jobs and CronJobs.
const JOBS: &str = "batch/v1";

/// What a custom object has if some operator makes pods for it.
const SIGNS_OF_PODS: [&str; 5] =
    ["/spec/replicas", "/spec/instances", "/spec/size", "/spec/nodeSets", "/spec/template/spec"];

impl Overlay<'_> {
    /// Takes a pod out of its budgets' status, which would otherwise seem to count one that the snapshot lacks.
    pub(super) fn discount(&mut self, pod: &Pod) {
        let budgets: Vec<_> = self.snapshot.store.budgets_of(&pod.meta).into_iter().cloned().collect();
        for budget in budgets {
            let mut budget = Arc::unwrap_or_clone(budget);
            budget.record.current_healthy = (budget.current_healthy - i32::from(pod.is_healthy())).max(0);
            budget.record.expected_pods = (budget.expected_pods - 1).max(0);
            self.snapshot.put(Item::Budget(Arc::new(budget)));
        }
    }

    /// Leaves out the budgets that select nothing only because their pods cannot be worked out, or are not
    /// running now, as those of a Job.
    pub(super) fn excuse_idle_budgets(&mut self) {
        let manifests = self.manifests;
        for manifest in manifests.of_kind(Kind::BUDGET) {
            let store = &self.snapshot.store;
            let Some(budget) = manifest.live(store).and_then(Item::budget).cloned() else { continue };
            let is_idle =
                budget.selector.as_ref().is_some_and(|it| store.select(manifest.namespace(), it).is_empty());
            if !is_idle {
                continue;
            }
            let beside = manifests.objects.values().filter(|other| other.namespace() == manifest.namespace());
            let (custom, own): (Vec<&Manifest>, Vec<&Manifest>) =
                beside.partition(|other| is_custom(&other.kind));
            if let Some(workload) = own.iter().find(|other| would_cover(&budget, other)) {
                if workload.kind.api_version == JOBS {
                    self.warnings.push(unchecked(manifest, &format!("it is for the pods of {workload}")));
                }
            } else {
                let owners = custom.iter().filter(|other| has_pods(&other.json));
                let likeliest = owners.min_by_key(|other| !manifest.name().contains(other.name()));
                let Some(owner) = likeliest else { continue };
                let why = format!("it may be for pods that an operator makes, such as those of {owner}");
                self.warnings.push(unchecked(manifest, &why));
            }
            self.snapshot.remove(&Item::Budget(budget));
        }
    }
}

fn unchecked(budget: &Manifest, why: &str) -> Reason {
    let (namespace, name, origin) = (budget.namespace(), budget.name(), &budget.origin);
    let message = format!("budget {namespace}/{name} at {origin} is not checked, as {why}");
    Reason::new("budget-unchecked", message).remedy("check a cluster in which they run")
}

fn has_pods(custom: &Value) -> bool {
    SIGNS_OF_PODS.iter().any(|sign| custom.pointer(sign).is_some())
}

fn would_cover(budget: &Budget, workload: &Manifest) -> bool {
    TEMPLATES.iter().filter_map(|path| workload.json.pointer(path)).any(|template| {
        let pod = pods::from_template(template, workload.namespace(), workload.name());
        Item::from_json(&Kind::POD, &pod).is_ok_and(|pod| budget.covers(pod.meta()))
    })
}
