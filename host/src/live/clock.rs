//! The engine's time.

use jiff::Timestamp;
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub enum Clock {
    /// The wall clock at the start of a job, run on by the monotonic one, so that setting the machine's clock
    /// neither ends a wait early nor drags one out.
    Steady { wall: Timestamp, monotonic: Instant },
    /// For work that runs for months, and must keep to the time of day through corrections and sleep.
    Wall,
}

impl Clock {
    pub fn start() -> Self {
        Self::Steady { wall: Timestamp::now(), monotonic: Instant::now() }
    }

    pub fn now(&self) -> Timestamp {
        match self {
            Self::Steady { wall, monotonic } => *wall + monotonic.elapsed(),
            Self::Wall => Timestamp::now(),
        }
    }

    pub async fn sleep_until(&self, time: Timestamp) {
        tokio::time::sleep(time.duration_since(self.now()).try_into().unwrap_or_default()).await;
    }
}
