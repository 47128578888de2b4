//! The source for `serve`: the nodes whose drain an annotation or a policy asks for, for as long as it runs. All that
//! it must remember is on the nodes, so another process can take over at any moment.

mod conditions;
mod doubt;
mod held;
mod pool;
mod requested;
#[cfg(test)]
mod testing;
mod triggers;
mod turns;
mod withdrawal;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use doubt::Doubt;
use jiff::Timestamp;
use pool::{Pool, has_waiting_taint};
use requested::Requested;
use triggers::Triggers;
use withdrawal::Withdrawal;

use super::changes::NodeChanges;
use super::queue::Queue;
use super::{Cordons, Fleet};
use crate::engine::command::Command;
use crate::engine::cordon::Signature;
use crate::engine::node::{DrainSpec, NodeDrain};
use crate::engine::{Engine, Tick, Work};
use crate::policy::{JobPolicies, Shown};
use crate::view::marks::{Mark, Phase, Released, RollStep};
use crate::view::urgency;
use crate::view::{Item, Items, Kind, Node, Pod, Query, Update};
use crate::wit::selection::{DrainRequest, Stage};
use crate::{
    Conclusion, Error, Grant, Job, Maintenance, NodeCount, NodeState, OnRequest, Policies, Reason, wit,
};

/// How long the answer to a write is kept once no drain needs it. It is shorter than a request rests, so that a
/// retry is not ended by the failure of the try before.
const MEMORY: Duration = Duration::from_secs(10);

/// How long another server gets to call off a node that has left its selection for this one's.
const TAKEOVER_TIME: Duration = Duration::from_secs(5);

struct Requests {
    fleet: Fleet,
    /// A node that leaves it is called off.
    pool: Pool,
    /// What every node goes through after its drain.
    maintenance: Option<Arc<Maintenance>>,
    max_out_of_service: Option<NodeCount>,
    changes: NodeChanges,
    triggers: Triggers,
    queue: Queue,
    /// By the node's UID.
    requests: BTreeMap<String, Requested>,
    /// Their stages as the policies last saw them, in the same order.
    stages: Vec<Stage>,
    /// By the node's UID.
    withdrawals: BTreeMap<String, Withdrawal>,
    /// The nodes that keep their room though their requests were called off, by UID.
    doubts: BTreeMap<String, Doubt>,
    /// Since when each requested node has been seen with another server's mark, by UID.
    takeovers: HashMap<String, Timestamp>,
}

impl Engine {
    pub fn drain_on_request(
        job: OnRequest,
        policies: &Policies,
        by: String,
        start: Timestamp,
    ) -> Result<Self, Error> {
        let policies = JobPolicies::new(policies, Job::OnRequest(&job), start)?;
        let OnRequest { drain, max_out_of_service, maintenance, only_reports } = job;
        let pool = Pool::new(&drain.nodes)?;
        let signature = Signature { command: Command::Serve, by, selector: pool.selector.clone() };
        let requests = Requests {
            fleet: Fleet::new(DrainSpec { job: drain, policies, signature }, Cordons::InTurn),
            pool,
            maintenance: maintenance.map(Arc::new),
            max_out_of_service,
            changes: NodeChanges::default(),
            triggers: Triggers::new(only_reports),
            queue: Queue::default(),
            requests: BTreeMap::new(),
            stages: Vec::new(),
            withdrawals: BTreeMap::new(),
            doubts: BTreeMap::new(),
            takeovers: HashMap::new(),
        };
        Ok(Self::new(requests, start, None))
    }
}

impl Requests {
    /// The request that this server is to carry out for the node.
    fn request_for(&self, item: &Item, node: &Node) -> Option<DrainRequest> {
        let asked = node.drain_request().filter(|_| self.pool.contains(item));
        // A machine that may be going down must not be uncordoned because its cause has cleared.
        let is_seen_through = || {
            node.server_visit().is_some_and(|mark| mark.step >= RollStep::Acting && mark.failure.is_none())
                && self.maintenance.is_some()
                && self.pool.owns_cordon(item).unwrap_or(self.pool.contains(item))
        };
        asked.or_else(|| {
            let reason = wit::Reason { code: "taken-back".to_owned(), message: String::new(), remedy: None };
            is_seen_through().then_some(DrainRequest { policy: None, reason, priority: 0, deadline: None })
        })
    }

