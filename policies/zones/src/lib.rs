//! Of a group of pods, any number may be down at once, as long as they are all in one zone. Nodes likewise.

mod nodes;
mod stateful_sets;

use std::collections::BTreeMap;

use bailiff_guest::eviction::{Claim, Verdict};
use bailiff_guest::{Candidate, Eviction, Lookup, Needs, Peer, Policy, Reason, Request, SettingsError};

use crate::stateful_sets::StatefulSet;

#[derive(serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Zones {
    group_label: String,
    zone_label: String,
    read_stateful_sets: bool,
    nodes_only: bool,
}

impl Default for Zones {
    fn default() -> Self {
        Self {
            group_label: String::new(),
            zone_label: "topology.kubernetes.io/zone".to_owned(),
            read_stateful_sets: true,
            nodes_only: false,
        }
    }
}

impl Policy for Zones {
    const NAME: &str = "zones";
    const SETTINGS_HELP: &str = "\
groupLabel: pods of a namespace with the same value of this label are a group (required, unless nodesOnly)
zoneLabel: the node label that names a zone (topology.kubernetes.io/zone)
readStatefulSets: notice a pod that has not been recreated yet; needs --allow read=StatefulSet (true)
nodesOnly: only take nodes zone by zone, in a roll and under serve; needs no grant (false)";

    fn validate(&self) -> Result<(), SettingsError> {
        let (key, message) = match (self.nodes_only, self.group_label.is_empty()) {
            (false, true) => ("groupLabel", "it must name a label, unless nodesOnly is true"),
            (true, false) => ("groupLabel", "it groups pods, which nodesOnly leaves alone"),
            _ if self.zone_label.is_empty() => ("zoneLabel", "it must name a label"),
            _ => return Ok(()),
        };
        Err(SettingsError::at([key], message))
    }

    fn needs(&self, _request: &Request) -> Needs {
        if self.nodes_only {
            return Needs::default();
        }
        let needs = Needs::default().peers_by_label(&self.group_label);
        if self.read_stateful_sets { needs.kind("apps/v1", "StatefulSet") } else { needs }
    }
}

/// For each zone in which a group is disrupted, the first cause. The zone is None where it is not known.
type Disruptions = BTreeMap<Option<String>, String>;

impl Eviction for Zones {
    fn judge(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        let value = pod.meta.label(&self.group_label).filter(|_| !self.nodes_only && !pod.is_finished())?;
        let group = format!("{}={value} in namespace {}", self.group_label, pod.meta.namespace);
        let zone = pod.node().present().and_then(|node| node.meta.label(&self.zone_label));
        if pod.meta.is_terminating() {
            return Some(take_turn(&group, zone?));
        }
        // It is down already. Were it held, two zones with a broken pod each would wait for each other.
        if !pod.is_ready() {
            return None;
        }
        let Some(zone) = zone else { return Some(Verdict::hold(self.why_no_zone(pod))) };

        let disruptions = pod.batch().once(&group, || self.disruptions(pod, value));
        Some(match &*disruptions {
            Ok(disruptions) => match disruptions.iter().find(|(other, _)| other.as_deref() != Some(zone)) {
                None => take_turn(&group, zone),
                Some((other, cause)) => {
                    let place =
                        other.as_ref().map_or("an unknown zone".to_owned(), |zone| format!("zone {zone}"));
                    let message = format!("group {group} is disrupted in {place}: {cause}");
                    Verdict::hold(
                        Reason::new("other-zone-disrupted", message)
                            .remedy("if this lasts, get that pod Ready"),
                    )
                }
            },
            Err(why) => Verdict::hold(
                Reason::new("group-unreadable", format!("group {group} cannot be read: {why}"))
                    .remedy("check your right to list its pods and StatefulSets"),
            ),
        })
    }
}

impl Zones {
    fn disruptions(&self, pod: Candidate<'_>, value: &str) -> Result<Disruptions, String> {
        let peers: Vec<_> = match pod.label_peers(&self.group_label) {
            Lookup::Present(peers) => peers.filter(|peer| !peer.is_finished()).collect(),
            Lookup::Absent => Vec::new(),
            Lookup::Unreadable(why) => return Err(why.to_owned()),
        };
        let all_sets = pod.batch().once("", || {
            if self.read_stateful_sets {
                stateful_sets::read(pod.batch(), &self.group_label, &self.zone_label)
            } else {
                Ok(Vec::new())
            }
        });
        let all_sets = all_sets.as_deref().map_err(String::clone)?;
        let is_member = |set: &&StatefulSet| set.namespace == pod.meta.namespace && set.group == value;
        let sets: Vec<_> = all_sets.iter().filter(is_member).collect();

        let mut disruptions = Disruptions::new();
        for peer in peers.iter().filter(|peer| !peer.is_healthy()) {
            let state = if peer.meta.is_terminating() { "terminating" } else { "not Ready" };
            disruptions
                .entry(self.zone_of(*peer, &sets))
                .or_insert_with(|| format!("pod {} is {state}", peer.meta));
        }
        // A StatefulSet replaces a pod only once it is gone, so for a time no pod shows the gap.
        for set in
            sets.iter().filter(|set| peers.iter().filter(|peer| set.controls(peer)).count() < set.replicas)
        {
            let cause = || format!("StatefulSet {}/{} is missing a pod", set.namespace, set.name);
            disruptions.entry(set.zone.clone()).or_insert_with(cause);
        }
        Ok(disruptions)
    }

    /// Where the pod is or, if it has no node yet, where it must go.
    fn zone_of(&self, peer: Peer<'_>, sets: &[&StatefulSet]) -> Option<String> {
        let placed = peer.node().present().and_then(|node| node.meta.label(&self.zone_label));
        placed.map(str::to_owned).or_else(|| sets.iter().find(|set| set.controls(&peer))?.zone.clone())
    }

    fn why_no_zone(&self, pod: Candidate<'_>) -> Reason {
        let unknown =
            |why: String| Reason::new("zone-unknown", format!("the zone of {pod} is not known: {why}"));
        match pod.node() {
            Lookup::Present(node) => unknown(format!("node {} has no label {}", node.meta, self.zone_label))
                .remedy("label the node, or change the setting zoneLabel"),
            Lookup::Absent => unknown("its node is gone".to_owned()),
            Lookup::Unreadable(why) => unknown(format!("its node cannot be read: {why}")),
        }
    }
}

fn take_turn(group: &str, zone: &str) -> Verdict {
    let busy = Reason::new("one-zone-at-a-time", format!("pods of group {group} are going in another zone"));
    let turn = Claim::exclusive(format!("zones/{group}"), zone, busy);
    Verdict::allow(Reason::new("zone-turn", format!("it is the turn of zone {zone} in group {group}")))
        .claiming(turn)
}

bailiff_guest::export!(Zones: Eviction, Selection);

#[cfg(test)]
mod tests;
