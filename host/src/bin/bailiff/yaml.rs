//! Reads the YAML and JSON files that users bring.

use std::fmt;
use std::io::Read;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Spanned};

const MIB: usize = 1 << 20;

/// Takes UTF-8, and UTF-16 with a byte order mark, which is what Windows PowerShell's `>` writes.
pub fn decoded(from: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(from)
}

/// A parser's message with its place in front, in the form that editors can jump to.
pub fn at(
    name: &str,
    (line, column): (impl fmt::Display, impl fmt::Display),
    message: &str,
) -> anyhow::Error {
    let message = message.replace(&format!(" at line {line}, column {column}"), "");
    anyhow!("{name}:{line}:{column}: {}", message.replace(&format!(" at line {line} column {column}"), ""))
}

/// A file's text, and what to call it in errors.
pub struct Text {
    pub name: String,
    text: String,
}

impl Text {
    pub fn read(name: String, from: std::io::Result<impl Read>, max_mebibytes: usize) -> Result<Self> {
        let mut bytes = Vec::new();
        let limit = max_mebibytes * MIB;
        from.and_then(|from| decoded(from).take(limit as u64 + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {name}"))?;
        // First, since the limit may have cut a character in two.
        ensure!(bytes.len() <= limit, "{name} is larger than the limit of {max_mebibytes} MiB");
        let text = String::from_utf8(bytes).with_context(|| format!("cannot read {name} as UTF-8"))?;
        Ok(Self { name, text })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn document<T: DeserializeOwned>(&self) -> Result<T> {
        serde_saphyr::from_str_with_options(&self.text, self.options()).map_err(|error| self.explain(&error))
    }

    pub fn documents<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        serde_saphyr::from_str_multiple_with_options(&self.text, self.options())
            .map_err(|error| self.explain(&error))
    }

    /// `FILE:LINE:COLUMN` of the deepest key or entry that exists along the path.
    pub fn place(&self, path: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let outline: Outline = self.document().unwrap_or_default();
        let entries = path.into_iter().scan(&outline, |outline, key| {
            let (_, location, inner) = outline.0.iter().find(|(name, ..)| name == key.as_ref())?;
            *outline = inner;
            Some(location)
        });
        entries
            .last()
            .map_or_else(|| self.name.clone(), |at| format!("{}:{}:{}", self.name, at.line(), at.column()))
    }

    /// The size limit already bounds the counts. Nesting and what aliases copy keep their own limits.
    fn options(&self) -> serde_saphyr::Options {
        let most = self.text.len().max(MIB);
        serde_saphyr::options! {
            strict_booleans: true,
            with_snippet: false,
            emit_comments: false,
            budget: serde_saphyr::budget! {
                max_events: 4 * most,
                max_nodes: 2 * most,
                max_documents: most,
                max_anchors: most,
                max_aliases: most,
                max_merge_keys: most,
                enforce_alias_anchor_ratio: false,
            },
        }
    }

    fn explain(&self, error: &serde_saphyr::Error) -> anyhow::Error {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        match error.location() {
            Some(place) => at(&self.name, (place.line(), place.column()), &message),
            None => anyhow!("{}: {message}", self.name),
        }
    }
}

/// Where each key and list entry of a document stands.
#[derive(Default)]
struct Outline(Vec<(String, Location, Outline)>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

macro_rules! ignore_scalars {
    ($($method:ident($($scalar:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    ignore_scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_element::<Spanned<Self>>()? {
            self.0.push((self.0.len().to_string(), entry.referenced, entry.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, Self>()? {
            self.0.push((key.value, key.referenced, value));
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn document(text: &str) -> Result<Value> {
        Text::read("file".to_owned(), Ok(text.as_bytes()), 1)?.document()
    }

    #[test]
    fn a_file_is_too_large_wherever_the_limit_cuts_it() {
        let refusal = document(&"é".repeat(MIB)).unwrap_err().to_string();
        assert_eq!(refusal, "file is larger than the limit of 1 MiB");
    }

    #[test]
    fn a_repeated_key_is_a_mistake() {
        let refusal = document("a: 1\na: 2\n").unwrap_err().to_string();
        assert!(refusal.starts_with("file:2:") && refusal.contains("duplicate"), "{refusal}");
    }

    #[test]
    fn only_the_size_of_a_file_limits_its_comments_and_aliases() {
        assert_eq!(document(&format!("-\n{}  a\n", "  # comment\n".repeat(200))).unwrap(), json!(["a"]));
        let merges = document(&format!("- &a {{b: 1}}\n{}", "- <<: *a\n".repeat(10_001))).unwrap();
        assert_eq!(merges, Value::Array(vec![json!({"b": 1}); 10_002]));
    }
}
