//! What a pod demands of a node.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::kubernetes::quantity::Resources;
use crate::kubernetes::{Requirement, Selector};
use crate::view::part;
use crate::wit::Meta;

/// The parts of a pod's spec that the scheduler picks a node by, beyond its tolerations and claims. The
/// pods of a workload share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Demands {
    pub requests: Resources,
    pub ports: Vec<Port>,
    node_selector: Selector,
    node_affinity: Option<NodeSelector>,
    preferences: Vec<Preference>,
    pub affinity: Vec<Affinity>,
    pub anti_affinity: Vec<Affinity>,
    pub spread: Vec<Spread>,
    pub may_preempt: bool,
    /// None for Kubernetes' own.
    pub scheduler: Option<String>,
    /// A constraint that the model does not follow.
    pub unmodelled: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    container_port: u16,
    host_port: u16,
    #[serde(rename = "hostIP")]
    host_ip: String,
    protocol: Option<String>,
}

impl Port {
    pub fn clashes_with(&self, other: &Self) -> bool {
        let is_any = |port: &Self| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
        self.host_port == other.host_port
            && self.protocol.as_deref().unwrap_or("TCP") == other.protocol.as_deref().unwrap_or("TCP")
            && (is_any(self) || is_any(other) || self.host_ip == other.host_ip)
    }
}

/// A node must meet any one of the terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: Vec<NodeTerm>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeTerm {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl NodeTerm {
    fn matches(&self, node: &Meta) -> bool {
        let Self { match_expressions: labels, match_fields: fields } = self;
        !(labels.is_empty() && fields.is_empty())
            && labels.iter().all(|label| label.is_met_by(node.label(&label.key)))
            // The name is the only field that may be asked for.
            && fields.iter().all(|field| field.is_met_by(Some(&node.name)))
    }
}

/// A term of preferred node affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct Preference {
    weight: i32,
    preference: NodeTerm,
}

impl NodeSelector {
    /// Whether it picks machines by name, as a local volume's does.
    pub fn names_hosts(&self) -> bool {
        self.node_selector_terms.iter().all(|term| {
            !term.match_fields.is_empty()
                || term.match_expressions.iter().any(|label| label.key == "kubernetes.io/hostname")
        })
    }

    pub fn matches(&self, node: &Meta) -> bool {
        self.node_selector_terms.iter().any(|term| term.matches(node))
    }
}

/// A required term of pod affinity or anti-affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    pub topology_key: String,
    /// None matches no pod.
    pub label_selector: Option<Selector>,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    pub topology_key: String,
    pub max_skew: usize,
    pub min_domains: usize,
    pub label_selector: Option<Selector>,
    pub match_label_keys: Vec<String>,
    pub node_affinity_policy: String,
    pub node_taints_policy: String,
    when_unsatisfiable: String,
}

