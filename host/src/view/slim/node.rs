use serde::Deserialize;
use serde_json::Value;

use super::{Condition, managers, milliseconds, or_default, part};
use crate::view::Node;
use crate::view::marks::{DrainStatus, MANAGER, Phase};
use crate::wit;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    #[serde(deserialize_with = "or_default")]
    taints: Vec<Taint>,
    #[serde(rename = "providerID", deserialize_with = "or_default")]
    provider_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Taint {
    key: String,
    value: String,
    effect: String,
    time_added: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    r#type: String,
    address: String,
}

pub fn slim(meta: wit::Meta, version: String, json: &Value) -> serde_json::Result<Node> {
    let (spec, status): (Spec, _) = (part(&json["spec"])?, &json["status"]);
    let mut conditions: Vec<Condition> = part(&status["conditions"])?;
    conditions.sort_by(|a, b| a.r#type.cmp(&b.r#type));
    let own = conditions.iter().find_map(|condition| Some((own_phase(json, condition)?, condition)));
    let others = || conditions.iter().filter(|condition| own_phase(json, condition).is_none());
    let ready = conditions.iter().find(|condition| condition.r#type == "Ready");
    let added = |taint: &Taint| Some(((taint.key.clone(), taint.effect.clone()), taint.time_added.clone()?));
    let addresses: Vec<Address> = part(&status["addresses"])?;
    Ok(Node {
        version,
        cordon_managers: managers(json, "/f:spec/f:unschedulable"),
        drain_status: own.map(|(phase, condition)| DrainStatus { phase, message: condition.message.clone() }),
        drain_status_at: own.and_then(|(_, condition)| condition.last_heartbeat_time),
        foreign_conditions: (DrainStatus::CONDITIONS.into_iter())
            .filter(|each| others().any(|other| other.r#type == each.r#type))
            .collect(),
        conditions: others().map(shown).collect(),
        taints_added: spec.taints.iter().filter_map(added).collect(),
        boot_id: part(&status["nodeInfo"]["bootID"])?,
        kubelet_version: part(&status["nodeInfo"]["kubeletVersion"])?,
        addresses: addresses.into_iter().map(|each| (each.r#type, each.address)).collect(),
        provider_id: spec.provider_id,
        record: wit::Node {
            meta,
            unschedulable: spec.unschedulable,
            ready: ready.is_some_and(|ready| ready.status == "True"),
            ready_changed: ready.and_then(|ready| ready.last_transition_time).map(milliseconds),
            taints: (spec.taints.into_iter())
                .map(|Taint { key, value, effect, .. }| wit::Taint { key, value, effect })
                .collect(),
        },
    })
}

fn shown(condition: &Condition) -> wit::selection::Condition {
    wit::selection::Condition {
        type_: condition.r#type.clone(),
        status: condition.status.clone(),
        reason: condition.reason.clone(),
        changed: condition.last_transition_time.map(milliseconds),
    }
}

/// What the condition says of a requested drain, if Bailiff wrote it.
fn own_phase(json: &Value, condition: &Condition) -> Option<Phase> {
    let r#type = DrainStatus::CONDITIONS.iter().find(|each| each.r#type == condition.r#type)?.r#type;
    let mut writers = ["status", "reason", "message"].into_iter().flat_map(|field| {
        managers(json, &format!(r#"/f:status/f:conditions/k:{{"type":"{type}"}}/f:{field}"#))
    });
    let phase = Phase::deserialize(Value::from(condition.reason.as_str())).ok()?;
    writers.all(|manager| manager == MANAGER).then_some(phase)
}
