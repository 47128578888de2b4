//! What evictions hold until the view shows their result, so that a stale view never spends twice.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::case::{Case, budgets_in};
use super::room::Room;
use crate::engine::Tick;
use crate::engine::write::{Outcome, Purpose};
use crate::view::{Item, Pod, Update};
use crate::wit::eviction::Usage;
use crate::wit::{self, Meta};

/// The server cuts a write off after 34 s, so a lost one cannot land later than this.
const LOST_WRITE_HORIZON: Duration = Duration::from_secs(35);

/// How long one of our evictions counts as the reason that a budget is short of pods.
const EXPLAINS_FOR: Duration = Duration::from_secs(60);

struct Holding {
    pod: Arc<Pod>,
    claims: Vec<Usage>,
    /// The pod's entry in each budget's `disruptedPods` before the write, where it had one.
    entries_before: Vec<i64>,
    sent: Timestamp,
    /// Until when an attempt whose answer was lost may still land.
    lost_until: Option<Timestamp>,
}

#[derive(Default)]
pub struct Ledger {
    holdings: HashMap<String, Holding>,
    /// When we last spent a unit of each budget, by namespace and name.
    spent: HashMap<(String, String), Timestamp>,
}

fn budget_name(usage: &Usage) -> Option<&str> {
    if let Usage::Budget(share) = usage { Some(&share.key) } else { None }
}

impl Holding {
    fn holds(&self, budget: &Meta) -> bool {
        self.pod.meta.namespace == budget.namespace
            && self.claims.iter().any(|claim| budget_name(claim) == Some(&budget.name))
    }

    /// Lets go of the budgets for which `shows_it` is true, as they now count the spent unit themselves.
    fn hand_over(
        &mut self,
        spent: &mut HashMap<(String, String), Timestamp>,
        shows_it: impl Fn(&str) -> bool,
    ) {
        for claim in self.claims.extract_if(.., |claim| budget_name(claim).is_some_and(&shows_it)) {
            spent.extend(
                budget_name(&claim)
                    .map(|name| ((self.pod.meta.namespace.clone(), name.to_owned()), self.sent)),
            );
        }
    }
}

impl Ledger {
    pub fn hold(&mut self, case: &Case, now: Timestamp) {
        let holding = Holding {
            pod: case.pod.clone(),
            claims: case.ruling().claims.iter().map(|claim| claim.usage.clone()).collect(),
            entries_before: case
                .budgets
                .iter()
                .filter_map(|budget| budget.spent_on(&case.pod.meta.name))
                .collect(),
            sent: now,
            lost_until: self.holdings.get(&case.pod.meta.uid).and_then(|earlier| earlier.lost_until),
        };
        self.holdings.insert(case.pod.meta.uid.clone(), holding);
    }

    /// The controller drops a pod's entry within milliseconds, so every version of a budget is looked at.
    pub fn observe(&mut self, update: &Update) {
        let Update::Changed(Item::Budget(budget)) = update else { return };
        for holding in self.holdings.values_mut().filter(|holding| holding.holds(&budget.meta)) {
            if budget
                .spent_on(&holding.pod.meta.name)
                .is_some_and(|entry| !holding.entries_before.contains(&entry))
            {
                holding.hand_over(&mut self.spent, |name| name == budget.meta.name);
            }
        }
    }

    /// Lets go of what the view has caught up with, and of what a refused write held.
    pub fn settle(&mut self, tick: &mut Tick<'_>) {
        self.spent.retain(|_, at| tick.now < *at + EXPLAINS_FOR);
        self.holdings.retain(|uid, holding| {
            let ticket = Purpose::Remove.of(uid);
            let attempts = tick.attempts(&ticket);
            let is_accepted = attempts.is_accepted();
            match attempts.outcome() {
                None => return true,
                Some(Outcome::Accepted { .. }) => {}
                Some(Outcome::Unknown(_)) => holding.lost_until = Some(holding.sent + LOST_WRITE_HORIZON),
                Some(_) => holding.claims.retain(|claim| budget_name(claim).is_none()),
            }
            let holds_budgets = holding.claims.iter().any(|claim| budget_name(claim).is_some());
            if holds_budgets && tick.has_reread(&ticket, &budgets_in(&holding.pod.meta.namespace)) {
                holding.hand_over(&mut self.spent, |_| true);
            }
            let sightings: Vec<_> = tick.view.sightings(&holding.pod.meta).collect();
            let may_be_going = is_accepted
                || holding.lost_until.is_some_and(|end| {
                    sightings.iter().any(|(_, pod)| pod.is_terminating()) || !tick.reached(end)
                });
            if sightings.is_empty() || !may_be_going {
                holding.claims.retain(|claim| budget_name(claim).is_some());
            }
            !holding.claims.is_empty()
        });
    }

    pub fn holds(&self, uid: &str) -> bool {
        self.holdings.contains_key(uid)
    }

    pub fn occupy<'a>(&'a self, room: &mut Room<'a>) {
        for holding in self.holdings.values() {
            for claim in &holding.claims {
                room.take(&holding.pod.meta, claim);
            }
        }
    }

    /// The UIDs of the pods whose spending of this budget the view does not show yet.
    pub fn pending_on(&self, budget: &Meta) -> impl Iterator<Item = &str> {
        self.holdings.iter().filter(|(_, holding)| holding.holds(budget)).map(|(uid, _)| uid.as_str())
    }

    /// Until when our own evictions are why the budget has no room. None if they are not.
    pub fn explains(&self, budget: &wit::Budget) -> Option<Timestamp> {
        let is_recovering =
            budget.current_healthy < budget.expected_pods || !budget.disrupted_pods.is_empty();
        let spent = self.spent.get(&(budget.meta.namespace.clone(), budget.meta.name.clone()))?;
        // With a whole-number minAvailable, a pod is not even expected between its end and its replacement.
        Some(*spent + if is_recovering { EXPLAINS_FOR } else { super::OFFER_INTERVAL })
    }
}
