//! The drains that `serve` has been asked for.

use std::str::FromStr;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::Serialize;

use super::some_rfc3339;
use crate::view::Node;
use crate::view::marks::{DRAIN_DEADLINE, DRAIN_PRIORITY, DRAIN_REQUEST, Mark, Phase, Triggered};
use crate::wit::selection::DrainRequest;
use crate::{Reason, RequestState, wit};

/// A drain that the annotation `bailiff/drain` or a policy has asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Request {
    /// The node's name.
    pub node: String,
    /// Where the node's conditions say that it stands. None until a server takes it up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<RequestState>,
    /// The message of those conditions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The policy's reason, or the code `annotated` with the annotation's value. None if the request has been taken
    /// back, and no server has finished with the node yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Higher goes first.
    pub priority: i32,
    /// When the node must be empty.
    #[serde(serialize_with = "some_rfc3339", skip_serializing_if = "Option::is_none")]
    pub deadline: Option<SystemTime>,
}

impl Request {
    pub(super) fn on(node: &Node) -> Option<Self> {
        let shown = node.drain_status.as_ref().and_then(|it| Some((state_in(it.phase)?, it.message.clone())));
        let (state, message) = shown.unzip();
        let unasked =
            Self { node: node.meta.name.clone(), state, message, reason: None, priority: 0, deadline: None };
        let Some(DrainRequest { policy, reason, priority, deadline }) = request_on(&node.meta) else {
            return state.is_some().then_some(unasked);
        };
        Some(Self {
            reason: Some(Reason { policy, ..Reason::new(&reason.code, reason.message) }),
            priority,
            deadline: deadline.map(|deadline| wit::time(deadline).into()),
            ..unasked
        })
    }
}

/// None for the last word on an earlier request.
fn state_in(phase: Phase) -> Option<RequestState> {
    Some(match phase {
        Phase::Queued => RequestState::Queued,
        Phase::Draining => RequestState::Draining,
        Phase::Blocked => RequestState::Blocked,
        Phase::Failed | Phase::TimedOut => RequestState::Failed,
        Phase::Drained => RequestState::Drained,
        Phase::Uncordoned => RequestState::Uncordoned,
        Phase::Acting => RequestState::Acting,
        Phase::Recovering => RequestState::Recovering,
        Phase::CalledOff | Phase::Completed => return None,
    })
}

/// The request that stands on a node. Where an annotation and a policy both ask, it is the annotation's.
pub(crate) fn request_on(node: &wit::Meta) -> Option<DrainRequest> {
    let Some(message) = node.annotation(DRAIN_REQUEST) else {
        let Triggered { policy, code, message, priority, deadline, .. } = Triggered::on(node)?;
        let (reason, deadline) =
            (wit::Reason { code, message, remedy: None }, deadline.map(Timestamp::as_millisecond));
        return Some(DrainRequest { policy: Some(policy), reason, priority, deadline });
    };
    Some(DrainRequest {
        policy: None,
        reason: wit::Reason { code: "annotated".to_owned(), message: message.to_owned(), remedy: None },
        priority: parsed(node, DRAIN_PRIORITY).unwrap_or(0),
        deadline: parsed(node, DRAIN_DEADLINE).map(Timestamp::as_millisecond),
    })
}

fn parsed<T: FromStr>(node: &wit::Meta, annotation: &str) -> Option<T> {
    node.annotation(annotation)?.trim().parse().ok()
}

/// A warning for each annotation beside a request that cannot be read.
pub(super) fn mistakes(node: &Node) -> Vec<Reason> {
    let meta = &node.meta;
    let annotations = [
        (DRAIN_PRIORITY, parsed::<i32>(meta, DRAIN_PRIORITY).is_some(), "a whole number"),
        (
            DRAIN_DEADLINE,
            parsed::<Timestamp>(meta, DRAIN_DEADLINE).is_some(),
            "a time such as 2027-01-09T02:00:00Z",
        ),
    ];
    let mistake = |(key, is_readable, form): (&str, bool, &str)| {
        let value = meta.annotation(DRAIN_REQUEST).and(meta.annotation(key)).filter(|_| !is_readable)?;
        Some(Reason::new(
            "bad-annotation",
            format!("{key} of node {meta} is \"{value:.80}\", which is not {form}"),
        ))
    };
    annotations.into_iter().filter_map(mistake).collect()
}
