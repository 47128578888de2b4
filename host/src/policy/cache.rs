//! Compiled policies on disk. Every failure here only means compiling again.
//!
//! An entry is the SHA-256 of its machine code, then the code. Wasmtime's own cache has no checksum, and
//! would run whatever a damaged file decoded to.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

const MAX_ENTRIES: usize = 64;
const EXTENSION: &str = "compiled";

pub struct Entry<'a> {
    engine: &'a Engine,
    folder: &'a Path,
    path: PathBuf,
}

impl<'a> Entry<'a> {
    pub fn new(folder: &'a Path, engine: &'a Engine, component_digest: &[u8]) -> Self {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let name = format!("{}-{:016x}.{EXTENSION}", hex::encode(component_digest), settings.finish());
        Self { engine, folder, path: folder.join(name) }
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check machine code")]
    pub fn load(&self) -> Option<Component> {
        if !is_private(self.folder) {
            return None;
        }
        let stored = fs::read(&self.path).ok()?;
        let (checksum, code) = stored.split_first_chunk::<32>()?;
        if Sha256::digest(code)[..] != checksum[..] {
            return None;
        }
        // SAFETY: only its owner can write to the folder, and the checksum shows that these are the bytes
        // that `store` got from wasmtime, which itself refuses those of another version or configuration.
        unsafe { Component::deserialize(self.engine, code) }.ok()
    }

    pub fn store(&self, component: &Component) -> io::Result<()> {
        let code = component.serialize().map_err(io::Error::other)?;
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(self.folder)?;

        let mut file = tempfile::NamedTempFile::new_in(self.folder)?;
        file.write_all(&Sha256::digest(&code))?;
        file.write_all(&code)?;
        file.persist(&self.path)?;
        self.drop_oldest()
    }

    fn drop_oldest(&self) -> io::Result<()> {
        let paths = fs::read_dir(self.folder)?.flatten().map(|entry| entry.path());
        let mut entries: Vec<_> =
            paths.filter(|path| path.extension().is_some_and(|end| end == EXTENSION)).collect();
        entries.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
        entries.iter().rev().skip(MAX_ENTRIES).try_for_each(fs::remove_file)
    }
}

/// Whoever can write an entry can run code in this process.
#[cfg(unix)]
fn is_private(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let is_trusted = |owner| owner == 0 || owner == rustix::process::geteuid().as_raw();
    folder.metadata().is_ok_and(|folder| folder.mode() & 0o022 == 0 && is_trusted(folder.uid()))
}

#[cfg(not(unix))]
fn is_private(_folder: &Path) -> bool {
    true
}
