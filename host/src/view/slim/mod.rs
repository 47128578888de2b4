//! Cuts an object's JSON down to an [`Item`] as it enters the view.

mod budget;
mod deployment;
mod node;
mod other;
mod pod;
mod scrub;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use self::scrub::scrubbed;
use super::{Item, Kind};
use crate::wit;

impl Item {
    /// Keeps what decisions need.
    pub fn from_json(kind: &Kind, json: &Value) -> serde_json::Result<Self> {
        let metadata = Metadata::deserialize(&json["metadata"])?;
        let version = metadata.resource_version.clone();
        let mut meta = metadata.into_record();
        if kind.is_secret() {
            meta.labels.clear();
            meta.annotations.clear();
        }
        Ok(if *kind == Kind::POD {
            let record = pod::slim(meta, json)?;
            let is_marked = condition(json, "DisruptionTarget")?.is_some_and(|mark| mark.status == "True");
            // The scheduler's binding has no field manager, so a node name that has one came from the template.
            let ignores_cordon =
                !managers(json, "/f:spec/f:nodeName").is_empty() || record.tolerates_cordon();
            let trouble = if record.is_ready() { None } else { pod::trouble(json)?.map(Arc::new) };
            Self::Pod(Arc::new(super::Pod { record, version, is_marked, ignores_cordon, trouble }))
        } else if *kind == Kind::NODE {
            Self::Node(Arc::new(node::slim(meta, version, json)?))
        } else if *kind == Kind::BUDGET {
            let (record, selector) = budget::slim(meta, json)?;
            Self::Budget(Arc::new(super::Budget { record, version, selector }))
        } else {
            let detail = other::detail(kind, &meta, json)?;
            let record =
                wit::Object { api_version: kind.api_version.to_string(), kind: kind.name.to_string(), meta };
            Self::Other(Arc::new(super::Object { record, version, detail }))
        })
    }

    /// Also keeps the scrubbed whole, unless it is a Secret.
    pub fn with_json(mut self, json: &Value) -> Self {
        let kind = self.kind();
        self.meta_mut().json = (!kind.is_secret()).then(|| scrubbed(&kind, json.clone()).to_string());
        self
    }
}

/// The field managers that own the field at this pointer.
fn managers(json: &Value, field: &str) -> Vec<String> {
    let entries = json["metadata"]["managedFields"].as_array().into_iter().flatten();
    let owning = entries.filter(|entry| entry["fieldsV1"].pointer(field).is_some());
    owning.filter_map(|entry| Some(entry["manager"].as_str()?.to_owned())).collect()
}

/// Reads a part of an object. Go writes an empty part as `null`, or leaves it out.
pub fn part<'a, T: Deserialize<'a> + Default>(json: &'a Value) -> serde_json::Result<T> {
    or_default(json)
}

fn or_default<'a, D: Deserializer<'a>, T: Deserialize<'a> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

fn milliseconds(time: Timestamp) -> i64 {
    time.as_millisecond()
}

/// The server reads a negative grace as one second.
fn grace(seconds: i64) -> u32 {
    if seconds < 0 { 1 } else { seconds.try_into().unwrap_or(u32::MAX) }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    generation: i64,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    deletion_grace_period_seconds: Option<i64>,
    #[serde(deserialize_with = "or_default")]
    labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_default")]
    annotations: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_default")]
    finalizers: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: String,
    kind: String,
    name: String,
    uid: String,
    controller: Option<bool>,
}

impl Metadata {
    fn into_record(mut self) -> wit::Meta {
        self.annotations.retain(|key, value| !scrub::is_revealing(key, value));
        let controller = self.owner_references.into_iter().find(|owner| owner.controller == Some(true));
        wit::Meta {
            namespace: self.namespace,
            name: self.name,
            uid: self.uid,
            generation: self.generation,
            created: self.creation_timestamp.map_or(0, milliseconds),
            labels: self.labels.into_iter().collect(),
            annotations: self.annotations.into_iter().collect(),
            controller: controller.map(|OwnerReference { api_version, kind, name, uid, .. }| {
                wit::Controller { api_version, kind, name, uid }
            }),
            finalizers: self.finalizers,
            termination: self.deletion_timestamp.map(|deadline| wit::Termination {
                deadline: milliseconds(deadline),
                grace_seconds: self.deletion_grace_period_seconds.map_or(0, grace),
            }),
            json: None,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    last_transition_time: Option<Timestamp>,
    last_heartbeat_time: Option<Timestamp>,
}

fn condition(json: &Value, r#type: &str) -> serde_json::Result<Option<Condition>> {
    match &json["status"]["conditions"] {
        // The others are not worth reading. One with no type is, to say what is wrong with it.
        Value::Array(all) => {
            let may_be_it = |each: &&Value| each["type"].as_str().is_none_or(|own| own == r#type);
            let read: Vec<Condition> =
                all.iter().filter(may_be_it).map(Condition::deserialize).collect::<Result<_, _>>()?;
            Ok(read.into_iter().find(|condition| condition.r#type == r#type))
        }
        no_list => part::<Vec<Condition>>(no_list).map(|_| None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_secret_enters_the_view() {
        let container = json!({
            "name": "app",
            "command": ["run", "--password=hunter2"],
            "args": ["hunter2"],
            "env": [{"name": "PASSWORD", "value": "hunter2"}],
            "readinessProbe": {"exec": {"command": ["hunter2"]}},
            "livenessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": "hunter2"}]}},
        });
        let annotations = json!({
            "kubectl.kubernetes.io/last-applied-configuration": "hunter2",
            "example.com/copy": r#"{"spec":{"password":"hunter2"}}"#,
            "kept": "yes",
        });
        let metadata = json!({"name": "p", "annotations": annotations});
        let pod =
            json!({"metadata": metadata, "spec": {"containers": [container], "initContainers": [container]}});
        let pod = format!("{:?}", Item::from_json(&Kind::POD, &pod).unwrap().with_json(&pod));
        assert!(!pod.contains("hunter2") && pod.contains("PASSWORD") && pod.contains("kept"), "{pod}");

        let secret =
            json!({"metadata": {"name": "s", "annotations": {"a": "hunter2"}}, "data": {"b": "hunter2"}});
        let secret =
            format!("{:?}", Item::from_json(&Kind::new("v1", "Secret"), &secret).unwrap().with_json(&secret));
        assert!(!secret.contains("hunter2"), "{secret}");
    }

    #[test]
    fn a_pod_keeps_its_grace_volumes_and_readiness() {
        let volumes = json!([
            {"name": "a", "emptyDir": {"medium": "Memory"}},
            {"name": "b", "ephemeral": {}},
            {"name": "c", "configMap": {}},
        ]);
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "1970-01-01T00:00:02Z"});
        let json = json!({
            "metadata": {"name": "p", "labels": null},
            "spec": {"volumes": volumes},
            "status": {"conditions": [ready]},
        });
        let item = Item::from_json(&Kind::POD, &json).unwrap();
        let pod = item.pod().unwrap();
        assert_eq!((pod.grace_seconds, pod.ready_since, &pod.meta.json), (30, Some(2000), &None));
        let sources: Vec<_> = pod.volumes.iter().map(|volume| volume.source.clone()).collect();
        use wit::VolumeSource::{Claim, Memory, Other};
        assert_eq!(sources, [Memory, Claim("p-b".into()), Other("configMap".into())]);
    }
}
