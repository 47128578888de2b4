//! Tells what manifests bring into a cluster from what it had before.

use std::collections::{BTreeSet, HashSet};

use super::causes::{Cause, Causes, Key};
use super::objects::{find, pods_of};
use super::play::Stage;
use super::{cores, inspection};
use crate::Error;
use crate::view::{Item, Kind, Store};

/// The keys of the causes that `base`, the cluster without the manifests, does not have.
///
/// Only a node where a cause could show is played a second time, and only until that cause has shown.
pub fn new_causes(base: Stage<'_>, causes: &Causes) -> Result<BTreeSet<Key>, Error> {
    let store = &base.snapshot.store;
    let idle = inspection::budgets_without_pods(store);
    let mut unseen: Vec<_> = causes.iter().filter(|(key, _)| !idle.contains_key(*key)).collect();
    let mut played = HashSet::new();
    // An old cause nearly always shows on the first of its nodes.
    for most in [1, usize::MAX] {
        let nodes = unseen.iter().flat_map(|&(_, cause)| haunts(store, cause).take(most));
        let nodes: Vec<_> = nodes.filter(|node| played.insert(*node)).collect();
        let plays = cores::try_map(&nodes, |node| base.play(node, None))?;
        let seen: BTreeSet<_> =
            plays.iter().flat_map(|play| play.causes.keys().chain(play.doubted.keys())).collect();
        unseen.retain(|(key, _)| !seen.contains(key));
    }
    Ok(unseen.into_iter().map(|(key, _)| key.clone()).collect())
}

/// The nodes where the cause could show before the change: those that its pods were on.
fn haunts<'a>(base: &'a Store, cause: &'a Cause) -> impl Iterator<Item = &'a str> {
    let workloads = cause.workloads.values().filter_map(move |workload| find(base, &workload.subject));
    let budgets = (cause.budgets.iter())
        .filter_map(move |budget| base.get(&Kind::BUDGET, &budget.meta.namespace, &budget.meta.name));
    let pods = workloads.chain(budgets).flat_map(move |item: &'a Item| pods_of(base, item));
    // A cause with no workload is about the nodes themselves.
    let own = cause.nodes.iter().filter(move |_| cause.workloads.is_empty()).map(String::as_str);
    let nodes = pods.filter_map(|pod| pod.node_name.as_deref()).chain(own);
    nodes.filter(move |node| base.get(&Kind::NODE, "", node).is_some())
}
