//! With what grace, or by which steps, does this object go?

pub use crate::bindings::deletion::exports::bailiff::policy::deletion::{Propagation, Step, Verdict};
use crate::objects::Object;
use crate::{Batch, Candidate, Policy, Reason, verdict};

/// A policy that says how objects go.
///
/// In both methods `base` is the base policy's verdict, or `None` when this policy is the base. Return
/// `None` to abstain.
pub trait Deletion: Policy {
    /// Decides for a pod that is being evicted or deleted.
    fn prescribe_pod(&self, pod: Candidate<'_>, base: Option<&Verdict>) -> Option<Verdict>;

    /// Decides for an object of any other kind.
    fn prescribe_object(&self, _object: &Object, _batch: &Batch, _base: Option<&Verdict>) -> Option<Verdict> {
        None
    }
}

#[doc(hidden)]
pub fn prescribe_batch(
    policy: &impl Deletion,
    batch: &Batch,
    others: &[Object],
    base: &[Verdict],
) -> Vec<Verdict> {
    let mut verdicts = verdict::for_each(
        batch.pods(),
        |pod| &pod.meta.uid,
        base,
        |pod, base| policy.prescribe_pod(*pod, base),
    );
    verdicts.extend(verdict::for_each(
        others.iter(),
        |object| &object.meta.uid,
        base,
        |object, base| policy.prescribe_object(object, batch, base),
    ));
    verdicts
}

verdict::shared_methods!(Verdict);

impl Verdict {
    /// The object may be removed.
    pub fn proceed(reason: Reason) -> Self {
        Self {
            uid: String::new(),
            refuse: false,
            reason,
            overrides_base: false,
            grace_seconds: None,
            steps: Vec::new(),
            other: Vec::new(),
        }
    }

    /// The object must not be removed.
    pub fn refuse(reason: Reason) -> Self {
        Self { refuse: true, ..Self::proceed(reason) }
    }

    /// Gives this grace in place of the object's own. A shorter one needs a grant.
    #[must_use]
    pub fn with_grace(self, seconds: u32) -> Self {
        Self { grace_seconds: Some(seconds), ..self }
    }

    /// Has `bailiff delete` take these steps in place of one delete as `--cascade` says.
    #[must_use]
    pub fn by_steps(self, steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), ..self }
    }
}
