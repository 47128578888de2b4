//! The things that a policy can be asked.

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasmtime::component::Instance;
use wasmtime::{Result, Store};

use super::any_verdict::AnyVerdict;
use super::exports::Exports;
use super::instance::Host;
use super::{Interface, Policy, PolicyError};
use crate::wit::{self, deletion, drain, eviction, selection, sweep};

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
    /// The objects that need a verdict.
    fn subjects(&self) -> impl Iterator<Item = &wit::Meta>;
    /// How many objects the policy is shown, which its limits grow with.
    fn size(&self) -> usize;

    /// What stands in for the answer of a base that lacks the interface. None if a base must have it.
    fn default_answer(&self) -> Option<Self::Answer> {
        None
    }

    /// Takes out of a policy's answer what the host does not read from that policy, in this call.
    fn discard_unread(&self, _policy: &Policy, _answer: &mut Self::Answer) -> Result<(), PolicyError> {
        Ok(())
    }
}

fn pods(batch: &wit::Batch) -> impl Iterator<Item = &wit::Meta> {
    batch.pods.iter().map(|candidate| &candidate.pod.meta)
}

fn objects_in(batch: &wit::Batch) -> usize {
    let facts = &batch.facts;
    let peers = facts.peer_groups.iter().map(Vec::len);
    let listed = facts.listings.iter().flat_map(|listing| &listing.objects).map(Vec::len);
    batch.pods.len() + facts.nodes.len() + peers.chain(listed).sum::<usize>()
}

/// The parts of a question whose subjects are the pods of its batch.
macro_rules! about_pods {
    () => {
        fn subjects(&self) -> impl Iterator<Item = &wit::Meta> {
            pods(self.batch)
        }

        fn size(&self) -> usize {
            objects_in(self.batch)
        }
    };
}

/// The parts of a question that follow from its interface's name.
macro_rules! interface {
    ($interface:ident) => {
        type Export = $interface::GuestIndices;
        type Verdict = $interface::Verdict;

        fn export(exports: &Exports) -> Option<&Self::Export> {
            exports.$interface.as_ref()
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
    about_pods!();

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
        pods(self.batch).chain(self.others.iter().map(|object| &object.meta))
    }

    fn size(&self) -> usize {
        objects_in(self.batch) + self.others.len()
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
    about_pods!();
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
    about_pods!();

    fn put(&self, export: &Self::Export, call: Call<'_>, base: &Self::Answer) -> Result<Self::Answer> {
        export.load(&mut *call.store, call.instance)?.call_select(call.store, call.settings, self.batch, base)
    }
}

/// Which of these nodes may start, and which need a drain?
#[derive(Serialize)]
pub struct PickNodes<'a> {
    pub fleet: &'a selection::Fleet,
}

impl Question for PickNodes<'_> {
    const INTERFACE: Interface = Interface::Selection;
    interface!(selection, answered by a list);

    fn put(&self, export: &Self::Export, call: Call<'_>, base: &Self::Answer) -> Result<Self::Answer> {
        export.load(&mut *call.store, call.instance)?.call_pick(call.store, call.settings, self.fleet, base)
    }

    fn subjects(&self) -> impl Iterator<Item = &wit::Meta> {
        self.fleet.nodes.iter().map(|candidate| &candidate.node.meta)
    }

    fn size(&self) -> usize {
        self.fleet.nodes.len() + self.fleet.budgets.len()
    }

    fn default_answer(&self) -> Option<Self::Answer> {
        let start = |node: &wit::Meta| selection::Verdict {
            uid: node.uid.clone(),
            decision: selection::Decision::Start,
            reason: wit::Reason {
                code: "no-rule".to_owned(),
                message: "the base policy has no rule for which node goes next".to_owned(),
                remedy: None,
            },
            overrides_base: false,
            until: None,
            rank: None,
            claims: Vec::new(),
            ask: None,
            other: Vec::new(),
        };
        Some(self.subjects().map(start).collect())
    }

    /// A policy cannot ask for drains on the strength of another's need. Its own are looked up only if it asks.
    fn discard_unread(&self, policy: &Policy, answer: &mut Self::Answer) -> Result<(), PolicyError> {
        if answer.iter().all(|verdict| verdict.ask.is_none()) {
            return Ok(());
        }
        let is_read = self.fleet.extent == selection::Extent::All
            && policy.needs_for(&self.fleet.request)?.has_idle_nodes();
        if !is_read {
            for verdict in answer {
                verdict.ask = None;
            }
        }
        Ok(())
    }
}
