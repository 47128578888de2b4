//! Exit statuses.

use std::process::ExitCode;

use bailiff_host::Conclusion;

pub const HELP: &str = "Exit status: 0 done, 1 error, 2 usage, 3 blocked or refused, 4 timed out, 5 cannot tell (plan), 130 interrupted.";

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

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
