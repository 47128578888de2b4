//! Evicts pods in rank order. Each passes the first half of the gate, is prepared for, passes the second half, and
//! leaves by the job's route.

mod departures;
mod gate;
mod recount;
mod route;

use std::collections::HashSet;

pub use departures::Departures;
use gate::{Gate, Passage};
use jiff::Timestamp;
use recount::Recounts;
use route::Outbox;

use super::Tick;
use super::claims::{Evictions, Room};
use super::preparation::{Need, Preparations};
use super::progress::{Mode, Progress};
use super::ruled::RuledPod;
use crate::DryRun;
use crate::wit::Request;
use crate::wit::eviction::Usage;

/// A pod, and whether its turn has come. One whose turn has not still holds its claims if it is going.
pub struct Entry<'a> {
    pub ruled: &'a RuledPod,
    pub is_due: bool,
    /// What the job is working on, for the mark of a preparation.
    pub scope: &'a str,
}

pub struct Evictor {
    pub mode: Mode,
    pub claims: Evictions,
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
            claims: Evictions::default(),
            preparations,
            recounts: Recounts::default(),
            dead_ends: HashSet::new(),
        }
    }

    /// Sends what may be sent, and returns where each entry stands.
    pub fn evict(&mut self, tick: &mut Tick<'_>, entries: &[Entry<'_>]) -> Vec<Progress> {
        self.claims.settle(tick);
        let Self { mode, claims, preparations, recounts, .. } = self;
        let mut round =
            Round { mode, claims, preparations, recounts, room: claims.room(), outbox: Outbox::new(mode) };
        // What is held is what a pod claimed when it was sent, which other policies may have decided.
        for Entry { ruled, .. } in entries {
            let attempts = tick.attempts(&ruled.ticket());
            if ruled.pod.is_terminating()
                || (round.is_real() && (attempts.in_flight || attempts.is_accepted()))
            {
                round.room.take(&ruled.pod.meta, ruled.keys());
            }
        }

        let mut due: Vec<_> = entries.iter().enumerate().filter(|(_, entry)| entry.is_due).collect();
        // A pod that is released has begun its move, and keeps its place.
        due.sort_by_cached_key(|(_, Entry { ruled, .. })| (!ruled.pod.is_released(), ruled.ruling().rank));
        let mut progress = vec![Progress::Queued; entries.len()];
        for (place, entry) in due {
            progress[place] = round.try_to_evict(tick, entry).unwrap_or_else(|stopped| stopped);
        }

        let is_real = round.is_real();
        for ruled in round.outbox.flush(tick).into_iter().filter(|_| is_real) {
            claims.hold(&ruled.pod, ruled.claims().cloned().collect(), &ruled.budgets, tick.now);
        }
        preparations.handovers.send_releases(tick);
        entries.iter().for_each(|entry| claims.hold_if_releasing(tick, &entry.ruled.pod, entry.ruled.keys()));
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
            _ if self.claims.holds(pod) => Need::Needed,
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

/// The evictions of one tick.
struct Round<'a, 'held> {
    mode: &'a Mode,
    claims: &'held Evictions,
    preparations: &'a mut Preparations,
    recounts: &'a mut Recounts,
    room: Room<'held>,
    outbox: Outbox<'a>,
}

impl<'a: 'held, 'held> Round<'a, 'held> {
    fn is_real(&self) -> bool {
        self.mode.dry_run == DryRun::None
    }

    /// The error is where the pod stands if it stops short of the route.
    fn try_to_evict(&mut self, tick: &mut Tick<'_>, entry: &Entry<'a>) -> Result<Progress, Progress> {
        let (ruled, gate) = (entry.ruled, Gate { mode: self.mode, claims: self.claims, ruled: entry.ruled });
        self.recounts.strike_off(tick, self.mode, ruled);
        let permit = gate.permit(tick)?;

        let is_handed_over = permit.release.is_some() || ruled.pod.is_released();
        if is_handed_over {
            gate.check_keys(&self.room)?;
        }
        let prepared = self.preparations.prepare(tick, self.mode, ruled, entry.scope, permit);
        if self.is_real() && is_handed_over && !prepared.as_ref().is_err_and(Progress::is_dead_end) {
            // The room that a released pod makes in its budgets is for that pod alone.
            let is_taken = |claim: &&Usage| ruled.pod.is_released() || claim.budget().is_none();
            self.room.take(&ruled.pod.meta, ruled.claims().filter(is_taken));
        }
        prepared?;
        self.recounts.verify(tick, self.mode, ruled)?;

        let Passage { may_send, is_offer, hindrance } = gate.passage(tick, &self.room)?;
        let is_sent = may_send && !self.outbox.is_contended(tick, self.claims, ruled);
        // A pod that only waits for its turn on the wire keeps its place ahead of those ranked below it.
        if self.is_real() && (is_sent || !is_offer) {
            self.room.take(&ruled.pod.meta, ruled.claims());
        }
        if is_sent {
            self.outbox.send(tick, ruled, permit.terms.clone());
        }
        let is_tried = is_sent || is_offer || tick.attempts(&ruled.ticket()).answer.is_some();
        Ok(if is_tried { Progress::Trying(hindrance) } else { Progress::Queued })
    }
}
