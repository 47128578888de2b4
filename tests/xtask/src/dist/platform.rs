//! The systems that a release is for.

use std::env::consts::{ARCH, OS};

use anyhow::{Context, Result};

use super::VERSION;

#[derive(Clone, Copy)]
pub struct Platform {
    /// As Rust names it.
    pub target: &'static str,
    /// As Go does, and with it krew and OCI.
    pub os: &'static str,
    pub architecture: &'static str,
}

impl Platform {
    pub const ALL: [Self; 4] = [
        Self { target: "x86_64-unknown-linux-gnu", os: "linux", architecture: "amd64" },
        Self { target: "aarch64-unknown-linux-gnu", os: "linux", architecture: "arm64" },
        Self { target: "x86_64-apple-darwin", os: "darwin", architecture: "amd64" },
        Self { target: "aarch64-apple-darwin", os: "darwin", architecture: "arm64" },
    ];

    /// This machine's.
    pub fn own() -> Result<Self> {
        let os = if OS == "macos" { "darwin" } else { OS };
        let own =
            Self::ALL.into_iter().find(|platform| platform.os == os && platform.target.starts_with(ARCH));
        own.with_context(|| format!("there is no release for {OS} on {ARCH}"))
    }

    pub fn is_linux(self) -> bool {
        self.os == "linux"
    }

    /// The one folder in its archive.
    pub fn folder(self) -> String {
        format!("bailiff-{VERSION}-{}", self.target)
    }

    pub fn archive_name(self) -> String {
        format!("{}.tar.gz", self.folder())
    }
}
