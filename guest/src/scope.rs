//! Which pods a rule is about.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::objects::{Meta, Node};
use crate::{Candidate, Lookup, Lookups, Reason};

/// A setting that chooses pods. A pod must meet every part that is given, so the default covers all.
///
/// ```yaml
/// namespaces: [shop]
/// namespaceSelector: {matchLabels: {tier: production}}
/// podSelector: {matchExpressions: [{key: app, operator: In, values: [db, queue]}]}
/// nodeSelector: {matchLabels: {pool: storage}}
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Scope {
    namespaces: Option<Vec<String>>,
    namespace_selector: Selector,
    pod_selector: Selector,
    node_selector: Selector,
}

impl Scope {
    /// What [`covers`](Self::covers) needs to see.
    pub fn lookups(&self) -> Lookups {
        if self.namespace_selector.is_empty() { Lookups::empty() } else { Lookups::NAMESPACE }
    }

    /// Whether the pod is in scope, or why that cannot be told.
    pub fn covers(&self, pod: Candidate<'_>) -> Result<bool, Reason> {
        let namespaces = self.namespaces.as_deref().unwrap_or_default();
        let is_listed = namespaces.is_empty() || namespaces.contains(&pod.meta.namespace);
        Ok(is_listed && self.pod_selector.matches(&pod.meta) && self.node(pod)? && self.namespace(pod)?)
    }

    /// Whether it covers every pod that could be on the node: it chooses by the node's labels, or not at all.
    pub fn covers_node(&self, node: &Node) -> bool {
        self.namespaces.as_deref().unwrap_or_default().is_empty()
            && self.namespace_selector.is_empty()
            && self.pod_selector.is_empty()
            && self.node_selector.matches(&node.meta)
    }

    pub(crate) fn lists_no_namespace(&self) -> bool {
        self.namespaces.as_ref().is_some_and(Vec::is_empty)
    }

    fn node(&self, pod: Candidate<'_>) -> Result<bool, Reason> {
        match pod.node() {
            _ if self.node_selector.is_empty() => Ok(true),
            Lookup::Present(node) => Ok(self.node_selector.matches(&node.meta)),
            Lookup::Absent => Ok(false),
            Lookup::Unreadable(why) => Err(unreadable(pod, "node", why)),
        }
    }

    fn namespace(&self, pod: Candidate<'_>) -> Result<bool, Reason> {
        match pod.namespace() {
            _ if self.namespace_selector.is_empty() => Ok(true),
            Lookup::Present(namespace) => Ok(self.namespace_selector.matches(namespace)),
            // A namespace outlives its pods, so the view is behind.
            Lookup::Absent => Err(unreadable(pod, "namespace", "it was not found")),
            Lookup::Unreadable(why) => Err(unreadable(pod, "namespace", why)),
        }
    }
}

fn unreadable(pod: Candidate<'_>, kind: &str, why: &str) -> Reason {
    let message = format!("a rule depends on the labels of the {kind} of {pod}, which cannot be read: {why}");
    Reason::new("match-unreadable", message).remedy(format!("check your right to read {kind}s"))
}

/// A Kubernetes label selector. An empty one matches everything.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

impl Selector {
    /// Whether the object's labels meet it.
    pub fn matches(&self, object: &Meta) -> bool {
        self.match_labels.iter().all(|(key, value)| object.label(key) == Some(value.as_str()))
            && self.match_expressions.iter().all(|requirement| requirement.is_met_by(object))
    }

    fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }
}

/// An expression whose values suit its operator.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Expression")]
struct Requirement(Expression);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Expression {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl TryFrom<Expression> for Requirement {
    type Error = &'static str;

    fn try_from(expression: Expression) -> Result<Self, Self::Error> {
        match (expression.operator, expression.values.is_empty()) {
            (Operator::In | Operator::NotIn, true) => Err("In and NotIn need at least one value"),
            (Operator::Exists | Operator::DoesNotExist, false) => {
                Err("Exists and DoesNotExist take no values")
            }
            _ => Ok(Self(expression)),
        }
    }
}

impl Requirement {
    fn is_met_by(&self, object: &Meta) -> bool {
        let Expression { key, operator, values } = &self.0;
        let label = object.label(key);
        let is_listed = values.iter().any(|value| label == Some(value.as_str()));
        match operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eviction::{Decision, Verdict};
    use crate::testing::{PodBuilder, Scene, node, pod};
    use crate::{Eviction, Needs, Policy, Request};

    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Probe(Scope);

    impl Policy for Probe {
        const NAME: &str = "probe";

        fn needs(&self, _request: &Request) -> Needs {
            self.0.lookups().into()
        }
    }

    impl Eviction for Probe {
        fn judge(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
            match self.0.covers(pod) {
                Ok(covered) => covered.then(|| Verdict::allow(Reason::new("covered", "it is covered"))),
                Err(reason) => Some(Verdict::hold(reason)),
            }
        }
    }

    fn covers_in(scene: Scene, scope: &str, given: PodBuilder) -> Option<bool> {
        let verdicts = scene.pod(given).judge(&Probe::from_settings(scope).unwrap());
        verdicts.get("p").map_or(Some(false), |verdict| (verdict.decision == Decision::Allow).then_some(true))
    }

    fn covers(scope: &str, given: PodBuilder) -> bool {
        covers_in(Scene::drain(), scope, given).unwrap()
    }

    fn on_app(test: &str) -> String {
        format!(r#"{{"podSelector": {{"matchExpressions": [{{"key": "app", {test}}}]}}}}"#)
    }

    #[test]
    fn operators_treat_a_missing_label_as_kubernetes_does() {
        let pods = || [pod("p").label("app", "db"), pod("p").label("app", "web"), pod("p")];
        let matched = |test| pods().map(|given| covers(&on_app(test), given));
        assert_eq!(matched(r#""operator": "In", "values": ["db"]"#), [true, false, false]);
        assert_eq!(matched(r#""operator": "NotIn", "values": ["db"]"#), [false, true, true]);
        assert_eq!(matched(r#""operator": "Exists""#), [true, true, false]);
        assert_eq!(matched(r#""operator": "DoesNotExist""#), [false, false, true]);
    }

    #[test]
    fn every_part_must_be_met() {
        let scope = r#"{"namespaces": ["default"], "nodeSelector": {"matchLabels": {"pool": "a"}}}"#;
        let in_pool = || pod("p").on(node("n").label("pool", "a"));
        assert!(covers("{}", pod("p")));
        assert!(covers(scope, in_pool()));
        assert!(!covers(scope, in_pool().in_namespace("shop", &[])));
        assert!(!covers(scope, pod("p")));
    }

    #[test]
    fn an_unreadable_namespace_matters_only_where_the_rest_is_met() {
        let scope = r#"{"namespaces": ["shop"], "namespaceSelector": {"matchLabels": {"tier": "a"}}}"#;
        let blind = || Scene::drain().unreadable(Lookups::NAMESPACE);
        let given = || pod("p").in_namespace("shop", &[("tier", "a")]);
        assert!(covers(scope, given()));
        assert_eq!(covers_in(blind(), scope, given()), None);
        assert_eq!(covers_in(blind(), scope, pod("p")), Some(false));
    }

    #[test]
    fn values_must_suit_the_operator() {
        let mistake = Probe::from_settings(&on_app(r#""operator": "In""#)).err().unwrap();
        assert_eq!(mistake.path, ["podSelector", "matchExpressions", "0"]);
    }
}
