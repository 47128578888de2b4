//! A compiled expression that is true or false of a pod or a node.

use std::fmt::Display;

use bailiff_guest::Reason;
use cel::{Context, ExecutionError, IdedExpr, Value};

use crate::names::Names;
use crate::syntax;
use crate::variables::{self, Variable};

/// A mistake in it is kept for [`Self::validate`], whose caller knows the rule's name.
#[derive(serde::Deserialize)]
#[serde(from = "String")]
pub struct Condition(Result<Compiled, String>);

struct Compiled {
    expression: IdedExpr,
    names: Names,
}

/// Why a condition is neither true nor false.
pub struct Failure {
    why: String,
    remedy: String,
}

impl Failure {
    pub fn unreadable(kind: &str, why: &str) -> Self {
        Self {
            why: format!("the {kind} cannot be read: {why}"),
            remedy: format!("check your right to read {kind}s"),
        }
    }

    pub fn reason(self, rule: &str, subject: impl Display) -> Reason {
        Reason::new("rule-failed", format!("rule {rule} cannot be evaluated for {subject}: {}", self.why))
            .remedy(self.remedy)
    }
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self { why, remedy: "fix the rule".to_owned() }
    }
}

impl From<String> for Condition {
    fn from(source: String) -> Self {
        Self(syntax::parse(&source).and_then(|mut expression| {
            let names = Names::resolve(&mut expression)?;
            Ok(Compiled { expression, names })
        }))
    }
}

impl Condition {
    /// Types are not checked, but a run on empty objects may show that the result is no `bool`.
    pub fn validate(&self) -> Result<(), String> {
        match variables::blank().resolve(&self.compiled()?.expression) {
            Ok(value) => as_bool(value).map(drop),
            Err(_) => Ok(()),
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = Variable> {
        self.0.iter().flat_map(|compiled| compiled.names.variables.iter().copied())
    }

    pub fn evaluate(&self, context: &Context<'_, '_>) -> Result<bool, Failure> {
        let compiled = self.compiled()?;
        match context.resolve(&compiled.expression) {
            Ok(value) => Ok(as_bool(value)?),
            Err(ExecutionError::NoSuchKey(key)) => Err(compiled.missing(&key)),
            Err(error) => Err(error.to_string().into()),
        }
    }

    fn compiled(&self) -> Result<&Compiled, String> {
        self.0.as_ref().map_err(String::clone)
    }
}

impl Compiled {
    /// The library names the key but not the place, so the remedy covers each place that reads such a key.
    fn missing(&self, key: &str) -> Failure {
        let places = self.names.remedies.iter().filter(|(read, _)| read == key);
        let remedies: Vec<_> = places.map(|(_, remedy)| remedy.as_str()).collect();
        let remedy = match remedies.as_slice() {
            [] => "read it with [?KEY].orValue(DEFAULT)".to_owned(),
            _ => remedies.join(", and "),
        };
        Failure { why: format!("it reads {key}, which is missing"), remedy: format!("in the rule, {remedy}") }
    }
}

fn as_bool(value: Value) -> Result<bool, String> {
    match value {
        Value::Bool(answer) => Ok(answer),
        other => Err(format!("its result is of type {}, not bool", other.type_of())),
    }
}
