//! The four things that a policy can be asked.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::component::Instance;
use wasmtime::{Result, Store};

use super::Interface;
use super::any_verdict::AnyVerdict;
use super::exports::Exports;
use super::instance::Host;
use crate::wit::{self, deletion, drain, eviction, sweep};

/// A fresh instance of a policy, and its settings.
pub struct Call<'a> {
    pub store: &'a mut Store<Host>,
    pub instance: &'a Instance,
    pub settings: &'a str,
}

/// The input of one call of one interface.
pub trait Question: Serialize {
    const INTERFACE: Interface;
    type Export;
    type Answer: Serialize + DeserializeOwned;
    type Verdict: AnyVerdict;

    fn export(exports: &Exports) -> Option<&Self::Export>;
    fn put(&self, export: &Self::Export, call: Call<'_>, base: &Self::Answer) -> Result<Self::Answer>;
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

/// The parts of a question that follow from its interface's name.
macro_rules! interface {
    ($interface:ident) => {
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
    const INTERFACE: Interface = Interface::Eviction;
    interface!(eviction, answered by a list);

    fn put(&self, export: &Self::Export, call: Call<'_>, base: &Self::Answer) -> Result<Self::Answer> {
        export.load(&mut *call.store, call.instance)?.call_judge(call.store, call.settings, self.batch, base)
    }
}

/// How do these objects go?
#[derive(Serialize)]
pub struct Prescribe<'a> {
    pub batch: &'a wit::Batch,
    pub others: &'a [wit::Object],
}

impl Question for Prescribe<'_> {
    const INTERFACE: Interface = Interface::Deletion;
    interface!(deletion, answered by a list);

    fn put(&self, export: &Self::Export, call: Call<'_>, base: &Self::Answer) -> Result<Self::Answer> {
        export.load(&mut *call.store, call.instance)?.call_prescribe(
            call.store,
            call.settings,
            self.batch,
            self.others,
            base,
        )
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
    const INTERFACE: Interface = Interface::Drain;
    interface!(drain);
    type Answer = drain::Plan;

    fn put(&self, export: &Self::Export, call: Call<'_>, base: &Self::Answer) -> Result<Self::Answer> {
        export.load(&mut *call.store, call.instance)?.call_plan_node(
            call.store,
            call.settings,
            self.batch,
            self.site,
            base,
        )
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
    const INTERFACE: Interface = Interface::Sweep;
    interface!(sweep, answered by a list);

    fn put(&self, export: &Self::Export, call: Call<'_>, base: &Self::Answer) -> Result<Self::Answer> {
        export.load(&mut *call.store, call.instance)?.call_select(call.store, call.settings, self.batch, base)
    }
}
