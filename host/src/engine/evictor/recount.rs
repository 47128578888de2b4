//! A pod's events make the disruption controller count only one of its budgets. Where budgets overlap, the
//! others go stale, and could show room that is not there or hide room that is.

use std::collections::HashMap;
use std::task::Poll;
use std::time::Duration;

use crate::Reason;
use crate::engine::Tick;
use crate::engine::write::{Outcome, Purpose, Write};
use crate::view::{Budget, Kind, Pod, Query};

/// The time between two requests to count one budget again. It doubles while they have no effect.
const FIRST_INTERVAL: Duration = Duration::from_millis(100);

/// For each budget that is miscounted, by UID: how often a new count has been asked for.
#[derive(Default)]
pub struct Recounts(HashMap<String, u32>);

/// Whether the budget still lists a pod that has begun to go. Entries go by name, so one that outlived the pod
/// of a StatefulSet would count against its replacement for two minutes.
fn lingers(budget: &Budget, pod: &Pod) -> bool {
    pod.is_terminating() && budget.spent_on(&pod.meta.name).is_some()
}

impl Recounts {
    /// Has the budget counted again if that would take the pod off its list.
    pub fn strike_off(&mut self, tick: &mut Tick<'_>, budget: &Budget, pod: &Pod) {
        if lingers(budget, pod) {
            self.ask(tick, budget);
        }
    }

    /// Compares the budget's count with its pods, and has it counted again if they differ. Returns why it must
    /// not be spent, if it shows more healthy pods than there are.
    pub fn verify(&mut self, tick: &mut Tick<'_>, budget: &Budget, may_write: bool) -> Poll<Option<Reason>> {
        let selector = budget.selector.as_ref().map(ToString::to_string);
        let pods = match tick
            .view
            .read(&Query::all(Kind::POD).in_namespace(&budget.meta.namespace).labelled(selector))
        {
            None => return Poll::Pending,
            Some(Ok(pods)) => pods,
            Some(Err(why)) => {
                let message = format!(
                    "the count of budget {} cannot be checked against its pods: {}",
                    budget.meta, why.message
                );
                return Poll::Ready(Some(Reason::new("budget-unverified", message)));
            }
        };
        let healthy = pods.pods().filter(|pod| pod.is_healthy() && budget.spent_on(&pod.meta.name).is_none());
        let (healthy, counted) = (healthy.count() as i32, budget.current_healthy);

        if healthy == counted && !pods.pods().any(|pod| lingers(budget, pod)) {
            self.0.remove(&budget.meta.uid);
        } else if budget.is_counted() && may_write {
            self.ask(tick, budget);
        }
        Poll::Ready((healthy < counted).then(|| {
            let message =
                format!("budget {} counts {counted} healthy pods, but there are {healthy}", budget.meta);
            Reason::new("budget-miscounted", message).remedy("if this lasts, check kube-controller-manager")
        }))
    }

    fn ask(&mut self, tick: &mut Tick<'_>, budget: &Budget) {
        let asked = self.0.entry(budget.meta.uid.clone()).or_default();
        let attempts = tick.attempts(&Purpose::Recount.of(&budget.meta.uid));
        let due = match (attempts.outcome(), &attempts.answer) {
            _ if attempts.in_flight => return,
            (Some(Outcome::Failed(_)), _) => return,
            (Some(Outcome::Throttled(_)), _) => attempts.retry_at(),
            (_, answer) => answer.as_ref().map(|answer| answer.at + FIRST_INTERVAL * (1 << (*asked).min(6))),
        };
        if due.is_none_or(|due| tick.reached(due)) {
            *asked += 1;
            tick.post(Write::Recount(budget.target()));
        }
    }
}
