//! What a forecast needs of objects beyond what the view keeps.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde_json::Value;

use super::installation::Installation;
use super::reach::Reach;
use super::sizes::{Sizes, Sizing};
use crate::kubernetes::quantity::Resources;
use crate::view::demands::{self, Demands, entries};
use crate::view::marks::{Mark, Rolling};
use crate::view::{Detail, Item, Kind, Pod, Trouble, part};
use crate::wit::Meta;

/// A pod that became Ready later than this had more likely been Ready before, and lost it for a while.
const LONGEST_START: Duration = Duration::from_secs(30 * 60);

/// Fewer restarts than this may be a pod that waited for something else to start.
const CRASH_LOOP: u64 = 3;

/// Where a container's status may say when it last restarted.
const RESTART_TIMES: [&str; 3] =
    ["/lastState/terminated/finishedAt", "/state/running/startedAt", "/state/terminated/finishedAt"];

/// What the names of the objects that node autoscalers make, and of their marks on nodes, contain.
const AUTOSCALERS: [&str; 2] = ["cluster-autoscaler", "karpenter"];

#[derive(Clone, Debug, Default)]
pub struct PodDetails {
    pub demands: Arc<Demands>,
    pub sizing: Sizing,
    /// How long it took from being scheduled to being Ready.
    pub start_time: Option<Duration>,
    /// When its `Ready` condition last changed.
    pub unready_since: Option<i64>,
    /// Whether a container waits for something other than its turn, as in a back-off.
    pub cannot_start: bool,
    /// When a container that has restarted often last did so.
    pub last_restart: Option<Timestamp>,
    /// Whether the scheduler has found no node for it.
    pub is_unschedulable: bool,
    /// Whether that is only because it has scheduling gates.
    pub is_gated: bool,
    pub may_finish: bool,
    /// The names of its generic ephemeral volumes, whose claims go with it.
    pub ephemeral: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ControllerDetails {
    pub sizes: Arc<Sizes>,
    /// The node that its template names.
    pub node: Option<String>,
    /// A constraint in its template that the model does not follow.
    pub unmodelled: Option<String>,
    /// Why it fails to make pods, in its own words.
    pub failure: Option<String>,
    /// For a StatefulSet: whether it makes pods without waiting for those before them.
    pub is_parallel: bool,
    /// For a StatefulSet: the ordinal of its first pod.
    pub first_ordinal: u32,
    /// For a StatefulSet: the revision of its template.
    pub revision: Option<String>,
    /// For a Job: how many more pods it may lose.
    pub retries: u64,
    /// For an indexed Job: how many pods each index may lose.
    pub retries_per_index: Option<u64>,
    /// For a Job: the action of its first rule about pods with the condition `DisruptionTarget`.
    pub on_disruption: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Details {
    /// By UID. They are boxed, since a map may have as many empty places as full ones.
    pub pods: HashMap<String, Box<PodDetails>>,
    /// By UID.
    pub controllers: HashMap<String, Arc<ControllerDetails>>,
    /// By node. One that does not say, or cannot be read, is left out.
    pub allocatable: HashMap<String, Resources>,
    /// By node: the lowest limit of any storage driver.
    pub volume_limits: HashMap<String, usize>,
    /// By PersistentVolume.
    pub reaches: HashMap<String, Reach>,
    /// The nodes whose kubelets have stopped reporting.
    pub silent_nodes: HashSet<String>,
    /// Nodes report at least every five minutes, so this is about when the objects were read.
    pub last_heartbeat: Option<Timestamp>,
    /// A node autoscaler that the cluster shows signs of.
    pub autoscaler: Option<&'static str>,
    pub installation: Installation,
    /// The extended resources that dynamic resource allocation is seen to serve.
    dra_resources: HashSet<String>,
    demands: Shared<Demands>,
    limits: Shared<Resources>,
    alike_controllers: Shared<ControllerDetails>,
}

/// One copy of each value that many objects have.
#[derive(Clone, Debug, Default)]
struct Shared<T>(HashSet<Arc<T>>);

impl<T: Eq + Hash> Shared<T> {
    fn share(&mut self, value: Arc<T>) -> Arc<T> {
        if let Some(known) = self.0.get::<Arc<T>>(&value) {
            return known.clone();
        }
        self.0.insert(value.clone());
        value
    }
}

impl Details {
    /// `item` is what the view makes of `json`.
    pub fn add(&mut self, item: &Item, json: &Value) -> serde_json::Result<()> {
        let kind = item.kind();
        let meta = item.meta();
        let spec = &json["spec"];
        self.autoscaler = self.autoscaler.or_else(|| autoscaler(item));
        self.installation.add(item, json);
        if let Some(pod) = item.pod() {
            let details = self.pod(pod, json)?;
            self.pods.insert(meta.uid.clone(), Box::new(details));
        } else if kind == Kind::NODE {
            let ready = condition(json, "Ready");
            self.last_heartbeat = self.last_heartbeat.max(part(&ready["lastHeartbeatTime"])?);
            self.silent_nodes.remove(&meta.name);
            self.silent_nodes.extend((ready["status"] == "Unknown").then(|| meta.name.clone()));
            let allocatable = Resources::read(&json["status"]["allocatable"]).ok();
            let allocatable = allocatable.filter(|resources| !resources.0.is_empty());
            set(&mut self.allocatable, &meta.name, allocatable);
        } else if kind == Kind::CSI_NODE {
            let limits =
                entries(&spec["drivers"]).filter_map(|driver| driver["allocatable"]["count"].as_u64());
            set(&mut self.volume_limits, &meta.name, limits.min().map(|limit| limit as usize));
        } else if kind.name == "DeviceClass" {
            self.dra_resources.extend(spec["extendedResourceName"].as_str().map(str::to_owned));
        } else if kind == Kind::VOLUME {
            set(&mut self.reaches, &meta.name, Reach::read(meta, spec)?);
        } else if spec["template"].is_object() || kind == Kind::STATEFUL_SET || kind == Kind::JOB {
            let details = self.alike_controllers.share(Arc::new(controller(json)));
            self.controllers.insert(meta.uid.clone(), details);
        }
        Ok(())
    }

    /// For an object that has left the snapshot. In a hand-written file it may share its UID with a pod.
    pub fn remove(&mut self, item: &Item) {
        if let Some(pod) = item.pod() {
            self.pods.remove(&pod.meta.uid);
        }
    }

    /// Has a Deployment share what its template asks for with its pods, and with other Deployments.
    pub fn share_template(&mut self, item: &mut Item) {
        if let Item::Other(object) = item
            && let Detail::Workload { deployment: Some(deployment), .. } = &mut Arc::make_mut(object).detail
        {
            deployment.demands = self.demands.share(deployment.demands.clone());
            deployment.limits = self.limits.share(deployment.limits.clone());
        }
    }

    /// Whether dynamic resource allocation serves it on the nodes that do not offer it themselves.
    pub fn is_served_by_dra(&self, resource: &str) -> bool {
        self.dra_resources.contains(resource) || resource.starts_with("deviceclass.resource.kubernetes.io/")
    }

    fn pod(&mut self, pod: &Pod, json: &Value) -> serde_json::Result<PodDetails> {
        let (spec, status) = (&json["spec"], &json["status"]);
        let demands = self.demands.share(Arc::new(Demands::read(spec)?));

        let served = entries(&status["extendedResourceClaimStatus"]["requestMappings"]);
        self.dra_resources.extend(served.filter_map(|it| it["resourceName"].as_str()).map(str::to_owned));

        let scheduled = condition(json, "PodScheduled");
        let since = part::<Option<Timestamp>>(&scheduled["lastTransitionTime"])?;
        let since = since.map_or(pod.meta.created, Timestamp::as_millisecond);
        let start_time =
            pod.ready_since.filter(|_| since != 0).and_then(|ready| (ready - since).try_into().ok());

        let containers =
            || entries(&status["containerStatuses"]).chain(entries(&status["initContainerStatuses"]));
        let restarted =
            containers().filter(|container| container["restartCount"].as_u64() >= Some(CRASH_LOOP));
        let restarts =
            restarted.flat_map(|container| RESTART_TIMES.map(|time| container.pointer(time))).flatten();
        let ephemeral = entries(&spec["volumes"]).filter(|volume| volume["ephemeral"].is_object());
        Ok(PodDetails {
            demands,
            sizing: Sizing::read(&pod.meta, spec),
            start_time: start_time.map(Duration::from_millis).filter(|time| *time <= LONGEST_START),
            cannot_start: matches!(pod.trouble.as_deref(), Some(Trouble::CannotStart(_))),
            last_restart: restarts
                .map(part::<Option<Timestamp>>)
                .try_fold(None, |last, time| time.map(|time| last.max(time)))?,
            unready_since: part::<Option<Timestamp>>(&condition(json, "Ready")["lastTransitionTime"])?
                .map(Timestamp::as_millisecond),
            is_unschedulable: scheduled["status"] == "False",
            is_gated: scheduled["reason"] == "SchedulingGated",
            may_finish: matches!(spec["restartPolicy"].as_str(), Some("Never" | "OnFailure")),
            ephemeral: ephemeral.filter_map(|volume| Some(volume["name"].as_str()?.to_owned())).collect(),
        })
    }
}

/// None takes out what an earlier copy of the object has said.
fn set<T>(by_name: &mut HashMap<String, T>, name: &str, value: Option<T>) {
    match value {
        Some(value) => by_name.insert(name.to_owned(), value),
        None => by_name.remove(name),
    };
}

/// Null if there is none.
fn condition<'a>(json: &'a Value, r#type: &str) -> &'a Value {
    entries(&json["status"]["conditions"])
        .find(|condition| condition["type"] == r#type)
        .unwrap_or(&Value::Null)
}

fn controller(json: &Value) -> ControllerDetails {
    const DEFAULT_BACKOFF_LIMIT: u64 = 6;
    let spec = &json["spec"];
    let template = &spec["template"]["spec"];
    let disruption_rule = entries(&spec["podFailurePolicy"]["rules"]).find(|rule| {
        entries(&rule["onPodConditions"]).any(|condition| condition["type"] == "DisruptionTarget")
    });
    let failure = condition(json, "ReplicaFailure");
    let failed = json["status"]["failed"].as_u64().unwrap_or(0);
    let retries_per_index = spec["backoffLimitPerIndex"].as_u64();
    let default_limit = if retries_per_index.is_some() { u64::MAX } else { DEFAULT_BACKOFF_LIMIT };
    ControllerDetails {
        sizes: Arc::new(Sizes::read(template)),
        node: template["nodeName"].as_str().filter(|name| !name.is_empty()).map(str::to_owned),
        unmodelled: demands::unmodelled(template),
        failure: (failure["status"] == "True")
            .then(|| failure["message"].as_str().unwrap_or_default().to_owned()),
        is_parallel: spec["podManagementPolicy"] == "Parallel",
        first_ordinal: spec["ordinals"]["start"].as_u64().and_then(|it| it.try_into().ok()).unwrap_or(0),
        revision: json["status"]["updateRevision"].as_str().map(str::to_owned),
        retries: spec["backoffLimit"].as_u64().unwrap_or(default_limit).saturating_sub(failed),
        retries_per_index,
        on_disruption: disruption_rule.and_then(|rule| rule["action"].as_str()).map(str::to_owned),
    }
}

/// A managed autoscaler runs outside the cluster, but still keeps its status in a ConfigMap.
fn autoscaler(item: &Item) -> Option<&'static str> {
    let Meta { name, labels, annotations, .. } = item.meta();
    let marks = labels.iter().chain(annotations).map(|(key, _)| key).filter(|_| item.node().is_some());
    // A roll shields its nodes whether or not there is an autoscaler.
    let shields =
        item.node().and_then(|node| Rolling::on(&node.meta)).map(|mark| mark.shields).unwrap_or_default();
    let marks = marks.filter(|key| !shields.contains(key));
    marks.chain([name]).find_map(|text| AUTOSCALERS.into_iter().find(|known| text.contains(known)))
}
