//! The API server: what becomes of the engine's writes.

use std::sync::Arc;

use super::{Doubt, Model};
use crate::engine::write::{Cordoning, Outcome, Refusal, Removal, Scaling, ScalingPurpose, Ticket, Write};
use crate::guard::budgets::{self, Charge};
use crate::plan::Action;
use crate::view::marks::{self, Cordoned, EXCLUDE_FROM_LOAD_BALANCERS, Mark, Scaled};
use crate::view::{Budget, Item, Kind, Pod, Target};
use crate::wit::{Meta, Route};
use crate::{Reason, Subject};

/// A write that went through, or whatever else became of it.
type Written = Result<(), Outcome>;

/// Sets or takes out one label or annotation.
fn set(pairs: &mut Vec<(String, String)>, key: &str, value: Option<String>) {
    pairs.retain(|(other, _)| other != key);
    pairs.extend(value.map(|value| (key.to_owned(), value)));
    pairs.sort();
}

impl Model<'_> {
    pub fn execute(&mut self, write: Write) -> Vec<(Ticket, Outcome)> {
        use Write::{Cordon, Delete, Evict, EvictDirectly, Scale};
        let written = match &write {
            Evict(removal) => vec![self.evict(removal, &Route::Api)],
            EvictDirectly(pods) => {
                pods.iter().map(|each| self.evict(&each.removal, &Route::Direct)).collect()
            }
            Delete(removal) => vec![self.delete(removal)],
            Cordon(cordoning) => vec![self.cordon(cordoning)],
            Scale(scaling) => vec![self.scale(scaling)],
            _ => vec![Ok(())],
        };
        let outcomes =
            written.into_iter().map(|written| written.err().unwrap_or(Outcome::Accepted { grace: 0 }));
        write.tickets().into_iter().zip(outcomes).collect()
    }

    fn stored(&self, target: &Target) -> Result<Item, Outcome> {
        let found = self.store.get(&target.kind, &target.namespace, &target.name);
        let found = found.filter(|item| item.meta().uid == target.uid).cloned();
        found.ok_or_else(|| Outcome::Stale(format!("{} is gone", target.name)))
    }

    fn stored_pod(&self, target: &Target) -> Result<Arc<Pod>, Outcome> {
        self.stored(target)?.pod().cloned().ok_or_else(|| Outcome::Stale("it is no pod".to_owned()))
    }

    fn cordon(&mut self, cordoning: &Cordoning) -> Written {
        let mut item = self.stored(&cordoning.target)?;
        let Meta { labels, annotations, .. } = item.meta_mut();
        set(annotations, Cordoned::KEY, cordoning.mark.as_ref().map(Mark::encode));
        if let Some(exclude) = cordoning.exclude_from_load_balancers {
            set(labels, EXCLUDE_FROM_LOAD_BALANCERS, exclude.then(|| marks::MANAGER.to_owned()));
        }
        if let Item::Node(node) = &mut item
            && node.unschedulable != cordoning.unschedulable
        {
            let changed = Arc::make_mut(node);
            changed.record.unschedulable = cordoning.unschedulable;
            changed.cordon_managers = vec![marks::MANAGER.to_owned()];
            self.scheduler.update_node(node);
            self.journal(Action::Cordon, Subject::of(node.target()), String::new());
        }
        self.put(item);
        Ok(())
    }

    fn scale(&mut self, scaling: &Scaling) -> Written {
        let mut item = self.stored(&scaling.target)?;
        let mark = if let ScalingPurpose::Surge(mark) = &scaling.purpose { Some(mark) } else { None };
        let Meta { labels, annotations, .. } = item.meta_mut();
        set(annotations, Scaled::KEY, mark.map(Mark::encode));
        set(labels, Scaled::KEY, mark.map(|_| "true".to_owned()));
        let detail = format!("from {} to {} replicas", scaling.from, scaling.to);
        self.journal(Action::Scale, Subject::of_item(&item), detail);
        self.resize(item, i64::from(scaling.to) - i64::from(scaling.from));
        Ok(())
    }

    fn delete(&mut self, removal: &Removal) -> Written {
        let pod = self.stored_pod(&removal.target)?;
        self.admit(&pod, &Route::Delete)?;
        self.journal_removal(Action::Delete, &pod, removal.grace);
        self.terminate(&pod, removal.grace);
        Ok(())
    }

    fn evict(&mut self, removal: &Removal, route: &Route) -> Written {
        let pod = self.stored_pod(&removal.target)?;
        let refuse =
            |refusal, code, message: &str| Err(Outcome::Refused(refusal, Reason::new(code, message)));
        self.admit(&pod, route)?;
        let mut budgets = Vec::new();
        if !budgets::is_exempt(&pod) {
            self.follow_budgets_of(&pod);
            budgets = self.budgets_of(&pod);
        }
        if budgets.len() > 1 && *route == Route::Api {
            return refuse(Refusal::SeveralBudgets, "several-budgets", "it is under more than one budget");
        }
        budgets.retain(|budget| budgets::charge(&pod, budget, route) == Charge::Unit);
        if let Some(full) = budgets.iter().find(|budget| budgets::room(budget) == 0) {
            return refuse(Refusal::Budget, "budget-exhausted", &format!("budget {} has no room", full.meta));
        }
        self.journal_removal(Action::Evict, &pod, removal.grace);
        for budget in &budgets {
            self.spend(budget, &pod);
        }
        self.terminate(&pod, removal.grace);
        Ok(())
    }

    fn spend(&mut self, budget: &Budget, pod: &Pod) {
        let mut budget = budget.clone();
        budget.record.disruptions_allowed -= 1;
        budget.record.current_healthy -= i32::from(pod.ready_since.is_some());
        budget.record.disrupted_pods.push((pod.meta.name.clone(), self.now.as_millisecond()));
        self.journal_budget(&budget);
        self.put(Item::Budget(Arc::new(budget)));
    }

    fn admit(&mut self, pod: &Pod, route: &Route) -> Written {
        let refusing =
            self.hooks(pod, route).into_iter().find(|hook| !self.likely(Doubt::EvictionWebhook, hook, pod));
        refusing
            .map_or(Ok(()), |hook| Err(Outcome::Refused(Refusal::Admission, Reason::new("webhook", hook))))
    }

    /// A sentence for each webhook or admission policy that may have a say in the pod's going by this route.
    pub(super) fn hooks(&self, pod: &Pod, route: &Route) -> Vec<String> {
        let is_eviction = *route == Route::Api;
        let what = if is_eviction { "evictions" } else { "deletes" };
        let namespace = self.store.get(&Kind::NAMESPACE, "", &pod.meta.namespace).map(Item::meta);
        let namespace = namespace.filter(|namespace| !self.stand_ins.contains(&namespace.uid));
        let mut sentences = Vec::new();
        for kind in &Kind::ADMISSION {
            let hooks = self
                .store
                .all(kind)
                .flat_map(Item::hooks)
                .filter(|hook| if is_eviction { hook.takes_evictions } else { hook.takes_deletes });
            let hooks =
                hooks.filter(|hook| namespace.is_none_or(|namespace| hook.namespaces.matches(namespace)));
            sentences.extend(hooks.map(|hook| format!("{} ({}) has a say in {what}", hook.name, kind.name)));
            let unread = self.snapshot.why_unreadable(kind);
            sentences.extend(unread.map(|why| format!("a {} may have a say in {what}: {why}", kind.name)));
        }
        sentences
    }
}
