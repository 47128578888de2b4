//! Workload controllers make replacements.

use std::sync::Arc;
use std::time::Duration;

use super::machines::is_action;
use super::{Doubt, Happening, Model, Newcomer, named, set};
use crate::chain::REPLACING_AT_ONCE;
use crate::kubernetes::DELETION_COST;
use crate::view::{Detail, Group, Item, Kind, Pod};
use crate::wit;

/// The Job controller's first back-off after a failed pod.
const JOB_BACKOFF: Duration = Duration::from_secs(10);

/// A policy may ask for any size.
const MAX_SURGE: usize = 1000;

/// A pod that a controller is to make.
pub struct Vacancy {
    pattern: Arc<Pod>,
    /// For a StatefulSet.
    name: Option<String>,
    need: Need,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Replacement,
    Growth,
    /// Its StatefulSet lacked it from the start.
    Backlog,
}

pub(super) fn ordinal(name: &str) -> Option<u32> {
    name.rsplit_once('-')?.1.parse().ok()
}

/// How many pods of the same index have failed before this one.
fn index_failures(pod: &Pod) -> u64 {
    pod.meta
        .annotation("batch.kubernetes.io/job-index-failure-count")
        .and_then(|count| count.parse().ok())
        .unwrap_or(0)
}

/// The pod without the claims that its StatefulSet has made for it, which the next ordinal does not share.
fn without_own_claims(pod: &Pod) -> Arc<Pod> {
    let (mut pod, suffix) = (pod.clone(), format!("-{}", pod.meta.name));
    pod.record.volumes.retain(
        |volume| !matches!(&volume.source, wit::VolumeSource::Claim(claim) if claim.ends_with(&suffix)),
    );
    Arc::new(pod)
}

fn replaces_at_once(controller: &Item) -> bool {
    REPLACING_AT_ONCE.contains(&controller.kind())
}

