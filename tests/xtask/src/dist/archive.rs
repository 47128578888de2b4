//! The program for one platform, with its completions, its manual pages and the licence.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;

use super::VERSION;
use super::platform::Platform;
use super::release::Release;
use super::tarball::{Tarball, gzip};
use crate::cargo::{Run, cargo};
use crate::workspace::Workspace;

const PROGRAM: &str = "bailiff";

/// Each shell, and the name under which it looks for a completion script.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "bailiff"), ("fish", "bailiff.fish"), ("zsh", "_bailiff")];

pub struct Archive {
    pub platform: Platform,
    pub bytes: Vec<u8>,
}

impl Archive {
    /// Builds the one for this machine.
    pub fn build(workspace: &Workspace, release: &Release) -> Result<Self> {
        let platform = Platform::own()?;
        let program = compile(workspace, platform)?;
        let folder = PathBuf::from(platform.folder());

        let mut tarball = Tarball::default();
        let code = fs::read(&program).with_context(|| format!("cannot read {}", program.display()))?;
        tarball.add_program(folder.join(PROGRAM), code);
        tarball.copy(&folder.join("LICENSE"), &workspace.root().join("LICENSE"))?;
        for (shell, name) in COMPLETIONS {
            let script = Command::new(&program).args(["completion", shell]).read()?;
            tarball.add(folder.join("completions").join(shell).join(name), script);
        }
        let pages = tempfile::tempdir()?;
        Command::new(&program).arg("man").arg(pages.path()).run()?;
        tarball.copy(&folder.join("man/man1"), pages.path())?;
        Ok(Self { platform, bytes: gzip(&tarball.finish(release.time)?)? })
    }

    /// Those of this version that other machines have built into `folder`.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let mut archives = Vec::new();
        for platform in Platform::ALL {
            let path = folder.join(platform.archive_name());
            if path.exists() {
                let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
                archives.push(Self { platform, bytes });
            }
        }
        ensure!(!archives.is_empty(), "{} holds no archive of version {VERSION}", folder.display());
        Ok(archives)
    }

    /// The binary in it.
    pub fn program(&self) -> Result<Vec<u8>> {
        let wanted = Path::new(&self.platform.folder()).join(PROGRAM);
        let mut archive = tar::Archive::new(GzDecoder::new(self.bytes.as_slice()));
        for entry in archive.entries()? {
            let mut entry = entry?;
            if *entry.path()? == *wanted {
                let mut program = Vec::new();
                entry.read_to_end(&mut program)?;
                return Ok(program);
            }
        }
        bail!("it lacks {}", wanted.display())
    }
}

fn compile(workspace: &Workspace, platform: Platform) -> Result<PathBuf> {
    let mut build = cargo(workspace, "rustc --release --locked --package bailiff-host --bin bailiff");
    if platform.is_linux() {
        // With glibc inside, it runs on an older Linux and in an empty image. In RUSTFLAGS, this flag would
        // have every dependency built again.
        build.args(["--", "-C", "target-feature=+crt-static"]);
    }
    build.run()?;
    Ok(workspace.target().join("release").join(PROGRAM))
}
