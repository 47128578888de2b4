//! The played kubelet of every node that has no real one: it watches pods and nodes, and keeps one step
//! under way for each pod that needs one.

mod status;
mod step;

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};

pub use self::status::{RESTARTING, ended_status, waiting_status};
use self::step::{Step, Writer};
use crate::task::Task;

/// An annotation, in milliseconds.
pub const START_DELAY: &str = "lab.bailiff.test/start-delay";
/// An annotation, in milliseconds.
pub const STOP_DELAY: &str = "lab.bailiff.test/stop-delay";
/// An annotation, in milliseconds. A pod without it runs until it is stopped.
pub const RUN_TIME: &str = "lab.bailiff.test/run-time";
/// An annotation: the code that containers exit with after their [`RUN_TIME`].
pub const EXIT_CODE: &str = "lab.bailiff.test/exit-code";
/// An annotation, with any value.
pub const NEVER_READY: &str = "lab.bailiff.test/never-ready";
/// An annotation, with any value.
pub const NEVER_STOPS: &str = "lab.bailiff.test/never-stops";
/// A label of pods and nodes rather than an annotation, so that the API server does not even send them.
pub const IGNORED: &str = "lab.bailiff.test/ignored";

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// How long pods take when they do not say.
#[derive(Clone, Copy)]
pub struct Delays {
    pub start: Duration,
    pub stop: Duration,
}

/// Plays the kubelet until cancelled.
pub async fn run(client: Client, delays: Delays) {
    let played = watcher::Config::default().labels(&format!("!{IGNORED}"));
    let bound_pods = played.clone().fields("spec.nodeName!=");
    let mut pods = pin!(watcher::watcher(Api::<Pod>::all(client.clone()), bound_pods));
    let mut nodes = pin!(watcher::watcher(Api::<Node>::all(client.clone()), played));
    let mut kubelet = Kubelet {
        writer: Arc::new(Writer::new(client)),
        delays,
        ready_nodes: HashSet::new(),
        pods: HashMap::new(),
        listed_nodes: HashSet::new(),
        listed_pods: HashSet::new(),
    };
    loop {
        let outcome = tokio::select! {
            Some(event) = nodes.next() => event.map(|event| kubelet.on_node_event(event)),
            Some(event) = pods.next() => event.map(|event| kubelet.on_pod_event(event)),
        };
        // A watcher recovers when polled again, so this is all that an API server's restart needs.
        if outcome.is_err() {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

struct Kubelet {
    writer: Arc<Writer>,
    delays: Delays,
    ready_nodes: HashSet<String>,
    /// By UID.
    pods: HashMap<String, Tracked>,
    /// What the lists in progress have shown so far. Whatever else is known at their end has gone.
    listed_nodes: HashSet<String>,
    listed_pods: HashSet<String>,
}

struct Tracked {
    pod: Pod,
    under_way: Option<(Step, Task)>,
}

impl Kubelet {
    fn on_node_event(&mut self, event: Event<Node>) {
        let changed = match event {
            Event::Init => {
                self.listed_nodes.clear();
                false
            }
            Event::InitApply(node) => {
                self.listed_nodes.extend(is_ready(&node).then(|| node.name_any()));
                false
            }
            Event::InitDone => {
                self.ready_nodes = std::mem::take(&mut self.listed_nodes);
                true
            }
            Event::Apply(node) if is_ready(&node) => self.ready_nodes.insert(node.name_any()),
            Event::Apply(node) | Event::Delete(node) => self.ready_nodes.remove(&node.name_any()),
        };
        if changed {
            for tracked in self.pods.values_mut() {
                tracked.reconcile(&self.ready_nodes, self.delays, &self.writer);
            }
        }
    }

    fn on_pod_event(&mut self, event: Event<Pod>) {
        match event {
            Event::Init => self.listed_pods.clear(),
            Event::InitApply(pod) => {
                self.listed_pods.insert(uid(&pod));
                self.track(pod);
            }
            Event::InitDone => self.pods.retain(|uid, _| self.listed_pods.contains(uid)),
            Event::Apply(pod) => self.track(pod),
            Event::Delete(pod) => {
                self.pods.remove(&uid(&pod));
            }
        }
    }

    fn track(&mut self, pod: Pod) {
        let uid = uid(&pod);
        let under_way = self.pods.remove(&uid).and_then(|tracked| tracked.under_way);
        let mut tracked = Tracked { pod, under_way };
        tracked.reconcile(&self.ready_nodes, self.delays, &self.writer);
        self.pods.insert(uid, tracked);
    }
}

impl Tracked {
    /// Lets the step under way run on if it is still the right one, and otherwise replaces it.
    fn reconcile(&mut self, ready_nodes: &HashSet<String>, delays: Delays, writer: &Arc<Writer>) {
        let node = self.pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref());
        let has_kubelet = node.is_some_and(|node| ready_nodes.contains(node));
        let wanted = if has_kubelet { Step::due(&self.pod, delays) } else { None };
        if wanted != self.under_way.as_ref().map(|(step, _)| *step) {
            self.under_way =
                wanted.map(|step| (step, Task::spawn(step.take(self.pod.clone(), Arc::clone(writer)))));
        }
    }
}

fn uid(pod: &Pod) -> String {
    pod.uid().unwrap_or_default()
}

fn is_ready(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}
