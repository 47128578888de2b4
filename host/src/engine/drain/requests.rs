//! Drains the nodes that are annotated for it, for as long as it runs. All that it must remember is on the
//! nodes, so another process can take over at any moment.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use jiff::Timestamp;

use super::node::{NodeDrain, Stage};
use super::standing::{Herald, progress};
use super::{check, evict_from};
use crate::engine::action::Purpose;
use crate::engine::cordon::{Command, Goal, Pursuit};
use crate::engine::evictor::Evictor;
use crate::engine::{Engine, Turn, Work};
use crate::event::{Conclusion, NodeState, Reason};
use crate::policy::Inquiry;
use crate::view::marks::{Cordoned, DRAIN_REQUEST, Mark, Phase, Standing};
use crate::view::{Items, Kind, Node, Query, Selector, Update};
use crate::{Drain, DryRun, Error, Policies};

/// How long a node rests after a drain that did not succeed.
const RETRY_PAUSE: Duration = Duration::from_secs(15);

/// How long the answer to a write is kept once no drain needs it. It is shorter than the pause, so that a
/// retry is not ended by the failure of the try before.
const MEMORY: Duration = Duration::from_secs(10);

struct Request {
    /// As last seen.
    node: Arc<Node>,
    /// Its place in the queue.
    since: Timestamp,
    drain: Option<NodeDrain>,
    /// None until there is something to show.
    standing: Option<Standing>,
    not_before: Timestamp,
    /// How many of its drains have ended.
    tries: u32,
    has_seen_cordon: bool,
    herald: Herald,
}

struct Requests {
    job: Drain,
    /// The nodes that may be drained. One that leaves them is called off.
    picks: Vec<(Query, Selector)>,
    by: String,
    inquiry: Inquiry,
    evictor: Evictor,
    /// By the node's UID.
    requests: BTreeMap<String, Request>,
    /// For the nodes whose request is being called off, by UID.
    withdrawals: HashMap<String, Herald>,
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
        check(&job)?;
        if job.deadline.is_some() || job.uncordon_on_failure || job.dry_run != DryRun::None {
            let why = "drains on request have no deadline or dry run, and keep their cordons";
            return Err(Error::Invalid(why.to_owned()));
        }
        let with_selector = |query: Query| query.selector().map(|selector| (query, selector));
        let picks = Query::all(Kind::NODE).picking(&job.nodes).into_iter().map(with_selector);
        let picks = picks.collect::<Result<_, _>>().map_err(|why| Error::Invalid(why.message))?;
        let inquiry = inquire(&job, policies)?;
        let (evictor, requests, withdrawals) =
            (Evictor::new(&inquiry, job.dry_run, false), BTreeMap::new(), HashMap::new());
        Ok(Self::new(
            Requests { job, picks, by, inquiry, evictor, requests, withdrawals, ended: None },
            start,
            None,
        ))
    }
}

fn inquire(job: &Drain, policies: &Policies) -> Result<Inquiry, Error> {
    Inquiry::new(policies, job.request(Timestamp::UNIX_EPOCH))
}

fn has_our_mark(node: &Node) -> bool {
    Cordoned::on(&node.meta).is_some_and(|mark| mark.command == Command::Serve.name())
}

fn phase_of(standing: &Option<Standing>) -> Option<Phase> {
    standing.as_ref().map(|standing| standing.phase)
}

impl Request {
    fn new(turn: &mut Turn<'_>, node: &Arc<Node>) -> Self {
        // An earlier request's writes say nothing of this one's.
        turn.forget_writes(|ticket, _| {
            ticket.1 == node.meta.uid && matches!(ticket.0, Purpose::Cordon | Purpose::Uncordon)
        });
        let standing = node.standing.clone().filter(|standing| standing.phase != Phase::CalledOff);
        let was_cordoned =
            matches!(phase_of(&standing), Some(Phase::Draining | Phase::Drained | Phase::Uncordoned));
        Self {
            node: node.clone(),
            // What an earlier leader began comes first.
            since: if was_cordoned { Timestamp::MIN } else { turn.now },
            drain: None,
            has_seen_cordon: was_cordoned || (standing.is_some() && has_our_mark(node)),
            standing,
            not_before: turn.now,
            tries: 0,
            herald: Herald::default(),
        }
    }

    fn stand(&mut self, phase: Phase, detail: &str) {
        let reason = self.node.meta.annotation(DRAIN_REQUEST).filter(|reason| !reason.is_empty());
        let reason = reason.map(|reason| format!(" (asked for: {reason:.200})")).unwrap_or_default();
        self.standing = Some(Standing { phase, message: format!("{detail:.2000}{reason}") });
    }

