//! Makes up for the objects that files lack.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::{Doubt, Model, budgets, named};
use crate::Snapshot;
use crate::view::{Budget, Item, Kind, Query, Unreadable};
use crate::wit::Meta;

const LACKING: &str = "it is not among the objects that were read";

pub fn counts_missing_pods(budget: &Budget) -> String {
    format!("budget {} counts pods that the files lack", budget.meta)
}

/// One for each missing owner and namespace, which is as large as what it owns.
pub fn stand_ins(snapshot: &Snapshot) -> Vec<Item> {
    let store = &snapshot.store;
    let mut owners = BTreeMap::new();
    let mut namespaces = BTreeSet::new();
    for stored in store.stored(&Kind::POD).chain(store.stored(&Kind::REPLICA_SET)) {
        let Meta { namespace, controller, .. } = stored.common_meta();
        namespaces.insert(namespace);
        let Some(owner) = controller else { continue };
        let kind = Kind::new(&owner.api_version, &owner.kind);
        if kind != Kind::NODE
            && snapshot.may_lack(&kind)
            && store.get(&kind, namespace, &owner.name).is_none()
        {
            let size = if stored.common().is_some() { None } else { stored.item().replicas() };
            *owners.entry((kind, namespace, &owner.name, &owner.uid)).or_insert(0) +=
                size.unwrap_or(stored.is_active().into());
        }
    }
    let owners = owners.into_iter().filter_map(|((kind, namespace, name, uid), size)| {
        let replicas = (![Kind::DAEMON_SET, Kind::JOB].contains(&kind)).then_some(size);
        stand_in(&kind, namespace, name, uid, replicas)
    });
    let kind = Kind::NAMESPACE;
    namespaces.retain(|name| snapshot.may_lack(&kind) && store.get(&kind, "", name).is_none());
    let namespaces = namespaces.into_iter();
    owners
        .chain(namespaces.filter_map(|name| stand_in(&kind, "", name, &format!("Namespace//{name}"), None)))
        .collect()
}

fn stand_in(kind: &Kind, namespace: &str, name: &str, uid: &str, replicas: Option<u32>) -> Option<Item> {
    let labels = (*kind == Kind::NAMESPACE).then(|| json!({"kubernetes.io/metadata.name": name}));
    let metadata = json!({"namespace": namespace, "name": name, "uid": uid, "labels": labels});
    Item::from_json(kind, &json!({"metadata": metadata, "spec": {"replicas": replicas}})).ok()
}

/// In files that may not hold every pod: a budget that counts more than they do.
pub fn short_budget(snapshot: &Snapshot) -> Option<Arc<Budget>> {
    let held =
        |budget: &Budget| budgets::group(budget).map_or(0, |group| snapshot.store.members(&group).len());
    let mut all =
        snapshot.store.all(&Kind::BUDGET).filter_map(Item::budget).filter(|_| snapshot.marker.is_none());
    all.find(|budget| budget.current_healthy > held(budget) as i32).cloned()
}

impl Model<'_> {
    /// Whether this rehearsal takes the object to be as it looks. Only a stand-in may be otherwise.
    pub(super) fn trusts(&mut self, item: &Item) -> bool {
        !self.baseline.stand_ins.contains(&item.meta().uid) || self.does_without(&named(item))
    }

    /// Whether the lack of an object does no harm in this rehearsal.
    pub(super) fn does_without(&mut self, what: &str) -> bool {
        self.doubts.likely(
            Doubt::MissingObject,
            format!("{what} is not among the objects that were read"),
            None,
        )
    }

    /// What a list or a get would give.
    pub fn answer(&mut self, query: &Query) -> Result<Vec<Item>, Unreadable> {
        let (kind, items) = (&query.kind, self.store.answer(query)?);
        if let Some(why) = self.snapshot.why_unreadable(kind).filter(|_| query.name.is_none()) {
            return Err(Unreadable::because(why));
        }
        let is_listed_for_a_policy =
            query.json && query.name.is_none() && ![Kind::POD, Kind::NODE].contains(kind);
        let may_be_missing = (query.name.is_some() && *kind == Kind::VOLUME_CLAIM) || is_listed_for_a_policy;
        let is_sound = match items.first() {
            Some(item) => self.trusts(item),
            None => !may_be_missing || !self.snapshot.may_lack(kind) || self.does_without(&query.to_string()),
        };
        if is_sound { Ok(items) } else { Err(Unreadable::because(LACKING)) }
    }

    /// Signs that the objects are not all there are, so that a drain which finishes here proves nothing.
    pub fn blind_spots(&self) -> Vec<(Doubt, String)> {
        let (snapshot, mut spots) = (self.snapshot, Vec::new());
        let mut budgets = snapshot.store.all(&Kind::BUDGET).filter_map(Item::budget).peekable();
        if let Some(why) = snapshot.why_unreadable(&Kind::BUDGET) {
            spots.push((Doubt::NoBudgets, format!("the budgets could not be read: {why}")));
        } else if snapshot.marker.is_none() && budgets.peek().is_none() {
            let message = "the files hold no budget at all, so the cluster's may have been left out";
            spots.push((Doubt::NoBudgets, message.to_owned()));
        }
        spots.retain(|_| self.keeps_to_budgets());
        if snapshot.marker.is_none() {
            let lack = match &self.baseline.short_budget {
                _ if snapshot.store.stored(&Kind::POD).next().is_none() => {
                    Some("the files hold no pods".to_owned())
                }
                budget => budget.as_ref().map(|budget| counts_missing_pods(budget)),
            };
            spots.extend(lack.map(|lack| (Doubt::MissingObject, lack)));
        }
        spots
    }
}
