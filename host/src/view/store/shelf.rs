//! Objects in order of heading, namespace and name. A copy shares them, and keeps only its own changes.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use super::Stored;
use crate::view::filing::Heading;

type Place<'a> = (Heading, &'a str, &'a str);

/// Lets an entry be looked up by borrowed names.
trait Placed {
    fn heading(&self) -> Heading;
    /// The namespace and the name, which lie elsewhere in memory.
    fn names(&self) -> (&str, &str);
}

#[derive(Clone, Debug)]
struct Entry {
    heading: Heading,
    stored: Arc<Stored>,
}

/// What has happened to an entry while the base was shared.
#[derive(Clone, Debug)]
struct Change {
    entry: Entry,
    is_there: bool,
}

impl Placed for Place<'_> {
    fn heading(&self) -> Heading {
        self.0
    }

    fn names(&self) -> (&str, &str) {
        (self.1, self.2)
    }
}

impl Placed for Entry {
    fn heading(&self) -> Heading {
        self.heading
    }

    fn names(&self) -> (&str, &str) {
        (self.stored.common_meta().namespace.as_str(), self.stored.name())
    }
}

impl<'a> Borrow<dyn Placed + 'a> for Entry {
    fn borrow(&self) -> &(dyn Placed + 'a) {
        self
    }
}

impl Placed for Change {
    fn heading(&self) -> Heading {
        self.entry.heading
    }

    fn names(&self) -> (&str, &str) {
        self.entry.names()
    }
}

impl<'a> Borrow<dyn Placed + 'a> for Change {
    fn borrow(&self) -> &(dyn Placed + 'a) {
        self
    }
}

macro_rules! ordered_by_place {
    ($type:ty) => {
        impl Ord for $type {
            fn cmp(&self, other: &Self) -> Ordering {
                self.heading().cmp(&other.heading()).then_with(|| self.names().cmp(&other.names()))
            }
        }

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.heading() == other.heading() && self.names() == other.names()
            }
        }

        impl Eq for $type {}
    };
}

ordered_by_place!(Entry);
ordered_by_place!(Change);
ordered_by_place!(dyn Placed + '_);

#[derive(Clone, Debug, Default)]
pub struct Shelf {
    base: Arc<BTreeSet<Entry>>,
    changes: BTreeSet<Change>,
}

impl Shelf {
    /// It is quickest for objects that come in order of name.
    pub fn of(objects: impl Iterator<Item = (Heading, Arc<Stored>)>) -> Self {
        let mut entries: Vec<_> = objects.map(|(heading, stored)| Entry { heading, stored }).collect();
        entries.sort_by_key(|entry| entry.heading);
        Self { base: Arc::new(entries.into_iter().collect()), changes: BTreeSet::new() }
    }

    fn unshared(&mut self) -> Option<&mut BTreeSet<Entry>> {
        if self.changes.is_empty() { Arc::get_mut(&mut self.base) } else { None }
    }

    pub fn insert(&mut self, heading: Heading, stored: &Arc<Stored>) {
        let entry = Entry { heading, stored: stored.clone() };
        if let Some(base) = self.unshared() {
            base.replace(entry);
        } else {
            self.changes.replace(Change { entry, is_there: true });
        }
    }

    pub fn remove(&mut self, heading: Heading, stored: &Arc<Stored>) {
        let entry = Entry { heading, stored: stored.clone() };
        if let Some(base) = self.unshared() {
            base.remove::<Entry>(&entry);
        } else if self.base.contains::<Entry>(&entry) {
            self.changes.replace(Change { entry, is_there: false });
        } else {
            self.changes.remove::<dyn Placed>(&entry);
        }
    }

    pub fn get(&self, heading: Heading, namespace: &str, name: &str) -> Option<&Arc<Stored>> {
        let place: &dyn Placed = &(heading, namespace, name);
        match self.changes.get(place) {
            Some(Change { entry, is_there }) => is_there.then_some(&entry.stored),
            None => self.base.get(place).map(|entry| &entry.stored),
        }
    }

    pub fn under(&self, heading: Heading) -> impl Iterator<Item = &Arc<Stored>> + Clone + use<'_> {
        let entries = self.onward((heading, "", "")).take_while(move |(entry, _)| entry.heading == heading);
        entries.filter(|(_, is_there)| *is_there).map(|(entry, _)| &entry.stored)
    }

    pub fn in_namespace(
        &self,
        heading: Heading,
        namespace: &str,
    ) -> impl Iterator<Item = &Arc<Stored>> + use<'_> {
        let wanted = namespace.to_owned();
        let entries = self.onward((heading, namespace, "")).take_while(move |(entry, _)| {
            entry.heading == heading && entry.stored.common_meta().namespace == wanted
        });
        entries.filter(|(_, is_there)| *is_there).map(|(entry, _)| &entry.stored)
    }

    /// Each entry from this place on, with whether it is still there.
    fn onward<'s>(&'s self, first: Place<'_>) -> impl Iterator<Item = (&'s Entry, bool)> + Clone + use<'s> {
        let first: &dyn Placed = &first;
        let bounds = (Bound::Included(first), Bound::Unbounded);
        let mut base = self.base.range::<dyn Placed, _>(bounds).peekable();
        let mut changes = self.changes.range::<dyn Placed, _>(bounds).peekable();
        std::iter::from_fn(move || {
            let next_change = changes.peek().map(|change| &change.entry);
            if let Some(entry) = base.next_if(|entry| next_change.is_none_or(|changed| *entry < changed)) {
                return Some((entry, true));
            }
            let Change { entry: changed, is_there } = changes.next()?;
            base.next_if(|entry| *entry == changed);
            Some((changed, *is_there))
        })
    }
}
