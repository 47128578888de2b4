//! The record that a witness keeps, whatever it watches.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Sighting;
use crate::object::Object;

/// What is kept of one state of one object.
pub trait State: Clone + Send + 'static {
    /// The state of an object that exists.
    fn of(object: &Object) -> Self;

    /// The same object once it has gone.
    fn removed_at(self, revision: u64) -> Self;

    /// The object's UID.
    fn uid(&self) -> &str;

    /// The revision of etcd, which orders the states of all kinds exactly.
    fn revision(&self) -> u64;

    /// Whether the object no longer exists.
    fn is_gone(&self) -> bool;
}

/// The objects as they were when a witness started, and every change since.
#[derive(Clone, Debug)]
pub struct History<S = Sighting> {
    pub(super) initial: Vec<S>,
    pub(super) changes: Vec<S>,
    /// The latest state of the objects that exist, by UID.
    present: HashMap<String, S>,
    revision: u64,
}

impl<S: State> History<S> {
    /// Every change, in order.
    pub fn changes(&self) -> &[S] {
        &self.changes
    }

    /// The objects that existed at a revision, which may be that of another witness's sighting.
    pub fn at(&self, revision: u64) -> Vec<&S> {
        let changes = self.changes.iter().take_while(|state| state.revision() <= revision);
        let latest: BTreeMap<_, _> =
            self.initial.iter().chain(changes).map(|state| (state.uid(), state)).collect();
        latest.into_values().filter(|state| !state.is_gone()).collect()
    }

    pub(super) fn starting_from(list: Object) -> Self {
        let revision = list.revision();
        let initial: Vec<_> = list.into_items().iter().map(S::of).collect();
        let present = initial.iter().map(|state| (state.uid().to_owned(), state.clone())).collect();
        Self { initial, changes: Vec::new(), present, revision }
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision
    }

    pub(super) fn record_change(&mut self, object: &Object) {
        self.record(S::of(object));
    }

    pub(super) fn record_removal(&mut self, object: &Object) {
        self.record(S::of(object).removed_at(object.revision()));
    }

    /// Records how `list`, which must be of the very next revision, differs from what is known.
    pub(super) fn record_list(&mut self, list: Object) {
        let revision = list.revision();
        let objects = list.into_items();
        let removals: Vec<_> =
            self.missing_from(&objects).into_iter().map(|state| state.clone().removed_at(revision)).collect();
        let changes = objects.iter().filter(|object| object.revision() == revision).map(S::of);
        for state in changes.chain(removals) {
            self.record(state);
        }
        self.revision = revision;
    }

    /// Whether every change that a list of `objects` at `revision` shows has been recorded.
    pub(super) fn accounts_for(&self, objects: &[Object], revision: u64) -> bool {
        objects.iter().all(|object| object.revision() <= self.revision)
            && self.missing_from(objects).iter().all(|state| state.revision() > revision)
    }

    fn missing_from(&self, objects: &[Object]) -> Vec<&S> {
        let listed: HashSet<_> = objects.iter().map(Object::uid).collect();
        self.present.values().filter(|state| !listed.contains(state.uid())).collect()
    }

    fn record(&mut self, state: S) {
        self.revision = state.revision();
        if state.is_gone() {
            self.present.remove(state.uid());
        } else {
            self.present.insert(state.uid().to_owned(), state.clone());
        }
        self.changes.push(state);
    }
}
