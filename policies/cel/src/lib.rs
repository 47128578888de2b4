//! Rules written as CEL expressions in the configuration, for those who would rather not compile anything.

mod condition;
mod library;
mod names;
mod nodes;
mod quantity;
mod shape;
mod spelling;
mod syntax;
mod variables;
mod version;

use std::fmt::Display;

use bailiff_guest::drain::{self, Site};
use bailiff_guest::objects::{Timestamp, seconds};
use bailiff_guest::{
    Candidate, Drain, Eviction, Lookups, Needs, Policy, Reason, Request, SettingsError, eviction,
};
use serde::Deserialize;

use crate::condition::Condition;
use crate::nodes::{NodeAction, NodeRule};
use crate::variables::Variable;

/// Nothing tells when an expression over `now` will change its answer, so it is asked again this often.
const RECHECK: i64 = seconds(1);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Cel {
    rules: Option<Vec<Rule>>,
    node_rules: Option<Vec<NodeRule>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: String,
    when: Condition,
    action: Action,
    message: Option<String>,
    remedy: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Action {
    Hold,
    Deny,
    Leave,
}

impl Policy for Cel {
    const NAME: &str = "cel";
    const SETTINGS_HELP: &str = "\
rules: a list; all that are true of a pod apply, and the strictest wins
  name: the code of its reason
  when: a CEL expression over pod, node, namespaceObject, now and operation
  action: hold or deny the pod's eviction, or leave it out of a drain
  message: why, for the user
  remedy: what the user can do about it
nodeRules: the same for nodes, in a roll and under serve, with expressions over node and now
  action: wait, rank it, or have serve drain it
  rank: for rank; lower starts first, and the highest that applies counts
  priority, deadlineSeconds: for drain; higher goes first (0), and how soon the node must be empty (no deadline)
  maxNodes: for drain; how many nodes the rule may have at once, as a number or a share (25%)
  whenCleared: for drain; stay or return, once the rule is false of a node whose drain has begun (stay)";

    fn validate(&self) -> Result<(), SettingsError> {
        if self.rules.is_none() && self.node_rules.is_none() {
            return Err(SettingsError::at([""; 0], "it needs rules or nodeRules"));
        }
        for (index, rule) in self.rules().enumerate() {
            check_rule("rules", index, &rule.name, &rule.when, None)?;
        }
        for (index, rule) in self.node_rules().enumerate() {
            check_rule("nodeRules", index, &rule.name, &rule.when, rule.mistake())?;
        }
        Ok(())
    }

    fn needs(&self, request: &Request) -> Needs {
        let is_asked = |rule: &&NodeRule| {
            request.is_on_request() || (request.is_roll() && rule.action != NodeAction::Drain)
        };
        let node_rules = || self.node_rules().filter(is_asked);
        let conditions = self.rules().map(|rule| &rule.when).chain(node_rules().map(|rule| &rule.when));
        let variables = conditions.flat_map(|condition| condition.variables());
        let needs = Needs::from(variables.fold(Lookups::empty(), |all, variable| all | variable.lookups()));
        if node_rules().any(|rule| rule.action == NodeAction::Drain) { needs.idle_nodes() } else { needs }
    }
}

/// Checks what all rules have. `other` is a key with a mistake that only this kind of rule can make.
fn check_rule(
    list: &str,
    index: usize,
    name: &str,
    when: &Condition,
    other: Option<(&str, &str)>,
) -> Result<(), SettingsError> {
    let at = |key: &str, message: String| SettingsError::at([list, index.to_string().as_str(), key], message);
    if name.is_empty() {
        return Err(at("name", "it must not be empty".to_owned()));
    }
    when.validate().map_err(|why| at("when", format!("rule {name}: {why}")))?;
    other.map_or(Ok(()), |(key, why)| Err(at(key, format!("rule {name}: {why}"))))
}

impl Eviction for Cel {
    fn judge(&self, pod: Candidate<'_>, _base: Option<&eviction::Verdict>) -> Option<eviction::Verdict> {
        if !pod.is_active() {
            return None;
        }
        let Outcome { applied, failure, until } = self.evaluate(pod, |action| action != Action::Leave);
        let denial = applied.iter().find(|rule| rule.action == Action::Deny);
        let verdict = match (denial, applied.first().map(|rule| rule.reason(pod)).or(failure)) {
            (Some(rule), _) => eviction::Verdict::deny(rule.reason(pod)),
            (None, Some(reason)) => eviction::Verdict::hold(reason),
            (None, None) => until.map(|_| eviction::Verdict::allow(no_rule_applies()))?,
        };
        Some(eviction::Verdict { until, ..verdict })
    }
}

impl Drain for Cel {
    fn plan_pod(
        &self,
        pod: Candidate<'_>,
        _site: &Site,
        base: Option<&drain::Verdict>,
    ) -> Option<drain::Verdict> {
        let Outcome { applied, failure, until } = self.evaluate(pod, |action| action == Action::Leave);
        let stays_anyway = base.is_some_and(|base| base.decision == drain::Decision::Leave);
        let verdict = match (applied.first(), failure) {
            (Some(rule), _) => drain::Verdict::leave(rule.reason(pod)).sparing(base),
            (None, Some(reason)) if !stays_anyway => drain::Verdict::wait(reason),
            (None, _) => until.map(|_| drain::Verdict::concurring(base, &pod, no_rule_applies()))?,
        };
        Some(drain::Verdict { until: until.into_iter().chain(verdict.until).min(), ..verdict })
    }
}

/// What some rules make of a pod.
#[derive(Default)]
struct Outcome<'a> {
    applied: Vec<&'a Rule>,
    /// The first rule that could not be evaluated, which must not pass for false.
    failure: Option<Reason>,
    until: Option<Timestamp>,
}

