//! Evicts pods as their rulings allow: in rank order, while all their claims fit.

pub mod case;
mod ledger;
mod recount;
pub mod room;
mod surge;

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use case::{Case, Stance, budgets_in};
use jiff::Timestamp;
use ledger::Ledger;
use recount::Recounts;
use room::Room;
use surge::Surges;

use super::Turn;
use super::action::{Action, Disruption, Outcome, Purpose, Refusal, Removal, Reservation};
use crate::event::{Reason, State};
use crate::guard::Permit;
use crate::guard::budgets::{self, Charge};
use crate::guard::grace::Terms;
use crate::policy::Inquiry;
use crate::view::marks::Scaled;
use crate::view::{Pod, Update};
use crate::wit::Route;
use crate::wit::eviction::Usage;
use crate::{DryRun, Grant};

/// The least time between two offers of one pod to the server.
const OFFER_INTERVAL: Duration = Duration::from_secs(10);

/// Where one pod stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Nothing holds it but the order of requests.
    Queued,
    /// A request for it is under way, or will be. The reason is what hindered the last one.
    Trying(Option<Reason>),
    /// Something holds it, and no request is under way.
    Waiting(Reason),
    /// It has started to go or, in a dry run, would.
    Going,
    Blocked(Reason),
    Failed(Reason),
}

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
}

/// A namespace, and the names of budgets in it.
type SharedBudgets<'a> = (&'a str, Vec<&'a str>);

/// The removals of one step.
#[derive(Default)]
struct Round<'a, 'held> {
    room: Room<'held>,
    recounts: Recounts,
    sent: Vec<&'a Case>,
    /// For the direct route: the pods that share a namespace and budgets, and so one write to each.
    batches: BTreeMap<SharedBudgets<'a>, Vec<(&'a Case, Removal)>>,
}

impl Evictor {
    pub fn new(inquiry: &Inquiry, dry_run: DryRun, one_attempt: bool) -> Self {
        let mut evictor = Self {
            route: inquiry.request.route.clone(),
            dry_run,
            one_attempt: one_attempt || dry_run != DryRun::None,
            ledger: Ledger::default(),
            recounts: Recounts::default(),
            surges: None,
        };
        evictor.take_grants(inquiry);
        evictor
    }

