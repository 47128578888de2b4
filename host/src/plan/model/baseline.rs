//! What all rehearsals of a snapshot start from. It is worked out once, so that each costs only what it touches.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::{panic, thread};

use super::precedents::Precedents;
use super::seating::Seating;
use super::webhook::Installed;
use super::{budgets, gaps};
use crate::Snapshot;
use crate::snapshot::details::PodDetails;
use crate::view::{Budget, Group, Item, Kind, Pod, Store, Stored};

/// A group of fewer pods is counted by each rehearsal that needs it.
const LARGE_GROUP: u32 = 8;

pub struct Baseline {
    /// The snapshot's objects, and those that stand in for what it lacks.
    pub(super) store: Store,
    /// The UIDs of the latter.
    pub(super) stand_ins: HashSet<String>,
    pub(super) seating: Seating,
    pub(super) precedents: Precedents,
    /// The pods that are on their way out, with no finalizer to hold them.
    pub(super) leaving: Vec<Arc<Pod>>,
    /// In files that may not hold every pod: a budget that counts more than they do.
    pub(super) short_budget: Option<Arc<Budget>>,
    /// By the UID of a pod whose replacement has another size: the details of that replacement.
    pub(super) resized: HashMap<String, PodDetails>,
    /// Bailiff's own, or why it cannot be played, once a rehearsal has needed it.
    pub(super) webhook: OnceLock<Result<Installed, String>>,
}

impl Baseline {
    fn new(snapshot: &Snapshot) -> Self {
        let pods = || snapshot.store.stored(&Kind::POD);
        let (mut store, (seating, missing, resized)) = thread::scope(|scope| {
            // The first copy builds the index, which takes as long as the rest.
            let copying = scope.spawn(|| {
                let mut store = snapshot.store.clone();
                store.share_censuses(large_groups(&store));
                store
            });
            let resized = pods().filter_map(|pod| resized(snapshot, pod)).collect();
            let rest = (Seating::new(snapshot), gaps::stand_ins(snapshot), resized);
            (copying.join().unwrap_or_else(|payload| panic::resume_unwind(payload)), rest)
        });
        let mut stand_ins = HashSet::new();
        for item in missing {
            stand_ins.insert(item.meta().uid.clone());
            store.put(item);
        }
        let leaving = pods().filter(|pod| pod.is_terminating() && pod.common_meta().finalizers.is_empty());
        Self {
            store,
            stand_ins,
            seating,
            precedents: Precedents::default(),
            leaving: leaving.filter_map(|pod| pod.pod().cloned()).collect(),
            short_budget: gaps::short_budget(snapshot),
            resized,
            webhook: OnceLock::new(),
        }
    }
}

/// Those that rehearsals take a census of, and that it takes long to.
fn large_groups(store: &Store) -> Vec<Group> {
    let mut groups = Vec::new();
    let kinds = [Kind::DEPLOYMENT, Kind::REPLICA_SET, Kind::STATEFUL_SET];
    for workload in
        kinds.iter().flat_map(|kind| store.all(kind)).filter(|it| it.replicas() >= Some(LARGE_GROUP))
    {
        let meta = workload.meta();
        groups.push(Group::Controlled(meta.uid.clone()));
        let selector = workload.pod_selector().filter(|_| meta.controller.is_none());
        groups.extend(selector.map(|selector| Group::selected(&meta.namespace, selector)));
    }
    let budgets = store.all(&Kind::BUDGET).filter_map(Item::budget);
    groups.extend(
        budgets.filter(|it| it.expected_pods >= LARGE_GROUP as i32).filter_map(|it| budgets::group(it)),
    );
    groups
}

fn resized(snapshot: &Snapshot, pod: &Stored) -> Option<(String, PodDetails)> {
    let template = &snapshot.details.controllers.get(pod.common_meta().controller_uid()?)?.sizes;
    let own = snapshot.details.pods.get(pod.uid())?;
    let requests = template.of_replacement(&own.sizing, &own.demands.requests)?;
    let mut details = PodDetails::clone(own);
    Arc::make_mut(&mut details.demands).requests = requests;
    Some((pod.uid().to_owned(), details))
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
