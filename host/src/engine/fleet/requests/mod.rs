//! The source for `serve`: the nodes that are annotated for a drain, for as long as it runs. All that it must
//! remember is on the nodes, so another process can take over at any moment.

mod conditions;
mod pool;
mod requested;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use conditions::ConditionWriter;
use jiff::Timestamp;
use pool::{Pool, server_mark};
use requested::Requested;

use super::{Cordons, Fleet};
use crate::engine::command::Command;
use crate::engine::cordon::{CordonWriter, Goal, Signature};
use crate::engine::node::{DrainSpec, NodeDrain};
use crate::engine::{Engine, Tick, Work};
use crate::event::{Conclusion, NodeState, Reason};
use crate::policy::JobPolicies;
use crate::view::marks::{DRAIN_REQUEST, DrainStatus, Mark, Phase, Released};
use crate::view::{Item, Items, Kind, Node, Pod, Query, Update};
use crate::{Drain, DryRun, Error, Grant, Job, Policies};

/// How long the answer to a write is kept once no drain needs it. It is shorter than a request rests, so that a
/// retry is not ended by the failure of the try before.
const MEMORY: Duration = Duration::from_secs(10);

/// How long another server gets to call off a node that has left its selection for this one's.
const TAKEOVER_TIME: Duration = Duration::from_secs(5);

/// A request that is being called off.
struct Withdrawal {
    name: String,
    conditions: ConditionWriter,
    /// Whether the node was cordoned when that began.
    was_cordoned: bool,
}

struct Requests {
    fleet: Fleet,
    /// A node that leaves it is called off.
    pool: Pool,
    /// By the node's UID.
    requests: BTreeMap<String, Requested>,
    /// By the node's UID.
    withdrawals: BTreeMap<String, Withdrawal>,
    /// Since when each requested node has been seen with another server's mark, by UID.
    takeovers: HashMap<String, Timestamp>,
}

impl Engine {
    /// `job` says how each node is drained, and which nodes may be.
    pub fn drain_on_request(
        job: Drain,
        policies: &Policies,
        by: String,
        start: Timestamp,
    ) -> Result<Self, Error> {
        let policies = JobPolicies::new(policies, Job::Drain(&job), start)?;
        if job.deadline.is_some() || job.uncordon_on_failure || job.dry_run != DryRun::None {
            let why = "drains on request have no deadline or dry run, and keep their cordons";
            return Err(Error::Invalid(why.to_owned()));
        }
        let pool = Pool::new(&job.nodes)?;
        let signature = Signature { command: Command::Serve, by, selector: pool.selector.clone() };
        let fleet = Fleet::new(DrainSpec { job, policies, signature }, Cordons::InTurn);
        let (requests, withdrawals, takeovers) = Default::default();
        Ok(Self::new(Requests { fleet, pool, requests, withdrawals, takeovers }, start, None))
    }
}

/// The conditions go first. Otherwise a new request could take our own uncordon for someone else's.
fn withdraw(tick: &mut Tick<'_>, node: &Node, conditions: &mut ConditionWriter) {
    let message = match node.meta.annotation(DRAIN_REQUEST) {
        Some(_) => "the node is no longer among those that may be drained",
        None => "the annotation was taken off",
    };
    let status = DrainStatus { phase: Phase::CalledOff, message: message.to_owned() };
    if conditions.show(tick, node, &status) && server_mark(node).is_some() {
        let home = Query::all(Kind::NODE).named(&node.meta.name).following(false);
        let mut release = CordonWriter::new(Goal::Uncordon { only: Some(Command::Serve) }, DryRun::None);
        if let Poll::Ready(Err(reason)) = release.poll(tick, &home, node) {
            tick.board.warn(&reason);
        }
    }
}

