//! Looks up in the view what the policies need to see of some pods.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Dossier, Policies};
use crate::Error;
use crate::view::marks::{Mark, Scaled};
use crate::view::{Budget, Detail, Item, Items, Kind, Pod, Query, Reader};
use crate::wit::metadata::{Lookups, Needs};
use crate::wit::{self, Lookup};

/// Owner references can form a cycle.
const MAX_OWNERS: usize = 8;

/// One job's standing question: the policies, the request, and what they need to see for it.
pub struct Inquiry {
    pub policies: Policies,
    pub request: wit::Request,
    needs: Needs,
}

/// Where the nodes of a batch's own pods are read from.
#[derive(Clone, Copy)]
pub enum Nodes {
    /// Each by its name, followed or not.
    ByName { follow: bool },
    /// One list of them all.
    All,
}

impl Inquiry {
    pub fn new(policies: &Policies, mut request: wit::Request) -> Result<Self, Error> {
        request.grants.extend(policies.grants().iter().map(ToString::to_string));
        Ok(Self { needs: policies.needs(&request)?, policies: policies.clone(), request })
    }

    fn asks_for(&self, lookups: Lookups) -> bool {
        self.needs.lookups.intersects(lookups)
    }

    /// A query for objects that the policies will be asked about.
    pub fn subjects(&self, kind: Kind) -> Query {
        Query::all(kind).with_json(self.asks_for(Lookups::OBJECT_JSON))
    }

    pub fn nodes(&self) -> Query {
        Query::all(Kind::NODE).with_json(self.asks_for(Lookups::NODE_JSON))
    }

    /// The kinds whose JSON the policies see, in a job about pods.
    pub fn kinds_with_json(&self) -> impl Iterator<Item = Kind> {
        let own = [self.subjects(Kind::POD), self.nodes()].into_iter().filter(|query| query.json);
        own.map(|query| query.kind).chain(self.listed_kinds())
    }

    /// The kinds that the lookups of most pods will lead to, beyond nodes and budgets.
    pub fn likely_kinds(&self) -> impl Iterator<Item = Kind> {
        let owners = Lookups::CONTROLLER | Lookups::OWNER_CHAIN;
        let kinds = [
            (owners, Kind::REPLICA_SET),
            (owners, Kind::STATEFUL_SET),
            (Lookups::OWNER_CHAIN, Kind::DEPLOYMENT),
            (Lookups::AUTOSCALERS, Kind::AUTOSCALER),
            (Lookups::NAMESPACE, Kind::NAMESPACE),
            (Lookups::VOLUMES, Kind::VOLUME_CLAIM),
        ];
        kinds.into_iter().filter(|(lookups, _)| self.asks_for(*lookups)).map(|(_, kind)| kind)
    }

    /// The kinds that the policies have asked for by name.
    pub fn listed_kinds(&self) -> impl Iterator<Item = Kind> {
        self.needs.kinds.iter().map(|asked| Kind::new(&asked.api_version, &asked.kind))
    }

    /// None while any of it is still being read. Everything is asked for at once, so that the reads
    /// overlap. With `follow` false, nothing is watched.
    pub fn gather(
        &self,
        view: &Reader<'_>,
        pods: Vec<Arc<Pod>>,
        (nodes, follow): (Nodes, bool),
        history: impl Fn(&Pod) -> wit::History,
    ) -> Option<Dossier> {
        let mut gathering = Gathering {
            inquiry: self,
            view,
            follow,
            is_complete: true,
            facts: wit::Facts::default(),
            budgets: Vec::new(),
            workloads: Vec::new(),
            places: HashMap::new(),
            groups: Vec::new(),
        };
        let candidates = pods.iter().map(|pod| gathering.candidate(pod, nodes, history(pod))).collect();
        gathering.list_kinds(&pods);
        let Gathering { is_complete, facts, budgets, workloads, .. } = gathering;
        let batch = wit::Batch { request: self.request.clone(), now: 0, pods: candidates, facts };
        is_complete.then_some(Dossier { batch, pods, budgets, workloads })
    }

    /// None while they are being read.
    pub fn attachments(&self, view: &Reader<'_>, node: &str) -> Option<Result<Vec<wit::Attachment>, String>> {
        if !self.asks_for(Lookups::ATTACHMENTS) {
            return Some(Err("no policy asked for them".to_owned()));
        }
        let on_node = |item: &Item| match item.detail()? {
            Detail::Attachment(attachment) if attachment.node_name == node => Some(attachment.clone()),
            _ => None,
        };
        let all = view.read(&Query::all(Kind::ATTACHMENT))?;
        Some(all.map(|all| all.iter().filter_map(on_node).collect()).map_err(|why| why.message.clone()))
    }
}

