//! Tells whether other choices of the scheduler might have left other pods without a node.

use super::site::Site;
use crate::kubernetes::quantity::Resources;
use crate::view::demands::Demands;

/// With no more nodes than this to choose from, an earlier choice may decide whether a pod fits.
const FEW_NODES: usize = 2;

/// What the searches for a node have shown so far.
#[derive(Default)]
pub struct Contention {
    is_evident: bool,
    searches: usize,
    /// Whether any pod had several nodes to choose from.
    had_choice: bool,
    /// Whether any pod can keep another off a node by more than its size.
    has_constraints: bool,
    /// By all the pods together.
    requested: Resources,
    /// Of each resource, the least that was free on a node for a pod that had few.
    scarcest: Resources,
}

impl Contention {
    /// `is_crowded_out` says that other pods keep this one off some node.
    pub fn note<'s>(
        &mut self,
        demands: &Demands,
        fitting: impl ExactSizeIterator<Item = &'s Site> + Clone,
        is_crowded_out: bool,
    ) {
        let (has_choice, has_few) = (fitting.len() > 1, fitting.len() <= FEW_NODES);
        let may_return = has_choice && fitting.clone().any(|site| site.node.unschedulable);
        self.is_evident |= may_return || (is_crowded_out && has_few);
        self.searches += 1;
        self.had_choice |= has_choice;
        self.has_constraints |= !(demands.ports.is_empty()
            && demands.affinity.is_empty()
            && demands.anti_affinity.is_empty()
            && demands.spread.is_empty());
        self.requested.merge(&demands.requests, i64::saturating_add);
        if !has_few {
            return;
        }
        for site in fitting {
            for name in demands.requests.0.keys() {
                let least = self.scarcest.0.entry(name.clone()).or_insert(i64::MAX);
                *least = site.free(name).unwrap_or(i64::MAX).min(*least);
            }
        }
    }

    /// Even where every pod has fitted with ease, others might have gone to the few nodes of one.
    pub fn is_tight(&self) -> bool {
        let may_crowd_out =
            |(name, free): (&String, &i64)| self.has_constraints || self.requested.of(name) > *free;
        self.is_evident || (self.had_choice && self.searches > 1 && self.scarcest.0.iter().any(may_crowd_out))
    }
}
