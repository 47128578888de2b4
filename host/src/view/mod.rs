//! The view: the parts of the cluster that decisions need, and nothing else.
//!
//! Reading a [`Query`] through a [`Reader`] also records that it is wanted. A driver keeps each wanted
//! query fed with [`Update`]s, so what is watched follows from what is decided, whatever the size of the
//! cluster.

pub mod demands;
pub mod filing;
mod item;
mod items;
mod kind;
mod marked;
pub mod marks;
mod query;
mod slim;
mod store;
mod trace;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use filing::{Filing, Heading, heading};
use foldhash::HashMap;
pub use item::{Budget, Deployment, Detail, Hook, Item, Node, Object, Pod, Target, Trouble};
pub use items::Items;
use jiff::Timestamp;
pub use kind::Kind;
pub use marked::urgency;
pub use query::Query;
pub use slim::{part, scrubbed};
pub use store::{Group, Store, Stored};
use trace::Manner;
pub use trace::Trace;

pub use crate::kubernetes::Selector;
use crate::wit::Meta;

/// How long a query that is not followed is trusted before it is read again.
const MAX_AGE: Duration = Duration::from_secs(60);

/// How long a driver keeps a query fed after it was last wanted. The next node often needs the same ones.
pub const LINGER: Duration = Duration::from_secs(20);

/// News of one query.
#[derive(Debug)]
pub enum Update {
    /// The result of a consistent read that began at `begun`.
    Listed {
        begun: Timestamp,
        items: Result<Vec<Item>, Unreadable>,
    },
    Changed(Item),
    Removed(Item),
}

/// Why a query has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    /// Whether the server does not serve the kind at all.
    pub no_such_kind: bool,
    /// Whether it is still being tried. What can do without the answer goes on meanwhile.
    pub is_provisional: bool,
    pub message: String,
}

impl Unreadable {
    pub fn because(message: impl Into<String>) -> Self {
        Self { no_such_kind: false, is_provisional: false, message: message.into() }
    }
}

#[derive(Debug)]
struct Feed {
    /// When its last consistent read began.
    begun: Timestamp,
    items: Result<Items, Unreadable>,
    /// The number of its last update.
    stamp: u64,
    /// That of the last one which did more than change a budget that goes on selecting the same pods.
    selectors_stamp: u64,
}

/// Each query has its own copy of its objects, so that one feed running behind never rewinds another.
#[derive(Debug, Default)]
pub struct View {
    feeds: HashMap<Arc<Query>, Feed>,
    /// The followed queries that show each pod, by its UID.
    sightings: Filing<Arc<Query>>,
    updates: u64,
}

/// Empty unless the item is a pod that the query follows.
fn sighting(query: &Query, item: &Item) -> Vec<Heading> {
    Vec::from_iter(item.pod().filter(|_| query.follow).map(|pod| heading(&pod.meta.uid)))
}

impl View {
    pub fn apply(&mut self, query: &Query, update: Update) {
        self.updates += 1;
        let is_readable = self.feeds.get(query).is_some_and(|feed| feed.items.is_ok());
        match update {
            Update::Listed { items: Err(why), .. } if why.is_provisional && is_readable => {}
            Update::Listed { begun, items } => self.list(query, begun, items),
            Update::Changed(item) => self.change(query, &item, true),
            Update::Removed(item) => self.change(query, &item, false),
        }
    }

    fn list(&mut self, query: &Query, begun: Timestamp, listed: Result<Vec<Item>, Unreadable>) {
        self.forget(query);
        let query = Arc::new(query.clone());
        let items = listed.map(|listed| {
            let mut items = Items::default();
            for item in listed {
                items.insert(item);
            }
            items
        });
        for item in items.iter().flat_map(Items::iter) {
            self.sightings.insert(&sighting(&query, item), query.clone());
        }
        self.feeds.insert(query, Feed { begun, items, stamp: self.updates, selectors_stamp: self.updates });
    }

    fn change(&mut self, query: &Query, item: &Item, is_there: bool) {
        let Some(query) = self.feeds.get_key_value(query).map(|(query, _)| query.clone()) else { return };
        let Some(Feed { items: Ok(items), stamp, selectors_stamp, .. }) = self.feeds.get_mut(&*query) else {
            return;
        };
        let before = if is_there { items.insert(item.clone()) } else { items.remove(item.meta()) };
        let budgets = before.as_ref().and_then(Item::budget).zip(item.budget());
        *stamp = self.updates;
        if !(is_there && budgets.is_some_and(|(before, after)| before.selector == after.selector)) {
            *selectors_stamp = self.updates;
        }
        let filed = before.map(|before| sighting(&query, &before)).unwrap_or_default();
        let to_file = if is_there { sighting(&query, item) } else { Vec::new() };
        if filed != to_file {
            self.sightings.remove(&filed, &query);
            self.sightings.insert(&to_file, query);
        }
    }

