//! Counts claims. Policies set the capacities; nothing here knows what a key stands for.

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
    pub fn take(&mut self, pod: &'a Meta, usage: &'a Usage) {
        let (slot, value) = slot(pod, usage);
        self.0.entry(slot).or_default().insert(&pod.uid, value);
    }

    /// What the pod itself already holds does not count against it.
    pub fn fits(&self, pod: &'a Meta, usage: &'a Usage) -> bool {
        let (slot, value) = slot(pod, usage);
        let mut others = self.0.get(&slot).into_iter().flatten().filter(|(uid, _)| **uid != pod.uid);
        match usage {
            Usage::Budget(share) | Usage::Units(share) => others.count() < share.capacity as usize,
            Usage::Exclusive(_) => others.all(|(_, held)| *held == value),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::view::{Item, Kind};
    use crate::wit::eviction::{Exclusive, Share};

    fn pod(namespace: &str, uid: &str) -> Meta {
        let json = json!({"metadata": {"namespace": namespace, "uid": uid}});
        Item::from_json(&Kind::POD, &json).unwrap().meta().clone()
    }

    #[test]
    fn budgets_are_counted_by_namespace_and_keys_across_them() {
        let share = Share { key: "web".into(), capacity: 1 };
        let (budget, units) = (Usage::Budget(share.clone()), Usage::Units(share));
        let first = pod("a", "1");
        let neighbour = pod("a", "2");
        let stranger = pod("b", "3");
        let mut room = Room::default();
        room.take(&first, &budget);
        assert_eq!([&first, &neighbour, &stranger].map(|pod| room.fits(pod, &budget)), [true, false, true]);
        assert!(room.fits(&neighbour, &units));
        room.take(&first, &units);
        assert!(!room.fits(&stranger, &units));
    }

    #[test]
    fn an_exclusive_key_admits_any_number_of_one_value() {
        let zone = |value: &str| Usage::Exclusive(Exclusive { key: "db".into(), value: value.into() });
        let east = zone("east");
        let west = zone("west");
        let first = pod("a", "1");
        let second = pod("a", "2");
        let mut room = Room::default();
        room.take(&first, &east);
        assert_eq!((room.fits(&second, &east), room.fits(&second, &west)), (true, false));
    }
}
