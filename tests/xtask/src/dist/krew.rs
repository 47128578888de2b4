//! The manifest by which krew installs Bailiff as `kubectl bailiff`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::VERSION;
use super::archive::Archive;
use super::release::Release;
use crate::cache::sha256;

/// Krew's index wants the file named after the plugin.
pub const FILE_NAME: &str = "bailiff.yaml";

/// None if the archives have no address yet. It is JSON, which krew reads as YAML.
pub fn manifest(release: &Release, archives: &[Archive]) -> Result<Option<String>> {
    let Some(repository) = &release.repository else { return Ok(None) };
    let mut platforms = Vec::new();
    for Archive { platform, bytes } in archives {
        let uri = release
            .download
            .replace("{ version }", VERSION)
            .replace("{ target }", platform.target)
            .replace("{ repo }", repository);
        let name = platform.archive_name();
        ensure!(uri.ends_with(&name), "binstall's pkg-url in host/Cargo.toml gives {uri}, not {name}");
        let files = ["bailiff", "LICENSE"]
            .map(|file| json!({"from": format!("{}/{file}", platform.folder()), "to": "."}));
        platforms.push(json!({
            "selector": {"matchLabels": {"os": platform.os, "arch": platform.architecture}},
            "uri": uri,
            "sha256": sha256(bytes),
            "files": files,
            "bin": "bailiff",
        }));
    }
    let manifest = json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "bailiff"},
        "spec": {
            "version": format!("v{VERSION}"),
            "homepage": repository,
            "shortDescription": "Drain, plan and roll nodes",
            "description": release.description,
            "platforms": platforms,
        },
    });
    Ok(Some(format!("{manifest:#}\n")))
}