    /// What was scaled up under an earlier grant is still undone.
    pub fn take_grants(&mut self, inquiry: &Inquiry) {
        if inquiry.request.allows(&Grant::Scale) && self.dry_run == DryRun::None {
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
    pub fn admit(&mut self, turn: &mut Turn<'_>, entries: &[Entry<'_>]) -> Vec<Progress> {
        self.ledger.settle(turn);
        let mut surges = self.surges.take();
        let mut round = Round { recounts: std::mem::take(&mut self.recounts), ..Round::default() };
        self.ledger.occupy(&mut round.room);
        for Entry { case, .. } in entries.iter().filter(|entry| entry.case.pod.is_terminating()) {
            let keys = case.ruling().claims.iter().filter(|claim| !matches!(claim.usage, Usage::Budget(_)));
            keys.for_each(|claim| round.room.take(&case.pod.meta, &claim.usage));
        }

        let mut order: Vec<_> = (0..entries.len()).filter(|&place| entries[place].is_due).collect();
        order.sort_by_key(|&place| entries[place].case.ruling().rank);
        let mut progress = vec![Progress::Queued; entries.len()];
        for place in order {
            progress[place] = self.consider(turn, &mut round, surges.as_mut(), &entries[place]);
        }

        let Round { recounts, sent, batches, .. } = round;
        for batch in batches.into_values() {
            let bases: BTreeMap<_, _> =
                batch.iter().map(|(case, _)| (&case.pod.meta.uid, case.basis())).collect();
            let pods = batch.iter().map(|(case, removal)| self.reservation(case, removal.clone()));
            turn.send(Action::EvictDirectly(pods.collect()), |ticket| bases[&ticket.1].clone());
        }
        if self.dry_run == DryRun::None {
            sent.into_iter().for_each(|case| self.ledger.hold(case, turn.now));
        }
        (self.surges, self.recounts) = (surges, recounts);
        progress
    }

    /// Undoes each scale-up for which `is_due` gives true; None means that it is not this job's.
    pub fn restore(&mut self, turn: &mut Turn<'_>, is_due: impl Fn(&Scaled) -> Option<bool>) {
        self.surges.iter_mut().for_each(|surges| _ = surges.restore(turn, Timestamp::MIN, &is_due));
    }

    /// Undoes all scale-ups of a job that ended at `ended`. Returns whether that is done.
    pub fn restore_all(
        &mut self,
        turn: &mut Turn<'_>,
        ended: Timestamp,
        is_ours: impl Fn(&Scaled) -> bool,
    ) -> bool {
        self.surges
            .as_mut()
            .is_none_or(|surges| surges.restore(turn, ended, |mark| is_ours(mark).then_some(true)))
    }

    /// The state to report for a pod that is gone.
    pub fn end_of(&self, turn: &Turn<'_>, pod: &Pod) -> State {
        match turn.write(&Purpose::Remove.of(&pod.meta.uid)).may_have_landed() {
            true if self.route == Route::Delete => State::Deleted,
            true => State::Evicted,
            false => State::Gone,
        }
    }

    /// The state to report for a pod that this job has had removed.
    pub fn removed(&self) -> State {
        if self.route == Route::Delete { State::Deleted } else { State::Evicted }
    }

    /// The state and reason to report for a pod that is still there.
    pub fn describe(&self, progress: Progress) -> (State, Option<Reason>) {
        match progress {
            Progress::Queued => (State::Queued, None),
            Progress::Trying(None) if self.route == Route::Delete => (State::Deleting, None),
            Progress::Trying(None) => (State::Evicting, None),
            Progress::Trying(Some(reason)) | Progress::Waiting(reason) => (State::Waiting, Some(reason)),
            Progress::Going => (State::Terminating, None),
            Progress::Blocked(reason) => (State::Blocked, Some(reason)),
            Progress::Failed(reason) => (State::Failed, Some(reason)),
        }
    }

    fn consider<'a: 'held, 'held>(
        &self,
        turn: &mut Turn<'_>,
        round: &mut Round<'a, 'held>,
        surges: Option<&mut Surges>,
        entry: &Entry<'a>,
    ) -> Progress {
        let case = entry.case;
        if let Some(progress) = self.concluded(turn, case) {
            return progress;
        }
        let (terms, scale_up) = match &case.stance {
            Stance::Going => return Progress::Going,
            // The view may be showing what our own write has done so far, and its answer is what counts.
            Stance::Held(_) | Stance::Denied(_) if turn.write(&case.ticket()).in_flight => {
                return Progress::Trying(None);
            }
            Stance::Held(reason) => return Progress::Waiting(reason.clone()),
            Stance::Denied(reason) => return Progress::Blocked(reason.clone()),
            Stance::Allowed(Permit { terms, scale_up }) => (terms, scale_up),
        };
        if let Some(reason) = surges.as_deref().and_then(|surges| surges.in_the_way(case, entry.scope)) {
            return Progress::Waiting(reason);
        }
        if let Some((surges, scale_up)) = surges.zip(scale_up.as_ref())
            && let Some(progress) = surges.prepare(turn, &case.pod.meta, entry.scope.to_owned(), scale_up)
        {
            return progress;
        }
        if let Some(progress) = self.unverified(turn, &mut round.recounts, case) {
            return progress;
        }

        let claims = &case.ruling().claims;
        let full: Vec<_> =
            claims.iter().filter(|claim| !round.room.fits(&case.pod.meta, &claim.usage)).collect();
        let write = turn.write(&case.ticket());
        let is_budget_refusal = matches!(
            write.answer.as_ref().map(|answer| &answer.outcome),
            Some(Outcome::Refused(Refusal::Budget, _))
        );
        // A policy that can see the budget says more about it than the server does.
        let hindrance = write.hindrance().filter(|_| !is_budget_refusal || case.budgets.is_empty());
        let wait =
            full.first().map(|claim| hindrance.clone().unwrap_or_else(|| claim.explain(&claim.when_full)));
        if write.in_flight {
            return Progress::Trying(wait.or(hindrance));
        }
        if let Some(reason) = &wait {
            let is_offered =
                scale_up.is_none() && full.iter().all(|claim| self.may_offer(turn, case, &claim.usage));
            if !is_offered {
                let is_settling =
                    case.budgets.iter().any(|budget| self.ledger.pending_on(&budget.meta).next().is_some());
                return if is_settling { Progress::Trying(wait) } else { Progress::Waiting(reason.clone()) };
            }
        }
        if self.dry_run == DryRun::Client {
            return Progress::Going;
        }

        let budgets = budgets_in(&case.pod.meta.namespace);
        let shows_in = [&case.home, &budgets];
        let is_ready = turn.may_send(
            &case.ticket(),
            &case.basis(),
            &shows_in[..if case.budgets.is_empty() { 1 } else { 2 }],
        );
        let write = turn.write(&case.ticket());
        if !is_ready && write.is_accepted() {
            return Progress::Going;
        }
        if !is_ready && matches!(write.outcome(), Some(Outcome::Refused(..))) {
            return Progress::Trying(wait.or_else(|| write.hindrance()));
        }
        let is_sent = is_ready && !self.is_contended(turn, round, case);
        // A pod that only waits for its turn on the wire keeps its place ahead of those ranked below it.
        if self.dry_run == DryRun::None && (is_sent || wait.is_none()) {
            claims.iter().for_each(|claim| round.room.take(&case.pod.meta, &claim.usage));
        }
        if is_sent {
            self.send(turn, round, case, terms.clone());
        }
        match wait.or(hindrance) {
            None if !is_sent && turn.write(&case.ticket()).answer.is_none() => Progress::Queued,
            reason => Progress::Trying(reason),
        }
    }