/// All that decides which domains a spread constraint has, unless it honours taints.
#[derive(PartialEq, Eq, Hash)]
pub struct Topology {
    key: String,
    all_keys: Vec<String>,
    nodes: Option<(Selector, Option<NodeSelector>)>,
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Volumes that two pods of a node may not share, or that count against a limit of their own.
const EXCLUSIVE_DISKS: [&str; 6] =
    ["awsElasticBlockStore", "azureDisk", "cinder", "gcePersistentDisk", "iscsi", "rbd"];

/// How a pod names the group that it is scheduled with: in Kubernetes 1.35, and later.
const GANGS: [&str; 2] = ["workloadRef", "schedulingGroup"];

pub fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Demands {
    pub fn read(spec: &Value) -> serde_json::Result<Self> {
        let affinity = &spec["affinity"];
        let mut spread: Vec<Spread> = part(&spec["topologySpreadConstraints"])?;
        spread.retain(|spread| spread.when_unsatisfiable != "ScheduleAnyway");
        let requests = requests(spec);
        let unread =
            requests.as_ref().err().map(|amount| format!("a request that cannot be read ({amount})"));
        Ok(Self {
            unmodelled: unread.or_else(|| unmodelled(spec)),
            requests: requests.unwrap_or_default(),
            ports: host_ports(spec)?,
            node_selector: part::<BTreeMap<_, _>>(&spec["nodeSelector"])?.into(),
            node_affinity: part(&affinity["nodeAffinity"][REQUIRED])?,
            preferences: part(&affinity["nodeAffinity"][PREFERRED])?,
            affinity: part(&affinity["podAffinity"][REQUIRED])?,
            anti_affinity: part(&affinity["podAntiAffinity"][REQUIRED])?,
            spread,
            may_preempt: spec["preemptionPolicy"] != "Never",
            scheduler: part::<Option<String>>(&spec["schedulerName"])?
                .filter(|name| !matches!(name.as_str(), "" | "default-scheduler")),
        })
    }

    pub fn topology(&self, spread: &Spread) -> Option<Topology> {
        (spread.node_taints_policy != "Honor").then(|| Topology {
            key: spread.topology_key.clone(),
            all_keys: self.spread.iter().map(|each| each.topology_key.clone()).collect(),
            nodes: (spread.node_affinity_policy != "Ignore")
                .then(|| (self.node_selector.clone(), self.node_affinity.clone())),
        })
    }

    /// The weights of the preferred terms that the node meets, together.
    pub fn preference_for(&self, node: &Meta) -> f64 {
        let met = self.preferences.iter().filter(|term| term.preference.matches(node));
        met.map(|term| f64::from(term.weight)).sum()
    }

    /// Whether the node meets the node selector and the node affinity.
    pub fn selects(&self, node: &Meta) -> bool {
        self.node_selector.matches(node) && self.node_affinity.iter().all(|affinity| affinity.matches(node))
    }
}

pub fn unmodelled(spec: &Value) -> Option<String> {
    let lists = ["schedulingGates", "resourceClaims"].into_iter();
    let disks = EXCLUSIVE_DISKS.into_iter();
    (lists.filter(|list| entries(&spec[list]).next().is_some()))
        .chain(disks.filter(|disk| entries(&spec["volumes"]).any(|volume| volume[disk].is_object())))
        .chain(GANGS.iter().any(|field| spec[field].is_object()).then_some("gang scheduling"))
        .chain(needs_declared_features(spec).then_some("the features that a node must declare"))
        .map(str::to_owned)
        .next()
}

/// Whether the scheduler holds the pod against each node's `declaredFeatures`.
fn needs_declared_features(spec: &Value) -> bool {
    let containers = || entries(&spec["containers"]).chain(entries(&spec["initContainers"]));
    let mut rules = containers().flat_map(|container| entries(&container["restartPolicyRules"]));
    let mut mounts = containers().flat_map(|container| entries(&container["volumeMounts"]));
    (spec["hostNetwork"] == true && spec["hostUsers"] == false)
        || rules.any(|rule| rule["action"] == "RestartAllContainers")
        || mounts.any(|mount| entries(&mount["bindMountOptions"]).next().is_some())
}

fn is_sidecar(container: &Value) -> bool {
    container["restartPolicy"] == "Always"
}

pub fn requests(spec: &Value) -> Result<Resources, String> {
    peak(spec, "requests")
}

/// What a quota on limits charges for the pod.
pub fn limits(spec: &Value) -> Result<Resources, String> {
    peak(spec, "limits")
}

/// What a container has under `field`. The server fills a missing request in from the limit.
pub fn stated(container: &Value, field: &str) -> Result<Resources, String> {
    let mut amounts = Resources::read(&container["resources"]["limits"])?;
    amounts.0.extend(Resources::read(&container["resources"][field])?.0);
    Ok(amounts)
}

/// The most that the pod has under `field` at any stage: while each init container runs, and afterwards.
fn peak(spec: &Value, field: &str) -> Result<Resources, String> {
    let (mut running, mut peak) = (Resources::default(), Resources::default());
    for container in entries(&spec["initContainers"]) {
        let mut stage = stated(container, field)?;
        stage.merge(&running, i64::saturating_add);
        peak.merge(&stage, i64::max);
        if is_sidecar(container) {
            running = stage;
        }
    }
    for container in entries(&spec["containers"]) {
        running.merge(&stated(container, field)?, i64::saturating_add);
    }
    peak.merge(&running, i64::max);
    peak.0.extend(Resources::read(&spec["resources"][field])?.0);
    peak.merge(&Resources::read(&spec["overhead"])?, i64::saturating_add);
    peak.0.insert("pods".to_owned(), 1000);
    peak.0.retain(|_, amount| *amount > 0);
    Ok(peak)
}

fn host_ports(spec: &Value) -> serde_json::Result<Vec<Port>> {
    let sidecars = entries(&spec["initContainers"]).filter(|container| is_sidecar(container));
    let listed = entries(&spec["containers"]).chain(sidecars).flat_map(|each| entries(&each["ports"]));
    let mut ports = listed.map(Port::deserialize).collect::<Result<Vec<_>, _>>()?;
    if spec["hostNetwork"] == true {
        for port in &mut ports {
            port.host_port = port.container_port;
        }
    }
    ports.retain(|port| port.host_port != 0);
    Ok(ports)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sidecars_run_beside_later_init_containers_and_the_main_ones() {
        let asking = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}});
        let cpu = |init: Value| {
            let spec =
                json!({"initContainers": init, "containers": [asking("2")], "overhead": {"cpu": "5m"}});
            Demands::read(&spec).unwrap().requests.of("cpu")
        };
        assert_eq!(cpu(json!([sidecar])), 3005);
        assert_eq!(cpu(json!([asking("4"), sidecar])), 4005);
        assert_eq!(cpu(json!([sidecar, asking("4")])), 5005);
    }
}
