//! Downloading a set of tools into the user's cache folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use rattler_digest::{Sha256, compute_bytes_digest};
use rattler_package_streaming::reqwest::tokio::extract;
use tokio::runtime::Runtime;

use crate::tools::{Archive, ToolSet};

const RETRY_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(15)];
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// The folder that holds `set`, which is downloaded unless it is already there.
///
/// The folder appears by a rename, after every checksum has matched, so if it exists it is complete.
pub fn fetch(set: &ToolSet) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("cannot find the user's cache folder")?.join("bailiff/tools");
    let name = format!("{}-{}", set.name, fingerprint(set));
    let folder = cache.join(&name);
    if folder.exists() {
        return Ok(folder);
    }

    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let lock = File::create(cache.join(format!("{name}.lock")))
        .with_context(|| format!("cannot write in {}", cache.display()))?;
    eprintln!("Fetching {} into {}", set.name, cache.display());
    lock.lock().context("cannot lock the cache folder")?;
    // Whoever held the lock may have done the work.
    if !folder.exists() {
        install(set, &cache.join(format!("{name}.partial")), &folder)
            .with_context(|| format!("cannot fetch {}", set.name))?;
    }
    Ok(folder)
}

/// Changes with any pin, so that a folder never has to be updated in place.
fn fingerprint(set: &ToolSet) -> String {
    let pins: String = set.archives.iter().map(|archive| archive.sha256).collect();
    hex(&compute_bytes_digest::<Sha256>(pins)[..6])
}

fn install(set: &ToolSet, scratch: &Path, folder: &Path) -> Result<()> {
    // A killed download leaves its scratch folder behind.
    if scratch.exists() {
        fs::remove_dir_all(scratch)?;
    }
    fs::create_dir(scratch)?;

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
            (Ok(()), _) => break fs::rename(&staged, folder)?,
            (Err(error), None) => return Err(error),
            (Err(error), Some(pause)) => {
                eprintln!("warning: {error:#}; trying again");
                thread::sleep(pause);
            }
        }
    }
    Ok(fs::remove_dir_all(scratch)?)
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

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
