//! Takes out the places where people put secrets.

use serde_json::Value;

use crate::view::Kind;

/// It holds a copy of the whole spec.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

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
                ("command" | "args" | "managedFields", Value::Array(_))
                | ("clientConfig", Value::Object(_))
                | (LAST_APPLIED, _) => return false,
                ("env" | "httpHeaders", Value::Array(pairs)) => {
                    pairs
                        .iter_mut()
                        .filter_map(Value::as_object_mut)
                        .for_each(|pair| drop(pair.remove("value")));
                }
                _ => scrub(value),
            }
            true
        }),
        _ => {}
    }
}
