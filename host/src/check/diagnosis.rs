//! Reads the causes out of the plan of one node.

use std::sync::Arc;

use super::causes::{Cause, Causes, Key, note};
use super::codes::{
    DOWNTIME, NEVER_OPENS, OVERLAP, POLICY_HOLD, STAYS_PENDING, STICKS, UNCOUNTABLE, UNREADY_PODS,
};
use super::objects::{named, pods_of, workload_of};
use crate::plan::{Blocker, Loss, Plan};
use crate::view::{Budget, Group, Item, Pod, Store};
use crate::{NodeState, Reason, Subject};

/// Its reasons are Kubernetes' and kubectl's rules, and no choice of anyone's.
const STANDARD: &str = "standard";

/// The reasons of a pod that waits for no more than some other pod to be Ready.
const AWAITS_REPLACEMENT: [&str; 2] = ["budget-exhausted", "awaiting-replica"];

/// A pod whose replacement has no node.
struct Stranded<'a> {
    pod: &'a Arc<Pod>,
    workload: Subject,
    reason: &'a Reason,
}

struct Diagnosis<'a> {
    store: &'a Store,
    node: &'a str,
    stranded: Vec<Stranded<'a>>,
    causes: Causes,
}

/// A plan in which the node is not drained always gives a blocker.
pub fn diagnose(store: &Store, node: &str, plan: &Plan) -> Causes {
    let losses = |code: &'static str| plan.losses.iter().filter(move |loss| loss.reason.code == code);
    let stranded = losses("stays-pending").filter_map(|Loss { object, reason, .. }| {
        let pod = store.find(object)?.pod()?;
        Some(Stranded { pod, workload: workload_of(store, pod), reason })
    });
    let mut diagnosis = Diagnosis { store, node, stranded: stranded.collect(), causes: Causes::new() };
    for each in &diagnosis.stranded {
        let (key, cause) = each.cause();
        note(&mut diagnosis.causes, key, cause);
    }
    for blocker in &plan.blockers {
        for object in &blocker.objects {
            let (key, cause) = match store.find(object).and_then(Item::pod) {
                Some(pod) => diagnosis.of_pod(pod, blocker),
                None => diagnosis.of_node(&blocker.reason),
            };
            note(&mut diagnosis.causes, key, cause);
        }
    }
    if let Some(stuck) = plan.nodes.iter().find(|each| each.state != NodeState::Drained)
        && diagnosis.causes.is_empty()
    {
        let unexplained = Reason::new("stuck", "it would wait for ever");
        let reason = plan.blockers.first().map(|blocker| &blocker.reason).or(stuck.reason.as_ref());
        let (key, cause) = diagnosis.of_node(reason.unwrap_or(&unexplained));
        note(&mut diagnosis.causes, key, cause);
    }
    for Loss { object, reason, .. } in losses("loses-every-replica") {
        let pod = store.find(object).and_then(|workload| pods_of(store, workload).first().copied());
        let cause = Cause::new(reason.message.clone(), reason.remedy.clone()).of(object.clone(), pod);
        note(&mut diagnosis.causes, Key { code: DOWNTIME, culprit: named(object) }, cause);
    }
    diagnosis.causes
}

impl Stranded<'_> {
    fn cause(&self) -> (Key, Cause) {
        let name = named(&self.workload);
        let message = format!("{name} cannot be moved: {}", self.reason.message);
        let cause = Cause::new(message, self.reason.remedy.clone()).of(self.workload.clone(), Some(self.pod));
        (Key { code: STAYS_PENDING, culprit: name }, cause)
    }
}

