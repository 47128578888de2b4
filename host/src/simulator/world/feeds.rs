//! Lists and watches, as `live::feed` makes them. Each keeps its order, but runs behind and breaks on its own.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;

use super::processes::Process;
use super::{Occurrence, World};
use crate::plan::feeds::watched;
use crate::simulator::history::{Event, STALEST_LIST};
use crate::view::{Item, Kind, LINGER, Query, Selector, Update, Wants};

/// A watch that has silently stalled is only noticed when it should have ended.
const WATCH_TIMEOUT_MILLISECONDS: u64 = 30_000;

#[derive(Clone)]
pub struct FeedId {
    run: usize,
    query: Rc<Query>,
    /// Tells it from a feed that it has replaced.
    serial: u64,
}

pub struct Feed {
    id: FeedId,
    selector: Selector,
    started: Timestamp,
    has_listed: bool,
    last_wanted: Timestamp,
    /// Whether the server is sending it changes.
    is_watching: bool,
    /// Whether its updates take seconds, until the faults stop.
    is_slow: bool,
    in_transit: usize,
    /// When the last of those arrives.
    last_due: Timestamp,
    /// The position in the history that the engine's view of it shows.
    shown: Option<usize>,
}

/// The position up to which the watches have told of every change to a node. None if they are not behind.
pub fn node_news(feeds: &BTreeMap<Query, Feed>) -> Option<usize> {
    let watches = feeds.iter().filter(|(query, _)| query.follow && query.kind == Kind::NODE);
    watches
        .filter(|(_, feed)| !feed.is_watching || feed.in_transit > 0)
        .filter_map(|(_, feed)| feed.shown)
        .min()
}

/// None once it has been stopped or replaced.
fn find<'p>(processes: &'p mut BTreeMap<usize, Process>, id: &FeedId) -> Option<&'p mut Feed> {
    processes.get_mut(&id.run)?.feeds.get_mut(&*id.query).filter(|feed| feed.id.serial == id.serial)
}

/// The object before and after, if the event is a change to one of this kind.
fn change_to<'e>(kind: &Kind, event: &'e Event) -> Option<(Option<&'e Item>, Option<&'e Item>)> {
    let Event::Changed { before, after, .. } = event else { return None };
    (before.as_ref().or(after.as_ref())?.kind() == *kind).then_some((before.as_ref(), after.as_ref()))
}

