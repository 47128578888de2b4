//! Puts pods to the eviction and deletion policies, and their rulings to the guard.

use std::sync::Arc;
use std::task::Poll;

use crate::engine::Turn;
use crate::engine::action::{Outcome, Purpose, Refusal, Ticket};
use crate::engine::memo::{Memo, wake_time};
use crate::guard::Permit;
use crate::policy::{DeletionRuling, Dossier, EvictionRuling, Inquiry, PolicyError};
use crate::view::{Budget, Item, Kind, Pod, Query};
use crate::wit::eviction::Decision;
use crate::wit::{self, Route};
use crate::{Grant, Reason, guard};

/// The rulings for one batch.
pub type Docket = Memo<(), Vec<Arc<(EvictionRuling, DeletionRuling)>>>;

/// One pod, judged and guarded.
pub struct Case {
    pub pod: Arc<Pod>,
    /// Where the pod is followed.
    pub home: Query,
    pub budgets: Vec<Arc<Budget>>,
    pub owners: Vec<Item>,
    pub stance: Stance,
    rulings: Arc<(EvictionRuling, DeletionRuling)>,
}

pub enum Stance {
    /// It goes once its claims fit.
    Allowed(Permit),
    Held(Reason),
    Denied(Reason),
    /// It is on its way, and no request would change how.
    Going,
}

impl Case {
    pub fn ruling(&self) -> &EvictionRuling {
        &self.rulings.0
    }

    pub fn grace(&self) -> Option<u32> {
        self.rulings.1.grace.value
    }

    pub fn ticket(&self) -> Ticket {
        Purpose::Remove.of(&self.pod.meta.uid)
    }

    /// What a write for it is decided on: the versions, and whether it keeps to the budgets.
    pub fn basis(&self) -> String {
        self.budgets
            .iter()
            .fold(format!("{} {}", self.ruling().bypass.is_some(), self.pod.version), |basis, budget| {
                basis + " " + &budget.version
            })
    }
}

pub fn budgets_in(namespace: &str) -> Query {
    Query::all(Kind::BUDGET).in_namespace(namespace)
}

/// What policies are told of earlier attempts on the pod.
pub fn history(turn: &Turn<'_>, pod: &Pod) -> wit::History {
    let answer = turn.write(&Purpose::Remove.of(&pod.meta.uid)).answer.as_ref();
    let refusal = answer.and_then(|answer| match &answer.outcome {
        Outcome::Refused(refusal, reason) => Some(wit::Refusal {
            code: if *refusal == Refusal::Budget { "budget".to_owned() } else { reason.code.clone() },
            message: reason.message.clone(),
            at: answer.at.as_millisecond(),
        }),
        _ => None,
    });
    wit::History { refusal, ..wit::History::default() }
}

/// None while something that the guard needs is being read.
pub fn open(
    turn: &mut Turn<'_>,
    inquiry: &Inquiry,
    docket: &mut Docket,
    dossier: &Dossier,
    home: impl Fn(&Pod) -> Query,
) -> Result<Option<Vec<Case>>, PolicyError> {
    if dossier.pods.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let now = turn.now;
    let rulings = docket.get(turn, &dossier.batch, (), |batch, ()| {
        let evictions = inquiry.policies.judge(batch)?;
        let until = wake_time(now, evictions.iter().map(|eviction| eviction.ruling.until));
        Ok((
            evictions.into_iter().zip(inquiry.policies.prescribe(batch, &[])?).map(Arc::new).collect(),
            until,
        ))
    })?;
    let mut cases = Vec::with_capacity(rulings.len());
    for (place, (pod, rulings)) in dossier.pods.iter().zip(rulings.iter()).enumerate() {
        let budgets = dossier.budgets_of(place);
        let Poll::Ready(stance) = stance(turn, &dossier.batch, place, budgets.as_deref(), rulings)? else {
            return Ok(None);
        };
        let budgets = budgets.unwrap_or_default();
        cases.push(Case {
            pod: pod.clone(),
            home: home(pod),
            budgets,
            owners: dossier.owners_of(place),
            stance,
            rulings: rulings.clone(),
        });
    }
    Ok(Some(cases))
}

fn stance(
    turn: &Turn<'_>,
    batch: &wit::Batch,
    place: usize,
    budgets: Option<&[Arc<Budget>]>,
    (eviction, deletion): &(EvictionRuling, DeletionRuling),
) -> Result<Poll<Stance>, PolicyError> {
    let (request, pod) = (&batch.request, &batch.pods[place].pod);
    let reason = || eviction.ruling.reason.clone();
    let ready = |stance| Ok(Poll::Ready(stance));
    match (*eviction.ruling.decision, &deletion.refusal) {
        (_, Some(_)) if pod.is_going_within(request.options.grace_seconds) => return ready(Stance::Going),
        (_, Some(refusal)) => return ready(Stance::Denied(refusal.clone())),
        (Decision::Hold | Decision::Deny, _) if pod.is_terminating() => return ready(Stance::Going),
        (Decision::Deny, _) => return ready(Stance::Denied(reason())),
        (Decision::Hold, _) => return ready(Stance::Held(reason())),
        (Decision::Allow, None) if pod.is_going_within(*deletion.grace) => return ready(Stance::Going),
        (Decision::Allow, None) => {}
    }

    let permit = guard::check_eviction(batch, place, budgets, eviction, deletion)?;
    if request.route == Route::Direct && !request.allows(&Grant::BypassAdmission) {
        match guard::admission::objection(&turn.view, &pod.meta.namespace) {
            Poll::Pending => return Ok(Poll::Pending),
            Poll::Ready(Some(objection)) => return ready(Stance::Denied(objection)),
            Poll::Ready(None) => {}
        }
    }
    ready(Stance::Allowed(permit))
}
