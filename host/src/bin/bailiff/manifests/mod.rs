//! Kubernetes objects in files: `-f`.

mod inputs;
mod json;
pub mod saved;
mod scalars;
#[cfg(test)]
mod tests;
mod unpacker;
pub mod yaml;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
pub use inputs::{read_manifests, read_snapshot};
use serde_json::Value;
pub use unpacker::Strays;
use unpacker::{LocatedSink, Place, Unpacker};

use crate::yaml::Text;

const MAX_JSON_GIBIBYTES: u64 = 4;

/// A YAML document is read whole, at about ten times its size in memory.
const MAX_YAML_MEBIBYTES: usize = 256;

/// How much of a file is looked at to tell what it is.
const HEAD_BYTES: usize = 1 << 20;

const STANDARD_INPUT: &str = "-";

/// An object that has an API version and a kind.
pub struct Manifest(pub Value);

impl Manifest {
    /// A field of the metadata, unless it is absent, null or empty, which are all the same to Kubernetes.
    pub fn metadata(&self, field: &str) -> Result<Option<&str>> {
        match &self.0["metadata"][field] {
            Value::Null => Ok(None),
            Value::String(text) if text.is_empty() => Ok(None),
            Value::String(text) if text.trim().is_empty() => bail!("its metadata.{field} is blank"),
            Value::String(text) => Ok(Some(text)),
            other => bail!("its metadata.{field} is read as {other}, and not as text; put it in quotes"),
        }
    }

    pub fn name(&self) -> Result<&str> {
        self.metadata("name")?.context("it has no metadata.name")
    }
}

/// Is given each object in turn.
pub type Sink<'a> = dyn FnMut(Manifest) -> Result<()> + 'a;

/// Reads a file, a folder's YAML and JSON files, or with `-` standard input. As for kubectl, the path may be
/// several, with commas between them.
pub fn read(path: &Path, is_recursive: bool, take: &mut Sink<'_>) -> Result<()> {
    if let Some(list) = path.to_str().filter(|list| list.contains(',') && !path.exists()) {
        return list.split(',').try_for_each(|path| read(Path::new(path), is_recursive, take));
    }
    files_in(path, is_recursive)?.iter().try_for_each(|file| read_file(file, Strays::Refused, take).map(drop))
}

/// Returns whether anything in the file was passed over.
pub fn read_file(path: &Path, strays: Strays, take: &mut Sink<'_>) -> Result<bool> {
    read_located(path, strays, false, &mut |manifest, _| take(manifest))
}

/// What messages call the file.
fn name_of(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) { "standard input".to_owned() } else { path.display().to_string() }
}

/// As [`read_file`]. To count the lines of JSON takes time, so they are 0 unless they are wanted.
fn read_located(path: &Path, strays: Strays, wants_lines: bool, take: &mut LocatedSink<'_>) -> Result<bool> {
    let (name, mut unpacker) = (name_of(path), Unpacker::new(strays, take));
    unpacker.wants_lines = wants_lines;
    let parsed = if path == Path::new(STANDARD_INPUT) {
        parse(&name, std::io::stdin(), 0, &mut unpacker)
    } else {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (size, file) = opened.with_context(|| format!("cannot read {name}"))?;
        parse(&name, file, size, &mut unpacker)
    };
    match parsed {
        Err(_) if strays == Strays::PassedOver && is_other_text(path) => Ok(true),
        parsed => parsed.map(|()| unpacker.has_passed_over),
    }
}

/// Gives `take` the object or, if it is a list, its items.
pub fn flatten(document: Value, take: &mut Sink<'_>) -> Result<()> {
    Unpacker::new(Strays::Refused, &mut |manifest, _| take(manifest)).unpack(document, &Place::default())
}

/// The path itself or, if it is a folder, its YAML and JSON files by name.
pub fn files_in(path: &Path, is_recursive: bool) -> Result<Vec<PathBuf>> {
    if path == Path::new(STANDARD_INPUT) || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", path.display()))?;
    entries.sort();
    // Names with a dot in front are those of editors, of Git, and of macOS in an archive.
    entries.retain(|entry| !entry.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
    entries.retain(|entry| {
        if entry.is_dir() {
            is_recursive && !entry.is_symlink()
        } else {
            has_extension(entry, &["yaml", "yml", "json"])
        }
    });
    Ok(entries.iter().map(|entry| files_in(entry, is_recursive)).collect::<Result<Vec<_>>>()?.concat())
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|end| known.iter().any(|known| end.eq_ignore_ascii_case(known)))
}

/// Whether a file that cannot be parsed is sure to hold no object. What is not text might, once unpacked.
fn is_other_text(path: &Path) -> bool {
    Text::read(String::new(), File::open(path), MAX_YAML_MEBIBYTES).is_ok_and(|text| {
        !["\0", "apiVersion", "kind", "metadata"].iter().any(|sign| text.as_str().contains(sign))
    })
}

/// `size` is 0 if it is not known.
fn parse(name: &str, from: impl Read, size: u64, unpacker: &mut Unpacker<'_, '_>) -> Result<()> {
    let limit = MAX_JSON_GIBIBYTES << 30;
    let too_large = || anyhow!("{name} is larger than the limit of {MAX_JSON_GIBIBYTES} GiB");
    ensure!(size <= limit, too_large());

    // As kubectl does, it replaces what is not UTF-8, such as an accent in a comment that was saved as Latin-1.
    let mut from = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(from);
    let mut head = Vec::new();
    let peeked = from.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head);
    peeked.with_context(|| format!("cannot read {name}"))?;
    let from = head.as_slice().chain(from);

    let fits_yaml = size <= (MAX_YAML_MEBIBYTES as u64) << 20;
    // YAML too may begin with a bracket.
    let is_bracketed = matches!(head.trim_ascii_start().first(), Some(b'{' | b'['));
    if is_bracketed && (!fits_yaml || json::begins(&head, head.len() < HEAD_BYTES)) {
        let mut from = from.take(limit + 1);
        let parsed = json::read(name, &mut from, unpacker);
        ensure!(from.limit() > 0, too_large());
        return parsed;
    }
    ensure!(
        fits_yaml,
        "{name} is larger than the limit of {MAX_YAML_MEBIBYTES} MiB for YAML; JSON may be {MAX_JSON_GIBIBYTES} GiB"
    );
    let text = Text::read(name.to_owned(), Ok(from), MAX_YAML_MEBIBYTES)?;
    yaml::read(name, text.as_str(), |document, place| unpacker.unpack(document, place))
}
