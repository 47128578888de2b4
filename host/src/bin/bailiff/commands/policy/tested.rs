//! What `policy test` puts its cases to.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bailiff_host::{Policies, Policy};
use serde_json::{Value, json};

use crate::policies::{Loader, PolicyFlags};

pub enum Tested {
    /// One policy, with the settings and in the place that each case gives it.
    Policy(Policy),
    /// A configuration as it is deployed, but for a `candidate`, which replaces its namesake or is added.
    Configuration { files: Vec<PathBuf>, candidate: Option<Policy> },
}

/// What a case says of the policy under test.
pub struct Role {
    pub settings: Option<Value>,
    pub is_base: bool,
}

impl Tested {
    /// Whether the policy of this name is under test.
    pub fn covers(&self, name: &str) -> bool {
        match self {
            Self::Policy(policy) => policy.name() == name,
            Self::Configuration { .. } => true,
        }
    }

    /// Finds a mistake in the configuration once, so that each case is not blamed for it.
    pub async fn check(&self, loader: &Loader) -> Result<()> {
        if let Self::Configuration { files, candidate } = self {
            let flags = PolicyFlags::default().with_config(files);
            load_replacing(&flags, loader, candidate.as_ref(), None).await?;
        }
        Ok(())
    }

    /// The policies for a case whose command has these flags.
    pub async fn policies(&self, loader: &Loader, flags: PolicyFlags, role: Role) -> Result<Policies> {
        let with_own_settings = |policy: &Policy| policy.with_settings(&or_empty(role.settings.clone()));
        let (files, candidate) = match self {
            Self::Policy(policy) => {
                let policy = with_own_settings(policy)?;
                let others = flags.load_with(loader, role.is_base.then(|| policy.clone()), |_| None).await?;
                return Ok(if role.is_base { others } else { others.with(policy) });
            }
            Self::Configuration { files, candidate } => (files, candidate.as_ref()),
        };
        ensure!(
            flags.config_file().is_none(),
            "its command has a --config of its own; give only one of them"
        );
        let flags = flags.with_config(files);
        let Some(candidate) = candidate else {
            ensure!(
                role.settings.is_none() && !role.is_base,
                "its settings and base are for one policy; name that with --policy, or leave them out"
            );
            return load_replacing(&flags, loader, None, None).await;
        };

        let configured = role.settings.is_some().then(|| with_own_settings(candidate)).transpose()?;
        let policies = load_replacing(&flags, loader, Some(candidate), configured.as_ref()).await?;
        let place = policies.iter().position(|policy| policy.name() == candidate.name());
        ensure!(
            !role.is_base || place == Some(0),
            "it tests {} as the base, but the configuration has another",
            candidate.name()
        );
        Ok(if place.is_some() { policies } else { policies.with(with_own_settings(candidate)?) })
    }
}

/// Puts `candidate` in its namesake's place, with the namesake's settings unless it comes `configured`.
async fn load_replacing(
    flags: &PolicyFlags,
    loader: &Loader,
    candidate: Option<&Policy>,
    configured: Option<&Policy>,
) -> Result<Policies> {
    let configure = |loaded: Policy, settings: Option<Value>| match (
        candidate.filter(|candidate| candidate.name() == loaded.name()),
        configured,
    ) {
        (Some(_), Some(configured)) => Ok(configured.clone()),
        (candidate, _) => candidate.unwrap_or(&loaded).with_settings(&or_empty(settings)),
    };
    flags.load_configuring(loader, None, configure).await
}

fn or_empty(settings: Option<Value>) -> Value {
    settings.unwrap_or_else(|| json!({}))
}
