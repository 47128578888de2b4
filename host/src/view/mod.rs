//! The view: the parts of the cluster that decisions need, and nothing else.
//!
//! Reading a [`Query`] through a [`Reader`] also records that it is wanted. A driver keeps each wanted
//! query fed with [`Update`]s, so what is watched follows from what is decided, whatever the size of the
//! cluster.

pub mod demands;
mod item;
mod kind;
mod marked;
pub mod marks;
mod query;
mod slim;
mod store;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use item::{Budget, Deployment, Detail, Hook, Item, Node, Object, Pod, Target};
use jiff::Timestamp;
pub use kind::Kind;
pub use marked::urgency;
pub use query::Query;
pub use slim::{part, scrubbed};
pub use store::Store;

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

/// The objects of one query.
#[derive(Debug)]
pub struct Items(BTreeMap<(String, String), Item>);

fn key(meta: &Meta) -> (String, String) {
    (meta.namespace.clone(), meta.name.clone())
}

impl Items {
    /// By namespace, then name.
    pub fn iter(&self) -> impl Iterator<Item = &Item> {
        self.0.values()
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
        let from_first = self.0.range((namespace.to_owned(), String::new())..);
        from_first.take_while(move |((found, _), _)| found == namespace).map(|(_, item)| item)
    }

    /// The answer to a query by name.
    pub fn first(&self) -> Option<&Item> {
        self.iter().next()
    }

    pub fn named(&self, namespace: &str, name: &str) -> Option<&Item> {
        self.0.get(&(namespace.to_owned(), name.to_owned()))
    }

    /// This very object as it is now, and not a namesake.
    pub fn current(&self, meta: &Meta) -> Option<&Item> {
        self.0.get(&key(meta)).filter(|item| item.meta().uid == meta.uid)
    }
}

#[derive(Debug)]
struct Feed {
    /// When its last consistent read began.
    begun: Timestamp,
    items: Result<Items, Unreadable>,
}

/// Each query has its own copy of its objects, so that one feed running behind never rewinds another.
#[derive(Debug, Default)]
pub struct View(BTreeMap<Query, Feed>);

impl View {
    pub fn apply(&mut self, query: &Query, update: Update) {
        let items = self.0.get_mut(query).and_then(|feed| feed.items.as_mut().ok());
        match (update, items) {
            (Update::Listed { items: Err(why), .. }, Some(_)) if why.is_provisional => {}
            (Update::Listed { begun, items }, _) => {
                let index = |items: Vec<Item>| {
                    Items(items.into_iter().map(|item| (key(item.meta()), item)).collect())
                };
                self.0.insert(query.clone(), Feed { begun, items: items.map(index) });
            }
            (Update::Changed(item), Some(items)) => {
                items.0.insert(key(item.meta()), item);
            }
            (Update::Removed(item), Some(items)) => {
                items.0.remove(&key(item.meta()));
            }
            (_, None) => {}
        }
    }

    pub fn forget(&mut self, query: &Query) {
        self.0.remove(query);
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
                if !self.0.contains_key(&query) {
                    self.apply(&query, Update::Listed { begun: now, items: answer(&query)? });
                }
            }
        }
    }

    pub fn reader(&self, now: Timestamp) -> Reader<'_> {
        Reader { view: self, now, wants: RefCell::default() }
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
}

impl<'a> Reader<'a> {
    pub fn read(&self, query: &Query) -> Reading<'a> {
        let since = if query.follow { Timestamp::MIN } else { self.now - MAX_AGE };
        self.want(query, since).map(|feed| feed.items.as_ref())
    }

    /// Answers only from a consistent read that began at or after `since`, and asks for one if need be.
    pub fn read_since(&self, query: &Query, since: Timestamp) -> Reading<'a> {
        self.want(query, since).filter(|feed| feed.begun >= since).map(|feed| feed.items.as_ref())
    }

    /// Whether such a read has happened, without asking for one.
    pub fn was_read_since(&self, query: &Query, since: Timestamp) -> bool {
        self.view.0.get(query).is_some_and(|feed| feed.begun >= since)
    }

    /// Every followed query that still shows this pod, with the pod as it shows it.
    pub fn sightings(&self, pod: &Meta) -> impl Iterator<Item = (&'a Query, &'a Arc<Pod>)> {
        let followed = self.view.0.iter().filter(|(query, _)| query.follow && query.kind == Kind::POD);
        followed.filter_map(|(query, feed)| Some((query, feed.items.as_ref().ok()?.current(pod)?.pod()?)))
    }

    pub fn into_wants(self) -> Wants {
        self.wants.into_inner()
    }

    fn want(&self, query: &Query, since: Timestamp) -> Option<&'a Feed> {
        let feed = self.view.0.get(query);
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
