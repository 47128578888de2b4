//! What the verdicts of all interfaces have in common.

use crate::wit::{Reason, deletion, drain, eviction, selection, sweep};

/// The wish for a pod's release. Its value is how many seconds the replacement gets.
pub const RELEASE: &str = "release";

/// The wish that the user be warned with the verdict's reason.
pub const WARN: &str = "warn";

pub trait AnyVerdict {
    /// The names that it may have in `other`.
    const WISHES: &[&str] = &[];

    /// Empty in a drain's verdict for its node.
    fn uid(&self) -> &str {
        ""
    }

    fn reason(&self) -> &Reason;
    fn overrides_base(&self) -> bool;
    fn other(&self) -> &[(String, String)];

    /// The reasons that the user may be shown beside its own.
    fn further_reasons(&self) -> Vec<&Reason> {
        Vec::new()
    }
}

macro_rules! shared_fields {
    () => {
        fn reason(&self) -> &Reason {
            &self.reason
        }

        fn overrides_base(&self) -> bool {
            self.overrides_base
        }

        fn other(&self) -> &[(String, String)] {
            &self.other
        }
    };
    (with uid) => {
        shared_fields!();

        fn uid(&self) -> &str {
            &self.uid
        }
    };
}

impl AnyVerdict for eviction::Verdict {
    const WISHES: &[&str] = &[RELEASE, WARN];

    shared_fields!(with uid);

    fn further_reasons(&self) -> Vec<&Reason> {
        self.claims.iter().map(|claim| &claim.when_full).collect()
    }
}

impl AnyVerdict for deletion::Verdict {
    shared_fields!(with uid);
}

impl AnyVerdict for drain::Verdict {
    shared_fields!(with uid);

    fn further_reasons(&self) -> Vec<&Reason> {
        let behind = self.fallbacks.iter().flat_map(|next| next.warnings.iter().chain([&next.reason]));
        self.warnings.iter().chain(behind).collect()
    }
}

impl AnyVerdict for drain::NodeVerdict {
    shared_fields!();
}

impl AnyVerdict for sweep::Verdict {
    shared_fields!(with uid);
}

impl AnyVerdict for selection::Verdict {
    shared_fields!(with uid);

    fn further_reasons(&self) -> Vec<&Reason> {
        let asked = self.ask.iter().map(|ask| &ask.reason);
        self.claims.iter().map(|claim| &claim.when_full).chain(asked).collect()
    }
}
