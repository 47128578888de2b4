//! Tar files whose bytes follow from their contents and one time.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

/// Files that belong to root, and that anyone may read.
#[derive(Default)]
pub struct Tarball(BTreeMap<PathBuf, Entry>);

enum Entry {
    Folder,
    File(Vec<u8>),
    Program(Vec<u8>),
}

impl Tarball {
    /// Adds a file, in place of any other at `path`.
    pub fn add(&mut self, path: impl AsRef<Path>, contents: impl Into<Vec<u8>>) {
        self.insert(path.as_ref(), Entry::File(contents.into()));
    }

    pub fn add_program(&mut self, path: impl AsRef<Path>, contents: Vec<u8>) {
        self.insert(path.as_ref(), Entry::Program(contents));
    }

    /// Adds a file or a whole folder of this machine, and follows symbolic links.
    pub fn copy(&mut self, path: &Path, source: &Path) -> Result<()> {
        let unreadable = || format!("cannot read {}", source.display());
        if !source.is_dir() {
            self.add(path, fs::read(source).with_context(unreadable)?);
            return Ok(());
        }
        for entry in fs::read_dir(source).with_context(unreadable)? {
            let name = entry.with_context(unreadable)?.file_name();
            self.copy(&path.join(&name), &source.join(&name))?;
        }
        Ok(())
    }

    /// `time` is in seconds since 1970.
    pub fn finish(&self, time: u64) -> io::Result<Vec<u8>> {
        let mut builder = Builder::new(Vec::new());
        for (path, entry) in &self.0 {
            let (kind, mode, contents) = match entry {
                Entry::Folder => (EntryType::Directory, 0o755, b"".as_slice()),
                Entry::File(contents) => (EntryType::Regular, 0o644, contents.as_slice()),
                Entry::Program(contents) => (EntryType::Regular, 0o755, contents.as_slice()),
            };
            let mut header = Header::new_ustar();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(time);
            header.set_size(contents.len() as u64);
            builder.append_data(&mut header, path, contents)?;
        }
        builder.into_inner()
    }

    fn insert(&mut self, path: &Path, entry: Entry) {
        let folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        self.0.extend(folders.map(|folder| (folder.to_owned(), Entry::Folder)));
        self.0.insert(path.to_owned(), entry);
    }
}

/// The header has neither a name nor a time.
pub fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