    /// Takes in new requests, and drops those that are no more.
    fn take_stock(&mut self, tick: &mut Tick<'_>, nodes: &Items) {
        let mut earlier = std::mem::take(&mut self.requests);
        let mut withdrawals = std::mem::take(&mut self.withdrawals);
        let takeovers = std::mem::take(&mut self.takeovers);
        let awaited = self.keep_deleted(tick, nodes, &mut earlier);
        for (item, node) in nodes.iter().filter_map(|item| Some((item, item.node()?))) {
            if awaited.contains(&node.meta.name) {
                continue;
            }
            let uid = &node.meta.uid;
            if let Some(request) = self.request_for(item, node) {
                if self.pool.has_foreign_mark(node) && !earlier.contains_key(uid) {
                    let since = takeovers.get(uid).copied().unwrap_or(tick.now);
                    self.takeovers.insert(uid.clone(), since);
                    if !tick.reached(since + TAKEOVER_TIME) {
                        continue;
                    }
                }
                let mut request = earlier.remove(uid).unwrap_or_else(|| Requested::new(tick, node, request));
                request.refresh(tick, node);
                self.requests.insert(uid.clone(), request);
                withdrawals.remove(uid);
                continue;
            }
            let is_shown = node.drain_status.as_ref().is_some_and(|status| !status.phase.is_over())
                || has_waiting_taint(node)
                || node.server_visit().is_some();
            // Conditions do not say whose they are, so outside its selection a server only takes back its last word.
            let had_last_word =
                earlier.contains_key(uid) || withdrawals.get(uid).is_some_and(|it| !it.is_said(node));
            let is_own = || is_shown && (self.pool.contains(item) || had_last_word);
            if self.pool.owns_cordon(item).unwrap_or_else(is_own) || self.pool.has_triggered(node) {
                let mut withdrawal = withdrawals.remove(uid).unwrap_or_else(|| {
                    let request = earlier.get(uid);
                    let policy = request.and_then(|it| it.request.policy.as_deref());
                    Withdrawal::new(node, request.is_some_and(Requested::is_completing), policy)
                });
                withdrawal.poll(tick, node);
                self.withdrawals.insert(uid.clone(), withdrawal);
            }
        }
        for (uid, request) in earlier {
            let node = nodes.current(&request.node.meta).and_then(Item::node);
            let doubt = node.and_then(|node| request.parting_doubt(node));
            // Without a cap, nothing would come of the read that settles it.
            self.doubts.extend(self.max_out_of_service.and(doubt).map(|doubt| (uid, doubt)));
            drop_request(tick, nodes, &request);
        }
        for Withdrawal { name, was_cordoned, .. } in withdrawals.into_values() {
            if was_cordoned && nodes.node(&name).is_some_and(|node| !node.unschedulable) {
                tick.report_node(&name, NodeState::Uncordoned, None);
                tick.board.forget_node(&name);
            }
        }
    }

    /// Keeps those of `earlier` that outlive their Node, and returns their names. A namesake is theirs until it shows
    /// the mark of their maintenance, from which it goes on as a request of its own.
    fn keep_deleted(
        &mut self,
        tick: &Tick<'_>,
        nodes: &Items,
        earlier: &mut BTreeMap<String, Requested>,
    ) -> HashSet<String> {
        let goes_on = |item: &Item| {
            item.node()
                .is_some_and(|node| node.server_visit().is_some() && self.request_for(item, node).is_some())
        };
        let kept = earlier.extract_if(.., |_, request| {
            let namesake = nodes.named("", &request.node.meta.name);
            nodes.current(&request.node.meta).is_none()
                && !namesake.is_some_and(goes_on)
                && request.outlives_node(tick, namesake.is_some())
        });
        let kept: Vec<_> = kept.collect();
        let names = kept.iter().map(|(_, request)| request.node.meta.name.clone()).collect();
        self.requests.extend(kept);
        names
    }

    /// Has the policies say which nodes need a drain, and marks those. Returns how many nodes the pool has.
    fn follow_triggers(&mut self, tick: &mut Tick<'_>, home: &Query, nodes: &Items) -> usize {
        let stages: Vec<_> = self.requests.values().map(Requested::stage).collect();
        self.triggers.is_stale |= !self.changes.take().is_empty() || stages != self.stages;
        self.stages = stages;
        let pool: Vec<_> =
            nodes.iter().filter(|item| self.pool.contains(item)).filter_map(Item::node).collect();
        let shown = || {
            let show = |item: &Item| {
                let node = item.node()?;
                let is_idle = self.pool.contains(item);
                let stage = if is_idle { Stage::Idle } else { Stage::Aside };
                let unasked = || Shown {
                    node: node.clone(),
                    stage,
                    request: node.drain_request(),
                    reads_budgets: false,
                };
                let requested = self.requests.get(&node.meta.uid).map(Requested::shown_in_survey);
                requested.or_else(|| (is_idle || self.changes.aside.contains(&node.meta.name)).then(unasked))
            };
            (nodes.iter().filter_map(show).collect(), pool.len())
        };
        self.triggers.survey(tick, &self.fleet.spec.policies, self.maintenance.is_some(), shown);
        self.triggers.mark(tick, home, pool.iter().copied(), self.pool.selector.as_ref());
        pool.len()
    }

