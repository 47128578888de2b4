//! A job and some nodes, put to a policy's `selection`.

use super::tables::intern;
use super::{BudgetBuilder, NOW, NodeBuilder, Scene, Verdicts};
use crate::bindings::selection::exports::bailiff::policy::selection as wire;
use crate::objects::{Budget, Timestamp};
use crate::policy::IDLE_NODES;
use crate::selection::{Ask, Condition, DrainRequest, Extent, Fleet, Stage, Verdict, pick_fleet};
use crate::verdict::About;
use crate::{Lookups, Policy, Reason, Request, Selection};

/// What a policy's `selection` is shown in one call. Idle nodes are shown only under `serve`, and only to a
/// policy that needs them.
#[derive(Clone, Debug)]
#[must_use]
pub struct FleetScene {
    request: Request,
    now: Timestamp,
    acts: bool,
    size: Option<u32>,
    extent: Option<Extent>,
    nodes: Vec<NodeCandidateBuilder>,
}

impl FleetScene {
    /// A roll, in which each node gets an action.
    pub fn roll() -> Self {
        Self::of(Scene::drain().in_roll()).acting()
    }

    /// The drains of `serve`, with no action after them.
    pub fn on_request() -> Self {
        Self::of(Scene::drain().on_request())
    }

    fn of(drain: Scene) -> Self {
        Self { request: drain.request, now: NOW, acts: false, size: None, extent: None, nodes: Vec::new() }
    }

    /// Gives each node an action after its drain.
    pub fn acting(self) -> Self {
        Self { acts: true, ..self }
    }

    /// Changes the request.
    pub fn request(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.request);
        self
    }

    /// Sets the time.
    pub fn at(self, now: Timestamp) -> Self {
        Self { now, ..self }
    }

    /// Sets how many nodes the selection has. Otherwise it has those of the scene that are not aside.
    pub fn size(self, size: u32) -> Self {
        Self { size: Some(size), ..self }
    }

    /// Sets which nodes the call shows. Otherwise it shows as many as the policy may see.
    pub fn extent(self, extent: Extent) -> Self {
        Self { extent: Some(extent), ..self }
    }

    /// Adds a node.
    pub fn node(mut self, node: NodeCandidateBuilder) -> Self {
        self.nodes.push(node);
        self
    }

    /// Which nodes may start, with no base verdict.
    pub fn pick(&self, policy: &impl Selection) -> Verdicts<Verdict> {
        self.name(pick_fleet(policy, &self.fleet(policy), &[]))
    }

    /// The same, where the base policy has said `base` of every node.
    pub fn pick_after(&self, base: &Verdict, policy: &impl Selection) -> Verdicts<Verdict> {
        let fleet = self.fleet(policy);
        let base: Vec<_> = fleet.nodes().map(|node| base.clone().about(&node.meta.uid)).collect();
        self.name(pick_fleet(policy, &fleet, &base))
    }

    fn fleet(&self, policy: &impl Policy) -> Fleet {
        let needs = policy.needs(&self.request);
        let sees_all = self.request.is_on_request() && needs.other.iter().any(|need| need == IDLE_NODES);
        let extent = self.extent.unwrap_or(if sees_all { Extent::All } else { Extent::Waiting });

        let (mut nodes, mut budgets) = (Vec::new(), Vec::new());
        for given in
            self.nodes.iter().filter(|given| extent == Extent::All || given.wire.stage != Stage::Idle)
        {
            let coverage = given.budgets.iter().map(|(budget, pods)| wire::Coverage {
                budget: intern(&mut budgets, budget.clone()),
                pods: *pods,
            });
            let mut shown = given.wire.clone();
            if let Ok(read) = &mut shown.budgets {
                read.extend(coverage);
            }
            shown.node.meta.json.take_if(|_| !needs.lookups.contains(Lookups::NODE_JSON));
            nodes.push(shown);
        }
        nodes.sort_by_cached_key(|shown| shown.node.meta.name.clone());

        let selected = self.nodes.iter().filter(|given| given.wire.stage != Stage::Aside).count();
        Fleet::new(wire::Fleet {
            request: self.request.clone(),
            now: self.now,
            acts: self.acts,
            size: self.size.unwrap_or(selected as u32),
            extent,
            nodes,
            budgets,
            other: Vec::new(),
        })
    }

    fn name(&self, verdicts: Vec<Verdict>) -> Verdicts<Verdict> {
        Verdicts::new(self.nodes.iter().map(|given| &given.wire.node.meta), verdicts)
    }
}

impl NodeBuilder {
    /// Puts it at this stage of a job, for [`FleetScene::node`].
    pub fn at_stage(self, stage: Stage) -> NodeCandidateBuilder {
        let Self(node) = self;
        let status = if node.ready { "True" } else { "False" }.to_owned();
        let ready = Condition {
            type_: "Ready".to_owned(),
            status,
            reason: String::new(),
            changed: node.ready_changed,
        };
        let is_read = matches!(stage, Stage::Waiting | Stage::Draining);
        let wire = wire::Candidate {
            node,
            conditions: vec![ready],
            kubelet_version: "v1.34.1".to_owned(),
            stage,
            drain_request: None,
            budgets: if is_read { Ok(Vec::new()) } else { Err("not read".to_owned()) },
            other: Vec::new(),
        };
        NodeCandidateBuilder { wire, budgets: Vec::new() }
    }
}

/// A node of a fleet, and what the host would know of it. Its kubelet is `v1.34.1`.
#[derive(Clone, Debug)]
#[must_use]
pub struct NodeCandidateBuilder {
    wire: wire::Candidate,
    budgets: Vec<(Budget, u32)>,
}

impl NodeCandidateBuilder {
    /// Gives it a condition that has had this status since then, or that does not say since when.
    pub fn condition(mut self, kind: &str, status: &str, since: impl Into<Option<Timestamp>>) -> Self {
        let (type_, status, changed) = (kind.to_owned(), status.to_owned(), since.into());
        if kind == "Ready" {
            (self.wire.node.ready, self.wire.node.ready_changed) = (status == "True", changed);
        }
        self.wire.conditions.retain(|condition| condition.type_ != kind);
        self.wire.conditions.push(Condition { type_, status, reason: String::new(), changed });
        self.wire.conditions.sort_by(|a, b| a.type_.cmp(&b.type_));
        self
    }

    /// Sets its kubelet's version.
    pub fn kubelet_version(mut self, version: &str) -> Self {
        version.clone_into(&mut self.wire.kubelet_version);
        self
    }

    /// Has a budget cover this many of its healthy pods. That is shown only while it waits or drains.
    pub fn under(mut self, budget: BudgetBuilder, pods: u32) -> Self {
        self.budgets.push((budget.0, pods));
        self
    }

    /// Leaves its budgets unread, as for a node that is not next in line.
    pub fn budgets_unread(mut self) -> Self {
        self.wire.budgets = Err("not read".to_owned());
        self
    }

    /// Has its drain asked for by the annotation, with this priority and deadline.
    pub fn annotated(mut self, priority: i32, deadline: Option<Timestamp>) -> Self {
        let reason = Reason::new("annotated", "maintenance");
        self.wire.drain_request = Some(DrainRequest { policy: None, reason, priority, deadline });
        self
    }

    /// Has the policy of this name make this ask in an earlier call.
    pub fn asked_by(mut self, policy: &str, ask: Ask) -> Self {
        let Ask { reason, priority, deadline, .. } = ask;
        self.wire.drain_request =
            Some(DrainRequest { policy: Some(policy.to_owned()), reason, priority, deadline });
        self
    }
}
