//! What all rehearsals of a snapshot start from. It is worked out once, so that each costs only what it touches.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use super::gaps;
use super::seating::Seating;
use crate::Snapshot;
use crate::view::{Budget, Kind, Pod, Store};

pub struct Baseline {
    /// The snapshot's objects, and those that stand in for what it lacks.
    pub(super) store: Store,
    /// The UIDs of the latter.
    pub(super) stand_ins: HashSet<String>,
    pub(super) seating: Seating,
    /// The pods that are on their way out, with no finalizer to hold them.
    pub(super) leaving: Vec<Arc<Pod>>,
    /// In files that may not hold every pod: a budget that counts more than they do.
    pub(super) short_budget: Option<Arc<Budget>>,
}

impl Baseline {
    fn new(snapshot: &Snapshot) -> Self {
        let (mut store, mut stand_ins) = (snapshot.store.clone(), HashSet::new());
        for item in gaps::stand_ins(snapshot) {
            stand_ins.insert(item.meta().uid.clone());
            store.put(item);
        }
        let leaving = snapshot.store.stored(&Kind::POD);
        let leaving = leaving.filter(|pod| pod.is_terminating() && pod.common_meta().finalizers.is_empty());
        Self {
            store,
            stand_ins,
            seating: Seating::new(snapshot),
            leaving: leaving.filter_map(|pod| pod.pod().cloned()).collect(),
            short_budget: gaps::short_budget(snapshot),
        }
    }
}

/// A snapshot's baseline, once a rehearsal has needed it.
#[derive(Default)]
pub struct LazyBaseline(OnceLock<Baseline>);

impl LazyBaseline {
    pub(super) fn of(snapshot: &Snapshot) -> &Baseline {
        snapshot.baseline.0.get_or_init(|| Baseline::new(snapshot))
    }
}

/// A snapshot is copied in order to be changed, so the copy starts without one.
impl Clone for LazyBaseline {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl std::fmt::Debug for LazyBaseline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LazyBaseline").finish_non_exhaustive()
    }
}
