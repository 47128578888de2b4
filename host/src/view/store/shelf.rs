//! Objects filed under headings. A copy shares them, and keeps only its own changes.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use super::Stored;
use crate::view::filing::{self, Heading};

/// The one heading under which objects are in order of namespace and name.
pub const IN_ORDER: Heading = 0;

/// Part of a heading and a rank under it, in one word, since a large cluster has millions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Slot(u64);

impl Slot {
    const RANK_BITS: u32 = 24;

    fn first(heading: Heading) -> Self {
        Self(heading << Self::RANK_BITS)
    }

    /// The rank is a hash of the names, which spares a search from reading the objects that it passes.
    fn new(heading: Heading, names: (&str, &str)) -> Self {
        let rank =
            if heading == IN_ORDER { 0 } else { filing::heading(names) >> (u64::BITS - Self::RANK_BITS) };
        Self(Self::first(heading).0 | rank)
    }

    fn is_under(self, heading: Heading) -> bool {
        Self::first(self.0 >> Self::RANK_BITS) == Self::first(heading)
    }
}

type Place<'a> = (Slot, &'a str, &'a str);

/// Lets an entry be looked up by borrowed names.
trait Placed {
    fn slot(&self) -> Slot;
    /// The namespace and the name, which lie elsewhere in memory.
    fn names(&self) -> (&str, &str);
}

#[derive(Clone, Debug)]
struct Entry {
    slot: Slot,
    stored: Arc<Stored>,
}

impl Entry {
    fn new(heading: Heading, stored: &Arc<Stored>) -> Self {
        Self { slot: Slot::new(heading, stored.names()), stored: stored.clone() }
    }
}

/// What has happened to an entry while the base was shared.
#[derive(Clone, Debug)]
struct Change {
    entry: Entry,
    is_there: bool,
}

impl Placed for Place<'_> {
    fn slot(&self) -> Slot {
        self.0
    }

    fn names(&self) -> (&str, &str) {
        (self.1, self.2)
    }
}

impl Placed for Entry {
    fn slot(&self) -> Slot {
        self.slot
    }

    fn names(&self) -> (&str, &str) {
        self.stored.names()
    }
}

impl<'a> Borrow<dyn Placed + 'a> for Entry {
    fn borrow(&self) -> &(dyn Placed + 'a) {
        self
    }
}

impl Placed for Change {
    fn slot(&self) -> Slot {
        self.entry.slot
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
                self.slot().cmp(&other.slot()).then_with(|| self.names().cmp(&other.names()))
            }
        }

        impl PartialOrd for $type {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.slot() == other.slot() && self.names() == other.names()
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
    pub fn of<'a>(objects: impl Iterator<Item = (Heading, &'a Arc<Stored>)>) -> Self {
        let mut entries: Vec<_> = objects.map(|(heading, stored)| Entry::new(heading, stored)).collect();
        entries.sort_unstable_by_key(|entry| entry.slot);
        Self { base: Arc::new(entries.into_iter().collect()), changes: BTreeSet::new() }
    }

    fn unshared(&mut self) -> Option<&mut BTreeSet<Entry>> {
        if self.changes.is_empty() { Arc::get_mut(&mut self.base) } else { None }
    }

    pub fn insert(&mut self, heading: Heading, stored: &Arc<Stored>) {
        let entry = Entry::new(heading, stored);
        if let Some(base) = self.unshared() {
            base.replace(entry);
        } else {
            self.changes.replace(Change { entry, is_there: true });
        }
    }

    pub fn remove(&mut self, heading: Heading, stored: &Arc<Stored>) {
        let entry = Entry::new(heading, stored);
        if let Some(base) = self.unshared() {
            base.remove::<Entry>(&entry);
        } else if self.base.contains::<Entry>(&entry) {
            self.changes.replace(Change { entry, is_there: false });
        } else {
            self.changes.remove::<dyn Placed>(&entry);
        }
    }

    pub fn get(&self, heading: Heading, namespace: &str, name: &str) -> Option<&Arc<Stored>> {
        let place: &dyn Placed = &(Slot::new(heading, (namespace, name)), namespace, name);
        match self.changes.get(place) {
            Some(Change { entry, is_there }) => is_there.then_some(&entry.stored),
            None => self.base.get(place).map(|entry| &entry.stored),
        }
    }

    pub fn under(&self, heading: Heading) -> impl Iterator<Item = &Arc<Stored>> + Clone + use<'_> {
        let entries = self
            .onward((Slot::first(heading), "", ""))
            .take_while(move |(entry, _)| entry.slot.is_under(heading));
        entries.filter(|(_, is_there)| *is_there).map(|(entry, _)| &entry.stored)
    }

    /// Of those that are filed [`IN_ORDER`].
    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<Stored>> + use<'_> {
        let wanted = namespace.to_owned();
        let entries = (self.onward((Slot::first(IN_ORDER), namespace, "")))
            .take_while(move |(entry, _)| entry.slot.is_under(IN_ORDER) && entry.names().0 == wanted);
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