impl Model<'_> {
    pub(super) fn live_controller(&self, pod: &Pod) -> Option<Item> {
        self.store.controller_of(&pod.meta).filter(|owner| owner.meta().termination.is_none()).cloned()
    }

    pub(super) fn on_terminating(&mut self, pod: &Arc<Pod>) {
        if pod.is_finished() || is_action(pod) {
            return;
        }
        self.journal_data_loss(pod);
        match self.live_controller(pod) {
            // It was replaced when it was released.
            None if pod.is_released() => {}
            None if pod.meta.controller.is_none() => self.journal_unreplaced(pod, "it has no controller"),
            None => self.journal_unreplaced(pod, "its controller is gone"),
            Some(controller) if replaces_at_once(&controller) => self.replace(pod, None, Duration::ZERO),
            Some(_) => {}
        }
        self.leave_spreads(pod);
    }

    pub(super) fn on_gone(&mut self, pod: &Arc<Pod>) {
        let Some(controller) = self.live_controller(pod).filter(|_| !pod.is_finished()) else { return };
        let kind = controller.kind();
        if kind == Kind::STATEFUL_SET {
            self.replace(pod, Some(pod.meta.name.clone()), Duration::ZERO);
        } else if kind == Kind::DAEMON_SET {
            self.replace(pod, None, Duration::ZERO);
        } else if kind == Kind::JOB {
            match self.count_failure(&controller.meta().uid, pod) {
                Some(why) => {
                    self.journal_unreplaced(pod, &format!("{} {why}, and will fail", named(&controller)));
                }
                None => self.replace(pod, None, JOB_BACKOFF),
            }
        } else if !replaces_at_once(&controller) && kind != Kind::NODE {
            let message = format!("the model does not know how {} replaces its pods", named(&controller));
            if self.likely(Doubt::CustomController, message, pod) {
                self.replace(pod, None, Duration::ZERO);
            }
        }
    }

    /// Counts a lost pod against a Job. Returns why that is the Job's end, if it is.
    fn count_failure(&mut self, job: &str, pod: &Pod) -> Option<&'static str> {
        let details = self.snapshot.details.controllers.get(job)?;
        // A plain delete does not mark the pod as disrupted.
        match details.on_disruption.as_deref().filter(|_| self.keeps_to_budgets()) {
            Some("Ignore") => None,
            Some("FailJob" | "FailIndex") => Some("has a rule against disruption"),
            _ if details.retries_per_index.is_some_and(|retries| index_failures(pod) >= retries) => {
                Some("has no retries left for its index")
            }
            _ => {
                let failures = self.job_failures.entry(job.to_owned()).or_default();
                *failures += 1;
                (*failures > details.retries).then_some("has no retries left")
            }
        }
    }

    pub(super) fn replace(&mut self, pod: &Arc<Pod>, name: Option<String>, delay: Duration) {
        let vacancy = Vacancy { pattern: pod.clone(), name, need: Need::Replacement };
        let delay = delay + self.lags.replacements + self.scheduler.race();
        self.after(delay, Happening::Replace(vacancy));
    }

    pub(super) fn fill(&mut self, vacancy: Vacancy) {
        let Some(controller) = self.live_controller(&vacancy.pattern) else { return };
        let uid = &controller.meta().uid;
        let details = self.snapshot.details.controllers.get(uid).cloned().unwrap_or_default();
        if !self.trusts(&controller) {
            return;
        }
        let is_daemon = controller.kind() == Kind::DAEMON_SET;
        let active = || self.store.census(Group::Controlled(uid.clone())).active;
        if controller.replicas().is_some_and(|replicas| active() >= replicas as usize)
            || (is_daemon && self.scheduler.site_of(&vacancy.pattern).is_none())
        {
            return;
        }
        if let Some(own) = vacancy.name.as_deref().and_then(ordinal).filter(|_| !details.is_parallel) {
            let is_before = |name: &str| ordinal(name).is_some_and(|other| other < own);
            let mut awaited =
                self.vacancies.iter().filter(|other| other.pattern.meta.controller_uid() == Some(uid));
            if self.store.stored_of(uid).iter().any(|pod| !pod.is_healthy() && is_before(pod.name()))
                || awaited.any(|other| other.name.as_deref().is_some_and(is_before))
            {
                return self.vacancies.push(vacancy);
            }
        }
        let daemons_node = vacancy.pattern.node_name.clone().filter(|_| is_daemon);
        let made_up = || format!("{}-new{}", controller.meta().name, self.newcomers.len() + 1);
        let name = vacancy.name.unwrap_or_else(made_up);
        let pod = self.make(&vacancy.pattern, name, vacancy.need == Need::Replacement);
        if vacancy.need == Need::Backlog {
            self.scheduler.backlog.waiting.insert(pod.meta.uid.clone());
        }
        let revisions = details.revision.as_deref().zip(pod.meta.label("controller-revision-hash"));
        let is_outdated = revisions.is_some_and(|(wanted, own)| wanted != own);
        let newer = is_outdated.then(|| format!("the newer template of {}", named(&controller)));
        let failure =
            details.failure.as_ref().map(|why| format!("what keeps a workload from making pods: {why:?}"));
        if let Some(what) = details.unmodelled.clone().or(failure).or(newer)
            && !self.likely(Doubt::UnmodelledConstraint, format!("the model does not follow {what}"), &pod)
        {
            return;
        }
        match daemons_node.or_else(|| details.node.clone()) {
            Some(node) => self.bind(&pod, &node, Duration::ZERO),
            None => self.schedule(&pod),
        }
    }

    fn first_ordinal(&self, set: &Item) -> u32 {
        self.snapshot.details.controllers.get(&set.meta().uid).map_or(0, |details| details.first_ordinal)
    }

    /// A StatefulSet makes the pods that it lacks straight after this pending one, once that is Ready.
    pub(super) fn expect_successors(&mut self, pod: &Pod) {
        let set = self.live_controller(pod).filter(|controller| controller.kind() == Kind::STATEFUL_SET);
        let Some((set, own)) = set.zip(ordinal(&pod.meta.name)) else { return };
        let end = self.first_ordinal(&set).saturating_add(set.replicas().unwrap_or(0));
        for place in (own..end).skip(1).take(MAX_SURGE) {
            let name = format!("{}-{place}", set.meta().name);
            if self.store.get(&Kind::POD, &pod.meta.namespace, &name).is_some() {
                break;
            }
            self.vacancies.push(Vacancy {
                pattern: without_own_claims(pod),
                name: Some(name),
                need: Need::Backlog,
            });
        }
    }

    /// Tries again for the pods of this pod's StatefulSet that wait their turn.
    pub(super) fn fill_vacancies_beside(&mut self, pod: &Pod) {
        let is_beside = |vacancy: &mut Vacancy| vacancy.pattern.meta.controller == pod.meta.controller;
        let mut waiting: Vec<_> = self.vacancies.extract_if(.., is_beside).collect();
        waiting.sort_by_key(|vacancy| vacancy.name.as_deref().and_then(ordinal));
        for vacancy in waiting {
            self.fill(vacancy);
        }
    }

    /// The pods that are gone, and whose StatefulSets wait for other pods before they replace them.
    pub(super) fn unfilled(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.vacancies.iter().filter(|vacancy| vacancy.need != Need::Backlog).map(|vacancy| &vacancy.pattern)
    }

    /// Stores a new pod that takes after `old`.
    pub(super) fn make(&mut self, old: &Arc<Pod>, name: String, is_replacement: bool) -> Arc<Pod> {
        let mut meta = wit::Meta {
            name,
            uid: format!("planned-{}", self.newcomers.len() + 1),
            created: self.now.as_millisecond(),
            termination: None,
            ..old.meta.clone()
        };
        set(&mut meta.annotations, DELETION_COST, None);
        let record = wit::Pod {
            meta,
            node_name: None,
            phase: "Pending".to_owned(),
            status_reason: None,
            ready_since: None,
            started: None,
            running_containers: 0,
            ..old.record.clone()
        };
        let pattern = self.newcomers.get(&old.meta.uid).map_or(old, |earlier| &earlier.pattern).clone();
        let replaces = is_replacement.then(|| old.meta.uid.clone());
        self.newcomers.insert(record.meta.uid.clone(), Newcomer { pattern, replaces });
        self.put_pod(Pod { record, is_marked: false, ..Pod::clone(old) })
    }

    /// Gives a workload this many more replicas, or fewer. A Deployment passes that on to its largest
    /// ReplicaSet.
    pub(super) fn resize(&mut self, mut workload: Item, change: i64) {
        workload.meta_mut().generation += 1;
        if let Item::Other(object) = &mut workload
            && let Detail::Workload { replicas: Some(replicas), may_shrink, .. } =
                &mut Arc::make_mut(object).detail
        {
            *replicas = (i64::from(*replicas) + change).try_into().unwrap_or(0);
            *may_shrink = false;
        }
        self.put(workload.clone());
        let wit::Meta { namespace, name, uid, .. } = workload.meta();
        if workload.kind() == Kind::DEPLOYMENT {
            let sets = self.store.in_namespace(&Kind::REPLICA_SET, namespace);
            let largest =
                sets.filter(|set| set.meta().controller_uid() == Some(uid)).max_by_key(|set| set.replicas());
            if let Some(set) = largest.cloned() {
                self.resize(set, change);
            }
            return;
        }

        let pods = self.delete_surplus(&workload);
        let (size, is_stateful) = (workload.replicas().unwrap_or(0), workload.kind() == Kind::STATEFUL_SET);
        let forerunner = self.snapshot.store.pods_of(uid).first().copied();
        let Some(pattern) = pods.first().or(forerunner) else { return };
        let pattern = if is_stateful { without_own_claims(pattern) } else { pattern.clone() };
        let end = i64::from(self.first_ordinal(&workload)) + i64::from(size);
        for place in (end - change..end).take(MAX_SURGE) {
            let name = is_stateful.then(|| format!("{name}-{place}"));
            self.fill(Vacancy { pattern: pattern.clone(), name, need: Need::Growth });
        }
        self.recount_budgets_of(&pattern);
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::plan::doubts::Lean;
    use crate::{Drain, Pick, Snapshot};

    #[test]
    fn a_stateful_set_grows_on_from_its_first_ordinal() {
        let set = json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {"name": "db"},
            "spec": {"replicas": 1, "ordinals": {"start": 1}},
        });
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": true});
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "db-1", "ownerReferences": [owner]},
            "spec": {"nodeName": "a"},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        let (snapshot, job) = (Snapshot::new([set, pod]).unwrap(), Drain::new(Pick::Names(Vec::new())));
        let mut model = Model::new(&snapshot, &job, Timestamp::UNIX_EPOCH, Lean::Likely, 0);

        model.resize(snapshot.store.get(&Kind::STATEFUL_SET, "default", "db").unwrap().clone(), 1);

        let names: Vec<_> = model.store.all(&Kind::POD).map(|pod| pod.meta().name.as_str()).collect();
        assert_eq!(names, ["db-1", "db-2"]);
    }
}
