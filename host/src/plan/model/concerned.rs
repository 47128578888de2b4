//! The pods that a drain is about, and those that share a controller or a budget with any.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{Model, budgets, handovers};
use crate::view::{Group, Item, Pod, Store, Stored};

/// As they were at the start. The groups can be large, so their pods are only gone through when need be.
#[derive(Default)]
pub struct Concerned {
    own: Vec<Arc<Stored>>,
    groups: Vec<Group>,
}

impl Concerned {
    /// A pod may come more than once.
    pub fn pods<'a>(&'a self, start: &'a Store) -> impl Iterator<Item = &'a Arc<Stored>> {
        self.groups.iter().flat_map(|group| start.members(group)).chain(&self.own)
    }

    /// Those that are in the middle of something, by UID.
    pub fn restless(&self, start: &Store) -> BTreeMap<String, Arc<Pod>> {
        let has_restless = |group: &&Group| {
            let census = start.census(Group::clone(group));
            census.at_rest < census.pods
        };
        let pods = self.groups.iter().filter(has_restless).flat_map(|group| start.members(group));
        let restless = pods.chain(&self.own).filter(|pod| !pod.is_at_rest()).filter_map(|pod| pod.pod());
        restless.map(|pod| (pod.meta.uid.clone(), pod.clone())).collect()
    }
}

impl Model<'_> {
    /// It starts to follow their budgets.
    pub(super) fn find_concerned(&mut self) -> Concerned {
        let nodes = self.selected_nodes();
        let own: Vec<_> =
            nodes.iter().flat_map(|node| self.store.pods_on(&node.meta.name)).cloned().collect();

        let mut concerned = Concerned::default();
        let mut controllers = HashSet::new();
        for pod in own {
            let budgets = self.follow_budgets_of(&pod);
            let unreleased = handovers::before_release(&pod);
            let owned = &unreleased.as_ref().unwrap_or(&pod).meta;
            let controller = owned.controller_uid().filter(|uid| controllers.insert(uid.to_string()));
            let is_replicated = self.store.controller_of(owned).is_some_and(|it| it.replicas().is_some());
            let siblings = controller.filter(|_| is_replicated).map(|uid| Group::Controlled(uid.to_owned()));
            concerned
                .groups
                .extend(budgets.iter().filter_map(|budget| budgets::group(budget)).chain(siblings));
            concerned.own.push(Arc::new(Stored::Whole(Item::Pod(pod))));
        }
        concerned
    }
}
