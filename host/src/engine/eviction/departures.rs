//! Whether a pod that is gone went by this job's doing.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::Tick;
use crate::engine::progress::Mode;
use crate::engine::write::Purpose;
use crate::event::{State, Subject};
use crate::view::Pod;
use crate::wit::Route;

/// How long after a removal was sent its reply is waited for, once the pod is gone.
const REPLY_PATIENCE: Duration = Duration::from_secs(5);

/// The pods that are gone and have not been reported yet, as they were last seen.
#[derive(Default)]
pub struct Departures(Vec<Arc<Pod>>);

impl Departures {
    pub fn add(&mut self, pod: Arc<Pod>) {
        self.0.push(pod);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reports each pod but those whose removal may yet be refused.
    pub fn report(&mut self, tick: &mut Tick<'_>, mode: &Mode) {
        self.0.retain(|pod| {
            let attempts = tick.attempts(&Purpose::Remove.of(&pod.meta.uid));
            if attempts.in_flight && !tick.reached(attempts.sent + REPLY_PATIENCE) {
                return true;
            }
            // An eviction marks its pod first, so one that began to go without the mark was deleted by another.
            let looks_ours = pod.is_marked
                || (!attempts.in_flight && (mode.route == Route::Delete || !pod.is_terminating()));
            let is_ours = attempts.has_landed || (attempts.may_have_landed() && looks_ours);
            tick.report(Subject::of_pod(pod), if is_ours { mode.removed() } else { State::Gone }, None);
            false
        });
    }
}
