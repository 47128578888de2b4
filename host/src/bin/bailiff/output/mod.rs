//! Shows events: as a live view on a terminal, as plain lines when piped, or as JSON.

pub mod check;
mod errors;
mod form;
mod frame;
pub mod lines;
mod live;
mod page;
pub mod plan;
mod roll;
mod screen;
pub mod status;
mod timeline;
pub mod why;

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::anyhow;
use bailiff_host::{DryRun, Event, Proof};
pub use errors::{among_files, error, explain};
pub use form::Form;
use lines::Tone;
use live::Live;
use roll::{Abort, Roll};
use serde_json::json;

/// The version of the JSON lines. Fields and values may be added within it.
const JSON_VERSION: u32 = 1;

static WRITE_FAILURE: OnceLock<std::io::Error> = OnceLock::new();

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Format {
    /// Prints one or the other.
    pub fn say(self, lines: impl IntoIterator<Item = impl AsRef<str>>, json: serde_json::Value) {
        match self {
            Self::Text => {
                for line in lines {
                    print(&inert(line.as_ref()));
                }
            }
            Self::Json => print_json(json),
        }
    }
}

pub enum Output {
    Json(DryRun),
    Plain(DryRun),
    Live(Box<Live>),
    Roll(Box<Roll>),
    Abort(Abort),
}

impl Output {
    pub fn new(format: Format, dry_run: DryRun) -> Self {
        match format {
            Format::Json => Self::Json(dry_run),
            Format::Text if is_terminal() && dry_run == DryRun::None => Self::Live(Box::new(Live::new())),
            Format::Text => Self::Plain(dry_run),
        }
    }

    pub fn of_roll(format: Format, until: Proof) -> Self {
        match format {
            Format::Json => Self::Json(DryRun::None),
            Format::Text => Self::Roll(Box::new(Roll::new(until, is_terminal()))),
        }
    }

    pub fn of_abort(format: Format, dry_run: DryRun) -> Self {
        match format {
            Format::Json => Self::Json(dry_run),
            Format::Text => Self::Abort(Abort(dry_run)),
        }
    }

    pub fn show(&mut self, event: &Event) {
        match self {
            Self::Json(dry_run) => {
                let mut line = json!(event);
                if *dry_run != DryRun::None {
                    line["dryRun"] = true.into();
                }
                print_json(line);
            }
            Self::Plain(dry_run) => {
                for line in lines::describe(&event.change, *dry_run) {
                    line.print();
                }
            }
            Self::Live(live) => live.show(&event.change),
            Self::Roll(roll) => roll.show(&event.change),
            Self::Abort(abort) => abort.show(&event.change),
        }
    }

    pub fn redraw(&mut self) {
        match self {
            Self::Live(live) => live.redraw(),
            Self::Roll(roll) => roll.redraw(),
            Self::Json(_) | Self::Plain(_) | Self::Abort(_) => {}
        }
    }
}

fn is_terminal() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// A reader that has gone, as after `| head`, is no reason to leave a node half drained.
pub fn print(line: &str) {
    if let Err(error) = writeln!(std::io::stdout(), "{line}")
        && error.kind() != ErrorKind::BrokenPipe
    {
        WRITE_FAILURE.get_or_init(|| error);
    }
}

/// Fails if any output was lost, as on a full disk.
pub fn ensure_written() -> anyhow::Result<()> {
    WRITE_FAILURE
        .get()
        .map_or(Ok(()), |error| Err(anyhow!("the command has ended, but its output is incomplete: {error}")))
}

fn print_json(mut line: serde_json::Value) {
    line["version"] = JSON_VERSION.into();
    print(&inert_json(&line));
}

/// JSON escapes only the first 32 control characters, and a terminal obeys others too.
pub fn inert_json(json: &serde_json::Value) -> String {
    let mut text = String::new();
    for character in json.to_string().chars() {
        if is_unsafe(character) {
            text += &format!("\\u{:04x}", character as u32);
        } else {
            text.push(character);
        }
    }
    text
}

/// `45s`, `2m05s`, `3h20m` or `2d04h`.
fn clock(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn warn(format: Format, code: &str, message: &str) {
    match format {
        Format::Json => print_json(json!({"event": "warning", "reason": {"code": code, "message": message}})),
        Format::Text => lines::Line::new(Tone::Warning, format!("Warning: {message}")).print(),
    }
}

/// Control characters, and the marks that reorder text.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a policy or the cluster, made safe to put on one line of a terminal or a log.
pub fn inert(text: &str) -> String {
    let escape = |character: char| {
        if is_unsafe(character) { character.escape_default().to_string() } else { character.into() }
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_stay_text() {
        assert_eq!(super::inert("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\n\u{9b}\u{202e}é");
    }
}
