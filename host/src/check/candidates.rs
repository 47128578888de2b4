//! The changes that might mend a cause. Nothing here says that one does: see `remedies`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::causes::{Cause, Workload};
use super::codes::{DOWNTIME, NEVER_OPENS, OVERLAP, STAYS_PENDING, UNCOUNTABLE, UNREADY_PODS};
use super::objects::{named, owner_of};
use super::{Code, Edit, Fix};
use crate::Subject;
use crate::plan::model::Alteration;
use crate::view::{Budget, Detail, Item, Kind, Selector, Store};

/// Beyond this, more replicas are no small change.
const MAX_MORE_REPLICAS: u32 = 4;

const MIN_AVAILABLE: &str = "spec.minAvailable";
const MAX_UNAVAILABLE: &str = "spec.maxUnavailable";

pub struct Candidate {
    pub fix: Fix,
    pub trial: Trial,
}

/// How the model plays a candidate.
pub enum Trial {
    Altered(Alteration),
    HandedOver,
}

/// Changes of one sort, from the smallest up. The first that works is offered.
pub type Ladder = Vec<Candidate>;

/// `models` are the nodes that a new one may be like, unless the cluster is made up.
pub fn ladders(store: &Store, code: Code, cause: &Cause, models: &[String], is_made_up: bool) -> Vec<Ladder> {
    let workload = cause.workload();
    let each_budget = |changes: &dyn Fn(&Arc<Budget>) -> Ladder| -> Ladder {
        let changes = cause.budgets.iter().flat_map(changes);
        changes.map(|change| change.naming_its_budget_if(cause.budgets.len() > 1)).collect()
    };
    let replicas =
        |most| workload.and_then(|it| more_replicas(store, it, most, is_made_up)).unwrap_or_default();
    let looser = || each_budget(&|budget| looser_limits(store, budget));
    let handover =
        || Vec::from_iter(workload.filter(|it| it.subject.kind == "Deployment").map(|_| handover()));
    let for_budgets =
        if cause.budgets.iter().all(|it| opens_with_replicas(it)) { MAX_MORE_REPLICAS } else { 0 };
    match code {
        NEVER_OPENS => vec![replicas(for_budgets), looser(), handover()],
        UNCOUNTABLE => vec![looser()],
        UNREADY_PODS => vec![each_budget(&always_allow), replicas(for_budgets), looser()],
        OVERLAP => vec![narrowings(store, &cause.budgets), removals(store, &cause.budgets)],
        STAYS_PENDING if !is_made_up => {
            vec![models.iter().filter_map(|node| another_node(store, node)).collect()]
        }
        DOWNTIME => vec![replicas(1), handover()],
        _ => Vec::new(),
    }
}

impl Candidate {
    fn new(text: String, action: Edit, object: Subject, alteration: Alteration) -> Self {
        let fix = Fix { text, action, object: Some(object), field: None, value: Value::Null };
        Self { fix, trial: Trial::Altered(alteration) }
    }

    fn with(mut self, field: &'static str, value: Value) -> Self {
        (self.fix.field, self.fix.value) = (Some(field), value);
        self
    }

    /// Sets one field of a budget's spec, as `respecified` has it.
    fn setting(field: &'static str, value: Value, respecified: Budget) -> Self {
        let text = format!("{}: {}", field.trim_start_matches("spec."), plain(&value));
        let object = Subject::of(respecified.target());
        Self::new(text, Edit::Set, object, Alteration::Respecify(Arc::new(respecified))).with(field, value)
    }

    fn naming_its_budget_if(mut self, is_one_of_several: bool) -> Self {
        if let Some(budget) = self.fix.object.as_ref().filter(|_| is_one_of_several) {
            self.fix.text = format!("{} in budget {budget}", self.fix.text);
        }
        self
    }
}

/// As YAML would have it.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A `maxUnavailable` gives no more room to more pods, until there are very many.
fn opens_with_replicas(budget: &Budget) -> bool {
    budget.min_available.as_deref().is_some_and(|least| least != "100%")
}

fn more_replicas(store: &Store, workload: &Workload, most: u32, is_made_up: bool) -> Option<Ladder> {
    let item = store.find(&workload.subject)?;
    let (kind, replicas) = (item.kind(), item.replicas()?);
    // Only of a made-up cluster is it known that a StatefulSet's next pod would get volumes of its own.
    let has_claims = workload.pod.as_ref().is_some_and(|pod| pod.claims().next().is_some());
    let is_modelled = [Kind::DEPLOYMENT, Kind::REPLICA_SET, Kind::REPLICATION_CONTROLLER].contains(&kind)
        || (kind == Kind::STATEFUL_SET && (is_made_up || !has_claims));
    // An operator would put the size back.
    if !is_modelled || item.meta().controller.is_some() {
        return None;
    }
    let scales_it = |autoscaler: &&Item| {
        matches!(autoscaler.detail(), Some(Detail::Autoscaler { target_kind, target_name, .. })
            if *target_kind == kind.name && *target_name == item.meta().name)
    };
    let autoscaler = store.in_namespace(&Kind::AUTOSCALER, &item.meta().namespace).find(scales_it);
    let candidate = |by: u32| {
        let size = replicas.saturating_add(by);
        let (text, object, field) = match autoscaler {
            Some(autoscaler) => raised_minimum(autoscaler, size),
            None => (format!("{size} replicas"), Subject::of_item(item), "spec.replicas"),
        };
        let alteration = Alteration::Grow { workload: item.target(), by };
        Candidate::new(text, Edit::Set, object, alteration).with(field, size.into())
    };
    Some((1..=most).map(candidate).collect())
}

