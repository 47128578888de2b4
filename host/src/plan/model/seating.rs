//! Where the pods of a snapshot are, as the scheduler knows it at the start.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::site::Site;
use crate::Snapshot;
use crate::view::demands::{Affinity, Demands, Topology};
use crate::view::filing::{self, Heading};
use crate::view::{Item, Kind, Node, Stored};
use crate::wit::Meta;

pub struct Seating {
    pub sites: Vec<Arc<Site>>,
    /// Of each node, by name, in `sites`.
    pub places: Arc<HashMap<String, usize>>,
    /// Those that have pods.
    pub namespaces: BTreeSet<String>,
    pub loners: Loners,
    pub domain_counts: DomainCounts,
    /// Whether any pod names a node that is not there.
    pub lacks_nodes: bool,
}

impl Seating {
    pub fn new(snapshot: &Snapshot) -> Self {
        let Snapshot { store, details, .. } = snapshot;
        let nodes = || store.all(&Kind::NODE).filter_map(Item::node);
        let site = |node: &Arc<Node>| {
            let name = &node.meta.name;
            let volume_limit = details.volume_limits.get(name).copied();
            Site::new(node.clone(), details.allocatable.get(name).cloned(), volume_limit)
        };
        let mut sites: Vec<_> = nodes().map(site).collect();
        let places: HashMap<_, _> =
            nodes().enumerate().map(|(place, node)| (node.meta.name.clone(), place)).collect();
        let (mut namespaces, mut loners, mut lacks_nodes) = (BTreeSet::new(), Loners::default(), false);
        for pod in store.stored(&Kind::POD) {
            namespaces.insert(&pod.common_meta().namespace);
            let unfinished = pod.common().filter(|pod| !pod.is_finished());
            let Some((common, node)) = unfinished.zip(pod.node_name()) else { continue };
            let Some(site) = places.get(node).map(|place| &mut sites[*place]) else {
                lacks_nodes = true;
                continue;
            };
            let details = &details.pods[pod.uid()];
            site.lowest_priority = site.lowest_priority.min(common.priority);
            site.may_get_room |= details.may_finish;
            site.seat(&details.demands, pod.claims().count());
            loners.add(pod, &details.demands);
        }
        Self {
            sites: sites.into_iter().map(Arc::new).collect(),
            places: Arc::new(places),
            namespaces: namespaces.into_iter().cloned().collect(),
            loners,
            domain_counts: DomainCounts::default(),
            lacks_nodes,
        }
    }
}

/// How many domains there are to spread over. Most workloads ask the same, and rehearsals share the answers for as
/// long as they have the same nodes.
#[derive(Clone, Default)]
pub struct DomainCounts(Arc<Mutex<HashMap<Topology, usize>>>);

impl DomainCounts {
    pub fn of(&self, topology: Topology, count: impl FnOnce() -> usize) -> usize {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(topology).or_insert_with(count)
    }
}

/// The placed pods that have each term of anti-affinity, filed under a label that the term requires.
#[derive(Default)]
pub struct Loners(HashMap<Heading, Vec<Term>>);

struct Term {
    /// The term is at this place in their `anti_affinity`.
    demands: Arc<Demands>,
    place: usize,
    pods: Vec<Arc<Stored>>,
}

impl Term {
    fn affinity(&self) -> &Affinity {
        &self.demands.anti_affinity[self.place]
    }
}

impl Loners {
    pub fn add(&mut self, pod: &Arc<Stored>, demands: &Arc<Demands>) {
        for (place, affinity) in demands.anti_affinity.iter().enumerate() {
            // A term with no selector is about no pod.
            let heading = affinity.label_selector.as_ref().and_then(|it| filing::required("", it).pop());
            let Some(terms) = heading.map(|heading| self.0.entry(heading).or_default()) else { continue };
            match terms.iter_mut().rfind(|term| term.affinity() == affinity) {
                Some(term) => term.pods.push(pod.clone()),
                None => terms.push(Term { demands: demands.clone(), place, pods: vec![pod.clone()] }),
            }
        }
    }

    /// The terms that select the pod's labels, each with the pods that have it.
    pub fn against<'s>(&'s self, pod: &'s Meta) -> impl Iterator<Item = (&'s Affinity, &'s [Arc<Stored>])> {
        let terms = filing::offered("", pod).filter_map(|heading| self.0.get(&heading)).flatten();
        let terms = terms.map(|term| (term.affinity(), term.pods.as_slice()));
        terms.filter(|(term, _)| term.label_selector.as_ref().is_some_and(|selector| selector.matches(pod)))
    }
}
