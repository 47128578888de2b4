//! Choosing nodes, and asking for their drains.

use std::fmt::{Debug, Display};
use std::ops::Deref;
use std::rc::Rc;

use bailiff_guest::objects::{Budget, Node, Timestamp};
use bailiff_guest::selection::{
    Ask, Claim, Condition, Decision, DrainRequest, Exclusive, Extent, Fleet, MaxNodes, NodeCandidate,
    Selection, Share, Stage, Usage, Verdict, WhenCleared,
};
use bailiff_guest::testing::{BudgetBuilder, FleetScene, NodeBuilder, NodeCandidateBuilder, Verdicts};
use bailiff_guest::{Needs, Reason, Request, Scope};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Pairs, any};

record!(Condition { type_: String, status: String, reason: String, changed: Option<Timestamp> });
record!(DrainRequest { policy: Option<String>, reason: Reason, priority: i32, deadline: Option<Timestamp> });
record!(Verdict {
    uid: String, decision: Decision, reason: Reason, overrides_base: bool, until: Option<Timestamp>,
    rank: Option<i32>, claims: Vec<Claim>, ask: Option<Ask>, other: Pairs,
});
record!(Claim { usage: Usage, when_full: Reason });
record!(Share { key: String, capacity: u32 });
record!(Exclusive { key: String, value: String });
record!(Ask { reason: Reason, priority: i32, deadline: Option<Timestamp>, withheld: bool });
variants!(Stage {
    Aside, Idle, Waiting, Draining, Drained, Acting, Recovering, Failed, Uncordoned, Other(String),
});
variants!(Extent { Next, Waiting, All });
variants!(Decision { Start, Wait });
variants!(Usage { Units(Share), Exclusive(Exclusive) });

implements!(Extent, Decision => Copy);
implements!(Fleet => Debug);
implements!(NodeCandidate<'static> => Copy + Debug + Display + Deref<Target = Node>);
implements!(Ask => for<'a> From<&'a DrainRequest>);
implements!(MaxNodes, WhenCleared => Copy + Debug + Default + Eq + DeserializeOwned + Send + Sync + 'static);
implements!(MaxNodes => Display + TryFrom<Value, Error = String>);
implements!(FleetScene, NodeCandidateBuilder => Clone + Debug + Send + Sync + 'static);

const _: [fn(&Request) -> bool; 2] = [Request::is_roll, Request::is_on_request];
const _: fn(Needs) -> Needs = Needs::idle_nodes;
const _: fn(&Node) -> bool = Node::has_other_drainer;
const _: fn(&Scope, &Node) -> bool = Scope::covers_node;
const _: fn(&Stage) -> bool = Stage::is_out;

fn fleet(fleet: &Fleet, compute: impl FnOnce() -> u8) {
    let _: (&Request, Timestamp, bool) = (fleet.request(), fleet.now(), fleet.acts());
    let _: (u32, Extent, usize) = (fleet.size(), fleet.extent(), fleet.nodes().len());
    let _: Option<NodeCandidate<'_>> = fleet.nodes().next();
    let _: Rc<u8> = fleet.once("key", compute);
}

fn candidate<'a>(node: NodeCandidate<'a>) {
    let _: (&'a Fleet, Timestamp, &'a Stage, bool) = (node.fleet(), node.now(), node.stage(), node.is_waiting());
    let _: (&'a [Condition], Option<&'a Condition>) = (node.conditions(), node.condition("Ready"));
    let _: (&'a str, Option<Timestamp>) = (node.kubelet_version(), node.deadline());
    let _: [Option<&'a DrainRequest>; 2] = [node.drain_request(), node.request_of("policy")];
    let _: Result<Vec<(&'a Budget, u32)>, &'a str> = node.budgets();
}

const _: [fn(Reason) -> Verdict; 2] = [Verdict::start, Verdict::wait];
const _: fn(Ask) -> Verdict = Verdict::drain;
const _: fn(Verdict) -> Verdict = Verdict::overriding_base;
const _: fn(Verdict, Timestamp) -> Verdict = Verdict::until;
const _: fn(Verdict, Claim) -> Verdict = Verdict::claiming;
const _: fn(Verdict, i32) -> Verdict = Verdict::ranked;
const _: fn(Verdict, Ask) -> Verdict = Verdict::asking;

fn claims<S: Into<String>>(text: fn() -> S, when_full: Reason) -> [Claim; 2] {
    [Claim::units(text(), 1_u32, when_full.clone()), Claim::exclusive(text(), text(), when_full)]
}

const _: fn(Reason) -> Ask = Ask::new;
const _: fn(Ask, i32) -> Ask = Ask::with_priority;
const _: fn(Ask, Option<Timestamp>) -> Ask = Ask::by;
const _: fn(Ask) -> Ask = Ask::withholding;
const _: [WhenCleared; 2] = [WhenCleared::Stay, WhenCleared::Return];
const _: fn(WhenCleared, &Stage) -> bool = WhenCleared::keeps;
const _: fn(MaxNodes, u32) -> usize = MaxNodes::of;

fn most_urgent(asks: impl IntoIterator<Item = Ask>) -> Option<Ask> {
    Ask::most_urgent(asks)
}

const _: [fn() -> FleetScene; 2] = [FleetScene::roll, FleetScene::on_request];
const _: fn(FleetScene) -> FleetScene = FleetScene::acting;
const _: fn(FleetScene, Timestamp) -> FleetScene = FleetScene::at;
const _: fn(FleetScene, u32) -> FleetScene = FleetScene::size;
const _: fn(FleetScene, Extent) -> FleetScene = FleetScene::extent;
const _: fn(FleetScene, NodeCandidateBuilder) -> FleetScene = FleetScene::node;

const _: fn(NodeBuilder, &str, &str) -> NodeBuilder = NodeBuilder::annotation;
const _: fn(NodeBuilder, &str, &str, &str) -> NodeBuilder = NodeBuilder::taint;
const _: fn(NodeBuilder, Stage) -> NodeCandidateBuilder = NodeBuilder::at_stage;

type Builder = NodeCandidateBuilder;
const _: fn(Builder, &str) -> Builder = Builder::kubelet_version;
const _: fn(Builder, BudgetBuilder, u32) -> Builder = Builder::under;
const _: fn(Builder) -> Builder = Builder::budgets_unread;
const _: fn(Builder, i32, Option<Timestamp>) -> Builder = Builder::annotated;
const _: fn(Builder, &str, Ask) -> Builder = Builder::asked_by;

fn scene(change: impl FnOnce(&mut Request), since: impl Into<Option<Timestamp>>) -> FleetScene {
    any::<FleetScene>().request(change).node(any::<Builder>().condition("Ready", "True", since))
}

fn pick(scene: &FleetScene, policy: &impl Selection, base: &Verdict) -> [Verdicts<Verdict>; 2] {
    [scene.pick(policy), scene.pick_after(base, policy)]
}
