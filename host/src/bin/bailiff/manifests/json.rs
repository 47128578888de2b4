//! Reads JSON as a stream. The items of a list are passed on as they are read, so that it is never in memory
//! whole.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::unpacker::{Place, Unpacker, is_list, item_kind, labelled};

/// Whether a file that begins so is JSON. As for kubectl, the first two documents decide, since YAML may be
/// JSON with `---` between.
pub fn begins(head: &[u8], is_whole: bool) -> bool {
    // A number that is cut short would count as a mistake.
    let end = if is_whole { head.len() } else { head.iter().rposition(|byte| *byte == b',').unwrap_or(0) };
    let documents = serde_json::Deserializer::from_slice(&head[..end]).into_iter::<IgnoredAny>();
    documents.take(2).find_map(Result::err).is_none_or(|error| error.is_eof())
}

pub fn read(name: &str, from: impl Read, unpacker: &mut Unpacker<'_, '_>) -> anyhow::Result<()> {
    let (from, line) = (BufReader::with_capacity(1 << 16, from), Cell::new(unpacker.wants_lines.into()));
    if unpacker.wants_lines {
        read_documents(name, Counted { from, line: &line }, &line, unpacker)
    } else {
        read_documents(name, from, &line, unpacker)
    }
}

/// Counts lines. The parser takes a byte at a time, so this is the line that it has reached.
struct Counted<'a, R> {
    from: R,
    line: &'a Cell<usize>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.from.read(buffer)?;
        self.line.set(self.line.get() + buffer[..size].iter().filter(|byte| **byte == b'\n').count());
        Ok(size)
    }
}

/// Gives a value, and the place where it begins.
struct Located<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Located<'_> {
    type Value = (Place, Value);

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        Ok((Place::at(self.0.get()), <Value as Deserialize>::deserialize(from)?))
    }
}

fn read_documents(
    name: &str,
    from: impl Read,
    line: &Cell<usize>,
    unpacker: &mut Unpacker<'_, '_>,
) -> anyhow::Result<()> {
    let mut json = serde_json::Deserializer::from_reader(from);
    while json.end().is_err() {
        json.deserialize_any(Document { unpacker: &mut *unpacker, line })
            .map_err(|error| crate::yaml::at(name, (error.line(), error.column()), &error.to_string()))?;
    }
    Ok(())
}

fn unpack<E: Error>(unpacker: &mut Unpacker<'_, '_>, document: Value, place: &Place) -> Result<(), E> {
    unpacker.unpack(document, place).map_err(|error| E::custom(format_args!("{error:#}")))
}

struct Document<'a, 'b, 'c> {
    unpacker: &'a mut Unpacker<'b, 'c>,
    line: &'a Cell<usize>,
}

impl<'de> Visitor<'de> for Document<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some((place, item)) = items.next_element_seed(Located(self.line))? {
            unpack::<A::Error>(self.unpacker, item, &place)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let (mut fields, mut place, mut has_passed_on) = (Map::new(), Place::at(self.line.get()), false);
        while let Some(key) = entries.next_key::<String>()? {
            let may_be_list = !fields.contains_key("kind") || item_kind(&fields).is_some();
            let value = if key == "items" && may_be_list {
                let (unpacker, line) = (&mut *self.unpacker, self.line);
                entries.next_value_seed(Items {
                    list: &fields,
                    unpacker,
                    line,
                    kept_lines: &mut place.items,
                    has_passed_on: &mut has_passed_on,
                })?
            } else {
                entries.next_value()?
            };
            fields.insert(key, value);
        }
        // Otherwise `delete` would remove what a custom object only mentions.
        if has_passed_on && fields.get("kind").is_some_and(Value::is_string) && !is_list(&fields) {
            return Err(A::Error::custom(
                "it is no list, but its items were read as one; put its kind first",
            ));
        }
        unpack(self.unpacker, fields.into(), &place)
    }
}

/// Gives the items that cannot be passed on until the rest of the list has said what they are.
struct Items<'a, 'b, 'c> {
    /// As far as it has been read.
    list: &'a Map<String, Value>,
    line: &'a Cell<usize>,
    kept_lines: &'a mut Vec<usize>,
    has_passed_on: &'a mut bool,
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
        while let Some((place, item)) = items.next_element_seed(Located(self.line))? {
            let item = labelled(item, self.list);
            let is_typed = item["apiVersion"].as_str().is_some_and(|version| !version.is_empty());
            if is_typed || self.list.get("kind").is_some_and(|kind| kind == "List") {
                *self.has_passed_on = true;
                unpack::<A::Error>(self.unpacker, item, &place)?;
            } else {
                kept.push(item);
                self.kept_lines.push(place.line);
            }
        }
        Ok(kept.into())
    }
}
