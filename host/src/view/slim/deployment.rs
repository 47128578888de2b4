use std::sync::Arc;

use serde_json::Value;

use crate::view::Deployment;
use crate::view::demands::{self, Demands, entries};

const DEFAULT_MAX_SURGE: &str = "25%";
const DEFAULT_PROGRESS_DEADLINE_SECONDS: u32 = 600;

/// A hand-written object lacks the defaults that the server fills in.
pub fn slim(spec: &Value) -> Deployment {
    let (strategy, pod) = (&spec["strategy"], &spec["template"]["spec"]);
    let recreates = strategy["type"] == "Recreate";
    let replicas = spec["replicas"].as_u64().unwrap_or(1);
    let is_named = |node: &Value| node.as_str().is_some_and(|name| !name.is_empty());
    Deployment {
        recreates,
        max_surge: if recreates { 0 } else { max_surge(&strategy["rollingUpdate"]["maxSurge"], replicas) },
        is_paused: spec["paused"] == true,
        progress_deadline_seconds: (spec["progressDeadlineSeconds"].as_u64())
            .map_or(DEFAULT_PROGRESS_DEADLINE_SECONDS, saturated),
        is_pinned: is_named(&pod["nodeName"]) || is_named(&pod["nodeSelector"][Deployment::HOST_LABEL]),
        shares_claims: entries(&pod["volumes"]).any(|volume| volume["persistentVolumeClaim"].is_object()),
        demands: Arc::new(Demands::read(pod).unwrap_or_default()),
        limits: Arc::new(demands::limits(pod).unwrap_or_default()),
    }
}

fn max_surge(amount: &Value, replicas: u64) -> u32 {
    let share = || {
        let percent: u64 = amount.as_str().unwrap_or(DEFAULT_MAX_SURGE).strip_suffix('%')?.parse().ok()?;
        Some(percent.saturating_mul(replicas).div_ceil(100))
    };
    amount.as_u64().or_else(share).map_or(0, saturated)
}

fn saturated(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_surge_is_rounded_up_and_recreate_has_none() {
        let surge = |strategy: Value| slim(&json!({"replicas": 10, "strategy": strategy})).max_surge;
        let rolling = |amount: Value| surge(json!({"rollingUpdate": {"maxSurge": amount}}));
        assert_eq!([json!(2), json!("1%"), json!("0%"), json!(0)].map(rolling), [2, 1, 0, 0]);
        assert_eq!([Value::Null, json!({"type": "Recreate"})].map(surge), [3, 0]);
    }
}