    /// Where the pod stands, if the last answer leaves nothing to try.
    fn concluded(&self, turn: &Turn<'_>, case: &Case) -> Option<Progress> {
        let is_plain_delete = self.route == Route::Delete || case.ruling().bypass.is_some();
        match turn.write(&case.ticket()).outcome()? {
            Outcome::Accepted { .. } if self.one_attempt => Some(Progress::Going),
            _ if matches!(case.stance, Stance::Going) => Some(Progress::Going),
            Outcome::Failed(reason) => Some(Progress::Failed(reason.clone())),
            Outcome::Refused(Refusal::SeveralBudgets, reason) if !is_plain_delete => {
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

    /// Where the pod stands, if it is under several budgets whose counts cannot be trusted yet.
    fn unverified(&self, turn: &mut Turn<'_>, recounts: &mut Recounts, case: &Case) -> Option<Progress> {
        let is_checked =
            self.route == Route::Direct && case.budgets.len() > 1 && case.ruling().bypass.is_none();
        let write = turn.write(&case.ticket());
        if !is_checked || budgets::is_exempt(&case.pod) || write.in_flight || write.is_accepted() {
            return None;
        }
        let may_write = self.dry_run == DryRun::None;
        let verified: Vec<_> =
            case.budgets.iter().map(|budget| recounts.verify(turn, budget, may_write)).collect();
        verified.into_iter().find_map(|verified| match verified {
            Poll::Pending => Some(Progress::Queued),
            Poll::Ready(objection) => objection.map(Progress::Waiting),
        })
    }

    /// Whether the pod is sent to the server although this claim does not fit. Some operators move a pod
    /// only when they see an eviction, and the server itself keeps the budget.
    fn may_offer(&self, turn: &mut Turn<'_>, case: &Case, full: &Usage) -> bool {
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
        let last_offer = turn
            .write(&case.ticket())
            .answer
            .as_ref()
            .filter(|answer| matches!(answer.outcome, Outcome::Refused(..)));
        let not_before =
            last_offer.map(|answer| answer.at + OFFER_INTERVAL).max(self.ledger.explains(budget));
        not_before.is_none_or(|time| turn.may_ask_again(time))
    }

    /// Whether another write to one of the pod's budgets is under way. Sent together they would conflict,
    /// and the server sleeps half a second after each conflict.
    fn is_contended(&self, turn: &Turn<'_>, round: &Round<'_, '_>, case: &Case) -> bool {
        let names =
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
            let mut rivals = round.sent.iter().filter(|other| names(other).contains(&budget.meta.uid));
            match self.route {
                // A conditional write needs the version that the last one made.
                Route::Direct => pending.next().is_some() || rivals.any(|other| names(other) != names(case)),
                _ => {
                    pending.any(|uid| turn.write(&Purpose::Remove.of(uid)).in_flight)
                        || rivals.any(|other| spends(other))
                }
            }
        })
    }

    fn send<'a>(&self, turn: &mut Turn<'_>, round: &mut Round<'a, '_>, case: &'a Case, terms: Terms) {
        if terms == Terms::Forced {
            turn.board.warn(&Reason::new(
                "forced",
                "pods are removed with no grace, so nothing confirms that they have stopped",
            ));
        }
        let removal = Removal::new(case.pod.target(), case.grace(), terms);
        round.sent.push(case);
        match (&self.route, &case.ruling().bypass) {
            (Route::Api, None) => turn.send(Action::Evict(removal), |_| case.basis()),
            (Route::Direct, None) => {
                let mut key: Vec<_> = case.budgets.iter().map(|budget| budget.meta.name.as_str()).collect();
                // A dry run reserves nothing, so each pod is tried on its own.
                key.extend((self.dry_run != DryRun::None).then_some(case.pod.meta.uid.as_str()));
                round.batches.entry((&case.pod.meta.namespace, key)).or_default().push((case, removal));
            }
            (route, bypass) => {
                let unasked = bypass.as_ref().filter(|_| *route != Route::Delete);
                unasked.iter().for_each(|reason| turn.board.warn(reason));
                let mark_disrupted = unasked
                    .map(|reason| Disruption::of(&case.pod, "BudgetBypassedByBailiff", &reason.message));
                turn.send(Action::Delete(Removal { mark_disrupted, ..removal }), |_| case.basis());
            }
        }
    }

    fn reservation(&self, case: &Case, mut removal: Removal) -> Reservation {
        let charges = case.budgets.iter().map(|budget| budgets::charge(&case.pod, budget, &self.route));
        let budgets: Vec<_> = case.budgets.iter().cloned().zip(charges).collect();
        // Where a budget goes unspent because of the state that the pod is in, it must still be in it.
        let is_free = budgets.is_empty() || budgets.iter().any(|(_, charge)| *charge == Charge::Exempt);
        removal.is_pinned |= is_free && !case.pod.is_finished() && !case.pod.is_terminating();
        removal.mark_disrupted = Some(Disruption::of(&case.pod, "EvictionByBailiff", "Bailiff: evicting"));
        Reservation { pod: case.pod.clone(), removal, budgets }
    }
}
