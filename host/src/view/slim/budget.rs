use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{condition, milliseconds, or_default, part};
use crate::view::Selector;
use crate::wit;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    selector: Option<Selector>,
    min_available: Option<Value>,
    max_unavailable: Option<Value>,
    unhealthy_pod_eviction_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
    expected_pods: i32,
    #[serde(deserialize_with = "or_default")]
    disrupted_pods: BTreeMap<String, Timestamp>,
}

pub fn slim(meta: wit::Meta, json: &Value) -> serde_json::Result<(wit::Budget, Option<Selector>)> {
    let spec: Spec = part(&json["spec"])?;
    let status: Status = part(&json["status"])?;
    let failure = condition(json, "DisruptionAllowed")?.filter(|condition| condition.reason == "SyncFailed");
    let text = |amount: Value| amount.as_str().map_or_else(|| amount.to_string(), str::to_owned);
    let record = wit::Budget {
        meta,
        min_available: spec.min_available.map(text),
        max_unavailable: spec.max_unavailable.map(text),
        unhealthy_policy: spec.unhealthy_pod_eviction_policy,
        observed_generation: status.observed_generation,
        disruptions_allowed: status.disruptions_allowed,
        current_healthy: status.current_healthy,
        desired_healthy: status.desired_healthy,
        expected_pods: status.expected_pods,
        disrupted_pods: status
            .disrupted_pods
            .into_iter()
            .map(|(name, at)| (name, milliseconds(at)))
            .collect(),
        sync_error: failure.map(|condition| condition.message),
    };
    Ok((record, spec.selector))
}
