//! Objects that a job picked at its start, followed by UID until they are gone.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;

use super::Tick;
use crate::Error;
use crate::event::{Conclusion, Reason, State, Subject};
use crate::view::{Item, Query, Reading, Target};

pub struct Tracked {
    /// As last seen.
    pub item: Item,
    /// Where it is followed.
    pub home: Query,
    /// When it left a selector.
    missed: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Here,
    Unsure,
    Gone,
}

impl Tracked {
    pub fn new(item: Item, home: Query) -> Self {
        Self { item, home, missed: None }
    }

    pub fn refresh(&mut self, tick: &Tick<'_>) -> Result<Presence, Error> {
        if kind_is_gone(tick.view.read(&self.home)) {
            return Ok(Presence::Gone);
        }
        let Some(items) = tick.require(&self.home)? else { return Ok(Presence::Unsure) };
        if let Some(item) = items.current(self.item.meta()) {
            self.item = item.clone();
            self.missed = None;
            return Ok(Presence::Here);
        }
        if !self.home.has_selector() {
            return Ok(Presence::Gone);
        }
        // An object also leaves a selector when it changes.
        let meta = self.item.meta();
        let by_name = self.home.clone().in_namespace(&meta.namespace).named(&meta.name);
        let missed = *self.missed.get_or_insert(tick.now);
        match tick.require_since(&by_name.clone().following(false), missed)? {
            None => Ok(Presence::Unsure),
            Some(found) if found.current(meta).is_none() => Ok(Presence::Gone),
            Some(_) => {
                self.home = by_name;
                self.refresh(tick)
            }
        }
    }
}

/// A custom kind goes with its definition, once its last object has.
fn kind_is_gone(reading: Reading<'_>) -> bool {
    matches!(reading, Some(Err(why)) if why.no_such_kind)
}

/// None while any query is being read. An object that was named and is missing fails the job, unless that is ignored.
pub fn pick(
    tick: &mut Tick<'_>,
    queries: &[Query],
    ignore_missing: bool,
    conclusion: &mut Conclusion,
) -> Result<Option<Vec<Tracked>>, Error> {
    let readings = queries.iter().map(|query| tick.require(query)).collect::<Result<Vec<_>, _>>()?;
    let Some(readings) = readings.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
    let (mut picked, mut seen) = (Vec::new(), HashSet::new());
    for (query, items) in queries.iter().zip(readings) {
        let new = items.iter().filter(|item| seen.insert(&item.meta().uid));
        picked.extend(new.map(|item| Tracked::new(item.clone(), query.clone())));
        match &query.name {
            _ if items.first().is_some() || ignore_missing => {}
            None => tick.board.warn(&Reason::new("nothing-selected", format!("none of {query} is selected"))),
            Some(name) => {
                *conclusion = Conclusion::Failed;
                let target = Target::unknown(&query.kind, query.namespace.as_deref(), name);
                let reason = Reason::new("not-found", format!("{query} does not exist"));
                tick.report(Subject::of(target), State::Failed, Some(reason));
            }
        }
    }
    Ok(Some(picked))
}

/// The consistent reads that a job makes before it says that what its watches showed as gone is gone.
#[derive(Default)]
pub struct Confirmation {
    homes: BTreeSet<Query>,
    since: Option<Timestamp>,
}

impl Confirmation {
    pub fn add(&mut self, gone: &Tracked) {
        // One that left a selector has been read by name already.
        if !gone.home.has_selector() {
            self.homes.insert(gone.home.clone());
        }
    }

    /// A UID never comes back, so it is enough that the reads succeed.
    pub fn is_complete(&mut self, tick: &Tick<'_>) -> Result<bool, Error> {
        let since = *self.since.get_or_insert(tick.now);
        self.homes.retain(|home| !kind_is_gone(tick.view.read(home)));
        self.homes.iter().try_fold(true, |all, home| Ok(tick.require_since(home, since)?.is_some() && all))
    }
}

/// What keeps an object that is being deleted from going.
pub fn lingering(item: &Item) -> Option<Reason> {
    let meta = item.meta();
    let grace = meta.termination.as_ref()?.grace_seconds;
    if grace > 0 {
        return Some(Reason::new("terminating", format!("stopping, with {grace} s of grace")));
    }
    let plural = if meta.finalizers.len() == 1 { "" } else { "s" };
    let reason =
        Reason::new("finalizers", format!("held by finalizer{plural} {}", meta.finalizers.join(", ")));
    let remedy = "fix the controller that owns it, or use bailiff delete --remove-finalizer NAME --allow remove-finalizers";
    let is_the_garbage_collectors = |name: &String| name == "foregroundDeletion" || name == "orphan";
    match meta.finalizers.as_slice() {
        [] => None,
        finalizers if finalizers.iter().all(is_the_garbage_collectors) => Some(reason),
        _ => Some(reason.remedy(remedy)),
    }
}
