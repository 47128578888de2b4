//! What a job's own evictions hold: a budget until the view shows it spent, so that a stale view never spends
//! twice, and a key until the pod is gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{Holder, Holders, Room, room_beside};
use crate::engine::Tick;
use crate::engine::attempts::LOST_WRITE_HORIZON;
use crate::engine::write::{Outcome, Purpose};
use crate::view::{Budget, Item, Kind, Pod, Query, Update};
use crate::wit::eviction::Usage;
use crate::wit::{self, Meta};

/// The least time between two offers of one pod to the server.
pub const OFFER_INTERVAL: Duration = Duration::from_secs(10);

/// How long one of our evictions counts as the reason that a budget is short of pods.
const EXPLAINS_FOR: Duration = Duration::from_secs(60);

struct Sent {
    at: Timestamp,
    /// The pod's entry in each budget's `disruptedPods` before the write, where it had one.
    entries_before: Vec<i64>,
    /// Until when an attempt whose answer was lost may still land.
    may_land_until: Option<Timestamp>,
}

/// When we last spent a unit of each budget, by namespace and name.
type Spent = HashMap<(String, String), Timestamp>;

#[derive(Default)]
pub struct Evictions {
    holders: Holders<Sent>,
    /// Pods whose release has been sent, until every watch shows it or the time has passed.
    releasing: Holders<Timestamp>,
    spent: Spent,
}

impl Holder<Sent> {
    fn holds(&self, budget: &Meta) -> bool {
        self.pod.meta.namespace == budget.namespace
            && self.claims.iter().any(|claim| claim.budget() == Some(&budget.name))
    }

    /// Lets go of the budgets for which `counts_it` is true, as they now count the spent unit themselves.
    fn leave_to_budgets(&mut self, spent: &mut Spent, counts_it: impl Fn(&str) -> bool) {
        for claim in self.claims.extract_if(.., |claim| claim.budget().is_some_and(&counts_it)) {
            let budget = claim.budget().map(|name| (self.pod.meta.namespace.clone(), name.to_owned()));
            spent.extend(budget.map(|budget| (budget, self.until.at)));
        }
    }

    fn settle(&mut self, tick: &Tick<'_>, spent: &mut Spent) {
        let ticket = Purpose::Remove.of(&self.pod.meta.uid);
        let attempts = tick.attempts(&ticket);
        let Some(outcome) = attempts.outcome() else { return };
        let (is_accepted, is_lost) =
            (matches!(outcome, Outcome::Accepted { .. }), matches!(outcome, Outcome::Unknown(_)));
        if is_lost {
            // From the answer, since a write's last request can be sent long after its first.
            self.until.may_land_until = attempts.answered().map(|answered| answered + LOST_WRITE_HORIZON);
        }

        let budgets = Query::all(Kind::BUDGET).in_namespace(&self.pod.meta.namespace);
        if !is_accepted && !is_lost {
            self.claims.retain(|claim| claim.budget().is_none());
        } else if self.claims.iter().any(|claim| claim.budget().is_some())
            && tick.has_reread(&ticket, &budgets)
        {
            self.leave_to_budgets(spent, |_| true);
        }

        let seen: Vec<_> = tick.view.sightings(&self.pod.meta).map(|(_, pod)| pod).collect();
        let may_land = |until| seen.iter().any(|pod| pod.is_terminating()) || !tick.reached(until);
        if seen.is_empty() || !(is_accepted || self.until.may_land_until.is_some_and(may_land)) {
            self.claims.retain(|claim| claim.budget().is_some());
        }
    }
}

impl Evictions {
    /// The pod's removal has been sent, decided on these budgets.
    pub fn hold(&mut self, pod: &Arc<Pod>, claims: Vec<Usage>, budgets: &[Arc<Budget>], now: Timestamp) {
        let until = Sent {
            at: now,
            entries_before: budgets.iter().filter_map(|budget| budget.spent_on(&pod.meta.name)).collect(),
            may_land_until: self.holders.get(&pod.meta.uid).and_then(|earlier| earlier.until.may_land_until),
        };
        self.holders.insert(pod.meta.uid.clone(), Holder { pod: pod.clone(), claims, until });
    }

    /// Until policies can see that the pod is released, they cannot count it themselves.
    pub fn hold_if_releasing<'a>(
        &mut self,
        tick: &Tick<'_>,
        pod: &Arc<Pod>,
        keys: impl Iterator<Item = &'a Usage>,
    ) {
        let attempts = tick.attempts(&Purpose::Release.of(&pod.meta.uid));
        if attempts.in_flight && attempts.sent == tick.now {
            let (claims, until) = (keys.cloned().collect(), tick.now + LOST_WRITE_HORIZON);
            self.releasing.insert(pod.meta.uid.clone(), Holder { pod: pod.clone(), claims, until });
        }
    }

    /// The controller drops a pod's entry within milliseconds, so every version of a budget is looked at.
    pub fn observe(&mut self, update: &Update) {
        let Update::Changed(Item::Budget(budget)) = update else { return };
        for holder in self.holders.values_mut().filter(|holder| holder.holds(&budget.meta)) {
            let entry = budget.spent_on(&holder.pod.meta.name);
            if entry.is_some_and(|entry| !holder.until.entries_before.contains(&entry)) {
                holder.leave_to_budgets(&mut self.spent, |name| name == budget.meta.name);
            }
        }
    }

    /// Lets go of what the view has caught up with, and of what a refused write held.
    pub fn settle(&mut self, tick: &Tick<'_>) {
        self.spent.retain(|_, at| tick.now < *at + EXPLAINS_FOR);
        self.holders.values_mut().for_each(|holder| holder.settle(tick, &mut self.spent));
        self.releasing.retain(|uid, holder| {
            tick.attempts(&Purpose::Release.of(uid)).may_have_landed()
                && tick.view.sightings(&holder.pod.meta).any(|(_, pod)| !pod.is_released())
                && !tick.reached(holder.until)
        });
        let is_under_way = |uid: &str| tick.attempts(&Purpose::Remove.of(uid)).in_flight;
        self.holders.retain(|uid, holder| !holder.claims.is_empty() || is_under_way(uid));
    }

    pub fn holds(&self, uid: &str) -> bool {
        self.holders.contains_key(uid)
    }

    pub fn room(&self) -> Room<'_> {
        let mut room = room_beside(self.holders.values());
        self.releasing.values().for_each(|holder| room.take(&holder.pod.meta, &holder.claims));
        room
    }

    /// The UIDs of the pods whose spending of this budget the view does not show yet.
    pub fn pending_on(&self, budget: &Meta) -> impl Iterator<Item = &str> {
        self.holders.iter().filter(|(_, holder)| holder.holds(budget)).map(|(uid, _)| uid.as_str())
    }

    /// Until when our own evictions are why the budget has no room. None if they are not.
    pub fn own_shortfall_until(&self, budget: &wit::Budget) -> Option<Timestamp> {
        let is_recovering =
            budget.current_healthy < budget.expected_pods || !budget.disrupted_pods.is_empty();
        let spent = self.spent.get(&(budget.meta.namespace.clone(), budget.meta.name.clone()))?;
        // With a whole-number minAvailable, a pod is not even expected between its end and its replacement.
        Some(*spent + if is_recovering { EXPLAINS_FOR } else { OFFER_INTERVAL })
    }
}
