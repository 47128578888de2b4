//! What a forecast needs of objects beyond what the view keeps.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::demands::{self, Demands, NodeSelector, entries};
use super::quantity::Resources;
use crate::view::{Item, Kind, Pod, part};
use crate::wit::Meta;

/// A pod that became Ready later than this had more likely been Ready before, and lost it for a while.
const LONGEST_START: Duration = Duration::from_secs(30 * 60);

/// What the names of the objects that node autoscalers make, and of their marks on nodes, contain.
const AUTOSCALERS: [&str; 2] = ["cluster-autoscaler", "karpenter"];

#[derive(Clone, Debug, Default)]
pub struct PodDetails {
    pub demands: Arc<Demands>,
    /// How long it took from being scheduled to being Ready.
    pub start_time: Option<Duration>,
    /// Whether a container has crashed, or cannot be started.
    pub is_failing: bool,
    /// Whether the scheduler has found no node for it.
    pub is_unschedulable: bool,
    pub may_finish: bool,
    /// The names of its generic ephemeral volumes, whose claims go with it.
    pub ephemeral: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ControllerDetails {
    /// The node that its template names.
    pub node: Option<String>,
    /// A constraint in its template that the model does not follow.
    pub unmodelled: Option<String>,
    /// For a StatefulSet: whether it makes pods without waiting for those before them.
    pub is_parallel: bool,
    /// For a Job: whether one more failed pod would fail it.
    pub is_on_last_try: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Details {
    /// By UID.
    pub pods: HashMap<String, PodDetails>,
    /// By UID.
    pub controllers: HashMap<String, ControllerDetails>,
    /// By node. One that does not say, or cannot be read, is left out.
    pub allocatable: HashMap<String, Resources>,
    /// By node: the lowest limit of any storage driver.
    pub volume_limits: HashMap<String, usize>,
    /// By PersistentVolume.
    pub volume_affinity: HashMap<String, NodeSelector>,
    /// A node autoscaler that the cluster shows signs of.
    pub autoscaler: Option<&'static str>,
    demands: HashSet<Arc<Demands>>,
}

impl Details {
    /// `item` is what the view makes of `json`.
    pub fn add(&mut self, item: &Item, json: &Value) -> serde_json::Result<()> {
        let (kind, meta, spec) = (item.kind(), item.meta(), &json["spec"]);
        self.autoscaler = self.autoscaler.or_else(|| autoscaler(item));
        if let Some(pod) = item.pod() {
            let details = self.pod(pod, json)?;
            self.pods.insert(meta.uid.clone(), details);
        } else if kind == Kind::NODE {
            let allocatable = Resources::read(&json["status"]["allocatable"]).ok();
            let allocatable = allocatable.filter(|resources| !resources.0.is_empty());
            self.allocatable.extend(allocatable.map(|resources| (meta.name.clone(), resources)));
        } else if kind == Kind::CSI_NODE {
            let limits =
                entries(&spec["drivers"]).filter_map(|driver| driver["allocatable"]["count"].as_u64());
            self.volume_limits.extend(limits.min().map(|limit| (meta.name.clone(), limit as usize)));
        } else if kind == Kind::VOLUME {
            let affinity: Option<NodeSelector> = part(&spec["nodeAffinity"]["required"])?;
            self.volume_affinity.extend(affinity.map(|affinity| (meta.name.clone(), affinity)));
        } else if spec["template"].is_object() || kind == Kind::STATEFUL_SET || kind == Kind::JOB {
            self.controllers.insert(meta.uid.clone(), controller(json));
        }
        Ok(())
    }

    fn pod(&mut self, pod: &Pod, json: &Value) -> serde_json::Result<PodDetails> {
        let (spec, status) = (&json["spec"], &json["status"]);
        let demands = Demands::read(spec)?;
        let demands = self.demands.get(&demands).cloned().unwrap_or_else(|| Arc::new(demands));
        self.demands.insert(demands.clone());

        let scheduled = entries(&status["conditions"]).find(|condition| condition["type"] == "PodScheduled");
        let scheduled = scheduled.unwrap_or(&Value::Null);
        let since = part::<Option<Timestamp>>(&scheduled["lastTransitionTime"])?;
        let since = since.map_or(pod.meta.created, Timestamp::as_millisecond);
        let start_time =
            pod.ready_since.filter(|_| since != 0).and_then(|ready| (ready - since).try_into().ok());

        let is_failing = |container: &Value| {
            let waits_for = container["state"]["waiting"]["reason"].as_str();
            container["restartCount"].as_u64() > Some(0)
                || waits_for.is_some_and(|reason| !matches!(reason, "ContainerCreating" | "PodInitializing"))
        };
        let ephemeral = entries(&spec["volumes"]).filter(|volume| volume["ephemeral"].is_object());
        Ok(PodDetails {
            demands,
            start_time: start_time.map(Duration::from_millis).filter(|time| *time <= LONGEST_START),
            is_failing: entries(&status["containerStatuses"])
                .chain(entries(&status["initContainerStatuses"]))
                .any(is_failing),
            is_unschedulable: scheduled["status"] == "False",
            may_finish: matches!(spec["restartPolicy"].as_str(), Some("Never" | "OnFailure")),
            ephemeral: ephemeral.filter_map(|volume| Some(volume["name"].as_str()?.to_owned())).collect(),
        })
    }
}

fn controller(json: &Value) -> ControllerDetails {
    const DEFAULT_BACKOFF_LIMIT: u64 = 6;
    let spec = &json["spec"];
    let template = &spec["template"]["spec"];
    let ignores_disruption = entries(&spec["podFailurePolicy"]["rules"]).any(|rule| {
        rule["action"] == "Ignore"
            && entries(&rule["onPodConditions"]).any(|condition| condition["type"] == "DisruptionTarget")
    });
    let failed = json["status"]["failed"].as_u64().unwrap_or(0);
    ControllerDetails {
        node: template["nodeName"].as_str().filter(|name| !name.is_empty()).map(str::to_owned),
        unmodelled: demands::unmodelled(template),
        is_parallel: spec["podManagementPolicy"] == "Parallel",
        is_on_last_try: !ignores_disruption
            && failed >= spec["backoffLimit"].as_u64().unwrap_or(DEFAULT_BACKOFF_LIMIT),
    }
}

/// A managed autoscaler runs outside the cluster, but still keeps its status in a ConfigMap.
fn autoscaler(item: &Item) -> Option<&'static str> {
    let Meta { name, labels, annotations, .. } = item.meta();
    let marks = labels.iter().chain(annotations).map(|(key, _)| key).filter(|_| item.node().is_some());
    marks.chain([name]).find_map(|text| AUTOSCALERS.into_iter().find(|known| text.contains(known)))
}
