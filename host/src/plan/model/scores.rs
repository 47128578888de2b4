//! The scheduler's scores: which of the nodes that fit does a pod get? Each score runs to 100, and has a weight.

use std::collections::HashMap;

use super::Model;
use super::scheduler::ENOUGH_NODES;
use super::site::Site;
use crate::view::demands::Demands;
use crate::view::{Group, Pod};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// What the default spread adds to every node's crowding: one less than each of its skews, which are 3 and 5.
const TOLERATED_CROWDING: f64 = 6.0;

/// Gives each node its share of the largest value, out of 100.
fn normalized(values: impl Iterator<Item = f64> + Clone) -> impl Iterator<Item = f64> {
    let largest = values.clone().fold(1.0, f64::max);
    values.map(move |value| 100.0 * value / largest)
}

/// What each pod in a domain counts for, among so many domains.
fn weight(domains: usize) -> f64 {
    (domains as f64 + 2.0).ln()
}

impl Model<'_> {
    pub(super) fn choose(&mut self, pod: &Pod, fitting: &[usize]) -> Option<usize> {
        let scores = self.scores(pod, fitting).into_iter().map(|score| score + self.scheduler.noise());
        fitting.iter().zip(scores).max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(place, _)| *place)
    }

    fn scores(&self, pod: &Pod, fitting: &[usize]) -> Vec<f64> {
        let demands = &*self.details(pod).demands;
        let sites: Vec<&Site> = fitting.iter().map(|place| &*self.scheduler.sites()[*place]).collect();
        let crowding = self.crowding(pod, demands, &sites);
        let crowding = normalized(crowding.iter().copied());
        let aversion = normalized(sites.iter().map(|site| site.deterrents(pod) as f64));
        let preference = normalized(sites.iter().map(|site| demands.preference_for(&site.node.meta)));
        (sites.iter().zip(crowding).zip(aversion).zip(preference))
            .map(|(((site, crowding), aversion), preference)| {
                site.score(demands) + 2.0 * (preference - crowding) - 3.0 * aversion
            })
            .collect()
    }

    /// By default the pods of one controller are spread over nodes and zones.
    fn crowding(&self, pod: &Pod, demands: &Demands, fitting: &[&Site]) -> Vec<f64> {
        let Some(controller) = pod.meta.controller_uid().filter(|_| demands.spread.is_empty()) else {
            return vec![0.0; fitting.len()];
        };
        let siblings = self.store.census(Group::Controlled(controller.to_owned()));
        let staying = |site: &Site| siblings.staying_on(&site.node.meta.name) as f64;

        // To count by zone takes a look at every node, which a search spares in a large cluster.
        let (all, mut zones) = (self.scheduler.sites(), HashMap::<&str, f64>::new());
        if all.len() <= ENOUGH_NODES {
            zones.extend(fitting.iter().filter_map(|site| Some((site.node.meta.label(ZONE_LABEL)?, 0.0))));
            for site in all.iter().filter(|site| demands.selects(&site.node.meta)) {
                if let Some(count) = site.node.meta.label(ZONE_LABEL).and_then(|zone| zones.get_mut(zone)) {
                    *count += staying(site);
                }
            }
        }
        let (by_node, by_zone) = (weight(fitting.len()), weight(zones.len()));
        let in_zone = |site: &Site| {
            let zone = if zones.is_empty() { None } else { site.node.meta.label(ZONE_LABEL) };
            zone.and_then(|zone| zones.get(zone)).copied().unwrap_or(0.0)
        };
        let crowding = |site: &&Site| staying(site) * by_node + in_zone(site) * by_zone + TOLERATED_CROWDING;
        fitting.iter().map(crowding).map(f64::round).collect()
    }
}
