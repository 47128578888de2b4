//! Keeps the engine's view fed from the model, as watches would.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::model::Model;
use crate::engine::Engine;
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

#[derive(Default)]
pub struct Feeds(BTreeMap<Query, Feed>);

impl Feeds {
    /// Takes note of what the engine wants, and returns what has to be read for that.
    pub fn want(&mut self, engine: &mut Engine, wants: Wants, now: Timestamp) -> Vec<Query> {
        let mut unread = Vec::new();
        for (query, since) in wants {
            match self.0.get_mut(&query) {
                Some(feed) if since <= feed.listed => feed.last_wanted = now,
                _ => unread.push(query),
            }
        }
        let unwanted = self.0.extract_if(.., |_, feed| feed.last_wanted + LINGER <= now);
        for (query, _) in unwanted {
            engine.forget(&query);
        }
        unread
    }

    pub fn read(&mut self, engine: &mut Engine, model: &mut Model<'_>, query: Query) {
        engine.observe(&query, Update::Listed { begun: model.now, items: model.answer(&query) });
        let selector = query.selector().unwrap_or_default();
        self.0.insert(query, Feed { selector, listed: model.now, last_wanted: model.now });
    }

    /// Passes on what has changed in the model. Returns whether the engine follows any of it.
    pub fn deliver(&self, engine: &mut Engine, model: &mut Model<'_>) -> bool {
        let mut is_news = false;
        for (before, after) in model.changes.drain(..) {
            let Some(kind) = before.as_ref().or(after.as_ref()).map(|item| item.kind()) else { continue };
            for (query, feed) in self.0.iter().filter(|(query, _)| query.follow && query.kind == kind) {
                if let Some(update) = watched(query, &feed.selector, before.as_ref(), after.as_ref()) {
                    engine.observe(query, update);
                    is_news = true;
                }
            }
        }
        is_news
    }
}
