//! cluster-autoscaler's `safe-to-evict` annotations. Their values are exact strings.

use bailiff_guest::drain::Verdict;
use bailiff_guest::objects::VolumeSource;
use bailiff_guest::{Candidate, Reason};

pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const SAFE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

pub enum Protection {
    Always(Reason),
    UntilFinished(Reason),
}

pub fn protection(pod: Candidate<'_>) -> Option<Protection> {
    match pod.meta.annotation(SAFE_TO_EVICT)? {
        "false" => {
            let reason =
                Reason::new("not-safe-to-evict", format!("{pod} is annotated {SAFE_TO_EVICT}=false"));
            Some(Protection::Always(reason.remedy("ask its owner to move it, or to remove the annotation")))
        }
        "on-completion" => {
            let message = format!("{pod} is annotated {SAFE_TO_EVICT}=on-completion, and has not finished");
            Some(Protection::UntilFinished(Reason::new("on-completion", message)))
        }
        _ => None,
    }
}

/// Waives those of the base's objections that the pod's author has accepted.
pub fn consent(pod: Candidate<'_>, base: &Verdict) -> Option<Verdict> {
    if pod.meta.annotation(SAFE_TO_EVICT) == Some("true") {
        let reason = Reason::new("safe-to-evict", format!("it is annotated {SAFE_TO_EVICT}=true"));
        return base.waiving(&["local-data", "no-controller"], &pod, reason);
    }
    // As in cluster-autoscaler: names are not trimmed, a hostPath must be listed and memory need not be.
    let listed = pod.meta.annotation(SAFE_VOLUMES).filter(|listed| !listed.is_empty())?;
    let is_local = |source: &VolumeSource| matches!(source, VolumeSource::EmptyDir | VolumeSource::HostPath);
    let mut local = pod.volumes.iter().filter(|volume| is_local(&volume.source));
    if !local.all(|volume| listed.split(',').any(|name| name == volume.name)) {
        return None;
    }
    let reason = Reason::new("safe-local-volumes", format!("{SAFE_VOLUMES} lists all its local volumes"));
    base.waiving(&["local-data"], &pod, reason)
}
