//! Keeps the engine's view fed from the model, as watches would.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::model::Model;
use crate::engine::Engine;
use crate::view::filing::{self, Filing, Heading, heading};
use crate::view::{Item, LINGER, Query, Selector, Update, Wants};

struct Feed {
    selector: Selector,
    listed: Timestamp,
    last_wanted: Timestamp,
}

/// What a watch of the query makes of a change to an object of its kind.
pub fn watched(
    query: &Query,
    selector: &Selector,
    before: Option<&Item>,
    after: Option<&Item>,
) -> Option<Update> {
    let covered = |item: Option<&Item>| item.filter(|item| query.covers(selector, item)).cloned();
    match covered(after) {
        Some(item) => Some(Update::Changed(query.shape(item))),
        None => covered(before).map(Update::Removed),
    }
}

/// Something that all the objects of a query have.
#[derive(Hash)]
enum Feature<'a> {
    Name(&'a str),
    Node(&'a str),
    Namespace(&'a str),
}

/// Where a query may be filed. Nowhere, unless it is followed.
fn headings(query: &Query, selector: &Selector) -> Vec<Heading> {
    let feature = match (&query.name, &query.node, &query.namespace) {
        _ if !query.follow => return Vec::new(),
        (Some(name), ..) => Feature::Name(name),
        (_, Some(node), _) => Feature::Node(node),
        (.., Some(namespace)) if selector.required_labels().next().is_none() => Feature::Namespace(namespace),
        _ => return filing::required(&query.kind.name, selector),
    };
    vec![heading(feature)]
}

#[derive(Default)]
pub struct Feeds {
    all: BTreeMap<Query, Feed>,
    followed: Filing<Query>,
}

impl Feeds {
    /// Takes note of what the engine wants, and returns what has to be read for that.
    pub fn want(&mut self, engine: &mut Engine, wants: Wants, now: Timestamp) -> Vec<Query> {
        let mut unread = Vec::new();
        for (query, since) in wants {
            match self.all.get_mut(&query) {
                Some(feed) if since <= feed.listed => feed.last_wanted = now,
                _ => unread.push(query),
            }
        }
        let unwanted = self.all.extract_if(.., |_, feed| feed.last_wanted + LINGER <= now);
        for (query, feed) in unwanted {
            self.followed.remove(&headings(&query, &feed.selector), &query);
            engine.forget(&query);
        }
        unread
    }

    pub fn read(&mut self, engine: &mut Engine, model: &mut Model<'_>, query: Query) {
        engine.observe(&query, Update::Listed { begun: model.now, items: model.answer(&query) });
        let selector = query.selector().unwrap_or_default();
        if !self.all.contains_key(&query) {
            self.followed.insert(&headings(&query, &selector), query.clone());
        }
        self.all.insert(query, Feed { selector, listed: model.now, last_wanted: model.now });
    }

    /// Passes on what has changed in the model. Returns whether the engine follows any of it.
    pub fn deliver(&self, engine: &mut Engine, model: &mut Model<'_>) -> bool {
        let mut is_news = false;
        for (before, after) in model.changes.drain(..) {
            let Some(kind) = before.as_ref().or(after.as_ref()).map(|item| item.kind()) else { continue };
            let queries: BTreeSet<_> = before.iter().chain(&after).flat_map(|item| self.near(item)).collect();
            for query in queries.into_iter().filter(|query| query.follow && query.kind == kind) {
                if let Some(update) =
                    watched(query, &self.all[query].selector, before.as_ref(), after.as_ref())
                {
                    engine.observe(query, update);
                    is_news = true;
                }
            }
        }
        is_news
    }

    /// The queries that may cover the item.
    fn near(&self, item: &Item) -> Vec<&Query> {
        let (kind, meta) = (item.kind(), item.meta());
        // An object with no namespace is in the queries of any.
        if meta.namespace.is_empty() {
            return self.all.keys().filter(|query| query.kind == kind).collect();
        }
        let node = item.pod().and_then(|pod| pod.node_name.as_deref()).unwrap_or_default();
        let features = [Feature::Name(&meta.name), Feature::Node(node), Feature::Namespace(&meta.namespace)];
        let headings = features.into_iter().map(heading).chain(filing::offered(&kind.name, meta));
        self.followed.under(headings).into_iter().collect()
    }
}
