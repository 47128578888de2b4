//! A deadline that the user has put above budgets, with `--deadline` and `--allow bypass-budget`.

use bailiff_guest::objects::{Timestamp, seconds};
use bailiff_guest::{Candidate, Request};

use crate::terminating::KUBELET_LAG;

/// Time for the host to look at a node whose turn has come.
const START_MARGIN: i64 = seconds(2);

/// When a pod with no grace must start to go.
fn latest(request: &Request) -> Option<Timestamp> {
    Some(request.deadline.filter(|_| request.allows("bypass-budget"))? - KUBELET_LAG)
}

/// When the pod must start to go if it is to have its grace before the deadline.
pub fn last_call(pod: Candidate<'_>) -> Option<Timestamp> {
    Some(latest(pod.request())? - seconds(pod.options().grace_seconds.unwrap_or(pod.grace_seconds)))
}

/// When a node's turn must come if these pods are to make their last calls.
pub fn last_start<'a>(request: &Request, pods: impl Iterator<Item = Candidate<'a>>) -> Option<Timestamp> {
    let latest = latest(request)?;
    Some(pods.filter_map(last_call).fold(latest, Timestamp::min) - START_MARGIN)
}
