//! Takes out the places where people put secrets.

use serde_json::Value;

use crate::view::Kind;

/// Annotations that hold a copy of the spec in some encoding, or a command line.
const REVEALING: [&str; 5] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
];

pub fn is_revealing(annotation: &str, value: &str) -> bool {
    REVEALING.contains(&annotation) || (value.starts_with('{') && value.contains(r#""spec":"#))
}

/// The object as a policy or a file may have it.
pub fn scrubbed(kind: &Kind, mut json: Value) -> Value {
    scrub(&mut json);
    // Items of a list come without these.
    json["apiVersion"] = kind.api_version.as_ref().into();
    json["kind"] = kind.name.as_ref().into();
    json
}

/// Works at any depth, so that it also finds the pod templates of kinds that it does not know.
fn scrub(json: &mut Value) {
    match json {
        Value::Array(entries) => entries.iter_mut().for_each(scrub),
        Value::Object(fields) => fields.retain(|key, value| {
            match (key.as_str(), &mut *value) {
                ("command" | "args" | "managedFields" | "mountOptions", Value::Array(_))
                | ("clientConfig" | "volumeAttributes", Value::Object(_)) => return false,
                ("annotations", Value::Object(pairs)) => {
                    pairs.retain(|key, value| !is_revealing(key, value.as_str().unwrap_or_default()));
                }
                ("flexVolume" | "gitRepo", Value::Object(source)) => source.clear(),
                // It may be the end of the container's log.
                ("terminated", Value::Object(state)) => {
                    state.remove("message");
                }
                ("env" | "httpHeaders", Value::Array(pairs)) => {
                    for pair in pairs.iter_mut().filter_map(Value::as_object_mut) {
                        pair.remove("value");
                    }
                }
                _ => scrub(value),
            }
            true
        }),
        _ => {}
    }
}
