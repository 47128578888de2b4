//! Kubernetes objects in files: `-f`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::yaml::Text;

const MAX_MEBIBYTES: usize = 64;

/// An object that has an API version, a kind and a name.
pub struct Manifest(pub Value);

impl Manifest {
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }
}

/// The objects in a file, in a folder's YAML and JSON files, or with `-` on standard input.
pub fn read(path: &Path, is_recursive: bool) -> Result<Vec<Manifest>> {
    if path == Path::new("-") {
        return parse(&Text::read("standard input".to_owned(), Ok(std::io::stdin()), MAX_MEBIBYTES)?);
    }
    let read =
        |file: PathBuf| parse(&Text::read(file.display().to_string(), File::open(&file), MAX_MEBIBYTES)?);
    let each: Vec<_> = files_in(path, is_recursive)?.into_iter().map(read).collect::<Result<_>>()?;
    Ok(each.into_iter().flatten().collect())
}

/// The path itself or, if it is a folder, its YAML and JSON files by name.
pub fn files_in(path: &Path, is_recursive: bool) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", path.display()))?;
    entries.sort();
    entries.retain(|entry| match entry.is_dir() {
        true => is_recursive && !entry.is_symlink(),
        false => {
            entry.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end == *known))
        }
    });
    Ok(entries.iter().map(|entry| files_in(entry, is_recursive)).collect::<Result<Vec<_>>>()?.concat())
}

fn parse(text: &Text) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for (index, document) in text.documents::<Value>()?.into_iter().enumerate() {
        flatten(document, &mut manifests)
            .with_context(|| format!("{}, document {}", text.name, index + 1))?;
    }
    Ok(manifests)
}

/// Adds the object or, if it is a list, its items.
pub fn flatten(mut object: Value, into: &mut Vec<Manifest>) -> Result<()> {
    let list_of = object["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    match (list_of, object.get_mut("items").map(Value::take)) {
        _ if object.is_null() => Ok(()),
        (Some(_), Some(Value::Null)) => Ok(()),
        (Some(kind), Some(Value::Array(items))) => {
            items.into_iter().enumerate().try_for_each(|(index, mut item)| {
                // The items of a typed list, such as a PodList, do not say what they are.
                if let Some(fields) = item.as_object_mut().filter(|_| !kind.is_empty()) {
                    fields.entry("kind").or_insert_with(|| kind.as_str().into());
                    fields.entry("apiVersion").or_insert_with(|| object["apiVersion"].clone());
                }
                flatten(item, into).with_context(|| format!("item {}", index + 1))
            })
        }
        _ => {
            ensure!(object.is_object(), "it is not a Kubernetes object");
            let manifest = Manifest(object);
            if let Some(missing) =
                ["/apiVersion", "/kind", "/metadata/name"].iter().find(|field| manifest.text(field).is_none())
            {
                bail!("it has no {} that is text", missing[1..].replace('/', "."));
            }
            into.push(manifest);
            Ok(())
        }
    }
}