struct Gathering<'a, 'v> {
    inquiry: &'a Inquiry,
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
        let claims = pod.volumes.iter().filter_map(|volume| match &volume.source {
            wit::VolumeSource::Claim(name) => Some(name),
            _ => None,
        });
        let inquiry = self.inquiry;
        let labels = inquiry.needs.peer_labels.iter().filter_map(|key| Some((key, pod.meta.label(key)?)));
        wit::Candidate {
            pod: pod.record.clone(),
            node: self.node(pod, nodes),
            budgets: self.budgets(pod),
            controller: self.if_asked(Lookups::CONTROLLER | Lookups::OWNER_CHAIN, |this| {
                this.owner(&pod.meta, &mut owners)
            }),
            namespace: self.if_asked(Lookups::NAMESPACE, |this| {
                let found = this
                    .find(&Query::all(Kind::NAMESPACE).named(namespace).following(this.follow), Items::first);
                this.enter("namespaces", found, |this, item| {
                    push(&mut this.facts.namespaces, item.meta().clone())
                })
            }),
            volume_claims: claims
                .map(|name| {
                    (name.clone(), self.if_asked(Lookups::VOLUMES, |this| this.volume_claim(namespace, name)))
                })
                .collect(),
            owner_peers: self.if_asked(Lookups::OWNER_PEERS, |this| this.owner_peers(namespace, &owners)),
            label_peers: labels
                .map(|(key, value)| (key.clone(), self.peers(namespace, format!("{key}={value}"))))
                .collect(),
            history,
            other: Vec::new(),
        }
    }

    fn if_asked(&mut self, lookups: Lookups, look_up: impl FnOnce(&mut Self) -> Lookup) -> Lookup {
        if self.inquiry.asks_for(lookups) { look_up(self) } else { Lookup::NotAsked }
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
            Nodes::ByName { follow } => self.inquiry.nodes().named(name).following(follow),
            Nodes::All => self.inquiry.nodes(),
        };
        let found = self.find(&query, |nodes| nodes.named("", name));
        self.enter("nodes", found, |this, item| {
            this.facts.nodes.extend(item.node().map(|node| node.record.clone()));
            this.facts.nodes.len() as u32 - 1
        })
    }

    fn budgets(&mut self, pod: &Pod) -> Result<Vec<u32>, String> {
        if self.inquiry.request.route == wit::Route::Delete {
            return Err("this route does not read budgets".to_owned());
        }
        let all =
            self.read(&Query::all(Kind::BUDGET).in_namespace(&pod.meta.namespace).following(self.follow))?;
        let matching = all.iter().filter_map(Item::budget).filter(|budget| budget.covers(&pod.meta));
        let places = matching.map(|budget| {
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
        let follow = self.follow && self.inquiry.asks_for(Lookups::OWNER_CHAIN);
        let query = Query::all(Kind::new(&reference.api_version, &reference.kind));
        let query = query.in_namespace(&owned.namespace).named(&reference.name).following(follow);
        let found = self.find(&query, |items| items.first().filter(|item| item.meta().uid == reference.uid));
        chain.push(found.clone());
        let owner = match found {
            Ok(Some(item)) => self.if_asked(Lookups::OWNER_CHAIN, |this| this.owner(item.meta(), chain)),
            _ => Lookup::Absent,
        };
        self.enter("workloads", found, |this, item| {
            let mark = Scaled::on(item.meta()).filter(|mark| item.replicas() == Some(mark.to));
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
            matches!(autoscaler.detail(), Some(Detail::Autoscaler { target_kind, target_name })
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
        let query =
            Query::all(Kind::POD).in_namespace(namespace).labelled(Some(selector)).following(self.follow);
        if let Some(place) = self.groups.iter().position(|group| *group == query) {
            return Lookup::Present(place as u32);
        }
        let pods = match self.read(&query) {
            Ok(pods) => pods.pods(),
            Err(why) => return Lookup::Unreadable(why),
        };
        let peer = |pod: &Arc<Pod>| wit::Peer {
            pod: pod.record.clone(),
            node: self.node(pod, Nodes::ByName { follow: false }),
        };
        let peers = pods.map(peer).collect();
        self.groups.push(query);
        Lookup::Present(push(&mut self.facts.peer_groups, peers))
    }

    fn list_kinds(&mut self, pods: &[Arc<Pod>]) {
        let mut namespaces: Vec<_> = pods.iter().map(|pod| pod.meta.namespace.as_str()).collect();
        namespaces.dedup();
        for asked in &self.inquiry.needs.kinds {
            let query =
                Query::all(Kind::new(&asked.api_version, &asked.kind)).with_json(true).following(self.follow);
            let lists: Vec<_> = namespaces
                .iter()
                .map(|namespace| self.read(&query.clone().in_namespace(namespace)))
                .collect();
            let objects = lists.into_iter().collect::<Result<Vec<_>, _>>().map(|lists| {
                // A kind with no namespace is the same list for each.
                let mut items: Vec<_> = lists.into_iter().flat_map(Items::iter).collect();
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

/// Present, absent, or unreadable for this reason.
type Found<'v> = Result<Option<&'v Item>, String>;

fn push<T>(table: &mut Vec<T>, entry: T) -> u32 {
    table.push(entry);
    table.len() as u32 - 1
}
