//! What was gathered for some pods.

use std::mem;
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
        let mut places = 0..;
        let is_left_out = |_: &mut _| !places.next().is_some_and(&keep);
        let left_out: Vec<_> = self.batch.pods.extract_if(.., is_left_out).collect();
        let result = work(&self.batch);
        let (mut kept, mut left_out) = (mem::take(&mut self.batch.pods).into_iter(), left_out.into_iter());
        let at = |place| if keep(place) { kept.next() } else { left_out.next() };
        self.batch.pods = (0..self.pods.len()).filter_map(at).collect();
        result
    }
}
