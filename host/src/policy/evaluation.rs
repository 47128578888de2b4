//! The verdicts and costs of some calls.

use super::{Cost, Verdict};

/// What policies say of a job's objects as they stand.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Evaluation {
    /// The combined verdicts: one for each object from each interface that the job would ask.
    pub verdicts: Vec<Verdict>,
    /// What each call used.
    pub costs: Vec<Cost>,
    /// The waiting nodes that may start, in the order in which they are offered a place. Only
    /// [`Policies::evaluate`](crate::Policies::evaluate) gives it, for a roll or for drains on request.
    pub order: Vec<String>,
}
