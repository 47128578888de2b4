//! How many pods a group's StatefulSets should have, and in which zones.

use std::collections::BTreeMap;

use bailiff_guest::Batch;
use bailiff_guest::objects::Pod;
use serde::Deserialize;
use serde_json::Value;

pub struct StatefulSet {
    pub namespace: String,
    pub name: String,
    uid: String,
    pub group: String,
    pub replicas: usize,
    /// None unless its template allows only one.
    pub zone: Option<String>,
}

impl StatefulSet {
    pub fn controls(&self, pod: &Pod) -> bool {
        pod.meta.controller.as_ref().is_some_and(|controller| controller.uid == self.uid)
    }
}

/// The StatefulSets whose pods are in a group.
pub fn read(batch: &Batch, group_label: &str, zone_label: &str) -> Result<Vec<StatefulSet>, String> {
    let mut sets = Vec::new();
    for object in
        batch.listing("apps/v1", "StatefulSet")?.iter().filter(|object| !object.meta.is_terminating())
    {
        let json = object.meta.json.as_deref().unwrap_or_default();
        let Manifest { spec } = serde_json::from_str(json).map_err(|error| format!("{object}: {error}"))?;
        if let Some(group) = spec.template.metadata.labels.get(group_label) {
            sets.push(StatefulSet {
                namespace: object.meta.namespace.clone(),
                name: object.meta.name.clone(),
                uid: object.meta.uid.clone(),
                group: group.clone(),
                replicas: spec.replicas.unwrap_or(1),
                zone: spec.template.spec.only_value(zone_label).map(str::to_owned),
            });
        }
    }
    Ok(sets)
}

#[derive(Deserialize)]
struct Manifest {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    replicas: Option<usize>,
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Metadata,
    spec: Placement,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Placement {
    node_selector: BTreeMap<String, String>,
    affinity: Value,
}

impl Placement {
    /// The value that the pod's node must have for this label.
    fn only_value(&self, label: &str) -> Option<&str> {
        if let Some(value) = self.node_selector.get(label) {
            return Some(value.as_str());
        }
        // A node may meet any one term, so all must name the same value.
        let required = &self.affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        let mut values =
            required["nodeSelectorTerms"].as_array()?.iter().map(|term| only_value_in(term, label));
        let first = values.next()??;
        values.all(|value| value == Some(first)).then_some(first)
    }
}

fn only_value_in<'a>(term: &'a Value, label: &str) -> Option<&'a str> {
    let expressions = term["matchExpressions"].as_array()?;
    let on_label = expressions.iter().find(|test| test["key"] == label && test["operator"] == "In")?;
    match on_label["values"].as_array()?.as_slice() {
        [only] => only.as_str(),
        _ => None,
    }
}