    fn refresh(&mut self, turn: &mut Turn<'_>, node: &Arc<Node>) {
        self.node = node.clone();
        self.has_seen_cordon |= node.unschedulable;
        if self.has_seen_cordon && !node.unschedulable {
            self.stop(turn, Conclusion::Blocked, Reason::new("uncordoned", "someone uncordoned it"));
            self.stand(
                Phase::Uncordoned,
                "someone uncordoned the node; to drain it, take the annotation off and put it back",
            );
        }
    }

    fn stop(&mut self, turn: &mut Turn<'_>, conclusion: Conclusion, reason: Reason) {
        if let Some(mut drain) = self.drain.take().filter(|drain| !drain.is_over()) {
            drain.end(turn, conclusion, Some(reason));
        }
    }

    fn wants_a_place(&self) -> bool {
        self.drain.is_none() && !matches!(phase_of(&self.standing), Some(Phase::Drained | Phase::Uncordoned))
    }

    /// Takes the drain as far as it can go by itself.
    fn advance(
        drain: &mut NodeDrain,
        turn: &mut Turn<'_>,
        inquiry: &Inquiry,
        evictor: &Evictor,
    ) -> Result<(), Error> {
        if drain.stage == Stage::Checking {
            drain.check(turn, inquiry)?;
        }
        if drain.stage == Stage::Cordoning {
            drain.cordon(turn)?;
        }
        if drain.stage == Stage::Queued {
            drain.start(turn);
        }
        if drain.stage == Stage::Draining {
            drain.look(turn, inquiry, evictor)?;
        }
        Ok(())
    }

    /// Works out where it stands, and shows that. Returns whether its drain has just ended.
    fn report(&mut self, turn: &mut Turn<'_>) -> bool {
        let name = &self.node.meta.name;
        let (count, holds) = progress(turn.board.pods_on(name));
        let ending = turn.board.reason_of(name).map(Reason::to_string);
        let stage = self.drain.as_ref().map(|drain| drain.stage);
        let tell =
            |lead: Option<String>| lead.into_iter().chain(holds.clone()).collect::<Vec<_>>().join("; ");
        match stage {
            Some(Stage::Draining) => self.stand(
                Phase::Draining,
                &tell(Some(ending.map_or(count.clone(), |why| format!("{count}; {why}")))),
            ),
            Some(Stage::Ended(Conclusion::Done)) => {
                self.stand(Phase::Drained, "every pod that must go is gone")
            }
            Some(Stage::Ended(Conclusion::Blocked)) => {
                self.stand(Phase::Blocked, &tell(ending.filter(|_| holds.is_none())))
            }
            Some(Stage::Ended(Conclusion::TimedOut)) => self.stand(Phase::TimedOut, &tell(ending)),
            Some(Stage::Ended(_)) => self.stand(Phase::Failed, &tell(ending)),
            None if matches!(phase_of(&self.standing), None | Some(Phase::Draining)) => {
                self.stand(Phase::Queued, "other nodes are being drained");
            }
            _ => {}
        }
        if let Some(standing) = &self.standing {
            self.herald.proclaim(turn, &self.node, standing);
        }
        self.herald.watch_wait(turn, &self.node, holds.as_deref().filter(|_| stage == Some(Stage::Draining)));
        let has_ended = self.drain.take_if(|drain| drain.is_over()).is_some();
        if has_ended {
            // A check that blocks costs two reads. A drain that fails costs writes and Events.
            let doublings =
                if phase_of(&self.standing) == Some(Phase::Blocked) { 0 } else { self.tries.min(5) };
            (self.not_before, self.tries) =
                (turn.now + RETRY_PAUSE * (1 << doublings), self.tries.saturating_add(1));
            turn.board.forget_pods_on(&self.node.meta.name);
        }
        has_ended
    }
}

impl Requests {
    /// Takes in new requests, and drops those that are no more.
    fn take_stock(&mut self, turn: &mut Turn<'_>, nodes: &Items) {
        let mut earlier = std::mem::take(&mut self.requests);
        let mut withdrawals = std::mem::take(&mut self.withdrawals);
        for (item, node) in nodes.iter().filter_map(|item| Some((item, item.node()?))) {
            let uid = &node.meta.uid;
            let is_picked = || self.picks.iter().any(|(query, selector)| query.covers(selector, item));
            if node.meta.annotation(DRAIN_REQUEST).is_some() && is_picked() {
                let mut request = earlier.remove(uid).unwrap_or_else(|| Request::new(turn, node));
                request.refresh(turn, node);
                self.requests.insert(uid.clone(), request);
            } else if has_our_mark(node)
                || phase_of(&node.standing).is_some_and(|phase| phase != Phase::CalledOff)
            {
                let mut herald = withdrawals.remove(uid).unwrap_or_default();
                self.withdraw(turn, node, &mut herald);
                self.withdrawals.insert(uid.clone(), herald);
            }
        }
        for request in earlier.into_values() {
            let name = &request.node.meta.name;
            turn.report_node(
                name,
                NodeState::Interrupted,
                Some(Reason::new("called-off", "its request was taken off")),
            );
            turn.board.forget_node(name);
        }
    }

