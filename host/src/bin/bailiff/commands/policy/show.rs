//! `policy list` and `policy inspect`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use bailiff_host::{Delete, Drain, Evict, Job, OnRequest, Pick, Policy, Proof, Roll, Sandbox, Sweep};
use serde_json::json;

use crate::config::Config;
use crate::output::Format;
use crate::policies::Loader;

const HELP: &str = "\
Examples:
  bailiff policy inspect pace
  bailiff policy inspect mine.wasm --config bailiff.yaml";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Inspect {
    /// A shipped policy's name, a .wasm file, or oci://REF
    policy: PathBuf,
    /// Take its settings from this file, since what it needs may depend on them
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Inspect {
    pub async fn run(&self, format: Format) -> Result<()> {
        let mut policy = Loader::new().load(&self.policy).await?;
        let config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        let mut entries = config.base.iter().chain(&config.policies);
        if let Some((entry, settings)) = entries
            .find(|entry| entry.is(&self.policy))
            .and_then(|entry| Some((entry, entry.settings.as_ref()?)))
        {
            policy = policy.with_settings(settings).map_err(|error| config.blame(entry, error.into()))?;
        }
        show(&policy, format);
        Ok(())
    }
}

pub fn list(format: Format) -> Result<()> {
    let sandbox = Loader::new().sandbox;
    for (place, name) in Sandbox::shipped().enumerate() {
        if place > 0 && format == Format::Text {
            crate::output::print("");
        }
        show(&sandbox.load(name)?, format);
    }
    Ok(())
}

/// What it needs for any job with default flags. None if it cannot run without settings.
fn needs(policy: &Policy) -> Option<BTreeSet<String>> {
    let nothing = || Pick::Names(Vec::new());
    let drain = Drain::new(nothing());
    let evict = Evict::new("", nothing());
    let delete = Delete::new([]);
    let sweep = Sweep::default();
    let roll = Roll::new(nothing(), Proof::Rebooted);
    let requests = OnRequest::new(drain.clone());
    let jobs = [
        Job::Drain(&drain),
        Job::Evict(&evict),
        Job::Delete(&delete),
        Job::Sweep(&sweep),
        Job::Roll(&roll),
        Job::OnRequest(&requests),
    ];
    let each = jobs.map(|job| policy.needs(job).ok());
    each.into_iter().collect::<Option<Vec<_>>>().map(|all| all.into_iter().flatten().collect())
}

fn show(policy: &Policy, format: Format) {
    let needs = needs(policy);
    let interfaces: Vec<_> = policy.interfaces().iter().map(ToString::to_string).collect();
    let settings: Vec<_> = policy.settings_help().lines().collect();
    let needs_text = match &needs {
        None => "depends on its settings, which are required".to_owned(),
        Some(needs) if needs.is_empty() => "only pods, nodes and budgets".to_owned(),
        Some(needs) => needs.iter().cloned().collect::<Vec<_>>().join(", "),
    };
    let mut lines = vec![
        format!("{} {}: {}", policy.name(), policy.version(), policy.summary()),
        format!("  interfaces  {}", interfaces.join(", ")),
        format!("  needs       {needs_text}"),
        format!("  digest      {}", policy.digest()),
        format!("  settings    {}", settings.first().unwrap_or(&"none")),
    ];
    lines.extend(settings.iter().skip(1).map(|line| format!("              {line}")));
    let json = json!({
        "event": "policy",
        "name": policy.name(),
        "policyVersion": policy.version(),
        "summary": policy.summary(),
        "interfaces": interfaces,
        "needs": needs,
        "digest": policy.digest(),
        "settingsHelp": policy.settings_help(),
    });
    format.say(lines, json);
}
