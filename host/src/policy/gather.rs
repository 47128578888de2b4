//! Looks up in the view what the policies need to see of some pods.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{JobPolicies, PodBatch, facts};
use crate::view::marks::{Mark, Scaled};
use crate::view::{Budget, Detail, Item, Items, Kind, Pod, Query, Reader};
use crate::wit::metadata::Lookups;
use crate::wit::{self, Lookup};

/// Owner references can form a cycle.
const MAX_OWNERS: usize = 8;

/// Where the nodes of a batch's own pods are read from.
#[derive(Clone, Copy)]
pub enum Nodes {
    /// Each by its name, followed or not.
    ByName { follow: bool },
    /// One list of them all.
    All,
}

/// How a batch's lookups are read.
#[derive(Clone, Copy)]
pub struct Sources {
    pub nodes: Nodes,
    /// Whether the others are watched.
    pub follow: bool,
}

impl Sources {
    /// Nothing is watched.
    pub const ONCE: Self = Self { nodes: Nodes::ByName { follow: false }, follow: false };
}

impl JobPolicies {
    /// None while any of it is still being read. Everything is asked for at once, so that the reads
    /// overlap.
    pub fn gather(
        &self,
        view: &Reader<'_>,
        pods: Vec<Arc<Pod>>,
        sources: Sources,
        history: impl Fn(&Pod) -> wit::History,
    ) -> Option<PodBatch> {
        facts::add(&self.facts(), view, sources.follow, gather(self, view, pods, &[], sources, history)?)
    }

    /// The same for a delete: a batch of the items that are pods, and the records of the others.
    pub fn gather_objects(
        &self,
        view: &Reader<'_>,
        items: &[Item],
    ) -> Option<(wit::Batch, Vec<wit::Object>)> {
        let pods = items.iter().filter_map(Item::pod).cloned().collect();
        let others: Vec<_> = items.iter().filter(|item| item.pod().is_none()).map(Item::record).collect();
        let gathered = gather(self, view, pods, &others, Sources::ONCE, |_| wit::History::default())?;
        Some((gathered.batch, others))
    }
}

fn gather(
    policies: &JobPolicies,
    view: &Reader<'_>,
    pods: Vec<Arc<Pod>>,
    others: &[wit::Object],
    sources: Sources,
    history: impl Fn(&Pod) -> wit::History,
) -> Option<PodBatch> {
    let mut gathering = Gathering {
        policies,
        view,
        follow: sources.follow,
        is_complete: true,
        facts: wit::Facts::default(),
        budgets: Vec::new(),
        workloads: Vec::new(),
        places: HashMap::new(),
        groups: Vec::new(),
    };
    let candidates = pods.iter().map(|pod| gathering.candidate(pod, sources.nodes, history(pod))).collect();
    let subjects = pods.iter().map(|pod| &pod.meta).chain(others.iter().map(|other| &other.meta));
    gathering
        .list_kinds(&subjects.map(|meta| meta.namespace.as_str()).filter(|name| !name.is_empty()).collect());
    let Gathering { is_complete, facts, budgets, workloads, .. } = gathering;
    let batch = wit::Batch {
        request: policies.request.clone(),
        now: view.now.as_millisecond(),
        pods: candidates,
        facts,
    };
    is_complete.then_some(PodBatch { batch, pods, budgets, workloads })
}

struct Gathering<'a, 'v> {
    policies: &'a JobPolicies,
    view: &'a Reader<'v>,
    follow: bool,
    is_complete: bool,
    facts: wit::Facts,
    budgets: Vec<Arc<Budget>>,
    workloads: Vec<Item>,
    /// Where each object, by UID, already stands in its table.
    places: HashMap<(&'static str, &'v str), u32>,
    /// The query of each of `facts.peer_groups`.
    groups: Vec<Query>,
}

