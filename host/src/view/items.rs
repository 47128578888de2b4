//! The answer to a query.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::filing::{self, Filing, Heading};
use super::{Budget, Item, Node, Pod};
use crate::wit::Meta;

/// The objects of one query.
#[derive(Debug, Default)]
pub struct Items {
    by_name: BTreeMap<Key, Item>,
    budgets: Filing<Key>,
}

/// A namespace and a name.
type Key = (String, String);

/// Empty for all but a budget that selects pods.
fn headings(item: &Item) -> Vec<Heading> {
    item.budget().map(|budget| filing::of_budget(budget)).unwrap_or_default()
}

fn key(meta: &Meta) -> Key {
    (meta.namespace.clone(), meta.name.clone())
}

impl Items {
    /// Returns the object that had the name before.
    pub(super) fn insert(&mut self, item: Item) -> Option<Item> {
        let key = key(item.meta());
        let before = self.remove_at(&key);
        if item.budget().is_some() {
            self.budgets.insert(&headings(&item), key.clone());
        }
        self.by_name.insert(key, item);
        before
    }

    pub(super) fn remove(&mut self, named: &Meta) -> Option<Item> {
        self.remove_at(&key(named))
    }

    fn remove_at(&mut self, key: &Key) -> Option<Item> {
        let before = self.by_name.remove(key)?;
        self.budgets.remove(&headings(&before), key);
        Some(before)
    }

    /// By name.
    pub fn budgets_of(&self, pod: &Meta) -> Vec<&Arc<Budget>> {
        let filed = self.budgets.under(filing::offered(&pod.namespace, pod)).into_iter();
        filed.filter_map(|key| self.by_name.get(key)?.budget()).filter(|budget| budget.covers(pod)).collect()
    }

    /// By namespace, then name.
    pub fn iter(&self) -> impl Iterator<Item = &Item> {
        self.by_name.values()
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.iter().filter_map(Item::pod)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.iter().filter_map(Item::node)
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.named("", name)?.node()
    }

    pub fn in_namespace<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a Item> {
        let from_first = self.by_name.range((namespace.to_owned(), String::new())..);
        from_first.take_while(move |((found, _), _)| found == namespace).map(|(_, item)| item)
    }

    /// The answer to a query by name.
    pub fn first(&self) -> Option<&Item> {
        self.iter().next()
    }

    pub fn named(&self, namespace: &str, name: &str) -> Option<&Item> {
        self.by_name.get(&(namespace.to_owned(), name.to_owned()))
    }

    /// This very object as it is now, and not a namesake.
    pub fn current(&self, meta: &Meta) -> Option<&Item> {
        self.by_name.get(&key(meta)).filter(|item| item.meta().uid == meta.uid)
    }
}
