//! What could still get a drain moving when nothing in the model will.

use std::sync::Arc;
use std::time::Duration;

use super::scheduler::custom_scheduler;
use super::{Doubt, Model};
use crate::view::{Budget, Item, Kind, Pod};
use crate::wit::Route;
use crate::{State, Status, Via};

/// Where a pod lands that needs a node which the model does not have.
const OTHER_NODE: &str = "another node";

const PREEMPTION: &str = "some pods that have no room may preempt others";

const NEW_NODE_TIME: Duration = Duration::from_secs(180);

/// Tools that only install what they are given, and so never lift a budget by themselves.
const INSTALLERS: [&str; 6] = ["helm", "tiller", "kustomize", "argocd", "flux", "terraform"];

/// Something that nobody can count on.
enum Chance {
    Lands(Arc<Pod>),
    Lifted(Arc<Budget>),
    Leaves(Arc<Pod>),
    Finishes(Arc<Pod>),
}

fn operator(budget: &Budget) -> Option<String> {
    let is_installer = |name: &str| INSTALLERS.iter().any(|known| name.to_lowercase().starts_with(known));
    let manager = budget.meta.label("app.kubernetes.io/managed-by").filter(|name| !is_installer(name));
    let owner = budget.meta.controller.as_ref().map(|owner| format!("{} {}", owner.kind, owner.name));
    owner.or(manager.map(str::to_owned))
}

