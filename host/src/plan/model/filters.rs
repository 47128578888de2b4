//! The scheduler's filters: may this pod go on that node?

use std::fmt;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Model;
use super::site::Site;
use crate::snapshot::details::Details;
use crate::snapshot::reach::Reach;
use crate::view::demands::{Affinity, Demands, Spread};
use crate::view::{Item, Kind, Pod, Stored};
use crate::wit::{self, Meta};

/// Why a pod cannot go on a node. Those from `Lacks` on depend on the other pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misfit<'a> {
    Cordoned,
    NotReady,
    Tainted(&'a str),
    Unselected,
    AwayFromVolume,
    Lacks(&'a str),
    PortTaken,
    Affinity,
    AntiAffinity,
    Spread,
}

impl Misfit<'_> {
    pub fn depends_on_other_pods(self) -> bool {
        self >= Self::Lacks("")
    }
}

impl fmt::Display for Misfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cordoned => f.write_str("cordoned"),
            Self::NotReady => f.write_str("not Ready"),
            Self::Tainted(key) => write!(f, "tainted {key}"),
            Self::Unselected => f.write_str("outside its node selector or affinity"),
            Self::AwayFromVolume => f.write_str("outside its volume's node affinity"),
            Self::Lacks("pods") => f.write_str("full of pods"),
            Self::Lacks(resource) => write!(f, "short of {resource}"),
            Self::PortTaken => f.write_str("using its host port"),
            Self::Affinity => f.write_str("against its pod affinity"),
            Self::AntiAffinity => f.write_str("against pod anti-affinity"),
            Self::Spread => f.write_str("against its topology spread"),
        }
    }
}

/// A topology key and one of its values.
type Domain<'a> = (&'a str, &'a str);

/// What one pod's filters need to know of the whole cluster, worked out once.
pub struct Filters<'a> {
    pod: &'a Pod,
    demands: &'a Demands,
    details: &'a Details,
    volumes: Vec<&'a Reach>,
    /// Where pods are that it must be near. None if anywhere will do.
    attracting: Option<HashSet<Domain<'a>>>,
    repelling: HashSet<Domain<'a>>,
    repelling_keys: Vec<&'a str>,
    /// For each spread constraint: the pods in each domain, and the most that one may have to take this pod.
    spreads: Vec<(&'a Spread, HashMap<&'a str, usize>, Option<usize>)>,
}

fn untolerated<'a>(pod: &Pod, node: &'a wit::Node) -> Option<Misfit<'a>> {
    if node.unschedulable && !pod.tolerates_cordon() {
        return Some(Misfit::Cordoned);
    }
    let mut binding = node.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
    let taint = binding.find(|taint| !pod.tolerates(&taint.key, &taint.value, &taint.effect))?;
    Some(Misfit::Tainted(&taint.key))
}

/// The filters that depend on no other pod, and on no volume.
pub fn check_node<'a>(pod: &Pod, demands: &Demands, node: &'a wit::Node) -> Result<(), Misfit<'a>> {
    match untolerated(pod, node) {
        Some(misfit) => Err(misfit),
        None if !node.ready => Err(Misfit::NotReady),
        None if !demands.selects(&node.meta) => Err(Misfit::Unselected),
        None => Ok(()),
    }
}

impl Demands {
    /// Whether the pod may count towards one of these spread constraints.
    pub fn spreads(&self, pod: &Pod) -> bool {
        self.spread.iter().flat_map(|spread| &spread.label_selector).any(|it| it.matches(&pod.meta))
    }

    /// Whether any of these constraints may be about the pod.
    pub fn mention(&self, pod: &Pod) -> bool {
        let terms = self.affinity.iter().chain(&self.anti_affinity);
        self.spreads(pod) || terms.flat_map(|term| &term.label_selector).any(|it| it.matches(&pod.meta))
    }
}

impl<'a> Filters<'a> {
    pub fn new(model: &'a Model<'_>, pod: &'a Pod) -> Self {
        let demands = &*model.details(pod).demands;
        let domain = |other: &Stored, key: &'a str| {
            Some((key, model.scheduler.site(other.node_name()?)?.node.meta.label(key)?))
        };
        let is_placed = |other: &&Arc<Stored>| {
            other.node_name().is_some() && other.common().is_some_and(|it| !it.is_finished())
        };

        let attracting = demands.affinity.first().and_then(|first| {
            let meets_all =
                |other: &Meta| demands.affinity.iter().all(|term| model.is_meant(term, &pod.meta, other));
            let others = model.pods_meant(first, &pod.meta).into_iter().filter(is_placed);
            let domains: HashSet<_> = (others.filter(|other| meets_all(other.common_meta())))
                .flat_map(|other| {
                    demands.affinity.iter().filter_map(move |term| domain(other, &term.topology_key))
                })
                .collect();
            // The first pod of a group that keeps together may go anywhere.
            (!domains.is_empty() || !meets_all(&pod.meta)).then_some(domains)
        });

        let mut repelling = HashSet::default();
        for term in &demands.anti_affinity {
            let others = model.pods_meant(term, &pod.meta).into_iter().filter(is_placed);
            repelling.extend(others.filter_map(|other| domain(other, &term.topology_key)));
        }
        for (term, others) in model.scheduler.loners(pod) {
            let others = others.iter().filter(|other| model.is_meant(term, other.common_meta(), &pod.meta));
            repelling.extend(others.filter_map(|other| domain(other, &term.topology_key)));
        }
        let repelling_keys =
            repelling.iter().map(|(key, _)| *key).collect::<HashSet<_>>().into_iter().collect();