impl Requests {
    /// Takes in new requests, and drops those that are no more.
    fn take_stock(&mut self, tick: &mut Tick<'_>, nodes: &Items) {
        let mut earlier = std::mem::take(&mut self.requests);
        let mut withdrawals = std::mem::take(&mut self.withdrawals);
        let takeovers = std::mem::take(&mut self.takeovers);
        for (item, node) in nodes.iter().filter_map(|item| Some((item, item.node()?))) {
            let uid = &node.meta.uid;
            if node.meta.annotation(DRAIN_REQUEST).is_some() && self.pool.contains(item) {
                if self.pool.has_foreign_mark(node) && !earlier.contains_key(uid) {
                    let since = takeovers.get(uid).copied().unwrap_or(tick.now);
                    self.takeovers.insert(uid.clone(), since);
                    if !tick.reached(since + TAKEOVER_TIME) {
                        continue;
                    }
                }
                let mut request = earlier.remove(uid).unwrap_or_else(|| Requested::new(tick, node));
                request.refresh(tick, node);
                self.requests.insert(uid.clone(), request);
                withdrawals.remove(uid);
                continue;
            }
            let is_shown = node.drain_status.as_ref().is_some_and(|status| status.phase != Phase::CalledOff);
            // Conditions do not say whose they are, so outside its selection a server only takes back its last word.
            let had_last_word = earlier.contains_key(uid)
                || withdrawals.get(uid).is_some_and(|it| !it.conditions.has_spoken());
            if self.pool.owns_cordon(item).unwrap_or(is_shown && (self.pool.contains(item) || had_last_word))
            {
                let mut withdrawal = withdrawals.remove(uid).unwrap_or_else(|| Withdrawal {
                    name: node.meta.name.clone(),
                    conditions: ConditionWriter::default(),
                    was_cordoned: node.unschedulable,
                });
                withdraw(tick, node, &mut withdrawal.conditions);
                self.withdrawals.insert(uid.clone(), withdrawal);
            }
        }
        for request in earlier.into_values() {
            let name = &request.node.meta.name;
            if nodes.current(&request.node.meta).is_none() {
                tick.board.warn(&Reason::new("node-deleted", format!("node {name} was deleted")));
            } else if request.phase() != Some(Phase::Drained) {
                tick.report_node(
                    name,
                    NodeState::Interrupted,
                    Some(Reason::new("called-off", "its request was called off")),
                );
            }
            tick.board.forget_node(name);
        }
        for Withdrawal { name, was_cordoned, .. } in withdrawals.into_values() {
            if was_cordoned
                && nodes.named("", &name).and_then(Item::node).is_some_and(|node| !node.unschedulable)
            {
                tick.report_node(&name, NodeState::Uncordoned, None);
                tick.board.forget_node(&name);
            }
        }
    }
}

impl Work for Requests {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        tick.board.warn_all(self.fleet.spec.policies.warnings.drain(..));
        let Some(nodes) = tick.require(&Query::all(Kind::NODE))? else { return Ok(None) };
        self.take_stock(tick, nodes);
        // An earlier leader may have released pods of a node whose request has been called off since.
        if self.fleet.spec.policies.request.allows(&Grant::Release) {
            let released = tick.view.read(&Query::all(Kind::POD).labelled(Some(Released::KEY.to_owned())));
            let is_own = |pod: &&Arc<Pod>| {
                Released::on(&pod.meta).is_some_and(|it| self.pool.owns_scope(nodes, &it.scope))
            };
            let own = released.into_iter().flatten().flat_map(Items::pods).filter(is_own);
            self.fleet.evictor.preparations.handovers.adopt(own);
        }
        let mut queue: Vec<_> = self.requests.values_mut().collect();
        queue.sort_by(|a, b| (a.since, &a.node.meta.name).cmp(&(b.since, &b.node.meta.name)));
        let mut drains: Vec<_> =
            queue.into_iter().filter_map(|it| it.drain_if_due(tick, &self.fleet.spec)).collect();
        self.fleet.advance(tick, &mut drains, |scope| self.pool.owns_scope(nodes, scope))?;
        self.requests.values_mut().for_each(|request| request.report(tick));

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
        Ok(None)
    }

    fn observe(&mut self, update: &Update) {
        self.fleet.evictor.claims.observe(update);
    }

    fn swap(&mut self, policies: &Policies) -> Result<(), Error> {
        let Fleet { spec, evictor, .. } = &mut self.fleet;
        spec.policies = JobPolicies::new(policies, Job::Drain(&spec.job), Timestamp::UNIX_EPOCH)?;
        evictor.preparations.take_grants(&spec.policies.request);
        self.requests
            .values_mut()
            .filter_map(|request| request.drain.as_mut())
            .for_each(|it| it.ask_anew(spec));
        Ok(())
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, ended: Timestamp) -> bool {
        // Without the nodes it has drained nothing.
        let Some(Ok(nodes)) = tick.view.read(&Query::all(Kind::NODE)) else { return true };
        self.fleet.evictor.undo_all(tick, ended, |scope| self.pool.owns_scope(nodes, scope))
    }
}
