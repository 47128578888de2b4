//! What a controller's pods in the snapshot show of how a new one will fare.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;

use crate::Snapshot;

#[derive(Clone, Copy)]
pub struct Precedent {
    /// The median. None if no pod shows how long it took.
    pub start_time: Option<Duration>,
    pub has_ready: bool,
    /// Whether a container of an unfinished pod cannot be started.
    pub cannot_start: bool,
    /// When one that has restarted often last did so.
    pub last_restart: Option<Timestamp>,
}

/// Those that any rehearsal has asked for, by the controller's UID.
#[derive(Default)]
pub struct Precedents(Mutex<HashMap<String, Precedent>>);

impl Precedents {
    pub fn of(&self, snapshot: &Snapshot, controller: &str) -> Precedent {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry(controller.to_owned()).or_insert_with(|| Precedent::new(snapshot, controller))
    }
}

impl Precedent {
    fn new(snapshot: &Snapshot, controller: &str) -> Self {
        let pods = snapshot.store.stored_of(controller);
        let pods: Vec<_> = pods.into_iter().map(|pod| (pod, &snapshot.details.pods[pod.uid()])).collect();
        let mut times: Vec<_> = pods.iter().filter_map(|(_, details)| details.start_time).collect();
        times.sort();
        let unfinished = || pods.iter().filter(|(pod, _)| pod.common().is_some_and(|it| !it.is_finished()));
        Self {
            start_time: times.get(times.len().saturating_sub(1) / 2).copied(),
            has_ready: pods.iter().any(|(pod, _)| pod.is_ready()),
            cannot_start: unfinished().any(|(_, details)| details.cannot_start),
            last_restart: unfinished().filter_map(|(_, details)| details.last_restart).max(),
        }
    }
}
