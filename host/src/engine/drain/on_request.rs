//! Drains the nodes that are annotated for it, for as long as it runs. All that it must remember is on the
//! nodes, so another process can take over at any moment.

use std::collections::{BTreeMap, HashMap};
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;

use super::conditions::ConditionWriter;
use super::evict_from;
use super::node::{NodeDrain, Stage};
use super::pool::{Pool, server_mark};
use super::request::Request;
use crate::engine::cordon::{Command, CordonWriter, Goal, Signature};
use crate::engine::evictor::Evictor;
use crate::engine::{Engine, Tick, Work};
use crate::event::{Conclusion, NodeState, Reason};
use crate::policy::JobPolicies;
use crate::view::marks::{DRAIN_REQUEST, DrainStatus, Phase};
use crate::view::{Item, Items, Kind, Node, Query, Update};
use crate::{Drain, DryRun, Error, Job, Policies};

/// How long the answer to a write is kept once no drain needs it. It is shorter than a request rests, so that a
/// retry is not ended by the failure of the try before.
const MEMORY: Duration = Duration::from_secs(10);

/// How long another server gets to call off a node that has left its selection for this one's.
const HANDOVER_TIME: Duration = Duration::from_secs(5);

/// A request that is being called off.
struct Withdrawal {
    name: String,
    conditions: ConditionWriter,
    /// Whether the node was cordoned when that began.
    was_cordoned: bool,
}

struct Requests {
    job: Drain,
    /// A node that leaves it is called off.
    pool: Pool,
    signature: Signature,
    policies: JobPolicies,
    evictor: Evictor,
    /// By the node's UID.
    requests: BTreeMap<String, Request>,
    /// By the node's UID.
    withdrawals: HashMap<String, Withdrawal>,
    /// Since when each requested node has been seen with another server's mark, by UID.
    handovers: HashMap<String, Timestamp>,
    ended: Option<Timestamp>,
}

impl Engine {
    /// `job` says how each node is drained, and which nodes may be.
    pub fn drain_on_request(
        job: Drain,
        policies: &Policies,
        by: String,
        start: Timestamp,
    ) -> Result<Self, Error> {
        let policies = inquire(&job, policies)?;
        if job.deadline.is_some() || job.uncordon_on_failure || job.dry_run != DryRun::None {
            let why = "drains on request have no deadline or dry run, and keep their cordons";
            return Err(Error::Invalid(why.to_owned()));
        }
        let pool = Pool::new(&job.nodes)?;
        let requests = Requests {
            evictor: Evictor::new(&policies, job.dry_run),
            signature: Signature { command: Command::Serve, by, selector: pool.selector.clone() },
            job,
            pool,
            policies,
            requests: BTreeMap::new(),
            withdrawals: HashMap::new(),
            handovers: HashMap::new(),
            ended: None,
        };
        Ok(Self::new(requests, start, None))
    }
}

fn inquire(job: &Drain, policies: &Policies) -> Result<JobPolicies, Error> {
    JobPolicies::new(policies, Job::Drain(job), Timestamp::UNIX_EPOCH)
}

