use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::Error as _;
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
    let record = wit::Budget {
        meta,
        min_available: limit("minAvailable", spec.min_available)?,
        max_unavailable: limit("maxUnavailable", spec.max_unavailable)?,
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

/// The API server decodes a string or a 32-bit integer, and refuses all else, even `1.0`.
fn limit(field: &str, given: Option<Value>) -> serde_json::Result<Option<String>> {
    match given {
        None => Ok(None),
        Some(Value::String(share)) => Ok(Some(share)),
        Some(count) if i32::deserialize(&count).is_ok() => Ok(Some(count.to_string())),
        Some(other) => Err(serde_json::Error::custom(format!(
            "its {field} is {other}, and must be a whole number such as 1, or a share such as 50%"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::view::{Item, Kind};

    #[test]
    fn a_limit_is_read_only_if_the_api_server_would_decode_it() {
        for field in ["minAvailable", "maxUnavailable"] {
            let read = |limit: serde_json::Value| {
                Item::from_json(&Kind::BUDGET, &json!({"metadata": {"name": "web"}, "spec": {field: limit}}))
            };
            for (limit, text) in [(json!(1), "1"), (json!("50%"), "50%")] {
                let item = read(limit).unwrap();
                let budget = item.budget().unwrap();
                assert_eq!(budget.min_available.as_deref().or(budget.max_unavailable.as_deref()), Some(text));
            }
            for limit in [json!(1.0), json!(1.5), json!(true), json!(1_u64 << 31)] {
                let complaint = format!("its {field} is {limit}, and must be a whole number");
                assert!(
                    read(limit).is_err_and(|error| error.to_string().contains(&complaint)),
                    "{complaint}"
                );
            }
        }
    }
}
