//! The dangerous things that only the user can permit.

use std::fmt;
use std::str::FromStr;

/// A permission that a policy cannot give itself. It parses from, and displays as, its `--allow` name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Grant {
    /// Delete a pod without a reservation in each of its budgets.
    BypassBudget,
    /// Use the direct route for pods that an eviction webhook or admission policy may cover.
    BypassAdmission,
    /// Give a pod less grace than the user's flag or, with no flag, its own.
    ShortenGrace,
    /// Remove a pod that may still be running, with no grace.
    ForceDelete,
    /// Change a workload's size.
    Scale,
    /// Release a pod from its ReplicaSet, so that its replacement starts while it still serves.
    Release,
    /// Take finalizers off an object.
    RemoveFinalizers,
    /// Show policies the objects of this kind, such as `ConfigMap`.
    Read(String),
}

const NAMES: [(&str, Grant); 7] = [
    ("bypass-budget", Grant::BypassBudget),
    ("bypass-admission", Grant::BypassAdmission),
    ("shorten-grace", Grant::ShortenGrace),
    ("force-delete", Grant::ForceDelete),
    ("scale", Grant::Scale),
    ("release", Grant::Release),
    ("remove-finalizers", Grant::RemoveFinalizers),
];

/// The text is not the name of a grant.
#[derive(Debug, thiserror::Error)]
#[error("unknown grant {0:?}; the grants are {names} and read=KIND", names = NAMES.map(|(name, _)| name).join(", "))]
pub struct UnknownGrant(String);

impl FromStr for Grant {
    type Err = UnknownGrant;

    fn from_str(text: &str) -> Result<Self, UnknownGrant> {
        match text.strip_prefix("read=") {
            Some(kind) if !kind.is_empty() => Ok(Self::Read(kind.to_owned())),
            _ => NAMES
                .into_iter()
                .find_map(|(name, grant)| (name == text).then_some(grant))
                .ok_or_else(|| UnknownGrant(text.to_owned())),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(kind) => write!(f, "read={kind}"),
            _ => NAMES.iter().filter(|(_, grant)| grant == self).try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}

impl crate::wit::Request {
    pub fn allows(&self, grant: &Grant) -> bool {
        let name = grant.to_string();
        self.grants.iter().any(|given| given.eq_ignore_ascii_case(&name))
    }
}
