//! The scheduler: finds each new pod a node, or leaves it Pending until something changes.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::backlog::Backlog;
use super::contention::Contention;
use super::filters::{Filters, Misfit};
use super::seating::{DomainCounts, Loners, Seating};
use super::site::Site;
use super::{Doubt, Happening, Model};
use crate::Subject;
use crate::plan::Action;
use crate::view::demands::{Affinity, Demands};
use crate::view::marks::{EXCLUDE_FROM_LOAD_BALANCERS, SHIELD_LABEL};
use crate::view::{Item, Node, Pod, Stored};

/// The real scheduler too stops looking once it has enough nodes to choose from.
pub(super) const ENOUGH_NODES: usize = 100;

/// How long a pod waits for another try when nothing happens that the real scheduler watches for.
const LONGEST_NEGLECT: Duration = Duration::from_secs(5 * 60);

/// How far a retake may shift a node's score, where each of the real scheduler's scores runs to 100.
const SCORE_NOISE: f64 = 20.0;

/// How far a retake may delay a replacement. On a busy control plane, controllers race each other by this much.
const RACE_MILLISECONDS: u64 = 200;

/// How many fitting nodes the real scheduler finds before it chooses (`numFeasibleNodesToFind`).
fn sample_size(nodes: usize) -> usize {
    let percent = 50_usize.saturating_sub(nodes / 125).max(5);
    (nodes * percent / 100).max(ENOUGH_NODES)
}

/// All but those that come and go with each node's turn, which no pod is placed by.
fn telling_labels(node: &Node) -> impl Iterator<Item = &(String, String)> {
    node.meta.labels.iter().filter(|(key, _)| key != SHIELD_LABEL && key != EXCLUDE_FROM_LOAD_BALANCERS)
}

pub struct Scheduler<'a> {
    start: &'a Seating,
    sites: Vec<Arc<Site>>,
    places: Arc<HashMap<String, usize>>,
    /// Those that have been placed since the start.
    new_loners: Loners,
    /// The UIDs of those that have left their places.
    former_loners: HashSet<String>,
    pub(super) domain_counts: DomainCounts,
    pub(super) pending: Vec<Arc<Pod>>,
    pub(super) backlog: Backlog,
    /// The controllers with a pod that the real scheduler has found no node for, although the model has.
    pub(super) suspects: HashSet<String>,
    /// Where the next search begins.
    cursor: usize,
    /// None in the likely rehearsal.
    dice: Option<fastrand::Rng>,
    placements: usize,
    contention: Contention,
    /// Whether any pod names a node that is not there.
    pub(super) lacks_nodes: bool,
}

impl<'a> Scheduler<'a> {
    pub fn new(start: &'a Seating, seed: u64) -> Self {
        Self {
            start,
            sites: start.sites.clone(),
            places: start.places.clone(),
            new_loners: Loners::default(),
            former_loners: HashSet::new(),
            domain_counts: start.domain_counts.clone(),
            pending: Vec::new(),
            backlog: Backlog::default(),
            suspects: HashSet::new(),
            cursor: 0,
            dice: (seed != 0).then(|| fastrand::Rng::with_seed(seed)),
            placements: 0,
            contention: Contention::default(),
            lacks_nodes: start.lacks_nodes,
        }
    }

    pub fn sites(&self) -> &[Arc<Site>] {
        &self.sites
    }

    pub fn site(&self, node: &str) -> Option<&Site> {
        Some(&self.sites[*self.places.get(node)?])
    }

    pub fn site_of(&self, pod: &Pod) -> Option<&Site> {
        self.site(pod.node_name.as_deref()?)
    }

    fn place_of(&self, pod: &Pod) -> Option<usize> {
        self.places.get(pod.node_name.as_deref()?).copied()
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &'a str> {
        self.start.namespaces.iter().map(String::as_str)
    }

