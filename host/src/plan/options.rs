//! What a plan is to take for granted.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::doubts::Doubt;
use super::model::Alteration;
use crate::{Error, Subject};

/// How a plan is made, beyond its job and its policies.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The unknowns that are taken to go well. Those that the plan meets are among its assumptions.
    pub assume: Vec<Assumption>,
    /// Made to the model before each rehearsal.
    pub(crate) alterations: Vec<Alteration>,
    /// The pods that get the label [`SET_ASIDE`](super::model::SET_ASIDE) before each rehearsal.
    pub(crate) set_aside: Vec<Subject>,
    /// Spares the rehearsals that [`Plan::if_assumed`](super::Plan::if_assumed) takes.
    pub(crate) skips_if_assumed: bool,
    /// Has the plan keep what each pod waits for.
    pub(crate) keeps_waits: bool,
    /// A job that leaves a replacement with no node counts as stuck, so that the unknowns are weighed for that too.
    pub(crate) must_place_all: bool,
    /// Unless the drain has a time limit, the engine is shown no news while all the pods that are left are on their
    /// way out. That spares most calls of the policies, and blurs only the times, unless a policy gives up on a pod
    /// for being slow to stop.
    pub(crate) skims: bool,
}

impl Options {
    /// Options that make these assumptions.
    pub fn assuming(assumptions: impl IntoIterator<Item = Assumption>) -> Self {
        Self { assume: assumptions.into_iter().collect(), ..Self::default() }
    }
}

/// That one kind of [`Unknown`](super::Unknown) goes well. It is written as that unknown's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Assumption(pub(super) Doubt);

impl Assumption {
    /// Webhooks and admission policies that a plan cannot play let each pod go, and do nothing else.
    pub const EVICTION_WEBHOOK: Self = Self(Doubt::EvictionWebhook);

    /// All that there are.
    pub fn all() -> impl Iterator<Item = Self> {
        Doubt::ALL.into_iter().map(Self)
    }

    /// Such as `eviction-webhook`.
    pub fn code(self) -> &'static str {
        self.0.code()
    }
}

impl FromStr for Assumption {
    type Err = Error;

    fn from_str(code: &str) -> Result<Self, Error> {
        Self::all().find(|assumption| assumption.code() == code).ok_or_else(|| {
            let codes: Vec<_> = Self::all().map(Self::code).collect();
            Error::Invalid(format!("no unknown has the code {code:?}; the codes are {}", codes.join(", ")))
        })
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

impl Serialize for Assumption {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.code())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_names_its_own_assumption() {
        for assumption in Assumption::all() {
            assert_eq!(assumption.code().parse::<Assumption>().unwrap(), assumption);
        }
        let error = "webhook".parse::<Assumption>().unwrap_err().to_string();
        assert!(error.contains("\"webhook\"; the codes are eviction-webhook, "), "{error}");
    }
}
