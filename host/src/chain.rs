//! The chain behind a wait: a pod waits for its budget or its workload, which waits for another pod, which has
//! some trouble. That last is the root. A live drain finds it in its view, and `why` in the model.

use std::sync::Arc;

use crate::view::{Kind, Pod, Trouble};
use crate::{Reason, Subject};

/// The reason of a pod that is itself not Ready. Its own remedy names both ways out.
const HOLDS_UNREADY: &str = "budget-holds-unready-pod";

/// The controllers that replace a pod as soon as it begins to stop. Others wait until it is gone.
pub const REPLACING_AT_ONCE: [Kind; 2] = [Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER];

/// Whether a pod with this reason waits for no more than some pods to be Ready.
pub fn awaits_pods(reason: &Reason) -> bool {
    matches!(reason.code.as_str(), "budget-exhausted" | "awaiting-replica" | HOLDS_UNREADY)
}

/// Of the pods of a budget or a workload, the one that is furthest from being Ready. Of equals, the oldest.
pub fn awaited<'a>(pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Option<&'a Arc<Pod>> {
    let lacking =
        pods.into_iter().filter(|pod| !pod.is_healthy() && (pod.is_active() || delays_replacement(pod)));
    lacking.min_by_key(|&pod| {
        (
            pod.is_terminating(),
            pod.node_name.is_some(),
            pod.trouble.is_none(),
            pod.meta.created,
            &pod.meta.name,
        )
    })
}

fn delays_replacement(pod: &Pod) -> bool {
    let controller = pod.meta.controller.as_ref();
    let is_replaced = controller.is_some_and(|it| REPLACING_AT_ONCE.iter().any(|kind| it.kind == kind.name));
    pod.is_terminating() && !is_replaced
}

/// The end of a chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Root {
    /// None for a pod that does not exist.
    pub pod: Option<Subject>,
    /// `pod shop/web-7`.
    pub name: String,
    pub code: &'static str,
    /// `fits no node`.
    pub trouble: String,
    pub remedy: Option<String>,
}

impl Root {
    /// From what the pod itself reports.
    pub fn of(pod: &Pod) -> Self {
        let look = format!("see why with kubectl describe pod {} -n {}", pod.meta.name, pod.meta.namespace);
        let (code, trouble, remedy) = match (&pod.node_name, pod.trouble.as_deref()) {
            _ if pod.is_terminating() && !pod.meta.finalizers.is_empty() => {
                let trouble =
                    format!("is being deleted, and has finalizers: {}", pod.meta.finalizers.join(", "));
                ("finalizers", trouble, Some("if this lasts, fix the controller that owns them".to_owned()))
            }
            (Some(node), _) if pod.is_terminating() => {
                ("terminating", format!("is stopping on {node}"), None)
            }
            (None, Some(Trouble::Unschedulable(why))) => {
                let remedy = "add a node where it may go, or make room on one".to_owned();
                ("stays-pending", format!("fits no node: {why}"), Some(remedy))
            }
            (None, _) => ("unscheduled", "has no node yet".to_owned(), None),
            (Some(node), Some(Trouble::CannotStart(why))) => {
                ("cannot-start", format!("cannot start on {node}: {why}"), Some(look))
            }
            (Some(node), _) => ("not-ready", format!("is not Ready on {node}"), None),
        };
        Self { pod: Some(Subject::of_pod(pod)), name: format!("pod {}", pod.meta), code, trouble, remedy }
    }

    /// For a wait that no pod explains.
    pub fn missing() -> Self {
        Self {
            pod: None,
            name: "another pod".to_owned(),
            code: "not-created",
            trouble: "nothing will create".to_owned(),
            remedy: Some("see whether its workload has too few replicas, or fails to create pods".to_owned()),
        }
    }

    /// `waits for pod shop/web-7, which fits no node`.
    pub fn clause(&self) -> String {
        format!("waits for {}, which {}", self.name, self.trouble)
    }

    /// What lies behind a wait is the better thing to fix.
    pub fn remedy_for(&self, wait: &Reason) -> Option<String> {
        let own = self.remedy.as_ref().filter(|_| wait.code != HOLDS_UNREADY);
        own.or(wait.remedy.as_ref()).cloned()
    }

    /// The reason for a wait, followed to here.
    pub fn extend(&self, wait: Reason) -> Reason {
        let (message, remedy) = (format!("{}; it {}", wait.message, self.clause()), self.remedy_for(&wait));
        Reason { message, remedy, ..wait }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::view::Item;

    fn pod(name: &str, node: &str, status: Value) -> Arc<Pod> {
        let metadata = json!({"namespace": "shop", "name": name});
        let json = json!({"metadata": metadata, "spec": {"nodeName": node}, "status": status});
        Item::from_json(&Kind::POD, &json).unwrap().pod().unwrap().clone()
    }

    fn pending() -> Arc<Pod> {
        let message = "0/2 nodes are available: 2 Insufficient cpu. preemption: 0/2 nodes are available.";
        let refusal =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        pod("d", "", json!({"conditions": [refusal]}))
    }

    #[test]
    fn the_root_is_the_pod_that_is_furthest_from_ready() {
        let waiting =
            |reason: &str| json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]});
        let mut pods = vec![
            pod("done", "n", json!({"phase": "Succeeded"})),
            pod("a", "n", json!({"conditions": [{"type": "Ready", "status": "True"}]})),
            pod("b", "n", waiting("ContainerCreating")),
            pod("c", "n", waiting("ImagePullBackOff")),
            pending(),
        ];
        for clause in [
            "waits for pod shop/d, which fits no node: 0/2 nodes are available: 2 Insufficient cpu",
            "waits for pod shop/c, which cannot start on n: ImagePullBackOff",
            "waits for pod shop/b, which is not Ready on n",
        ] {
            assert_eq!(Root::of(awaited(&pods).unwrap()).clause(), clause);
            pods.pop();
        }
        assert_eq!(awaited(&pods), None);
    }

    #[test]
    fn a_wait_keeps_its_code_and_takes_the_remedy_of_its_root() {
        let wait = Reason::new("budget-exhausted", "budget shop/web is full").remedy("add --handover");
        let extended = Root::of(&pending()).extend(wait);
        assert_eq!(extended.code, "budget-exhausted");
        assert!(extended.message.starts_with("budget shop/web is full; it waits for pod shop/d,"));
        assert_eq!(extended.remedy.as_deref(), Some("add a node where it may go, or make room on one"));
    }
}