/// The conditions go first. Otherwise a new request could take our own uncordon for someone else's.
fn withdraw(tick: &mut Tick<'_>, node: &Node, conditions: &mut ConditionWriter) {
    let message = match node.meta.annotation(DRAIN_REQUEST) {
        Some(_) => "the node is no longer among those that may be drained",
        None => "the annotation was taken off",
    };
    let drain_status = DrainStatus { phase: Phase::CalledOff, message: message.to_owned() };
    if conditions.show(tick, node, &drain_status) && server_mark(node).is_some() {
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
        let handovers = std::mem::take(&mut self.handovers);
        for (item, node) in nodes.iter().filter_map(|item| Some((item, item.node()?))) {
            let uid = &node.meta.uid;
            if node.meta.annotation(DRAIN_REQUEST).is_some() && self.pool.contains(item) {
                if self.pool.has_foreign_mark(node) && !earlier.contains_key(uid) {
                    let since = handovers.get(uid).copied().unwrap_or(tick.now);
                    self.handovers.insert(uid.clone(), since);
                    if !tick.reached(since + HANDOVER_TIME) {
                        continue;
                    }
                }
                let mut request = earlier.remove(uid).unwrap_or_else(|| Request::new(tick, node));
                request.refresh(tick, node);
                self.requests.insert(uid.clone(), request);
                withdrawals.remove(uid);
                continue;
            }
            let is_shown =
                node.drain_status.as_ref().is_some_and(|drain_status| drain_status.phase != Phase::CalledOff);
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

    fn fill_places(&mut self, tick: &mut Tick<'_>) {
        let taken = self.requests.values().filter(|request| request.drain.is_some()).count();
        let mut queue: Vec<_> =
            self.requests.values_mut().filter(|request| request.wants_a_place()).collect();
        queue.retain(|request| tick.reached(request.not_before));
        queue.sort_by(|a, b| (a.since, &a.node.meta.name).cmp(&(b.since, &b.node.meta.name)));
        for request in queue.into_iter().take(self.job.max_nodes.get().saturating_sub(taken)) {
            let name = request.node.meta.name.clone();
            request.drain = Some(NodeDrain::new(
                name,
                &self.job,
                &self.policies,
                &self.signature,
                tick.now,
                // Nodes that stay blocked must not keep watches open.
                request.tries == 0,
            ));
            // One that fails again and again lets the others go first.
            request.since = tick.now;
        }
    }

    fn drains(&self) -> impl Iterator<Item = &NodeDrain> {
        self.requests.values().filter_map(|request| request.drain.as_ref())
    }
}

impl Work for Requests {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        let Some(nodes) = tick.require(&Query::all(Kind::NODE))? else { return Ok(None) };
        self.take_stock(tick, nodes);
        loop {
            self.fill_places(tick);
            let mut draining = Vec::new();
            for drain in self.requests.values_mut().filter_map(|request| request.drain.as_mut()) {
                if let Some(timeout) = self.job.timeout {
                    drain.keep_time(tick, timeout);
                }
                // What goes wrong at one node, a policy's fault too, does not stop the others.
                if let Err(error) = drain.advance_alone(tick, &self.policies, &self.evictor) {
                    drain.end(tick, Conclusion::Failed, Some(Reason::new("error", error.to_string())));
                }
                draining.extend((drain.stage == Stage::Draining).then_some(drain));
            }
            evict_from(tick, &mut self.evictor, draining)?;
            let mut has_freed_a_place = false;
            for request in self.requests.values_mut() {
                has_freed_a_place |= request.report(tick);
            }
            if !has_freed_a_place {
                break;
            }
        }

        let drains: Vec<_> = self.requests.values().filter_map(|request| request.drain.as_ref()).collect();
        self.evictor.restore(tick, |mark| {
            let is_needed = drains.iter().any(|drain| drain.scope == mark.scope && drain.awaits(&mark.pod));
            self.pool.owns_scope(nodes, &mark.scope).then_some(!is_needed)
        });
        let is_needed = |uid: &str| {
            self.evictor.holds(uid)
                || self.drains().any(|drain| drain.uid() == Some(uid) || drain.has_pod(uid))
        };
        let long_ago = tick.now - MEMORY;
        tick.forget_writes(|ticket, answered| answered < long_ago && !is_needed(&ticket.uid));
        tick.board.forget_objects(|status| status.object.node.is_none() && status.state.is_settled());
        Ok(None)
    }

    fn warnings(&self) -> &[Reason] {
        &self.policies.warnings
    }

    fn observe(&mut self, update: &Update) {
        self.evictor.observe(update);
    }

    fn swap(&mut self, policies: &Policies) -> Result<(), Error> {
        self.policies = inquire(&self.job, policies)?;
        self.evictor.take_grants(&self.policies);
        for drain in self.requests.values_mut().filter_map(|request| request.drain.as_mut()) {
            drain.ask_anew(&self.policies);
        }
        Ok(())
    }

    fn tidy(&mut self, tick: &mut Tick<'_>) -> bool {
        let ended = *self.ended.get_or_insert(tick.now);
        // Without the nodes it has drained nothing.
        let Some(Ok(nodes)) = tick.view.read(&Query::all(Kind::NODE)) else { return true };
        self.evictor.restore_all(tick, ended, |mark| self.pool.owns_scope(nodes, &mark.scope))
    }
}
