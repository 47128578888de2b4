//! How a policy can fail.

use std::fmt;
use std::path::PathBuf;

use super::Limit;
use crate::wit::{self, Interface};
use crate::{Grant, shipped};

/// A policy could not be loaded, failed in a call, or gave a verdict that the host refuses.
#[derive(Debug)]
pub struct PolicyError(Box<Details>);

#[derive(Debug)]
struct Details {
    policy: String,
    digest: Option<String>,
    fault: Fault,
    log: Vec<String>,
}

/// What was wrong with a policy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// No shipped policy has the name.
    #[error("is not a shipped policy ({}); a file's path needs a dot or a slash", shipped::names().collect::<Vec<_>>().join(", "))]
    Unknown,
    /// Its file could not be read.
    #[error("cannot be read from {}: {cause}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// Its bytes are not a valid component.
    #[error("is not a WebAssembly component: {0}")]
    NotAComponent(String),
    /// It imports something other than the log function.
    #[error(
        "imports {0}, but a policy may import only its log function; build it for wasm32-unknown-unknown"
    )]
    Import(String),
    /// It was built for another version of the contract.
    #[error("was built for {0}, but this release runs {package}@{track}", package = wit::PACKAGE, track = wit::TRACK)]
    Version(String),
    /// It is a component, but no policy.
    #[error("does not export the interface `metadata`, which every policy has")]
    NotAPolicy,
    /// It lacks an interface that is needed.
    #[error("does not export the interface `{0}`, which is needed here")]
    Lacks(Interface),
    /// It refused its settings.
    #[error("refuses its settings{}: {message}", path.iter().fold(String::new(), |all, key| {
        if all.is_empty() { format!(" at {key}") } else { format!("{all}.{key}") }
    }))]
    #[non_exhaustive]
    Settings {
        /// The keys and list indexes that lead to the mistake.
        path: Vec<String>,
        /// The policy's words.
        message: String,
    },
    /// It went past a limit of the sandbox.
    #[error("went past its limit of {0}")]
    Limit(Limit),
    /// It panicked or trapped.
    #[error("crashed: {0}")]
    Crashed(String),
    /// Its answer breaks the contract.
    #[error("gave a bad answer: {0}")]
    Nonsense(String),
    /// It asked for something that the user has not granted.
    #[error("{action}, which needs --allow {grant}")]
    #[non_exhaustive]
    NotGranted {
        /// What it asked for.
        action: String,
        /// The grant that is missing.
        grant: Grant,
    },
}

/// The policy that answers for a verdict, which may be a recorded one.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Author {
    pub name: String,
    pub digest: String,
}

impl Author {
    pub fn fail(&self, fault: Fault) -> PolicyError {
        PolicyError::new(&self.name, Some(&self.digest), fault)
    }
}

impl PolicyError {
    pub(crate) fn new(policy: &str, digest: Option<&str>, fault: Fault) -> Self {
        Self(Box::new(Details {
            policy: policy.to_owned(),
            digest: digest.map(str::to_owned),
            fault,
            log: Vec::new(),
        }))
    }

    pub(crate) fn with_log(mut self, log: Vec<String>) -> Self {
        self.0.log = log;
        self
    }

    /// The policy's own name or, if it did not load that far, the name or path that it was asked for by.
    pub fn policy(&self) -> &str {
        &self.0.policy
    }

    /// What was wrong.
    pub fn fault(&self) -> &Fault {
        &self.0.fault
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_LINES: usize = 3;
        const SHOWN_CHARACTERS: usize = 500;

        let Details { policy, digest, fault, log } = &*self.0;
        write!(f, "policy {policy}")?;
        // The digest tells which build is to blame, and wrong settings are the fault of none.
        if let Some(digest) = digest.as_ref().filter(|_| !matches!(fault, Fault::Settings { .. })) {
            write!(f, " ({digest})")?;
        }
        write!(f, " {fault}")?;
        let last = &log[log.len().saturating_sub(SHOWN_LINES)..];
        last.iter()
            .try_for_each(|line| write!(f, "; it logged: {:.SHOWN_CHARACTERS$}", line.replace('\n', " ")))
    }
}

impl std::error::Error for PolicyError {}
