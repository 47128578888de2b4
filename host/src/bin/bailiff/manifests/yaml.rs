//! Turns YAML into JSON as kubectl does.
//!
//! It works from the parser's events, because `serde_saphyr`'s own values lose the spelling of a scalar such
//! as `7e41234`, whatever its options.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput};

use super::scalars;
use super::unpacker::Place;

/// As in JSON.
const MAX_DEPTH: usize = 128;

/// How much a document's anchors and aliases may copy, since a few lines of them can stand for terabytes.
const MAX_COPIED_MEBIBYTES: usize = 64;

const YAML_TAGS: &str = "tag:yaml.org,2002:";

/// Gives `take` each document in turn.
pub(super) fn read(name: &str, text: &str, mut take: impl FnMut(Value, &Place) -> Result<()>) -> Result<()> {
    for (lines_before, piece) in pieces(text) {
        let mut builder = Builder::new(piece.trim_start_matches('\u{feff}'));
        loop {
            match builder.document() {
                Ok(Some((line, document))) => {
                    let items = builder.item_lines.drain(..).map(|line| lines_before + line).collect();
                    let place = Place { line: lines_before + line, items };
                    take(document, &place).with_context(|| format!("{name}:{}", place.line))?;
                }
                Ok(None) => break,
                Err(error) => {
                    let place = (lines_before + builder.place.line(), builder.place.col() + 1);
                    return Err(crate::yaml::at(name, place, &format!("{error:#}")));
                }
            }
        }
    }
    Ok(())
}

/// kubectl cuts the text at each `---` and parses the pieces apart, so each may have a byte order mark, as
/// when files were joined. Each comes with the number of lines before it.
fn pieces(text: &str) -> Vec<(usize, &str)> {
    const SEPARATOR: &str = "---";
    let is_blank = |rest: &str| rest.is_empty() || (rest.starts_with('#') && !rest.contains('\r'));
    let (mut pieces, mut lines_before, mut start, mut offset) = (Vec::new(), 0, 0, 0);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if line.strip_prefix(SEPARATOR).map(str::trim).is_some_and(is_blank) {
            // With the separator, which a directive such as `%YAML` needs after it.
            pieces.push((lines_before, &text[start..offset + SEPARATOR.len()]));
            (lines_before, start) = (number, offset + line.len());
        }
        offset += line.len();
    }
    pieces.push((lines_before, &text[start..]));
    pieces
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    /// Of the latest event or error.
    place: Marker,
    anchors: HashMap<usize, Value>,
    copied_bytes: usize,
    /// Whether the document's field `items` is being read.
    is_in_items: bool,
    /// Where each item begins, if the document is a list.
    item_lines: Vec<usize>,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str) -> Self {
        let mut options = Options::default();
        options.set_emit_comments(false);
        let events = Parser::new_from_str_with_options(text, options);
        Self {
            events,
            place: Marker::default(),
            anchors: HashMap::new(),
            copied_bytes: 0,
            is_in_items: false,
            item_lines: Vec::new(),
        }
    }

    fn event(&mut self) -> Result<Event<'a>> {
        match self.events.next() {
            Some(Ok((event, span))) => {
                self.place = span.start;
                Ok(event)
            }
            Some(Err(error)) => {
                self.place = *error.marker();
                Err(anyhow!("{}", error.info()))
            }
            None => Ok(Event::StreamEnd),
        }
    }

    /// The next document, and the line on which it begins.
    fn document(&mut self) -> Result<Option<(usize, Value)>> {
        self.anchors.clear();
        (self.copied_bytes, self.is_in_items) = (0, false);
        loop {
            match self.event()? {
                Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd => {}
                Event::StreamEnd => return Ok(None),
                first => return Ok(Some((self.place.line(), self.value(first, 0)?))),
            }
        }
    }

    /// The value that begins with this event, inside `depth` others.
    fn value(&mut self, first: Event<'a>, depth: usize) -> Result<Value> {
        check_depth(depth)?;
        let (anchor, value) = match first {
            Event::Scalar(text, _, anchor, Some(tag)) => {
                (anchor, scalars::tagged(tag.suffix_in_namespace(YAML_TAGS).as_deref(), &text)?)
            }
            Event::Scalar(text, ScalarStyle::Plain, anchor, None) => (anchor, scalars::plain(&text)?),
            Event::Scalar(text, _, anchor, None) => (anchor, Value::String(text.into_owned())),
            Event::SequenceStart(_, anchor, _) => (anchor, self.sequence(depth + 1)?),
            Event::MappingStart(_, anchor, _) => (anchor, self.mapping(depth + 1)?),
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).context("an alias stands inside its own anchor")?;
                return copy(value, depth, &mut self.copied_bytes);
            }
            _ => bail!("a value is missing"),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&value, depth, &mut self.copied_bytes)?);
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.event()? {
                Event::SequenceEnd => return Ok(Value::Array(items)),
                first => {
                    if depth == 1 || (depth == 2 && self.is_in_items) {
                        self.item_lines.push(self.place.line());
                    }
                    items.push(self.value(first, depth)?);
                }
            }
        }
    }

    /// The last of a repeated key wins, even if it comes by a merge.
    fn mapping(&mut self, depth: usize) -> Result<Value> {
        let mut fields = Map::new();
        loop {
            let key = match self.event()? {
                Event::MappingEnd => return Ok(Value::Object(fields)),
                Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<" => None,
                first => Some(as_key(self.value(first, depth)?)?),
            };
            if depth == 1 {
                self.is_in_items = key.as_deref() == Some("items");
            }
            let first = self.event()?;
            let value = self.value(first, depth)?;
            match key {
                Some(key) => fields.extend([(key, value)]),
                None => merge(&mut fields, value)?,
            }
        }
    }
}

fn as_key(key: Value) -> Result<String> {
    match key {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        _ => bail!("a key must be text, and not {key}; if this is a template, render it first"),
    }
}

/// Of several mappings, the first wins.
fn merge(fields: &mut Map<String, Value>, source: Value) -> Result<()> {
    match source {
        Value::Object(more) => fields.extend(more),
        Value::Array(sources) => sources.into_iter().rev().try_for_each(|source| merge(fields, source))?,
        _ => bail!("<< takes a mapping, or a list of them"),
    }
    Ok(())
}

fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, "it nests deeper than the limit of {MAX_DEPTH} levels");
    Ok(())
}

/// A copy to stand at this depth, if that keeps within the limits.
fn copy(value: &Value, depth: usize, copied_bytes: &mut usize) -> Result<Value> {
    *copied_bytes += size(value, depth)?;
    ensure!(
        *copied_bytes <= MAX_COPIED_MEBIBYTES << 20,
        "its anchors and aliases copy more than the limit of {MAX_COPIED_MEBIBYTES} MiB"
    );
    Ok(value.clone())
}

/// About how many bytes it takes in memory.
fn size(value: &Value, depth: usize) -> Result<usize> {
    check_depth(depth)?;
    let inner: Result<usize> = match value {
        Value::String(text) => Ok(text.len()),
        Value::Array(items) => items.iter().map(|item| size(item, depth + 1)).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| size(value, depth + 1).map(|size| size_of::<String>() + key.len() + size))
            .sum(),
        _ => Ok(0),
    };
    Ok(size_of::<Value>() + inner?)
}
