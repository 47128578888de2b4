//! How a drain is asked of `serve`, and how it shows its progress.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Mark;
use crate::RequestState;

/// The annotation by which anyone asks for a node to be drained. Its value is their reason.
pub const DRAIN_REQUEST: &str = "bailiff/drain";

/// Beside a request: a whole number. Higher goes first.
pub const DRAIN_PRIORITY: &str = "bailiff/drain-priority";

/// Beside a request: when the node must be empty, as in RFC 3339.
pub const DRAIN_DEADLINE: &str = "bailiff/drain-deadline";

/// On a node whose drain a policy has asked for, from before anything else is done to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Triggered {
    pub version: u32,
    pub policy: String,
    pub code: String,
    pub message: String,
    pub at: Timestamp,
    pub priority: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Timestamp>,
    /// As in the mark of a cordon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
}

impl Mark for Triggered {
    const KEY: &str = "bailiff/triggered";
}

/// Where a requested drain stands. On the node, it is the reason and message of two conditions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DrainStatus {
    pub phase: Phase,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Queued,
    Draining,
    Blocked,
    Failed,
    TimedOut,
    Drained,
    Uncordoned,
    CalledOff,
    Acting,
    Recovering,
    /// The node has had its action, and is back in service.
    Completed,
}

impl DrainStatus {
    pub const CONDITIONS: [Condition; 2] = [
        Condition { r#type: "DrainInProgress", true_in: Phase::Draining },
        Condition { r#type: "Drained", true_in: Phase::Drained },
    ];
}

/// One of the conditions that show a [`DrainStatus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub r#type: &'static str,
    /// The one phase in which it is true.
    pub true_in: Phase,
}

impl Phase {
    /// Whether the request is no more.
    pub fn is_over(self) -> bool {
        self.state().is_none()
    }

    pub fn state(self) -> Option<RequestState> {
        Some(match self {
            Self::Queued => RequestState::Queued,
            Self::Draining => RequestState::Draining,
            Self::Blocked => RequestState::Blocked,
            Self::Failed | Self::TimedOut => RequestState::Failed,
            Self::Drained => RequestState::Drained,
            Self::Acting => RequestState::Acting,
            Self::Recovering => RequestState::Recovering,
            Self::Uncordoned => RequestState::Uncordoned,
            Self::CalledOff | Self::Completed => return None,
        })
    }
}
