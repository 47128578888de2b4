//! Decides whether one pod's removal is sent now.

use std::task::Poll;
use std::time::Duration;

use super::case::{Case, Permission, budgets_in};
use super::recount::Recounts;
use super::round::Round;
use super::surge::Surges;
use super::{Entry, Evictor, OFFER_INTERVAL, Progress};
use crate::engine::Tick;
use crate::engine::attempts::Attempts;
use crate::engine::write::{Outcome, Refusal};
use crate::guard::grace::Terms;
use crate::guard::{Permit, budgets};
use crate::policy::Attributed;
use crate::wit::Route;
use crate::wit::eviction::{Claim, Usage};
use crate::{DryRun, Reason};

/// How long a webhook that has accepted an eviction gets to remove the pod, before it is evicted again.
const DEFERRAL_TIME: Duration = Duration::from_secs(300);

/// What stands in the way of a pod that is allowed to go.
struct Obstacles {
    /// Set if one of its claims does not fit.
    wait: Option<Reason>,
    /// What hindered its last request.
    hindrance: Option<Reason>,
}

impl Obstacles {
    fn of(case: &Case, attempts: &Attempts, full: Option<&Attributed<Claim>>) -> Self {
        let last = attempts.answer.as_ref().map(|answer| &answer.outcome);
        let is_budget_refusal = matches!(last, Some(Outcome::Refused(Refusal::Budget, _)));
        // A policy that can see the budget says more about it than the server does.
        let hindrance = attempts.hindrance().filter(|_| !is_budget_refusal || case.budgets.is_empty());
        let wait = full.map(|claim| hindrance.clone().unwrap_or_else(|| claim.explain(&claim.when_full)));
        Self { wait, hindrance }
    }

    fn foremost(self) -> Option<Reason> {
        self.wait.or(self.hindrance)
    }
}

