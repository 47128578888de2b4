//! A policy and its unit tests, which name all of the SDK that is new in this release.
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

/// The struct is plain data with exactly these fields.
macro_rules! record {
    ($type:ident { $($field:ident: $of:ty),+ $(,)? }) => {
        implements!($type => Clone + std::fmt::Debug + Eq + Send + Sync + 'static);
        const _: fn($($of),+) -> $type = |$($field),+| $type { $($field),+ };
    };
}

/// The enum is plain data with exactly these variants.
macro_rules! variants {
    ($type:ident { $($variant:ident $(($of:ty))?),+ $(,)? }) => {
        implements!($type => Clone + std::fmt::Debug + Eq + Send + Sync + 'static);
        const _: fn($type) -> $type = |value| match value {
            $($type::$variant { .. } => $type::$variant $((any::<$of>()))?,)+
        };
    };
}

mod nodes;
mod pods;

use bailiff_guest::deployment::Strategy;
use bailiff_guest::selection::{Ask, Decision, NodeCandidate, Stage, Verdict};
use bailiff_guest::testing::{FleetScene, Scene, node, pod, workload};
use bailiff_guest::{Candidate, Eviction, Needs, Policy, Reason, Request, Selection, eviction};

type Pairs = Vec<(String, String)>;

fn any<T>() -> T {
    unreachable!()
}

/// Has sick nodes drained, and Deployments' pods handed over. It has only the items that it needs.
#[derive(serde::Deserialize)]
struct Nurse {}

impl Policy for Nurse {
    const NAME: &str = "nurse";

    fn needs(&self, _: &Request) -> Needs {
        Needs::default().idle_nodes().fact::<Strategy>()
    }
}

impl Selection for Nurse {
    fn pick(&self, node: NodeCandidate<'_>, _: Option<&Verdict>) -> Option<Verdict> {
        node.condition("Sick")?;
        Some(Verdict::drain(Ask::new(Reason::new("sick", format!("{node} is sick"))).with_priority(5)))
    }
}

impl Eviction for Nurse {
    fn judge(&self, pod: Candidate<'_>, _: Option<&eviction::Verdict>) -> Option<eviction::Verdict> {
        let seconds = pod.fact::<Strategy>().ok()?.progress_deadline_seconds;
        Some(eviction::Verdict::allow(Reason::new("handover", "its replacement starts first")).releasing(seconds))
    }
}

bailiff_guest::export!(Nurse: Selection, Eviction);

#[test]
fn only_a_sick_node_is_asked_for() {
    let sick = node("a").at_stage(Stage::Idle).condition("Sick", "True", 0_i64);
    let scene = FleetScene::on_request().node(sick).node(node("b").at_stage(Stage::Idle));

    let verdicts = scene.pick(&Nurse {});

    assert_eq!(verdicts["a"].decision, Decision::Start);
    assert_eq!(verdicts["a"].ask.as_ref().map(|ask| ask.priority), Some(5));
    assert!(verdicts.get("b").is_none());
}

#[test]
fn a_pod_is_released_for_as_long_as_its_deployment_allows() {
    let owner = workload("ReplicaSet", "web-1").owned_by(workload("Deployment", "web"));
    let web = pod("web").owned_by(owner).fact(|it: &mut Strategy| it.progress_deadline_seconds = 90);

    let verdicts = Scene::drain().granting("release").pod(web).judge(&Nurse {});

    assert_eq!(verdicts["web"].release_seconds(), Some(90));
}
