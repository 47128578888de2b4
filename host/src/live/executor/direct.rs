//! The direct route: reserve in each budget, mark the pod, delete it.
//!
//! A unit is never given back. After a failure its entry lapses by itself within two minutes, or is
//! renewed by the next attempt.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Cancellation, Executor, STRATEGIC_MERGE, Written, now, outcome, pinned};
use crate::Reason;
use crate::engine::write::{Outcome, Reservation, Ticket};
use crate::guard::budgets::{self, Charge};
use crate::view::{Budget, Item, Kind, Target};

/// The controller gives a unit to someone else two minutes after the time that we wrote. These two
/// together leave half a minute of that for the delete.
const MAX_RESERVATION_AGE: Duration = Duration::from_secs(60);
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);

const DELETES_AT_ONCE: usize = 16;

/// When a reservation was made, by both clocks: the monotonic one stands still while a laptop sleeps.
#[derive(Clone, Copy)]
pub struct Made(Instant, Timestamp);

impl Made {
    fn is_fresh(self) -> bool {
        self.0.elapsed() <= MAX_RESERVATION_AGE && Timestamp::now() <= self.1 + MAX_RESERVATION_AGE
    }
}

impl Executor {
    /// Marks and deletes each pod that was reserved for.
    pub(super) async fn finish_all(
        &self,
        pods: &[Reservation],
        reserved: &Result<Made, Outcome>,
        cancellation: &Cancellation,
        tickets: Vec<Ticket>,
        report: &(impl Fn(Ticket, Outcome) + Sync),
    ) {
        let finish = async |(pod, ticket)| {
            let written = match reserved {
                Ok(made) => self.finish(pod, *made, cancellation).await,
                Err(outcome) => Err(outcome.clone()),
            };
            report(ticket, outcome(written));
        };
        let finishing: Vec<_> = pods.iter().zip(tickets).map(finish).collect();
        futures::stream::iter(finishing).buffer_unordered(DELETES_AT_ONCE).count().await;
    }

    /// The pods share a namespace and their budgets.
    pub(super) async fn reserve(&self, pods: &[Reservation]) -> Result<Made, Outcome> {
        let made = Made(Instant::now(), Timestamp::now());
        let serving: Vec<_> = pods.iter().filter(|each| !budgets::is_exempt(&each.pod)).collect();
        let Some(first) = serving.first() else { return Ok(made) };
        self.confirm_budgets(&first.pod.meta.namespace, &serving).await?;

        // By name, so that two processes meet at the first budget that they share and not in the middle.
        let mut charges: BTreeMap<&str, (&Budget, Vec<_>)> = BTreeMap::new();
        for each in &serving {
            for (budget, charge) in each.budgets.iter().filter(|(_, charge)| *charge != Charge::Exempt) {
                charges
                    .entry(&budget.meta.name)
                    .or_insert((budget, Vec::new()))
                    .1
                    .push((each.pod.meta.name.as_str(), *charge));
            }
        }
        let patches = charges.values().map(|(budget, pods)| Ok((budget.target(), spending(budget, pods)?)));
        for (budget, patch) in patches.collect::<Result<Vec<_>, Outcome>>()? {
            self.patch(&budget, "/status", STRATEGIC_MERGE, &patch).await?;
        }
        Ok(made)
    }

    /// A conditional write protects the budgets that were seen, not one that the view has missed.
    async fn confirm_budgets(&self, namespace: &str, pods: &[&Reservation]) -> Result<(), Outcome> {
        let asked = Timestamp::now();
        let mut reply = self.api.get(&self.resource(&Kind::BUDGET).await?.collection(namespace)).await?;
        check_clock(asked, reply.date)?;
        let listed =
            reply.body.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
        let stored = listed
            .into_iter()
            .map(|json| Item::from_json(&Kind::BUDGET, &json))
            .collect::<Result<Vec<_>, _>>();
        let stored =
            stored.map_err(|error| Outcome::Failed(Reason::new("budgets-unreadable", error.to_string())))?;
        for each in pods {
            let mut matching: Vec<_> = stored
                .iter()
                .filter_map(Item::budget)
                .filter(|budget| budget.covers(&each.pod.meta))
                .collect();
            matching.sort_by_key(|budget| &budget.meta.name);
            if !matching
                .iter()
                .map(|budget| budget.target())
                .eq(each.budgets.iter().map(|(budget, _)| budget.target()))
            {
                return Err(Outcome::Stale(format!("the budgets of pod {} have changed", each.pod.meta)));
            }
        }
        Ok(())
    }

    async fn finish(&self, each: &Reservation, made: Made, cancellation: &Cancellation) -> Written {
        let lapsed =
            || Outcome::Stale(format!("its reservation is over {} s old", MAX_RESERVATION_AGE.as_secs()));
        let _place = self.places.acquire().await;
        self.confirm(&each.removal, cancellation).await?;
        let marked = self.mark(&each.removal).await?;
        let latest = marked.clone().and_then(|json| Item::from_json(&Kind::POD, &json).ok());
        if latest.is_some_and(|pod| pod.meta().labels != each.pod.meta.labels) {
            return Err(Outcome::Stale("its labels have changed, and so perhaps its budgets".to_owned()));
        }
        if !made.is_fresh() {
            return Err(lapsed());
        }
        self.delete_marked(&each.removal, marked.as_ref()).await
    }

    /// Any write to a budget's status makes the controller count it, and this one changes no number.
    pub(super) async fn recount(&self, budget: &Target) -> Written {
        let condition = json!({"type": "DisruptionAllowed", "message": format!("Bailiff asked for a new count at {}", Timestamp::now())});
        let patch = json!({"metadata": pinned(budget), "status": {"conditions": [condition]}});
        self.patch(budget, "/status", STRATEGIC_MERGE, &patch).await.map(|_| 0)
    }
}

/// The decrement and the entries go in one write: the controller undoes a bare decrement within a second.
fn spending(budget: &Budget, pods: &[(&str, Charge)]) -> Result<Value, Outcome> {
    let units = pods.iter().filter(|(_, charge)| *charge == Charge::Unit).count() as u32;
    let left = budgets::room(budget)
        .checked_sub(units)
        .ok_or_else(|| Outcome::Stale(format!("budget {} has no room", budget.meta)))?;
    let entries: BTreeMap<_, _> = pods.iter().map(|(name, _)| (name, now())).collect();
    let mut status = json!({"disruptionsAllowed": left, "disruptedPods": entries});
    if left == 0 && units > 0 {
        status["conditions"] = json!([{
            "type": "DisruptionAllowed",
            "status": "False",
            "reason": "InsufficientPods",
            "message": "",
            "observedGeneration": budget.observed_generation,
            "lastTransitionTime": now(),
        }]);
    }
    Ok(json!({"metadata": pinned(&budget.target()), "status": status}))
}

/// The server stamped `date` at some moment between `asked` and now.
fn check_clock(asked: Timestamp, date: Option<Timestamp>) -> Result<(), Outcome> {
    let message = match date.map(|date| asked.duration_since(date).max(date.duration_since(Timestamp::now())))
    {
        Some(skew) if skew <= MAX_CLOCK_SKEW => return Ok(()),
        Some(skew) => format!(
            "this machine's clock and the server's differ by {} s, so a reservation could lapse early",
            skew.as_secs()
        ),
        None => "the server did not give its time, so a reservation could lapse early".to_owned(),
    };
    Err(Outcome::Failed(Reason::new("clock-skew", message).remedy("set the clock, or use --via api")))
}
