//! Lays a scene's pods out as the host would.

use super::{PodBuilder, WorkloadBuilder};
use crate::batch::{DRAIN_STARTED, FORMER_CONTROLLER};
use crate::bindings::types::{Candidate, Facts, Lookup, Peer, Workload};
use crate::objects::{Meta, Node, VolumeSource};
use crate::{Lookups, Needs};

pub(super) struct Tables<'a> {
    needs: &'a Needs,
    unreadable: Lookups,
    /// Every pod of the scene, those that are only peers included.
    everyone: Vec<&'a PodBuilder>,
    pub(super) facts: Facts,
}

pub(super) fn intern<T: PartialEq>(table: &mut Vec<T>, entry: T) -> u32 {
    let index = table.iter().position(|known| *known == entry).unwrap_or_else(|| {
        table.push(entry);
        table.len() - 1
    });
    index as u32
}

fn look_up<T: PartialEq>(table: &mut Vec<T>, entry: Option<T>) -> Lookup {
    entry.map_or(Lookup::Absent, |entry| Lookup::Present(intern(table, entry)))
}

impl<'a> Tables<'a> {
    pub(super) fn new(needs: &'a Needs, unreadable: Lookups, everyone: Vec<&'a PodBuilder>) -> Self {
        let facts = Facts {
            nodes: Vec::new(),
            budgets: Vec::new(),
            workloads: Vec::new(),
            autoscalers: Vec::new(),
            namespaces: Vec::new(),
            volume_claims: Vec::new(),
            peer_groups: Vec::new(),
            listings: Vec::new(),
        };
        Self { needs, unreadable, everyone, facts }
    }

    pub(super) fn candidate(&mut self, given: &PodBuilder) -> Candidate {
        let mut pod = given.pod.clone();
        self.hide_json(&mut pod.meta, Lookups::OBJECT_JSON);
        let other = given.other.iter().filter(|(key, _)| self.shows(key)).cloned().collect();
        let budgets = given.budgets.iter().map(|budget| intern(&mut self.facts.budgets, budget.clone()));
        Candidate {
            other,
            pod,
            budgets: Ok(budgets.collect()),
            node: self.node(given.node.clone()),
            controller: self.workload(given.controller.as_ref(), Self::CHAIN | Lookups::CONTROLLER),
            namespace: self.if_asked(Lookups::NAMESPACE, |tables| {
                look_up(&mut tables.facts.namespaces, Some(given.namespace.clone()))
            }),
            volume_claims: self.volume_claims(given),
            owner_peers: self.owner_peers(given),
            label_peers: self.label_peers(given),
            history: given.history.clone(),
        }
    }

    /// Whether an entry of a candidate's `other` is given unasked, or is a fact that was asked for.
    fn shows(&self, key: &str) -> bool {
        [DRAIN_STARTED, FORMER_CONTROLLER].contains(&key)
            || self.needs.other.contains(&format!("fact:{}", key.trim_end_matches("-unreadable")))
    }

    const CHAIN: Lookups = Lookups::OWNER_CHAIN.union(Lookups::AUTOSCALERS).union(Lookups::OWNER_PEERS);

    fn if_asked(&mut self, any_of: Lookups, find: impl FnOnce(&mut Self) -> Lookup) -> Lookup {
        self.if_asked_by(any_of, any_of, find)
    }

    fn if_asked_by(
        &mut self,
        any_of: Lookups,
        read: Lookups,
        find: impl FnOnce(&mut Self) -> Lookup,
    ) -> Lookup {
        if !self.needs.lookups.intersects(any_of) {
            Lookup::NotAsked
        } else if self.unreadable.intersects(read) {
            Lookup::Unreadable("forbidden".to_owned())
        } else {
            find(self)
        }
    }

    pub(super) fn hide_json(&self, meta: &mut Meta, unless: Lookups) {
        meta.json.take_if(|_| !self.needs.lookups.contains(unless));
    }

    fn node(&mut self, mut node: Option<Node>) -> Lookup {
        if let Some(node) = &mut node {
            self.hide_json(&mut node.meta, Lookups::NODE_JSON);
        }
        look_up(&mut self.facts.nodes, node)
    }

    fn workload(&mut self, given: Option<&WorkloadBuilder>, asked_by: Lookups) -> Lookup {
        self.if_asked_by(asked_by, Lookups::CONTROLLER | Lookups::OWNER_CHAIN, |tables| {
            let workload = given.map(|given| Workload {
                object: given.object.clone(),
                replicas: given.replicas,
                scaled_from: given.scaled_from,
                owner: tables.workload(given.owner.as_deref(), Self::CHAIN),
                autoscaler: tables.if_asked(Lookups::AUTOSCALERS, |tables| {
                    look_up(&mut tables.facts.autoscalers, given.autoscaler.clone())
                }),
            });
            look_up(&mut tables.facts.workloads, workload)
        })
    }

    fn volume_claims(&mut self, given: &PodBuilder) -> Vec<(String, Lookup)> {
        let mut claims = Vec::new();
        for volume in &given.pod.volumes {
            if let VolumeSource::Claim(name) = &volume.source {
                let claim = given.claims.iter().find(|claim| claim.meta.name == *name).cloned();
                let found =
                    self.if_asked(Lookups::VOLUMES, |tables| look_up(&mut tables.facts.volume_claims, claim));
                claims.push((name.clone(), found));
            }
        }
        claims
    }

    fn owner_peers(&mut self, given: &PodBuilder) -> Lookup {
        let topmost =
            |pod: &PodBuilder| pod.controller.as_ref().map(|owner| owner.topmost().meta.uid.clone());
        self.if_asked(Lookups::OWNER_PEERS, |tables| match topmost(given) {
            None => Lookup::Absent,
            owner => tables.group(|peer| topmost(peer) == owner),
        })
    }

    fn label_peers(&mut self, given: &PodBuilder) -> Vec<(String, Lookup)> {
        let meta = &given.pod.meta;
        let keys = self.needs.peer_labels.iter().filter(|key| meta.label(key).is_some());
        keys.map(|key| {
            let alike = |peer: &PodBuilder| {
                peer.pod.meta.namespace == meta.namespace && peer.pod.meta.label(key) == meta.label(key)
            };
            (key.clone(), self.group(alike))
        })
        .collect()
    }

    fn group(&mut self, belongs: impl Fn(&PodBuilder) -> bool) -> Lookup {
        let mut members: Vec<_> = self.everyone.iter().copied().filter(|pod| belongs(pod)).collect();
        members.sort_by_key(|peer| &peer.pod.meta.name);
        let peers =
            members.iter().map(|peer| Peer { pod: peer.pod.clone(), node: self.node(peer.node.clone()) });
        let mut peers: Vec<_> = peers.collect();
        for peer in &mut peers {
            peer.pod.meta.json = None;
        }
        look_up(&mut self.facts.peer_groups, Some(peers))
    }
}
