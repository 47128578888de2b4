//! One leftover pod's way out.

use std::time::Duration;

use crate::DryRun;
use crate::engine::Tick;
use crate::engine::tracked::{self, Presence, Tracked};
use crate::engine::write::{Disruption, Note, Outcome, Purpose, Removal, Severity, Write};
use crate::event::{Reason, State};
use crate::guard::grace::Terms;
use crate::policy::SweepRuling;
use crate::wit::sweep::Decision;

/// How long a pod's finalizers get to let go of it.
const FINALIZER_PATIENCE: Duration = Duration::from_secs(3);

pub struct Leftover {
    pub tracked: Tracked,
    /// None once it has left the batch.
    pub ruling: Option<(SweepRuling, Terms)>,
    /// What its delete was sent on.
    sent: Option<(Reason, Terms)>,
}

impl Leftover {
    pub fn new(tracked: Tracked) -> Self {
        Self { tracked, ruling: None, sent: None }
    }

    /// Takes whatever step can be taken, and says where the pod stands.
    pub fn advance(
        &mut self,
        tick: &mut Tick<'_>,
        presence: Presence,
        dry_run: DryRun,
    ) -> (State, Option<Reason>) {
        let target = self.tracked.item.target();
        let ticket = Purpose::Remove.of(&target.uid);
        let attempts = tick.attempts(&ticket);
        match (attempts.outcome(), &self.sent) {
            _ if attempts.in_flight => return (State::Deleting, None),
            (_, Some((reason, terms)))
                if attempts.may_have_landed()
                    && (presence == Presence::Gone || dry_run == DryRun::Server) =>
            {
                return removed(reason, terms);
            }
            _ if presence == Presence::Gone => return (State::Gone, None),
            (Some(Outcome::Failed(why)), _) => return (State::Failed, Some(why.clone())),
            (Some(Outcome::Refused(_, why)), _) => return (State::Blocked, Some(why.clone())),
            (Some(Outcome::Accepted { .. }), _) => {
                let patience = attempts.answered().unwrap_or(tick.now) + FINALIZER_PATIENCE;
                let is_stuck = tick.has_reread(&ticket, &self.tracked.home) && tick.reached(patience);
                return if is_stuck {
                    (State::Blocked, tracked::lingering(&self.tracked.item))
                } else {
                    (State::Deleting, None)
                };
            }
            _ => {}
        }

        let Some((each, terms)) = &self.ruling else {
            return (State::Left, Some(Reason::new("not-left-over", "it is no longer left over")));
        };
        let reason = each.ruling.reason.clone();
        match *each.ruling.decision {
            Decision::Keep => (State::Left, Some(reason)),
            Decision::Refuse => (State::Blocked, Some(reason)),
            Decision::Wait if dry_run != DryRun::None => (State::Left, Some(reason)),
            Decision::Wait => (State::Waiting, Some(reason)),
            Decision::Remove if dry_run == DryRun::Client => removed(&reason, terms),
            Decision::Remove if tick.may_send(&ticket, &target.version, &[&self.tracked.home]) => {
                self.remove(tick, each, terms, dry_run);
                self.sent = Some((reason, terms.clone()));
                (State::Deleting, None)
            }
            Decision::Remove => tick
                .attempts(&ticket)
                .hindrance()
                .map_or((State::Queued, None), |why| (State::Waiting, Some(why))),
        }
    }

    fn remove(&self, tick: &mut Tick<'_>, each: &SweepRuling, terms: &Terms, dry_run: DryRun) {
        let (target, why) = (self.tracked.item.target(), &each.ruling.reason.message);
        // The Event goes first: afterwards there may be no process left to record it.
        if *terms == Terms::Forced && self.sent.is_none() && dry_run == DryRun::None {
            tick.note(Note {
                target: target.clone(),
                severity: Severity::Warning,
                reason: "ForceDeleted",
                message: format!("Bailiff is removing the pod without confirming that it has stopped: {why}"),
            });
        }
        // How a pod ended is on record for its Job to count, and stays as it is.
        let unfinished = self.tracked.item.pod().filter(|pod| !pod.is_finished());
        let removal = Removal {
            mark_failed: each.mark_failed && unfinished.is_some(),
            mark_disrupted: unfinished
                .filter(|_| each.mark_disrupted)
                .map(|pod| Disruption::of(pod, "DeletionByBailiff", why)),
            ..Removal::new(target.clone(), Some(0), terms.clone())
        };
        tick.send(Write::Delete(removal), &target.version);
    }
}

fn removed(reason: &Reason, terms: &Terms) -> (State, Option<Reason>) {
    (if *terms == Terms::Forced { State::Removed } else { State::Deleted }, Some(reason.clone()))
}
