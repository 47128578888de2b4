//! The flags that choose policies.

use std::path::PathBuf;

use anyhow::Result;
use bailiff_host::{Grant, Policies, Sandbox};

use crate::config::{Config, Entry};

#[derive(clap::Args)]
#[command(next_help_heading = "Policies")]
pub struct PolicyFlags {
    /// Add a policy: a shipped one by name, or a .wasm file (repeatable)
    #[arg(long, value_name = "NAME|FILE")]
    policy: Vec<PathBuf>,
    /// The policy that gives a verdict for everything [default: standard]
    #[arg(long, value_name = "NAME|FILE")]
    base: Option<PathBuf>,
    /// A YAML file of policies, their settings and grants
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Permit dangerous things: bypass-budget, bypass-admission, shorten-grace, force-delete, scale,
    /// remove-finalizers, read=KIND
    #[arg(long, value_name = "GRANT,…", value_delimiter = ',')]
    allow: Vec<Grant>,
}

/// `BAILIFF_CACHE_DIR` moves the cache of compiled policies.
pub fn sandbox() -> Sandbox {
    match std::env::var_os("BAILIFF_CACHE_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => Sandbox::with_cache(Some(folder.into())),
        None => Sandbox::default(),
    }
}

impl PolicyFlags {
    /// Flags add to the file. A policy that both name is loaded once, with the file's settings.
    pub fn load(&self) -> Result<Policies> {
        let config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        let sandbox = sandbox();
        let load = |entry: &Entry| {
            sandbox.load(&entry.source, &entry.settings).map_err(|error| config.blame(entry, error))
        };

        let base = match (&config.base, &self.base) {
            (Some(entry), flag) if flag.as_ref().is_none_or(|flag| *flag == entry.source) => load(entry)?,
            (_, flag) => load(&flag.as_ref().unwrap_or(&"standard".into()).into())?,
        };
        let is_new = |source: &&PathBuf| config.policies.iter().all(|entry| entry.source != **source);
        let flagged: Vec<_> = self.policy.iter().filter(is_new).map(Entry::from).collect();
        let mut added = config.policies.iter().chain(&flagged);
        let policies = added.try_fold(Policies::new(base), |policies, entry| {
            load(entry).map(|policy| policies.with(policy))
        })?;
        Ok(config.grants.iter().chain(&self.allow).cloned().fold(policies, Policies::allow))
    }
}