impl World<'_> {
    /// Starts, restarts and stops feeds until they match what the engine wants.
    pub(super) fn supply(&mut self, run: usize, wants: Wants) {
        let now = self.model.now;
        for (query, since) in wants {
            let Some(process) = self.processes.get_mut(&run) else { return };
            match process.feeds.get_mut(&query) {
                Some(feed) if since <= feed.started || !feed.has_listed => feed.last_wanted = now,
                running => {
                    let may_start_stale =
                        running.is_none() && since == Timestamp::MIN && query.follow && query.node.is_some();
                    let shown = running.and_then(|feed| feed.shown);
                    self.start_feed(run, query, may_start_stale, shown);
                }
            }
        }
        let Some(Process { engine, feeds, .. }) = self.processes.get_mut(&run) else { return };
        for (query, _) in feeds.extract_if(.., |_, feed| feed.last_wanted + LINGER <= now) {
            engine.forget(&query);
        }
    }

    fn start_feed(&mut self, run: usize, query: Query, may_start_stale: bool, shown: Option<usize>) {
        let now = self.model.now;
        let id = FeedId { run, query: Rc::new(query.clone()), serial: self.count() };
        let started = if may_start_stale { Timestamp::MIN } else { now };
        let is_slow = self.strikes(self.scenario.weather.slow_feeds);
        if is_slow {
            self.record(Event::Fault { run, what: format!("the feed of {} is slow", name(&query)) });
        }
        let mut age = Duration::ZERO;
        if may_start_stale && self.strikes(40) {
            age = self.dice.millis(1..=STALEST_LIST.as_millis() as u64);
            self.record(Event::Fault { run, what: format!("the list of {} is {age:?} old", name(&query)) });
        }
        let feed = Feed {
            id: id.clone(),
            selector: query.selector().expect("no job here has a field selector"),
            started,
            has_listed: false,
            last_wanted: now,
            is_watching: false,
            is_slow,
            in_transit: 0,
            last_due: now,
            shown,
        };
        if let Some(process) = self.processes.get_mut(&run) {
            process.feeds.insert(query, feed);
        }
        let latency = self.latency();
        self.after(latency, Occurrence::List { feed: id, begun: started, age });
    }

    pub(super) fn answer_list(&mut self, id: &FeedId, begun: Timestamp, age: Duration) {
        let Some(feed) = find(&mut self.processes, id) else { return };
        feed.is_watching = id.query.follow;
        let (query, present) = (&*id.query, self.history.position());
        let position = if age.is_zero() { present } else { self.history.position_at(self.model.now - age) };
        let mut items = self.model.answer(query);
        let undone = self.history.entries[position..].iter().rev();
        for (before, after) in undone.filter_map(|entry| change_to(&query.kind, &entry.event)) {
            let Ok(items) = &mut items else { break };
            items.retain(|item| after.is_none_or(|after| after.meta().uid != item.meta().uid));
            let covered = before.filter(|before| query.covers(&feed.selector, before));
            items.extend(covered.map(|before| query.shape(before.clone())));
        }
        self.transmit(id, Update::Listed { begun, items }, position);
        // The watch makes up for a stale start.
        for missed in position..present {
            self.forward(id, missed);
        }
    }

    /// Tells every watch of the change at this position.
    pub(super) fn broadcast(&mut self, position: usize) {
        let event = &self.history.entries[position].event;
        let feeds = self.processes.values().flat_map(|process| process.feeds.values());
        let watches =
            feeds.filter(|feed| feed.is_watching && change_to(&feed.id.query.kind, event).is_some());
        let ids: Vec<_> = watches.map(|feed| feed.id.clone()).collect();
        for id in &ids {
            self.forward(id, position);
        }
    }

    fn forward(&mut self, id: &FeedId, position: usize) {
        let Some(feed) = find(&mut self.processes, id).filter(|feed| feed.is_watching) else { return };
        let change = change_to(&id.query.kind, &self.history.entries[position].event);
        let Some(update) =
            change.and_then(|(before, after)| watched(&id.query, &feed.selector, before, after))
        else {
            return;
        };
        if self.strikes(self.scenario.weather.broken_watches) {
            self.break_watch(id);
        } else {
            self.transmit(id, update, position + 1);
        }
    }

    /// The watch drops, expires or stalls, and starts again with a consistent list.
    fn break_watch(&mut self, id: &FeedId) {
        let longest = self.dice.pick(&[1000, 1000, WATCH_TIMEOUT_MILLISECONDS]);
        let (pause, latency) = (self.dice.millis(100..=longest), self.latency());
        let Some(feed) = find(&mut self.processes, id) else { return };
        feed.is_watching = false;
        let begun = feed.last_due.max(self.model.now) + pause;
        let what = format!("the watch of {} breaks for {pause:?}", name(&id.query));
        self.record(Event::Fault { run: id.run, what });
        self.at(begun + latency, Occurrence::List { feed: id.clone(), begun, age: Duration::ZERO });
    }

    fn transmit(&mut self, id: &FeedId, update: Update, position: usize) {
        let (latency, is_calm) = (self.latency(), self.is_calm());
        let Some(feed) = find(&mut self.processes, id) else { return };
        // A slow list holds everything up, and so hides nothing. It is the changes after it that do.
        let longest = if matches!(update, Update::Listed { .. }) { 300 } else { 3000 };
        let delay = if feed.is_slow && !is_calm { self.dice.millis(1..=longest) } else { latency };
        let due = feed.last_due.max(self.model.now + delay);
        feed.last_due = due;
        feed.in_transit += 1;
        self.at(due, Occurrence::Deliver { feed: id.clone(), update, position });
    }

    pub(super) fn deliver(&mut self, id: &FeedId, update: Update, position: usize) {
        let Some(feed) = find(&mut self.processes, id) else { return };
        feed.in_transit -= 1;
        feed.has_listed = true;
        feed.shown = Some(position);
        if let Some(process) = self.processes.get_mut(&id.run) {
            process.engine.observe(&id.query, update);
        }
        self.wake(id.run);
    }
}

fn name(query: &Query) -> String {
    query.labels.as_ref().map_or_else(|| query.to_string(), |labels| format!("{query} with {labels}"))
}
