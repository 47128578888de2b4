//! Downloading a set of tools into the user's cache folder.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use rattler_package_streaming::reqwest::tokio::extract;
use tokio::runtime::Runtime;

use crate::cache::{cached, hex};
use crate::tools::{Archive, ToolSet};

const RETRY_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(15)];
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// The folder that holds `set`, which is downloaded unless it is already there.
pub fn fetch(set: &ToolSet) -> Result<PathBuf> {
    let pins: String = set.archives.iter().map(|archive| archive.sha256).collect();
    cached(set.name, &pins, |scratch| download(set, scratch))
        .with_context(|| format!("cannot fetch {}", set.name))
}

/// Returns a folder in `scratch` with all of `set`, once every checksum has matched.
fn download(set: &ToolSet, scratch: &Path) -> Result<PathBuf> {
    let runtime = Runtime::new()?;
    let mut pauses = RETRY_PAUSES.into_iter();
    loop {
        // Archives are unpacked as they arrive, so nothing from a failed attempt can be trusted.
        let attempt = tempfile::tempdir_in(scratch)?;
        let staged = attempt.path().join("tools");
        let outcome = set.archives.iter().try_for_each(|archive| {
            // Rattler may empty its destination, so each archive is unpacked alone.
            let unpacked = tempfile::tempdir_in(attempt.path())?;
            runtime.block_on(unpack(archive, unpacked.path()))?;
            move_contents(unpacked.path(), &staged)
                .with_context(|| format!("cannot install {}", archive.path))
        });
        match (outcome, pauses.next()) {
            (Ok(()), _) => return Ok(attempt.keep().join("tools")),
            (Err(error), None) => return Err(error),
            (Err(error), Some(pause)) => {
                eprintln!("warning: {error:#}; trying again");
                thread::sleep(pause);
            }
        }
    }
}

async fn unpack(archive: &Archive, destination: &Path) -> Result<()> {
    let Archive { path, sha256 } = *archive;
    eprintln!("  {path}");
    let channel =
        Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(destination.into()))?;
    let url = channel.base_url.url().join(path)?;
    // Rattler does not enforce the checksum that it can be given, so it is compared here.
    let unpacked =
        tokio::time::timeout(DOWNLOAD_TIMEOUT, extract(Default::default(), url, destination, None, None))
            .await
            .with_context(|| format!("{path} took too long"))?
            .with_context(|| format!("cannot download {path}"))?;
    let actual = hex(&unpacked.sha256[..]);
    ensure!(actual == sha256, "{path} has sha256 {actual}, but {sha256} is pinned");
    Ok(())
}

/// Moves everything in `from` into `to`, merging the folders that both have.
fn move_contents(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            move_contents(&entry.path(), &target)?;
        } else {
            fs::rename(entry.path(), target)?;
        }
    }
    Ok(())
}
