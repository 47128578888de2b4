//! May this pod go?

pub use crate::bindings::eviction::exports::bailiff::policy::eviction::{
    Claim, Decision, Exclusive, Preparation, Resize, Share, Usage, Verdict,
};
use crate::objects::{Budget, value};
use crate::{Batch, Candidate, Policy, Reason, Workload, verdict};

/// The name of the wish in a verdict's `other`.
const RELEASE: &str = "release";

/// A policy that says whether pods may go.
pub trait Eviction: Policy {
    /// Judges one pod on its own; [`Claim`]s say how many may go together. `base` is the base policy's
    /// verdict, or `None` when this policy is the base. Return `None` to abstain.
    fn judge(&self, pod: Candidate<'_>, base: Option<&Verdict>) -> Option<Verdict>;
}

#[doc(hidden)]
pub fn judge_batch(policy: &impl Eviction, batch: &Batch, base: &[Verdict]) -> Vec<Verdict> {
    verdict::for_each(batch.pods(), |pod| &pod.meta.uid, base, |pod, base| policy.judge(*pod, base))
}

verdict::shared_methods!(Verdict, until);

impl Verdict {
    /// The pod goes once all its claims fit.
    pub fn allow(reason: Reason) -> Self {
        Self::new(Decision::Allow, reason)
    }

    /// Not now: the host waits, and asks again when something changes.
    pub fn hold(reason: Reason) -> Self {
        Self::new(Decision::Hold, reason)
    }

    /// Not until a person changes something: the host gives up on the pod.
    pub fn deny(reason: Reason) -> Self {
        Self::new(Decision::Deny, reason)
    }

    fn new(decision: Decision, reason: Reason) -> Self {
        Self {
            uid: String::new(),
            decision,
            reason,
            overrides_base: false,
            until: None,
            rank: None,
            claims: Vec::new(),
            preparation: None,
            bypass_budget: false,
            other: Vec::new(),
        }
    }

    /// Adds something that the pod's going would use up.
    #[must_use]
    pub fn claiming(mut self, claim: Claim) -> Self {
        self.claims.push(claim);
        self
    }

    /// Lower ranks get scarce units first.
    #[must_use]
    pub fn ranked(self, rank: i32) -> Self {
        Self { rank: Some(rank), ..self }
    }

    /// Gives one of the pod's owners more replicas first. Needs the grant `scale`.
    #[must_use]
    pub fn scaling_up(self, owner: Workload<'_>, replicas: u32) -> Self {
        let resize = Resize { uid: owner.meta.uid.clone(), replicas };
        Self { preparation: Some(Preparation::ScaleUp(resize)), ..self }
    }

    /// Has a Deployment's pod released from its ReplicaSet first, and evicted once the replacement is
    /// available. If that takes longer than `wait_seconds`, the pod is given back. Needs the grant `release`
    /// and [`OWNER_CHAIN`](crate::Lookups::OWNER_CHAIN).
    #[must_use]
    pub fn releasing(mut self, wait_seconds: u32) -> Self {
        self.other.retain(|(name, _)| name != RELEASE);
        self.other.push((RELEASE.to_owned(), wait_seconds.to_string()));
        self
    }

    /// What was given to [`releasing`](Self::releasing), if the verdict asks for a release.
    pub fn release_seconds(&self) -> Option<u32> {
        value(&self.other, RELEASE)?.parse().ok()
    }

    /// Has the user warned with the verdict's reason, whichever verdict decides.
    #[must_use]
    pub fn warning(mut self) -> Self {
        self.other.push(("warn".to_owned(), String::new()));
        self
    }

    /// Deletes the pod without reserving in its budgets. Needs the grant `bypass-budget`.
    #[must_use]
    pub fn bypassing_budget(self) -> Self {
        Self { bypass_budget: true, ..self }
    }
}

impl Claim {
    /// A unit of a budget that has room for `capacity` pods.
    pub fn budget(budget: &Budget, capacity: u32, when_full: Reason) -> Self {
        Self { usage: Usage::Budget(Share { key: budget.meta.name.clone(), capacity }), when_full }
    }

    /// One of `capacity` units of a key, held until the pod is gone.
    pub fn units(key: impl Into<String>, capacity: u32, when_full: Reason) -> Self {
        Self { usage: Usage::Units(Share { key: key.into(), capacity }), when_full }
    }

    /// A key that only pods with the same value may hold together, held until the pod is gone.
    pub fn exclusive(key: impl Into<String>, value: impl Into<String>, when_full: Reason) -> Self {
        Self { usage: Usage::Exclusive(Exclusive { key: key.into(), value: value.into() }), when_full }
    }
}
