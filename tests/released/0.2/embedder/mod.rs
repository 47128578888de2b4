//! A program that embeds the library, and names all of its API that is new in this release.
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

mod answers;
mod cluster;
mod jobs;

use std::time::{Duration, UNIX_EPOCH};

use bailiff_host::check::{Check, Severity};
use bailiff_host::plan::Outlook;
use bailiff_host::{Manifests, NodeState, Origin, Pick, Policies, Proof, Roll, Sandbox, Snapshot};
use serde_json::json;

type Outcome = Result<(), Box<dyn std::error::Error>>;

const NOW: Duration = Duration::from_secs(1_768_392_000);

fn any<T>() -> T {
    unreachable!()
}

#[test]
fn a_check_finds_a_budget_that_never_opens() -> Outcome {
    let policies = Policies::new(Sandbox::with_cache(None).load("standard")?);
    let (meta, labels) = (json!({"name": "web"}), json!({"app": "web"}));
    let mut manifests = Manifests::new("shop");
    manifests.add(
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": meta, "spec": {
            "replicas": 2, "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main"}]}}}}),
        Origin::new("web.yaml", 1),
    )?;
    manifests.add(
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": meta,
            "spec": {"minAvailable": 2, "selector": {"matchLabels": labels}}}),
        Origin::new("web.yaml", 12),
    )?;
    let check = Check::new(Pick::Selector(String::new()));

    let audit = policies.check_drains(&check, None, Some(&manifests), UNIX_EPOCH + NOW)?;

    let found: Vec<_> = audit.findings.iter().map(|finding| (finding.code, finding.severity)).collect();
    assert_eq!(found, [("budget-never-opens", Severity::Blocker)]);
    Ok(())
}

#[test]
fn a_roll_of_a_lone_node_is_played() -> Outcome {
    let policies = Policies::new(Sandbox::with_cache(None).load("standard")?);
    let snapshot = Snapshot::new([json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1", "uid": "1"},
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"bootID": "1"}},
    })])?;
    let roll = Roll::new(Pick::names(["node-1"]), Proof::Rebooted);

    let plan = policies.plan_roll(&roll, &snapshot, UNIX_EPOCH + NOW)?;

    // The objects hold no pod and no budget, so those may have been left out.
    assert_eq!((plan.outlook, plan.nodes[0].state), (Outlook::CannotTell, NodeState::Rolled));
    Ok(())
}
