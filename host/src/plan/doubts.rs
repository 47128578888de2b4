//! What the model cannot know, and which way one rehearsal takes each such thing.

use std::collections::{BTreeMap, BTreeSet};

use super::{Assumption, Unknown};
use crate::{Reason, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    EvictionWebhook,
    OperatorBudget,
    UncountedBudget,
    Autoscaler,
    CustomScheduler,
    UnmodelledConstraint,
    Preemption,
    Placement,
    CustomController,
    Finalizer,
    Readiness,
    Completion,
    Timing,
    MissingObject,
    NoBudgets,
}

impl Doubt {
    pub const ALL: [Self; 15] = [
        Self::EvictionWebhook,
        Self::OperatorBudget,
        Self::UncountedBudget,
        Self::Autoscaler,
        Self::CustomScheduler,
        Self::UnmodelledConstraint,
        Self::Preemption,
        Self::Placement,
        Self::CustomController,
        Self::Finalizer,
        Self::Readiness,
        Self::Completion,
        Self::Timing,
        Self::MissingObject,
        Self::NoBudgets,
    ];

    pub fn code(self) -> &'static str {
        match self {
            Self::EvictionWebhook => "eviction-webhook",
            Self::OperatorBudget => "operator-budget",
            Self::UncountedBudget => "uncounted-budget",
            Self::Autoscaler => "autoscaler",
            Self::CustomScheduler => "custom-scheduler",
            Self::UnmodelledConstraint => "unmodelled-constraint",
            Self::Preemption => "preemption",
            Self::Placement => "placement",
            Self::CustomController => "custom-controller",
            Self::Finalizer => "finalizer",
            Self::Readiness => "readiness",
            Self::Completion => "completion",
            Self::Timing => "timing",
            Self::MissingObject => "missing-object",
            Self::NoBudgets => "no-budgets",
        }
    }

    fn explain(self, message: &str) -> Reason {
        let remedy = match self {
            Self::UncountedBudget => Some("if this lasts, check kube-controller-manager"),
            Self::Placement => Some("add room before the drain"),
            Self::Readiness => Some("plan again once it has settled"),
            Self::MissingObject | Self::NoBudgets => Some("bailiff snapshot saves all that a plan needs"),
            _ => None,
        };
        Reason { remedy: remedy.map(str::to_owned), ..Reason::new(self.code(), message) }
    }

    fn explain_assumed(self, message: &str) -> Reason {
        let course = match self {
            Self::EvictionWebhook => "it is taken to let each pod go",
            Self::Timing => "the estimates are taken to be right",
            _ => "that is taken to go well",
        };
        Reason::new(self.code(), format!("{}: {message}; {course}", self.code()))
    }

    /// Whether to assume it is to count on luck too. One who vouches for a webhook does not say that it gets pods
    /// past their budgets, nor one who trusts the estimates that pods stop at once.
    fn is_lucky_if_assumed(self) -> bool {
        !matches!(self, Self::EvictionWebhook | Self::Timing)
    }
}

/// Which way doubts are taken.
#[derive(Clone, Copy, Debug, Default)]
pub enum Lean {
    /// Each the likely way.
    #[default]
    Likely,
    /// All of them, or only one, for the drain or against it. The others go the likely way.
    All {
        goes_well: bool,
    },
    One {
        doubt: Doubt,
        goes_well: bool,
    },
}

#[derive(Default)]
pub struct Doubts {
    lean: Lean,
    /// These go the same way whatever the lean.
    assumed: Vec<Assumption>,
    /// With what each bears on, by UID.
    met: BTreeMap<(Doubt, String), BTreeMap<String, Subject>>,
    /// Each with whether it was likely to go well.
    expectations: BTreeSet<(Doubt, bool)>,
}

impl From<Lean> for Doubts {
    fn from(lean: Lean) -> Self {
        Self::new(lean, &[])
    }
}

impl Doubts {
    pub fn new(lean: Lean, assumed: &[Assumption]) -> Self {
        Self { lean, assumed: assumed.to_vec(), ..Self::default() }
    }

    pub fn is_assumed(&self, doubt: Doubt) -> bool {
        self.assumed.contains(&Assumption(doubt))
    }

    /// Whether something that will probably go well does so in this rehearsal.
    pub fn likely(&mut self, doubt: Doubt, message: impl Into<String>, about: Option<Subject>) -> bool {
        self.meet(doubt, true, message.into(), about)
    }

    /// Whether something that could help, but cannot be counted on, happens in this rehearsal.
    pub fn luckily(&mut self, doubt: Doubt, message: impl Into<String>, about: Option<Subject>) -> bool {
        self.meet(doubt, false, message.into(), about)
    }

    fn meet(&mut self, doubt: Doubt, is_likely: bool, message: String, about: Option<Subject>) -> bool {
        self.met
            .entry((doubt, message))
            .or_default()
            .extend(about.map(|object| (object.uid.clone(), object)));
        if self.is_assumed(doubt) {
            return is_likely || doubt.is_lucky_if_assumed();
        }
        self.expectations.insert((doubt, is_likely));
        match self.lean {
            Lean::All { goes_well } => goes_well,
            Lean::One { doubt: only, goes_well } if only == doubt => goes_well,
            _ => is_likely,
        }
    }

    /// Those that were taken the other way than this.
    pub fn could_go(&self, well: bool) -> Vec<Doubt> {
        self.expectations
            .iter()
            .filter(|(_, is_likely)| *is_likely != well)
            .map(|(doubt, _)| *doubt)
            .collect()
    }

    /// Those that were met, and assumed.
    pub fn assumptions(&self) -> Vec<Reason> {
        let assumed = self.met.keys().filter(|(doubt, _)| self.is_assumed(*doubt));
        assumed.map(|(doubt, message)| doubt.explain_assumed(message)).collect()
    }

    /// The others that were met. The decisive ones come first.
    pub fn into_unknowns(mut self, decisive: &[Doubt]) -> Vec<Unknown> {
        self.met.retain(|(doubt, _), _| !self.assumed.contains(&Assumption(*doubt)));
        let unknown = |((doubt, message), objects): ((Doubt, String), BTreeMap<_, _>)| Unknown {
            reason: doubt.explain(&message),
            objects: objects.into_values().collect(),
            is_decisive: decisive.contains(&doubt),
        };
        let mut unknowns: Vec<_> = self.met.into_iter().map(unknown).collect();
        unknowns.sort_by_key(|unknown| !unknown.is_decisive);
        unknowns
    }
}
