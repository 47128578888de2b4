//! Builders of the objects that scenarios create. Each converts into JSON.

mod budget;
mod node;
mod placement;
mod script;
mod workload;

use serde_json::{Value, json};

pub use self::budget::{Budget, budget};
pub(crate) use self::node::node_conditions;
pub use self::node::{Node, node};
pub(crate) use self::workload::WORKLOAD_LABEL;
pub use self::workload::{Workload, daemon_set, deployment, job, pod, replica_set, stateful_set};

/// A namespace.
pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

/// A priority class. `system-cluster-critical` and `system-node-critical` exist from the start.
pub fn priority_class(name: &str, value: i32) -> Value {
    json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    })
}

/// Merges objects key by key and appends to lists. Anything else is replaced.
fn merge(target: &mut Value, addition: Value) {
    match (target, addition) {
        (Value::Object(target), Value::Object(addition)) => {
            for (key, value) in addition {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(target), Value::Array(addition)) => target.extend(addition),
        (target, addition) => *target = addition,
    }
}
