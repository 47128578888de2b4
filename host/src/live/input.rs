//! What feeds, writes and tasks send back.

use std::sync::Arc;

use jiff::Timestamp;

use super::api::Failure;
use crate::Output;
use crate::engine::tasks::{TaskId, TaskResult};
use crate::engine::write::{Outcome, Ticket};
use crate::view::{Query, Update};

/// What wakes the engine.
pub enum Input {
    Feed { query: Arc<Query>, id: u64, news: News },
    Outcome(Ticket, Outcome),
    Printed(Output),
    TaskEnded(TaskId, TaskResult),
}

/// What a feed has to tell.
pub enum News {
    Update(Update),
    /// A read failed, and will be tried again.
    Trouble(Failure),
    /// The credentials were refused.
    Unauthorized(Failure),
    /// It may not watch, and polls.
    Polling,
    /// All that happened before this time has been told.
    Confirmed(Timestamp),
}
