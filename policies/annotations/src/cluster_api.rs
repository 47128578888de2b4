//! Cluster API's drain label.

use bailiff_guest::{Candidate, Reason};

pub const DRAIN: &str = "cluster.x-k8s.io/drain";

pub enum Behaviour {
    Skip(Reason),
    WaitCompleted(Reason),
}

pub fn behaviour(pod: Candidate<'_>) -> Option<Behaviour> {
    let value = pod.meta.label(DRAIN)?;
    match value.to_ascii_lowercase().as_str() {
        "skip" => Some(Behaviour::Skip(Reason::new("drain-skip", format!("it is labelled {DRAIN}={value}")))),
        "wait-completed" | "waitcompleted" => {
            let message = format!("{pod} is labelled {DRAIN}={value}, and has not finished");
            Some(Behaviour::WaitCompleted(Reason::new("wait-completed", message)))
        }
        _ => None,
    }
}

pub fn ignored_value(pod: Candidate<'_>) -> Option<Reason> {
    let value = pod.meta.label(DRAIN).filter(|_| behaviour(pod).is_none())?;
    let message = format!("{pod} is labelled {DRAIN}={value}, which means nothing");
    Some(Reason::new("ignored-value", message).remedy("use skip or wait-completed"))
}
