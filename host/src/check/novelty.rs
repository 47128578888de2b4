//! Tells what manifests bring into a cluster from what it had before.

use std::collections::{BTreeSet, HashSet};

use super::causes::{Cause, Causes, Key};
use super::objects::{named, pods_of};
use super::play::Stage;
use super::{Audit, Undecided, inspection};
use crate::view::{Item, Kind, Store};
use crate::{Error, Reason, cores};

/// The cluster without the manifests, and what the plays of its nodes have shown so far.
pub struct Base<'a> {
    stage: Stage<'a>,
    played: HashSet<String>,
    causes: BTreeSet<Key>,
    bearings: HashSet<Bearing>,
}

/// An unknown's code, and one of its workloads.
type Bearing = (String, String);

impl<'a> Base<'a> {
    pub fn new(stage: Stage<'a>) -> Self {
        Self { stage, played: HashSet::new(), causes: BTreeSet::new(), bearings: HashSet::new() }
    }

    /// The keys of those causes that it does not have.
    ///
    /// Only a node where a cause could show is played, and only until that cause has shown.
    pub fn new_causes(&mut self, causes: &Causes) -> Result<BTreeSet<Key>, Error> {
        let store = &self.stage.snapshot.store;
        let idle = inspection::budgets_without_pods(store);
        let mut unseen: Vec<_> = causes.iter().filter(|(key, _)| !idle.contains_key(*key)).collect();
        // An old cause nearly always shows on the first of its nodes.
        for most in [1, usize::MAX] {
            self.play(unseen.iter().flat_map(|&(_, cause)| haunts(store, cause).take(most)))?;
            unseen.retain(|(key, _)| !self.causes.contains(*key));
        }
        Ok(unseen.into_iter().map(|(key, _)| key.clone()).collect())
    }

    /// Makes a mere warning of each unknown that it has for the same workloads, since that is not the manifests'
    /// doing. One that names no workload stays, as it may hide anything.
    pub fn excuse_old_unknowns(&mut self, audit: &mut Audit) -> Result<(), Error> {
        let store = &self.stage.snapshot.store;
        let objects = audit.unknowns.iter().flat_map(|unknown| &unknown.objects);
        let pods = objects.filter_map(|object| store.find(object)).flat_map(|item| pods_of(store, item));
        let nodes = pods.filter_map(|pod| pod.node_name.as_deref());
        self.play(nodes.filter(|node| store.get(&Kind::NODE, "", node).is_some()))?;

        let is_old = |unknown: &mut Undecided| {
            !unknown.objects.is_empty() && bearings(unknown).iter().all(|it| self.bearings.contains(it))
        };
        for Undecided { reason, .. } in audit.unknowns.extract_if(.., is_old) {
            let message = format!("with or without the manifests, it cannot tell: {}", reason.message);
            audit.warnings.push(Reason { message, ..reason });
        }
        Ok(())
    }

    /// Plays those of the nodes that have not been played yet.
    fn play<'n>(&mut self, nodes: impl Iterator<Item = &'n str>) -> Result<(), Error> {
        let nodes: Vec<_> = nodes.filter(|node| self.played.insert((*node).to_owned())).collect();
        let stage = self.stage;
        for play in cores::try_map(&nodes, |node| stage.play(node, None))? {
            self.bearings.extend(play.unknowns.iter().flat_map(bearings));
            self.causes.extend(play.causes.into_keys().chain(play.doubted.into_keys()));
        }
        Ok(())
    }
}

fn bearings(unknown: &Undecided) -> Vec<Bearing> {
    unknown.objects.iter().map(|object| (unknown.reason.code.clone(), named(object))).collect()
}

/// The nodes where the cause could show before the change: those that its pods were on.
fn haunts<'a>(base: &'a Store, cause: &'a Cause) -> impl Iterator<Item = &'a str> {
    let workloads = cause.workloads.values().filter_map(move |workload| base.find(&workload.subject));
    let budgets = (cause.budgets.iter())
        .filter_map(move |budget| base.get(&Kind::BUDGET, &budget.meta.namespace, &budget.meta.name));
    let pods = workloads.chain(budgets).flat_map(move |item: &'a Item| pods_of(base, item));
    // A cause with no workload is about the nodes themselves.
    let own = cause.nodes.iter().filter(move |_| cause.workloads.is_empty()).map(String::as_str);
    let nodes = pods.filter_map(|pod| pod.node_name.as_deref()).chain(own);
    nodes.filter(move |node| base.get(&Kind::NODE, "", node).is_some())
}
