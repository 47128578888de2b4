//! Follows a pod's wait for other pods to its root, once the wait has lasted.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::Reason;
use crate::chain::{self, Root};
use crate::engine::Tick;
use crate::engine::ruled::RuledPod;
use crate::guard::budgets;
use crate::view::{Kind, Query};

/// Most waits are over sooner, and so cost no read.
const PATIENCE: Duration = Duration::from_secs(3);

/// The pods are listed this often. A watch for each budget would take the places of those that decisions need.
const INTERVAL: Duration = Duration::from_secs(10);

struct Search {
    /// Of the budget or the workload. When that changes, what was found is out of date.
    version: String,
    due: Timestamp,
    root: Option<Root>,
}

/// By the UID of what is waited for.
#[derive(Default)]
pub struct Roots(BTreeMap<String, Search>);

impl Roots {
    /// The reason, with its root if one is known. Nothing waits for the read, and it may fail.
    pub fn follow(&mut self, tick: &Tick<'_>, ruled: &RuledPod, wait: Reason) -> Reason {
        if !(tick.board.tells_roots && chain::awaits_pods(&wait)) {
            return wait;
        }
        let holder = match ruled.budgets.iter().min_by_key(|budget| budgets::room(budget)) {
            Some(budget) => budget.selector.as_ref().map(|selector| (budget.target(), selector)),
            // The server's refusal does not say which pods its budget has.
            None if wait.policy.is_none() => None,
            None => ruled.owners.iter().rev().find_map(|owner| Some((owner.target(), owner.pod_selector()?))),
        };
        let Some((holder, selector)) = holder else { return wait };

        let new = || Search { version: holder.version.clone(), due: tick.now + PATIENCE, root: None };
        let search = self.0.entry(holder.uid.clone()).or_insert_with(new);
        if search.version != holder.version {
            *search = new();
        }
        if tick.reached(search.due) {
            let pods =
                Query::all(Kind::POD).in_namespace(&holder.namespace).labelled(Some(selector.to_string()));
            if let Some(reading) = tick.view.read_since(&pods.following(false), search.due) {
                search.root =
                    reading.ok().and_then(|pods| chain::awaited(pods.pods())).map(|pod| Root::of(pod));
                search.due = tick.now + INTERVAL;
                tick.wake_at(search.due);
            }
        }
        match &search.root {
            Some(root) => root.extend(wait),
            None => wait,
        }
    }
}
