//! What holds a terminating namespace. Its own conditions say that all content is gone while a pod is
//! still there, so the objects are listed instead.

use std::time::Duration;

use jiff::Timestamp;

use crate::Reason;
use crate::engine::Tick;
use crate::view::{Item, Kind, Query};

/// A look costs a request for every kind, and the namespace controller itself takes this long to start.
const LOOK_INTERVAL: Duration = Duration::from_secs(6);

/// Joins the first few names, and counts the rest.
pub fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown = names.iter().take(SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}

#[derive(Default)]
pub struct Remains {
    next_look: Option<Timestamp>,
    found: Option<Reason>,
}

impl Remains {
    /// What the last look found. None before the first, and if the namespace is empty.
    pub fn of(&mut self, tick: &mut Tick<'_>, namespace: &str, kinds: &[Kind]) -> Option<Reason> {
        let due = *self.next_look.get_or_insert(tick.now + LOOK_INTERVAL);
        if tick.reached(due) {
            let read = |kind: &Kind| {
                tick.view.read_since(&Query::all(kind.clone()).in_namespace(namespace).following(false), due)
            };
            let readings: Vec<_> = kinds.iter().map(read).collect();
            if let Some(readings) = readings.into_iter().collect::<Option<Vec<_>>>() {
                let unread = kinds
                    .iter()
                    .zip(&readings)
                    .filter(|(_, reading)| reading.is_err())
                    .map(|(kind, _)| &kind.name);
                self.found = describe(
                    readings.iter().flatten().flat_map(|items| items.iter()).collect(),
                    &unread.collect::<Vec<_>>(),
                );
                let next = *self.next_look.insert(tick.now + LOOK_INTERVAL);
                tick.wake_at(next);
            }
        }
        self.found.clone()
    }
}

fn describe(mut objects: Vec<&Item>, unread: &[impl AsRef<str>]) -> Option<Reason> {
    // The controller deletes pods first and leaves the rest until they are gone, so the rest holds nothing.
    let is_holding = |item: &&Item| item.pod().is_some() || !item.meta().finalizers.is_empty();
    if objects.iter().any(is_holding) {
        objects.retain(is_holding);
    }
    let name = |item: &&Item| {
        let (kind, meta) = (item.target().kind.name, item.meta());
        match meta.finalizers.as_slice() {
            [] => format!("{kind} {}", meta.name),
            finalizers => format!("{kind} {} (finalizer {})", meta.name, finalizers.join(" and ")),
        }
    };
    let names: Vec<_> = objects.iter().map(name).collect();
    let held = (!names.is_empty()).then(|| format!("held by {}", some_of(&names)));
    let unknown =
        (!unread.is_empty()).then(|| format!("these kinds could not be listed: {}", some_of(unread)));
    let message = held.into_iter().chain(unknown).collect::<Vec<_>>().join("; ");
    (!message.is_empty()).then(|| Reason::new("namespace-not-empty", message))
}
