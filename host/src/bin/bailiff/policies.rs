//! The flags that choose policies.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bailiff_host::{Grant, Policies, Policy, PolicyError, Sandbox};
use serde_json::{Value, json};

use crate::config::{Config, Entry, is_path};
use crate::exit::Usage;
use crate::registry;

const HANDOVER: &str = "handover";

#[derive(Clone, clap::Args, Default)]
#[command(next_help_heading = "Policies")]
pub struct PolicyFlags {
    /// Add a policy: a shipped one by name, a .wasm file, or oci://REF (repeatable)
    #[arg(long, value_name = "POLICY")]
    policy: Vec<PathBuf>,
    /// The policy that gives a verdict for everything [default: standard]
    #[arg(long, value_name = "POLICY")]
    base: Option<PathBuf>,
    /// A YAML file of policies, their settings and grants
    // A second would otherwise take the first one's place, and its policies would be dropped unnoticed.
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Permit dangerous things: bypass-budget, bypass-admission, shorten-grace, force-delete, scale,
    /// release, remove-finalizers, read=KIND
    #[arg(long, value_name = "GRANT,…", value_delimiter = ',')]
    allow: Vec<Grant>,
    /// The pace that `--handover=PACE` gave.
    #[arg(skip)]
    handover_pace: Option<Pace>,
}

// The flags of a command that evicts.
#[derive(clap::Args)]
pub struct EvictionPolicyFlags {
    #[command(flatten)]
    policies: PolicyFlags,
    /// Start the replacement of a Deployment's pod before evicting the pod. Short for --policy handover
    /// --allow release
    #[arg(long, value_enum, value_name = "PACE", num_args = 0..=1, require_equals = true, help_heading = "Policies")]
    handover: Option<Option<Pace>>,
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "camelCase")]
enum Pace {
    /// Keep within each Deployment's own maxSurge; the default
    #[value(name = "maxSurge")]
    MaxSurge,
    /// Start every replacement at once
    All,
}

impl EvictionPolicyFlags {
    /// With `--handover` spelt out.
    pub fn expanded(&self) -> PolicyFlags {
        let mut flags = self.policies.clone();
        if let Some(pace) = self.handover {
            flags.policy.retain(|source| source != Path::new(HANDOVER));
            flags.policy.push(HANDOVER.into());
            flags.allow.push(Grant::Release);
            flags.handover_pace = pace;
        }
        flags
    }
}

/// Loads policies from wherever they are.
pub struct Loader {
    pub sandbox: Sandbox,
    pub cache: Option<PathBuf>,
}

impl Loader {
    pub fn new() -> Self {
        let moved =
            std::env::var_os("BAILIFF_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let cache = moved.or_else(|| Some(dirs::cache_dir()?.join("bailiff")));
        Self { sandbox: Sandbox::with_cache(cache.as_ref().map(|folder| folder.join("compiled"))), cache }
    }

    /// Its settings are not checked yet.
    pub async fn load(&self, source: &Path) -> Result<Policy> {
        let Some(address) = source.to_str().filter(|source| source.starts_with(registry::SCHEME)) else {
            return Ok(self.sandbox.load(source)?);
        };
        let reference = registry::reference(address)?;
        let pulled = registry::pull(&reference, self.cache.clone())
            .await
            .map_err(|error| registry::explain(error, &reference));
        let pulled = pulled.with_context(|| format!("cannot pull {address}"))?;
        Ok(self.sandbox.load_bytes(&pulled.pinned, &pulled.component)?)
    }
}

impl PolicyFlags {
    /// Whether any of them names a policy.
    pub fn names_a_policy(&self) -> bool {
        !self.config.is_empty() || self.base.is_some() || !self.policy.is_empty()
    }

    /// Takes the paths as relative to this folder.
    pub fn within(mut self, folder: &Path) -> Self {
        for source in self.policy.iter_mut().chain(&mut self.base) {
            *source = crate::config::locate(source, folder);
        }
        Self { config: self.config.iter().map(|file| folder.join(file)).collect(), ..self }
    }

    /// As if `--config` had also been given these.
    pub fn with_config(mut self, files: &[PathBuf]) -> Self {
        self.config.extend_from_slice(files);
        self
    }

    pub fn config_file(&self) -> Option<PathBuf> {
        self.config.first().cloned()
    }

    /// The paths that policies would be loaded from. A configuration that cannot be read names none.
    pub fn policy_files(&self) -> Vec<PathBuf> {
        let config = self.read_config().unwrap_or_default();
        let configured = config.base.into_iter().chain(config.policies).map(|entry| entry.source);
        configured
            .chain(self.base.iter().chain(&self.policy).cloned())
            .filter(|source| is_path(source))
            .collect()
    }

    fn read_config(&self) -> Result<Config> {
        match self.config.as_slice() {
            [] => Ok(Config::default()),
            [file] => Config::read(file),
            _ => Err(Usage("--config takes one file; put all the policies in it".to_owned()).into()),
        }
    }

    /// Those of the file, under what the flags say.
    fn settings_of(&self, entry: &Entry) -> Option<Value> {
        let mut settings = entry.settings.clone();
        if let Some(pace) = self.handover_pace.filter(|_| entry.source == Path::new(HANDOVER)) {
            settings.get_or_insert_with(|| json!({}))["pace"] = json!(pace);
        }
        settings
    }

    pub async fn load(&self) -> Result<Policies> {
        self.load_with(&Loader::new(), None, |_| None).await
    }

    /// `settings` gives those of a policy that the file does not, by its name; `base` replaces the base.
    pub async fn load_with(
        &self,
        loader: &Loader,
        base: Option<Policy>,
        settings: impl Fn(&str) -> Option<Value>,
    ) -> Result<Policies> {
        let configure = |policy: Policy, written: Option<Value>| {
            policy.with_settings(&written.or_else(|| settings(policy.name())).unwrap_or_else(|| json!({})))
        };
        self.load_configuring(loader, base, configure).await
    }

    /// Flags add to the file, and a policy that both name is loaded once. `configure` gets each with the
    /// settings that the file has for it, and gives the policy to use.
    pub async fn load_configuring(
        &self,
        loader: &Loader,
        base: Option<Policy>,
        configure: impl Fn(Policy, Option<Value>) -> Result<Policy, PolicyError>,
    ) -> Result<Policies> {
        let config = self.read_config()?;
        let load = async |entry: &Entry| {
            let loaded = loader.load(&entry.source).await;
            let loaded = loaded.and_then(|policy| Ok(configure(policy, self.settings_of(entry))?));
            loaded.map_err(|error| config.blame(entry, error))
        };

        let mut policies = Policies::new(match (base, &config.base, &self.base) {
            (Some(base), ..) => base,
            (_, Some(entry), flag) if flag.as_ref().is_none_or(|flag| entry.is(flag)) => load(entry).await?,
            (_, _, flag) => load(&flag.as_ref().unwrap_or(&"standard".into()).into()).await?,
        });
        let is_new = |source: &&PathBuf| config.policies.iter().all(|entry| !entry.is(source));
        let flagged: Vec<_> = self.policy.iter().filter(is_new).map(Entry::from).collect();
        for entry in config.policies.iter().chain(&flagged) {
            policies = policies.with(load(entry).await?);
        }
        Ok(config.grants.iter().chain(&self.allow).cloned().fold(policies, Policies::allow))
    }
}
