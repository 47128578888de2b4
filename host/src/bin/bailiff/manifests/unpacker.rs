//! Finds the objects in a document: itself, or the items of a list.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::Manifest;

/// Is given each object in turn, with the line on which it begins.
pub type LocatedSink<'a> = dyn FnMut(Manifest, usize) -> Result<()> + 'a;

/// The lines on which a document begins, and each of its items if it is a list.
#[derive(Default)]
pub struct Place {
    pub line: usize,
    pub items: Vec<usize>,
}

impl Place {
    pub fn at(line: usize) -> Self {
        Self { line, items: Vec::new() }
    }
}

/// What becomes of a document that is no Kubernetes object, such as a `Chart.yaml`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strays {
    Refused,
    PassedOver,
}

pub struct Unpacker<'a, 'b> {
    take: &'a mut LocatedSink<'b>,
    strays: Strays,
    pub wants_lines: bool,
    pub has_passed_over: bool,
}

impl<'a, 'b> Unpacker<'a, 'b> {
    pub fn new(strays: Strays, take: &'a mut LocatedSink<'b>) -> Self {
        Self { take, strays, wants_lines: false, has_passed_over: false }
    }

    pub fn unpack(&mut self, document: Value, place: &Place) -> Result<()> {
        match document {
            Value::Null => Ok(()),
            // As `jq .items` gives.
            Value::Array(items) => self.unpack_items(items, &Map::new(), place),
            Value::Object(mut list) if is_list(&list) => {
                let items = list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
                self.unpack_items(items.unwrap_or_default(), &list, place)
            }
            stray if self.strays == Strays::PassedOver && !resembles_object(&stray) => {
                self.has_passed_over = true;
                Ok(())
            }
            object => {
                ensure!(object.is_object(), "it is not a Kubernetes object");
                match ["apiVersion", "kind"].into_iter().find(|field| !is_text(&object[*field])) {
                    Some(missing) => bail!("it has no {missing} that is text"),
                    None => (self.take)(Manifest(object), place.line),
                }
            }
        }
    }

    fn unpack_items(&mut self, items: Vec<Value>, list: &Map<String, Value>, place: &Place) -> Result<()> {
        items.into_iter().enumerate().try_for_each(|(index, item)| {
            let place = Place::at(place.items.get(index).copied().unwrap_or(place.line));
            self.unpack(labelled(item, list), &place).with_context(|| format!("item {}", index + 1))
        })
    }
}

fn is_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

/// For kubectl, whatever has items is a list. But a custom object may have a field of that name.
pub fn is_list(fields: &Map<String, Value>) -> bool {
    let has_name = fields.get("metadata").is_some_and(|metadata| !metadata["name"].is_null());
    matches!(fields.get("items"), Some(Value::Null | Value::Array(_)))
        && fields.get("kind").is_some_and(is_text)
        && (item_kind(fields).is_some() || !has_name)
}

/// Whether it is an object or a list of them, though perhaps one that has lost its kind. Other files share
/// one of these fields by chance, as a `Chart.yaml` does.
fn resembles_object(value: &Value) -> bool {
    let types = ["apiVersion", "kind"].into_iter().filter(|field| is_text(&value[*field]));
    let parts = ["metadata", "spec", "status"].into_iter().filter(|field| value[*field].is_object());
    types.chain(parts).count() > 1
        || value["items"].as_array().is_some_and(|items| items.iter().any(resembles_object))
}

/// For a list, the kind of its items, which is empty if they may be of any.
pub fn item_kind(object: &Map<String, Value>) -> Option<&str> {
    object.get("kind")?.as_str()?.strip_suffix("List")
}

/// The items of a typed list, such as a PodList, do not say what they are.
pub fn labelled(mut item: Value, list: &Map<String, Value>) -> Value {
    let kind = item_kind(list).filter(|kind| !kind.is_empty());
    if let (Some(fields), Some(kind), Some(version)) = (item.as_object_mut(), kind, list.get("apiVersion")) {
        for (field, label) in [("kind", Value::from(kind)), ("apiVersion", version.clone())] {
            if !fields.get(field).is_some_and(is_text) {
                fields.insert(field.to_owned(), label);
            }
        }
    }
    item
}
