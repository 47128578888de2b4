//! The base policy: what Kubernetes 1.34 and `kubectl drain` would do, with reasons.

mod budgets;
mod deadline;
mod deletion;
mod drain;
mod eviction;
mod filters;
mod handover;
mod selection;
mod sweep;
mod terminating;
mod volumes;
mod waves;

use bailiff_guest::{Cascade, Lookups, Needs, Operation, Policy, Request};

#[derive(serde::Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Standard {
    detach_timeout_seconds: u32,
    quarantine_seconds: u32,
}

impl Default for Standard {
    fn default() -> Self {
        // The quarantine is that of Kubernetes' own pod garbage collector.
        Self { detach_timeout_seconds: 300, quarantine_seconds: 40 }
    }
}

impl Policy for Standard {
    const NAME: &str = "standard";
    const SETTINGS_HELP: &str = "\
detachTimeoutSeconds: how long --wait-for-detach waits after the last pod has left (300)
quarantineSeconds: how long a node must have been missing before its pods are swept (40)";

    fn needs(&self, request: &Request) -> Needs {
        let options = &request.options;
        let mut lookups = Lookups::empty();
        lookups.set(Lookups::CONTROLLER, request.operation == Operation::Drain);
        lookups.set(Lookups::ATTACHMENTS, options.wait_for_detach);
        lookups.set(Lookups::VOLUMES, options.wait_for_detach || options.max_grace_seconds.is_some());
        lookups.set(Lookups::OBJECT_JSON, options.cascade == Some(Cascade::Reap));
        lookups.into()
    }
}

bailiff_guest::export!(Standard: Eviction, Deletion, Drain, Sweep, Selection);
