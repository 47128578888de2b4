//! Folders that are made once, in the user's cache folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rattler_digest::{Sha256, compute_bytes_digest};

/// The folder for `name` and `inputs`. Unless it is already there, `make` is given an empty folder to work
/// in, and returns the one inside it that is to be kept.
///
/// The folder appears by a rename, so if it exists it is complete. Its name changes with `inputs`, so it
/// never has to be updated in place.
pub fn cached(name: &str, inputs: &str, make: impl FnOnce(&Path) -> Result<PathBuf>) -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("cannot find the user's cache folder")?.join("bailiff/tools");
    let entry = format!("{name}-{}", &sha256(inputs.as_bytes())[..12]);
    let folder = cache.join(&entry);
    if folder.exists() {
        return Ok(folder);
    }

    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let lock = File::create(cache.join(format!("{entry}.lock")))
        .with_context(|| format!("cannot write in {}", cache.display()))?;
    eprintln!("Putting {name} into {}", cache.display());
    lock.lock().context("cannot lock the cache folder")?;
    // Whoever held the lock may have done the work.
    if folder.exists() {
        return Ok(folder);
    }

    let scratch = cache.join(format!("{entry}.partial"));
    // A killed run leaves its scratch folder behind.
    if scratch.exists() {
        fs::remove_dir_all(&scratch)?;
    }
    fs::create_dir(&scratch)?;
    fs::rename(make(&scratch)?, &folder)?;
    fs::remove_dir_all(&scratch)?;
    Ok(folder)
}

/// The SHA-256 digest of `bytes`, as text.
pub fn sha256(bytes: &[u8]) -> String {
    hex(&compute_bytes_digest::<Sha256>(bytes)[..])
}

/// A digest as text.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
