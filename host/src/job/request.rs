//! Jobs, as policies are told of them.

use std::time::Duration;

use jiff::Timestamp;

use super::Job;
use crate::wit::{self, Operation, Options, Request, Route};
use crate::{Cascade, Delete, Drain, DryRun, Evict, Grant, Review, Sweep, Via};

/// The option by which policies can tell that `serve` was asked for a drain.
pub const ON_REQUEST: &str = "on-request";

/// `implied` pairs each grant with whether the job's flags imply it.
fn request<const N: usize>(
    operation: Operation,
    via: Via,
    dry_run: DryRun,
    options: Options,
    implied: [(Grant, bool); N],
) -> Request {
    let route = match via {
        Via::Api => Route::Api,
        Via::Direct => Route::Direct,
        Via::Delete => Route::Delete,
    };
    let grants =
        implied.into_iter().filter_map(|(grant, is_implied)| is_implied.then(|| grant.to_string())).collect();
    Request { operation, route, options, deadline: None, dry_run: dry_run != DryRun::None, grants }
}

/// A time that may be too far off for the calendar.
pub fn after(start: Timestamp, duration: Duration) -> Timestamp {
    start.checked_add(duration).unwrap_or(Timestamp::MAX)
}

impl Job<'_> {
    pub(crate) fn request(self, start: Timestamp) -> Request {
        match self {
            Self::Drain(job) => job.request(start),
            Self::Evict(job) => job.request(),
            Self::Delete(job) => job.request(),
            Self::Sweep(job) => job.request(),
            Self::Review(job) => job.request(),
            Self::Roll(job) => job.drain.request_within("roll", start),
            Self::OnRequest(job) => job.drain.request_within(ON_REQUEST, start),
        }
    }
}

/// Rounds up, so that nothing happens sooner than was asked.
fn seconds(duration: Duration) -> u32 {
    duration.as_secs_f64().ceil() as u32
}

impl Drain {
    fn request_within(&self, job: &str, start: Timestamp) -> Request {
        let mut request = self.request(start);
        request.options.other.push((job.to_owned(), String::new()));
        request
    }

    fn request(&self, start: Timestamp) -> Request {
        let options = Options {
            force: self.force,
            ignore_daemonsets: self.ignore_daemonsets,
            delete_emptydir_data: self.delete_emptydir_data,
            grace_seconds: self.grace_seconds,
            skip_wait_seconds: self.skip_wait_seconds,
            wait_for_detach: self.wait_for_detach,
            load_balancer_hold_seconds: self.load_balancer_hold.map(seconds),
            ..Options::default()
        };
        let implied = [
            (Grant::BypassBudget, self.via == Via::Delete),
            (Grant::ForceDelete, self.grace_seconds == Some(0)),
        ];
        let deadline = self.deadline.map(|limit| after(start, limit).as_millisecond());
        Request { deadline, ..request(Operation::Drain, self.via, self.dry_run, options, implied) }
    }
}

impl Evict {
    fn request(&self) -> Request {
        let options = Options { grace_seconds: self.grace_seconds, ..Options::default() };
        request(
            Operation::Evict,
            self.via,
            self.dry_run,
            options,
            [(Grant::BypassBudget, self.via == Via::Delete)],
        )
    }
}

impl Delete {
    fn request(&self) -> Request {
        let cascade = match self.cascade {
            Cascade::Background => wit::Cascade::Background,
            Cascade::Foreground => wit::Cascade::Foreground,
            Cascade::Orphan => wit::Cascade::Orphan,
            Cascade::Reap => wit::Cascade::Reap,
        };
        let options = Options {
            force: self.force,
            grace_seconds: self.grace_seconds,
            cascade: Some(cascade),
            remove_finalizers: self.remove_finalizers.clone(),
            ..Options::default()
        };
        let implied = [
            (Grant::BypassBudget, true),
            (Grant::ForceDelete, self.force),
            (Grant::Scale, self.cascade == Cascade::Reap),
        ];
        request(Operation::Delete, Via::Delete, self.dry_run, options, implied)
    }
}

impl Sweep {
    fn request(&self) -> Request {
        let options = Options {
            terminated_threshold: self.terminated_threshold,
            max_grace_seconds: self.max_grace.map(seconds),
            ..Options::default()
        };
        request(Operation::Sweep, Via::Delete, self.dry_run, options, [])
    }
}

impl Review {
    fn request(&self) -> Request {
        let options = Options { grace_seconds: self.grace_seconds, ..Options::default() };
        Request { dry_run: self.dry_run, ..request(Operation::Review, Via::Api, DryRun::None, options, []) }
    }
}
