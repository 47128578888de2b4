//! Turns the removals of one tick into writes, by the job's route.

use std::collections::BTreeMap;

use crate::engine::Tick;
use crate::engine::claims::Evictions;
use crate::engine::progress::Mode;
use crate::engine::ruled::RuledPod;
use crate::engine::write::{Disruption, Purpose, Removal, Reservation, Write};
use crate::guard::budgets::{self, Charge};
use crate::guard::grace::Terms;
use crate::wit::Route;
use crate::{DryRun, Reason};

/// The removals of one tick.
pub struct Outbox<'a> {
    mode: &'a Mode,
    sent: Vec<&'a RuledPod>,
    /// For the direct route: the pods that share a namespace and budgets, and so one write to each.
    batches: BTreeMap<(&'a str, Vec<&'a str>), Vec<Reservation>>,
}

impl<'a> Outbox<'a> {
    pub fn new(mode: &'a Mode) -> Self {
        Self { mode, sent: Vec::new(), batches: BTreeMap::new() }
    }

    /// Whether another write to one of the pod's budgets is under way. Sent together they would conflict,
    /// and the server sleeps half a second after each conflict.
    pub fn is_contended(&self, tick: &Tick<'_>, claims: &Evictions, ruled: &RuledPod) -> bool {
        fn uids(pod: &RuledPod) -> impl Iterator<Item = &String> {
            pod.budgets.iter().map(|budget| &budget.meta.uid)
        }
        let spends = |pod: &RuledPod| pod.claims().any(|claim| claim.budget().is_some());
        let is_free = ruled.ruling().bypass.is_some() || (self.mode.route == Route::Api && !spends(ruled));
        if self.mode.dry_run != DryRun::None || is_free {
            return false;
        }
        ruled.budgets.iter().any(|budget| {
            let mut pending = claims.pending_on(&budget.meta).filter(|uid| *uid != ruled.pod.meta.uid);
            let mut rivals = self.sent.iter().filter(|other| uids(other).any(|uid| *uid == budget.meta.uid));
            match self.mode.route {
                // A conditional write needs the version that the last one made.
                Route::Direct => pending.next().is_some() || rivals.any(|other| uids(other).ne(uids(ruled))),
                _ => {
                    pending.any(|uid| tick.attempts(&Purpose::Remove.of(uid)).in_flight)
                        || rivals.any(|other| spends(other))
                }
            }
        })
    }

    pub fn send(&mut self, tick: &mut Tick<'_>, ruled: &'a RuledPod, terms: Terms) {
        if terms == Terms::Forced {
            let message = "pods are removed with no grace, so nothing confirms that they have stopped";
            tick.board.warn(&Reason::new("forced", message));
        }
        let mut removal = Removal::new(ruled.pod.target(), ruled.grace(), terms);
        // Had it been given back meanwhile, its replacement would be going too.
        removal.is_pinned |= ruled.pod.is_released();
        if self.mode.dry_run == DryRun::None && !ruled.pod.is_terminating() {
            let keys = ruled.ruling().claims.iter().filter(|claim| claim.usage.budget().is_none());
            removal.claims = keys.cloned().collect();
        }
        self.sent.push(ruled);
        match (&self.mode.route, &ruled.ruling().bypass) {
            (Route::Api, None) => tick.send(Write::Evict(removal), &ruled.basis()),
            (Route::Direct, None) => {
                let mut key: Vec<_> = ruled.budgets.iter().map(|budget| budget.meta.name.as_str()).collect();
                // A dry run reserves nothing, so each pod is tried on its own.
                key.extend((self.mode.dry_run != DryRun::None).then_some(ruled.pod.meta.uid.as_str()));
                let batch = self.batches.entry((&ruled.pod.meta.namespace, key)).or_default();
                batch.push(reservation(ruled, removal));
            }
            (route, bypass) => {
                if let Some(why) = bypass.as_ref().filter(|_| *route != Route::Delete) {
                    tick.board.warn(why);
                    removal.mark_disrupted =
                        Some(Disruption::of(&ruled.pod, "BudgetBypassedByBailiff", &why.message));
                }
                tick.send(Write::Delete(removal), &ruled.basis());
            }
        }
    }

    /// Sends the batches, and returns every pod whose removal has been sent.
    pub fn flush(self, tick: &mut Tick<'_>) -> Vec<&'a RuledPod> {
        let sent: BTreeMap<_, _> = self.sent.iter().map(|ruled| (&ruled.pod.meta.uid, ruled)).collect();
        for batch in self.batches.into_values() {
            tick.send_batch(Write::EvictDirectly(batch), |ticket| sent[&ticket.uid].basis());
        }
        self.sent
    }
}

fn reservation(ruled: &RuledPod, mut removal: Removal) -> Reservation {
    let charges = ruled.budgets.iter().map(|budget| budgets::charge(&ruled.pod, budget, &Route::Direct));
    let budgets: Vec<_> = ruled.budgets.iter().cloned().zip(charges).collect();
    // Where a budget goes unspent because of the state that the pod is in, it must still be in it.
    let is_free = budgets.is_empty() || budgets.iter().any(|(_, charge)| *charge == Charge::Exempt);
    removal.is_pinned |= is_free && ruled.pod.is_active();
    removal.mark_disrupted = Some(Disruption::of(&ruled.pod, "EvictionByBailiff", "Bailiff: evicting"));
    Reservation { pod: ruled.pod.clone(), removal, budgets }
}
