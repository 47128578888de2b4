//! Whether a decision still stands when its write is about to begin.

use tokio_util::sync::CancellationToken;

use crate::engine::write::Outcome;
use crate::live::swaps::Swaps;

/// Goes with the writes of one tick. A policy call can take seconds and so can a batch of deletes, and in
/// that time the job may be cancelled or its policies replaced.
pub struct Cancellation {
    pub cancel: CancellationToken,
    /// As it was when the tick began.
    pub swaps: Option<Swaps>,
}

impl Cancellation {
    pub fn check(&self) -> Result<(), Outcome> {
        if self.cancel.is_cancelled() || self.swaps.as_ref().is_some_and(Swaps::is_offered) {
            return Err(Outcome::unsent());
        }
        Ok(())
    }
}
