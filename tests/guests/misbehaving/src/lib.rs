//! A policy that breaks whichever rule its settings name. In all else it lets every pod go, so it can be
//! the base or an added policy.

use std::hint::black_box;

use bailiff_guest::bindings::eviction::exports::bailiff::policy::eviction::Guest;
use bailiff_guest::bindings::types;
use bailiff_guest::deletion::{Propagation, Step};
use bailiff_guest::drain::{NodeVerdict, Site};
use bailiff_guest::eviction::{Claim, Verdict};
use bailiff_guest::objects::Object;
use bailiff_guest::selection::{self, Ask, NodeCandidate};
use bailiff_guest::{
    Batch, Candidate, Deletion, Drain, Lookups, Needs, Policy, Reason, Request, Selection, deletion, drain,
    export, log,
};

const MIB: usize = 1 << 20;

#[derive(serde::Deserialize)]
struct Misbehaving {
    fault: Fault,
    /// What `panic` and `talk` say.
    #[serde(default)]
    text: String,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Fault {
    EndlessLoop,
    MemoryBomb,
    Recursion,
    HugeResult,
    LogFlood,
    Panic,
    UnknownPod,
    TwoVerdicts,
    NoReason,
    NoReasonWhenFull,
    UnknownWish,
    JumpQueue,
    /// A fault only in the base.
    Abstain,
    /// A fault only in the base, whose claims otherwise still count.
    PastBudget,
    BypassBudget,
    ShortGrace,
    ZeroGrace,
    ScaleUp,
    /// A fault only under `--cascade=orphan`.
    TakeDependents,
    ReadConfigMaps,
    ReadSecrets,
    /// Puts `text` in a pod's reason, in a warning and in the reason for blocking the node.
    Talk,
    /// Blocks a node, and refuses a delete, with a count of what it is shown of two kinds.
    Count,
    /// These four are faults of `selection` alone.
    PickPanics,
    PickAbstains,
    PickUnknownWish,
    /// Asks for drains without needing `idle-nodes`.
    PickAsksUnasked,
}

impl Policy for Misbehaving {
    const NAME: &str = "misbehaving";

    fn needs(&self, _request: &Request) -> Needs {
        match self.fault {
            Fault::ScaleUp => Lookups::OWNER_CHAIN.into(),
            Fault::ReadConfigMaps => Needs::default().kind("v1", "ConfigMap"),
            Fault::Count => Needs::default().kind("v1", "Namespace").kind("v1", "ConfigMap"),
            Fault::ReadSecrets => Needs::default().kind("v1", "Secret"),
            _ => Needs::default(),
        }
    }
}

impl Misbehaving {
    fn judge(&self, pod: Candidate<'_>) -> Vec<Verdict> {
        let allow = |reason| Verdict { uid: pod.meta.uid.clone(), ..Verdict::allow(reason) };
        match self.fault {
            Fault::EndlessLoop => loop {
                black_box(0);
            },
            Fault::MemoryBomb => loop {
                black_box(Vec::<u8>::with_capacity(16 * MIB).leak());
            },
            Fault::LogFlood => loop {
                log("and another thing");
            },
            Fault::Recursion => vec![allow(whim()).ranked(descend(0))],
            Fault::HugeResult => vec![allow(Reason::new("long", "x".repeat(16 * MIB)))],
            Fault::Panic => panic!("{}", self.text),
            Fault::UnknownPod => vec![Verdict { uid: "a-stranger".to_owned(), ..allow(whim()) }],
            Fault::TwoVerdicts => vec![allow(whim()), allow(whim())],
            Fault::NoReason => vec![allow(Reason::new("", ""))],
            Fault::NoReasonWhenFull => {
                vec![allow(whim()).claiming(Claim::units("key", 1, Reason::new("", "")))]
            }
            Fault::UnknownWish => {
                vec![Verdict { other: vec![("pony".to_owned(), String::new())], ..allow(whim()) }]
            }
            Fault::Abstain => Vec::new(),
            Fault::BypassBudget => vec![allow(whim()).bypassing_budget().overriding_base()],
            Fault::ScaleUp => {
                let owner = pod.owners().last().expect("the pod has an owner");
                vec![allow(whim()).scaling_up(owner, owner.replicas().unwrap_or(0) + 1)]
            }
            _ => vec![allow(whim())],
        }
    }

