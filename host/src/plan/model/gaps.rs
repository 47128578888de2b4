//! Makes up for the objects that files lack.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Doubt, Model, named};
use crate::view::{Budget, Item, Kind, Query, Unreadable};
use crate::wit::Meta;

const LACKING: &str = "it is not among the objects that were read";

pub fn counts_missing_pods(budget: &Budget) -> String {
    format!("budget {} counts pods that the files lack", budget.meta)
}

impl Model<'_> {
    /// Gives each missing owner and namespace a stand-in, which is as large as what it owns.
    pub(super) fn fill_gaps(&mut self) {
        let mut owners = BTreeMap::new();
        let mut namespaces = Vec::new();
        for item in self.store.all(&Kind::POD).chain(self.store.all(&Kind::REPLICA_SET)) {
            let Meta { namespace, controller, .. } = item.meta();
            if namespaces.last() != Some(namespace) {
                namespaces.push(namespace.clone());
            }
            let Some(owner) = controller else { continue };
            let kind = Kind::new(&owner.api_version, &owner.kind);
            if self.store.get(&kind, namespace, &owner.name).is_none() && self.snapshot.may_lack(&kind) {
                let is_active = item.pod().is_some_and(|pod| pod.is_active());
                let key = (kind, namespace.clone(), owner.name.clone(), owner.uid.clone());
                *owners.entry(key).or_insert(0) += item.replicas().unwrap_or(is_active.into());
            }
        }
        for ((kind, namespace, name, uid), size) in owners.into_iter().filter(|(key, _)| key.0 != Kind::NODE)
        {
            let replicas = (![Kind::DAEMON_SET, Kind::JOB].contains(&kind)).then_some(size);
            self.stand_in(&kind, &namespace, &name, &uid, replicas);
        }
        for name in namespaces.into_iter().filter(|_| self.snapshot.may_lack(&Kind::NAMESPACE)) {
            if self.store.get(&Kind::NAMESPACE, "", &name).is_none() {
                self.stand_in(&Kind::NAMESPACE, "", &name, &format!("Namespace//{name}"), None);
            }
        }
    }

    fn stand_in(&mut self, kind: &Kind, namespace: &str, name: &str, uid: &str, replicas: Option<u32>) {
        let labels = (*kind == Kind::NAMESPACE).then(|| json!({"kubernetes.io/metadata.name": name}));
        let metadata = json!({"namespace": namespace, "name": name, "uid": uid, "labels": labels});
        let json = json!({"metadata": metadata, "spec": {"replicas": replicas}});
        if let Ok(item) = Item::from_json(kind, &json) {
            self.stand_ins.insert(uid.to_owned());
            self.store.put(item);
        }
    }

    /// Whether this rehearsal takes the object to be as it looks. Only a stand-in may be otherwise.
    pub(super) fn trusts(&mut self, item: &Item) -> bool {
        !self.stand_ins.contains(&item.meta().uid) || self.does_without(&named(item))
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
            let held = |budget: &Budget| {
                budget
                    .selector
                    .as_ref()
                    .map_or(0, |selector| snapshot.store.select(&budget.meta.namespace, selector).len())
            };
            let short = budgets.find(|budget| budget.current_healthy > held(budget) as i32);
            let lack = match short {
                _ if snapshot.store.all(&Kind::POD).next().is_none() => {
                    Some("the files hold no pods".to_owned())
                }
                budget => budget.map(|budget| counts_missing_pods(budget)),
            };
            spots.extend(lack.map(|lack| (Doubt::MissingObject, lack)));
        }
        spots
    }
}
