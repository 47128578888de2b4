//! Policies that are replaced while work goes on.

use tokio::sync::watch;

use crate::Policies;

/// The sets that come after the one in use.
///
/// Waiting and taking are apart on purpose. Whoever decides takes just before it does, whatever woke it, so
/// that a set which has been sent is never passed over.
#[derive(Clone)]
pub struct Swaps(watch::Receiver<Policies>);

impl Swaps {
    /// Also gives the set to start with.
    pub fn begin(mut policies: watch::Receiver<Policies>) -> (Policies, Self) {
        let first = policies.borrow_and_update().clone();
        (first, Self(policies))
    }

    /// The latest set, unless it has been taken already.
    pub fn take(&mut self) -> Option<Policies> {
        let latest = self.0.borrow_and_update();
        latest.has_changed().then(|| latest.clone())
    }

    /// Whether there is a set to take.
    pub fn is_offered(&self) -> bool {
        self.0.borrow().has_changed()
    }

    /// Waits until there is a set to take, which is never once the sender has gone.
    pub async fn offered(&self) {
        if self.0.clone().changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
