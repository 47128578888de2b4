//! Machines reboot and are replaced, and run the pods of a roll's actions. Whoever drives the model says when.

use std::sync::Arc;
use std::time::Duration;

use super::server::{Served, accepted};
use super::site::Site;
use super::{Happening, Model, set};
use crate::Reason;
use crate::engine::write::{NewPod, Outcome};
use crate::view::marks::{ACTION_LABEL, EXCLUDE_FROM_LOAD_BALANCERS, MANAGER, Mark, Rolling};
use crate::view::{Deployment, Item, Kind, Node, Pod, Target};
use crate::wit::{self, Meta};

/// A node that has been deleted, for which a like one is to join.
pub struct Retired {
    site: Site,
    daemons: Vec<Arc<Pod>>,
}

pub(super) fn is_action(pod: &Pod) -> bool {
    pod.meta.label(ACTION_LABEL).is_some()
}

/// The node without what Bailiff and Kubernetes' own controllers have put on it.
fn pristine(node: &Node) -> Node {
    let shields = Rolling::on(&node.meta).map(|mark| mark.shields).unwrap_or_default();
    let stays = |(key, value): &(String, String)| {
        let is_held_out = key == EXCLUDE_FROM_LOAD_BALANCERS && value == MANAGER;
        !(key.starts_with("bailiff/") || shields.contains(key) || is_held_out)
    };
    let is_passing = |key: &str| key.starts_with("bailiff/") || key.starts_with("node.kubernetes.io/");
    let mut node =
        Node { cordon_managers: Vec::new(), drain_status: None, drain_status_at: None, ..node.clone() };
    node.record.meta.labels.retain(stays);
    node.record.meta.annotations.retain(stays);
    node.record.taints.retain(|taint| !is_passing(&taint.key));
    node.taints_added.retain(|(key, _), _| !is_passing(key));
    node.record.unschedulable = false;
    node
}

impl Model<'_> {
    /// The node and its pods are not Ready. After `down` it has a new boot ID, and they start again.
    pub fn reboot(&mut self, node: &str, down: Duration) {
        let Some(stored) = self.stored_node(node).cloned() else { return };
        let mut halted = Node::clone(&stored);
        halted.record.ready = false;
        self.put_node(halted);
        for pod in self.residents(node) {
            if is_action(&pod) {
                self.end_pod(&pod, false);
            } else if pod.is_ready() {
                let record = wit::Pod { ready_since: None, running_containers: 0, ..pod.record.clone() };
                self.put_pod(Pod { record, ..Pod::clone(&pod) });
            }
        }
        self.after(down, Happening::Boot(stored.target()));
    }

    pub(super) fn boot(&mut self, target: &Target) {
        let Ok(Item::Node(node)) = self.stored(target) else { return };
        // Of two reboots that overlap, the one that ends first has brought it back.
        if node.ready {
            return;
        }
        let pods = self.residents(&target.name);
        let mut node = Arc::unwrap_or_clone(node);
        node.record.ready = true;
        node.boot_id = format!("planned-boot-{}", self.count());
        self.put_node(node);
        for pod in &pods {
            self.restart(pod);
        }
    }

    /// The node and its pods are deleted. After `after` a like node joins, and gets its DaemonSet pods.
    pub fn replace_node(&mut self, node: &str, after: Duration) {
        let Some(stored) = self.stored_node(node).cloned() else { return };
        let Some(site) = self.scheduler.remove_node(node) else { return };
        self.last_change = self.now;
        self.changes.push((self.store.remove(&Item::Node(stored)), None));
        let daemons = self.daemons_on(node);
        for pod in self.residents(node) {
            if !(pod.is_daemon() || pod.is_terminating() || pod.is_mirror()) {
                self.on_terminating(&pod);
            }
            self.remove(&pod);
        }
        self.after(after, Happening::Join(Box::new(Retired { site, daemons })));
    }

    /// A node like this one joins beside it.
    pub(super) fn add_node_like(&mut self, node: &str) {
        let Some(site) = self.scheduler.site(node).cloned() else { return };
        self.join(Retired { site, daemons: self.daemons_on(node) });
    }

    /// One pod of each DaemonSet.
    fn daemons_on(&self, node: &str) -> Vec<Arc<Pod>> {
        let mut daemons = self.residents(node);
        daemons.retain(|pod| pod.is_daemon());
        daemons.sort_by(|a, b| a.meta.controller_uid().cmp(&b.meta.controller_uid()));
        daemons.dedup_by(|a, b| a.meta.controller == b.meta.controller);
        daemons
    }

    /// The new node is not Ready at first, so that its DaemonSet pods get their room before any others.
    pub(super) fn join(&mut self, Retired { site, daemons }: Retired) {
        let mut name = format!("{}-new", site.node.meta.name);
        while self.node(&name).is_some() || self.predecessors.contains_key(&name) {
            name.push_str("-new");
        }
        let mut node = pristine(&site.node);
        node.record.ready = false;
        node.provider_id.clear();
        node.addresses.clear();
        let uid = format!("planned-node-{}", self.count());
        let created = self.now.as_millisecond();
        node.record.meta = Meta { name: name.clone(), uid, created, termination: None, ..node.record.meta };
        if node.meta.label(Deployment::HOST_LABEL).is_some() {
            set(&mut node.record.meta.labels, Deployment::HOST_LABEL, Some(name.clone()));
        }
        let target = node.target();
        self.predecessors.insert(name.clone(), site.node.meta.name.clone());
        self.scheduler.add_node(Site::new(Arc::new(node.clone()), site.allocatable, site.volume_limit));
        self.put_node(node);
        for daemon in daemons {
            let mut pattern = Arc::unwrap_or_clone(daemon);
            pattern.record.node_name = Some(name.clone());
            self.replace(&Arc::new(pattern), None, Duration::ZERO);
        }
        self.after(Duration::ZERO, Happening::Boot(target));
    }

    /// For a node that the model has made: the one whose place it has taken.
    pub fn predecessor(&self, node: &str) -> Option<&str> {
        self.predecessors.get(node).map(String::as_str)
    }

    /// The pod runs until [`Self::end_pod`], a reboot or a delete.
    pub(super) fn run_pod(&mut self, NewPod { node, manifest }: &NewPod) -> Served {
        self.stored(node)?;
        let invalid = |why: String| Outcome::Failed(Reason::new("invalid", why));
        let item = Item::from_json(&Kind::POD, manifest).map_err(|error| invalid(error.to_string()))?;
        let Item::Pod(pod) = item.with_json(manifest) else { return Err(invalid("it is no pod".to_owned())) };
        if self.store.get(&Kind::POD, &pod.meta.namespace, &pod.meta.name).is_some() {
            return Err(Outcome::Stale(format!("pod {} already exists", pod.meta)));
        }
        let mut pod = Arc::unwrap_or_clone(pod);
        pod.record.meta.uid = format!("planned-action-{}", self.count());
        pod.record.meta.created = self.now.as_millisecond();
        self.put_running(pod);
        accepted(0)
    }

    /// The pod of the node's action, while it runs.
    pub fn action_on(&self, node: &str) -> Option<Arc<Pod>> {
        self.store.pods_on(node).into_iter().find(|pod| is_action(pod) && pod.is_active()).cloned()
    }

    fn residents(&self, node: &str) -> Vec<Arc<Pod>> {
        self.store.pods_on(node).into_iter().cloned().collect()
    }
}
