//! Recordings of a job's policy calls.
//!
//! A recording is JSON lines: a header, then one line for each question. Inputs and answers are the
//! contract's own types, which never change. A new interface adds a kind of line within the same version.

mod recorder;

pub use recorder::Recorder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const FORMAT: &str = "bailiff-recording";
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: String,
    pub version: u32,
    /// The base first.
    pub policies: Vec<RecordedPolicy>,
    pub needs: Vec<String>,
}

/// A policy that took part in a recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecordedPolicy {
    /// Its own name.
    pub name: String,
    /// The name, path or label that it was loaded by.
    pub source: String,
    /// `sha256:` and the hash of its component.
    pub digest: String,
    /// Its settings.
    pub settings: Value,
}
