//! Puts pods to the eviction and deletion policies, and their rulings to the guard.

use std::sync::Arc;
use std::task::Poll;

use jiff::Timestamp;

use crate::engine::Tick;
use crate::engine::memo::wake_time;
use crate::engine::write::{Outcome, Purpose, Refusal, Ticket};
use crate::guard::Permit;
use crate::policy::{DeletionRuling, EvictionRuling, JobPolicies, PodBatch, PolicyError};
use crate::view::{Budget, Item, Pod, Query};
use crate::wit::eviction::{Decision, Usage};
use crate::{Reason, guard, wit};

/// What the policies have ruled for one pod.
pub type Rulings = Arc<(EvictionRuling, DeletionRuling)>;

/// One pod, with the policies' rulings and what the guard makes of them.
pub struct RuledPod {
    pub pod: Arc<Pod>,
    /// Where the pod is followed.
    pub home: Query,
    pub budgets: Vec<Arc<Budget>>,
    pub owners: Vec<Item>,
    pub permission: Permission,
    pub(super) rulings: Rulings,
}

pub enum Permission {
    /// It goes once its claims fit.
    Allowed(Permit),
    Held(Reason),
    Denied(Reason),
    /// It is on its way, and no request would change how.
    Going,
}

impl RuledPod {
    pub fn ruling(&self) -> &EvictionRuling {
        &self.rulings.0
    }

    pub fn claims(&self) -> impl Iterator<Item = &Usage> {
        self.ruling().claims.iter().map(|claim| &claim.usage)
    }

    /// Its claims other than those on budgets.
    pub fn keys(&self) -> impl Iterator<Item = &Usage> {
        self.claims().filter(|claim| claim.budget().is_none())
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

/// What policies are told of earlier attempts on the pod.
pub fn history(tick: &Tick<'_>, pod: &Pod) -> wit::History {
    let answer = tick.attempts(&Purpose::Remove.of(&pod.meta.uid)).answer.as_ref();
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

/// The rulings for each pod of the batch, and when to ask again.
pub fn ask(
    policies: &JobPolicies,
    batch: &wit::Batch,
    now: Timestamp,
) -> Result<(Vec<Rulings>, Option<Timestamp>), PolicyError> {
    if batch.pods.is_empty() {
        return Ok(Default::default());
    }
    let evictions = policies.set.judge(batch)?;
    let until = wake_time(now, evictions.iter().map(|eviction| eviction.ruling.until));
    let deletions = policies.set.prescribe(batch, &[])?;
    Ok((evictions.into_iter().zip(deletions).map(Arc::new).collect(), until))
}

/// Puts the rulings for the pods at some places of the batch to the guard. None while something that it needs is
/// being read.
pub fn check<'a>(
    tick: &Tick<'_>,
    gathered: &PodBatch,
    rulings: impl Iterator<Item = (usize, &'a Rulings)>,
    home: impl Fn(&Pod) -> Query,
) -> Result<Option<Vec<RuledPod>>, PolicyError> {
    let mut ruled_pods = Vec::new();
    for (place, rulings) in rulings {
        let (pod, (eviction, deletion)) = (&gathered.pods[place], &**rulings);
        let mut permission = Permission::of(gathered, place, eviction, deletion)?;
        if matches!(permission, Permission::Allowed(_)) {
            match guard::admission::objection(&tick.view, &gathered.batch.request, &pod.meta.namespace) {
                Poll::Pending => return Ok(None),
                Poll::Ready(Some(objection)) => permission = Permission::Denied(objection),
                Poll::Ready(None) => {}
            }
        }
        ruled_pods.push(RuledPod {
            pod: pod.clone(),
            home: home(pod),
            budgets: gathered.budgets_of(place).unwrap_or_default(),
            owners: gathered.owners_of(place),
            permission,
            rulings: rulings.clone(),
        });
    }
    Ok(Some(ruled_pods))
}

impl Permission {
    /// What the guard makes of the rulings for the pod at this place of the batch.
    pub fn of(
        gathered: &PodBatch,
        place: usize,
        eviction: &EvictionRuling,
        deletion: &DeletionRuling,
    ) -> Result<Self, PolicyError> {
        let (batch, pod) = (&gathered.batch, &gathered.pods[place]);
        Ok(match (*eviction.ruling.decision, &deletion.refusal) {
            (_, Some(_)) if pod.is_going_within(batch.request.options.grace_seconds) => Self::Going,
            (_, Some(refusal)) => Self::Denied(refusal.clone()),
            (Decision::Hold | Decision::Deny, None) if pod.is_terminating() => Self::Going,
            (Decision::Deny, None) => Self::Denied(eviction.ruling.reason.clone()),
            (Decision::Hold, None) => Self::Held(eviction.ruling.reason.clone()),
            (Decision::Allow, None) if pod.is_going_within(*deletion.grace) => Self::Going,
            (Decision::Allow, None) => {
                let budgets = gathered.budgets_of(place);
                Self::Allowed(guard::check_eviction(batch, place, budgets.as_deref(), eviction, deletion)?)
            }
        })
    }
}
