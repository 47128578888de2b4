//! How many replicas each workload is taken to have.

use std::collections::BTreeMap;

use super::{Key, Manifest, Manifests, REPLICATED};
use crate::view::{Detail, Item, Kind, Store};

pub struct Sizes<'a> {
    cluster: &'a Store,
    /// The minimums of the cluster's autoscalers, by workload.
    standing: BTreeMap<Key, u32>,
    /// Those that the manifests bring in or change. One that they only repeat changes no size, since a finding
    /// at that size would not be their doing.
    changed: BTreeMap<Key, u32>,
}

impl<'a> Sizes<'a> {
    pub fn new(manifests: &Manifests, cluster: &'a Store) -> Self {
        let standing: BTreeMap<_, _> = cluster.all(&Kind::AUTOSCALER).filter_map(minimum).collect();
        let written = manifests.of_kind(Kind::AUTOSCALER);
        let written = written.filter_map(|it| minimum(&Item::from_json(&it.kind, &it.json).ok()?));
        let changed = written.filter(|(workload, least)| standing.get(workload) != Some(least)).collect();
        Self { cluster, standing, changed }
    }

    pub(super) fn of(&self, workload: &Manifest) -> u32 {
        let written = workload.json["spec"]["replicas"].as_u64().and_then(|size| u32::try_from(size).ok());
        let size = written.or_else(|| workload.live(self.cluster)?.replicas()).unwrap_or(1);
        let key = workload.key();
        match (self.changed.get(&key), self.standing.get(&key)) {
            // An autoscaler leaves alone what has been scaled to zero.
            _ if size == 0 => 0,
            (Some(least), _) => *least,
            (None, Some(least)) => size.max(*least),
            (None, None) => size,
        }
    }

    /// The workloads that only the cluster has, and that an autoscaler in the manifests gives another size.
    pub fn of_others<'s>(&'s self, manifests: &'s Manifests) -> impl Iterator<Item = (&'s Key, u32)> {
        let sizes = self.changed.iter().map(|(key, size)| (key, *size));
        sizes.filter(move |&(key, _)| {
            !manifests.objects.contains_key(key) && self.cluster.get(&key.0, &key.1, &key.2).is_some()
        })
    }
}

/// An autoscaler's workload, and the fewest replicas with which that runs.
fn minimum(autoscaler: &Item) -> Option<(Key, u32)> {
    let Detail::Autoscaler { target_kind, target_name, min_replicas } = autoscaler.detail()? else {
        return None;
    };
    let kind = REPLICATED.into_iter().find(|kind| kind.name == target_kind.as_str())?;
    Some(((kind, autoscaler.meta().namespace.clone(), target_name.clone()), (*min_replicas).max(1)))
}
