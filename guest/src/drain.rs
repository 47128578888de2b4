//! What does a drain do with each pod of a node, and when is the node done?

pub use crate::bindings::drain::exports::bailiff::policy::drain::{
    Decision, Fallback, NodeDecision, NodeVerdict, Plan, Site, Verdict,
};
use crate::objects::{Pod, Timestamp};
use crate::{Batch, Candidate, Policy, Reason, verdict};

/// A policy that says what a drain does with each pod.
///
/// In both methods `base` is the base policy's verdict, or `None` when this policy is the base. Return
/// `None` to abstain.
pub trait Drain: Policy {
    /// Decides for one pod of the node.
    fn plan_pod(&self, pod: Candidate<'_>, site: &Site, base: Option<&Verdict>) -> Option<Verdict>;

    /// Says whether the node is done, once every pod that remains may stay.
    fn plan_node(&self, _batch: &Batch, _site: &Site, _base: Option<&NodeVerdict>) -> Option<NodeVerdict> {
        None
    }
}

#[doc(hidden)]
pub fn plan_batch(policy: &impl Drain, batch: &Batch, site: &Site, base: &Plan) -> Plan {
    let plan_pod = |pod: &Candidate<'_>, base: Option<&Verdict>| policy.plan_pod(*pod, site, base);
    Plan {
        pods: verdict::for_each(batch.pods(), |pod| &pod.meta.uid, &base.pods, plan_pod),
        node: policy.plan_node(batch, site, base.node.as_ref()),
    }
}

verdict::shared_methods!(Verdict, until);

impl Verdict {
    /// Remove the pod in its wave, and wait until it is gone.
    pub fn evict(reason: Reason) -> Self {
        Self::new(Decision::Evict, reason)
    }

    /// The pod may stay.
    pub fn leave(reason: Reason) -> Self {
        Self::new(Decision::Leave, reason)
    }

    /// Do not touch the pod, but the node is not done while this stands.
    pub fn wait(reason: Reason) -> Self {
        Self::new(Decision::Wait, reason)
    }

    /// The node cannot be drained.
    pub fn block(reason: Reason) -> Self {
        Self::new(Decision::Block, reason)
    }

    fn new(decision: Decision, reason: Reason) -> Self {
        Self {
            uid: String::new(),
            decision,
            reason,
            overrides_base: false,
            until: None,
            wave: None,
            warnings: Vec::new(),
            fallbacks: Vec::new(),
            other: Vec::new(),
        }
    }

    /// A wave starts when the lower ones are gone. Most pods are in wave 0.
    #[must_use]
    pub fn in_wave(self, wave: i32) -> Self {
        Self { wave: Some(wave), ..self }
    }

    /// Adds something that the user should know, shown once.
    #[must_use]
    pub fn warning(mut self, warning: Reason) -> Self {
        self.warnings.push(warning);
        self
    }

    /// For a base policy: lets added policies waive this objection, which leaves `next`.
    #[must_use]
    pub fn otherwise(self, next: Self) -> Self {
        let Self { decision, reason, until, warnings, mut fallbacks, .. } = next;
        fallbacks.insert(0, Fallback { decision, reason, until, warnings });
        Self { fallbacks, ..self }
    }

    /// Overrides this verdict of the base with what it would say without its objections of these codes.
    /// `reason` is used if the pod is then to be evicted. None if its first objection is another.
    pub fn waiving(&self, codes: &[&str], pod: &Pod, reason: Reason) -> Option<Self> {
        let objections = std::iter::once(&self.reason).chain(self.fallbacks.iter().map(|next| &next.reason));
        let waived = objections.take_while(|objection| codes.contains(&objection.code.as_str())).count();
        let next = self.fallbacks.iter().take(waived).next_back()?.clone();
        let verdict =
            Self { until: next.until, warnings: next.warnings, ..Self::new(next.decision, next.reason) };
        Some(verdict.evicting_because(pod, reason).overriding_base())
    }

    /// For a pod that is left or waited for: overrides the base if it objects only to an eviction.
    #[must_use]
    pub fn sparing(self, base: Option<&Self>) -> Self {
        Self { overrides_base: base.is_some_and(|base| !base.fallbacks.is_empty()), ..self }
    }

    /// An eviction that loosens nothing, to carry a wave, a time or a warning.
    pub fn concurring(base: Option<&Self>, pod: &Pod, reason: Reason) -> Self {
        match base.filter(|base| base.decision == Decision::Evict) {
            Some(base) => Self::evict(base.reason.clone()).evicting_because(pod, reason),
            None => Self::evict(reason),
        }
    }

    /// A terminating pod keeps its reason, which says what it is waiting for.
    fn evicting_because(self, pod: &Pod, reason: Reason) -> Self {
        if self.decision == Decision::Evict && !pod.meta.is_terminating() {
            Self { reason, ..self }
        } else {
            self
        }
    }
}

impl NodeVerdict {
    /// The node is done.
    pub fn done(reason: Reason) -> Self {
        Self {
            decision: NodeDecision::Done,
            reason,
            overrides_base: false,
            until: None,
            start_by: None,
            other: Vec::new(),
        }
    }

    /// The node is not done yet.
    pub fn wait(reason: Reason) -> Self {
        Self { decision: NodeDecision::Wait, ..Self::done(reason) }
    }

    /// The node will not be done.
    pub fn block(reason: Reason) -> Self {
        Self { decision: NodeDecision::Block, ..Self::done(reason) }
    }

    /// Has the host ask again at this time, even if nothing has changed.
    #[must_use]
    pub fn until(self, time: Timestamp) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Has the node's turn come by this time, whatever `--max-nodes` says. Needs a deadline and the grant
    /// `bypass-budget`.
    #[must_use]
    pub fn starting_by(self, time: Timestamp) -> Self {
        Self { start_by: Some(time), ..self }
    }

    /// Lets this verdict stand even where it is looser than the base policy's.
    #[must_use]
    pub fn overriding_base(self) -> Self {
        Self { overrides_base: true, ..self }
    }
}
