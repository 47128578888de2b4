//! Kubernetes objects in files: `-f`.

use std::fmt;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::yaml::{self, Text};

const MAX_JSON_GIBIBYTES: u64 = 4;

/// YAML is read whole, at about ten times its size in memory.
const MAX_YAML_MEBIBYTES: usize = 256;

/// An object that has an API version and a kind.
pub struct Manifest(pub Value);

impl Manifest {
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn name(&self) -> Result<&str> {
        self.text("/metadata/name").context("it has no metadata.name that is text")
    }
}

/// Is given each object in turn.
pub type Sink<'a> = dyn FnMut(Manifest) -> Result<()> + 'a;

/// Reads a file, a folder's YAML and JSON files, or with `-` standard input.
pub fn read(path: &Path, is_recursive: bool, take: &mut Sink<'_>) -> Result<()> {
    if path == Path::new("-") {
        return parse("standard input", std::io::stdin(), 0, take);
    }
    files_in(path, is_recursive)?.iter().try_for_each(|path| {
        let name = path.display().to_string();
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (size, file) = opened.with_context(|| format!("cannot read {name}"))?;
        parse(&name, file, size, take)
    })
}

/// The path itself or, if it is a folder, its YAML and JSON files by name.
pub fn files_in(path: &Path, is_recursive: bool) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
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

/// `size` is 0 if it is not known.
fn parse(name: &str, from: impl Read, size: u64, take: &mut Sink<'_>) -> Result<()> {
    let (mut from, limit) = (BufReader::new(yaml::decoded(from)), MAX_JSON_GIBIBYTES << 30);
    // As for kubectl, JSON is what begins with a brace.
    let start = from.fill_buf().with_context(|| format!("cannot read {name}"))?.trim_ascii_start();
    if !start.starts_with(b"{") || has_extension(Path::new(name), &["yaml", "yml"]) {
        let too_large = format!("{name} is larger than the limit of {MAX_YAML_MEBIBYTES} MiB for YAML");
        ensure!(
            size <= (MAX_YAML_MEBIBYTES as u64) << 20,
            "{too_large}; JSON may be {MAX_JSON_GIBIBYTES} GiB"
        );
        let documents = Text::read(name.to_owned(), Ok(from), MAX_YAML_MEBIBYTES)?.documents()?;
        return documents.into_iter().zip(1..).try_for_each(|(document, number)| {
            flatten(document, take).with_context(|| format!("{name}, document {number}"))
        });
    }

    let too_large = || anyhow!("{name} is larger than the limit of {MAX_JSON_GIBIBYTES} GiB");
    ensure!(size <= limit, too_large());
    let mut from = from.take(limit + 1);
    let mut json = serde_json::Deserializer::from_reader(BufReader::with_capacity(1 << 16, &mut from));
    let mut parsed = Ok(());
    while parsed.is_ok() && json.end().is_err() {
        parsed = json.deserialize_map(Document(take));
    }
    drop(json);
    ensure!(from.limit() > 0, too_large());
    parsed.map_err(|error| yaml::at(name, (error.line(), error.column()), &error.to_string()))
}

/// Gives `take` the object or, if it is a list, its items.
pub fn flatten(mut object: Value, take: &mut Sink<'_>) -> Result<()> {
    if object.is_null() {
        return Ok(());
    }
    // As `jq .items` gives.
    if let Value::Array(items) = object {
        return items.into_iter().try_for_each(|item| flatten(item, take));
    }
    let Some(fields) = object.as_object_mut() else { bail!("it is not a Kubernetes object") };
    if item_kind(fields).is_some() && matches!(fields.get("items"), Some(Value::Null | Value::Array(_))) {
        let items = fields.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
        return items.into_iter().flatten().zip(1..).try_for_each(|(item, number)| {
            flatten(labelled(item, fields), take).with_context(|| format!("item {number}"))
        });
    }
    let manifest = Manifest(object);
    match ["apiVersion", "kind"]
        .into_iter()
        .find(|field| manifest.0[field].as_str().is_none_or(str::is_empty))
    {
        Some(missing) => bail!("it has no {missing} that is text"),
        None => take(manifest),
    }
}

/// For a list, the kind of its items, which is empty if they may be of any.
fn item_kind(object: &Map<String, Value>) -> Option<&str> {
    object.get("kind")?.as_str()?.strip_suffix("List")
}

/// The items of a typed list, such as a PodList, do not say what they are.
fn labelled(mut item: Value, list: &Map<String, Value>) -> Value {
    let kind = item_kind(list).filter(|kind| !kind.is_empty());
    if let (Some(fields), Some(kind), Some(version)) = (item.as_object_mut(), kind, list.get("apiVersion")) {
        fields.entry("kind").or_insert_with(|| kind.into());
        fields.entry("apiVersion").or_insert_with(|| version.clone());
    }
    item
}

/// A JSON document. The items of a list are passed on as they are read, so that it is never in memory whole.
struct Document<'a, 'b>(&'a mut Sink<'b>);

impl<'de> Visitor<'de> for Document<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut fields = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let may_be_list = !fields.contains_key("kind") || item_kind(&fields).is_some();
            let value = if key == "items" && may_be_list {
                entries.next_value_seed(Items { list: &fields, take: self.0 })?
            } else {
                entries.next_value()?
            };
            fields.insert(key, value);
        }
        flatten(fields.into(), self.0).map_err(|error| Error::custom(format_args!("{error:#}")))
    }
}

/// Gives the items that cannot be passed on until the rest of the list has said what they are.
struct Items<'a, 'b> {
    /// As far as it has been read.
    list: &'a Map<String, Value>,
    take: &'a mut Sink<'b>,
}

impl<'de> DeserializeSeed<'de> for Items<'_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(item) = items.next_element()? {
            let item = labelled(item, self.list);
            if self.list.get("kind").is_some_and(|kind| kind == "List") || item["apiVersion"].is_string() {
                flatten(item, self.take).map_err(|error| Error::custom(format_args!("{error:#}")))?;
            } else {
                kept.push(item);
            }
        }
        Ok(kept.into())
    }
}
