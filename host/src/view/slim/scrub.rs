//! Takes out the places where people put secrets.

use serde_json::Value;

/// It holds a copy of the whole spec.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Works at any depth, so that it also finds the pod templates of kinds that it does not know.
pub fn scrub(json: &mut Value) {
    match json {
        Value::Array(entries) => entries.iter_mut().for_each(scrub),
        Value::Object(fields) => fields.retain(|key, value| {
            match (key.as_str(), &mut *value) {
                ("command" | "args" | "managedFields", Value::Array(_)) | (LAST_APPLIED, _) => return false,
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
