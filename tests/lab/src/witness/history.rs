//! What a witness saw, and the questions that it can answer.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use crate::object::Object;

/// One state of one pod.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// When the witness saw it.
    pub time: Timestamp,
    /// The revision of etcd, which orders sightings exactly.
    pub revision: u64,
    /// The pod's UID.
    pub uid: String,
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub name: String,
    /// The pod's node, or nothing if it is not bound.
    pub node: String,
    /// The pod's labels.
    pub labels: BTreeMap<String, String>,
    /// Whether the pod has the Ready condition.
    pub ready: bool,
    /// The grace of its deletion in seconds, once that has begun.
    pub grace: Option<i64>,
    /// Whether the pod no longer exists.
    pub gone: bool,
}

impl Sighting {
    /// Whether the pod is terminating or gone.
    pub fn is_leaving(&self) -> bool {
        self.gone || self.grace.is_some()
    }

    /// Whether the pod has every label of a selector like `app=web,tier=front`. An empty one matches all.
    pub fn matches(&self, selector: &str) -> bool {
        selector.split_terminator(',').all(|term| {
            let (key, value) = term
                .split_once('=')
                .filter(|(key, value)| !key.ends_with('!') && !value.starts_with('='))
                .unwrap_or_else(|| panic!("a witness understands only KEY=VALUE, not {term:?}"));
            self.labels.get(key).is_some_and(|actual| actual == value)
        })
    }

    fn of(pod: &Object) -> Self {
        Self {
            time: Timestamp::now(),
            revision: pod.revision(),
            uid: pod.uid().to_owned(),
            namespace: pod.namespace().to_owned(),
            name: pod.name().to_owned(),
            node: pod.node().to_owned(),
            labels: serde_json::from_value(pod["metadata"]["labels"].clone()).unwrap_or_default(),
            ready: pod.is_ready(),
            grace: pod
                .is_terminating()
                .then(|| pod["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or(0)),
            gone: false,
        }
    }
}

/// The pods as they were when a witness started, and every change since.
#[derive(Clone, Debug)]
pub struct History {
    initial: Vec<Sighting>,
    changes: Vec<Sighting>,
    /// The latest state of the pods that exist, by UID.
    present: HashMap<String, Sighting>,
    revision: u64,
}

impl History {
    /// Every change, in order.
    pub fn changes(&self) -> &[Sighting] {
        &self.changes
    }

    /// The fewest pods matching `selector` that were ever Ready and not terminating at once.
    ///
    /// See [`Sighting::matches`] for the selector.
    pub fn min_ready(&self, selector: &str) -> usize {
        let counts = |pod: &Sighting| pod.ready && !pod.is_leaving() && pod.matches(selector);
        let mut ready: HashSet<_> =
            self.initial.iter().filter(|pod| counts(pod)).map(|pod| &pod.uid).collect();
        let mut fewest = ready.len();
        for pod in &self.changes {
            if counts(pod) {
                ready.insert(&pod.uid);
            } else {
                ready.remove(&pod.uid);
            }
            fewest = fewest.min(ready.len());
        }
        fewest
    }

    /// The moment at which each pod began to leave, in order. A pod removed at once counts too.
    pub fn terminations(&self) -> Vec<&Sighting> {
        let mut leaving: HashSet<_> =
            self.initial.iter().filter(|pod| pod.is_leaving()).map(|pod| &pod.uid).collect();
        self.changes.iter().filter(|pod| pod.is_leaving() && leaving.insert(&pod.uid)).collect()
    }

    /// The moment at which each pod went, in order.
    pub fn removals(&self) -> Vec<&Sighting> {
        self.changes.iter().filter(|pod| pod.gone).collect()
    }

    /// The UIDs of the pods that went.
    pub fn removed_uids(&self) -> BTreeSet<&str> {
        self.removals().into_iter().map(|pod| pod.uid.as_str()).collect()
    }

    pub(super) fn starting_from(list: Object) -> Self {
        let revision = list.revision();
        let initial: Vec<_> = list.into_items().iter().map(Sighting::of).collect();
        let present = initial.iter().map(|pod| (pod.uid.clone(), pod.clone())).collect();
        Self { initial, changes: Vec::new(), present, revision }
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn record_change(&mut self, pod: &Object) {
        self.record(Sighting::of(pod));
    }

    pub(super) fn record_removal(&mut self, pod: &Object) {
        self.record(Sighting { gone: true, ..Sighting::of(pod) });
    }

    /// Records how `list`, which must be of the very next revision, differs from what is known.
    pub(super) fn record_list(&mut self, list: Object) {
        let revision = list.revision();
        let pods = list.into_items();
        let removals: Vec<_> = self
            .missing_from(&pods)
            .into_iter()
            .map(|pod| Sighting { time: Timestamp::now(), revision, gone: true, ..pod.clone() })
            .collect();
        let changes = pods.iter().filter(|pod| pod.revision() == revision).map(Sighting::of);
        for sighting in changes.chain(removals) {
            self.record(sighting);
        }
        self.revision = revision;
    }

    /// Whether every change that a list of `pods` at `revision` shows has been recorded.
    pub(super) fn accounts_for(&self, pods: &[Object], revision: u64) -> bool {
        pods.iter().all(|pod| pod.revision() <= self.revision)
            && self.missing_from(pods).iter().all(|pod| pod.revision > revision)
    }

    fn missing_from(&self, pods: &[Object]) -> Vec<&Sighting> {
        let listed: HashSet<_> = pods.iter().map(Object::uid).collect();
        self.present.values().filter(|pod| !listed.contains(pod.uid.as_str())).collect()
    }

    fn record(&mut self, sighting: Sighting) {
        self.revision = sighting.revision;
        if sighting.gone {
            self.present.remove(&sighting.uid);
        } else {
            self.present.insert(sighting.uid.clone(), sighting.clone());
        }
        self.changes.push(sighting);
    }
}
