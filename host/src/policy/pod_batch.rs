//! What was gathered for some pods.

use std::sync::Arc;

use crate::view::{Budget, Item, Pod};
use crate::wit::{self, Lookup};

/// A batch, and the objects that its pods and budgets were made from.
#[derive(Clone)]
pub struct PodBatch {
    pub batch: wit::Batch,
    /// In the order of `batch.pods`.
    pub pods: Vec<Arc<Pod>>,
    /// In the order of `batch.facts.budgets`.
    pub(super) budgets: Vec<Arc<Budget>>,
    /// In the order of `batch.facts.workloads`.
    pub(super) workloads: Vec<Item>,
}

impl PodBatch {
    /// The budgets of the pod at this place. None if they were not read.
    pub fn budgets_of(&self, place: usize) -> Option<Vec<Arc<Budget>>> {
        let indexes = self.batch.pods[place].budgets.as_ref().ok()?;
        Some(indexes.iter().map(|&index| self.budgets[index as usize].clone()).collect())
    }

    /// The owners of the pod at this place, nearest first, as far as they were looked up.
    pub fn owners_of(&self, place: usize) -> Vec<Item> {
        let present =
            |lookup: &Lookup| if let Lookup::Present(index) = lookup { Some(*index as usize) } else { None };
        let above = |index: &usize| present(&self.batch.facts.workloads[*index].owner);
        std::iter::successors(present(&self.batch.pods[place].controller), above)
            .map(|index| self.workloads[index].clone())
            .collect()
    }

    /// Shows `work` the batch with only the pods at the places for which `keep` is true, and copies none of it.
    pub fn with_only<T>(&mut self, keep: impl Fn(usize) -> bool, work: impl FnOnce(&wit::Batch) -> T) -> T {
        let left_out: Vec<_> = (0..self.pods.len()).filter(|place| !keep(*place)).collect();
        let taken: Vec<_> = left_out.iter().rev().map(|place| self.batch.pods.remove(*place)).collect();
        let result = work(&self.batch);
        for (place, candidate) in left_out.into_iter().zip(taken.into_iter().rev()) {
            self.batch.pods.insert(place, candidate);
        }
        result
    }

    /// Keeps the pods at the places for which `keep` is true.
    pub fn only(self, keep: impl Fn(usize) -> bool) -> Self {
        let pairs = self.batch.pods.into_iter().zip(self.pods).enumerate();
        let (candidates, pods) = pairs.filter(|(place, _)| keep(*place)).map(|(_, pair)| pair).unzip();
        Self { batch: wit::Batch { pods: candidates, ..self.batch }, pods, ..self }
    }
}
