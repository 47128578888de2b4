//! Rules written as CEL expressions in the configuration, for those who would rather not compile anything.

mod condition;
mod library;
mod names;
mod quantity;
mod shape;
mod spelling;
mod syntax;
mod variables;

use bailiff_guest::drain::{self, Site};
use bailiff_guest::objects::{Timestamp, seconds};
use bailiff_guest::{
    Candidate, Drain, Eviction, Lookups, Needs, Policy, Reason, Request, SettingsError, eviction,
};
use serde::Deserialize;

use crate::condition::{Condition, Failure};
use crate::variables::Variable;

/// Nothing tells when an expression over `now` will change its answer, so it is asked again this often.
const RECHECK: i64 = seconds(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cel {
    rules: Vec<Rule>,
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
  remedy: what the user can do about it";

    fn validate(&self) -> Result<(), SettingsError> {
        for (index, rule) in self.rules.iter().enumerate() {
            if rule.name.is_empty() {
                return Err(SettingsError::at(
                    ["rules", index.to_string().as_str(), "name"],
                    "it must not be empty",
                ));
            }
            rule.when.validate().map_err(|why| {
                let message = format!("rule {}: {why}", rule.name);
                SettingsError::at(["rules", index.to_string().as_str(), "when"], message)
            })?;
        }
        Ok(())
    }

    fn needs(&self, _request: &Request) -> Needs {
        let variables = self.rules.iter().flat_map(|rule| rule.when.variables());
        variables.fold(Lookups::empty(), |all, variable| all | variable.lookups()).into()
    }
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
    fn evaluate(&self, pod: Candidate<'_>, is_wanted: impl Fn(Action) -> bool) -> Outcome<'_> {
        let rules: Vec<_> = self.rules.iter().filter(|rule| is_wanted(rule.action)).collect();
        let mut outcome = Outcome::default();
        if rules.is_empty() {
            return outcome;
        }
        let shared = variables::of_node(pod);
        let context = variables::of_pod(&shared, pod);
        for rule in rules {
            match rule.when.evaluate(pod, &context) {
                Ok(applies) => outcome.applied.extend(applies.then_some(rule)),
                Err(failure) => {
                    outcome.failure = outcome.failure.or_else(|| Some(rule.failure(pod, failure)));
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
        let message = match &self.message {
            Some(message) => format!("rule {} applies to {pod}: {message}", self.name),
            None => format!("rule {} applies to {pod}", self.name),
        };
        Reason { remedy: self.remedy.clone(), ..Reason::new(&self.name, message) }
    }

    fn failure(&self, pod: Candidate<'_>, Failure { why, remedy }: Failure) -> Reason {
        Reason::new("rule-failed", format!("rule {} cannot be evaluated for {pod}: {why}", self.name))
            .remedy(remedy)
    }
}

fn no_rule_applies() -> Reason {
    Reason::new("no-rule-applies", "no rule applies to it for now")
}

bailiff_guest::export!(Cel: Eviction, Drain);

#[cfg(test)]
mod tests;
