use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{condition, grace, milliseconds, or_default, part};
use crate::view::Trouble;
use crate::view::demands::entries;
use crate::wit::{self, VolumeSource};

const DEFAULT_GRACE_SECONDS: u32 = 30;

/// How many characters of a pod's own account are kept.
const LONGEST_TROUBLE: usize = 400;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
    priority: Option<i32>,
    termination_grace_period_seconds: Option<i64>,
    #[serde(deserialize_with = "or_default")]
    tolerations: Vec<Toleration>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Option<String>,
    reason: Option<String>,
    start_time: Option<Timestamp>,
}

pub fn slim(meta: wit::Meta, json: &Value) -> serde_json::Result<wit::Pod> {
    let spec: Spec = part(&json["spec"])?;
    let status: Status = part(&json["status"])?;
    let ready = condition(json, "Ready")?.filter(|ready| ready.status == "True");
    let containers = ["containerStatuses", "initContainerStatuses"].map(|list| &json["status"][list]);
    let containers = containers.into_iter().filter_map(Value::as_array).flatten();
    let volumes = json["spec"]["volumes"].as_array().into_iter().flatten().filter_map(Value::as_object);
    let tolerations =
        spec.tolerations.into_iter().map(|Toleration { key, operator, value, effect }| wit::Toleration {
            key,
            effect,
            value,
            operator: if operator.is_empty() { "Equal".to_owned() } else { operator },
        });
    Ok(wit::Pod {
        node_name: spec.node_name.filter(|name| !name.is_empty()),
        phase: status.phase.unwrap_or_else(|| "Pending".to_owned()),
        status_reason: status.reason,
        ready_since: ready.map(|ready| ready.last_transition_time.map_or(meta.created, milliseconds)),
        started: status.start_time.map(milliseconds),
        running_containers: containers.filter(|container| container["state"]["running"].is_object()).count()
            as u32,
        priority: spec.priority.unwrap_or(0),
        grace_seconds: spec.termination_grace_period_seconds.map_or(DEFAULT_GRACE_SECONDS, grace),
        volumes: volumes.map(|fields| volume(&meta.name, fields)).collect(),
        tolerations: tolerations.collect(),
        meta,
    })
}

pub fn trouble(json: &Value) -> serde_json::Result<Option<Trouble>> {
    let cut = |text: &str| text.chars().take(LONGEST_TROUBLE).collect::<String>();
    let scheduled = condition(json, "PodScheduled")?;
    if let Some(refusal) = scheduled.filter(|it| it.status == "False" && it.reason == "Unschedulable") {
        // Later sentences are about preemption, and repeat the count.
        let first = refusal.message.split(". ").next().unwrap_or_default();
        return Ok(Some(Trouble::Unschedulable(cut(first.trim_end_matches('.')))));
    }
    let status = &json["status"];
    let containers = entries(&status["initContainerStatuses"]).chain(entries(&status["containerStatuses"]));
    let mut reasons = containers.filter_map(|container| container["state"]["waiting"]["reason"].as_str());
    let reason = reasons.find(|reason| !matches!(*reason, "ContainerCreating" | "PodInitializing"));
    Ok(reason.map(|reason| Trouble::CannotStart(cut(reason))))
}

fn volume(pod: &str, fields: &Map<String, Value>) -> wit::Volume {
    let name = fields.get("name").and_then(Value::as_str).unwrap_or_default();
    let source = fields.iter().find(|(_, value)| value.is_object()).map(|(key, value)| (key.as_str(), value));
    let source = match source {
        Some(("emptyDir", options)) if options["medium"] == "Memory" => VolumeSource::Memory,
        // The server makes a volume with no source an emptyDir.
        Some(("emptyDir", _)) | None => VolumeSource::EmptyDir,
        Some(("hostPath", _)) => VolumeSource::HostPath,
        Some(("persistentVolumeClaim", claim)) => {
            VolumeSource::Claim(claim["claimName"].as_str().unwrap_or_default().to_owned())
        }
        Some(("ephemeral", _)) => VolumeSource::Claim(format!("{pod}-{name}")),
        Some((other, _)) => VolumeSource::Other(other.to_owned()),
    };
    wit::Volume { name: name.to_owned(), source }
}
