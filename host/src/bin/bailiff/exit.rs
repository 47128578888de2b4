//! Exit statuses.

use std::process::ExitCode;

use bailiff_host::plan::Outlook;
use bailiff_host::{Conclusion, Error};

pub const HELP: &str = "Exit status: 0 done, 1 error, 2 usage, 3 blocked or refused, 4 timed out, 5 cannot tell (a forecast), 130 interrupted.";

/// A mistake in the command line that only shows once it is parsed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn is_usage(error: &anyhow::Error) -> bool {
    error.is::<Usage>() || matches!(error.downcast_ref(), Some(Error::Invalid(_)))
}

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Blocked = 3,
    TimedOut = 4,
    CannotTell = 5,
    Interrupted = 130,
}

impl From<Conclusion> for Exit {
    fn from(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::Done => Self::Done,
            Conclusion::Blocked => Self::Blocked,
            Conclusion::TimedOut => Self::TimedOut,
            Conclusion::Interrupted => Self::Interrupted,
            _ => Self::Failed,
        }
    }
}

impl From<Outlook> for Exit {
    fn from(outlook: Outlook) -> Self {
        match outlook {
            Outlook::Finishes => Self::Done,
            Outlook::Sticks => Self::Blocked,
            _ => Self::CannotTell,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
