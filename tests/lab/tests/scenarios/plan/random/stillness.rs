//! Tells when nothing more is happening to a cluster's pods.

use std::time::{Duration, Instant};

use bailiff_lab::*;

/// Listing pods more often would take the processor from the drains that are being timed.
pub const LOOK_INTERVAL: Duration = millis(500);

/// Pods that have been still for this long will stay so.
const STUCK_AFTER: Duration = secs(4);
/// The same while a pod has no node. The scheduler backs off for up to 10 s before it tries one again.
const STUCK_WITH_PENDING_PODS_AFTER: Duration = secs(11);

pub struct Stillness {
    versions: Vec<Value>,
    since: Instant,
}

impl Stillness {
    pub fn new() -> Self {
        Self { versions: Vec::new(), since: Instant::now() }
    }

    /// For how long no pod has changed, and none has been on its way up or down.
    pub fn after_seeing(&mut self, pods: &[Object]) -> Duration {
        // The scheduler rewrites a pod that fits nowhere whenever another case adds or removes a node.
        let field = |pod: &Object| if pod.node().is_empty() { "uid" } else { "resourceVersion" };
        let versions: Vec<_> = pods.iter().map(|pod| pod["metadata"][field(pod)].clone()).collect();
        if versions != self.versions || pods.iter().any(is_in_motion) {
            *self = Self { versions, since: Instant::now() };
        }
        self.since.elapsed()
    }

    /// Whether they have been still for so long that nothing more will happen by itself.
    pub fn is_for_good(&mut self, pods: &[Object]) -> bool {
        let has_pending = pods.iter().any(|pod| pod.node().is_empty());
        self.after_seeing(pods) >= if has_pending { STUCK_WITH_PENDING_PODS_AFTER } else { STUCK_AFTER }
    }
}

fn is_in_motion(pod: &Object) -> bool {
    let is_unjudged = pod.condition("PodScheduled").is_none() && pod.node().is_empty();
    let is_starting = pod.phase() == "Pending" && !pod.node().is_empty();
    is_unjudged || is_starting || pod.is_terminating()
}
