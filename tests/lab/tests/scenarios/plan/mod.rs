//! `bailiff plan`, `bailiff snapshot` and the other forecasts.
//!
//! `random` holds plans against real drains, and `fail_on`, `live`, `rolls`, `room`, `sources` and `webhook` read a
//! real cluster. The rest need none: each plans from a [`Sketch`].

mod admission;
mod answer;
mod fail_on;
mod files;
mod live;
mod losses;
mod partial;
pub mod random;
mod refusals;
mod rolls;
mod room;
mod scheduling;
mod sizes;
pub mod sketch;
mod sources;
mod text;
mod timeline;
mod unknowns;
mod volumes;
pub mod webhook;

use bailiff_lab::*;

use self::answer::{CANNOT_TELL, FINISHES, Plan, STICKS};
use self::sketch::Sketch;

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";

/// Plans on the lab's cluster, or on files in its folder.
async fn plan_in(lab: &Lab, args: &str) -> Plan {
    Plan::of(&lab.bailiff(&format!("plan {args} -o json")).await)
}

/// A StatefulSet that makes each pod without waiting for those before it.
fn parallel_set(name: &str, replicas: u32) -> Workload {
    stateful_set(name, replicas).merge(json!({"spec": {"podManagementPolicy": "Parallel"}}))
}

/// A node with less than the usual room, such as `{"cpu": "2"}`.
pub fn with_room(node: Node, room: Value) -> Node {
    node.merge(json!({"status": {"allocatable": room}}))
}

/// A volume that only nodes with one of these values of a label can mount, and the claim that is bound to it.
pub fn bound_volume(namespace: &str, claim: &str, label: &str, values: &[&str]) -> [Value; 2] {
    let name = format!("{namespace}-{claim}");
    let term = json!({"matchExpressions": [{"key": label, "operator": "In", "values": values}]});
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "accessModes": ["ReadWriteMany"],
            "capacity": {"storage": "1Gi"},
            "claimRef": {"namespace": namespace, "name": claim},
            "csi": {"driver": "disks.example.com", "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        },
    });
    let claim = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        // The scheduler goes by this annotation, and the lab has no controller to set it.
        "metadata": {
            "namespace": namespace,
            "name": claim,
            "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
        },
        "spec": {
            "accessModes": ["ReadWriteMany"],
            "resources": {"requests": {"storage": "1Gi"}},
            "volumeName": name,
        },
    });
    [volume, claim]
}

/// The status of a running pod once it is no longer Ready.
pub fn unready_status(pod: &Value) -> Value {
    let mut status = pod["status"].clone();
    for condition in status["conditions"].as_array_mut().into_iter().flatten() {
        if matches!(condition["type"].as_str(), Some("Ready" | "ContainersReady")) {
            condition["status"] = json!("False");
        }
    }
    status
}

/// What a real kubelet reports of a pod whose container keeps crashing.
pub fn crashing_status(pod: &Value) -> Value {
    let mut status = unready_status(pod);
    status["containerStatuses"] = json!([{
        "name": "main",
        "image": "app",
        "imageID": "",
        "ready": false,
        "started": false,
        "restartCount": 5,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    }]);
    status
}
