//! A cluster that is read from files, for `plan`, `why` and `check`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::Result;
use bailiff_host::{Error, Reason, Snapshot};

use crate::{manifests, output};

/// Reads the files into an `empty` snapshot, and puts a question to it. `namespace` is for the objects that name
/// none. The warnings about the files come with the answer.
pub fn ask<T>(
    paths: &[PathBuf],
    namespace: Option<&str>,
    empty: Snapshot,
    question: impl FnOnce(&Snapshot) -> Result<T, Error>,
) -> Result<(T, Vec<Reason>)> {
    // Freeing a large cluster takes a second, and the process is about to end.
    let mut snapshot = ManuallyDrop::new(empty);
    let warnings = manifests::read_snapshot(paths, namespace, &mut snapshot)?;
    let answer = question(&snapshot).map_err(output::among_files)?;
    Ok((answer, warnings))
}
