//! What users, operators and machines can do to the cluster in the middle of a job. No plan counts on any of it.

use std::sync::Arc;
use std::time::Duration;

use super::budgets::Unseen;
use super::{Happening, Model, set};
use crate::view::{Budget, Item, Node, Pod, Store};

impl Model<'_> {
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Gives the object a new version, as a write to a field that Bailiff does not read would.
    pub fn touch(&mut self, item: Item) {
        self.put(item);
    }

    /// Stores a node of the snapshot, or a namesake of one.
    pub fn apply_node(&mut self, node: Node) {
        self.put_node(node);
    }

    /// A value of None takes the key off.
    pub fn annotate_node(
        &mut self,
        node: &Node,
        annotations: impl IntoIterator<Item = (&'static str, Option<String>)>,
    ) {
        let mut node = node.clone();
        for (key, value) in annotations {
            set(&mut node.record.meta.annotations, key, value);
        }
        self.put_node(node);
    }

    /// Its pods stay until someone deletes them, unless it is down: those would wait for its boot for ever.
    pub fn delete_node(&mut self, node: &Arc<Node>) {
        let mut closed = Node::clone(node);
        closed.record.ready = false;
        self.scheduler.update_node(&Arc::new(closed));
        self.changes.push((self.store.remove(&Item::Node(node.clone())), None));
        let stranded = self.store.pods_on(&node.meta.name).into_iter().filter(|_| !node.ready);
        for pod in stranded.cloned().collect::<Vec<_>>() {
            self.terminate(&pod, Some(0));
        }
    }

    pub fn create_budget(&mut self, budget: &Arc<Budget>) {
        self.budgets.insert(budget.meta.uid.clone(), Unseen::default());
        self.put(Item::Budget(budget.clone()));
        self.after(self.lags.budgets, Happening::Count(budget.target()));
    }

    pub fn delete_budget(&mut self, budget: &Item) {
        self.changes.push((self.store.remove(budget), None));
    }

    pub fn set_replicas(&mut self, workload: Item, replicas: u32) {
        let change = i64::from(replicas) - i64::from(workload.replicas().unwrap_or(0));
        if change != 0 {
            self.resize(workload, change);
        }
    }

    /// A plain delete, which asks no budget.
    pub fn delete_pod(&mut self, pod: &Pod) {
        if let Some(pod) = self.store.current(&pod.meta).cloned() {
            self.terminate(&pod, None);
        }
    }

    /// Makes a pod that is gone again, under its name.
    pub fn recreate_pod(&mut self, pod: &Arc<Pod>) {
        let namesake = self.make(pod, pod.meta.name.clone(), true);
        self.schedule(&namesake);
    }

    /// The pod is not Ready for this long.
    pub fn fail_probes(&mut self, pod: &Pod, outage: Duration) {
        let mut pod = pod.clone();
        pod.record.ready_since = None;
        let pod = self.put_pod(pod);
        self.after(outage, Happening::Ready(pod));
    }

    /// The node's DaemonSet pods are not Ready for this long, even if they were about to be.
    pub fn fail_daemons(&mut self, node: &str, outage: Duration) {
        let daemons = self.store.pods_on(node).into_iter().filter(|pod| pod.is_daemon() && pod.is_active());
        for daemon in daemons.cloned().collect::<Vec<_>>() {
            self.agenda.retain(
                |_, ahead| !matches!(ahead, Happening::Ready(pod) if pod.meta.uid == daemon.meta.uid),
            );
            self.fail_probes(&daemon, outage);
        }
    }

    /// Without its labels, the pod is disowned by its ReplicaSet and replaced.
    pub fn strip_labels(&mut self, pod: &Arc<Pod>) {
        let mut stripped = Pod::clone(pod);
        stripped.record.meta.labels.clear();
        stripped.record.meta.controller = None;
        self.put_pod(stripped);
        self.recount_budgets_of(pod);
        self.replace(pod, None, Duration::ZERO);
    }
}