impl Cel {
    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().flatten()
    }

    fn node_rules(&self) -> impl Iterator<Item = &NodeRule> {
        self.node_rules.iter().flatten()
    }

    fn evaluate(&self, pod: Candidate<'_>, is_wanted: impl Fn(Action) -> bool) -> Outcome<'_> {
        let rules: Vec<_> = self.rules().filter(|rule| is_wanted(rule.action)).collect();
        let mut outcome = Outcome::default();
        if rules.is_empty() {
            return outcome;
        }
        let shared = variables::of_node(pod);
        let context = variables::of_pod(&shared, pod);
        for rule in rules {
            let readable = rule.when.variables().try_for_each(|variable| variable.check_readable(pod));
            match readable.and_then(|()| rule.when.evaluate(&context)) {
                Ok(applies) => outcome.applied.extend(applies.then_some(rule)),
                Err(failure) => {
                    outcome.failure = outcome.failure.or_else(|| Some(failure.reason(&rule.name, pod)));
                }
            }
            if rule.when.variables().any(|variable| variable == Variable::Now) {
                outcome.until = Some(pod.now() + RECHECK);
            }
        }
        outcome
    }
}

impl Rule {
    fn reason(&self, pod: Candidate<'_>) -> Reason {
        applies(&self.name, self.message.as_deref(), self.remedy.as_deref(), pod)
    }
}

fn applies(rule: &str, message: Option<&str>, remedy: Option<&str>, subject: impl Display) -> Reason {
    let message = match message {
        Some(message) => format!("rule {rule} applies to {subject}: {message}"),
        None => format!("rule {rule} applies to {subject}"),
    };
    Reason { remedy: remedy.map(str::to_owned), ..Reason::new(rule, message) }
}

fn no_rule_applies() -> Reason {
    Reason::new("no-rule-applies", "no rule applies to it for now")
}

bailiff_guest::export!(Cel: Eviction, Drain, Selection);

#[cfg(test)]
mod tests;
