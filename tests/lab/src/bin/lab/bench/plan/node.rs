//! Nodes, and the volumes that are attached to them.

use bailiff_lab::{Value, json};

use super::fleet::{App, DRAINED_POOL, Fleet, NODE_CORES, zone};
use super::object::{Identity, ago, hex, nodes_with};

pub const HOST_LABEL: &str = "kubernetes.io/hostname";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

const AGE_SECONDS: i64 = 60 * 86_400;
const IMAGES: usize = 25;
const DRIVER: &str = "disk.csi.example.com";

pub fn name(node: usize) -> String {
    format!("node-{node:04}.compute.internal")
}

pub fn address(node: usize) -> String {
    format!("10.0.{}.{}", node / 250, node % 250 + 1)
}

fn identity(api_version: &'static str, kind: &'static str, name: String) -> Identity<'static> {
    Identity { api_version, kind, namespace: None, name }
}

pub fn node(fleet: &Fleet, node: usize) -> Value {
    let pool = if node < fleet.drained_nodes { DRAINED_POOL } else { "general" };
    let labels = json!({
        HOST_LABEL: name(node),
        ZONE_LABEL: zone(node),
        "topology.kubernetes.io/region": "eu-west-1",
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "standard-32",
        "pool": pool,
    });
    let annotations = json!({
        "node.alpha.kubernetes.io/ttl": "300",
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
    });
    let fields = json!({
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": {"providerID": format!("example://{}/i-{}", zone(node), hex(node, 17))},
        "status": status(node),
    });
    identity("v1", "Node", name(node)).object(AGE_SECONDS, fields)
}

fn status(node: usize) -> Value {
    let room = json!({
        "cpu": NODE_CORES.to_string(),
        "memory": format!("{}Gi", NODE_CORES * 4),
        "ephemeral-storage": "209702892Ki",
        "pods": "110",
    });
    let conditions = [
        ("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
        ("Ready", "True", "KubeletReady", "kubelet is posting ready status"),
    ];
    let conditions = conditions.map(|(kind, status, reason, message)| {
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "lastHeartbeatTime": ago(20),
            "lastTransitionTime": ago(AGE_SECONDS),
        })
    });
    let system = json!({
        "machineID": hex(node, 32),
        "kernelVersion": "6.12.40",
        "osImage": "Debian GNU/Linux 13 (trixie)",
        "containerRuntimeVersion": "containerd://2.1.4",
        "kubeletVersion": "v1.34.1",
        "operatingSystem": "linux",
        "architecture": "amd64",
    });
    let images: Vec<_> = (node..node + IMAGES).map(image).collect();
    json!({
        "capacity": room,
        "allocatable": room,
        "conditions": conditions,
        "addresses": [
            {"type": "InternalIP", "address": address(node)},
            {"type": "Hostname", "address": name(node)},
        ],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
        "nodeInfo": system,
        "images": images,
    })
}

fn image(number: usize) -> Value {
    let repository = format!("registry.example.com/service-{number:05}");
    let names = [format!("{repository}@sha256:{}", hex(&repository, 64)), format!("{repository}:1.1.0")];
    json!({"names": names, "sizeBytes": 40_000_000 + number * 7919})
}

pub fn csi_node(node: usize) -> Value {
    let driver = json!({
        "name": DRIVER,
        "nodeID": format!("i-{}", hex(node, 17)),
        "topologyKeys": [ZONE_LABEL],
        "allocatable": {"count": 26},
    });
    let fields = json!({"spec": {"drivers": [driver]}});
    identity("storage.k8s.io/v1", "CSINode", name(node)).object(AGE_SECONDS, fields)
}

/// The storage of one replica of a StatefulSet.
pub struct Disk<'a> {
    pub app: &'a App,
    pub replica: usize,
}

impl Disk<'_> {
    pub fn claim_name(&self) -> String {
        format!("data-{}-{}", self.app.name, self.replica)
    }

    pub fn claim(&self) -> Value {
        let spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "100Gi"}},
            "storageClassName": "standard",
            "volumeMode": "Filesystem",
            "volumeName": self.volume_name(),
        });
        let annotations = json!({
            "pv.kubernetes.io/bind-completed": "yes",
            "pv.kubernetes.io/bound-by-controller": "yes",
            "volume.kubernetes.io/storage-provisioner": DRIVER,
        });
        let fields = json!({
            "metadata": {"annotations": annotations, "finalizers": ["kubernetes.io/pvc-protection"]},
            "spec": spec,
            "status": {"phase": "Bound", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "100Gi"}},
        });
        self.claim_identity().object(self.app.age_seconds, fields)
    }

    pub fn volume(&self) -> Value {
        let claim = self.claim_identity();
        let home = nodes_with("matchExpressions", ZONE_LABEL, zone(self.app.homes[self.replica]));
        let handle = format!("vol-{}", hex(claim.name.as_str(), 17));
        let spec = json!({
            "claimRef": {"namespace": claim.namespace, "name": claim.name, "uid": claim.uid()},
            "csi": {"driver": DRIVER, "fsType": "ext4", "volumeHandle": handle},
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "100Gi"},
            "nodeAffinity": {"required": home},
            "persistentVolumeReclaimPolicy": "Delete",
            "storageClassName": "standard",
            "volumeMode": "Filesystem",
        });
        let fields = json!({
            "metadata": {"finalizers": ["kubernetes.io/pv-protection"]},
            "spec": spec,
            "status": {"phase": "Bound"},
        });
        identity("v1", "PersistentVolume", self.volume_name()).object(self.app.age_seconds, fields)
    }

    pub fn attachment(&self) -> Value {
        let (volume, node) = (self.volume_name(), name(self.app.homes[self.replica]));
        let fields = json!({
            "spec": {"attacher": DRIVER, "nodeName": node, "source": {"persistentVolumeName": volume}},
            "status": {"attached": true},
        });
        identity("storage.k8s.io/v1", "VolumeAttachment", format!("csi-{}", hex(&volume, 64)))
            .object(self.app.age_seconds, fields)
    }

    fn claim_identity(&self) -> Identity<'_> {
        self.app.identity("v1", "PersistentVolumeClaim", self.claim_name())
    }

    fn volume_name(&self) -> String {
        format!("pvc-{}", self.claim_identity().uid())
    }
}
