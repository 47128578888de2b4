//! A model of the cluster: its API server, controllers, scheduler and kubelets, each in a file of its own.

mod admission;
mod alterations;
mod arrivals;
mod aside;
mod backlog;
mod baseline;
mod budgets;
mod causes;
mod chances;
mod concerned;
mod contention;
mod controllers;
mod filters;
mod gaps;
mod handovers;
mod journal;
mod json;
mod kubelets;
mod lags;
mod machines;
#[cfg(test)]
mod outsiders;
mod precedents;
mod removals;
mod room;
mod roots;
mod scheduler;
mod scores;
mod seating;
pub mod server;
mod site;
mod surplus;
mod volumes;
mod webhook;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

pub use alterations::Alteration;
pub use arrivals::{Arrival, run_arrivals};
pub use aside::SET_ASIDE;
use baseline::Baseline;
pub use baseline::LazyBaseline;
use budgets::Unseen;
use concerned::Concerned;
use controllers::Vacancy;
use jiff::Timestamp;
use journal::Journal;
pub use lags::Lags;
use machines::Retired;
pub use room::{ROLL_INSTEAD, Unplaced};
use scheduler::Scheduler;
use webhook::Webhook;

use super::doubts::{Doubt, Doubts};
use crate::snapshot::details::PodDetails;
use crate::view::{Item, Kind, Node, Pod, Query, Store, Target};
use crate::{Drain, Snapshot, Subject, Via, wit};

/// Something that comes about by itself, in its time.
enum Happening {
    Replace(Vacancy),
    /// The pod gets the node that was chosen for it.
    Bind(Arc<Pod>, String),
    Ready(Arc<Pod>),
    Stop(Arc<Pod>),
    /// The disruption controller gets to this budget.
    Count(Target),
    /// The scheduler gets to the pending pods that have a topology spread.
    RetrySpreads,
    /// The node comes up.
    Boot(Target),
    /// A node joins in the place of this one.
    Join(Box<Retired>),
}

/// A pod that the model has made.
struct Newcomer {
    /// The pod of the snapshot that it takes after.
    pattern: Arc<Pod>,
    /// The UID of the pod that it replaces.
    replaces: Option<String>,
}

pub struct Model<'a> {
    pub now: Timestamp,
    pub last_change: Timestamp,
    /// Objects before and after each change, until the driver takes them.
    pub changes: Vec<(Option<Item>, Option<Item>)>,
    pub doubts: Doubts,
    pub lags: Lags,
    snapshot: &'a Snapshot,
    baseline: &'a Baseline,
    job: &'a Drain,
    store: Store,
    /// In order of time, then of entry.
    agenda: BTreeMap<(Timestamp, u64), Happening>,
    /// Numbers versions, new pods and the agenda.
    counter: u64,
    /// By UID.
    newcomers: HashMap<String, Newcomer>,
    /// By the UID of a budget that is being followed.
    budgets: HashMap<String, Unseen>,
    /// Those that wait for other pods of their StatefulSet.
    vacancies: Vec<Vacancy>,
    concerned: Concerned,
    /// Those that wait for a volume that is attached elsewhere.
    attaching: Vec<Arc<Pod>>,
    /// How many pods each Job has lost, by UID.
    job_failures: HashMap<String, u64>,
    /// The names of the nodes that the model has made, each with that of the one that it replaces.
    predecessors: HashMap<String, String>,
    scheduler: Scheduler<'a>,
    webhook: Webhook<'a>,
    journal: Journal,
}

