//! A compiled expression that is true or false of a pod.

use cel::{Context, ExecutionError, Program, Value};

use crate::variables::{self, ENV, Uses};

#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Condition {
    program: Program,
    pub uses: Uses,
}

impl TryFrom<String> for Condition {
    type Error = cel::ParseErrors;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        let program = ENV.compile(&source)?;
        Ok(Self { uses: Uses::of(&program), program })
    }
}

impl Condition {
    pub fn evaluate(&self, context: &Context<'_, '_>) -> Result<bool, String> {
        as_bool(self.program.execute(context).map_err(|error| error.to_string())?)
    }

    /// The library has no type checker, so this finds what mistakes a run on empty objects can.
    pub fn rehearse(&self) -> Result<(), String> {
        match self.program.execute(&variables::blank()) {
            Ok(value) => as_bool(value).map(drop),
            Err(error @ ExecutionError::UndeclaredReference(_)) => Err(error.to_string()),
            Err(_) => Ok(()),
        }
    }
}

fn as_bool(value: Value) -> Result<bool, String> {
    match value {
        Value::Bool(answer) => Ok(answer),
        other => Err(format!("its result is of type {}, not bool", other.type_of())),
    }
}