    fn speech(&self) -> Reason {
        Reason::new("talk", &self.text).remedy(&self.text)
    }
}

fn whim() -> Reason {
    Reason::new("whim", "it felt like it")
}

fn count(batch: &Batch) -> Reason {
    let [namespaces, maps] = ["Namespace", "ConfigMap"].map(|kind| batch.listing("v1", kind).map(<[_]>::len));
    Reason::new("count", format!("namespaces: {namespaces:?}, maps: {maps:?}"))
}

/// Opaque before and after the call, so that the compiler cannot make a loop of it.
fn descend(depth: i32) -> i32 {
    if black_box(depth) < 0 { depth } else { black_box(descend(depth + 1)) }
}

impl Deletion for Misbehaving {
    fn prescribe_pod(
        &self,
        _pod: Candidate<'_>,
        _base: Option<&deletion::Verdict>,
    ) -> Option<deletion::Verdict> {
        let proceed = deletion::Verdict::proceed(whim());
        Some(match self.fault {
            Fault::ShortGrace => proceed.with_grace(1).overriding_base(),
            Fault::ZeroGrace => proceed.with_grace(0).overriding_base(),
            _ => proceed,
        })
    }

    fn prescribe_object(
        &self,
        _object: &Object,
        batch: &Batch,
        _base: Option<&deletion::Verdict>,
    ) -> Option<deletion::Verdict> {
        if self.fault == Fault::Count {
            return Some(deletion::Verdict::refuse(count(batch)));
        }
        let steps = [Step::Delete(Propagation::Background)];
        (self.fault == Fault::TakeDependents)
            .then(|| deletion::Verdict::proceed(whim()).by_steps(steps).overriding_base())
    }
}

impl Drain for Misbehaving {
    fn plan_pod(
        &self,
        _pod: Candidate<'_>,
        _site: &Site,
        _base: Option<&drain::Verdict>,
    ) -> Option<drain::Verdict> {
        Some(match self.fault {
            Fault::Talk => drain::Verdict::leave(self.speech()).warning(self.speech()),
            _ => drain::Verdict::evict(whim()),
        })
    }

    fn plan_node(&self, batch: &Batch, _site: &Site, _base: Option<&NodeVerdict>) -> Option<NodeVerdict> {
        Some(match self.fault {
            Fault::Talk => NodeVerdict::block(self.speech()),
            Fault::Count => NodeVerdict::block(count(batch)),
            Fault::JumpQueue => NodeVerdict::done(whim()).starting_by(batch.now()),
            _ => NodeVerdict::done(whim()),
        })
    }
}

impl Selection for Misbehaving {
    fn pick(
        &self,
        _node: NodeCandidate<'_>,
        _base: Option<&selection::Verdict>,
    ) -> Option<selection::Verdict> {
        let start = selection::Verdict::start(whim());
        match self.fault {
            Fault::PickPanics => panic!("{}", self.text),
            Fault::PickAbstains => None,
            Fault::PickUnknownWish => {
                Some(selection::Verdict { other: vec![("pony".to_owned(), String::new())], ..start })
            }
            Fault::PickAsksUnasked => Some(start.asking(Ask::new(whim()))),
            _ => Some(start),
        }
    }
}

export!(Misbehaving: Deletion, Drain, Selection);

/// Exports `eviction` past the SDK, which would give each verdict its pod's UID and allow only one.
pub struct Unchecked;

impl Guest for Unchecked {
    fn judge(settings: String, batch: types::Batch, _base: Vec<Verdict>) -> Vec<Verdict> {
        let policy = export::start::<Misbehaving>(&settings);
        export::keep(batch).pods().flat_map(|pod| policy.judge(pod)).collect()
    }
}

#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code, reason = "generated code")]
const _: () = {
    bailiff_guest::bindings::eviction::export_eviction!(Unchecked with_types_in bailiff_guest::bindings::eviction);
};
