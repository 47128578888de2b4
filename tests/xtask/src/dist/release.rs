//! What is being released, and where to.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Options;
use crate::cargo::Run;
use crate::workspace::Workspace;

pub struct Release {
    pub commit: String,
    /// The commit's, in seconds since 1970. Every file in an archive has it.
    pub time: u64,
    pub description: String,
    pub repository: Option<String>,
    /// The image's name, with no tag.
    pub image: Option<String>,
    /// An archive's address, as the template that `cargo binstall` reads.
    pub download: String,
}

impl Release {
    pub fn describe(workspace: &Workspace, options: &Options) -> Result<Self> {
        let git = |args: &[&str]| Command::new("git").args(args).current_dir(workspace.root()).read();
        ensure!(
            options.allow_dirty || git(&["status", "--porcelain"])?.is_empty(),
            "a release is made from one commit; commit what `git status` shows, or give --allow-dirty"
        );
        let last = git(&["log", "-1", "--no-show-signature", "--format=%H %ct"])?;
        let (commit, time) = last.trim().split_once(' ').context("git names no commit")?;

        let host = workspace.members_under("host").into_iter().next().context("host/ has no package")?;
        let download = host.metadata["binstall"]["pkg-url"].as_str();
        Ok(Self {
            commit: commit.to_owned(),
            time: time.parse().context("git gives the commit no time")?,
            description: host.description.clone().context("host/Cargo.toml has no description")?,
            repository: options.repository.clone().or_else(|| host.repository.clone()),
            image: options.image.clone(),
            download: download.context("host/Cargo.toml has no pkg-url for binstall")?.to_owned(),
        })
    }
}

/// Parses `--repository`.
pub fn repository(url: &str) -> Result<String, &'static str> {
    let is_url = url.starts_with("https://") && !url.contains(char::is_whitespace);
    is_url.then(|| url.trim_end_matches('/').to_owned()).ok_or("it must be an https:// address")
}

/// Parses `--image`. A colon may only set the registry's port apart.
pub fn image(name: &str) -> Result<String, &'static str> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '.' | '_' | '-'))
    };
    let is_name = name
        .split_once('/')
        .is_some_and(|(registry, path)| registry.splitn(2, ':').chain(path.split('/')).all(is_word));
    is_name.then(|| name.to_owned()).ok_or("it must be REGISTRY/NAME, in lower case and with no tag")
}
