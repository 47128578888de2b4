//! Counts claims at one moment.

use std::collections::HashMap;

use crate::wit::Meta;
use crate::wit::eviction::Usage;

#[derive(PartialEq, Eq, Hash)]
enum Slot<'a> {
    Budget { namespace: &'a str, name: &'a str },
    Units(&'a str),
    Exclusive(&'a str),
}

/// For each slot: the UIDs of the pods that hold it, each with its value if the slot is exclusive.
#[derive(Default)]
pub struct Room<'a>(HashMap<Slot<'a>, HashMap<&'a str, &'a str>>);

fn slot<'a>(pod: &'a Meta, usage: &'a Usage) -> (Slot<'a>, &'a str) {
    match usage {
        Usage::Budget(share) => (Slot::Budget { namespace: &pod.namespace, name: &share.key }, ""),
        Usage::Units(share) => (Slot::Units(&share.key), ""),
        Usage::Exclusive(exclusive) => (Slot::Exclusive(&exclusive.key), &exclusive.value),
    }
}

impl<'a> Room<'a> {
    pub fn take(&mut self, pod: &'a Meta, claims: impl IntoIterator<Item = &'a Usage>) {
        for (slot, value) in claims.into_iter().map(|usage| slot(pod, usage)) {
            self.0.entry(slot).or_default().insert(&pod.uid, value);
        }
    }

    /// What the pod itself already holds does not count against it.
    pub fn fits(&self, pod: &'a Meta, usage: &'a Usage) -> bool {
        let (slot, value) = slot(pod, usage);
        let (holders, own) = (self.0.get(&slot), pod.uid.as_str());
        match usage {
            Usage::Budget(share) | Usage::Units(share) => {
                let others = holders.map_or(0, |all| all.len() - usize::from(all.contains_key(own)));
                others < share.capacity as usize
            }
            Usage::Exclusive(_) => {
                holders.into_iter().flatten().all(|(uid, held)| *uid == own || *held == value)
            }
        }
    }
}
