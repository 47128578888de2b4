//! Whether a drain's pods have anywhere to go once all its nodes are cordoned. Only the scheduler has a say in this:
//! no policy or budget does, and no time passes.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::Model;
use super::filters::{Misfit, check_node};
use crate::plan::doubts::Lean;
use crate::view::demands::Demands;
use crate::view::{Node, Pod, Selector};
use crate::{Drain, Reason, Snapshot};

/// What to do about pods that a drain of several nodes leaves Pending.
pub const ROLL_INSTEAD: &str =
    "use bailiff roll, which cordons only a few nodes at a time and puts each back";

/// The pods that fit on none of a snapshot's nodes, which may be only some of the cluster's.
pub struct Unplaced {
    count: usize,
    /// One pod of each controller.
    samples: Vec<(Arc<Pod>, Arc<Demands>)>,
}

impl Unplaced {
    pub fn after(job: &Drain, snapshot: &Snapshot) -> Self {
        let mut model = Model::new(snapshot, job, Timestamp::UNIX_EPOCH, Lean::Likely, 0);
        model.move_all_pods();
        let mut unplaced = Self { count: 0, samples: Vec::new() };
        let mut controllers = HashSet::new();
        for pod in model.stranded() {
            let demands = &model.details(pod).demands;
            // The pods that it must be near may be on a node that the snapshot lacks.
            if demands.scheduler.is_some()
                || (!demands.affinity.is_empty() && model.search(pod).misfits.contains_key(&Misfit::Affinity))
            {
                continue;
            }
            unplaced.count += 1;
            if let Some(newcomer) = model.newcomers.get(&pod.meta.uid)
                && controllers.insert(pod.meta.controller_uid())
            {
                unplaced.samples.push((newcomer.pattern.clone(), demands.clone()));
            }
        }
        unplaced
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// Whether any of them could go on the node, if its pods left room.
    pub fn may_use(&self, node: &Node) -> bool {
        self.samples.iter().any(|(pod, demands)| check_node(pod, demands, node).is_ok())
    }

    pub fn warning(&self) -> Option<Reason> {
        let (first, _) = self.samples.first()?;
        let pods = match self.count - 1 {
            0 => format!("pod {}", first.meta),
            more => format!("pod {} and {more} more", first.meta),
        };
        let message = format!("the drain cordons all its nodes first, which leaves nowhere to go for {pods}");
        Some(Reason::new("no-room", message).remedy(format!("add nodes, or {ROLL_INSTEAD}")))
    }
}

impl Model<'_> {
    fn move_all_pods(&mut self) {
        let selector: Option<Selector> = self.job.pod_selector.as_ref().and_then(|text| text.parse().ok());
        let is_moved = |pod: &&Arc<Pod>| {
            pod.is_active()
                && pod.meta.controller.is_some()
                && !(pod.is_daemon() || pod.is_mirror() || pod.ignores_cordon)
                && selector.iter().all(|selector| selector.matches(&pod.meta))
        };
        let mut pods = Vec::new();
        for node in self.selected_nodes() {
            pods.extend(self.store.pods_on(&node.meta.name).into_iter().filter(is_moved).cloned());
            let mut node = Arc::unwrap_or_clone(node);
            node.record.unschedulable = true;
            self.put_node(node);
        }
        for pod in &pods {
            self.take_pod_out(pod);
            self.vacate(pod);
        }
        // Those with the least choice go first, so that no pod which could go elsewhere takes their room.
        pods.sort_by_cached_key(|pod| {
            let demands = &self.details(pod).demands;
            self.scheduler.sites().iter().filter(|site| check_node(pod, demands, &site.node).is_ok()).count()
        });
        for pod in &pods {
            let replacement = self.make(pod, pod.meta.name.clone(), true);
            self.schedule(&replacement);
        }
    }
}
