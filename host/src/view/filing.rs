//! Finds the selectors that may match an object, without trying them all.
//!
//! A selector is filed under one of the labels that it requires, and is looked for under each of the object's.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::{Budget, Selector};
use crate::wit::Meta;

/// What something is filed under. It is only a hash, so whoever looks things up checks them again.
pub type Heading = u64;

pub fn heading(of: impl Hash) -> Heading {
    FixedState::default().hash_one(of)
}

fn of_label(scope: &str, label: Option<(&str, &str)>) -> Heading {
    heading((scope, label))
}

/// Where the selector may be filed. There is at least one such place. Different scopes are kept apart.
pub fn required(scope: &str, selector: &Selector) -> Vec<Heading> {
    let labels: Vec<_> = selector.required_labels().map(|label| of_label(scope, Some(label))).collect();
    if labels.is_empty() { vec![of_label(scope, None)] } else { labels }
}

/// Where the budget may be filed. Empty for one that selects no pod.
pub fn of_budget(budget: &Budget) -> Vec<Heading> {
    budget.selector.as_ref().map(|selector| required(&budget.meta.namespace, selector)).unwrap_or_default()
}

/// Where the selectors that match the object are filed.
pub fn offered(scope: &str, object: &Meta) -> impl Iterator<Item = Heading> {
    let labels = object.labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str())));
    labels.chain([None]).map(move |label| of_label(scope, label))
}

/// Prefers one with nothing under it, so that a label which many selectors share does not gather them all.
pub fn choose(headings: &[Heading], is_unused: impl Fn(Heading) -> bool) -> Option<Heading> {
    headings.iter().copied().find(|heading| is_unused(*heading)).or(headings.last().copied())
}

#[derive(Debug)]
pub struct Filing<T>(HashMap<Heading, BTreeSet<T>>);

impl<T> Default for Filing<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Ord> Filing<T> {
    /// Files it under one of the headings.
    pub fn insert(&mut self, headings: &[Heading], value: T) {
        if let Some(heading) = choose(headings, |heading| !self.0.contains_key(&heading)) {
            self.0.entry(heading).or_default().insert(value);
        }
    }

    pub fn remove(&mut self, headings: &[Heading], value: &T) {
        for heading in headings {
            if self.0.get_mut(heading).is_some_and(|filed| filed.remove(value) && filed.is_empty()) {
                self.0.remove(heading);
            }
        }
    }

    pub fn under(&self, headings: impl Iterator<Item = Heading>) -> BTreeSet<&T> {
        headings.filter_map(|heading| self.0.get(&heading)).flatten().collect()
    }
}
