//! The drains that `serve` has been asked for.

use std::time::SystemTime;

use serde::Serialize;

use super::some_rfc3339;
use crate::view::Node;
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
        let shown = node.drain_status.as_ref().and_then(|it| Some((it.phase.state()?, it.message.clone())));
        let (state, message) = shown.unzip();
        let unasked =
            Self { node: node.meta.name.clone(), state, message, reason: None, priority: 0, deadline: None };
        let Some(request) = node.drain_request() else { return state.is_some().then_some(unasked) };
        Some(Self {
            reason: Some(request.why()),
            priority: request.priority,
            deadline: request.deadline.map(|deadline| wit::time(deadline).into()),
            ..unasked
        })
    }
}
