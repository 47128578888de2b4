//! Whether a node is fit to take pods again.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Visit;
use crate::engine::Tick;
use crate::engine::tasks::Errand;
use crate::view::{Items, Node};

const RETRY_PAUSE: Duration = Duration::from_secs(2);

/// Between two checks that succeed, during a soak.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// What Kubernetes shows to be wrong with the node. `pods` are its pods.
pub fn ailment(node: &Node, pods: &Items) -> Option<String> {
    if !node.ready {
        return Some("it is not Ready".to_owned());
    }
    let unready = pods.pods().find(|pod| pod.is_part_of_node() && !pod.is_healthy())?;
    let kind = if unready.is_daemon() { "DaemonSet" } else { "static" };
    Some(format!("its {kind} pod {} is not Ready", unready.meta))
}

/// Runs the user's own health check again and again.
#[derive(Default)]
pub struct Checks {
    /// When the latest began.
    began: Timestamp,
    due: Timestamp,
    /// How the last one ended: when it began if it succeeded.
    last: Option<Result<Timestamp, String>>,
}

impl Checks {
    /// Returns why the check does not pass. One is begun at `closing` at the latest.
    pub fn poll(
        &mut self,
        tick: &mut Tick<'_>,
        visit: &mut Visit,
        node: &Arc<Node>,
        closing: Option<Timestamp>,
    ) -> Option<String> {
        if !visit.abilities.has_check {
            return None;
        }
        if let Some(task) = visit.check {
            let has_hung =
                || tick.reached(visit.deadline(self.began)).then(|| Err("it did not end".to_owned()));
            if let Some(result) = tick.tasks.result(task).cloned().or_else(has_hung) {
                self.due = tick.now + if result.is_ok() { CHECK_INTERVAL } else { RETRY_PAUSE };
                self.last = Some(result.map(|()| self.began));
                visit.check.take().into_iter().for_each(|task| tick.tasks.stop(task));
            }
        }
        let is_closing = closing.is_some_and(|closing| self.began < closing && tick.reached(closing));
        if visit.check.is_none() && (is_closing || tick.reached(self.due)) {
            (self.began, visit.check) =
                (tick.now, Some(tick.tasks.start(Errand::Check, node, &visit.mark.name)));
        }
        match &self.last {
            None => Some("its health check has not ended".to_owned()),
            Some(result) => result.as_ref().err().map(|why| format!("its health check fails: {why}")),
        }
    }

    pub fn has_passed_since(&self, time: Timestamp) -> bool {
        matches!(self.last, Some(Ok(began)) if began >= time)
    }

    /// What was checked before the node ailed says nothing of it afterwards.
    pub fn reset(&mut self, tick: &mut Tick<'_>, visit: &mut Visit) {
        visit.check.take().into_iter().for_each(|task| tick.tasks.stop(task));
        *self = Self::default();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::testing::{Bench, node, pods};
    use crate::view::{Item, Kind};

    #[test]
    fn a_static_pod_must_be_ready_unless_it_has_done_its_job() {
        let annotations = json!({"kubernetes.io/config.mirror": "static"});
        let metadata = json!({"namespace": "kube-system", "name": "etcd", "annotations": annotations});
        for (phase, ready, expected) in [
            ("Running", "True", None),
            ("Running", "False", Some("its static pod kube-system/etcd is not Ready")),
            ("Succeeded", "False", None),
        ] {
            let status = json!({"phase": phase, "conditions": [{"type": "Ready", "status": ready}]});
            let etcd = json!({"metadata": metadata, "spec": {}, "status": status});
            let mut bench = Bench::default();
            bench.list(&pods(), 0, [Item::from_json(&Kind::POD, &etcd).unwrap()]);

            let listed = bench.at(0).require(&pods()).unwrap().unwrap();

            assert_eq!(ailment(&node("a"), listed).as_deref(), expected);
        }
    }
}
