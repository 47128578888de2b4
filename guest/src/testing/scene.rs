//! A request and some pods, put to a policy.

use std::collections::BTreeMap;
use std::ops::Index;

use super::tables::Tables;
use super::{NOW, PodBuilder, node};
use crate::bindings::types as wire;
use crate::drain::{NodeVerdict, Plan, Site};
use crate::objects::{Meta, Object, Timestamp};
use crate::request::{ON_REQUEST, ROLL};
use crate::verdict::About;
use crate::{
    Batch, Deletion, Drain, Eviction, Lookups, Operation, Options, Policy, Request, Route, Sweep, deletion,
    drain, eviction, sweep,
};

/// What a policy is shown in one call.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scene {
    pub(super) request: Request,
    now: Timestamp,
    pods: Vec<PodBuilder>,
    peers: Vec<PodBuilder>,
    objects: Vec<Object>,
    site: Site,
    unreadable: Lookups,
    budgets_unreadable: bool,
}

impl Scene {
    /// A drain of `node-1` through the Eviction API, just cordoned, with no flags and no grants.
    pub fn drain() -> Self {
        Self::of(Operation::Drain)
    }

    /// Any operation, by its default route.
    pub fn of(operation: Operation) -> Self {
        let route = if matches!(operation, Operation::Delete | Operation::Sweep) {
            Route::Delete
        } else {
            Route::Api
        };
        let options = Options::default();
        Self {
            request: Request {
                operation,
                route,
                options,
                deadline: None,
                dry_run: false,
                grants: Vec::new(),
            },
            now: NOW,
            pods: Vec::new(),
            peers: Vec::new(),
            objects: Vec::new(),
            site: Site {
                other: Vec::new(),
                node: node("node-1").0,
                cordoned: Some(NOW),
                last_departure: None,
                attachments: Ok(Vec::new()),
            },
            unreadable: Lookups::empty(),
            budgets_unreadable: false,
        }
    }

    /// Makes it a step of `bailiff roll`.
    pub fn in_roll(self) -> Self {
        self.options(|options| options.other.push((ROLL.to_owned(), String::new())))
    }

    /// Makes it a drain that `serve` was asked for.
    pub fn on_request(self) -> Self {
        self.options(|options| options.other.push((ON_REQUEST.to_owned(), String::new())))
    }

