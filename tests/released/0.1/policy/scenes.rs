//! What a policy's unit tests use.

use std::fmt::Debug;
use std::ops::Index;

use bailiff_guest::objects::{Budget, Node, Object, Pod, Timestamp, VolumeSource};
use bailiff_guest::testing::{
    BudgetBuilder, NOW, NodeBuilder, PodBuilder, Scene, Verdicts, WorkloadBuilder, budget, node, object, pod,
    workload,
};
use bailiff_guest::{
    Deletion, Drain, Eviction, History, Lookups, Operation, Options, Request, Sweep, deletion, drain,
    eviction, sweep,
};

use super::any;

implements!(
    Scene, PodBuilder, NodeBuilder, BudgetBuilder, WorkloadBuilder, Verdicts<drain::Verdict>
    => Clone + Debug + Send + Sync + 'static
);
implements!(Verdicts<drain::Verdict> => for<'a> Index<&'a str, Output = drain::Verdict>);

const _: () = assert!(NOW == 1_768_392_000_000);
const _: fn(&str, &str, &str) -> Object = object;

const _: fn(&str) -> PodBuilder = pod;
const _: [fn(PodBuilder) -> PodBuilder; 3] =
    [PodBuilder::unready, PodBuilder::unscheduled, PodBuilder::orphaned];
const _: [fn(PodBuilder, &str, &str) -> PodBuilder; 3] =
    [PodBuilder::label, PodBuilder::annotation, PodBuilder::claim];
const _: [fn(PodBuilder, Timestamp) -> PodBuilder; 2] =
    [PodBuilder::terminating_since, PodBuilder::node_missing_since];
const _: fn(PodBuilder, &str, &[(&str, &str)]) -> PodBuilder = PodBuilder::in_namespace;
const _: fn(PodBuilder, &str) -> PodBuilder = PodBuilder::phase;
const _: fn(PodBuilder, &str, VolumeSource) -> PodBuilder = PodBuilder::volume;
const _: fn(PodBuilder, NodeBuilder) -> PodBuilder = PodBuilder::on;
const _: fn(PodBuilder, BudgetBuilder) -> PodBuilder = PodBuilder::under;
const _: fn(PodBuilder, WorkloadBuilder) -> PodBuilder = PodBuilder::owned_by;

const _: fn(&str) -> NodeBuilder = node;
const _: [fn(NodeBuilder) -> NodeBuilder; 2] = [NodeBuilder::unready, NodeBuilder::out_of_service];
const _: fn(NodeBuilder, &str, &str) -> NodeBuilder = NodeBuilder::label;

const _: fn(&str) -> BudgetBuilder = budget;
const _: fn(BudgetBuilder, i32, i32) -> BudgetBuilder = BudgetBuilder::healthy;
const _: fn(BudgetBuilder, i32) -> BudgetBuilder = BudgetBuilder::expecting;

const _: fn(&str, &str) -> WorkloadBuilder = workload;
const _: [fn(WorkloadBuilder, u32) -> WorkloadBuilder; 2] =
    [WorkloadBuilder::replicas, WorkloadBuilder::scaled_from];
const _: fn(WorkloadBuilder, WorkloadBuilder) -> WorkloadBuilder = WorkloadBuilder::owned_by;
const _: fn(WorkloadBuilder, &str) -> WorkloadBuilder = WorkloadBuilder::autoscaled_by;

const _: fn() -> Scene = Scene::drain;
const _: fn(Operation) -> Scene = Scene::of;
const _: fn(Scene, &str) -> Scene = Scene::granting;
const _: fn(Scene, Timestamp) -> Scene = Scene::at;
const _: [fn(Scene, PodBuilder) -> Scene; 2] = [Scene::pod, Scene::peer];
const _: fn(Scene, Object) -> Scene = Scene::object;
const _: fn(Scene, Lookups) -> Scene = Scene::unreadable;
const _: fn(Scene) -> Scene = Scene::budgets_unreadable;

fn change<T>() -> impl FnOnce(&mut T) {
    |_| {}
}

fn changes() {
    let _: PodBuilder = any::<PodBuilder>().with(change::<Pod>()).history(change::<History>());
    let _: NodeBuilder = any::<NodeBuilder>().with(change::<Node>());
    let _: BudgetBuilder = any::<BudgetBuilder>().with(change::<Budget>());
    let _: WorkloadBuilder = any::<WorkloadBuilder>().with(change::<Object>());
    let _: Scene = any::<Scene>().request(change::<Request>()).options(change::<Options>());
    let _: Scene = any::<Scene>().site(change::<drain::Site>());
}

fn judge(
    scene: &Scene,
    policy: &impl Eviction,
    base: &eviction::Verdict,
) -> [Verdicts<eviction::Verdict>; 2] {
    [scene.judge(policy), scene.judge_after(base, policy)]
}

fn prescribe(
    scene: &Scene,
    policy: &impl Deletion,
    base: &deletion::Verdict,
) -> [Verdicts<deletion::Verdict>; 2] {
    [scene.prescribe(policy), scene.prescribe_after(base, policy)]
}

fn plan(scene: &Scene, policy: &impl Drain, base: &drain::Verdict) -> [Verdicts<drain::Verdict>; 2] {
    let _: Option<drain::NodeVerdict> = scene.plan_node(policy);
    [scene.plan(policy), scene.plan_after(base, policy)]
}

fn select(scene: &Scene, policy: &impl Sweep) {
    let _: Option<&sweep::Verdict> = scene.select(policy).get("name");
}
