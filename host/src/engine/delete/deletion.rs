//! One object's way through the steps of its deletion.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::namespace::{Remains, some_of};
use crate::engine::Tick;
use crate::engine::tracked::{self, Presence, Tracked};
use crate::engine::write::{Outcome, Purpose, Removal, Scaling, ScalingPurpose, Ticket, Write};
use crate::event::{Change, Grace, Reason, State, Subject};
use crate::guard::grace::Terms;
use crate::policy::DeletionRuling;
use crate::view::{Item, Kind, Pod, Query};
use crate::wit::deletion::Step;
use crate::{Delete, DryRun, Error};

type StateAndReason = (State, Option<Reason>);

pub struct Deletion {
    pub tracked: Tracked,
    pub presence: Presence,
    decided: Option<Decided>,
    /// The steps that have succeeded.
    done: Vec<Step>,
    /// When the step before the wait for its pods succeeded.
    awaiting_since: Option<Timestamp>,
    remains: Remains,
}

struct Decided {
    ruling: DeletionRuling,
    terms: Terms,
    /// Whether a write has since met a conflict.
    is_outdated: bool,
    /// When the conflict that it was last asked about was met.
    conflict: Option<Timestamp>,
}

impl Deletion {
    pub fn new(tracked: Tracked) -> Self {
        Self {
            tracked,
            presence: Presence::Here,
            decided: None,
            done: Vec::new(),
            awaiting_since: None,
            remains: Remains::default(),
        }
    }

    pub fn item(&self) -> &Item {
        &self.tracked.item
    }

    pub fn refresh(&mut self, tick: &Tick<'_>) -> Result<(), Error> {
        let before = self.item().target().version;
        self.presence = self.tracked.refresh(tick)?;
        let has_changed = before != self.item().target().version;
        let tickets =
            [Purpose::Scale, Purpose::Remove, Purpose::Finalizers].map(|purpose| self.ticket(purpose));
        let conflict = tickets.iter().map(|ticket| tick.attempts(ticket)).find_map(|attempts| {
            attempts.answered().filter(|_| matches!(attempts.outcome(), Some(Outcome::Stale(_))))
        });
        if let Some(decided) = &mut self.decided {
            decided.is_outdated |= conflict.is_some() && (has_changed || conflict != decided.conflict);
            decided.conflict = conflict;
        }
        Ok(())
    }

    pub fn needs_ruling(&self) -> bool {
        self.presence == Presence::Here && self.decided.as_ref().is_none_or(|decided| decided.is_outdated)
    }

    pub fn awaits_first_ruling(&self) -> bool {
        self.presence != Presence::Gone && self.decided.is_none()
    }

    pub fn decide(&mut self, ruling: DeletionRuling, terms: Terms) {
        let conflict = self.decided.as_ref().and_then(|decided| decided.conflict);
        self.decided = Some(Decided { ruling, terms, is_outdated: false, conflict });
    }

    fn ticket(&self, purpose: Purpose) -> Ticket {
        purpose.of(&self.item().meta().uid)
    }

    /// Takes whatever step can be taken, and says where the object stands.
    pub fn advance(
        &mut self,
        tick: &mut Tick<'_>,
        job: &Delete,
        waits: bool,
        namespaced_kinds: &[Kind],
    ) -> Result<StateAndReason, Error> {
        let Some(decided) = self.decided.take() else { return Ok((State::Gone, None)) };
        let state = self.take_steps(tick, job, &decided);
        let removed = if decided.terms == Terms::Forced { State::Removed } else { State::Deleted };
        self.decided = Some(decided);

        let delete = tick.attempts(&self.ticket(Purpose::Remove));
        Ok(match state? {
            _ if self.presence == Presence::Gone && !delete.in_flight => {
                (if delete.may_have_landed() { removed } else { State::Gone }, None)
            }
            Some(state) => state,
            None if !waits => (removed, None),
            None if self.item().meta().termination.is_none() => {
                // A watch that has stalled must not hide that the object is gone.
                tick.has_reread(&self.ticket(Purpose::Remove), &self.tracked.home);
                (State::Deleting, None)
            }
            None if self.item().target().kind == Kind::NAMESPACE => {
                let remains = self.remains.of(tick, &self.tracked.item.meta().name, namespaced_kinds);
                (State::Terminating, remains.or_else(|| tracked::lingering(self.item())))
            }
            None => (State::Terminating, tracked::lingering(self.item())),
        })
    }

    /// None once every step has succeeded.
    fn take_steps(
        &mut self,
        tick: &mut Tick<'_>,
        job: &Delete,
        decided: &Decided,
    ) -> Result<Option<StateAndReason>, Error> {
        if let Some(refusal) = &decided.ruling.refusal {
            return Ok(Some((State::Blocked, Some(refusal.clone()))));
        }
        for step in decided.ruling.steps.iter().filter(|_| job.dry_run != DryRun::Client) {
            if self.done.contains(step) {
                continue;
            }
            let may_send = self.presence == Presence::Here && !decided.is_outdated;
            let state = match step {
                Step::AwaitPods if job.dry_run == DryRun::Server => None,
                Step::AwaitPods => self.await_pods(tick)?,
                _ => self.write(step, decided).and_then(|write| self.send(tick, write, may_send)),
            };
            if state.is_some() {
                return Ok(state);
            }
            self.done.push(step.clone());
            self.announce(tick, job, step, &decided.ruling);
        }
        Ok(None)
    }