    /// Changes the request, such as its route or deadline.
    pub fn request(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.request);
        self
    }

    /// Changes the user's flags.
    pub fn options(self, change: impl FnOnce(&mut Options)) -> Self {
        self.request(|request| change(&mut request.options))
    }

    /// Adds a grant, spelt as for `--allow`.
    pub fn granting(self, grant: &str) -> Self {
        self.request(|request| request.grants.push(grant.to_owned()))
    }

    /// Sets the time.
    pub fn at(self, now: Timestamp) -> Self {
        Self { now, ..self }
    }

    /// Changes the node that is being drained.
    pub fn site(mut self, change: impl FnOnce(&mut Site)) -> Self {
        change(&mut self.site);
        self
    }

    /// Adds a pod to decide about.
    pub fn pod(mut self, pod: PodBuilder) -> Self {
        self.pods.push(pod);
        self
    }

    /// Adds a pod that is seen only as a peer.
    pub fn peer(mut self, pod: PodBuilder) -> Self {
        self.peers.push(pod);
        self
    }

    /// Adds an object that is not a pod: one to delete, or one of a kind that the policy asks for.
    pub fn object(mut self, object: Object) -> Self {
        self.objects.push(object);
        self
    }

    /// Makes these lookups fail, as a missing right would.
    pub fn unreadable(self, lookups: Lookups) -> Self {
        Self { unreadable: lookups, ..self }
    }

    /// Makes the budgets unreadable.
    pub fn budgets_unreadable(self) -> Self {
        Self { budgets_unreadable: true, ..self }
    }

    /// Whether each pod may go, with no base verdict.
    pub fn judge(&self, policy: &impl Eviction) -> Verdicts<eviction::Verdict> {
        self.name(eviction::judge_batch(policy, &self.batch(policy), &[]))
    }

    /// The same, where the base policy has said `base` of every pod.
    pub fn judge_after(
        &self,
        base: &eviction::Verdict,
        policy: &impl Eviction,
    ) -> Verdicts<eviction::Verdict> {
        self.name(eviction::judge_batch(policy, &self.batch(policy), &self.for_all(base)))
    }

    /// How each pod and object goes, with no base verdict.
    pub fn prescribe(&self, policy: &impl Deletion) -> Verdicts<deletion::Verdict> {
        self.name(deletion::prescribe_batch(policy, &self.batch(policy), &self.objects, &[]))
    }

    /// The same, where the base policy has said `base` of every pod and object.
    pub fn prescribe_after(
        &self,
        base: &deletion::Verdict,
        policy: &impl Deletion,
    ) -> Verdicts<deletion::Verdict> {
        self.name(deletion::prescribe_batch(policy, &self.batch(policy), &self.objects, &self.for_all(base)))
    }

    /// What the drain does with each pod, with no base verdict.
    pub fn plan(&self, policy: &impl Drain) -> Verdicts<drain::Verdict> {
        self.name(self.plan_with(Vec::new(), policy).pods)
    }

    /// The same, where the base policy has said `base` of every pod.
    pub fn plan_after(&self, base: &drain::Verdict, policy: &impl Drain) -> Verdicts<drain::Verdict> {
        self.name(self.plan_with(self.for_all(base), policy).pods)
    }

    /// Whether the node is done, with no base verdict.
    pub fn plan_node(&self, policy: &impl Drain) -> Option<NodeVerdict> {
        self.plan_with(Vec::new(), policy).node
    }

    /// Which pods are swept, with no base verdict.
    pub fn select(&self, policy: &impl Sweep) -> Verdicts<sweep::Verdict> {
        self.name(policy.select(&self.batch(policy), &[]))
    }

    fn plan_with(&self, base: Vec<drain::Verdict>, policy: &impl Drain) -> Plan {
        let mut site = self.site.clone();
        if !(policy.needs(&self.request).lookups - self.unreadable).contains(Lookups::ATTACHMENTS) {
            site.attachments = Err("not read".to_owned());
        }
        drain::plan_batch(policy, &self.batch(policy), &site, &Plan { pods: base, node: None })
    }

    fn batch(&self, policy: &impl Policy) -> Batch {
        let mut needs = policy.needs(&self.request);
        // The host works out no facts for a delete.
        if self.request.operation == Operation::Delete {
            needs.other.clear();
        }
        let mut tables = Tables::new(&needs, self.unreadable, self.pods.iter().chain(&self.peers).collect());
        let mut pods: Vec<_> = self.pods.iter().map(|pod| tables.candidate(pod)).collect();
        pods.sort_by_cached_key(|each| (each.pod.meta.namespace.clone(), each.pod.meta.name.clone()));
        if self.budgets_unreadable || self.request.route == Route::Delete {
            for pod in &mut pods {
                pod.budgets = Err("forbidden".to_owned());
            }
        }
        let listings = needs.kinds.iter().map(|asked| {
            let of_kind =
                |object: &&Object| object.api_version == asked.api_version && object.kind == asked.kind;
            let objects = Ok(self.objects.iter().filter(of_kind).cloned().collect());
            wire::Listing { api_version: asked.api_version.clone(), kind: asked.kind.clone(), objects }
        });
        let facts = wire::Facts { listings: listings.collect(), ..tables.facts };
        Batch::new(wire::Batch { request: self.request.clone(), now: self.now, pods, facts })
    }

    fn subjects(&self) -> impl Iterator<Item = &Meta> {
        self.pods.iter().map(|given| &given.pod.meta).chain(self.objects.iter().map(|object| &object.meta))
    }

    fn for_all<V: About + Clone>(&self, verdict: &V) -> Vec<V> {
        self.subjects().map(|meta| verdict.clone().about(&meta.uid)).collect()
    }

    fn name<V: About>(&self, verdicts: Vec<V>) -> Verdicts<V> {
        Verdicts::new(self.subjects(), verdicts)
    }
}

/// A policy's verdicts, by the name of the pod, object or node. Indexing panics where the policy abstained.
#[derive(Clone, Debug)]
pub struct Verdicts<V>(BTreeMap<String, V>);

impl<V> Verdicts<V> {
    pub(super) fn new<'a>(subjects: impl Iterator<Item = &'a Meta>, verdicts: Vec<V>) -> Self
    where
        V: About,
    {
        let subjects: Vec<_> = subjects.collect();
        let named = verdicts.into_iter().map(|verdict| {
            let subject = subjects.iter().find(|meta| meta.uid == verdict.uid());
            (subject.expect("the policy gave a verdict for something it was not shown").name.clone(), verdict)
        });
        Self(named.collect())
    }

    /// The verdict, or `None` if the policy abstained.
    pub fn get(&self, name: &str) -> Option<&V> {
        self.0.get(name)
    }
}

impl<V> Index<&str> for Verdicts<V> {
    type Output = V;

    #[track_caller]
    fn index(&self, name: &str) -> &V {
        self.get(name).unwrap_or_else(|| panic!("the policy gave no verdict for {name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Needs;
    use crate::deployment::Replicas;
    use crate::testing::pod;

    #[derive(serde::Deserialize)]
    struct Counter {}

    impl Policy for Counter {
        const NAME: &str = "counter";

        fn needs(&self, _request: &Request) -> Needs {
            Needs::default().fact::<Replicas>()
        }
    }

    #[test]
    fn a_delete_is_shown_no_facts() {
        for (operation, ready) in
            [(Operation::Evict, Ok(Some(2))), (Operation::Delete, Err("it was not looked up"))]
        {
            let counted = pod("p").fact(|replicas: &mut Replicas| replicas.ready = Some(2));
            let batch = Scene::of(operation).pod(counted).batch(&Counter {});
            let shown = batch.pods().next().unwrap().fact::<Replicas>();
            assert_eq!(shown.map(|replicas| replicas.ready), ready);
        }
    }
}
