//! What a witness saw of pods, and the questions that it can answer.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use super::history::{History, State};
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
}

impl State for Sighting {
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

    fn removed_at(self, revision: u64) -> Self {
        Self { time: Timestamp::now(), revision, gone: true, ..self }
    }

    fn uid(&self) -> &str {
        &self.uid
    }

    fn revision(&self) -> u64 {
        self.revision
    }

    fn is_gone(&self) -> bool {
        self.gone
    }
}

impl History<Sighting> {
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
}
