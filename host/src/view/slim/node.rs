use serde::Deserialize;
use serde_json::Value;

use super::{condition, managers, milliseconds, or_default, part};
use crate::view::marks::{Condition, DrainStatus, MANAGER, Phase};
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

/// What Bailiff's own drain conditions say, and those that are another controller's.
pub fn drain_status(json: &Value) -> serde_json::Result<(Option<DrainStatus>, Vec<Condition>)> {
    let (mut drain_status, mut foreign) = (None, Vec::new());
    for each in DrainStatus::CONDITIONS {
        let Some(found) = condition(json, each.r#type)? else { continue };
        let writers = ["status", "reason", "message"].into_iter().flat_map(|field| {
            managers(json, &format!(r#"/f:status/f:conditions/k:{{"type":"{}"}}/f:{field}"#, each.r#type))
        });
        let is_ours = writers.into_iter().all(|manager| manager == MANAGER);
        match Phase::deserialize(Value::from(found.reason)).ok().filter(|_| is_ours) {
            Some(phase) => {
                drain_status = drain_status.or(Some(DrainStatus { phase, message: found.message }));
            }
            None => foreign.push(each),
        }
    }
    Ok((drain_status, foreign))
}
