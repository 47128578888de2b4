//! Tells what manifests bring into a cluster from what it had before.

use std::collections::{BTreeSet, HashSet};

use super::causes::{Cause, Causes, Key};
use super::objects::{find, named, pods_of};
use super::play::Stage;
use super::{Audit, Undecided, cores, inspection};
use crate::view::{Item, Kind, Store};
use crate::{Error, Reason};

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

/// Makes a mere warning of each unknown that `base` has for the same workloads, since it is not the manifests'
/// doing. One that names no workload stays, as it may hide anything.
pub fn excuse_old_unknowns(base: Stage<'_>, audit: &mut Audit) -> Result<(), Error> {
    let store = &base.snapshot.store;
    let objects = audit.unknowns.iter().flat_map(|unknown| &unknown.objects);
    let pods = objects.filter_map(|object| find(store, object)).flat_map(|item| pods_of(store, item));
    let nodes: BTreeSet<_> = pods.filter_map(|pod| pod.node_name.as_deref()).collect();
    let nodes: Vec<_> = nodes.into_iter().filter(|node| store.get(&Kind::NODE, "", node).is_some()).collect();
    let plays = cores::try_map(&nodes, |node| base.play(node, None))?;

    let seen: HashSet<_> = plays.iter().flat_map(|play| &play.unknowns).flat_map(bearings).collect();
    let is_old = |unknown: &mut Undecided| {
        !unknown.objects.is_empty() && bearings(unknown).iter().all(|bearing| seen.contains(bearing))
    };
    for Undecided { reason, .. } in audit.unknowns.extract_if(.., is_old) {
        let message = format!("with or without the manifests, it cannot tell: {}", reason.message);
        audit.warnings.push(Reason { message, ..reason });
    }
    Ok(())
}

/// The unknown's code, with each of its workloads.
fn bearings(unknown: &Undecided) -> Vec<(String, String)> {
    unknown.objects.iter().map(|object| (unknown.reason.code.clone(), named(object))).collect()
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
