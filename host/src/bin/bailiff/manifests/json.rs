//! Reads JSON as a stream. The items of a list are passed on as they are read, so that it is never in memory
//! whole.

use std::fmt;
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::unpacker::{Unpacker, item_kind, labelled};

/// Whether a file that begins so is JSON. As for kubectl, the first two documents decide, since YAML may be
/// JSON with `---` between.
pub fn begins(head: &[u8], is_whole: bool) -> bool {
    // A number that is cut short would count as a mistake.
    let end = if is_whole { head.len() } else { head.iter().rposition(|byte| *byte == b',').unwrap_or(0) };
    let documents = serde_json::Deserializer::from_slice(&head[..end]).into_iter::<IgnoredAny>();
    documents.take(2).find_map(Result::err).is_none_or(|error| error.is_eof())
}

pub fn read(name: &str, from: impl Read, unpacker: &mut Unpacker<'_, '_>) -> anyhow::Result<()> {
    let mut json = serde_json::Deserializer::from_reader(BufReader::with_capacity(1 << 16, from));
    while json.end().is_err() {
        json.deserialize_any(Document(unpacker))
            .map_err(|error| crate::yaml::at(name, (error.line(), error.column()), &error.to_string()))?;
    }
    Ok(())
}

fn unpack<E: Error>(unpacker: &mut Unpacker<'_, '_>, document: Value) -> Result<(), E> {
    unpacker.unpack(document).map_err(|error| E::custom(format_args!("{error:#}")))
}

struct Document<'a, 'b, 'c>(&'a mut Unpacker<'b, 'c>);

impl<'de> Visitor<'de> for Document<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            unpack::<A::Error>(self.0, item)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut fields = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let may_be_list = !fields.contains_key("kind") || item_kind(&fields).is_some();
            let value = if key == "items" && may_be_list {
                entries.next_value_seed(Items { list: &fields, unpacker: &mut *self.0 })?
            } else {
                entries.next_value()?
            };
            fields.insert(key, value);
        }
        unpack(self.0, fields.into())
    }
}

/// Gives the items that cannot be passed on until the rest of the list has said what they are.
struct Items<'a, 'b, 'c> {
    /// As far as it has been read.
    list: &'a Map<String, Value>,
    unpacker: &'a mut Unpacker<'b, 'c>,
}

impl<'de> DeserializeSeed<'de> for Items<'_, '_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_, '_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of Kubernetes objects")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    /// Then it is no list after all.
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Value, A::Error> {
        <Value as Deserialize>::deserialize(MapAccessDeserializer::new(entries))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(item) = items.next_element()? {
            let item = labelled(item, self.list);
            let is_typed = item["apiVersion"].as_str().is_some_and(|version| !version.is_empty());
            if is_typed || self.list.get("kind").is_some_and(|kind| kind == "List") {
                unpack::<A::Error>(self.unpacker, item)?;
            } else {
                kept.push(item);
            }
        }
        Ok(kept.into())
    }
}
