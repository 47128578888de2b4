//! Does to pods what their controllers would, once the workloads were applied.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::overlay::Overlay;
use super::{Key, Manifest, made_up, pods, text};
use crate::Error;
use crate::plan::model::Arrival;
use crate::snapshot::details::PodDetails;
use crate::view::{Detail, Item, Kind, Pod, Store};

const PRIORITY_CLASS: &str = "PriorityClass";

/// Every cluster has these.
const SYSTEM_PRIORITIES: [(&str, i64); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

impl Overlay<'_> {
    /// Its pods stay if it keeps its size and its template. Otherwise new ones take their places.
    pub(super) fn apply_workload(&mut self, manifest: &Manifest, size: usize) -> Result<(), Error> {
        let cluster = self.cluster;
        let mut workload = self.as_applied(manifest);
        if self.nodes.is_some() {
            self.warnings.extend(made_up::unchecked_toleration(manifest));
            made_up::relax(&mut workload["spec"]["template"]["spec"]);
        }
        if manifest.kind != Kind::DAEMON_SET {
            workload["spec"]["replicas"] = size.into();
        }
        workload["metadata"]["generation"] = 1.into();
        workload["status"] = json!({"observedGeneration": 1, "replicas": workload["spec"]["replicas"]});
        self.snapshot.add(workload.clone())?;

        let is_deployment = manifest.kind == Kind::DEPLOYMENT;
        let controller = if is_deployment { pods::replica_set(&workload) } else { workload };
        let live = manifest.live(&cluster.store);
        let old = live.map(|live| replicas_of(&cluster.store, live)).unwrap_or_default();
        let is_same_size = live.and_then(Item::replicas).is_some_and(|replicas| replicas as usize == size);
        if is_same_size && old.len() == size && pods::are_like(cluster, &old, &pods::replica(&controller, 0))
        {
            return Ok(());
        }

        if size > 1 && manifest.kind != Kind::DAEMON_SET {
            let warning = self.unchecked_sharing(manifest);
            self.warnings.extend(warning);
        }
        for pod in &old {
            self.take_out(pod);
            if let Some(set) = cluster.store.controller_of(&pod.meta).filter(|_| is_deployment) {
                self.snapshot.remove(set);
            }
        }
        if is_deployment {
            self.snapshot.add(controller.clone())?;
        }
        for place in 0..size {
            let forerunner = old.get(place).copied().map(Arc::as_ref);
            self.bring_in(pods::replica(&controller, place), &controller["spec"], forerunner)?;
        }
        Ok(())
    }

    pub(super) fn apply_pod(&mut self, manifest: &Manifest) -> Result<(), Error> {
        let mut pod = pods::from_template(&manifest.json, manifest.namespace(), manifest.name());
        if self.nodes.is_some() {
            made_up::relax(&mut pod["spec"]);
        }
        self.bring_in(pod, &Value::Null, None)
    }

    /// For a workload of which the manifests have only the autoscaler. With no template, new pods are copies. So
    /// a StatefulSet, whose pods differ, does not grow, and nothing changes in the middle of a rollout.
    pub(super) fn rescale(&mut self, (kind, namespace, name): &Key, size: u32) {
        let cluster = self.cluster;
        let Some(workload) = cluster.store.get(kind, namespace, name) else { return };
        let old = replicas_of(&cluster.store, workload);
        let Some(first) = old.first() else { return };
        let is_rolling = old.iter().any(|pod| pod.meta.controller != first.meta.controller);
        if is_rolling || (*kind == Kind::STATEFUL_SET && old.len() < size as usize) {
            return;
        }
        for owner in cluster.store.controller_of(&first.meta).into_iter().chain([workload]) {
            let mut owner = owner.clone();
            if let Item::Other(object) = &mut owner
                && let Detail::Workload { replicas, .. } = &mut Arc::make_mut(object).detail
            {
                *replicas = Some(size);
            }
            self.snapshot.put(owner);
        }
        for pod in old.iter().skip(size as usize) {
            self.take_out(pod);
        }
        for place in old.len()..size as usize {
            self.copy(first, place);
        }
    }

    fn copy(&mut self, pattern: &Pod, place: usize) {
        let Some(details) = self.cluster.details.pods.get(&pattern.meta.uid) else { return };
        let mut pod = pattern.clone();
        let record = &mut pod.record;
        record.meta.name = format!("{}-copy{place}", pattern.meta.name);
        record.meta.uid = format!("{}-copy{place}", pattern.meta.uid);
        (record.node_name, record.ready_since, record.phase) = (None, None, "Pending".to_owned());
        let details = Box::new(PodDetails { is_unschedulable: true, ..PodDetails::clone(details) });
        self.snapshot.details.pods.insert(pod.meta.uid.clone(), details);
        let pod = Arc::new(pod);
        self.snapshot.put(Item::Pod(pod.clone()));
        self.arrivals.push(Arrival { pod, seat: None });
    }

    fn take_out(&mut self, pod: &Arc<Pod>) {
        self.discount(pod);
        self.snapshot.remove(&Item::Pod(Arc::clone(pod)));
    }

    /// `workload` is the spec of what makes the pod.
    fn bring_in(&mut self, mut pod: Value, workload: &Value, forerunner: Option<&Pod>) -> Result<(), Error> {
        pod["metadata"]["creationTimestamp"] = json!(self.applied_at);
        let class = text(&pod["spec"]["priorityClassName"]);
        // A snapshot has no priority classes, so a pod that ran before is all that tells of the cluster's.
        let earlier = forerunner.filter(|_| !class.is_empty()).map(|pod| i64::from(pod.priority));
        if let Some(priority) = self.priorities.get(class).copied().or(earlier) {
            pod["spec"]["priority"] = priority.into();
        }
        if let Some(nodes) = &mut self.nodes {
            pod["spec"]["nodeName"] = nodes.take(&pod["spec"]).into();
        }
        let [namespace, name] = ["namespace", "name"].map(|field| text(&pod["metadata"][field]).to_owned());
        self.snapshot.add(pod)?;
        if let Some(pod) = self.snapshot.store.get(&Kind::POD, &namespace, &name).and_then(Item::pod).cloned()
        {
            self.provision(&pod, workload)?;
            self.arrivals.push(Arrival { pod, seat: forerunner.and_then(|it| it.node_name.clone()) });
        }
        Ok(())
    }
}

