//! An autoscaler of one pool of nodes.

use std::time::Duration;

use http::Method;
use tokio::time::sleep;

use super::StandIn;
use super::scope::Scope;
use crate::api::Kind;
use crate::lab::Lab;
use crate::manifest::node;
use crate::object::Object;
use crate::wait::millis;

const SCAN_INTERVAL: Duration = millis(500);

impl Lab {
    /// Scales a pool for the pods of a namespace.
    ///
    /// It adds `POOL-added-1` and so on when a pod has nowhere to go. It deletes a node that is empty and
    /// also cordoned, so that nothing happens before a drain.
    pub fn autoscaler(&self, namespace: &str, pool: &str) -> StandIn {
        let (scope, pool) = (Scope::new(self, namespace), pool.to_owned());
        StandIn::spawn(None, async move {
            let path = format!("/api/v1/nodes?labelSelector=pool={pool}");
            let mut added = 0_u32;
            loop {
                let nodes = scope.request(Method::GET, &path, None).await;
                let nodes = nodes.expect("nodes can always be listed").into_items();
                let pods = scope.pods().await;
                if nodes.iter().all(Object::is_cordoned) && pods.iter().any(is_unschedulable) {
                    added += 1;
                    scope.create(node(&format!("{pool}-added-{added}")).label("pool", &pool).into()).await;
                }
                for node in nodes {
                    if node.is_cordoned() && !pods.iter().any(|pod| keeps(pod, &node)) {
                        scope.delete(Kind::NODE, &node).await;
                    }
                }
                sleep(SCAN_INTERVAL).await;
            }
        })
    }
}

fn is_unschedulable(pod: &Object) -> bool {
    pod.condition("PodScheduled").is_some_and(|condition| condition["reason"] == "Unschedulable")
}

/// As for cluster-autoscaler, a node with only DaemonSet and mirror pods is empty.
fn keeps(pod: &Object, node: &Object) -> bool {
    let owner = &pod["metadata"]["ownerReferences"][0];
    let is_daemon = owner["apiVersion"] == "apps/v1" && owner["kind"] == "DaemonSet";
    pod.node() == node.name() && !is_daemon && pod.annotation("kubernetes.io/config.mirror").is_none()
}