    /// The write that a step needs, if any.
    fn write(&self, step: &Step, decided: &Decided) -> Option<Write> {
        let (item, target) = (self.item(), self.item().target());
        match step {
            Step::AwaitPods => None,
            Step::ScaleToZero => Some(Write::Scale(Scaling {
                target,
                from: item.replicas()?,
                to: 0,
                purpose: ScalingPurpose::Reap,
            })),
            Step::Delete(propagation) => {
                let removal = Removal::new(target, *decided.ruling.grace, decided.terms.clone());
                Some(Write::Delete(Removal { propagation: Some(*propagation), ..removal }))
            }
            Step::RemoveFinalizers(removed) => {
                let all = &item.meta().finalizers;
                let kept: Vec<_> =
                    all.iter().filter(|finalizer| !removed.contains(finalizer)).cloned().collect();
                (kept.len() < all.len()).then_some(Write::KeepFinalizers(target, kept))
            }
        }
    }

    /// None once the write is stored.
    fn send(&self, tick: &mut Tick<'_>, write: Write, may_send: bool) -> Option<StateAndReason> {
        let ticket = write.tickets().pop()?;
        let failure = |state, why: &Reason| {
            let prefix = if ticket.purpose == Purpose::Scale {
                "it was not deleted, as it could not be scaled to zero: "
            } else {
                ""
            };
            Some((state, Some(Reason { message: format!("{prefix}{}", why.message), ..why.clone() })))
        };
        match tick.attempts(&ticket).outcome() {
            Some(Outcome::Accepted { .. }) => return None,
            Some(Outcome::Refused(_, why)) => return failure(State::Blocked, why),
            Some(Outcome::Failed(why)) => return failure(State::Failed, why),
            _ if may_send => _ = tick.try_send(write, &self.item().target().version, &self.tracked.home),
            _ => {}
        }
        let attempts = tick.attempts(&ticket);
        Some(match attempts.hindrance() {
            Some(hindrance) => (State::Waiting, Some(hindrance)),
            None if attempts.in_flight || attempts.answer.is_some() => (State::Deleting, None),
            None => (State::Queued, None),
        })
    }

    /// None once no pod is left that the object controls, itself or through a ReplicaSet.
    fn await_pods(&mut self, tick: &mut Tick<'_>) -> Result<Option<StateAndReason>, Error> {
        let since = *self.awaiting_since.get_or_insert(tick.now);
        let (item, meta) = (self.item(), self.item().meta());
        let selected = |kind| {
            Query::all(kind)
                .in_namespace(&meta.namespace)
                .labelled(item.pod_selector().map(ToString::to_string))
        };
        let pods = tick.require_since(&selected(Kind::POD), since)?;
        let mut controllers = HashSet::from([meta.uid.as_str()]);
        if item.target().kind == Kind::DEPLOYMENT {
            let Some(sets) = tick.require_since(&selected(Kind::REPLICA_SET), since)? else {
                return Ok(Some((State::Deleting, None)));
            };
            let owned = sets.iter().map(Item::meta).filter(|set| set.controller_uid() == Some(&meta.uid));
            controllers.extend(owned.map(|set| set.uid.as_str()));
        }
        let Some(pods) = pods else { return Ok(Some((State::Deleting, None))) };
        // A finished pod has nothing to stop, and a ReplicaSet does not remove it.
        let is_awaited = |pod: &&Arc<Pod>| {
            !pod.is_finished() && pod.meta.controller_uid().is_some_and(|uid| controllers.contains(uid))
        };
        let left: Vec<_> = pods.pods().filter(is_awaited).map(|pod| pod.meta.name.as_str()).collect();
        if left.is_empty() {
            return Ok(None);
        }
        if item.replicas() != Some(0) && tick.has_reread(&self.ticket(Purpose::Scale), &self.tracked.home) {
            let reason = Reason::new("scaled-up", "it was not deleted, as something scaled it up again");
            return Ok(Some((State::Failed, Some(reason))));
        }
        let message = format!("its pods have to go first: {}", some_of(&left));
        Ok(Some((State::Waiting, Some(Reason::new("awaiting-pods", message)))))
    }

    fn announce(&self, tick: &mut Tick<'_>, job: &Delete, step: &Step, ruling: &DeletionRuling) {
        let object = Subject::of_item(self.item());
        match (step, tick.attempts(&self.ticket(Purpose::Remove)).outcome()) {
            (Step::ScaleToZero, _) => {
                tick.report(object, State::Scaled, Some(Reason::new("scaled", "to 0 replicas")));
            }
            (Step::Delete(_), Some(&Outcome::Accepted { grace }))
                if self.item().pod().is_some() || job.grace_seconds.is_some() =>
            {
                let reason = ruling.reason.clone();
                tick.board.tell(Change::Grace(Grace {
                    object,
                    asked_seconds: job.grace_seconds,
                    granted_seconds: grace,
                    reason,
                }));
            }
            _ => {}
        }
    }
}
