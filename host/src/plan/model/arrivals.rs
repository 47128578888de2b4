//! Places and starts the pods that manifests bring into a cluster. No drain is under way.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Model;
use super::filters::Filters;
use crate::plan::doubts::Lean;
use crate::view::Pod;
use crate::{Drain, Pick, Snapshot};

/// A Pending pod of a snapshot, which is marked as unschedulable unless it has a node.
pub struct Arrival {
    pub pod: Arc<Pod>,
    /// The node of the pod that it replaces. It goes there if it fits, so that no more changes than must.
    pub seat: Option<String>,
}

/// The pods as they are once all has come to rest.
pub fn run_arrivals(snapshot: &Snapshot, arrivals: &[Arrival], at: Timestamp) -> Vec<Arc<Pod>> {
    let job = Drain::new(Pick::Names(Vec::new()));
    let mut model = Model::new(snapshot, &job, at, Lean::Likely, 0);
    let mut unseated = Vec::new();
    for Arrival { pod, seat } in arrivals {
        match seat.as_deref().filter(|node| model.has_room_for(pod, node)) {
            _ if pod.node_name.is_some() => model.start(pod, Duration::ZERO),
            Some(node) => model.bind(pod, node, Duration::ZERO),
            None => unseated.push(pod),
        }
    }
    for pod in unseated {
        model.schedule(pod);
    }
    model.settle(&[]);
    let settled = arrivals.iter().filter_map(|arrival| model.store.current(&arrival.pod.meta));
    // Every model numbers its versions from the start.
    settled.map(|pod| Arc::new(Pod { version: String::new(), ..Pod::clone(pod) })).collect()
}

impl Model<'_> {
    fn has_room_for(&self, pod: &Pod, node: &str) -> bool {
        self.scheduler.site(node).is_some_and(|site| Filters::new(self, pod).check(site).is_ok())
    }
}
