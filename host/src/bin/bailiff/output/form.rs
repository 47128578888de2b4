//! The values of `--output`.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Format;

/// Every command has the first two. Only `check` has the others.
#[derive(Clone, Copy, ValueEnum)]
pub enum Form {
    Text,
    Json,
    Sarif,
    Markdown,
}

impl Form {
    /// It takes every form, since the flag may come before the command. Help and completions offer
    /// those of `check` only if asked to.
    pub fn parser(offers_all: bool) -> impl TypedValueParser<Value = Self> {
        let values = Self::value_variants()
            .iter()
            .filter_map(|form| Some(form.to_possible_value()?.hide(!offers_all && form.format().is_none())));
        PossibleValuesParser::new(values).try_map(|name| Self::from_str(&name, false))
    }

    /// None if only `check` has it.
    pub fn format(self) -> Option<Format> {
        match self {
            Self::Text => Some(Format::Text),
            Self::Json => Some(Format::Json),
            Self::Sarif | Self::Markdown => None,
        }
    }
}
