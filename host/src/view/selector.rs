//! Label selectors, as objects carry them.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::wit::Meta;

/// The empty selector matches everything.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Deserialize)]
struct Requirement {
    key: String,
    operator: String,
    #[serde(default)]
    values: Vec<String>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, object: &Meta) -> bool {
        self.match_labels.iter().all(|(key, value)| object.label(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(object))
    }
}

impl From<BTreeMap<String, String>> for Selector {
    fn from(match_labels: BTreeMap<String, String>) -> Self {
        Self { match_labels, match_expressions: Vec::new() }
    }
}

impl Requirement {
    fn matches(&self, object: &Meta) -> bool {
        let label = object.label(&self.key);
        let is_listed = || label.is_some_and(|label| self.values.iter().any(|value| value == label));
        match (self.operator.as_str(), self.values.is_empty()) {
            ("In", false) => is_listed(),
            ("NotIn", false) => !is_listed(),
            ("Exists", true) => label.is_some(),
            ("DoesNotExist", true) => label.is_none(),
            // Kubernetes lets a selector that it cannot parse match nothing.
            _ => false,
        }
    }
}

/// The form that a list request takes.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(|Requirement { key, operator, values }| {
            match operator.as_str() {
                "Exists" => key.clone(),
                "DoesNotExist" => format!("!{key}"),
                operator => format!("{key} {} ({})", operator.to_lowercase(), values.join(",")),
            }
        });
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::view::{Item, Kind};

    fn selector(json: Value) -> Selector {
        serde_json::from_value(json).unwrap()
    }

    fn requirement(operator: &str, key: &str, values: &[&str]) -> Selector {
        selector(json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]}))
    }

    #[test]
    fn operators_match_as_in_kubernetes() {
        let pod = json!({"metadata": {"name": "p", "labels": {"app": "web"}}});
        let pod = Item::from_json(&Kind::POD, pod, false).unwrap();
        for (selector, expected) in [
            (selector(json!({})), true),
            (selector(json!({"matchLabels": {"app": "web", "tier": "front"}})), false),
            (requirement("In", "app", &["db", "web"]), true),
            (requirement("NotIn", "app", &["web"]), false),
            (requirement("NotIn", "tier", &["front"]), true),
            (requirement("NotIn", "tier", &[]), false),
            (requirement("Exists", "app", &[]), true),
            (requirement("DoesNotExist", "app", &[]), false),
            (requirement("Near", "app", &["web"]), false),
        ] {
            assert_eq!(selector.matches(pod.meta()), expected, "{selector:?}");
        }
    }

    #[test]
    fn it_is_written_as_the_server_reads_it() {
        let expressions = json!([
            {"key": "b", "operator": "NotIn", "values": ["x", "y"]},
            {"key": "c", "operator": "DoesNotExist"},
        ]);
        let both = selector(json!({"matchLabels": {"a": "1"}, "matchExpressions": expressions}));
        assert_eq!(both.to_string(), "a=1,b notin (x,y),!c");
    }
}
