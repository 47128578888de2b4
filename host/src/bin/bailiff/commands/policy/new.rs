//! `policy new`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};
use serde_json::json;

use crate::exit::Usage;
use crate::output::Format;

static TEMPLATE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/template");
static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/sdk");
static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/wit");

const HELP: &str = "\
Example:
  bailiff policy new mine";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct New {
    /// The folder to make. Its last part names the policy
    folder: PathBuf,
}

impl New {
    pub fn run(&self, format: Format) -> Result<()> {
        let name = self.folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let is_plain = |character: char| character.is_ascii_alphanumeric() || matches!(character, '-' | '_');
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !name.chars().all(is_plain) {
            bail!(Usage(format!(
                "{name:?} cannot name a policy; begin with a letter, and use letters, digits, - and _"
            )));
        }
        let shown = self.folder.display();
        write(&self.folder, name).with_context(|| format!("cannot make {shown}"))?;
        let lines = [
            format!("Made {shown}. The policy is src/lib.rs. In that folder:"),
            "  cargo test             runs its unit tests".to_owned(),
            format!("  bailiff policy build   gives {name}.wasm"),
            "  bailiff policy test    runs cases/ against that".to_owned(),
        ];
        format.say(lines, json!({"event": "created", "name": name, "folder": shown.to_string()}));
        Ok(())
    }
}

fn write(folder: &Path, name: &str) -> std::io::Result<()> {
    folder.parent().map_or(Ok(()), fs::create_dir_all)?;
    // This fails if the folder exists, so nothing is ever overwritten.
    fs::create_dir(folder)?;
    for (files, place) in [(&TEMPLATE, ""), (&SDK, "sdk/src"), (&WIT, "sdk/wit")] {
        fs::create_dir_all(folder.join(place))?;
        files.extract(folder.join(place))?;
    }
    // Under their real names, cargo would take the template for a package and leave it out of ours.
    for (from, to) in [("Cargo.toml.in", "Cargo.toml"), ("sdk.toml.in", "sdk/Cargo.toml")] {
        let manifest = fs::read_to_string(folder.join(from))?;
        fs::write(
            folder.join(to),
            manifest.replace("{{name}}", name).replace("{{version}}", env!("CARGO_PKG_VERSION")),
        )?;
        fs::remove_file(folder.join(from))?;
    }
    fs::write(folder.join(".gitignore"), "/target\n/*.wasm\n")
}