/// The words, the object and the field. KEDA would undo a change to the autoscaler that it has made.
fn raised_minimum(autoscaler: &Item, size: u32) -> (String, Subject, &'static str) {
    let own = Subject::of_item(autoscaler);
    let Some(owner) = autoscaler.meta().controller.as_ref().filter(|it| it.kind == "ScaledObject") else {
        return (format!("minReplicas: {size} in autoscaler {own}"), own, "spec.minReplicas");
    };
    let scaled = owner_of(own, owner);
    (format!("minReplicaCount: {size} in {}", named(&scaled)), scaled, "spec.minReplicaCount")
}

/// The limits that let one healthy pod go: in the budget's own style if that still protects some pod, then as
/// whole numbers.
fn looser_limits(store: &Store, budget: &Budget) -> Ladder {
    let pods = store.pods_under(budget);
    let Some(kept) = pods.iter().filter(|pod| pod.is_healthy()).count().checked_sub(1) else {
        return Vec::new();
    };
    let active = pods.iter().filter(|pod| pod.is_active()).count();
    let expected = active.max(budget.expected_pods.try_into().unwrap_or(0)).max(kept + 1);
    // Kubernetes rounds a share up.
    let share = |pods: usize| json!(format!("{}%", (100 * pods / expected).max(1)));
    let own_style = match (&budget.max_unavailable, &budget.min_available) {
        _ if kept == 0 => None,
        (Some(most), _) if most.ends_with('%') => Some((MAX_UNAVAILABLE, share(expected - kept))),
        (None, Some(least)) if least.ends_with('%') => Some((MIN_AVAILABLE, share(kept))),
        (None, Some(_)) => Some((MIN_AVAILABLE, json!(kept))),
        _ => None,
    };
    let whole = [(MAX_UNAVAILABLE, json!(expected - kept)), (MIN_AVAILABLE, json!(kept))];
    let others = whole.into_iter().filter(|limit| own_style.as_ref() != Some(limit));
    let candidate = |(field, value): (&'static str, Value)| {
        let mut looser = budget.clone();
        looser.record.min_available = (field == MIN_AVAILABLE).then(|| plain(&value));
        looser.record.max_unavailable = (field == MAX_UNAVAILABLE).then(|| plain(&value));
        (looser.record != budget.record).then(|| Candidate::setting(field, value, looser))
    };
    own_style.clone().into_iter().chain(others).filter_map(candidate).collect()
}

fn always_allow(budget: &Arc<Budget>) -> Ladder {
    const POLICY: &str = "AlwaysAllow";
    let mut lenient = Budget::clone(budget);
    if lenient.record.unhealthy_policy.replace(POLICY.to_owned()).is_some_and(|policy| policy == POLICY) {
        return Vec::new();
    }
    vec![Candidate::setting("spec.unhealthyPodEvictionPolicy", POLICY.into(), lenient)]
}

/// Has a budget leave out a label by which another selects, where no pod loses its protection by that.
fn narrowings(store: &Store, budgets: &[Arc<Budget>]) -> Ladder {
    let mut ladder = Vec::new();
    for wide in budgets {
        let pods = store.pods_under(wide);
        for other in budgets.iter().filter(|other| other.meta.name != wide.meta.name) {
            for (key, value) in other.selector.iter().flat_map(Selector::required_labels) {
                let left_out = || pods.iter().filter(|pod| pod.meta.label(key) == Some(value));
                if left_out().count() < pods.len() && left_out().all(|pod| other.covers(&pod.meta)) {
                    ladder.extend(narrowing(wide, key, value));
                }
            }
        }
    }
    ladder
}

fn narrowing(budget: &Budget, key: &str, value: &str) -> Option<Candidate> {
    let terms = format!("{},{key}!={value}", budget.selector.as_ref()?);
    let narrower = Budget { selector: Some(terms.trim_start_matches(',').parse().ok()?), ..budget.clone() };
    let text = format!("leave {key}={value} out of the selector of budget {}", budget.meta);
    let alteration = Alteration::Respecify(Arc::new(narrower));
    let requirement = json!({"key": key, "operator": "NotIn", "values": [value]});
    let candidate = Candidate::new(text, Edit::Append, Subject::of(budget.target()), alteration);
    Some(candidate.with("spec.selector.matchExpressions", requirement))
}

/// Of the budgets whose pods are all under another.
fn removals(store: &Store, budgets: &[Arc<Budget>]) -> Ladder {
    let is_redundant = |budget: &&Arc<Budget>| {
        let others = || budgets.iter().filter(|other| other.meta.name != budget.meta.name);
        store.pods_under(budget).iter().all(|pod| others().any(|other| other.covers(&pod.meta)))
    };
    let candidate = |budget: &Arc<Budget>| {
        let (text, object) = (format!("delete budget {}", budget.meta), Subject::of(budget.target()));
        Candidate::new(text, Edit::Delete, object, Alteration::RemoveBudget(budget.clone()))
    };
    budgets.iter().filter(is_redundant).map(candidate).collect()
}

fn another_node(store: &Store, like: &str) -> Option<Candidate> {
    let object = Subject::of_item(store.get(&Kind::NODE, "", like)?);
    let text = format!("one more node like {like}");
    Some(Candidate::new(text, Edit::AddNode, object, Alteration::AddNode(like.to_owned())))
}

fn handover() -> Candidate {
    let text = "drain with --handover".to_owned();
    let fix = Fix { text, action: Edit::Flag, object: None, field: None, value: "--handover".into() };
    Candidate { fix, trial: Trial::HandedOver }
}
