//! Where things are, as cargo sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::cargo::{Run, ambient_cargo};

/// The part of `cargo metadata` that the tasks need.
#[derive(Deserialize)]
pub struct Workspace {
    workspace_root: PathBuf,
    target_directory: PathBuf,
    packages: Vec<Package>,
}

/// A member of the workspace, or a dependency.
#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub description: Option<String>,
    pub repository: Option<String>,
    /// Its `[package.metadata]`.
    pub metadata: serde_json::Value,
    manifest_path: PathBuf,
    /// Absent for the workspace's own packages.
    source: Option<String>,
}

impl Workspace {
    /// The workspace around the current folder.
    pub fn locate() -> Result<Self> {
        let metadata = ambient_cargo()
            .args([
                "metadata",
                "--locked",
                "--format-version=1",
                "--filter-platform=x86_64-unknown-linux-gnu",
            ])
            .read()?;
        serde_json::from_str(&metadata).context("cannot read cargo's metadata")
    }

    pub fn root(&self) -> &Path {
        &self.workspace_root
    }

    /// Cargo's target folder, wherever the user has put it.
    pub fn target(&self) -> &Path {
        &self.target_directory
    }

    /// Where the built test guests go.
    pub fn guests(&self) -> PathBuf {
        self.target().join("guests")
    }

    /// The packages under `folder`, which is relative to the root.
    pub fn members_under(&self, folder: &str) -> Vec<&Package> {
        let folder = self.root().join(folder);
        self.packages.iter().filter(|package| package.manifest_path.starts_with(&folder)).collect()
    }

    /// The folders into which dependencies are unpacked, side by side.
    pub fn dependency_folders(&self) -> BTreeSet<&Path> {
        let dependencies = self.packages.iter().filter(|package| package.source.is_some());
        dependencies.filter_map(|package| package.manifest_path.parent()?.parent()).collect()
    }
}
