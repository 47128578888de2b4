//! The pods that would wait for a node with no drain too. They compete with its replacements, but are not its loss.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Model;
use crate::chain::REPLACING_AT_ONCE;
use crate::view::Pod;

#[derive(Default)]
pub struct Backlog {
    /// By UID.
    pub waiting: HashSet<String>,
    /// How many have got a node since the drain began, by the UID of each controller whose pods are all alike.
    pub gains: HashMap<String, usize>,
}

impl Model<'_> {
    /// Takes in the pods of the snapshot that have no node, as far as they bear on the drain.
    pub(super) fn take_in_unscheduled(&mut self, is_concerned: impl Fn(&Pod) -> bool) {
        let store = &self.snapshot.store;
        let unscheduled = store.pods_on("");
        if unscheduled.is_empty() {
            return;
        }
        let nodes = self.selected_nodes();
        let mut moving: Vec<_> = nodes.iter().flat_map(|node| store.pods_on(&node.meta.name)).collect();
        let mut controllers = HashSet::new();
        moving.retain(|pod| {
            !pod.is_daemon() && pod.meta.controller_uid().is_none_or(|uid| controllers.insert(uid.to_owned()))
        });
        let moving: Vec<_> = moving.into_iter().map(|pod| (pod, &*self.details(pod).demands)).collect();

        for pod in unscheduled.into_iter().filter(|pod| pod.is_active()) {
            let details = self.details(pod);
            // A drain frees no room that another workload could use, but it may lift a constraint.
            let is_rival = !details.is_gated
                && moving.iter().any(|(other, demands)| {
                    self.is_constrained_by(pod, &details.demands, other)
                        || self.is_constrained_by(other, demands, pod)
                });
            let is_followed = is_concerned(pod) || (is_rival && !self.scheduler.overlooks());
            match (details.is_unschedulable, is_followed) {
                (false, _) => self.schedule(pod),
                // Whether its gates open is an unknown, which scheduling it brings out.
                (true, true) if details.is_gated => self.schedule(pod),
                (true, true) if self.search(pod).fitting.is_empty() => {
                    self.scheduler.pending.push(pod.clone());
                }
                (true, true) => self.scheduler.suspects.extend(pod.meta.controller_uid().map(str::to_owned)),
                (true, false) => {}
            }
        }
        for pod in self.scheduler.pending.clone() {
            self.enter_in_backlog(&pod);
        }
    }

    pub(super) fn enter_in_backlog(&mut self, pod: &Pod) {
        self.scheduler.backlog.waiting.insert(pod.meta.uid.clone());
        self.expect_successors(pod);
    }

    /// Called when any pod gets a node.
    pub(super) fn strike_from_backlog(&mut self, pod: &Pod) {
        if self.scheduler.backlog.waiting.remove(&pod.meta.uid)
            && let Some(controller) = self.live_controller(pod)
            && REPLACING_AT_ONCE.contains(&controller.kind())
        {
            *self.scheduler.backlog.gains.entry(controller.meta().uid.clone()).or_default() += 1;
        }
    }

    /// The new pods that have no node, but for each whose place a like pod of the backlog has taken. Its workload
    /// is then no worse off, and which of the two gets the place is chance.
    pub(super) fn stranded(&self) -> Vec<&Arc<Pod>> {
        let Backlog { waiting, gains } = &self.scheduler.backlog;
        let (mut gains, mut stranded) = (gains.clone(), Vec::new());
        let is_new = |uid: &str| self.newcomers.contains_key(uid) && !waiting.contains(uid);
        for pod in self.scheduler.pending.iter().filter(|pod| is_new(&pod.meta.uid)) {
            match pod.meta.controller_uid().and_then(|uid| gains.get_mut(uid)) {
                Some(gain) if *gain > 0 => *gain -= 1,
                _ => stranded.push(pod),
            }
        }
        stranded
    }
}
