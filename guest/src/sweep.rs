//! Which leftover pods should be cleared away?

pub use crate::bindings::sweep::exports::bailiff::policy::sweep::{Decision, Verdict};
use crate::objects::Pod;
use crate::{Batch, Policy, Reason, verdict};

/// A policy that picks leftover pods.
pub trait Sweep: Policy {
    /// Decides for the whole batch at once, since which pods go often depends on how many there are.
    /// `base` holds the base policy's verdicts, and is empty when this policy is the base. Leave a pod
    /// out to abstain.
    fn select(&self, batch: &Batch, base: &[Verdict]) -> Vec<Verdict>;
}

verdict::shared_methods!(Verdict, until);

impl Verdict {
    /// Delete the pod with no grace.
    pub fn remove(pod: &Pod, reason: Reason) -> Self {
        Self::new(pod, Decision::Remove, reason)
    }

    /// The pod may become due; the sweep is not over while this stands.
    pub fn wait(pod: &Pod, reason: Reason) -> Self {
        Self::new(pod, Decision::Wait, reason)
    }

    /// The pod stays.
    pub fn keep(pod: &Pod, reason: Reason) -> Self {
        Self::new(pod, Decision::Keep, reason)
    }

    /// The pod is due but must not be removed; the sweep ends as refused.
    pub fn refuse(pod: &Pod, reason: Reason) -> Self {
        Self::new(pod, Decision::Refuse, reason)
    }

    fn new(pod: &Pod, decision: Decision, reason: Reason) -> Self {
        Self {
            uid: pod.meta.uid.clone(),
            decision,
            reason,
            overrides_base: false,
            until: None,
            mark_failed: false,
            mark_disrupted: false,
            other: Vec::new(),
        }
    }

    /// Sets the pod's phase to `Failed` first.
    #[must_use]
    pub fn marking_failed(self) -> Self {
        Self { mark_failed: true, ..self }
    }

    /// Sets the pod's `DisruptionTarget` condition first.
    #[must_use]
    pub fn marking_disrupted(self) -> Self {
        Self { mark_disrupted: true, ..self }
    }
}
