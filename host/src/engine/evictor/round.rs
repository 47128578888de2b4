//! Turns the removals of one step into actions, by the job's route.

use std::collections::BTreeMap;

use super::Evictor;
use super::case::Case;
use super::recount::Recounts;
use super::room::Room;
use crate::engine::Tick;
use crate::engine::write::{Disruption, Purpose, Removal, Reservation, Write};
use crate::guard::budgets::{self, Charge};
use crate::guard::grace::Terms;
use crate::wit::Route;
use crate::wit::eviction::Usage;
use crate::{DryRun, Reason};

/// For the direct route: the pods that share a namespace and budgets, and so one write to each.
pub type Batches<'a> = BTreeMap<(&'a str, Vec<&'a str>), Vec<(&'a Case, Removal)>>;

/// The removals of one step.
#[derive(Default)]
pub struct Round<'a, 'held> {
    pub room: Room<'held>,
    pub recounts: Recounts,
    pub sent: Vec<&'a Case>,
    pub batches: Batches<'a>,
}

impl Evictor {
    /// Whether another write to one of the pod's budgets is under way. Sent together they would conflict,
    /// and the server sleeps half a second after each conflict.
    pub(super) fn is_contended(&self, tick: &Tick<'_>, round: &Round<'_, '_>, case: &Case) -> bool {
        let uids =
            |case: &Case| case.budgets.iter().map(|budget| budget.meta.uid.clone()).collect::<Vec<_>>();
        let spends =
            |case: &Case| case.ruling().claims.iter().any(|claim| matches!(claim.usage, Usage::Budget(_)));
        if self.dry_run != DryRun::None
            || (self.route == Route::Api && !spends(case))
            || case.ruling().bypass.is_some()
        {
            return false;
        }
        case.budgets.iter().any(|budget| {
            let mut pending = self.ledger.pending_on(&budget.meta).filter(|uid| *uid != case.pod.meta.uid);
            let mut rivals = round.sent.iter().filter(|other| uids(other).contains(&budget.meta.uid));
            match self.route {
                // A conditional write needs the version that the last one made.
                Route::Direct => pending.next().is_some() || rivals.any(|other| uids(other) != uids(case)),
                _ => {
                    pending.any(|uid| tick.attempts(&Purpose::Remove.of(uid)).in_flight)
                        || rivals.any(|other| spends(other))
                }
            }
        })
    }

    pub(super) fn send<'a>(
        &self,
        tick: &mut Tick<'_>,
        round: &mut Round<'a, '_>,
        case: &'a Case,
        terms: Terms,
    ) {
        if terms == Terms::Forced {
            tick.board.warn(&Reason::new(
                "forced",
                "pods are removed with no grace, so nothing confirms that they have stopped",
            ));
        }
        let removal = Removal::new(case.pod.target(), case.grace(), terms);
        round.sent.push(case);
        match (&self.route, &case.ruling().bypass) {
            (Route::Api, None) => tick.send(Write::Evict(removal), |_| case.basis()),
            (Route::Direct, None) => {
                let mut key: Vec<_> = case.budgets.iter().map(|budget| budget.meta.name.as_str()).collect();
                // A dry run reserves nothing, so each pod is tried on its own.
                key.extend((self.dry_run != DryRun::None).then_some(case.pod.meta.uid.as_str()));
                round.batches.entry((&case.pod.meta.namespace, key)).or_default().push((case, removal));
            }
            (route, bypass) => {
                let unasked = bypass.as_ref().filter(|_| *route != Route::Delete);
                if let Some(reason) = unasked {
                    tick.board.warn(reason);
                }
                let mark_disrupted = unasked
                    .map(|reason| Disruption::of(&case.pod, "BudgetBypassedByBailiff", &reason.message));
                tick.send(Write::Delete(Removal { mark_disrupted, ..removal }), |_| case.basis());
            }
        }
    }

    pub(super) fn send_batches(&self, tick: &mut Tick<'_>, batches: Batches<'_>) {
        for batch in batches.into_values() {
            let bases: BTreeMap<_, _> =
                batch.iter().map(|(case, _)| (&case.pod.meta.uid, case.basis())).collect();
            let pods = batch.iter().map(|(case, removal)| self.reservation(case, removal.clone()));
            tick.send(Write::EvictDirectly(pods.collect()), |ticket| bases[&ticket.uid].clone());
        }
    }

    fn reservation(&self, case: &Case, mut removal: Removal) -> Reservation {
        let charges = case.budgets.iter().map(|budget| budgets::charge(&case.pod, budget, &self.route));
        let budgets: Vec<_> = case.budgets.iter().cloned().zip(charges).collect();
        // Where a budget goes unspent because of the state that the pod is in, it must still be in it.
        let is_free = budgets.is_empty() || budgets.iter().any(|(_, charge)| *charge == Charge::Exempt);
        removal.is_pinned |= is_free && case.pod.is_active();
        removal.mark_disrupted = Some(Disruption::of(&case.pod, "EvictionByBailiff", "Bailiff: evicting"));
        Reservation { pod: case.pod.clone(), removal, budgets }
    }
}
