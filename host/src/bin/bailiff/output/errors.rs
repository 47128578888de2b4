//! The error that ends a command, and what to do about it.

use bailiff_host::{Error, PolicyError};
use serde_json::json;

use super::lines::{Line, Tone};
use super::{Format, print_json};
use crate::exit::is_usage;

/// Marks an error as one about objects from files, where no context is in play.
#[derive(Debug, thiserror::Error)]
#[error("among the files")]
struct AmongFiles;

/// The error of a question that was put to objects from files, and not to a cluster.
pub fn among_files(error: Error) -> anyhow::Error {
    match error {
        Error::NotFound(_) => anyhow::Error::new(error).context(AmongFiles),
        _ => error.into(),
    }
}

/// An error with its causes.
pub fn explain(error: &anyhow::Error) -> String {
    // Some errors repeat their cause in their own text.
    let mut message = String::new();
    for cause in error.chain().map(ToString::to_string) {
        if !message.contains(&cause) {
            message += if message.is_empty() { "" } else { ": " };
            message += &cause;
        }
    }
    let advice = error.chain().find_map(|cause| advice(cause.downcast_ref()?, error.is::<AmongFiles>()));
    message.extend(advice.map(|advice| format!("; {advice}")));
    message
}

/// What someone at the command line can do about it.
fn advice(error: &Error, is_among_files: bool) -> Option<&'static str> {
    match error {
        Error::Unreachable { why, .. } if why.contains("certificate") => {
            Some("check the context, or pass --certificate-authority or --tls-server-name")
        }
        Error::Unreachable { .. } => Some("check that the cluster is up, and the context or --server"),
        Error::Unreadable { why, .. } | Error::Refused { why, .. } if why.contains("forbidden") => {
            Some("ask for that right")
        }
        Error::NotFound(_) if is_among_files => Some("check the spelling"),
        Error::NotFound(_) => Some("check the spelling, and the context"),
        Error::UnknownKind(_) => Some("kubectl api-resources lists them"),
        _ => None,
    }
}

/// What kind of error it is, for programs.
fn code(error: &anyhow::Error) -> &'static str {
    match error.downcast_ref() {
        _ if is_usage(error) => "usage",
        Some(Error::Policy(_)) => "policy",
        Some(Error::NotFound(_)) => "not-found",
        Some(Error::UnknownKind(_)) => "unknown-kind",
        Some(Error::Unreadable { .. }) => "unreadable",
        Some(Error::Unauthorized { .. }) => "unauthorized",
        Some(Error::Unreachable { .. }) => "unreachable",
        _ if error.is::<PolicyError>() => "policy",
        _ => "other",
    }
}

pub fn error(format: Format, error: &anyhow::Error) {
    let message = explain(error);
    if format == Format::Json {
        print_json(json!({"event": "error", "code": code(error), "message": message}));
    }
    Line::new(Tone::Error, format!("error: {message}")).print();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_context_is_doubted_only_where_there_is_one() {
        let missing = || Error::NotFound("Node a".to_owned());
        let (live, offline) = (anyhow::Error::new(missing()), among_files(missing()));
        assert_eq!(explain(&live), "Node a does not exist; check the spelling, and the context");
        assert_eq!(explain(&offline), "among the files: Node a does not exist; check the spelling");
        assert_eq!([code(&live), code(&offline)], ["not-found"; 2]);
    }
}
