//! A pod's events make the disruption controller count only one of its budgets. Where budgets overlap, the
//! others go stale, and could show room that is not there or hide room that is.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::Tick;
use crate::engine::progress::{Mode, Progress};
use crate::engine::ruled::RuledPod;
use crate::engine::write::{Outcome, Purpose, Write};
use crate::guard::budgets;
use crate::view::{Budget, Kind, Pod, Query};
use crate::wit::Route;
use crate::{DryRun, Reason};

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

/// The budgets that the pod's eviction spends, if there are several.
fn overlapping<'a>(mode: &Mode, ruled: &'a RuledPod) -> &'a [Arc<Budget>] {
    let overlap = mode.route == Route::Direct && ruled.budgets.len() > 1 && ruled.ruling().bypass.is_none();
    if overlap { &ruled.budgets } else { &[] }
}

impl Recounts {
    /// Has each budget counted again if that would take the pod off its list.
    pub fn strike_off(&mut self, tick: &mut Tick<'_>, mode: &Mode, ruled: &RuledPod) {
        for budget in
            overlapping(mode, ruled).iter().filter(|it| !mode.one_attempt && lingers(it, &ruled.pod))
        {
            self.ask(tick, budget);
        }
    }

    /// The error is where the pod stands while the counts of its budgets cannot be trusted.
    pub fn verify(&mut self, tick: &mut Tick<'_>, mode: &Mode, ruled: &RuledPod) -> Result<(), Progress> {
        let attempts = tick.attempts(&ruled.ticket());
        if budgets::is_exempt(&ruled.pod) || attempts.in_flight || attempts.is_accepted() {
            return Ok(());
        }
        // All are compared, so that their recounts overlap.
        let compared = overlapping(mode, ruled).iter().map(|budget| self.compare(tick, mode, budget));
        compared.collect::<Vec<_>>().into_iter().collect()
    }

    /// Has the budget counted again if its count differs from its pods. It must not be spent if it shows more.
    fn compare(&mut self, tick: &mut Tick<'_>, mode: &Mode, budget: &Budget) -> Result<(), Progress> {
        let (name, selector) = (&budget.meta, budget.selector.as_ref().map(ToString::to_string));
        let query = Query::all(Kind::POD).in_namespace(&name.namespace).labelled(selector);
        let pods = tick.view.read(&query).ok_or(Progress::Queued)?.map_err(|why| {
            let message =
                format!("the count of budget {name} cannot be checked against its pods: {}", why.message);
            Progress::Waiting(Reason::new("budget-unverified", message))
        })?;
        let healthy = pods.pods().filter(|pod| pod.is_healthy() && budget.spent_on(&pod.meta.name).is_none());
        let (healthy, counted) = (healthy.count() as i32, budget.current_healthy);

        if healthy == counted && !pods.pods().any(|pod| lingers(budget, pod)) {
            self.0.remove(&name.uid);
        } else if budget.is_counted() && mode.dry_run == DryRun::None {
            self.ask(tick, budget);
        }
        if healthy >= counted {
            return Ok(());
        }
        let message = format!("budget {name} counts {counted} healthy pods, but there are {healthy}");
        let remedy = "if this lasts, check kube-controller-manager";
        Err(Progress::Waiting(Reason::new("budget-miscounted", message).remedy(remedy)))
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
            tick.send(Write::Recount(budget.target()), "");
        }
    }
}
