//! Pod disruption budgets.

use serde_json::{Value, json};

use super::merge;

/// A budget to be created.
#[derive(Clone, Debug)]
#[must_use]
pub struct Budget(Value);

/// A budget in the namespace `default` for the pods labelled `app=NAME`. It has no limit yet.
pub fn budget(name: &str) -> Budget {
    Budget(json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": name}}},
    }))
}

impl Budget {
    /// Puts it in another namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        self.merge(json!({"metadata": {"namespace": namespace}}))
    }

    /// Sets `minAvailable` to a number, or to a percentage such as `"50%"`.
    pub fn min_available(self, limit: impl Into<Value>) -> Self {
        let limit: Value = limit.into();
        self.merge(json!({"spec": {"minAvailable": limit}}))
    }

    /// Sets `maxUnavailable` to a number, or to a percentage such as `"20%"`.
    pub fn max_unavailable(self, limit: impl Into<Value>) -> Self {
        let limit: Value = limit.into();
        self.merge(json!({"spec": {"maxUnavailable": limit}}))
    }

    /// Selects the pods with this label instead.
    pub fn selecting(self, key: &str, value: &str) -> Self {
        self.selector(json!({"matchLabels": {key: value}}))
    }

    /// Replaces the selector. `{}` matches every pod of the namespace, and null matches none.
    pub fn selector(mut self, selector: Value) -> Self {
        self.0["spec"]["selector"] = selector;
        self
    }

    /// Lets pods that are not Ready go whatever the count.
    pub fn always_allow_unhealthy(self) -> Self {
        self.merge(json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}))
    }

    /// Merges any other fields in. Lists are appended to.
    pub fn merge(mut self, fields: Value) -> Self {
        merge(&mut self.0, fields);
        self
    }
}

impl From<Budget> for Value {
    fn from(budget: Budget) -> Self {
        budget.0
    }
}
