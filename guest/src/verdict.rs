//! What the verdicts of all interfaces have in common.

use std::collections::BTreeMap;

/// A verdict that names its subject by UID.
pub trait About {
    fn uid(&self) -> &str;
    fn about(self, uid: &str) -> Self;
}

/// Asks `decide` about each subject, with the base's verdict for it, and keeps what it answers.
pub fn for_each<S, V: About>(
    subjects: impl Iterator<Item = S>,
    uid_of: impl Fn(&S) -> &str,
    base: &[V],
    decide: impl Fn(&S, Option<&V>) -> Option<V>,
) -> Vec<V> {
    let base: BTreeMap<_, _> = base.iter().map(|verdict| (verdict.uid(), verdict)).collect();
    subjects
        .filter_map(|subject| {
            let uid = uid_of(&subject);
            decide(&subject, base.get(uid).copied()).map(|verdict| verdict.about(uid))
        })
        .collect()
}

macro_rules! shared_methods {
    ($verdict:ty) => {
        impl crate::verdict::About for $verdict {
            fn uid(&self) -> &str {
                &self.uid
            }

            fn about(self, uid: &str) -> Self {
                Self { uid: uid.to_owned(), ..self }
            }
        }

        impl $verdict {
            /// Lets this verdict stand even where it is looser than the base policy's.
            #[must_use]
            pub fn overriding_base(self) -> Self {
                Self { overrides_base: true, ..self }
            }
        }
    };
    ($verdict:ty, until) => {
        crate::verdict::shared_methods!($verdict);

        impl $verdict {
            /// Has the host ask again at this time, even if nothing has changed.
            #[must_use]
            pub fn until(self, time: crate::objects::Timestamp) -> Self {
                Self { until: Some(time), ..self }
            }
        }
    };
}

pub(crate) use shared_methods;
