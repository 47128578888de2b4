//! The facts about a pod's workload that policies may ask for by name. `wit/types.wit` defines each.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::PodBatch;
use super::gather::peers_query;
use crate::kubernetes::TEMPLATE_HASH;
use crate::view::demands::Affinity;
use crate::view::marks::{Mark, Released};
use crate::view::{Deployment, Detail, Item, Kind, Pod, Query, Reader, Selector};
use crate::wit::metadata::Lookups;
use crate::wit::{self, Lookup};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fact {
    Replicas,
    Strategy,
    HashSelectors,
    Quota,
    Placement,
}

impl Fact {
    pub const ALL: [Self; 5] =
        [Self::Replicas, Self::Strategy, Self::HashSelectors, Self::Quota, Self::Placement];

    /// The fact that an entry of `needs.other` asks for.
    pub fn asked_by(need: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|fact| need.strip_prefix("fact:") == Some(fact.name()))
    }

    /// The kinds that it reads, and that nothing else does.
    pub fn kinds(self) -> Vec<Kind> {
        match self {
            Self::HashSelectors => vec![Kind::SERVICE, Kind::NETWORK_POLICY],
            Self::Quota => vec![Kind::QUOTA],
            Self::Replicas | Self::Strategy | Self::Placement => Vec::new(),
        }
    }

    /// The lookups that it implies.
    pub fn lookups(self) -> Lookups {
        if self == Self::Replicas { Lookups::OWNER_CHAIN } else { Lookups::OWNER_PEERS }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Replicas => "replicas",
            Self::Strategy => "strategy",
            Self::HashSelectors => "hash-selectors",
            Self::Quota => "quota",
            Self::Placement => "placement",
        }
    }
}

/// None while it is being read. The error is why it cannot be.
type Answer = Option<Result<Value, String>>;

/// Gives each pod those of these facts that its workload has. None while any is still being read.
pub fn add(facts: &[Fact], view: &Reader<'_>, follow: bool, mut gathered: PodBatch) -> Option<PodBatch> {
    if facts.is_empty() {
        return Some(gathered);
    }
    let mut is_complete = true;
    let mut known = HashMap::new();
    let mut entries = vec![Vec::new(); gathered.pods.len()];
    for (place, entries) in entries.iter_mut().enumerate() {
        let owners = gathered.owners_of(place);
        let Some(controller) = owners.first() else { continue };
        let replica = Replica { view, follow, gathered: &gathered, place, owners: &owners };
        let pod = &gathered.batch.pods[place].pod;
        for &fact in facts {
            // All pods of a controller share a count, and those with the same labels and node any other answer.
            let particulars = (fact != Fact::Replicas).then_some((&pod.meta.labels, &pod.node_name));
            let key = (fact, &pod.meta.namespace, controller.meta().uid.clone(), particulars);
            let Some(answer) = known.entry(key).or_insert_with(|| replica.answer(fact)) else { continue };
            match answer {
                Some(Ok(value)) => entries.push((fact.name().to_owned(), value.to_string())),
                Some(Err(why)) => entries.push((format!("{}-unreadable", fact.name()), why.clone())),
                None => is_complete = false,
            }
        }
    }
    drop(known);
    for (candidate, entries) in gathered.batch.pods.iter_mut().zip(entries) {
        candidate.other.extend(entries);
    }
    is_complete.then_some(gathered)
}

/// One pod of a workload.
struct Replica<'a, 'v> {
    view: &'a Reader<'v>,
    /// Whether its peers are watched.
    follow: bool,
    gathered: &'a PodBatch,
    place: usize,
    /// Nearest first.
    owners: &'a [Item],
}

impl Replica<'_, '_> {
    /// None if only a Deployment's pod has the fact, and this is none.
    fn answer(&self, fact: Fact) -> Option<Answer> {
        let deployment = self.owners.get(1).and_then(Item::deployment);
        match fact {
            Fact::Replicas => Some(self.replicas()),
            Fact::Strategy => deployment.map(|deployment| Some(Ok(strategy(deployment)))),
            Fact::HashSelectors => deployment.map(|_| self.hash_selectors()),
            Fact::Quota => deployment.map(|deployment| self.quota(deployment)),
            Fact::Placement => deployment.map(|deployment| self.placement(deployment)),
        }
    }

    fn replicas(&self) -> Answer {
        let Some(selector) = self.owners.iter().rev().find_map(Item::pod_selector) else {
            return Some(Ok(json!({"ready": null})));
        };
        let own = &self.candidate().pod.meta;
        let peers = match self.view.read(&peers_query(&own.namespace, selector.to_string(), self.follow))? {
            Ok(peers) => peers,
            Err(why) => return Some(Err(why.message.clone())),
        };
        // An operator's selector may span several StatefulSets, whose pods cannot stand in for each other.
        let is_replica = |peer: &Pod| match &peer.meta.controller {
            Some(owner) if own.controller_uid() == Some(&owner.uid) => true,
            Some(owner) => {
                owner.kind == Kind::REPLICA_SET.name && owner.api_version == Kind::REPLICA_SET.api_version
            }
            None => peer.is_released(),
        };
        Some(Ok(json!({"ready": peers.pods().filter(|peer| peer.is_healthy() && is_replica(peer)).count()})))
    }

    fn candidate(&self) -> &wit::Candidate {
        &self.gathered.batch.pods[self.place]
    }

    fn in_namespace(&self, kind: Kind) -> Query {
        Query::all(kind).in_namespace(&self.candidate().pod.meta.namespace).following(false)
    }

