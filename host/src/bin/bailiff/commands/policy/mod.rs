//! `policy`: the tools of those who write and share policies.

mod build;
mod case;
mod new;
mod replay;
mod share;
mod show;
mod standing;
mod test;
mod tested;

use anyhow::Result;
use bailiff_host::{Conclusion, Subject, Verdict};
use serde_json::Value;

use crate::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the shipped policies
    #[command(after_help = "Example:\n  bailiff policy list")]
    List,
    /// Show a policy's interfaces, settings, needs and digest
    Inspect(show::Inspect),
    /// Start a policy in a new folder
    New(new::New),
    /// Build this folder's policy into NAME.wasm
    #[command(after_help = "Example, in a folder that `policy new` made:\n  bailiff policy build")]
    Build,
    /// Run test cases against a built policy or a configuration
    Test(test::Test),
    /// Show which verdicts of a recording other policies would change
    Replay(replay::Replay),
    /// Upload a policy to an OCI registry
    Push(share::Push),
    /// Download a policy from an OCI registry
    Pull(share::Pull),
}

impl Command {
    pub async fn run(self, format: Format) -> Result<Conclusion> {
        match self {
            Self::List => show::list(format)?,
            Self::Inspect(command) => command.run(format).await?,
            Self::New(command) => command.run(format)?,
            Self::Build => build::run(format)?,
            Self::Test(command) => return command.run(format).await,
            Self::Replay(command) => return command.run(format).await,
            Self::Push(command) => command.run(format).await?,
            Self::Pull(command) => command.run(format).await?,
        }
        Ok(Conclusion::Done)
    }
}

/// `pod/web`, or `pod/shop/web` outside the namespace `default`.
fn key(object: &Subject) -> String {
    let name =
        if object.namespace.as_deref() == Some("default") { object.name.clone() } else { object.to_string() };
    format!("{}/{name}", object.kind.to_lowercase())
}

/// A verdict's interface, and what it says.
fn fields(verdict: &Verdict) -> (String, serde_json::Map<String, Value>) {
    let mut fields = serde_json::json!(verdict).as_object().cloned().unwrap_or_default();
    fields.remove("object");
    (fields.remove("interface").as_ref().map(plain).unwrap_or_default(), fields)
}

/// A value without the quotes around text.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => "nothing".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