impl<'a> Model<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        job: &'a Drain,
        start: Timestamp,
        doubts: impl Into<Doubts>,
        seed: u64,
    ) -> Self {
        let baseline = LazyBaseline::of(snapshot);
        let mut model = Self {
            now: start,
            last_change: start,
            changes: Vec::new(),
            doubts: doubts.into(),
            lags: Lags::default(),
            snapshot,
            baseline,
            job,
            store: baseline.store.clone(),
            agenda: BTreeMap::new(),
            counter: 0,
            newcomers: HashMap::new(),
            budgets: HashMap::new(),
            vacancies: Vec::new(),
            concerned: Concerned::default(),
            attaching: Vec::new(),
            job_failures: HashMap::new(),
            predecessors: HashMap::new(),
            scheduler: Scheduler::new(&baseline.seating, seed),
            webhook: Webhook::default(),
            journal: Journal::new(start),
        };
        model.concerned = model.find_concerned();
        let restless = model.concerned.restless(&model.store);
        for pod in restless.values() {
            model.resume(pod);
            model.resume_handover(pod);
        }
        // Others that are on their way out leave room behind.
        for pod in baseline.leaving.iter().filter(|pod| !restless.contains_key(&pod.meta.uid)) {
            model.resume(pod);
        }
        model.take_in_unscheduled(|pod| restless.contains_key(&pod.meta.uid));
        model.changes.clear();
        model
    }

    pub fn selected_nodes(&self) -> Vec<Arc<Node>> {
        let queries = Query::all(Kind::NODE).picking(&self.job.nodes);
        let found = queries.iter().flat_map(|query| self.store.answer(query).unwrap_or_default());
        found.filter_map(|item| item.node().cloned()).collect()
    }

    pub fn next_happening(&self) -> Option<Timestamp> {
        self.agenda.keys().next().map(|(time, _)| *time)
    }

    pub fn advance_to(&mut self, time: Timestamp) {
        while let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().0 <= time) {
            let ((due, _), happening) = entry.remove_entry();
            self.now = self.now.max(due);
            match happening {
                Happening::Replace(vacancy) => self.fill(vacancy),
                Happening::Bind(pod, node) => self.land(&pod, &node),
                Happening::Ready(pod) => self.become_ready(&pod),
                Happening::Stop(pod) => self.stop(&pod),
                Happening::Count(budget) => self.count_again(budget),
                Happening::RetrySpreads => self.retry_pending(|demands| !demands.spread.is_empty()),
                Happening::Boot(node) => self.boot(&node),
                Happening::Join(retired) => self.join(*retired),
            }
        }
        self.now = self.now.max(time);
    }

    /// Lets what is under way at the end of the drain run its course.
    pub fn settle(&mut self, unfinished: &[&crate::Status]) {
        loop {
            while let Some(time) = self.next_happening() {
                self.advance_to(time);
            }
            // A pod for which an autoscaler is assumed to add a node does not stay Pending.
            if !self.try_luck(&[]) {
                break;
            }
        }
        self.note_chances(unfinished);
    }

    pub fn subject(&self, kind: &Kind, namespace: &str, name: &str) -> Option<Subject> {
        self.store.get(kind, namespace, name).map(Subject::of_item)
    }

    /// It may have been replaced since.
    pub fn node(&self, name: &str) -> Option<Subject> {
        let as_it_was = || self.snapshot.store.get(&Kind::NODE, "", name).map(Subject::of_item);
        self.subject(&Kind::NODE, "", name).or_else(as_it_was)
    }

    fn stored_node(&self, name: &str) -> Option<&Arc<Node>> {
        self.store.get(&Kind::NODE, "", name)?.node()
    }

    fn pod(&self, subject: &Subject) -> Option<&Arc<Pod>> {
        let found = self.store.get(&Kind::POD, subject.namespace.as_deref()?, &subject.name)?;
        found.pod().filter(|pod| pod.meta.uid == subject.uid)
    }

    /// Whether the pod is terminating, or gone.
    pub fn is_going(&self, pod: &Subject) -> bool {
        self.pod(pod).is_none_or(|pod| pod.is_terminating())
    }

    fn details(&self, pod: &Pod) -> &'a PodDetails {
        /// The pod of an action takes after none, and is given its node without the scheduler.
        static OF_AN_ACTION: LazyLock<PodDetails> = LazyLock::new(PodDetails::default);
        let pattern = self.newcomers.get(&pod.meta.uid).map(|newcomer| &newcomer.pattern.meta.uid);
        let resized = pattern.and_then(|uid| self.baseline.resized.get(uid));
        let own = || self.snapshot.details.pods.get(pattern.unwrap_or(&pod.meta.uid)).map(|it| &**it);
        resized.or_else(own).unwrap_or_else(|| LazyLock::force(&OF_AN_ACTION))
    }

    /// The controllers above the object, nearest first. References can form a cycle.
    fn owners(&self, owned: &wit::Meta) -> impl Iterator<Item = &Item> + use<'_> {
        let store = &self.store;
        std::iter::successors(store.controller_of(owned), |owner| store.controller_of(owner.meta())).take(8)
    }

    fn count(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn after(&mut self, delay: Duration, happening: Happening) {
        let place = (crate::job::after(self.now, delay), self.count());
        self.agenda.insert(place, happening);
    }

    pub fn has_time_limit(&self) -> bool {
        self.job.timeout.or(self.job.deadline).is_some()
    }

    fn keeps_to_budgets(&self) -> bool {
        self.job.via != Via::Delete
    }

    fn put(&mut self, mut item: Item) {
        let version = format!("model-{}", self.count());
        match &mut item {
            Item::Pod(pod) => Arc::make_mut(pod).version = version,
            Item::Node(node) => Arc::make_mut(node).version = version,
            Item::Budget(budget) => Arc::make_mut(budget).version = version,
            Item::Other(object) => Arc::make_mut(object).version = version,
        }
        json::refresh(&mut item);
        self.last_change = self.now;
        let before = self.store.put(item.clone());
        self.changes.push((before, Some(item)));
    }

    /// Stores a new or changed pod.
    fn put_pod(&mut self, pod: Pod) -> Arc<Pod> {
        let (was_healthy, pod) = (self.is_stored_healthy(&pod), Arc::new(pod));
        self.put(Item::Pod(pod.clone()));
        self.react_to(&pod, was_healthy);
        pod
    }

    fn take_pod_out(&mut self, pod: &Arc<Pod>) {
        let was_healthy = self.is_stored_healthy(pod);
        self.last_change = self.now;
        self.changes.push((self.store.remove(&Item::Pod(pod.clone())), None));
        self.react_to(pod, was_healthy);
    }

    fn is_stored_healthy(&self, pod: &Pod) -> bool {
        self.store.current(&pod.meta).is_some_and(|stored| stored.is_healthy())
    }

    fn react_to(&mut self, changed: &Pod, was_healthy: bool) {
        if self.is_stored_healthy(changed) != was_healthy {
            self.journal_health(changed);
        }
        self.recount_budgets_of(changed);
    }

    fn likely(&mut self, doubt: Doubt, message: impl Into<String>, pod: &Pod) -> bool {
        let about = self.original(Subject::of_pod(pod));
        self.doubts.likely(doubt, message, Some(about))
    }

    fn luckily(&mut self, doubt: Doubt, message: impl Into<String>, pod: &Pod) -> bool {
        let about = self.original(Subject::of_pod(pod));
        self.doubts.luckily(doubt, message, Some(about))
    }

    /// The pod or, since a user cannot look up one that the model has made, the one that it takes after.
    pub fn original(&self, pod: Subject) -> Subject {
        self.newcomers.get(&pod.uid).map_or(pod, |newcomer| Subject::of_pod(&newcomer.pattern))
    }
}

/// Sets or takes out one label or annotation.
fn set(pairs: &mut Vec<(String, String)>, key: &str, value: Option<String>) {
    pairs.retain(|(other, _)| other != key);
    pairs.extend(value.map(|value| (key.to_owned(), value)));
    pairs.sort();
}

/// `Deployment shop/web`.
fn named(item: &Item) -> String {
    format!("{} {}", item.kind().name, item.meta())
}