impl<'v> Gathering<'_, 'v> {
    fn candidate(&mut self, pod: &Pod, nodes: Nodes, history: wit::History) -> wit::Candidate {
        let namespace = &pod.meta.namespace;
        let mut owners = Vec::new();
        let policies = self.policies;
        let labels = policies.needs.peer_labels.iter().filter_map(|key| Some((key, pod.meta.label(key)?)));
        let shown = pod.shown();
        wit::Candidate {
            node: self.node(pod, nodes),
            budgets: self.budgets(pod),
            controller: self.if_asked(Lookups::CONTROLLER | Lookups::OWNER_CHAIN, |this| {
                this.owner(&shown.meta, &mut owners)
            }),
            namespace: self.if_asked(Lookups::NAMESPACE, |this| {
                let found = this
                    .find(&Query::all(Kind::NAMESPACE).named(namespace).following(this.follow), Items::first);
                this.enter("namespaces", found, |this, item| {
                    push(&mut this.facts.namespaces, item.meta().clone())
                })
            }),
            volume_claims: pod
                .claims()
                .map(|(_, name)| {
                    (
                        name.to_owned(),
                        self.if_asked(Lookups::VOLUMES, |this| this.volume_claim(namespace, name)),
                    )
                })
                .collect(),
            owner_peers: self.if_asked(Lookups::OWNER_PEERS, |this| this.owner_peers(namespace, &owners)),
            label_peers: labels
                .map(|(key, value)| (key.clone(), self.peers(namespace, format!("{key}={value}"))))
                .collect(),
            pod: shown,
            history,
            other: Vec::new(),
        }
    }

    fn if_asked(&mut self, lookups: Lookups, look_up: impl FnOnce(&mut Self) -> Lookup) -> Lookup {
        if self.policies.asks_for(lookups) { look_up(self) } else { Lookup::NotAsked }
    }

    fn read(&mut self, query: &Query) -> Result<&'v Items, String> {
        let reading = self.view.read(query);
        self.is_complete &= reading.is_some();
        reading.ok_or_else(String::new)?.map_err(|why| why.message.clone())
    }

    fn find(&mut self, query: &Query, pick: impl FnOnce(&'v Items) -> Option<&'v Item>) -> Found<'v> {
        self.read(query).map(pick)
    }

    /// Puts what was found into its table, unless it is there already.
    fn enter(
        &mut self,
        table: &'static str,
        found: Found<'v>,
        add: impl FnOnce(&mut Self, &'v Item) -> u32,
    ) -> Lookup {
        let item = match found {
            Ok(Some(item)) => item,
            Ok(None) => return Lookup::Absent,
            Err(why) => return Lookup::Unreadable(why),
        };
        let key = (table, item.meta().uid.as_str());
        let place = self.places.get(&key).copied().unwrap_or_else(|| add(self, item));
        self.places.insert(key, place);
        Lookup::Present(place)
    }

    fn node(&mut self, pod: &Pod, nodes: Nodes) -> Lookup {
        let Some(name) = &pod.node_name else { return Lookup::Absent };
        let query = match nodes {
            Nodes::ByName { follow } => self.policies.nodes().named(name).following(follow),
            Nodes::All => self.policies.nodes(),
        };
        let found = self.find(&query, |nodes| nodes.named("", name));
        self.enter("nodes", found, |this, item| {
            this.facts.nodes.extend(item.node().map(|node| node.record.clone()));
            this.facts.nodes.len() as u32 - 1
        })
    }

    fn budgets(&mut self, pod: &Pod) -> Result<Vec<u32>, String> {
        if self.policies.request.route == wit::Route::Delete {
            return Err("this route does not read budgets".to_owned());
        }
        let query = Query::all(Kind::BUDGET).in_namespace(&pod.meta.namespace).following(self.follow);
        let reading = self.view.budgets_of(&query, &pod.meta);
        self.is_complete &= reading.is_some();
        let matching = reading.ok_or_else(String::new)?.map_err(|why| why.message.clone())?;
        let places = matching.into_iter().map(|budget| {
            *self.places.entry(("budgets", &budget.meta.uid)).or_insert_with(|| {
                self.budgets.push(budget.clone());
                push(&mut self.facts.budgets, budget.record.clone())
            })
        });
        Ok(places.collect())
    }

    /// The controller of `owned`. It and those above it are also added to `chain`, nearest first.
    fn owner(&mut self, owned: &wit::Meta, chain: &mut Vec<Found<'v>>) -> Lookup {
        let Some(reference) = owned.controller.as_ref().filter(|_| chain.len() < MAX_OWNERS) else {
            return Lookup::Absent;
        };
        let follow = self.follow && self.policies.asks_for(Lookups::OWNER_CHAIN);
        let query = Query::all(Kind::new(&reference.api_version, &reference.kind));
        let query = query.in_namespace(&owned.namespace).named(&reference.name).following(follow);
        let found = self.find(&query, |items| items.first().filter(|item| item.meta().uid == reference.uid));
        chain.push(found.clone());
        let owner = match found {
            Ok(Some(item)) => self.if_asked(Lookups::OWNER_CHAIN, |this| this.owner(item.meta(), chain)),
            _ => Lookup::Absent,
        };
        self.enter("workloads", found, |this, item| {
            let mark = Scaled::on(item.meta()).filter(|mark| mark.stands_on(item));
            let workload = wit::Workload {
                object: item.record(),
                replicas: item.replicas(),
                scaled_from: mark.map(|mark| mark.from),
                owner,
                autoscaler: this.if_asked(Lookups::AUTOSCALERS, |this| this.autoscaler(item)),
            };
            this.workloads.push(item.clone());
            push(&mut this.facts.workloads, workload)
        })
    }

    fn autoscaler(&mut self, workload: &Item) -> Lookup {
        let target = workload.target();
        let sizes_it = |autoscaler: &&Item| {
            matches!(autoscaler.detail(), Some(Detail::Autoscaler { target_kind, target_name, .. })
                if *target_kind == target.kind.name && *target_name == target.name)
        };
        let query = Query::all(Kind::AUTOSCALER).in_namespace(&target.namespace).following(self.follow);
        let found = self.find(&query, |all| all.iter().find(sizes_it));
        self.enter("autoscalers", found, |this, item| push(&mut this.facts.autoscalers, item.meta().clone()))
    }

    fn volume_claim(&mut self, namespace: &str, name: &str) -> Lookup {
        let query = Query::all(Kind::VOLUME_CLAIM).in_namespace(namespace).named(name).following(false);
        let found = self.find(&query, Items::first);
        self.enter("volume-claims", found, |this, item| {
            let (access_modes, volume) = match item.detail() {
                Some(Detail::VolumeClaim { access_modes, volume }) => (access_modes.clone(), volume.clone()),
                _ => Default::default(),
            };
            push(
                &mut this.facts.volume_claims,
                wit::VolumeClaim { meta: item.meta().clone(), access_modes, volume },
            )
        })
    }

    /// Owners above the last one with a selector, such as an operator's own resource, need not be readable.
    fn owner_peers(&mut self, namespace: &str, owners: &[Found<'v>]) -> Lookup {
        let selector = owners.iter().rev().find_map(|owner| owner.as_ref().ok().copied()??.pod_selector());
        match (selector, owners.first()) {
            (Some(selector), _) => self.peers(namespace, selector.to_string()),
            (None, Some(Err(why))) => Lookup::Unreadable(why.clone()),
            (None, _) => Lookup::Absent,
        }
    }

    fn peers(&mut self, namespace: &str, selector: String) -> Lookup {
        let query = peers_query(namespace, selector, self.follow);
        if let Some(place) = self.groups.iter().position(|group| *group == query) {
            return Lookup::Present(place as u32);
        }
        let pods = match self.read(&query) {
            Ok(pods) => pods.pods(),
            Err(why) => return Lookup::Unreadable(why),
        };
        let mut nodes = HashMap::new();
        let peer = |pod: &'v Arc<Pod>| {
            let node = nodes
                .entry(&pod.node_name)
                .or_insert_with(|| self.node(pod, Nodes::ByName { follow: false }));
            wit::Peer { pod: pod.shown(), node: node.clone() }
        };
        let peers = pods.map(peer).collect();
        self.groups.push(query);
        Lookup::Present(push(&mut self.facts.peer_groups, peers))
    }

    fn list_kinds(&mut self, namespaces: &BTreeSet<&str>) {
        // A kind with no namespace is the same list in each, so any will do where the call has none.
        let read_in = if namespaces.is_empty() { &BTreeSet::from(["default"]) } else { namespaces };
        let is_shown = |item: &&Item| {
            let namespace = item.meta().namespace.as_str();
            namespace.is_empty() || namespaces.contains(namespace)
        };
        for asked in &self.policies.needs.kinds {
            let query =
                Query::all(Kind::new(&asked.api_version, &asked.kind)).with_json(true).following(self.follow);
            let lists: Vec<_> =
                read_in.iter().map(|namespace| self.read(&query.clone().in_namespace(namespace))).collect();
            let objects = lists.into_iter().collect::<Result<Vec<_>, _>>().map(|lists| {
                let mut items: Vec<_> = lists.into_iter().flat_map(Items::iter).filter(is_shown).collect();
                items.sort_by_key(|item| (&item.meta().namespace, &item.meta().name));
                items.dedup_by_key(|item| &item.meta().uid);
                items.into_iter().map(Item::record).collect()
            });
            self.facts.listings.push(wit::Listing {
                api_version: asked.api_version.clone(),
                kind: asked.kind.clone(),
                objects,
            });
        }
    }
}

pub(super) fn peers_query(namespace: &str, selector: String, follow: bool) -> Query {
    Query::all(Kind::POD).in_namespace(namespace).labelled(Some(selector)).following(follow)
}

/// Present, absent, or unreadable for this reason.
type Found<'v> = Result<Option<&'v Item>, String>;

fn push<T>(table: &mut Vec<T>, entry: T) -> u32 {
    table.push(entry);
    table.len() as u32 - 1
}
