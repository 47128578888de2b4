//! How a request can fail.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use http::StatusCode;
use kube::client::AuthError;
use serde_json::Value;

use crate::view::Kind;

#[derive(Clone, Debug)]
pub enum Failure {
    /// No answer, or one from a server that is not yet fit to give it.
    Lost(String),
    Rejected(Box<Rejection>),
}

#[derive(Clone, Debug)]
pub struct Rejection {
    pub code: StatusCode,
    pub message: String,
    /// The `details` of the Status, or null.
    pub details: Value,
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// A refusal that is put in the server's place.
    pub fn refusal(code: StatusCode, message: String) -> Self {
        Self::Rejected(Box::new(Rejection { code, message, details: Value::Null, retry_after: None }))
    }

    pub fn no_such_kind(kind: &Kind) -> Self {
        Self::refusal(
            StatusCode::NOT_FOUND,
            format!("the server has no kind {} in {}", kind.name, kind.api_version),
        )
    }

    pub fn code(&self) -> Option<StatusCode> {
        if let Self::Rejected(rejection) = self { Some(rejection.code) } else { None }
    }

    /// Whether the same read may succeed later.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| code.is_server_error() || matches!(code.as_u16(), 408 | 410 | 429))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost(why) => f.write_str(why),
            Self::Rejected(rejection) => f.write_str(&rejection.message),
        }
    }
}

/// Why no credential could be had. It quotes no secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoginError(pub String);

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The innermost cause says it best: "connection refused" rather than "client error".
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// Why no credential could be had, if that is the cause.
pub fn login_failure(error: &(dyn Error + 'static)) -> Option<String> {
    causes(error).find_map(|cause| match cause.downcast_ref::<AuthError>() {
        // kube's own words quote the command's standard output, which may hold a token.
        Some(AuthError::AuthExecRun { out, .. }) => {
            Some(format!("the auth-provider's command failed ({})", out.status))
        }
        Some(other) => Some(other.to_string()),
        None => cause.downcast_ref::<LoginError>().map(ToString::to_string),
    })
}
