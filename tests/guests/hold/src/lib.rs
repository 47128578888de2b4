//! A well-behaved policy. It has only the `eviction` interface, so it cannot be the base of a drain.

use bailiff_guest::eviction::Verdict;
use bailiff_guest::{Candidate, Eviction, Policy, Reason};

#[derive(serde::Deserialize)]
#[serde(default)]
struct Hold {
    label: String,
}

impl Default for Hold {
    fn default() -> Self {
        Self { label: "hold".to_owned() }
    }
}

impl Policy for Hold {
    const NAME: &str = "hold";
    const SETTINGS_HELP: &str = "label: the key of the label that holds a pod (hold)";
}

impl Eviction for Hold {
    fn judge(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        pod.meta.label(&self.label)?;
        Some(Verdict::hold(Reason::new("held", format!("{pod} has the label {}", self.label))))
    }
}

bailiff_guest::export!(Hold: Eviction);
