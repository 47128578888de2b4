//! Installing Bailiff outside the checkout, as its users do.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cargo::{Run, ambient_cargo, cargo};
use crate::workspace::Workspace;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SDK: &str = "bailiff-guest";
const HOST: &str = "bailiff-host";

/// Works in a folder outside the checkout. Only the target folder is shared, to spare whole builds.
pub struct Installer<'a> {
    pub workspace: &'a Workspace,
    pub scratch: &'a Path,
}

impl Installer<'_> {
    /// Installs the last commit, and returns the program.
    pub fn install_from_git(&self) -> Result<PathBuf> {
        let url = format!("file://{}", self.workspace.root().display());
        self.install("from-git", &["--git", &url, HOST])
    }

    /// Builds and unpacks the packages, each of which must carry the whole WIT.
    pub fn unpack_packages(&self) -> Result<()> {
        cargo(self.workspace, &format!("package --locked --no-verify --package {SDK} --package {HOST}"))
            .run()?;
        for name in [SDK, HOST] {
            let archive = self.workspace.target().join(format!("package/{name}-{VERSION}.crate"));
            Command::new("tar").arg("-xzf").arg(archive).current_dir(self.scratch).run()?;
            for file in fs::read_dir(self.workspace.root().join("wit"))? {
                let carried = self.unpacked(name).join("wit").join(file?.file_name());
                ensure!(carried.is_file(), "the package {name} lacks {}", carried.display());
            }
        }
        Ok(())
    }

    /// Installs the unpacked package, and returns the program.
    pub fn install_from_package(&self) -> Result<PathBuf> {
        self.install("from-package", &["--path", &self.unpacked(HOST).to_string_lossy()])
    }

    /// Unpacks an archive of `cargo xtask dist`, and returns the program.
    pub fn install_from_archive(&self, archive: &Path) -> Result<PathBuf> {
        let folder = self.scratch.join("from-archive");
        fs::create_dir(&folder)?;
        Command::new("tar")
            .arg("-xzf")
            .arg(archive)
            .arg("--strip-components=1")
            .current_dir(&folder)
            .run()?;
        Ok(folder.join("bailiff"))
    }

    /// Builds the drain example and the policy template against the unpacked packages, with the newest
    /// dependencies that those allow.
    pub fn build_dependents(&self) -> Result<()> {
        let embedder = [
            format!(
                "{HOST} = {{ path = '../{HOST}-{VERSION}', default-features = false, features = ['live'] }}"
            ),
            "k8s-openapi = { version = '0.29', features = ['latest'] }".to_owned(),
            "tokio = { version = '1', features = ['full'] }".to_owned(),
        ];
        self.make_crate("embedder", &embedder, &[("examples/drain.rs", "main.rs")])?;
        self.cargo("build").current_dir(self.scratch.join("embedder")).run()?;

        let policy = [
            format!("{SDK} = {{ path = '../{SDK}-{VERSION}' }}"),
            "serde = { version = '1', features = ['derive'] }".to_owned(),
        ];
        self.make_crate(
            "policy",
            &policy,
            &[("template/src/lib.rs", "lib.rs"), ("template/src/tests.rs", "tests.rs")],
        )?;
        self.cargo("test").current_dir(self.scratch.join("policy")).run()
    }

    /// `sources` are files of the host's package, each with its name in the new crate.
    fn make_crate(&self, name: &str, dependencies: &[String], sources: &[(&str, &str)]) -> Result<()> {
        let folder = self.scratch.join(name);
        fs::create_dir_all(folder.join("src"))?;
        let package = format!("[package]\nname = '{name}'\nedition = '2024'\n");
        fs::write(
            folder.join("Cargo.toml"),
            format!("{package}[dependencies]\n{}\n", dependencies.join("\n")),
        )?;
        for (from, to) in sources {
            fs::copy(self.unpacked(HOST).join(from), folder.join("src").join(to))?;
        }
        Ok(())
    }

    fn install(&self, folder: &str, source: &[&str]) -> Result<PathBuf> {
        self.cargo("install").args(["--locked", "--root", folder]).args(source).run()?;
        Ok(self.scratch.join(folder).join("bin/bailiff"))
    }

    fn unpacked(&self, name: &str) -> PathBuf {
        self.scratch.join(format!("{name}-{VERSION}"))
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = ambient_cargo();
        command.arg(subcommand).current_dir(self.scratch).env("CARGO_TARGET_DIR", self.workspace.target());
        command
    }
}
