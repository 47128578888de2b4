//! Marks the pods that a rehearsal is to pass over.

use std::sync::Arc;

use super::{Model, set};
use crate::Subject;
use crate::view::Item;

/// A label that exists only in the model, for the job's pod selector to leave out.
pub const SET_ASIDE: &str = "bailiff/set-aside";

impl Model<'_> {
    /// Labels the pods, before the engine has seen them.
    pub fn set_aside(&mut self, pods: &[Subject]) {
        for subject in pods {
            let Some(mut pod) = self.pod(subject).cloned() else { continue };
            set(&mut Arc::make_mut(&mut pod).record.meta.labels, SET_ASIDE, Some(String::new()));
            self.put(Item::Pod(pod));
        }
        self.changes.clear();
    }
}