    fn unhashed(&self) -> wit::Meta {
        let mut meta = self.candidate().pod.meta.clone();
        meta.labels.retain(|(key, _)| key != TEMPLATE_HASH);
        meta
    }

    fn hash_selectors(&self) -> Answer {
        let readings =
            [Kind::SERVICE, Kind::NETWORK_POLICY].map(|kind| self.view.read(&self.in_namespace(kind)));
        let mut selecting: Vec<Item> = Vec::new();
        for reading in readings {
            match reading? {
                Ok(items) => selecting.extend(items.iter().cloned()),
                Err(why) if why.no_such_kind => {}
                Err(why) => return Some(Err(why.message.clone())),
            }
        }
        if let Err(why) = &self.candidate().budgets {
            return Some(Err(why.clone()));
        }
        selecting.extend(self.gathered.budgets_of(self.place).into_iter().flatten().map(Item::Budget));

        let (before, after) = (&self.candidate().pod.meta, self.unhashed());
        let objects: Vec<_> = (selecting.iter())
            .filter(|item| selectors(item).iter().any(|it| it.matches(before) != it.matches(&after)))
            .map(|item| format!("{} {}", item.kind().name, item.meta()))
            .collect();
        Some(Ok(json!({"objects": objects})))
    }

    fn quota(&self, deployment: &Deployment) -> Answer {
        // Never read again while it is wanted: a later read would count the job's own replacements.
        let quotas = match self.view.read_since(&self.in_namespace(Kind::QUOTA), Timestamp::MIN)? {
            Ok(quotas) => quotas,
            Err(why) => return Some(Err(why.message.clone())),
        };
        let mut rooms = Vec::new();
        for quota in quotas.iter() {
            let Some(Detail::Quota { left }) = quota.detail() else { continue };
            for (resource, amount) in &left.0 {
                let room = amount.checked_div(charge(deployment, resource));
                let limit = || format!("{resource} of ResourceQuota {}", quota.meta());
                rooms.extend(room.map(|room| (u32::try_from(room).unwrap_or(u32::MAX), limit())));
            }
        }
        let (room, limit) = rooms.into_iter().min().unzip();
        Some(Ok(json!({"room": room, "limit": limit.unwrap_or_default()})))
    }

    fn placement(&self, deployment: &Deployment) -> Answer {
        let (meta, mut needed) = (self.unhashed(), None);
        // A drained node is no place for a replacement anyway, so a term about hosts costs no list of nodes.
        let repels_itself = |term: &&Affinity| {
            term.topology_key != Deployment::HOST_LABEL
                && (term.namespaces.is_empty() || term.namespaces.contains(&meta.namespace))
                && term.label_selector.as_ref().is_some_and(|selector| selector.matches(&meta))
        };
        for term in deployment.demands.anti_affinity.iter().filter(repels_itself) {
            if self.needs_own_domain(deployment, &term.topology_key)? {
                needed = Some(&term.topology_key);
            }
        }
        Some(Ok(json!({"pinned": deployment.is_pinned, "needsOwnDomain": needed})))
    }

    /// Whether the pod's domain has another node for a replacement, and every other such node is in a
    /// sibling's domain. None while the nodes are being read.
    fn needs_own_domain(&self, deployment: &Deployment, key: &str) -> Option<bool> {
        let (candidate, facts) = (self.candidate(), &self.gathered.batch.facts);
        let (Ok(nodes), Lookup::Present(group)) =
            (self.view.read(&Query::all(Kind::NODE).following(false))?, &candidate.owner_peers)
        else {
            return Some(false);
        };
        let domain_of = |pod: &wit::Pod| nodes.named("", pod.node_name.as_deref()?)?.meta().label(key);
        let siblings = facts.peer_groups[*group as usize].iter().map(|peer| &peer.pod);
        let staying = siblings.filter(|pod| pod.is_active() && pod.meta.label(Released::KEY).is_none());
        let taken: BTreeSet<_> = staying.filter_map(domain_of).collect();
        let open: BTreeSet<_> = (nodes.iter().filter_map(Item::node))
            .filter(|node| !node.unschedulable && candidate.pod.node_name.as_ref() != Some(&node.meta.name))
            .filter(|node| deployment.demands.selects(&node.meta))
            .map(|node| node.meta.label(key))
            .collect();
        let is_taken = |domain: &Option<&str>| domain.is_some_and(|domain| taken.contains(domain));
        Some(open.contains(&domain_of(&candidate.pod)) && open.iter().all(is_taken))
    }
}

fn strategy(deployment: &Deployment) -> Value {
    json!({
        "recreates": deployment.recreates,
        "maxSurge": deployment.max_surge,
        "paused": deployment.is_paused,
        "progressDeadlineSeconds": deployment.progress_deadline_seconds,
    })
}

/// Those by which a Service, a budget or a NetworkPolicy picks pods.
fn selectors(item: &Item) -> &[Selector] {
    match (item.budget(), item.detail()) {
        (Some(budget), _) => budget.selector.as_slice(),
        (_, Some(Detail::NetworkPolicy(selectors))) => selectors,
        _ => item.pod_selector().map(std::slice::from_ref).unwrap_or_default(),
    }
}

/// What one more pod takes of a quota's resource.
fn charge(deployment: &Deployment, resource: &str) -> i64 {
    match resource.strip_prefix("limits.") {
        Some(name) => deployment.limits.of(name),
        None => {
            let name = ["requests.", "count/"].into_iter().find_map(|prefix| resource.strip_prefix(prefix));
            deployment.demands.requests.of(name.unwrap_or(resource))
        }
    }
}

#[cfg(test)]
mod tests;