impl Evictor {
    pub(super) fn consider<'a: 'held, 'held>(
        &self,
        tick: &mut Tick<'_>,
        round: &mut Round<'a, 'held>,
        surges: Option<&mut Surges>,
        entry: &Entry<'a>,
    ) -> Progress {
        let case = entry.case;
        if self.spends_several_budgets(case) && !self.one_attempt {
            for budget in &case.budgets {
                round.recounts.strike_off(tick, budget, &case.pod);
            }
        }
        if let Some(progress) = self.concluded(tick, case) {
            return progress;
        }
        let (terms, scale_up) = match &case.permission {
            Permission::Going => return Progress::Going,
            // The view may be showing what our own write has done so far, and its answer is what counts.
            Permission::Held(_) | Permission::Denied(_) if tick.attempts(&case.ticket()).in_flight => {
                return Progress::Trying(None);
            }
            Permission::Held(reason) => return Progress::Waiting(reason.clone()),
            Permission::Denied(reason) => return Progress::Blocked(reason.clone()),
            Permission::Allowed(Permit { terms, scale_up }) => (terms, scale_up),
        };
        if let Some(progress) = self.deferred(tick, case) {
            return progress;
        }
        if let Some(reason) = surges.as_deref().and_then(|surges| surges.in_the_way(tick, case, entry.scope))
        {
            return Progress::Waiting(reason);
        }
        if let Some((surges, scale_up)) = surges.zip(scale_up.as_ref())
            && let Some(progress) = surges.prepare(tick, case, entry.scope, scale_up)
        {
            return progress;
        }
        if let Some(progress) = self.unverified(tick, &mut round.recounts, case) {
            return progress;
        }

        let claims = &case.ruling().claims;
        let full: Vec<_> =
            claims.iter().filter(|claim| !round.room.fits(&case.pod.meta, &claim.usage)).collect();
        let attempts = tick.attempts(&case.ticket());
        let obstacles = Obstacles::of(case, attempts, full.first().copied());
        if attempts.in_flight {
            return Progress::Trying(obstacles.foremost());
        }
        if let Some(reason) = &obstacles.wait {
            let is_offered =
                scale_up.is_none() && full.iter().all(|claim| self.may_offer(tick, case, &claim.usage));
            if !is_offered {
                let is_settling =
                    case.budgets.iter().any(|budget| self.ledger.pending_on(&budget.meta).next().is_some());
                return if is_settling {
                    Progress::Trying(obstacles.wait)
                } else {
                    Progress::Waiting(reason.clone())
                };
            }
        }
        if self.dry_run == DryRun::Client {
            return Progress::Going;
        }
        self.attempt(tick, round, case, terms, obstacles)
    }

    /// Sends the pod's removal if it may be sent now.
    fn attempt<'a: 'held, 'held>(
        &self,
        tick: &mut Tick<'_>,
        round: &mut Round<'a, 'held>,
        case: &'a Case,
        terms: &Terms,
        obstacles: Obstacles,
    ) -> Progress {
        let budgets = budgets_in(&case.pod.meta.namespace);
        let shows_in: &[_] = if case.budgets.is_empty() { &[&case.home] } else { &[&case.home, &budgets] };
        let is_ready = tick.may_send(&case.ticket(), &case.basis(), shows_in);
        let attempts = tick.attempts(&case.ticket());
        if !is_ready && attempts.is_accepted() {
            return Progress::Going;
        }
        if !is_ready && matches!(attempts.outcome(), Some(Outcome::Refused(..))) {
            return Progress::Trying(obstacles.wait.or_else(|| attempts.hindrance()));
        }
        let is_sent = is_ready && !self.is_contended(tick, round, case);
        // A pod that only waits for its turn on the wire keeps its place ahead of those ranked below it.
        if self.dry_run == DryRun::None && (is_sent || obstacles.wait.is_none()) {
            for claim in &case.ruling().claims {
                round.room.take(&case.pod.meta, &claim.usage);
            }
        }
        if is_sent {
            self.send(tick, round, case, terms.clone());
        }
        match obstacles.foremost() {
            None if !is_sent && tick.attempts(&case.ticket()).answer.is_none() => Progress::Queued,
            reason => Progress::Trying(reason),
        }
    }

    /// Where the pod stands, if the last answer leaves nothing to try.
    fn concluded(&self, tick: &Tick<'_>, case: &Case) -> Option<Progress> {
        let is_plain_delete = self.route == Route::Delete || case.ruling().bypass.is_some();
        match tick.attempts(&case.ticket()).outcome()? {
            Outcome::Accepted { .. } if self.one_attempt => Some(Progress::Going),
            _ if matches!(case.permission, Permission::Going) => Some(Progress::Going),
            Outcome::Failed(reason) => Some(Progress::Failed(reason.clone())),
            // Where the policies can see the budgets, it is for them to say whether the overlap may pass.
            Outcome::Refused(Refusal::SeveralBudgets, reason)
                if !is_plain_delete && case.budgets.is_empty() =>
            {
                Some(Progress::Blocked(reason.clone()))
            }
            // Only an eviction sets an operator to work. Trying a delete again would keep its reservation alive.
            Outcome::Refused(Refusal::Admission, reason)
                if is_plain_delete || self.route == Route::Direct =>
            {
                Some(Progress::Blocked(reason.clone()))
            }
            Outcome::Refused(_, reason) if self.one_attempt => Some(Progress::Waiting(reason.clone())),
            _ => None,
        }
    }

    /// Where the pod stands, if its eviction was accepted and it has not begun to go. A webhook that does that
    /// means to remove the pod in its own time, and a second eviction might get past it.
    fn deferred(&self, tick: &mut Tick<'_>, case: &Case) -> Option<Progress> {
        let attempts = tick.attempts(&case.ticket());
        let is_eviction = self.route == Route::Api && case.ruling().bypass.is_none();
        if !is_eviction
            || !attempts.is_accepted()
            || case.pod.is_terminating()
            || tick.reached(attempts.sent + DEFERRAL_TIME)
        {
            return None;
        }
        let message =
            "its eviction was accepted, but it has not begun to go, so a webhook may have taken that over";
        Some(if tick.has_reread(&case.ticket(), &case.home) {
            Progress::Waiting(Reason::new("eviction-deferred", message))
        } else {
            Progress::Going
        })
    }

    fn spends_several_budgets(&self, case: &Case) -> bool {
        self.route == Route::Direct && case.budgets.len() > 1 && case.ruling().bypass.is_none()
    }

    /// Where the pod stands, if it is under several budgets whose counts cannot be trusted yet.
    fn unverified(&self, tick: &mut Tick<'_>, recounts: &mut Recounts, case: &Case) -> Option<Progress> {
        let attempts = tick.attempts(&case.ticket());
        if !self.spends_several_budgets(case)
            || budgets::is_exempt(&case.pod)
            || attempts.in_flight
            || attempts.is_accepted()
        {
            return None;
        }
        let may_write = self.dry_run == DryRun::None;
        let verified: Vec<_> =
            case.budgets.iter().map(|budget| recounts.verify(tick, budget, may_write)).collect();
        verified.into_iter().find_map(|verified| match verified {
            Poll::Pending => Some(Progress::Queued),
            Poll::Ready(objection) => objection.map(Progress::Waiting),
        })
    }

    /// Whether the pod is sent to the server although this claim does not fit. Some operators move a pod
    /// only when they see an eviction, and the server itself keeps the budget.
    fn may_offer(&self, tick: &mut Tick<'_>, case: &Case, full: &Usage) -> bool {
        let Usage::Budget(share) = full else { return false };
        let Some(budget) = case.budgets.iter().find(|budget| budget.meta.name == share.key) else {
            return false;
        };
        let is_pending = self.ledger.pending_on(&budget.meta).any(|uid| uid != case.pod.meta.uid);
        // Where the budget has room, the wait is a policy's own wish, which the server would not respect.
        if self.route != Route::Api
            || self.dry_run == DryRun::Client
            || is_pending
            || budgets::room(budget) > 0
        {
            return false;
        }
        let last_offer = tick
            .attempts(&case.ticket())
            .answer
            .as_ref()
            .filter(|answer| matches!(answer.outcome, Outcome::Refused(..)));
        let not_before =
            last_offer.map(|answer| answer.at + OFFER_INTERVAL).max(self.ledger.explains(budget));
        not_before.is_none_or(|time| tick.may_ask_again(time))
    }
}
