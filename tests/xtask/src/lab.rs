//! Telling the lab where its programs are.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::cargo::{PACKAGES, Run, cargo};
use crate::fetch::fetch;
use crate::tools::{HELM, Kubernetes};
use crate::workspace::Workspace;

/// One of cargo's build profiles.
#[derive(Clone, Copy)]
pub enum Profile {
    Dev,
    Release,
}

impl Profile {
    fn flag(self) -> &'static str {
        match self {
            Self::Dev => "--profile=dev",
            Self::Release => "--profile=release",
        }
    }

    fn folder(self, workspace: &Workspace) -> PathBuf {
        workspace.target().join(match self {
            Self::Dev => "debug",
            Self::Release => "release",
        })
    }
}

/// Fetches Kubernetes and Helm, and returns the variables that the lab reads.
pub fn environment(
    workspace: &Workspace,
    profile: Profile,
    kubernetes: Kubernetes,
) -> Result<[(&'static str, PathBuf); 4]> {
    Ok([
        ("BAILIFF_LAB_TOOLS", fetch(kubernetes.tools())?.join("bin")),
        ("BAILIFF_LAB_HELM", helm()?),
        ("BAILIFF_LAB_BIN", profile.folder(workspace).join("bailiff")),
        ("BAILIFF_LAB_GUESTS", workspace.guests()),
    ])
}

/// Fetches Helm, and returns the program.
pub fn helm() -> Result<PathBuf> {
    Ok(fetch(&HELM)?.join("bin/helm"))
}

/// Builds Bailiff and the `lab` binary, and returns a command that runs the latter.
pub fn binary(workspace: &Workspace, profile: Profile) -> Result<Command> {
    // Examples bring in the dev-dependencies, and with them the same features as a test build.
    cargo(workspace, "build --bins --examples").arg(profile.flag()).args(PACKAGES).run()?;
    let mut command = Command::new(profile.folder(workspace).join("lab"));
    command.envs(environment(workspace, profile, Kubernetes::V1_34)?);
    Ok(command)
}
