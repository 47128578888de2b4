//! The four things that a policy can be asked.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::component::Instance;
use wasmtime::{Result, Store};

use super::instance::Host;
use super::loaded::Exports;
use crate::wit::{self, deletion, drain, eviction, sweep};

/// The input of one call of one interface.
pub trait Question: Serialize {
    const INTERFACE: &'static str;
    type Export;
    type Answer: Serialize + DeserializeOwned;
    type Verdict: Stated;

    fn export(exports: &Exports) -> Option<&Self::Export>;
    fn put(
        &self,
        export: &Self::Export,
        store: &mut Store<Host>,
        instance: &Instance,
        settings: &str,
        base: &Self::Answer,
    ) -> Result<Self::Answer>;
    /// What the base policy is given in place of a base's answer.
    fn no_answer() -> Self::Answer;
    fn verdicts(answer: &mut Self::Answer) -> &mut Vec<Self::Verdict>;
    fn batch(&self) -> &wit::Batch;

    /// The objects that need a verdict.
    fn subjects(&self) -> impl Iterator<Item = &wit::Meta> {
        self.batch().pods.iter().map(|candidate| &candidate.pod.meta)
    }

    /// How many objects the policy is shown, which its limits grow with.
    fn size(&self) -> usize {
        let facts = &self.batch().facts;
        let peers = facts.peer_groups.iter().map(Vec::len);
        let listed = facts.listings.iter().flat_map(|listing| &listing.objects).map(Vec::len);
        self.subjects().count() + facts.nodes.len() + peers.chain(listed).sum::<usize>()
    }
}

/// What the verdicts of all interfaces have.
pub trait Stated {
    fn uid(&self) -> &str;
    fn reason(&self) -> &wit::Reason;
    fn overrides_base(&self) -> bool;
}

macro_rules! verdicts {
    ($($interface:ident),+) => {$(
        impl Stated for $interface::Verdict {
            fn uid(&self) -> &str {
                &self.uid
            }

            fn reason(&self) -> &wit::Reason {
                &self.reason
            }

            fn overrides_base(&self) -> bool {
                self.overrides_base
            }
        }
    )+};
}

verdicts!(eviction, deletion, drain, sweep);

impl Stated for drain::NodeVerdict {
    fn uid(&self) -> &str {
        ""
    }

    fn reason(&self) -> &wit::Reason {
        &self.reason
    }

    fn overrides_base(&self) -> bool {
        self.overrides_base
    }
}

/// The parts of a question that follow from its interface's name.
macro_rules! interface {
    ($interface:ident) => {
        const INTERFACE: &'static str = stringify!($interface);
        type Export = $interface::GuestIndices;
        type Verdict = $interface::Verdict;

        fn export(exports: &Exports) -> Option<&Self::Export> {
            exports.$interface.as_ref()
        }

        fn batch(&self) -> &wit::Batch {
            self.batch
        }
    };
    ($interface:ident, answered by a list) => {
        interface!($interface);
        type Answer = Vec<$interface::Verdict>;

        fn no_answer() -> Self::Answer {
            Vec::new()
        }

        fn verdicts(answer: &mut Self::Answer) -> &mut Self::Answer {
            answer
        }
    };
}

/// May these pods go?
#[derive(Serialize)]
pub struct Judge<'a> {
    pub batch: &'a wit::Batch,
}

impl Question for Judge<'_> {
    interface!(eviction, answered by a list);

    fn put(
        &self,
        export: &Self::Export,
        store: &mut Store<Host>,
        instance: &Instance,
        settings: &str,
        base: &Self::Answer,
    ) -> Result<Self::Answer> {
        export.load(&mut *store, instance)?.call_judge(store, settings, self.batch, base)
    }
}

/// How do these objects go?
#[derive(Serialize)]
pub struct Prescribe<'a> {
    pub batch: &'a wit::Batch,
    pub others: &'a [wit::Object],
}

impl Question for Prescribe<'_> {
    interface!(deletion, answered by a list);

    fn put(
        &self,
        export: &Self::Export,
        store: &mut Store<Host>,
        instance: &Instance,
        settings: &str,
        base: &Self::Answer,
    ) -> Result<Self::Answer> {
        export.load(&mut *store, instance)?.call_prescribe(store, settings, self.batch, self.others, base)
    }

    fn subjects(&self) -> impl Iterator<Item = &wit::Meta> {
        let pods = self.batch.pods.iter().map(|candidate| &candidate.pod.meta);
        pods.chain(self.others.iter().map(|object| &object.meta))
    }
}

/// What does the drain do with this node?
#[derive(Serialize)]
pub struct PlanNode<'a> {
    pub batch: &'a wit::Batch,
    pub site: &'a drain::Site,
}

impl Question for PlanNode<'_> {
    interface!(drain);
    type Answer = drain::Plan;

    fn put(
        &self,
        export: &Self::Export,
        store: &mut Store<Host>,
        instance: &Instance,
        settings: &str,
        base: &Self::Answer,
    ) -> Result<Self::Answer> {
        export.load(&mut *store, instance)?.call_plan_node(store, settings, self.batch, self.site, base)
    }

    fn no_answer() -> drain::Plan {
        drain::Plan { pods: Vec::new(), node: None }
    }

    fn verdicts(answer: &mut drain::Plan) -> &mut Vec<drain::Verdict> {
        &mut answer.pods
    }
}

/// Which of these pods are swept?
#[derive(Serialize)]
pub struct Select<'a> {
    pub batch: &'a wit::Batch,
}

impl Question for Select<'_> {
    interface!(sweep, answered by a list);

    fn put(
        &self,
        export: &Self::Export,
        store: &mut Store<Host>,
        instance: &Instance,
        settings: &str,
        base: &Self::Answer,
    ) -> Result<Self::Answer> {
        export.load(&mut *store, instance)?.call_select(store, settings, self.batch, base)
    }
}
