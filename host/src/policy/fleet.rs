//! Looks up in the view what the policies need to see of some nodes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::JobPolicies;
use crate::view::{Item, Kind, Node, Query, Reader};
use crate::wit::selection::{Candidate, Coverage, DrainRequest, Extent, Fleet, Stage};
use crate::wit::{self, Route};

/// A node to put to `selection`.
#[derive(Clone)]
pub struct Shown {
    pub node: Arc<Node>,
    pub stage: Stage,
    pub request: Option<DrainRequest>,
    pub reads_budgets: bool,
}

/// What a call says of the job.
#[derive(Clone, Copy)]
pub struct Frame {
    pub acts: bool,
    pub size: usize,
    pub extent: Extent,
}

/// The budgets of a fleet, and where each stands among them by its UID.
#[derive(Default)]
struct Table<'v> {
    budgets: Vec<wit::Budget>,
    places: HashMap<&'v str, u32>,
}

impl JobPolicies {
    /// None while any of it is still being read. Everything is asked for at once, so that the reads overlap.
    pub fn fleet(&self, view: &Reader<'_>, mut shown: Vec<Shown>, frame: Frame) -> Option<Fleet> {
        shown.sort_by(|a, b| a.node.meta.name.cmp(&b.node.meta.name));
        let mut table = Table::default();
        let candidate = |Shown { node, stage, request, reads_budgets }: Shown| {
            let budgets = match (reads_budgets, &self.request.route) {
                (_, Route::Delete) => Err("this route does not read budgets".to_owned()),
                (false, _) => Err("they are read only for the next nodes".to_owned()),
                (true, _) => table.coverage(view, &node.meta.name)?,
            };
            Some(Candidate {
                node: node.record.clone(),
                conditions: node.conditions.clone(),
                kubelet_version: node.kubelet_version.clone(),
                stage,
                drain_request: request,
                budgets,
                other: Vec::new(),
            })
        };
        let nodes: Vec<_> = shown.into_iter().map(candidate).collect();
        Some(Fleet {
            request: self.request.clone(),
            now: view.now.as_millisecond(),
            acts: frame.acts,
            size: frame.size as u32,
            extent: frame.extent,
            nodes: nodes.into_iter().collect::<Option<_>>()?,
            budgets: table.budgets,
            other: Vec::new(),
        })
    }
}

impl<'v> Table<'v> {
    fn coverage(&mut self, view: &Reader<'v>, node: &str) -> Option<Result<Vec<Coverage>, String>> {
        let pods = view.read(&Query::all(Kind::POD).on_node(node).following(false));
        let (pods, budgets) = match (view.read(&Query::all(Kind::BUDGET))?, pods?) {
            (Ok(budgets), Ok(pods)) => (pods, budgets),
            (Err(why), _) | (_, Err(why)) => return Some(Err(why.message.clone())),
        };
        let mut counts = BTreeMap::new();
        for pod in pods.pods().filter(|pod| pod.is_healthy() && !pod.is_daemon()) {
            let beside = budgets.in_namespace(&pod.meta.namespace).filter_map(Item::budget);
            for budget in beside.filter(|budget| budget.covers(&pod.meta)) {
                let place = *self.places.entry(&budget.meta.uid).or_insert_with(|| {
                    self.budgets.push(budget.record.clone());
                    self.budgets.len() as u32 - 1
                });
                *counts.entry(place).or_default() += 1;
            }
        }
        Some(Ok(counts.into_iter().map(|(budget, pods)| Coverage { budget, pods }).collect()))
    }
}
