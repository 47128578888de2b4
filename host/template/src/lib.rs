use bailiff_guest::eviction::Verdict;
use bailiff_guest::{Candidate, Eviction, Policy, Reason};

/// The fields are the policy's settings.
#[derive(Default, serde::Deserialize)]
struct Hold {
    label: Option<String>,
}

impl Policy for Hold {
    const NAME: &str = env!("CARGO_PKG_NAME");
    const SETTINGS_HELP: &str = "label: the label that holds a pod (busy)";
}

impl Eviction for Hold {
    fn judge(&self, pod: Candidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
        let label = self.label.as_deref().unwrap_or("busy");
        // None leaves the pod to the other policies.
        pod.meta.label(label)?;
        Some(Verdict::hold(Reason::new("busy", format!("{pod} has the label {label}"))))
    }
}

bailiff_guest::export!(Hold: Eviction);

#[cfg(test)]
mod tests;