impl Model<'_> {
    /// Takes note of the chances for these pods and the pending ones, and takes none.
    pub fn note_chances(&mut self, stuck: &[&Status]) {
        self.chances(stuck);
    }

    /// Returns whether one of the chances has come off.
    pub fn try_luck(&mut self, stuck: &[&Status]) -> bool {
        let chances = self.chances(stuck);
        let is_lucky = !chances.is_empty();
        for chance in chances {
            match chance {
                Chance::Lands(pod) => {
                    if self.scheduler.pending.extract_if(.., |other| other.meta.uid == pod.meta.uid).count()
                        > 0
                    {
                        self.bind(&pod, OTHER_NODE, NEW_NODE_TIME);
                    }
                }
                Chance::Lifted(budget) => self.changes.push((self.store.remove(&Item::Budget(budget)), None)),
                Chance::Leaves(pod) => match self.store.current(&pod.meta).cloned() {
                    Some(current) if pod.is_terminating() => self.remove(&current),
                    Some(current) => self.terminate(&current, None),
                    None => {}
                },
                Chance::Finishes(pod) => self.end_pod(&pod, true),
            }
        }
        is_lucky
    }

    /// Once it has settled: whether no pod is stranded, with the luck of this rehearsal.
    pub fn places_all(&self) -> bool {
        self.stranded().is_empty()
    }

    /// Takes note that other choices of the scheduler would have found a node for every stranded pod.
    pub fn doubt_stranding(&mut self) {
        let message =
            "room is tight, and the scheduler's choices decide whether every replacement gets a node";
        let stranded: Vec<_> = self.stranded().into_iter().cloned().collect();
        for pod in &stranded {
            self.luckily(Doubt::Placement, message, pod);
        }
    }

    /// A pod with no room may take that of one which a budget of the drain counts on.
    pub(super) fn risk_preemption(&mut self, pod: &Pod) {
        let candidates = self
            .concerned
            .pods(&self.baseline.store)
            .filter(|other| other.common().is_some_and(|it| it.priority < pod.priority));
        let is_exposed = |other: &&Arc<Pod>| {
            other.is_healthy() && self.scheduler.site_of(other).is_some_and(|site| !site.node.unschedulable)
        };
        let victim = candidates.filter_map(|other| self.store.current(&other.pod()?.meta)).filter(is_exposed);
        let Some(victim) = victim.min_by_key(|other| (other.priority, &other.meta.uid)).cloned() else {
            return;
        };
        if self.details(pod).demands.may_preempt && !self.likely(Doubt::Preemption, PREEMPTION, pod) {
            self.terminate(&victim, None);
        }
    }

    /// Those that come off in this rehearsal.
    fn chances(&mut self, stuck: &[&Status]) -> Vec<Chance> {
        self.retry_pending(|_| false);
        let mut chances = Vec::new();
        for pod in self.scheduler.pending.clone() {
            chances.extend(self.lands_after_all(&pod).then_some(Chance::Lands(pod)));
        }
        for status in stuck {
            let Some(pod) = self.pod(&status.object).cloned() else { continue };
            let code = status.reason.as_ref().map_or("", |reason| &reason.code);
            if pod.is_terminating() {
                let message = "some pods are past their grace, and whatever holds them may yet let go";
                let is_held = !pod.meta.finalizers.is_empty() && self.is_on_ready_node(&pod);
                chances.extend(
                    (is_held && self.luckily(Doubt::Finalizer, message, &pod)).then_some(Chance::Leaves(pod)),
                );
            } else if code.starts_with("budget-") && self.keeps_to_budgets() {
                chances.extend(self.ways_past_budgets(&pod));
            } else if status.state == State::Waiting
                && code != "later-wave"
                && self.details(&pod).may_finish
                && !pod.is_finished()
            {
                let finishes =
                    self.luckily(Doubt::Completion, "some pods that are waited for may finish", &pod);
                chances.extend(finishes.then_some(Chance::Finishes(pod)));
            }
        }
        chances
    }

    fn ways_past_budgets(&mut self, pod: &Arc<Pod>) -> Vec<Chance> {
        let mut chances = Vec::new();
        for budget in self.budgets_of(pod).into_iter().filter(|budget| budget.disruptions_allowed == 0) {
            let Some(operator) = operator(&budget) else { continue };
            let message =
                format!("budget {} is managed by {operator}, which may lift it or move the pod", budget.meta);
            chances
                .extend(self.luckily(Doubt::OperatorBudget, message, pod).then_some(Chance::Lifted(budget)));
        }
        for hook in self.hooks(pod, &Route::Api).into_iter().filter(|_| self.job.via == Via::Api) {
            chances
                .extend(self.luckily(Doubt::EvictionWebhook, hook, pod).then(|| Chance::Leaves(pod.clone())));
        }
        chances
    }

    fn lands_after_all(&mut self, pod: &Pod) -> bool {
        let demands = &self.details(pod).demands;
        let open = || self.scheduler.sites().iter().filter(|site| !site.node.unschedulable);
        let outranks = demands.may_preempt && open().any(|site| site.lowest_priority < pod.priority);
        let may_get_room = open().any(|site| site.may_get_room);
        let lacks_room = (outranks || may_get_room)
            && self.search(pod).misfits.keys().any(|misfit| misfit.depends_on_other_pods());

        let mut hopes = Vec::new();
        if let Some(name) = &demands.scheduler {
            hopes.push((Doubt::CustomScheduler, custom_scheduler(name)));
        }
        if let Some(name) = self.snapshot.details.autoscaler.filter(|_| !self.is_pinned(pod)) {
            hopes
                .push((Doubt::Autoscaler, format!("{name} may add a node for pods that have nowhere to go")));
        }
        if lacks_room && outranks {
            hopes.push((Doubt::Preemption, PREEMPTION.to_owned()));
        }
        if lacks_room && may_get_room {
            hopes.push((
                Doubt::Completion,
                "some pods may finish, and leave room for those that have none".to_owned(),
            ));
        }
        if self.snapshot.may_lack(&Kind::NODE) && self.scheduler.lacks_nodes {
            hopes.push((
                Doubt::MissingObject,
                "some nodes are not among the objects that were read".to_owned(),
            ));
        }
        hopes.into_iter().filter(|(doubt, message)| self.luckily(*doubt, message, pod)).count() > 0
    }

    /// Whether a volume ties the pod to one machine, so that no new one would do.
    fn is_pinned(&self, pod: &Pod) -> bool {
        self.volume_reaches(pod).iter().any(|reach| reach.names_hosts())
    }
}
