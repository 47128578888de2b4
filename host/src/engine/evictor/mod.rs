//! Evicts pods as their rulings allow: in rank order, while all their claims fit.

pub mod case;
mod consider;
mod departures;
mod ledger;
mod progress;
mod recount;
pub mod room;
mod round;
mod surge;

use std::collections::HashSet;
use std::time::Duration;

use case::Case;
pub use departures::Departures;
use jiff::Timestamp;
use ledger::Ledger;
pub use progress::Progress;
use recount::Recounts;
use round::Round;
use surge::Surges;

use super::Tick;
use crate::policy::JobPolicies;
use crate::view::Update;
use crate::view::marks::Scaled;
use crate::wit::Route;
use crate::wit::eviction::Usage;
use crate::{DryRun, Grant};

/// The least time between two offers of one pod to the server.
const OFFER_INTERVAL: Duration = Duration::from_secs(10);

/// A pod, and whether its turn has come. One whose turn has not still holds its claims if it is going.
pub struct Entry<'a> {
    pub case: &'a Case,
    pub is_due: bool,
    /// What the job is working on, for the mark of a scale-up.
    pub scope: &'a str,
}

pub struct Evictor {
    route: Route,
    dry_run: DryRun,
    /// Whether a refusal is final.
    one_attempt: bool,
    ledger: Ledger,
    recounts: Recounts,
    /// None without the grant, when there can be nothing to undo either.
    surges: Option<Surges>,
    /// The UIDs of the pods that will not go. A scale-up for one of them would hold its siblings for ever.
    dead_ends: HashSet<String>,
}

impl Evictor {
    pub fn new(policies: &JobPolicies, dry_run: DryRun) -> Self {
        let mut evictor = Self {
            route: policies.request.route.clone(),
            dry_run,
            one_attempt: dry_run != DryRun::None,
            ledger: Ledger::default(),
            recounts: Recounts::default(),
            surges: None,
            dead_ends: HashSet::new(),
        };
        evictor.take_grants(policies);
        evictor
    }

    pub fn with_one_attempt(mut self, one_attempt: bool) -> Self {
        self.one_attempt |= one_attempt;
        self
    }

    /// What was scaled up under an earlier grant is still undone.
    pub fn take_grants(&mut self, policies: &JobPolicies) {
        if policies.request.allows(&Grant::Scale) && self.dry_run == DryRun::None {
            self.surges.get_or_insert_default();
        }
    }

    /// Whether the eviction of the pod with this UID still holds any claim.
    pub fn holds(&self, uid: &str) -> bool {
        self.ledger.holds(uid)
    }

    pub fn observe(&mut self, update: &Update) {
        self.ledger.observe(update);
    }

    /// Sends what may be sent, and returns where each entry stands.
    pub fn admit(&mut self, tick: &mut Tick<'_>, entries: &[Entry<'_>]) -> Vec<Progress> {
        self.ledger.settle(tick);
        let mut surges = self.surges.take();
        let mut round = Round { recounts: std::mem::take(&mut self.recounts), ..Round::default() };
        self.ledger.occupy(&mut round.room);
        // The ledger has what a pod claimed when it was sent, which other policies may have decided.
        let is_going = |case: &Case| {
            let attempts = tick.attempts(&case.ticket());
            case.pod.is_terminating()
                || (self.dry_run == DryRun::None && (attempts.in_flight || attempts.is_accepted()))
        };
        for Entry { case, .. } in entries.iter().filter(|entry| is_going(entry.case)) {
            let keys = case.ruling().claims.iter().filter(|claim| !matches!(claim.usage, Usage::Budget(_)));
            for claim in keys {
                round.room.take(&case.pod.meta, &claim.usage);
            }
        }

        let mut order: Vec<_> = (0..entries.len()).filter(|&place| entries[place].is_due).collect();
        order.sort_by_key(|&place| entries[place].case.ruling().rank);
        let mut progress = vec![Progress::Queued; entries.len()];
        for place in order {
            progress[place] = self.consider(tick, &mut round, surges.as_mut(), &entries[place]);
        }

        self.dead_ends = (entries.iter().zip(&progress))
            .filter(|(_, progress)| matches!(progress, Progress::Blocked(_) | Progress::Failed(_)))
            .map(|(entry, _)| entry.case.pod.meta.uid.clone())
            .collect();

        let Round { recounts, sent, batches, .. } = round;
        self.send_batches(tick, batches);
        if self.dry_run == DryRun::None {
            for case in sent {
                self.ledger.hold(case, tick.now);
            }
        }
        self.surges = surges;
        self.recounts = recounts;
        progress
    }

    /// Undoes each scale-up whose pod will not go, or for which `is_due` gives true; None means that it is
    /// not this job's.
    pub fn restore(&mut self, tick: &mut Tick<'_>, is_due: impl Fn(&Scaled) -> Option<bool>) {
        if let Some(surges) = &mut self.surges {
            surges.restore(tick, Timestamp::MIN, |mark| {
                let is_spare = is_due(mark)? || self.dead_ends.contains(&mark.pod);
                // An eviction that is under way counts on the extra replica.
                Some(is_spare && !self.ledger.holds(&mark.pod))
            });
        }
    }

    /// Undoes all scale-ups of a job that ended at `ended`. Returns whether that is done.
    pub fn restore_all(
        &mut self,
        tick: &mut Tick<'_>,
        ended: Timestamp,
        is_ours: impl Fn(&Scaled) -> bool,
    ) -> bool {
        self.surges
            .as_mut()
            .is_none_or(|surges| surges.restore(tick, ended, |mark| is_ours(mark).then_some(true)))
    }
}
