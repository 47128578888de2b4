//! The file of `--config`: policies, their settings and grants.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use bailiff_host::{Fault, Grant, PolicyError, Sandbox};
use serde::Deserialize;
use serde_json::Value;

use crate::yaml::Text;

const VERSION: u32 = 1;
const MAX_MEBIBYTES: usize = 1;

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "version")]
    _version: u32,
    base: Option<Written>,
    policies: Option<Vec<Written>>,
    allow: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    policy: String,
    settings: Option<serde_json::Map<String, Value>>,
}

/// A policy to load.
pub struct Entry {
    /// A shipped policy's name, a path or an OCI reference.
    pub source: PathBuf,
    pub settings: Option<Value>,
    /// The keys that lead to it in the file. Empty if it is from a flag.
    path: Vec<String>,
}

impl Entry {
    /// Whether it is this policy, however the path is spelt.
    pub fn is(&self, source: &Path) -> bool {
        // A shipped policy's name is no path, even beside a file of that name.
        let file = |source: &Path| source.canonicalize().ok().filter(|_| is_path(source));
        self.source == source || file(&self.source).is_some_and(|own| Some(own) == file(source))
    }
}

impl From<&PathBuf> for Entry {
    fn from(source: &PathBuf) -> Self {
        Self { source: source.clone(), settings: None, path: Vec::new() }
    }
}

/// Whether a policy's source is neither a shipped one's name nor an OCI reference.
pub fn is_path(source: &Path) -> bool {
    !source.to_string_lossy().starts_with(crate::registry::SCHEME) && !Sandbox::is_name(source)
}

/// Takes a policy's path as relative to this folder. Other sources stay as they are.
pub fn locate(source: &Path, folder: &Path) -> PathBuf {
    if is_path(source) { folder.join(source) } else { source.to_owned() }
}

#[derive(Default)]
pub struct Config {
    pub base: Option<Entry>,
    pub policies: Vec<Entry>,
    pub grants: Vec<Grant>,
    text: Option<Text>,
}

impl Config {
    pub fn read(file: &Path) -> Result<Self> {
        let text = Text::read(file.display().to_string(), File::open(file), MAX_MEBIBYTES)?;
        // First, so that a newer file is not blamed for its newer keys.
        let Versioned { version } = text.document()?;
        ensure!(
            version == VERSION,
            "{}: this release reads version {VERSION}, not {version}",
            text.place(["version"])
        );
        let document: Document = text.document()?;

        let entry = |Written { policy, settings }, path: &[&str]| {
            let source = locate(Path::new(&policy), file.parent().unwrap_or(file));
            Entry {
                source,
                settings: settings.map(Value::Object),
                path: path.iter().map(ToString::to_string).collect(),
            }
        };
        let grants = document.allow.iter().flatten().enumerate().map(|(index, name)| {
            name.parse().map_err(|error| anyhow!("{}: {error}", text.place(["allow", &index.to_string()])))
        });
        let policies = document.policies.into_iter().flatten().enumerate();
        Ok(Self {
            base: document.base.map(|base| entry(base, &["base"])),
            policies: policies
                .map(|(index, written)| entry(written, &["policies", &index.to_string()]))
                .collect(),
            grants: grants.collect::<Result<_>>()?,
            text: Some(text),
        })
    }

    /// Says where in the file the cause of a failure to load stands.
    pub fn blame(&self, entry: &Entry, error: anyhow::Error) -> anyhow::Error {
        let (key, inner) = match error.downcast_ref().map(PolicyError::fault) {
            Some(Fault::Settings { path, .. }) => ("settings", path.as_slice()),
            _ => ("policy", &[][..]),
        };
        match self.text.as_ref().filter(|_| !entry.path.is_empty()) {
            Some(text) => {
                let path = entry
                    .path
                    .iter()
                    .map(String::as_str)
                    .chain([key])
                    .chain(inner.iter().map(String::as_str));
                let place = text.place(path);
                error.context(place)
            }
            None if key == "settings" => anyhow!("{error}; settings go in the file of --config"),
            None => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_not_the_file_of_that_name() {
        // Tests run in the crate's folder, so all of these exist.
        let is = |entry: &str, source: &str| Entry::from(&PathBuf::from(entry)).is(Path::new(source));
        assert!(is("src", "src") && is("./src", "src/../src"));
        assert!(!is("src", "./src") && !is("./src", "src"));
    }
}
