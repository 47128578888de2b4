//! What a node's annotations and marks ask of `serve`.

use std::time::Duration;

use jiff::Timestamp;

use crate::view::Node;
use crate::view::marks::{DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST, Mark, Rolling, Triggered};
use crate::wit::selection::DrainRequest;
use crate::{Reason, wit};

/// This long before its deadline, a request needs no place.
const URGENT_TIME: Duration = Duration::from_secs(15 * 60);

/// The node's request. An annotation gives the reason where a policy asks too, and the more urgent terms stand.
pub fn request_of(node: &Node) -> Option<DrainRequest> {
    let triggered =
        Triggered::on(&node.meta).map(|Triggered { policy, code, message, priority, deadline, .. }| {
            DrainRequest {
                policy: Some(policy),
                reason: wit::Reason { code, message, remedy: None },
                priority,
                deadline: deadline.map(Timestamp::as_millisecond),
            }
        });
    let Some(text) = node.meta.annotation(DRAIN_REQUEST) else { return triggered };
    let priority = parsed::<i32>(node, DRAIN_PRIORITY).and_then(Result::ok).unwrap_or(0);
    let deadline =
        parsed::<Timestamp>(node, DRAIN_DEADLINE).and_then(Result::ok).map(Timestamp::as_millisecond);
    Some(DrainRequest {
        policy: None,
        reason: wit::Reason { code: "annotated".to_owned(), message: format!("{text:.200}"), remedy: None },
        priority: triggered.as_ref().map_or(priority, |it| it.priority.max(priority)),
        deadline: deadline.into_iter().chain(triggered.and_then(|it| it.deadline)).min(),
    })
}

fn parsed<T: std::str::FromStr>(node: &Node, key: &str) -> Option<Result<T, T::Err>> {
    node.meta.annotation(key).map(|text| text.trim().parse())
}

/// A request is carried out all the same.
pub fn mistakes(node: &Node) -> impl Iterator<Item = Reason> {
    let wrong = [
        (DRAIN_PRIORITY, matches!(parsed::<i32>(node, DRAIN_PRIORITY), Some(Err(_))), "a whole number"),
        (
            DRAIN_DEADLINE,
            matches!(parsed::<Timestamp>(node, DRAIN_DEADLINE), Some(Err(_))),
            "a time such as 2027-01-09T02:00:00Z",
        ),
    ];
    wrong.into_iter().filter(|(_, is_wrong, _)| *is_wrong).map(|(key, _, form)| {
        Reason::new(
            "bad-annotation",
            format!("the annotation {key} of node {} is not {form}, and is ignored", node.meta),
        )
    })
}

/// The mark of a maintenance that some server has begun.
pub fn server_visit(node: &Node) -> Option<Rolling> {
    Rolling::on(&node.meta).filter(|mark| mark.name == Rolling::ON_REQUEST)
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
