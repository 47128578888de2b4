//! The kinds of finding. Their names are a contract: people put them in annotations, flags and alerts.

use std::fmt;

use serde::Serialize;

/// How much a finding matters, from the most to the least. It displays as it is serialised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// A drain would stick, or leave a pod with no node.
    Blocker,
    /// A drain would get through, at a cost.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A kind of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Code {
    /// That of every finding with this code.
    pub severity: Severity,
    /// Such as `budget-never-opens`.
    pub name: &'static str,
    /// What it means, in one sentence.
    pub summary: &'static str,
}

/// Every kind of finding. Later releases may add to them.
pub const CODES: &[Code] = &[
    NEVER_OPENS,
    UNCOUNTABLE,
    UNREADY_PODS,
    OVERLAP,
    STAYS_PENDING,
    POLICY_HOLD,
    STICKS,
    DOWNTIME,
    SELECTS_NOTHING,
    NO_CONTROLLER,
];

pub(super) const NEVER_OPENS: Code =
    blocker("budget-never-opens", "A budget lets no pod go, even when all its pods are Ready.");
pub(super) const UNCOUNTABLE: Code =
    blocker("budget-uncountable", "The disruption controller cannot count a budget, so it lets no pod go.");
pub(super) const UNREADY_PODS: Code =
    blocker("budget-unready-pods", "A budget is kept shut by pods that will not become Ready.");
pub(super) const OVERLAP: Code =
    blocker("budgets-overlap", "A pod is under more than one budget, so the Eviction API refuses it.");
pub(super) const STAYS_PENDING: Code =
    blocker("stays-pending", "A pod's replacement can run on no other node.");
pub(super) const POLICY_HOLD: Code = blocker("policy-hold", "A policy holds or denies a pod, with no end.");
pub(super) const STICKS: Code = blocker("drain-sticks", "A drain would stick for another reason.");
pub(super) const DOWNTIME: Code = warning("downtime", "A drain leaves a workload with no Ready replica.");
pub(super) const SELECTS_NOTHING: Code =
    warning("budget-selects-nothing", "A budget selects no pod, and so protects none.");
pub(super) const NO_CONTROLLER: Code =
    warning("no-controller", "A pod has no controller, so nothing would replace it.");

const fn blocker(name: &'static str, summary: &'static str) -> Code {
    Code { severity: Severity::Blocker, name, summary }
}

const fn warning(name: &'static str, summary: &'static str) -> Code {
    Code { severity: Severity::Warning, name, summary }
}
