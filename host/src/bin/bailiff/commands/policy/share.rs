//! `policy push` and `policy pull`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use oci_client::Reference;
use serde_json::json;

use crate::output::Format;
use crate::policies::Loader;
use crate::registry;

const PUSH_HELP: &str = "\
Example:
  bailiff policy push mine.wasm oci://registry.example.com/policies/mine:1.0

It logs in with Docker's credentials, and prints a reference that is pinned to what was pushed.";

#[derive(clap::Args)]
#[command(after_help = PUSH_HELP)]
pub struct Push {
    /// The .wasm file
    file: PathBuf,
    /// oci://REGISTRY/NAME:TAG
    #[arg(value_parser = registry::reference)]
    reference: Reference,
}

impl Push {
    pub async fn run(&self, format: Format) -> Result<()> {
        let shown = self.file.display();
        ensure!(self.file.is_file(), "{shown} is not a file");
        let policy = Loader::new().sandbox.load(std::path::absolute(&self.file)?)?;
        let component = std::fs::read(&self.file).with_context(|| format!("cannot read {shown}"))?;
        let pinned = registry::push(&self.reference, component, &policy).await;
        let pinned = pinned
            .map_err(|error| registry::explain(error, &self.reference))
            .with_context(|| format!("cannot push to {}", self.reference))?;
        format.say([&pinned], json!({"event": "pushed", "reference": pinned, "digest": policy.digest()}));
        Ok(())
    }
}

const PULL_HELP: &str = "\
Example:
  bailiff policy pull oci://registry.example.com/policies/mine:1.0

It prints a pinned reference, which from then on works as --policy with the registry down.";

#[derive(clap::Args)]
#[command(after_help = PULL_HELP)]
pub struct Pull {
    /// oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:…
    #[arg(value_parser = registry::reference)]
    reference: Reference,
    /// Also save it as this file
    file: Option<PathBuf>,
}

impl Pull {
    pub async fn run(&self, format: Format) -> Result<()> {
        let loader = Loader::new();
        let pulled = registry::pull(&self.reference, loader.cache.clone()).await;
        let pulled = pulled
            .map_err(|error| registry::explain(error, &self.reference))
            .with_context(|| format!("cannot pull {}", self.reference))?;
        let policy = loader.sandbox.load_bytes(&pulled.pinned, &pulled.component)?;
        if let Some(file) = &self.file {
            std::fs::write(file, &pulled.component)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        format.say(
            [&pulled.pinned],
            json!({"event": "pulled", "reference": pulled.pinned, "digest": policy.digest()}),
        );
        Ok(())
    }
}
