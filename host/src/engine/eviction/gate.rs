//! May this pod go now? The gate only looks. Where it says no, it says where the pod stands and why.

use std::time::Duration;

use crate::engine::Tick;
use crate::engine::claims::{Evictions, OFFER_INTERVAL, Room};
use crate::engine::progress::{Mode, Progress};
use crate::engine::ruled::{Permission, RuledPod};
use crate::engine::write::{Outcome, Refusal};
use crate::guard::{Permit, budgets};
use crate::view::{Kind, Query};
use crate::wit::Route;
use crate::wit::eviction::Usage;
use crate::{DryRun, Reason};

/// How long a webhook that has accepted an eviction gets to remove the pod, before it is evicted again.
const DEFERRAL_TIME: Duration = Duration::from_secs(300);

pub struct Gate<'a> {
    pub mode: &'a Mode,
    pub claims: &'a Evictions,
    pub ruled: &'a RuledPod,
}

/// A pod that waits for nothing but its turn on the wire.
#[derive(Debug, PartialEq, Eq)]
pub struct Passage {
    pub may_send: bool,
    /// Whether a budget is full, so that the pod is only offered to the server.
    pub is_offer: bool,
    pub hindrance: Option<Reason>,
}

impl<'a> Gate<'a> {
    /// The first half: whether the policies, and the server's last answer, leave anything to try.
    pub fn permit(&self, tick: &Tick<'_>) -> Result<&'a Permit, Progress> {
        let (ruled, attempts) = (self.ruled, tick.attempts(&self.ruled.ticket()));
        let is_eviction = self.mode.route == Route::Api && ruled.ruling().bypass.is_none();
        let is_plain_delete = self.mode.route == Route::Delete || ruled.ruling().bypass.is_some();
        Err(match (attempts.outcome(), &ruled.permission) {
            (Some(Outcome::Accepted { .. }), _) if self.mode.one_attempt => Progress::Going,
            (_, Permission::Going) => Progress::Going,
            (Some(Outcome::Failed(why)), _) => Progress::Failed(why.clone()),
            // Where the policies can see the budgets, it is for them to say whether the overlap may pass.
            (Some(Outcome::Refused(Refusal::SeveralBudgets, why)), _)
                if !is_plain_delete && ruled.budgets.is_empty() =>
            {
                Progress::Blocked(why.clone())
            }
            // Only an eviction sets an operator to work. Trying a delete again would keep its reservation alive.
            (Some(Outcome::Refused(Refusal::Admission, why)), _) if !is_eviction => {
                Progress::Blocked(why.clone())
            }
            (Some(Outcome::Refused(_, why)), _) if self.mode.one_attempt => Progress::Waiting(why.clone()),
            // The view may be showing what our own write has done so far, and its answer is what counts.
            (_, Permission::Held(_) | Permission::Denied(_)) if attempts.in_flight => Progress::Trying(None),
            (_, Permission::Held(why)) => Progress::Waiting(why.clone()),
            (_, Permission::Denied(why)) => Progress::Blocked(why.clone()),
            (Some(Outcome::Accepted { .. }), _)
                if is_eviction
                    && !ruled.pod.is_terminating()
                    && !tick.reached(attempts.sent + DEFERRAL_TIME) =>
            {
                self.deferred(tick)
            }
            (_, Permission::Allowed(permit)) => return Ok(permit),
        })
    }

    /// A webhook that accepts an eviction and leaves the pod means to remove it in its own time, and a second
    /// eviction might get past it.
    fn deferred(&self, tick: &Tick<'_>) -> Progress {
        if !tick.has_reread(&self.ruled.ticket(), &self.ruled.home) {
            return Progress::Going;
        }
        let message =
            "its eviction was accepted, but it has not begun to go, so a webhook may have taken that over";
        Progress::Waiting(Reason::new("eviction-deferred", message))
    }

    /// A handover begins with the release, so its keys must fit by then. Its budgets need only later.
    pub fn check_keys(&self, room: &Room<'a>) -> Result<(), Progress> {
        let mut keys = self.ruled.ruling().claims.iter().filter(|claim| claim.usage.budget().is_none());
        let full = keys.find(|claim| !room.fits(&self.ruled.pod.meta, &claim.usage));
        full.map_or(Ok(()), |claim| Err(Progress::Waiting(claim.explain(&claim.when_full))))
    }

    /// The second half, once the pod is prepared for: whether its claims fit, and its last attempt has rested.
    pub fn passage(&self, tick: &Tick<'_>, room: &Room<'a>) -> Result<Passage, Progress> {
        let (ruled, attempts) = (self.ruled, tick.attempts(&self.ruled.ticket()));
        let claims = ruled.ruling().claims.iter();
        let full: Vec<_> = claims.filter(|claim| !room.fits(&ruled.pod.meta, &claim.usage)).collect();
        // A policy that can see the budget says more about it than the server does.
        let is_budget_refusal = matches!(attempts.last_outcome(), Some(Outcome::Refused(Refusal::Budget, _)));
        let hindrance = (attempts.hindrance().filter(|_| !is_budget_refusal || ruled.budgets.is_empty()))
            .or_else(|| full.first().map(|claim| claim.explain(&claim.when_full)));
        if attempts.in_flight {
            return Err(Progress::Trying(hindrance));
        }
        if let Some(why) =
            hindrance.clone().filter(|_| !full.iter().all(|it| self.may_offer(tick, &it.usage)))
        {
            let is_settling =
                ruled.budgets.iter().any(|it| self.claims.pending_on(&it.meta).next().is_some());
            return Err(if is_settling { Progress::Trying(Some(why)) } else { Progress::Waiting(why) });
        }
        if self.mode.dry_run == DryRun::Client {
            return Err(Progress::Going);
        }

        let budgets = Query::all(Kind::BUDGET).in_namespace(&ruled.pod.meta.namespace);
        let shows_in: &[_] = if ruled.budgets.is_empty() { &[&ruled.home] } else { &[&ruled.home, &budgets] };
        match (tick.may_send(&ruled.ticket(), &ruled.basis(), shows_in), attempts.outcome()) {
            (false, Some(Outcome::Accepted { .. })) => Err(Progress::Going),
            (false, Some(Outcome::Refused(_, why))) => Err(Progress::Trying(hindrance.or(Some(why.clone())))),
            (may_send, _) => Ok(Passage { may_send, is_offer: !full.is_empty(), hindrance }),
        }
    }

    /// Whether the pod is sent to the server although this claim does not fit. Some operators move a pod
    /// only when they see an eviction, and the server itself keeps the budget.
    fn may_offer(&self, tick: &Tick<'_>, full: &Usage) -> bool {
        let ruled = self.ruled;
        let Some(budget) = ruled.budgets.iter().find(|it| full.budget() == Some(&it.meta.name)) else {
            return false;
        };
        let is_offered = self.mode.route == Route::Api
            && self.mode.dry_run != DryRun::Client
            && ruled.ruling().preparation.is_none()
            // Where the budget has room, the wait is a policy's own wish, which the server would not respect.
            && budgets::room(budget) == 0
            && self.claims.pending_on(&budget.meta).all(|uid| uid == ruled.pod.meta.uid);
        let attempts = tick.attempts(&ruled.ticket());
        let refused =
            attempts.answered().filter(|_| matches!(attempts.last_outcome(), Some(Outcome::Refused(..))));
        let not_before = refused.map(|at| at + OFFER_INTERVAL).max(self.claims.own_shortfall_until(budget));
        is_offered && not_before.is_none_or(|time| tick.may_ask_again(time))
    }
}

#[cfg(test)]
mod tests;