    /// The conditions go first. Otherwise a new request could take our own uncordon for someone else's.
    fn withdraw(&self, turn: &mut Turn<'_>, node: &Node, herald: &mut Herald) {
        let standing =
            Standing { phase: Phase::CalledOff, message: "the annotation was taken off".to_owned() };
        if herald.proclaim(turn, node, &standing) && has_our_mark(node) {
            let home = Query::all(Kind::NODE).named(&node.meta.name).following(false);
            let mut release = Pursuit::new(Goal::Uncordon { only: Some(Command::Serve) }, DryRun::None);
            if let Poll::Ready(Err(reason)) = release.poll(turn, &home, node) {
                turn.board.warn(&reason);
            }
        }
    }

    fn fill_places(&mut self, turn: &mut Turn<'_>) {
        let taken = self.requests.values().filter(|request| request.drain.is_some()).count();
        let mut queue: Vec<_> =
            self.requests.values_mut().filter(|request| request.wants_a_place()).collect();
        queue.retain(|request| turn.reached(request.not_before));
        queue.sort_by(|a, b| (a.since, &a.node.meta.name).cmp(&(b.since, &b.node.meta.name)));
        for request in queue.into_iter().take(self.job.max_nodes.get().saturating_sub(taken)) {
            let name = request.node.meta.name.clone();
            request.drain = Some(NodeDrain::new(
                name,
                &self.job,
                &self.inquiry,
                (Command::Serve, &self.by),
                turn.now,
                // Nodes that stay blocked must not keep watches open.
                request.tries == 0,
            ));
            // One that fails again and again lets the others go first.
            request.since = turn.now;
        }
    }

    fn drains(&self) -> impl Iterator<Item = &NodeDrain> {
        self.requests.values().filter_map(|request| request.drain.as_ref())
    }
}

impl Work for Requests {
    fn step(&mut self, turn: &mut Turn<'_>) -> Result<Option<Conclusion>, Error> {
        let Some(nodes) = turn.require(&Query::all(Kind::NODE))? else { return Ok(None) };
        self.take_stock(turn, nodes);
        loop {
            self.fill_places(turn);
            let mut draining = Vec::new();
            for drain in self.requests.values_mut().filter_map(|request| request.drain.as_mut()) {
                self.job.timeout.iter().for_each(|timeout| drain.keep_time(turn, *timeout));
                // What goes wrong at one node, a policy's fault too, does not stop the others.
                if let Err(error) = Request::advance(drain, turn, &self.inquiry, &self.evictor) {
                    drain.end(turn, Conclusion::Failed, Some(Reason::new("error", error.to_string())));
                }
                draining.extend((drain.stage == Stage::Draining).then_some(drain));
            }
            evict_from(turn, &mut self.evictor, draining)?;
            if self
                .requests
                .values_mut()
                .map(|request| request.report(turn))
                .filter(|has_ended| *has_ended)
                .count()
                == 0
            {
                break;
            }
        }

        let drains: Vec<_> = self.requests.values().filter_map(|request| request.drain.as_ref()).collect();
        self.evictor.restore(turn, |mark| {
            let is_needed = drains.iter().any(|drain| drain.scope == mark.scope && drain.awaits(&mark.pod));
            Command::Serve.owns(&mark.scope).then_some(!is_needed)
        });
        let is_needed = |uid: &str| {
            self.evictor.holds(uid)
                || self.drains().any(|drain| drain.uid() == Some(uid) || drain.has_pod(uid))
        };
        let long_ago = turn.now - MEMORY;
        turn.forget_writes(|ticket, answered| answered < long_ago && !is_needed(&ticket.1));
        turn.board.forget_objects(|status| status.object.node.is_none() && status.state.is_settled());
        Ok(None)
    }

    fn observe(&mut self, update: &Update) {
        self.evictor.observe(update);
    }

    fn swap(&mut self, policies: &Policies) -> Result<(), Error> {
        self.inquiry = inquire(&self.job, policies)?;
        self.evictor.take_grants(&self.inquiry);
        for request in self.requests.values_mut() {
            request.drain.iter_mut().for_each(|drain| drain.ask_anew(&self.inquiry));
        }
        Ok(())
    }

    fn tidy(&mut self, turn: &mut Turn<'_>) -> bool {
        let ended = *self.ended.get_or_insert(turn.now);
        self.evictor.restore_all(turn, ended, |mark| Command::Serve.owns(&mark.scope))
    }
}
