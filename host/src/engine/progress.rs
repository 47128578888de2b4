//! Where a pod stands, and how that is reported.

use crate::DryRun;
use crate::event::{Reason, State};
use crate::wit::Route;

/// How a job evicts.
pub struct Mode {
    pub route: Route,
    pub dry_run: DryRun,
    /// Whether a refusal is final.
    pub one_attempt: bool,
}

/// Where one pod stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Nothing holds it but the order of requests.
    Queued,
    /// A request for it is under way, or will be. The reason is what hindered the last one.
    Trying(Option<Reason>),
    /// Something holds it, and no request is under way.
    Waiting(Reason),
    /// It has started to go or, in a dry run, would.
    Going,
    Blocked(Reason),
    Failed(Reason),
}

impl Progress {
    pub fn is_dead_end(&self) -> bool {
        matches!(self, Self::Blocked(_) | Self::Failed(_))
    }
}

impl Mode {
    /// The state to report for a pod that this job has had removed.
    pub fn removed(&self) -> State {
        if self.route == Route::Delete { State::Deleted } else { State::Evicted }
    }

    /// The state and reason to report for a pod that is still there.
    pub fn describe(&self, progress: Progress) -> (State, Option<Reason>) {
        match progress {
            Progress::Queued => (State::Queued, None),
            Progress::Trying(None) if self.route == Route::Delete => (State::Deleting, None),
            Progress::Trying(None) => (State::Evicting, None),
            Progress::Trying(Some(reason)) | Progress::Waiting(reason) => (State::Waiting, Some(reason)),
            Progress::Going => (State::Terminating, None),
            Progress::Blocked(reason) => (State::Blocked, Some(reason)),
            Progress::Failed(reason) => (State::Failed, Some(reason)),
        }
    }
}
