//! The engine's time.

use jiff::Timestamp;
use tokio::time::Instant;

/// The wall clock at the start of a job, run on by the monotonic one, so that setting the machine's clock
/// neither ends a wait early nor drags one out.
#[derive(Clone, Copy)]
pub struct Clock {
    wall: Timestamp,
    monotonic: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { wall: Timestamp::now(), monotonic: Instant::now() }
    }

    pub fn now(&self) -> Timestamp {
        self.wall + self.monotonic.elapsed()
    }

    pub async fn sleep_until(&self, time: Timestamp) {
        tokio::time::sleep(time.duration_since(self.now()).try_into().unwrap_or_default()).await;
    }
}