        let spreads =
            demands.spread.iter().map(|spread| Self::count_spread(model, pod, demands, spread)).collect();
        Self {
            pod,
            demands,
            details: &model.snapshot.details,
            volumes: model.volume_reaches(pod),
            attracting,
            repelling,
            repelling_keys,
            spreads,
        }
    }

    fn count_spread<'snapshot>(
        model: &'a Model<'snapshot>,
        pod: &Pod,
        demands: &'snapshot Demands,
        spread: &'snapshot Spread,
    ) -> (&'a Spread, HashMap<&'a str, usize>, Option<usize>) {
        let domain = |site: &'a Site| {
            let node = &site.node;
            let counts = demands.spread.iter().all(|each| node.meta.label(&each.topology_key).is_some())
                && (spread.node_affinity_policy == "Ignore" || demands.selects(&node.meta))
                && (spread.node_taints_policy != "Honor" || untolerated(pod, node).is_none());
            node.meta.label(&spread.topology_key).filter(|_| counts)
        };
        let count_domains =
            || model.scheduler.sites().iter().filter_map(|site| domain(site)).collect::<HashSet<_>>().len();
        let domains = (demands.topology(spread))
            .map_or_else(count_domains, |topology| model.scheduler.domain_counts.of(topology, count_domains));
        let mut counts = HashMap::default();
        let selector = spread.label_selector.as_ref();
        let is_alike = |other: &Meta| {
            let mut keys = spread.match_label_keys.iter();
            keys.all(|key| pod.meta.label(key).is_none_or(|own| other.label(key) == Some(own)))
        };
        // The scheduler takes an empty selector to count no pod.
        let others =
            selector.filter(|it| !it.is_empty()).map(|it| model.store.select_stored(&pod.meta.namespace, it));
        let counted =
            others.into_iter().flatten().filter(|other| other.is_active() && is_alike(other.common_meta()));
        for value in counted.filter_map(|other| domain(model.scheduler.site(other.node_name()?)?)) {
            *counts.entry(value).or_default() += 1;
        }
        let least = counts
            .values()
            .min()
            .filter(|_| counts.len() == domains && domains >= spread.min_domains)
            .copied()
            .unwrap_or(0);
        let itself = usize::from(selector.is_some_and(|selector| selector.matches(&pod.meta)));
        (spread, counts, least.saturating_add(spread.max_skew).checked_sub(itself))
    }

    pub fn check(&self, site: &'a Site) -> Result<(), Misfit<'a>> {
        let (node, demands) = (&site.node, self.demands);
        let require = |holds: bool, misfit| if holds { Ok(()) } else { Err(misfit) };
        let domain = |key: &'a str| Some((key, node.meta.label(key)?));
        check_node(self.pod, demands, node)?;
        require(self.volumes.iter().all(|volume| volume.includes(&node.meta)), Misfit::AwayFromVolume)?;
        for (name, amount) in &demands.requests.0 {
            let has_room = site.free(name).is_none_or(|free| *amount <= free);
            require(has_room || site.leaves_to_dra(name, self.details), Misfit::Lacks(name))?;
        }
        let is_taken = |port| site.ports.iter().any(|taken| taken.clashes_with(port));
        require(!demands.ports.iter().any(is_taken), Misfit::PortTaken)?;

        let is_near = |term: &'a Affinity| {
            domain(&term.topology_key)
                .is_some_and(|here| self.attracting.iter().all(|wanted| wanted.contains(&here)))
        };
        require(demands.affinity.iter().all(is_near), Misfit::Affinity)?;
        let mut domains = self.repelling_keys.iter().filter_map(|key| domain(key));
        require(!domains.any(|here| self.repelling.contains(&here)), Misfit::AntiAffinity)?;
        for (spread, counts, most) in &self.spreads {
            let count =
                node.meta.label(&spread.topology_key).map(|value| counts.get(value).copied().unwrap_or(0));
            require(count.zip(*most).is_some_and(|(count, most)| count <= most), Misfit::Spread)?;
        }
        Ok(())
    }
}

impl Model<'_> {
    /// Whether the place of `other` may decide where the pod with these demands can go.
    pub(super) fn is_constrained_by(&self, pod: &Pod, demands: &Demands, other: &Pod) -> bool {
        let mut terms = demands.affinity.iter().chain(&demands.anti_affinity);
        (demands.spreads(other) && pod.meta.namespace == other.meta.namespace)
            || terms.any(|term| self.is_meant(term, &pod.meta, &other.meta))
    }

    /// Whether a term of the pod `owner` is about the pod `other`.
    fn is_meant(&self, term: &Affinity, owner: &Meta, other: &Meta) -> bool {
        term.label_selector.as_ref().is_some_and(|selector| selector.matches(other))
            && self.is_in_scope(term, owner, &other.namespace)
    }

    fn is_in_scope(&self, term: &Affinity, owner: &Meta, namespace: &str) -> bool {
        let labelled = || self.store.get(&Kind::NAMESPACE, "", namespace).map(Item::meta);
        term.namespaces.iter().any(|listed| listed == namespace)
            || match &term.namespace_selector {
                Some(selector) => {
                    selector.is_empty() || labelled().is_some_and(|meta| selector.matches(meta))
                }
                None => term.namespaces.is_empty() && namespace == owner.namespace,
            }
    }

    fn pods_meant(&self, term: &Affinity, owner: &Meta) -> Vec<&Arc<Stored>> {
        let Some(selector) = &term.label_selector else { return Vec::new() };
        let namespaces =
            self.scheduler.namespaces().filter(|namespace| self.is_in_scope(term, owner, namespace));
        namespaces.flat_map(|namespace| self.store.select_stored(namespace, selector)).collect()
    }
}
