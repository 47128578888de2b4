use serde::Deserialize;
use serde_json::Value;

use super::{condition, milliseconds, or_default, part};
use crate::view::marks::Standing;
use crate::wit;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    #[serde(deserialize_with = "or_default")]
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Taint {
    key: String,
    value: String,
    effect: String,
}

pub fn slim(meta: wit::Meta, json: &Value) -> serde_json::Result<wit::Node> {
    let spec: Spec = part(&json["spec"])?;
    let ready = condition(json, "Ready")?;
    Ok(wit::Node {
        meta,
        unschedulable: spec.unschedulable,
        ready: ready.as_ref().is_some_and(|ready| ready.status == "True"),
        ready_changed: ready.and_then(|ready| ready.last_transition_time).map(milliseconds),
        taints: spec
            .taints
            .into_iter()
            .map(|Taint { key, value, effect }| wit::Taint { key, value, effect })
            .collect(),
    })
}

pub fn standing(json: &Value) -> serde_json::Result<Option<Standing>> {
    let condition = condition(json, Standing::IN_PROGRESS)?;
    Ok(condition.and_then(|condition| {
        let phase = Deserialize::deserialize(Value::from(condition.reason)).ok()?;
        Some(Standing { phase, message: condition.message })
    }))
}
