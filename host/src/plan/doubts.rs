//! What the model cannot know, and which way one rehearsal takes each such thing.

use std::collections::{BTreeMap, BTreeSet};

use super::Unknown;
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
    fn explain(self, message: &str) -> Reason {
        const SNAPSHOT: Option<&str> = Some("bailiff snapshot saves all that a plan needs");
        let (code, remedy) = match self {
            Self::EvictionWebhook => ("eviction-webhook", None),
            Self::OperatorBudget => ("operator-budget", None),
            Self::UncountedBudget => {
                ("uncounted-budget", Some("if this lasts, check kube-controller-manager"))
            }
            Self::Autoscaler => ("autoscaler", None),
            Self::CustomScheduler => ("custom-scheduler", None),
            Self::UnmodelledConstraint => ("unmodelled-constraint", None),
            Self::Preemption => ("preemption", None),
            Self::Placement => ("placement", Some("add room before the drain")),
            Self::CustomController => ("custom-controller", None),
            Self::Finalizer => ("finalizer", None),
            Self::Readiness => ("readiness", Some("plan again once it has settled")),
            Self::Completion => ("completion", None),
            Self::Timing => ("timing", None),
            Self::MissingObject => ("missing-object", SNAPSHOT),
            Self::NoBudgets => ("no-budgets", SNAPSHOT),
        };
        Reason { remedy: remedy.map(str::to_owned), ..Reason::new(code, message) }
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
    /// With what each bears on, by UID.
    met: BTreeMap<(Doubt, String), BTreeMap<String, Subject>>,
    /// Each with whether it was likely to go well.
    expectations: BTreeSet<(Doubt, bool)>,
}

impl Doubts {
    pub fn new(lean: Lean) -> Self {
        Self { lean, ..Self::default() }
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

    /// The decisive ones come first.
    pub fn into_unknowns(self, decisive: &[Doubt]) -> Vec<Unknown> {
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