    /// An earlier leader may have released pods of a node whose request has been called off since.
    fn adopt_released(&mut self, tick: &Tick<'_>, nodes: &Items) {
        if self.fleet.spec.policies.request.allows(&Grant::Release) {
            let released = tick.view.read(&Query::all(Kind::POD).labelled(Some(Released::KEY.to_owned())));
            let is_own = |pod: &&Arc<Pod>| {
                Released::on(&pod.meta).is_some_and(|it| self.pool.owns_scope(nodes, &it.scope))
            };
            let own = released.into_iter().flatten().flat_map(Items::pods).filter(is_own);
            self.fleet.evictor.preparations.handovers.adopt(own);
        }
    }

    fn advance(&mut self, tick: &mut Tick<'_>, nodes: &Items) -> Result<(), Error> {
        let mut active: Vec<_> = self.requests.values_mut().filter(|it| it.drain.is_some()).collect();
        // Pods of equal rank get a budget's room in this order.
        active.sort_by_cached_key(|it| (urgency(Some(&it.request)), it.since, it.node.meta.name.clone()));
        let mut drains = Vec::new();
        for Requested { node, request, drain, .. } in active {
            let Some(drain) = drain else { continue };
            drain.deadline = request.deadline;
            // It may have gone on with a namesake.
            let node = nodes.node(&node.meta.name).unwrap_or(&*node);
            if let Some(visit) = &mut drain.visit {
                let unknown = || Reason::new("unknown", "the policies have not been asked yet");
                visit.objection =
                    self.triggers.objection(node).or_else(|| (!self.triggers.has_answered()).then(unknown));
            }
            drains.push(drain);
        }
        self.fleet.advance(tick, &mut drains, |scope| self.pool.owns_scope(nodes, scope))
    }

    fn forget_the_past(&self, tick: &mut Tick<'_>) {
        let drains: Vec<_> = self.requests.values().filter_map(|request| request.drain.as_ref()).collect();
        let is_needed = |uid: &str| {
            let needs = |drain: &&NodeDrain| {
                drain.uid() == Some(uid) || drain.draining().is_some_and(|it| it.has_pod(uid))
            };
            self.fleet.evictor.claims.holds(uid) || drains.iter().any(needs)
        };
        let long_ago = tick.now - MEMORY;
        tick.log.forget(|ticket, answered| answered < long_ago && !is_needed(&ticket.uid));
        tick.board.forget_objects(|status| status.object.node.is_none() && status.state.is_settled());
    }
}

fn drop_request(tick: &mut Tick<'_>, nodes: &Items, request: &Requested) {
    let name = &request.node.meta.name;
    if nodes.current(&request.node.meta).is_none() {
        tick.board.warn(&Reason::new("node-deleted", format!("node {name} was deleted")));
    } else if request.is_completing() {
        tick.report_node(name, NodeState::Rolled, None);
    } else if request.phase() != Some(Phase::Drained) {
        tick.report_node(
            name,
            NodeState::Interrupted,
            Some(Reason::new("called-off", "its request was called off")),
        );
    }
    request.end(tick);
    tick.board.forget_node(name);
}

impl Work for Requests {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        tick.board.warn_all(self.fleet.spec.policies.warnings.drain(..));
        let home = self.fleet.spec.policies.nodes();
        let Some(nodes) = tick.require(&home)? else { return Ok(None) };
        self.take_stock(tick, nodes);
        self.doubts.retain(|uid, doubt| !doubt.is_settled(tick, &home, uid));
        self.adopt_released(tick, nodes);
        let size = self.follow_triggers(tick, &home, nodes);
        self.give_places(tick, nodes, size);
        self.advance(tick, nodes)?;
        self.requests.values_mut().for_each(|request| request.report(tick, &home));
        if self.fleet.spec.policies.sees_idle_nodes()
            && !self.requests.values().map(Requested::stage).eq(self.stages.iter().cloned())
        {
            tick.again();
        }
        self.forget_the_past(tick);
        Ok(None)
    }

    fn observe(&mut self, query: &Query, update: &Update) {
        self.fleet.evictor.claims.observe(update);
        // The nodes are followed with their JSON or without, as the policies of the moment need.
        self.changes.observe(&Query::all(Kind::NODE).with_json(query.json), query, update);
    }

    fn swap(&mut self, policies: &Policies) -> Result<(), Error> {
        let Fleet { spec, evictor, .. } = &mut self.fleet;
        let job = OnRequest::new(spec.job.clone());
        spec.policies = JobPolicies::new(policies, Job::OnRequest(&job), Timestamp::UNIX_EPOCH)?;
        evictor.preparations.take_grants(&spec.policies.request);
        self.queue = Queue::default();
        self.triggers.ask_anew();
        self.requests
            .values_mut()
            .filter_map(|request| request.drain.as_mut())
            .for_each(|it| it.ask_anew(spec));
        Ok(())
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, ended: Timestamp) -> bool {
        // Without the nodes it has drained nothing.
        let Some(Ok(nodes)) = tick.view.read(&self.fleet.spec.policies.nodes()) else { return true };
        self.fleet.evictor.undo_all(tick, ended, |scope| self.pool.owns_scope(nodes, scope))
    }
}
