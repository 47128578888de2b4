//! What lies behind a blocker: the pods that are not Ready, and why.

use std::sync::Arc;

use super::Model;
use super::filters::Misfit;
use crate::view::marks::{Displaced, Mark, Rolling};
use crate::view::{Item, Kind, Pod};
use crate::{Reason, Subject};

impl Model<'_> {
    /// Why the pod's budgets, or its workload, are short of healthy pods.
    pub fn causes(&self, stuck: &Subject) -> Vec<Reason> {
        let Some(pod) = self.pod(stuck) else { return Vec::new() };
        let mut others: Vec<_> =
            self.budgets_of(pod).iter().flat_map(|budget| self.store.pods_under(budget)).collect();
        if others.is_empty() {
            others = self
                .workload_of(pod)
                .map(|workload| self.pods_of_workload(workload, pod))
                .unwrap_or_default();
        }
        self.why_unready(others)
    }

    /// Why the node's DaemonSet and static pods are not all Ready.
    pub fn why_unhealthy(&self, node: &str) -> Vec<Reason> {
        self.why_unready(self.store.pods_on(node).into_iter().filter(|pod| pod.is_part_of_node()).collect())
    }

    /// Why the workloads that a roll has displaced from the node are short of Ready pods.
    pub fn why_unsettled(&self, node: &str) -> Vec<Reason> {
        let mark = self.stored_node(node).and_then(|node| Rolling::on(&node.meta));
        let mut pods = Vec::new();
        for Displaced { api_version, kind, namespace, name, uid, .. } in
            mark.iter().flat_map(|it| &it.displaced)
        {
            let workload = self.store.get(&Kind::new(api_version, kind), namespace, name);
            pods.extend(match workload.and_then(Item::pod_selector) {
                Some(selector) => self.store.select(namespace, selector),
                None => self.store.pods_of(uid),
            });
        }
        self.why_unready(pods)
    }

    fn why_unready(&self, mut pods: Vec<&Arc<Pod>>) -> Vec<Reason> {
        pods.retain(|pod| !pod.is_healthy() && pod.is_active());
        pods.sort_by_key(|pod| &pod.meta.name);
        pods.dedup_by_key(|pod| &pod.meta.uid);
        let explain = |pod: &Arc<Pod>| match pod.node_name {
            None => self.why_pending(pod),
            Some(_) if self.attaching.iter().any(|waiting| waiting.meta.uid == pod.meta.uid) => {
                let message =
                    format!("{} waits for a ReadWriteOnce volume that another node has", self.describe(pod));
                Reason::new("volume-attached", message).remedy("move the pods that share it together")
            }
            Some(_) => {
                Reason::new("not-ready", format!("{} is not Ready, and will not be", self.describe(pod)))
                    .remedy("see why with kubectl describe pod")
            }
        };
        pods.into_iter().map(explain).collect()
    }

    pub(super) fn why_pending(&self, pod: &Pod) -> Reason {
        let misfits = self.search(pod).misfits;
        let counts: Vec<_> = misfits.iter().map(|(misfit, nodes)| format!("{nodes} {misfit}")).collect();
        let message =
            format!("{} has nowhere to go; of the nodes: {}", self.describe(pod), counts.join(", "));
        // The furthest that any node got is the least that there is to change.
        let remedy = match misfits.keys().next_back() {
            Some(Misfit::AwayFromVolume) => "add a node that can reach its volume, or move its data",
            Some(Misfit::Lacks(_) | Misfit::PortTaken) => "add a node, or make room on one",
            Some(Misfit::Affinity | Misfit::AntiAffinity | Misfit::Spread) => {
                "add a node where it may go, or loosen the constraint"
            }
            _ => "add a node where it may go",
        };
        Reason::new("stays-pending", message).remedy(remedy)
    }

    pub(super) fn describe(&self, pod: &Pod) -> String {
        match self.newcomers.get(&pod.meta.uid) {
            Some(new) if new.replaces.is_some() => format!("the replacement of pod {}", new.pattern.meta),
            Some(new) => format!("the extra replica beside pod {}", new.pattern.meta),
            None => format!("pod {}", pod.meta),
        }
    }
}
