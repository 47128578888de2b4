//! A program that embeds the library, and names all of its API.
#![allow(dead_code, reason = "most of this only has to compile")]

/// Each of the types meets the bounds.
macro_rules! implements {
    ($($type:ty),+ => $($bounds:tt)+) => {
        const _: fn() = || {
            fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// The struct has at least these fields.
macro_rules! fields {
    ($type:ty { $($field:ident: $of:ty),+ $(,)? }) => {
        const _: fn($type) -> ($($of,)+) = |value| ($(value.$field,)+);
    };
}

/// The enum has at least these variants.
macro_rules! variants {
    ($type:ident { $($variant:ident $(($of:ty))?),+ $(,)? }) => {
        const _: fn() = || {
            $(let _: $type = $type::$variant $((super::any::<$of>()))?;)+
        };
    };
}

mod cluster;
mod jobs;
mod outcomes;
mod policies;

use std::time::{Duration, UNIX_EPOCH};

use bailiff_host::plan::Outlook;
use bailiff_host::{Decision, Drain, Interface, Job, Pick, Policies, Sandbox, Snapshot};
use serde_json::json;

fn any<T>() -> T {
    unreachable!()
}

#[test]
fn a_pod_without_a_controller_goes_only_by_force() -> Result<(), Box<dyn std::error::Error>> {
    let policies = Policies::new(Sandbox::with_cache(None).load("standard")?);
    let snapshot = Snapshot::new([
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1", "uid": "1"},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]}}),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "web", "uid": "2"},
            "spec": {"nodeName": "node-1"}, "status": {"phase": "Running"}}),
    ])?;
    let now = UNIX_EPOCH + Duration::from_secs(1_768_392_000);
    let mut drain = Drain::new(Pick::names(["node-1"]));
    assert_eq!(policies.plan(&drain, &snapshot, now)?.outlook, Outlook::Sticks);

    for (force, decision) in [(false, Decision::Block), (true, Decision::Evict)] {
        drain.force = force;

        let verdicts = policies.evaluate(Job::Drain(&drain), &snapshot, now)?.verdicts;

        let mut of_web = verdicts.iter().filter(|verdict| verdict.object.name == "web");
        let verdict = of_web.find(|verdict| verdict.interface == Interface::Drain).ok_or("no verdict")?;
        assert_eq!((verdict.decision, verdict.reason.policy.as_deref()), (decision, Some("standard")));
    }
    Ok(())
}