/// By the name of a class.
pub(super) fn priorities<'a>(manifests: impl Iterator<Item = &'a Manifest>) -> BTreeMap<&'a str, i64> {
    let classes = manifests.filter(|manifest| manifest.kind.name == PRIORITY_CLASS);
    let written = classes.filter_map(|class| Some((class.name(), class.json["value"].as_i64()?)));
    written.chain(SYSTEM_PRIORITIES).collect()
}

/// A workload's active pods, with those first that it would keep longest: a StatefulSet's by ordinal, and
/// otherwise healthy ones on different nodes.
fn replicas_of<'a>(store: &'a Store, workload: &Item) -> Vec<&'a Arc<Pod>> {
    let uid = Some(workload.meta().uid.as_str());
    let is_own = |pod: &Pod| {
        pod.meta.controller_uid() == uid
            || store.controller_of(&pod.meta).is_some_and(|set| set.meta().controller_uid() == uid)
    };
    let selected = workload.pod_selector().map(|selector| store.select(&workload.meta().namespace, selector));
    let mut pods = selected.unwrap_or_default();
    pods.retain(|pod| pod.is_active() && is_own(pod));
    if workload.kind() == Kind::STATEFUL_SET {
        pods.sort_by_cached_key(|pod| (pod.meta.name.len(), pod.meta.name.clone()));
    } else {
        let mut nodes = HashSet::new();
        // So that a pod which is not healthy does not count as the first on its node.
        pods.sort_by_key(|pod| !pod.is_healthy());
        pods.sort_by_cached_key(|pod| (!pod.is_healthy(), !nodes.insert(pod.node_name.clone())));
    }
    pods
}
