//! Waiting for something, but not for ever.

use std::time::{Duration, Instant};

/// Far longer than anything should take, because the machine may be busy with other labs.
pub(crate) const PATIENCE: Duration = secs(90);
pub(crate) const POLL_INTERVAL: Duration = millis(25);

/// Short for [`Duration::from_secs`].
pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Short for [`Duration::from_millis`].
pub const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Polls until `condition` holds. `what` completes the sentence "gave up waiting until …".
pub async fn wait_until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    wait_for(what, async || condition().await.then_some(())).await;
}

/// Polls until `probe` finds something, and returns it. `what` is as for [`wait_until`].
pub async fn wait_for<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(Instant::now() < deadline, "after {PATIENCE:?}, gave up waiting until {what}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