impl Diagnosis<'_> {
    fn of_node(&self, reason: &Reason) -> (Key, Cause) {
        let cause =
            Cause::new(format!("the drain does not finish: {}", reason.message), reason.remedy.clone());
        match reason.policy.as_deref().filter(|policy| *policy != STANDARD) {
            Some(policy) => (Key { code: POLICY_HOLD, culprit: format!("{policy} {}", reason.code) }, cause),
            None => (Key { code: STICKS, culprit: reason.code.clone() }, cause),
        }
    }

    fn of_pod(&self, pod: &Arc<Pod>, blocker: &Blocker) -> (Key, Cause) {
        let (reason, workload) = (&blocker.reason, workload_of(self.store, pod));
        let name = named(&workload);
        let mut budgets: Vec<_> = self.store.budgets_of(&pod.meta).into_iter().cloned().collect();
        if reason.code == "several-budgets" && budgets.len() > 1 {
            let culprit = names(&budgets);
            let message = format!(
                "budgets {culprit} select the same pods of {name}, and the Eviction API refuses such a pod"
            );
            let cause = Cause::new(message, reason.remedy.clone()).of(workload, Some(pod)).under(budgets);
            return (Key { code: OVERLAP, culprit }, cause);
        }

        // On the direct route a pod may be under several budgets, of which the reason names the one that holds it.
        let is_budgets_doing = reason.code.starts_with("budget-") && !budgets.is_empty();
        if budgets.iter().any(|budget| mentions(reason, budget)) {
            budgets.retain(|budget| mentions(reason, budget));
        }
        let is_shut_for_good =
            is_budgets_doing && budgets.iter().any(|budget| self.never_opens(budget, &workload));
        let is_awaited = |each: &&Stranded<'_>| {
            each.workload == workload || budgets.iter().any(|it| it.covers(&each.pod.meta))
        };
        // A plan has no losses for what lies behind a refusal, so there the blocker's own causes must do.
        let hidden = blocker.causes.iter().find(|it| blocker.is_behind_refusal && it.code == "stays-pending");
        let hidden = hidden.map(|reason| Stranded { pod, workload: workload.clone(), reason });
        if AWAITS_REPLACEMENT.contains(&reason.code.as_str())
            && !is_shut_for_good
            && let Some(root) = self.stranded.iter().find(is_awaited).or(hidden.as_ref())
        {
            let (key, cause) = root.cause();
            return (key, cause.under(budgets));
        }

        if is_budgets_doing {
            let culprit = names(&budgets);
            let (code, message) = match (reason.code.as_str(), blocker.causes.first()) {
                ("budget-sync-failed", _) => (UNCOUNTABLE, reason.message.clone()),
                ("budget-never-opens", _) => {
                    let plainer = budgets.iter().find_map(|budget| self.why_it_expects_no_pods(budget));
                    (NEVER_OPENS, plainer.unwrap_or_else(|| reason.message.clone()))
                }
                _ if is_shut_for_good => {
                    (NEVER_OPENS, format!("budget {culprit} would let no pod go even if all were Ready"))
                }
                ("budget-exhausted" | "budget-holds-unready-pod", Some(unready)) => {
                    (UNREADY_PODS, format!("{}; {}", reason.message, unready.message))
                }
                ("budget-exhausted", None) => {
                    (NEVER_OPENS, format!("{}, and no more are coming", reason.message))
                }
                _ => (STICKS, reason.message.clone()),
            };
            let advice = reason.remedy.clone().or_else(|| blocker.causes.first()?.remedy.clone());
            return (
                Key { code, culprit },
                Cause::new(message, advice).of(workload, Some(pod)).under(budgets),
            );
        }

        let (code, culprit, message) = match reason.policy.as_deref().filter(|policy| *policy != STANDARD) {
            Some(policy) => {
                let message =
                    format!("policy {policy} does not let the pods of {name} go: {}", reason.message);
                (POLICY_HOLD, format!("{name} {policy} {}", reason.code), message)
            }
            // A node that is down is one cause, whatever runs on it.
            None if reason.code == "unconfirmed" => {
                let key = Key { code: STICKS, culprit: format!("Node {}", self.node) };
                return (key, Cause::new(reason.message.clone(), reason.remedy.clone()));
            }
            None => {
                let message = format!("{name} does not leave: {}", reason.message);
                (STICKS, format!("{name} {}", reason.code), message)
            }
        };
        (Key { code, culprit }, Cause::new(message, reason.remedy.clone()).of(workload, Some(pod)))
    }

    /// Kubernetes keeps such a budget shut, although its numbers say that it needs no pod.
    fn why_it_expects_no_pods(&self, budget: &Budget) -> Option<String> {
        let is_all_bare = || self.store.pods_under(budget).iter().all(|pod| pod.meta.controller.is_none());
        let why = match (&budget.max_unavailable, &budget.min_available) {
            (None, None) => "it has neither minAvailable nor maxUnavailable",
            (None, Some(least)) if !least.ends_with('%') => return None,
            _ if is_all_bare() => "its limit needs the size of a workload, and its pods have no controller",
            _ => return None,
        };
        Some(format!("budget {} lets no pod go, as {why}", budget.meta))
    }

    /// Whether its spec asks for every pod that there is to be, so that no pod's health matters.
    fn never_opens(&self, budget: &Budget, workload: &Subject) -> bool {
        match (budget.max_unavailable.as_deref(), budget.min_available.as_deref()) {
            (Some(most), _) => matches!(most, "0" | "0%"),
            (None, Some("100%") | None) => true,
            (None, Some(least)) => least.parse::<usize>().is_ok_and(|least| {
                let replicas = self.store.find(workload).and_then(Item::replicas).unwrap_or(0);
                let group = budget.selector.as_ref().map(|it| Group::selected(&budget.meta.namespace, it));
                let pods = group.map_or(0, |group| self.store.census(group).active);
                least >= pods.max(replicas as usize)
            }),
        }
    }
}

fn mentions(reason: &Reason, budget: &Budget) -> bool {
    let name = budget.meta.to_string();
    reason.message.split([' ', ',', ':', ';']).any(|word| word == name)
}

/// `shop/all and shop/web`.
fn names(budgets: &[Arc<Budget>]) -> String {
    budgets.iter().map(|budget| budget.meta.to_string()).collect::<Vec<_>>().join(" and ")
}