    pub fn forget(&mut self, query: &Query) {
        if let Some((query, Feed { items: Ok(items), .. })) = self.feeds.remove_entry(query) {
            items.iter().for_each(|item| self.sightings.remove(&sighting(&query, item), &query));
        }
    }

    /// Feeds the view with whatever `read` wants, until it has all that it needs or `answer` has none yet.
    pub fn read_through<T>(
        &mut self,
        now: Timestamp,
        mut answer: impl FnMut(&Query) -> Option<Result<Vec<Item>, Unreadable>>,
        read: impl Fn(&Reader<'_>) -> Option<T>,
    ) -> Option<T> {
        loop {
            let reader = self.reader(now);
            if let Some(result) = read(&reader) {
                return Some(result);
            }
            for query in reader.into_wants().into_keys() {
                if !self.feeds.contains_key(&query) {
                    self.apply(&query, Update::Listed { begun: now, items: answer(&query)? });
                }
            }
        }
    }

    pub fn reader(&self, now: Timestamp) -> Reader<'_> {
        Reader { view: self, now, wants: RefCell::default(), trace: RefCell::default() }
    }
}

/// Each wanted query, and the earliest that its last consistent read may have begun.
pub type Wants = BTreeMap<Query, Timestamp>;

/// None while the query is being read.
pub type Reading<'a> = Option<Result<&'a Items, &'a Unreadable>>;

/// Reads the view, and remembers what was asked for.
pub struct Reader<'a> {
    view: &'a View,
    pub now: Timestamp,
    wants: RefCell<Wants>,
    /// None unless reads are being traced.
    trace: RefCell<Option<Trace>>,
}

impl<'a> Reader<'a> {
    pub fn read(&self, query: &Query) -> Reading<'a> {
        let feed = self.want(query, Manner::Whole);
        self.note(query, Manner::Whole, feed, &[]);
        feed.map(|feed| feed.items.as_ref())
    }

    /// The pod's budgets among those of the query, by name. None while it is being read.
    pub fn budgets_of(
        &self,
        query: &Query,
        pod: &Meta,
    ) -> Option<Result<Vec<&'a Arc<Budget>>, &'a Unreadable>> {
        let feed = self.want(query, Manner::Budgets);
        let budgets = feed.map(|feed| feed.items.as_ref().map(|items| items.budgets_of(pod)));
        let found = budgets.as_ref().and_then(|budgets| budgets.as_deref().ok());
        self.note(query, Manner::Budgets, feed, found.unwrap_or_default());
        budgets
    }

    /// Answers only from a consistent read that began at or after `since`, and asks for one if need be.
    pub fn read_since(&self, query: &Query, since: Timestamp) -> Reading<'a> {
        let feed = self.want(query, Manner::Since(since));
        self.note(query, Manner::Since(since), feed, &[]);
        feed.filter(|feed| feed.begun >= since).map(|feed| feed.items.as_ref())
    }

    /// Whether such a read has happened, without asking for one.
    pub fn was_read_since(&self, query: &Query, since: Timestamp) -> bool {
        self.view.feeds.get(query).is_some_and(|feed| feed.begun >= since)
    }

    /// Every followed query that still shows this pod, with the pod as it shows it.
    pub fn sightings(&self, pod: &Meta) -> impl Iterator<Item = (&'a Query, &'a Arc<Pod>)> {
        let view = self.view;
        view.sightings.under(std::iter::once(heading(&pod.uid))).into_iter().filter_map(move |query| {
            let query: &'a Query = query;
            Some((query, view.feeds.get(query)?.items.as_ref().ok()?.current(pod)?.pod()?))
        })
    }

    pub fn into_wants(self) -> Wants {
        self.wants.into_inner()
    }

    fn want(&self, query: &Query, manner: Manner) -> Option<&'a Feed> {
        let feed = self.view.feeds.get(query);
        let since = match manner {
            Manner::Since(since) => since,
            _ if query.follow => Timestamp::MIN,
            _ => self.now - MAX_AGE,
        };
        let since = if feed.is_some_and(|feed| feed.begun >= since) { Timestamp::MIN } else { since };
        let mut wants = self.wants.borrow_mut();
        match wants.get_mut(query) {
            Some(wanted) => *wanted = since.max(*wanted),
            None => {
                wants.insert(query.clone(), since);
            }
        }
        feed
    }
}
