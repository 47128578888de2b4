//! The cluster that manifests get when there is none.
//!
//! Nothing that it lacks may become a finding. So its nodes are taken to meet whatever a pod asks of one, and
//! the pods' demands are struck out. Only a pod that names one machine keeps that, as no cluster could help it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Manifest, Manifests, pods};
use crate::snapshot::marker::Marker;
use crate::view::{Deployment, Item, Kind, demands};
use crate::{Error, Reason, Snapshot};

/// While one is drained, a replacement still has a choice.
const FEWEST_NODES: usize = 3;

const PODS_PER_NODE: usize = 30;

/// A handover asks after these.
const ALSO_KNOWN: [Kind; 3] = [Kind::SERVICE, Kind::NETWORK_POLICY, Kind::QUOTA];

const POD_DEMANDS: [&str; 10] = [
    "affinity",
    "nodeSelector",
    "overhead",
    "resourceClaims",
    "resources",
    "schedulerName",
    "schedulingGates",
    "tolerations",
    "topologySpreadConstraints",
    "workloadRef",
];

const CONTAINER_DEMANDS: [&str; 2] = ["ports", "resources"];

/// Hands out nodes in turn, so that a workload's replicas are spread.
pub struct Nodes {
    count: usize,
    taken: usize,
    /// Those that pods name.
    named: BTreeSet<String>,
}

impl Nodes {
    pub fn for_pods(pods: usize) -> Self {
        Self { count: pods.div_ceil(PODS_PER_NODE).max(FEWEST_NODES), taken: 0, named: BTreeSet::new() }
    }

    /// How many there are to hand out.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The node for a pod with this spec.
    pub fn take(&mut self, spec: &Value) -> String {
        if let Some(host) = host(spec) {
            self.named.insert(host.to_owned());
            return host.to_owned();
        }
        self.taken += 1;
        name((self.taken - 1) % self.count)
    }

    pub fn add_to(self, snapshot: &mut Snapshot, ready_since: Timestamp) -> Result<(), Error> {
        (0..self.count).map(name).chain(self.named).try_for_each(|name| {
            let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": ready_since});
            snapshot.add(json!({
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": {(Deployment::HOST_LABEL): name}},
                "status": {"conditions": [ready], "allocatable": {"pods": "1M"}},
            }))
        })
    }
}

fn name(place: usize) -> String {
    format!("made-up-{}", place + 1)
}

fn host(spec: &Value) -> Option<&str> {
    let names = [&spec["nodeName"], &spec["nodeSelector"][Deployment::HOST_LABEL]];
    let named = names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty());
    named.or_else(|| {
        let required = &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        let [term] = required["nodeSelectorTerms"].as_array()?.as_slice() else { return None };
        let mut labels = demands::entries(&term["matchExpressions"]);
        let label =
            labels.find(|label| label["key"] == Deployment::HOST_LABEL && label["operator"] == "In")?;
        let [only] = label["values"].as_array()?.as_slice() else { return None };
        only.as_str()
    })
}

/// A cluster with nothing in it, and of which that is known.
pub fn empty(manifests: &Manifests, now: Timestamp) -> Snapshot {
    let kinds = manifests.objects.values().map(|manifest| manifest.kind.clone()).chain(ALSO_KNOWN);
    let mut snapshot = Snapshot::default();
    snapshot.marker = Some(Marker { taken: Some(now), extra: kinds.collect(), ..Marker::default() });
    snapshot
}

/// Whether such a pod comes back to the node that is being drained depends on the other nodes, so it is not played.
pub(super) fn unchecked_toleration(workload: &Manifest) -> Option<Reason> {
    let pod = pods::from_template(&workload.json["spec"]["template"], workload.namespace(), workload.name());
    let may_return = workload.kind != Kind::DAEMON_SET
        && Item::from_json(&Kind::POD, &pod).ok()?.pod()?.tolerates_cordon();
    may_return.then(|| {
        let message = format!(
            "{workload} at {} tolerates a cordon, so a drain sticks if its replacements land on the same node",
            workload.origin
        );
        Reason::new("tolerates-cordon", message).remedy("tolerate only the taints that it needs to")
    })
}

/// Strikes out of a pod's spec what it demands of a node.
pub fn relax(spec: &mut Value) {
    let host = host(spec).map(str::to_owned);
    strike(spec, &POD_DEMANDS);
    if let Some(host) = host {
        spec["nodeSelector"] = json!({(Deployment::HOST_LABEL): host});
    }
    for list in ["containers", "initContainers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            strike(container, &CONTAINER_DEMANDS);
        }
    }
    if let Some(volumes) = spec.get_mut("volumes").and_then(Value::as_array_mut) {
        volumes.retain(|volume| {
            volume["ephemeral"].is_null() && demands::unmodelled(&json!({"volumes": [volume]})).is_none()
        });
    }
}

fn strike(holder: &mut Value, struck: &[&str]) {
    if let Some(fields) = holder.as_object_mut() {
        fields.retain(|field, _| !struck.contains(&field.as_str()));
    }
}
