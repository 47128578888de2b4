//! What a node's annotations and marks say of it.

use std::cmp::Reverse;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

use super::Node;
use super::marks::{
    Cordoned, DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST, MANAGER, Mark, Rolling, Triggered,
};
use crate::wit::selection::DrainRequest;
use crate::{Reason, wit};

/// This long before its deadline, a request needs no place.
const URGENT_TIME: Duration = Duration::from_secs(15 * 60);

impl Node {
    /// The mark of the cordon that stands now. `kubectl uncordon` leaves a mark behind, and a later cordon by someone
    /// else must not pass for ours. The API server names no manager on a node that has no `managedFields`, so there
    /// the mark is all there is to go by.
    pub fn cordon_mark(&self) -> Option<Cordoned> {
        let managers = &self.cordon_managers;
        let is_ours = managers.is_empty() || managers.iter().any(|it| it == MANAGER);
        Cordoned::on(&self.meta).filter(|mark| self.unschedulable && (mark.was_cordoned || is_ours))
    }

    /// The mark of a maintenance that some server has begun.
    pub fn server_visit(&self) -> Option<Rolling> {
        Rolling::on(&self.meta).filter(|mark| mark.name == Rolling::ON_REQUEST)
    }

    /// The drain that a policy has asked for.
    pub fn policy_request(&self) -> Option<DrainRequest> {
        let Triggered { policy, code, message, priority, deadline, .. } = Triggered::on(&self.meta)?;
        Some(DrainRequest {
            policy: Some(policy),
            reason: wit::Reason { code, message, remedy: None },
            priority,
            deadline: deadline.map(Timestamp::as_millisecond),
        })
    }

    /// Where an annotation and a policy both ask, the annotation gives the reason, and the more urgent terms stand.
    pub fn drain_request(&self) -> Option<DrainRequest> {
        let triggered = self.policy_request();
        let Some(text) = self.meta.annotation(DRAIN_REQUEST) else { return triggered };
        let priority = self.parsed(DRAIN_PRIORITY).unwrap_or(0);
        let deadline = self.parsed(DRAIN_DEADLINE).map(Timestamp::as_millisecond);
        Some(DrainRequest {
            policy: None,
            reason: wit::Reason {
                code: "annotated".to_owned(),
                message: format!("{text:.200}"),
                remedy: None,
            },
            priority: triggered.as_ref().map_or(priority, |it| it.priority.max(priority)),
            deadline: deadline.into_iter().chain(triggered.and_then(|it| it.deadline)).min(),
        })
    }

    /// A warning for each annotation beside a request that cannot be read. The request stands without it.
    pub fn request_mistakes(&self) -> impl Iterator<Item = Reason> {
        let annotations = [
            (DRAIN_PRIORITY, self.parsed::<i32>(DRAIN_PRIORITY).is_some(), "a whole number"),
            (
                DRAIN_DEADLINE,
                self.parsed::<Timestamp>(DRAIN_DEADLINE).is_some(),
                "a time such as 2027-01-09T02:00:00Z",
            ),
        ];
        annotations.into_iter().filter_map(|(key, is_readable, form)| {
            let value = self
                .meta
                .annotation(DRAIN_REQUEST)
                .and(self.meta.annotation(key))
                .filter(|_| !is_readable)?;
            let message = format!("{key} of node {} is \"{value:.80}\", which is not {form}", self.meta);
            Some(Reason::new("bad-annotation", message))
        })
    }

    fn parsed<T: FromStr>(&self, annotation: &str) -> Option<T> {
        self.meta.annotation(annotation)?.trim().parse().ok()
    }
}

/// The lowest goes first: the highest priority, and then the earliest deadline.
pub fn urgency(request: Option<&DrainRequest>) -> (Reverse<i32>, i64) {
    (Reverse(request.map_or(0, |it| it.priority)), request.and_then(|it| it.deadline).unwrap_or(i64::MAX))
}

impl DrainRequest {
    /// From when it needs no place.
    pub fn urgent_from(&self) -> Option<Timestamp> {
        self.deadline.map(|deadline| wit::time(deadline) - URGENT_TIME)
    }

    pub fn why(&self) -> Reason {
        Reason { policy: self.policy.clone(), ..Reason::new(&self.reason.code, &self.reason.message) }
    }

    /// What ends the message of a condition.
    pub fn postscript(&self) -> String {
        match (&self.policy, self.reason.message.as_str()) {
            (Some(policy), message) => format!(" (asked for by {policy}: {message:.200})"),
            (None, "") => String::new(),
            (None, message) => format!(" (asked for: {message})"),
        }
    }
}