    /// The terms of anti-affinity that may be about the pod, each with pods that have it.
    pub fn loners<'s>(&'s self, pod: &'s Pod) -> impl Iterator<Item = (&'s Affinity, Vec<&'s Arc<Stored>>)> {
        let terms = self.start.loners.against(&pod.meta).chain(self.new_loners.against(&pod.meta));
        terms.map(|(term, pods)| {
            let seated = pods.iter().filter(|pod| !self.former_loners.contains(pod.uid()));
            (term, seated.collect())
        })
    }

    /// Returns whether the node may take a pod that it would not before.
    pub fn update_node(&mut self, node: &Arc<Node>) -> bool {
        let Some(&place) = self.places.get(&node.meta.name) else {
            self.add_node(Site::new(node.clone(), None, None));
            return node.ready;
        };
        let before = std::mem::replace(&mut Arc::make_mut(&mut self.sites[place]).node, node.clone());
        let is_relabelled = !telling_labels(&before).eq(telling_labels(node));
        if is_relabelled {
            self.domain_counts = DomainCounts::default();
        }
        let mut binding = before.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
        let is_untainted = binding.any(|taint| !node.taints.contains(taint));
        let is_uncordoned = before.unschedulable && !node.unschedulable;
        node.ready && (!before.ready || is_uncordoned || is_untainted || is_relabelled)
    }

    pub fn add_node(&mut self, site: Site) {
        self.domain_counts = DomainCounts::default();
        Arc::make_mut(&mut self.places).insert(site.node.meta.name.clone(), self.sites.len());
        self.sites.push(Arc::new(site));
    }

    pub fn remove_node(&mut self, name: &str) -> Option<Site> {
        self.domain_counts = DomainCounts::default();
        let places = Arc::make_mut(&mut self.places);
        let place = places.remove(name)?;
        let site = self.sites.swap_remove(place);
        places.extend(self.sites.get(place).map(|moved| (moved.node.meta.name.clone(), place)));
        Some(Arc::unwrap_or_clone(site))
    }

    /// How much later than others a replacement reaches the scheduler.
    pub fn race(&mut self) -> Duration {
        Duration::from_millis(self.dice.as_mut().map_or(0, |dice| dice.u64(..RACE_MILLISECONDS)))
    }

    /// What chance adds to a node's score.
    pub fn noise(&mut self) -> f64 {
        self.dice.as_mut().map_or(0.0, |dice| dice.f64() * SCORE_NOISE)
    }

    /// Whether a pod that was Pending already misses its chance. Not every event that would let a pod in wakes it.
    pub fn overlooks(&mut self) -> bool {
        self.dice.as_mut().is_some_and(|dice| dice.bool())
    }

    fn site_mut(&mut self, pod: &Pod) -> Option<&mut Site> {
        self.place_of(pod).map(|place| Arc::make_mut(&mut self.sites[place]))
    }

    fn occupy(&mut self, pod: &Arc<Pod>, demands: &Arc<Demands>) {
        let Some(site) = self.site_mut(pod) else { return };
        site.seat(demands, pod.claims().count());
        self.new_loners.add(&Arc::new(Stored::Whole(Item::Pod(pod.clone()))), demands);
    }

    fn release(&mut self, pod: &Pod, demands: &Demands) {
        if !demands.anti_affinity.is_empty() && pod.node_name.is_some() {
            self.former_loners.insert(pod.meta.uid.clone());
        }
        if let Some(site) = self.site_mut(pod) {
            site.unseat(demands, pod.claims().count());
        }
    }
}

/// What a search for a node found.
pub struct Search<'m> {
    pub fitting: Vec<usize>,
    /// How many nodes were ruled out for each reason.
    pub misfits: BTreeMap<Misfit<'m>, usize>,
}

