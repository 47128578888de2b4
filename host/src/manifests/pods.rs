//! The pods that controllers make of templates.

use std::sync::Arc;

use serde_json::{Value, json};

use super::text;
use crate::Snapshot;
use crate::kubernetes::TEMPLATE_HASH;
use crate::view::demands::{Demands, entries};
use crate::view::{Item, Kind, Pod};
use crate::wit::Toleration;

/// Stands for the hash of a template that is in the manifests.
const REVISION: &str = "new";

const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";

/// The labels that Kubernetes adds to those of a template.
const ADDED_LABELS: [&str; 6] = [
    TEMPLATE_HASH,
    POD_NAME,
    POD_INDEX,
    "controller-revision-hash",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

/// It is marked as one that has found no node, so that the model leaves it be until it is told to place it.
pub fn from_template(template: &Value, namespace: &str, name: &str) -> Value {
    let (metadata, spec) = (&template["metadata"], &template["spec"]);
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": namespace,
            "name": name,
            "labels": metadata["labels"],
            "annotations": metadata["annotations"],
        },
        "spec": spec,
        "status": {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False"}]},
    });
    // This is how a pod shows that its node was named, and not chosen by the scheduler.
    if !text(&spec["nodeName"]).is_empty() {
        let entry = json!({"manager": "kube-controller-manager", "fieldsV1": {"f:spec": {"f:nodeName": {}}}});
        pod["metadata"]["managedFields"] = json!([entry]);
    }
    pod
}

pub fn owned_by(controller: &Value) -> Value {
    json!([{
        "apiVersion": controller["apiVersion"],
        "kind": controller["kind"],
        "name": controller["metadata"]["name"],
        "uid": controller["metadata"]["uid"],
        "controller": true,
    }])
}

pub fn replica_set(deployment: &Value) -> Value {
    let (metadata, spec) = (&deployment["metadata"], &deployment["spec"]);
    let mut template = spec["template"].clone();
    let mut labels = template["metadata"]["labels"].clone();
    labels[TEMPLATE_HASH] = REVISION.into();
    template["metadata"] = json!({"labels": labels, "annotations": template["metadata"]["annotations"]});
    let mut selector = spec["selector"].clone();
    if let Some(fields) = selector.get_mut("matchLabels").and_then(Value::as_object_mut) {
        fields.insert(TEMPLATE_HASH.to_owned(), REVISION.into());
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "namespace": metadata["namespace"],
            "name": format!("{}-{REVISION}", text(&metadata["name"])),
            "generation": metadata["generation"],
            "labels": labels,
            "ownerReferences": owned_by(deployment),
        },
        "spec": {
            "replicas": spec["replicas"],
            "minReadySeconds": spec["minReadySeconds"],
            "selector": selector,
            "template": template,
        },
        "status": deployment["status"],
    })
}

/// The pod that a controller makes at this place, counted from 0.
pub fn replica(controller: &Value, place: usize) -> Value {
    let (metadata, spec) = (&controller["metadata"], &controller["spec"]);
    let (kind, owner) = (text(&controller["kind"]), text(&metadata["name"]));
    let is_stateful = kind == "StatefulSet";
    let ordinal = spec["ordinals"]["start"].as_u64().unwrap_or(0) + place as u64;
    // Workloads of different kinds may share a name.
    let name = match kind {
        "StatefulSet" => format!("{owner}-{ordinal}"),
        "DaemonSet" => format!("{owner}-daemon{place}"),
        _ => format!("{owner}-pod{place}"),
    };
    let mut pod = from_template(&spec["template"], text(&metadata["namespace"]), &name);
    pod["metadata"]["ownerReferences"] = owned_by(controller);
    if is_stateful {
        pod["metadata"]["labels"][POD_NAME] = name.as_str().into();
        pod["metadata"]["labels"][POD_INDEX] = ordinal.to_string().into();
        let own = entries(&spec["volumeClaimTemplates"]).map(|claim| {
            let claimed = json!({"claimName": claim_name(claim, &name)});
            json!({"name": text(&claim["metadata"]["name"]), "persistentVolumeClaim": claimed})
        });
        let mut volumes: Vec<_> = own.collect();
        let is_free = |volume: &&Value| volumes.iter().all(|own| own["name"] != volume["name"]);
        let shared: Vec<_> = entries(&pod["spec"]["volumes"]).filter(is_free).cloned().collect();
        volumes.extend(shared);
        pod["spec"]["volumes"] = volumes.into();
    }
    pod
}

/// Of the claim that a StatefulSet makes of this template for this pod.
pub fn claim_name(template: &Value, pod: &str) -> String {
    format!("{}-{pod}", text(&template["metadata"]["name"]))
}

/// Whether the cluster's pods are like `wanted` in all that a drain goes by. A snapshot keeps no templates, so
/// pods that a webhook has changed may seem to be of another.
pub fn are_like(cluster: &Snapshot, live: &[&Arc<Pod>], wanted: &Value) -> bool {
    let (Ok(Item::Pod(pod)), Ok(demands)) =
        (Item::from_json(&Kind::POD, wanted), Demands::read(&wanted["spec"]))
    else {
        return false;
    };
    let is_stateful = pod.meta.label(POD_NAME).is_some();
    live.iter().all(|live| {
        cluster.details.pods.get(&live.meta.uid).is_some_and(|details| *details.demands == demands)
            && written_labels(live).eq(written_labels(&pod))
            && pod.meta.annotations.iter().all(|annotation| live.meta.annotations.contains(annotation))
            && written_tolerations(live).eq(written_tolerations(&pod))
            && live.grace_seconds == pod.grace_seconds
            && live.ignores_cordon == pod.ignores_cordon
            && (is_stateful || live.claims().eq(pod.claims()))
    })
}

fn written_labels(pod: &Pod) -> impl Iterator<Item = &(String, String)> {
    pod.meta.labels.iter().filter(|(key, _)| !ADDED_LABELS.contains(&key.as_str()))
}

fn written_tolerations(pod: &Pod) -> impl Iterator<Item = &Toleration> {
    pod.tolerations.iter().filter(|toleration| !toleration.key.starts_with("node.kubernetes.io/"))
}
