//! Evicts pods in rank order. Each passes the first half of the gate, is prepared for, passes the second half, and
//! leaves by the job's route.

mod departures;
mod gate;
mod progress;
mod recount;
mod route;
pub mod ruled;

use std::collections::HashSet;

pub use departures::Departures;
use gate::Gate;
use jiff::Timestamp;
pub use progress::{Mode, Progress};
use recount::Recounts;
use route::Outbox;
pub use ruled::{Permission, RuledPod};

use super::Tick;
use super::claims::Evictions;
use super::preparation::{Need, Preparations};
use crate::DryRun;
use crate::wit::Request;

/// A pod, and whether its turn has come. One whose turn has not still holds its claims if it is going.
pub struct Entry<'a> {
    pub ruled: &'a RuledPod,
    pub is_due: bool,
    /// What the job is working on, for the mark of a preparation.
    pub scope: &'a str,
}

pub struct Evictor {
    pub mode: Mode,
    pub held: Evictions,
    pub preparations: Preparations,
    recounts: Recounts,
    /// The UIDs of the pods that will not go. A preparation for one of them would hold its siblings for ever.
    dead_ends: HashSet<String>,
}

impl Evictor {
    pub fn new(request: &Request, dry_run: DryRun, waits: bool) -> Self {
        let one_attempt = !waits || dry_run != DryRun::None;
        let mut preparations = Preparations::default();
        preparations.take_grants(request);
        Self {
            mode: Mode { route: request.route.clone(), dry_run, one_attempt },
            held: Evictions::default(),
            preparations,
            recounts: Recounts::default(),
            dead_ends: HashSet::new(),
        }
    }

    /// Sends what may be sent, and returns where each entry stands.
    pub fn evict(&mut self, tick: &mut Tick<'_>, entries: &[Entry<'_>]) -> Vec<Progress> {
        self.held.settle(tick);
        let Self { mode, held, preparations, recounts, .. } = self;
        let (mode, is_real) = (&*mode, mode.dry_run == DryRun::None);
        let (mut room, mut outbox) = (held.room(), Outbox::new(mode));
        // What is held is what a pod claimed when it was sent, which other policies may have decided.
        for Entry { ruled, .. } in entries {
            let attempts = tick.attempts(&ruled.ticket());
            if ruled.pod.is_terminating() || (is_real && (attempts.in_flight || attempts.is_accepted())) {
                room.take(&ruled.pod.meta, ruled.keys());
            }
        }

        let mut order: Vec<_> = (0..entries.len()).filter(|&place| entries[place].is_due).collect();
        // A pod that is released has begun its move, and keeps its place.
        order.sort_by_cached_key(|&place| {
            (!entries[place].ruled.pod.is_released(), entries[place].ruled.ruling().rank)
        });
        let mut progress = vec![Progress::Queued; entries.len()];
        for place in order {
            let Entry { ruled, scope, .. } = entries[place];
            let gate = Gate { mode, held, ruled };
            let mut pass = || -> Result<Progress, Progress> {
                recounts.strike_off(tick, mode, ruled);
                let permit = gate.permit(tick)?;
                let is_handed_over = permit.release.is_some() || ruled.pod.is_released();
                if is_handed_over {
                    gate.keys(&room)?;
                }
                let prepared = preparations.prepare(tick, mode, ruled, scope, permit);
                if is_real && is_handed_over && !prepared.as_ref().is_err_and(Progress::is_dead_end) {
                    room.take(&ruled.pod.meta, ruled.keys());
                }
                prepared?;
                recounts.verify(tick, mode, ruled)?;
                let passage = gate.passage(tick, &room)?;
                let is_sent = passage.may_send && !outbox.is_contended(tick, held, ruled);
                // A pod that only waits for its turn on the wire keeps its place ahead of those ranked below it.
                if is_real && (is_sent || !passage.is_offer) {
                    room.take(&ruled.pod.meta, ruled.claims());
                }
                if is_sent {
                    outbox.send(tick, ruled, permit.terms.clone());
                }
                let is_tried = is_sent || tick.attempts(&ruled.ticket()).answer.is_some();
                Ok(if is_tried || passage.is_offer {
                    Progress::Trying(passage.hindrance)
                } else {
                    Progress::Queued
                })
            };
            let (Ok(outcome) | Err(outcome)) = pass();
            progress[place] = outcome;
        }

        for ruled in outbox.flush(tick).into_iter().filter(|_| is_real) {
            held.hold(&ruled.pod, ruled.claims().cloned().collect(), &ruled.budgets, tick.now);
        }
        for Entry { ruled, .. } in entries {
            held.hold_if_releasing(tick, &ruled.pod, ruled.keys());
        }
        self.dead_ends = (entries.iter().zip(&progress))
            .filter(|(_, progress)| progress.is_dead_end())
            .map(|(entry, _)| entry.ruled.pod.meta.uid.clone())
            .collect();
        progress
    }

    /// Undoes the preparations that the job can spare, and those whose pod will not go. `need` is given the scope
    /// of each, and its pod's UID.
    pub fn undo_spare(&mut self, tick: &mut Tick<'_>, need: impl Fn(&str, &str) -> Need) {
        if self.mode.dry_run != DryRun::None {
            return;
        }
        self.preparations.handovers.forget_failures(&need);
        self.preparations.undo(tick, None, &|scope, pod| match need(scope, pod) {
            Need::Foreign => Need::Foreign,
            // An eviction that is under way counts on its preparation.
            _ if self.held.holds(pod) => Need::Needed,
            _ if self.dead_ends.contains(pod) => Need::Spare,
            need => need,
        });
    }

    /// Undoes all preparations of a job that has ended. Returns whether that is done.
    pub fn undo_all(&mut self, tick: &mut Tick<'_>, ended: Timestamp, owns: impl Fn(&str) -> bool) -> bool {
        self.mode.dry_run != DryRun::None
            || self.preparations.undo(tick, Some(ended), &|scope, _| Need::of(owns(scope), false))
    }
}