impl Model<'_> {
    /// How many pods were placed, if the scheduler's choices may have mattered.
    pub fn placements_if_tight(&self) -> Option<usize> {
        Some(self.scheduler.placements)
            .filter(|placements| *placements > 0 && self.scheduler.contention.is_tight())
    }

    pub(super) fn search<'m>(&'m self, pod: &'m Pod) -> Search<'m> {
        let (filters, sites) = (Filters::new(self, pod), &self.scheduler.sites);
        let mut search = Search { fitting: Vec::new(), misfits: BTreeMap::new() };
        // A larger sample makes a difference only while every node in it deters the pod.
        let mut wanted = sample_size(sites.len());
        for place in (0..sites.len()).map(|step| (self.scheduler.cursor + step) % sites.len()) {
            match filters.check(&sites[place]) {
                Ok(()) => {
                    search.fitting.push(place);
                    if sites[place].deterrents(pod) == 0 {
                        wanted = ENOUGH_NODES;
                    }
                }
                Err(misfit) => *search.misfits.entry(misfit).or_default() += 1,
            }
            if search.fitting.len() >= wanted {
                break;
            }
        }
        search
    }

    pub(super) fn schedule(&mut self, pod: &Arc<Pod>) {
        let Search { fitting, misfits } = self.search(pod);
        let is_crowded_out = misfits.keys().any(|misfit| misfit.depends_on_other_pods());
        let demands = &self.details(pod).demands;
        let (sites, contention) = (&self.scheduler.sites, &mut self.scheduler.contention);
        contention.note(demands, fitting.iter().map(|place| &*sites[*place]), is_crowded_out);
        self.scheduler.cursor = fitting.last().map_or(self.scheduler.cursor, |last| last + 1);
        match self.choose(pod, &fitting).filter(|&place| self.goes_as_modelled(pod, place)) {
            Some(place) => {
                self.send_binding(pod, self.scheduler.sites[place].node.meta.name.clone());
            }
            None => {
                self.scheduler.pending.push(pod.clone());
                if is_crowded_out && fitting.is_empty() {
                    self.risk_preemption(pod);
                }
            }
        }
    }

    /// Whether nothing that the model does not follow keeps the pod off the node, in this rehearsal.
    fn goes_as_modelled(&mut self, pod: &Pod, place: usize) -> bool {
        let (details, site) = (self.details(pod), &self.scheduler.sites[place]);
        let mut unmodelled: Vec<_> = details.demands.unmodelled.iter().cloned().collect();
        let is_over_limit =
            |own: usize| own > 0 && site.volume_limit.is_some_and(|limit| site.claims + own > limit);
        let is_suspect = pod.meta.controller_uid().is_some_and(|uid| self.scheduler.suspects.contains(uid));
        let needs_devices =
            details.demands.requests.0.keys().any(|name| site.leaves_to_dra(name, &self.snapshot.details));
        for (applies, what) in [
            (needs_devices, "extended resources that dynamic resource allocation serves"),
            (site.allocatable.is_none(), "nodes that do not say what they have room for"),
            (is_over_limit(pod.claims().count()), "the limits on volumes for each node"),
            (is_suspect, "whatever keeps other pods of the workload Pending"),
        ] {
            unmodelled.extend(applies.then(|| what.to_owned()));
        }
        let mut missing = Vec::new();
        for (volume, claim) in pod.claims() {
            match self.volume_of(pod, claim) {
                _ if details.ephemeral.iter().any(|name| name == volume) => {
                    unmodelled.push("the provisioning of ephemeral volumes".to_owned());
                }
                Ok(Some(_)) => {}
                Err((kind, name)) if self.snapshot.may_lack(&kind) => {
                    missing.push(format!("{} {name}", kind.name));
                }
                _ => unmodelled.push("claims that are not bound to a volume".to_owned()),
            }
        }
        details
            .demands
            .scheduler
            .iter()
            .all(|name| self.likely(Doubt::CustomScheduler, custom_scheduler(name), pod))
            && missing.iter().all(|what| self.does_without(what))
            && unmodelled.iter().all(|what| {
                self.likely(Doubt::UnmodelledConstraint, format!("the model does not follow {what}"), pod)
            })
    }

    /// Gives the pod its node, where it starts after `delay`.
    pub(super) fn bind(&mut self, pod: &Pod, node: &str, delay: Duration) {
        let mut pod = pod.clone();
        pod.record.node_name = Some(node.to_owned());
        self.journal(Action::Schedule, Subject::of_pod(&pod), format!("on {node}"));
        let pod = self.put_pod(pod);
        self.scheduler.occupy(&pod, &self.details(&pod).demands);
        self.scheduler.placements += 1;
        self.strike_from_backlog(&pod);
        self.start(&pod, delay);
        self.retry_pending(|demands| {
            !(demands.affinity.is_empty() && demands.spread.is_empty()) && demands.mention(&pod)
        });
    }

    /// Frees what a pod took that has gone or finished.
    pub(super) fn vacate(&mut self, pod: &Pod) {
        let own = &*self.details(pod).demands;
        self.scheduler.release(pod, own);
        self.retry_attaching();
        let frees_room = self.scheduler.site_of(pod).is_some_and(|site| !site.node.unschedulable);
        self.retry_pending(|demands| frees_room || !own.anti_affinity.is_empty() || demands.mention(pod));
    }

    /// A terminating pod does not count towards a spread. But that wakes no pending pod before it is gone, so a new
    /// pod gets its place first.
    pub(super) fn leave_spreads(&mut self, pod: &Pod) {
        if self.scheduler.pending.iter().any(|other| self.details(other).demands.spreads(pod)) {
            self.after(LONGEST_NEGLECT, Happening::RetrySpreads);
        }
    }

    /// Tries again for the pending pods with demands that `may_fit_now`.
    pub(super) fn retry_pending(&mut self, may_fit_now: impl Fn(&Demands) -> bool) {
        self.retry_those(|model, pod| may_fit_now(&model.details(pod).demands));
    }

    /// Tries again for those that this node has room for, so that the rest cost no search of the whole cluster.
    pub(super) fn retry_pending_on(&mut self, node: &str) {
        self.retry_those(|model, pod| {
            model.scheduler.site(node).is_some_and(|site| Filters::new(model, pod).check(site).is_ok())
        });
    }

    fn retry_those(&mut self, may_fit_now: impl Fn(&Self, &Pod) -> bool) {
        let pending = std::mem::take(&mut self.scheduler.pending).into_iter();
        let waiting =
            pending.filter(|pod| self.store.current(&pod.meta).is_some_and(|pod| !pod.is_terminating()));
        let (mut due, rest): (Vec<_>, _) = waiting.partition(|pod| may_fit_now(self, pod));
        self.scheduler.pending = rest;
        if let Some(dice) = &mut self.scheduler.dice {
            dice.shuffle(&mut due);
        }
        due.sort_by_key(|pod| std::cmp::Reverse(pod.priority));
        // One that lands may let in another that was tried before it, which is back among the pending.
        for pod in &due {
            self.schedule(pod);
        }
    }
}

pub fn custom_scheduler(name: &str) -> String {
    format!("the model does not know where the scheduler {name} puts pods")
}
