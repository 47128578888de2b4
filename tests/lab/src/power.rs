//! The machines behind played nodes, which go down, come back and are taken away.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::kubelet::{IGNORED, RESTARTING, ended_status, waiting_status};
use crate::lab::Lab;
use crate::manifest::{node, node_conditions};

/// The exit code that a runtime reports for a container that a reboot has ended.
const LOST: i32 = 255;
/// The reason of a waiting container that the played kubelet leaves as it is.
const CRASHING: &str = "CrashLoopBackOff";
/// What a node takes over from the one that it replaces.
const INHERITED_LABELS: [&str; 2] = ["pool", "topology.kubernetes.io/zone"];

impl Lab {
    /// Plays a reboot, and returns once the node is back: [`Lab::power_off`], and after `down`,
    /// [`Lab::power_on`].
    pub async fn reboot(&self, node: &str, down: Duration) {
        self.power().reboot(node, down).await;
    }

    /// Makes a node and its pods not Ready. A pod that may not restart fails.
    pub async fn power_off(&self, node: &str) {
        self.power().off(node).await;
    }

    /// Makes a node Ready with a new boot ID. Its pods then start again, each after its start delay.
    pub async fn power_on(&self, node: &str) {
        self.power().on(node).await;
    }

    /// Starts a node's pods again, such as those that crash after
    /// [`Aftermath::ReturnsSick`](crate::Aftermath::ReturnsSick).
    pub async fn restart_pods(&self, node: &str) {
        self.power().end_containers(node, RESTARTING).await;
    }

    /// Deletes a node and its pods, as happens when its machine is destroyed.
    pub async fn remove_node(&self, node: &str) {
        self.power().remove(node).await;
    }

    pub(crate) fn power(&self) -> Power {
        Power(self.admin.clone())
    }
}

/// Its patches are strategic, which keeps others' conditions.
pub(crate) struct Power(Client);

impl Power {
    pub async fn reboot(&self, node: &str, down: Duration) {
        self.off(node).await;
        sleep(down).await;
        self.on(node).await;
    }

    pub async fn reboot_into_sickness(&self, node: &str, down: Duration) {
        self.off(node).await;
        self.end_containers(node, CRASHING).await;
        sleep(down).await;
        self.on(node).await;
    }

    /// The new node is called `NODE-new`.
    pub async fn replace(&self, name: &str, after: Duration) {
        let old = self.nodes().get(name).await.expect("cannot read a node that is to be replaced");
        self.remove(name).await;
        sleep(after).await;
        let labels = old.labels().iter().filter(|(key, _)| INHERITED_LABELS.contains(&key.as_str()));
        let new = labels.fold(node(&format!("{name}-new")), |new, (key, value)| new.label(key, value));
        let new = serde_json::from_value(new.into()).expect("the manifest is a node's");
        self.nodes().create(&PostParams::default(), &new).await.expect("cannot create a node");
    }

    pub async fn off(&self, node: &str) {
        // The node goes first, or its kubelet would start the pods again at once.
        self.report(node, json!({"conditions": node_conditions(false)})).await;
        self.end_containers(node, RESTARTING).await;
    }

    /// The lab runs no controller that collects a deleted node's pods.
    pub async fn remove(&self, node: &str) {
        let at_once = DeleteParams::default().grace_period(0);
        unless_gone(self.nodes().delete(node, &at_once).await);
        for pod in self.pods_on(node).await {
            unless_gone(self.pods_beside(&pod).delete(&pod.name_any(), &at_once).await);
        }
    }

    async fn on(&self, node: &str) {
        let boot_id = format!("boot-{:016x}", fastrand::u64(..));
        self.report(node, json!({"conditions": node_conditions(true), "nodeInfo": {"bootID": boot_id}}))
            .await;
    }

    /// Those that may restart then wait, for `reason`.
    async fn end_containers(&self, node: &str, reason: &str) {
        let mut pods = self.pods_on(node).await;
        pods.retain(is_running);
        for pod in &pods {
            let policy = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
            let status =
                if policy == Some("Never") { ended_status(pod, LOST) } else { waiting_status(pod, reason) };
            let (name, patch) = (pod.name_any(), Patch::Strategic(json!({"status": status})));
            unless_gone(self.pods_beside(pod).patch_status(&name, &PatchParams::default(), &patch).await);
        }
    }

    async fn report(&self, node: &str, status: Value) {
        let patch = Patch::Strategic(json!({"status": status}));
        let reply = self.nodes().patch_status(node, &PatchParams::default(), &patch).await;
        reply.unwrap_or_else(|error| panic!("cannot write the status of {node}: {error}"));
    }

    async fn pods_on(&self, node: &str) -> Vec<Pod> {
        let played =
            ListParams::default().fields(&format!("spec.nodeName={node}")).labels(&format!("!{IGNORED}"));
        Api::<Pod>::all(self.0.clone()).list(&played).await.expect("cannot list pods").items
    }

    fn nodes(&self) -> Api<Node> {
        Api::all(self.0.clone())
    }

    fn pods_beside(&self, pod: &Pod) -> Api<Pod> {
        Api::namespaced(self.0.clone(), &pod.namespace().unwrap_or_default())
    }
}

fn is_running(pod: &Pod) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Running")
}

/// Shrugs at an object that has gone meanwhile, and at a pod that has ended for good.
#[track_caller]
fn unless_gone<T>(reply: kube::Result<T>) {
    match reply {
        Ok(_) => {}
        Err(kube::Error::Api(status)) if status.code == 404 || status.message.contains("non-terminated") => {}
        Err(error) => panic!("the API server refused a played machine: {error}"),
    }
}
