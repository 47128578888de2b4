//! A policy and its unit test, which name all of the SDK.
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

mod inputs;
mod scenes;
mod verdicts;

use bailiff_guest::objects::Object;
use bailiff_guest::testing::{Scene, pod};
use bailiff_guest::{
    Batch, Candidate, Deletion, Drain, Eviction, Needs, Operation, Policy, Reason, Request, Scope,
    SettingsError, Sweep, deletion, drain, eviction, sweep,
};

type Pairs = Vec<(String, String)>;

fn any<T>() -> T {
    unreachable!()
}

/// Protects the pods in its scope. It has only the items that the traits require.
#[derive(serde::Deserialize)]
struct Protect {
    scope: Scope,
}

impl Protect {
    fn objection(&self, pod: Candidate<'_>) -> Option<Reason> {
        self.scope.covers(pod).ok()?.then(|| Reason::new("protected", format!("{pod} is protected")))
    }
}

impl Policy for Protect {
    const NAME: &str = "protect";
}

impl Eviction for Protect {
    fn judge(&self, pod: Candidate<'_>, _: Option<&eviction::Verdict>) -> Option<eviction::Verdict> {
        self.objection(pod).map(eviction::Verdict::hold)
    }
}

impl Deletion for Protect {
    fn prescribe_pod(&self, pod: Candidate<'_>, _: Option<&deletion::Verdict>) -> Option<deletion::Verdict> {
        self.objection(pod).map(deletion::Verdict::refuse)
    }
}

impl Drain for Protect {
    fn plan_pod(
        &self,
        pod: Candidate<'_>,
        _: &drain::Site,
        _: Option<&drain::Verdict>,
    ) -> Option<drain::Verdict> {
        self.objection(pod).map(drain::Verdict::block)
    }
}

impl Sweep for Protect {
    fn select(&self, batch: &Batch, _: &[sweep::Verdict]) -> Vec<sweep::Verdict> {
        batch.pods().filter_map(|pod| Some(sweep::Verdict::keep(&pod, self.objection(pod)?))).collect()
    }
}

bailiff_guest::export!(Protect: Eviction, Deletion, Drain, Sweep);

fn provided_items<P: Deletion + Drain>() {
    let _: [&'static str; 2] = [P::NAME, P::SETTINGS_HELP];
    let _: fn(&str) -> Result<P, SettingsError> = P::from_settings;
    let _: fn(&P) -> Result<(), SettingsError> = P::validate;
    let _: fn(&P, &Request) -> Needs = P::needs;
    let _: fn(&P, &Object, &Batch, Option<&deletion::Verdict>) -> Option<deletion::Verdict> =
        P::prescribe_object;
    let _: fn(&P, &Batch, &drain::Site, Option<&drain::NodeVerdict>) -> Option<drain::NodeVerdict> =
        P::plan_node;
}

#[test]
fn every_interface_protects_the_pods_in_scope() {
    let policy =
        Protect::from_settings(r#"{"scope": {"podSelector": {"matchLabels": {"app": "db"}}}}"#).unwrap();
    let scene = |operation| Scene::of(operation).pod(pod("db").label("app", "db")).pod(pod("web"));

    let verdicts = scene(Operation::Evict).judge(&policy);

    assert_eq!(verdicts["db"].decision, eviction::Decision::Hold);
    assert!(verdicts.get("web").is_none());
    assert!(scene(Operation::Delete).prescribe(&policy)["db"].refuse);
    assert_eq!(scene(Operation::Drain).plan(&policy)["db"].decision, drain::Decision::Block);
    assert_eq!(scene(Operation::Sweep).select(&policy)["db"].decision, sweep::Decision::Keep);
}

#[test]
fn an_unknown_setting_is_refused() {
    let error = Protect::from_settings(r#"{"scope": {}, "scop": {}}"#).err().unwrap();
    assert_eq!(error.path, ["scop"]);
}
