//! Clears leftover pods away.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::action::{Action, Disruption, Note, Outcome, Purpose, Removal};
use super::memo::wake_time;
use super::tracked::{self, Confirmation, Presence, Tracked};
use super::{Engine, Turn, Work};
use crate::event::{Conclusion, Reason, State, Status, Subject};
use crate::guard::grace::{self, Terms};
use crate::policy::{Inquiry, Nodes, SweepRuling};
use crate::view::{Items, Kind, Pod, Query};
use crate::wit::sweep::Decision;
use crate::{DryRun, Error, Policies, Sweep, wit};

/// The batch can be tens of thousands of pods, too many to put to the policies at each change.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// The same, for a sweep that never ends. Kubernetes' own looks every 20 s.
const ENDLESS_LOOK_INTERVAL: Duration = Duration::from_secs(5);

/// How long such a sweep lets a pod be whose delete failed or was not enough.
const RETRY_PAUSE: Duration = Duration::from_secs(60);

/// How long a pod's finalizers get to let go of it.
const FINALIZER_PATIENCE: Duration = Duration::from_secs(3);

struct SweepJob {
    inquiry: Inquiry,
    query: Query,
    job: Sweep,
    /// Whether it takes in new leftovers at every look, and so never ends.
    is_endless: bool,
    /// The pods that were due, or might become so, at the first look, by UID. Later ones are left to the
    /// next sweep, so that this one ends.
    leftovers: Option<BTreeMap<String, Leftover>>,
    /// When each node that pods name was first found missing.
    missing_nodes: HashMap<String, Timestamp>,
    start: Timestamp,
    next_look: Timestamp,
    confirmation: Confirmation,
    conclusion: Conclusion,
}

struct Leftover {
    tracked: Tracked,
    /// None once it has left the batch.
    ruling: Option<(SweepRuling, Terms)>,
    /// What its delete was sent on.
    sent: Option<(Reason, Terms)>,
}

impl Engine {
    pub fn sweep(
        job: &Sweep,
        policies: &Policies,
        is_endless: bool,
        start: Timestamp,
    ) -> Result<Self, Error> {
        if job.max_grace.is_some() && job.node.is_none() {
            return Err(Error::Invalid(
                "a maximum grace applies to one node, which must be named".to_owned(),
            ));
        }
        let inquiry = Inquiry::new(policies, job.request())?;
        let query = inquiry.subjects(Kind::POD).in_namespace(job.namespace.as_deref().unwrap_or_default());
        let sweep = SweepJob {
            query: Query { node: job.node.clone(), ..query },
            job: job.clone(),
            inquiry,
            is_endless,
            leftovers: None,
            missing_nodes: HashMap::new(),
            start,
            next_look: start,
            confirmation: Confirmation::default(),
            conclusion: Conclusion::Done,
        };
        Ok(Self::new(sweep, start, job.timeout))
    }
}

impl SweepJob {
    /// Asks the policies, unless something that they need is still being read.
    fn look(&mut self, turn: &Turn<'_>, pods: &Items, nodes: &Items) -> Result<(), Error> {
        let named = pods
            .pods()
            .filter_map(|pod| pod.node_name.as_ref())
            .filter(|name| nodes.named("", name).is_none());
        self.missing_nodes = named
            .map(|name| (name.clone(), self.missing_nodes.get(name).copied().unwrap_or(turn.now)))
            .collect();
        let missing_since =
            |pod: &Pod| self.missing_nodes.get(pod.node_name.as_ref()?).map(|since| since.as_millisecond());
        let is_sweepable =
            |pod: &&Arc<Pod>| pod.is_finished() || pod.is_terminating() || missing_since(pod).is_some();
        let history =
            |pod: &Pod| wit::History { node_missing_since: missing_since(pod), ..wit::History::default() };
        let sweepable = pods.pods().filter(is_sweepable).cloned().collect();
        let Some(dossier) = self.inquiry.gather(&turn.view, sweepable, (self.node_source(), true), history)
        else {
            return Ok(());
        };
        let batch = wit::Batch { now: turn.now.as_millisecond(), ..dossier.batch };
        let rulings = self.inquiry.policies.select(&batch)?;
        let until = wake_time(turn.now, rulings.iter().map(|each| each.ruling.until));
        let interval = if self.is_endless { ENDLESS_LOOK_INTERVAL } else { LOOK_INTERVAL };
        self.next_look = until.into_iter().fold(turn.now + interval, Timestamp::min);

        let takes_more = self.leftovers.is_none() || self.is_endless;
        let leftovers = self.leftovers.get_or_insert_default();
        leftovers.values_mut().for_each(|leftover| leftover.ruling = None);
        for (candidate, each) in batch.pods.iter().zip(rulings) {
            let (meta, decision) = (&candidate.pod.meta, &each.ruling.decision);
            // Only finalizers keep such a pod, and deleting it again and again would not move them.
            let is_done_with = self.is_endless
                && meta.termination.as_ref().is_some_and(|end| end.grace_seconds == 0)
                && !meta.finalizers.is_empty();
            if let Some(item) =
                pods.current(meta).filter(|_| takes_more && !is_done_with && **decision != Decision::Keep)
            {
                let tracked = Tracked::new(item.clone(), self.query.clone());
                leftovers.entry(meta.uid.clone()).or_insert(Leftover { tracked, ruling: None, sent: None });
            }
            let Some(leftover) = leftovers.get_mut(&meta.uid) else { continue };
            let terms = match **decision {
                Decision::Remove => grace::check(&batch, candidate, Some(0), &decision.by)?,
                _ => Terms::Plain,
            };
            leftover.ruling = Some((each, terms));
        }
        Ok(())
    }

    fn node_source(&self) -> Nodes {
        if self.job.node.is_some() { Nodes::ByName { follow: true } } else { Nodes::All }
    }
}

impl Work for SweepJob {
    fn step(&mut self, turn: &mut Turn<'_>) -> Result<Option<Conclusion>, Error> {
        let nodes = Query { name: self.job.node.clone(), ..self.inquiry.nodes() };
        let (Some(pods), Some(nodes)) = (turn.require_since(&self.query, self.start)?, turn.require(&nodes)?)
        else {
            return Ok(None);
        };
        if let Some(node) = self
            .job
            .node
            .as_ref()
            .filter(|_| self.leftovers.is_none() && nodes.first().or(pods.first()).is_none())
        {
            return Err(Error::NotFound(format!("Node {node}")));
        }
        if turn.now >= self.next_look {
            self.look(turn, pods, nodes)?;
            if self.is_endless {
                let long_ago = turn.now - RETRY_PAUSE;
                turn.forget_writes(|_, answered| answered < long_ago);
                turn.board.forget_objects(|Status { object, .. }| {
                    let pod = pods.named(object.namespace.as_deref().unwrap_or_default(), &object.name);
                    pod.is_none_or(|pod| pod.meta().uid != object.uid)
                });
            }
        }
        // Until the look is complete, the rulings are too old to act on.
        let (false, Some(leftovers)) = (turn.reached(self.next_look), &mut self.leftovers) else {
            return Ok(None);
        };

        let mut finished = Vec::new();
        for (uid, leftover) in leftovers.iter_mut() {
            let presence = leftover.tracked.refresh(turn)?;
            let (state, reason) = leftover.advance(turn, presence, self.job.dry_run);
            turn.report(Subject::of_item(&leftover.tracked.item), state, reason);
            if let Some(conclusion) = state.conclusion() {
                self.conclusion = self.conclusion.max(conclusion);
                self.confirmation.add(&leftover.tracked);
                finished.push(uid.clone());
            }
        }
        finished.iter().for_each(|uid| drop(leftovers.remove(uid)));
        let is_over = !self.is_endless && leftovers.is_empty() && self.confirmation.is_complete(turn)?;
        Ok(is_over.then_some(self.conclusion))
    }

    fn swap(&mut self, policies: &Policies) -> Result<(), Error> {
        self.inquiry = Inquiry::new(policies, self.job.request())?;
        self.query.json = self.inquiry.subjects(Kind::POD).json;
        self.next_look = self.start;
        Ok(())
    }
}

impl Leftover {
    fn advance(
        &mut self,
        turn: &mut Turn<'_>,
        presence: Presence,
        dry_run: DryRun,
    ) -> (State, Option<Reason>) {
        let target = self.tracked.item.target();
        let ticket = Purpose::Remove.of(&target.uid);
        let write = turn.write(&ticket);
        match (write.outcome(), &self.sent) {
            _ if write.in_flight => return (State::Deleting, None),
            (_, Some((reason, terms)))
                if write.may_have_landed() && (presence == Presence::Gone || dry_run == DryRun::Server) =>
            {
                return removed(reason, terms);
            }
            _ if presence == Presence::Gone => return (State::Gone, None),
            (Some(Outcome::Failed(why)), _) => return (State::Failed, Some(why.clone())),
            (Some(Outcome::Refused(_, why)), _) => return (State::Blocked, Some(why.clone())),
            (Some(Outcome::Accepted { .. }), _) => {
                let patience =
                    write.answer.as_ref().map_or(turn.now, |answer| answer.at + FINALIZER_PATIENCE);
                let is_stuck = turn.has_reread(&ticket, &self.tracked.home) && turn.reached(patience);
                return if is_stuck {
                    (State::Blocked, tracked::lingering(&self.tracked.item))
                } else {
                    (State::Deleting, None)
                };
            }
            _ => {}
        }

        let Some((each, terms)) = &self.ruling else {
            return (State::Left, Some(Reason::new("not-left-over", "it is no longer left over")));
        };
        let reason = each.ruling.reason.clone();
        match *each.ruling.decision {
            Decision::Keep => (State::Left, Some(reason)),
            Decision::Refuse => (State::Blocked, Some(reason)),
            Decision::Wait if dry_run != DryRun::None => (State::Left, Some(reason)),
            Decision::Wait => (State::Waiting, Some(reason)),
            Decision::Remove if dry_run == DryRun::Client => removed(&reason, terms),
            Decision::Remove if turn.may_send(&ticket, &target.version, &[&self.tracked.home]) => {
                // The Event goes first: afterwards there may be no process left to record it.
                if *terms == Terms::Forced && self.sent.is_none() && dry_run == DryRun::None {
                    let message = format!(
                        "Bailiff is removing the pod without confirming that it has stopped: {}",
                        reason.message
                    );
                    let note =
                        Note { target: target.clone(), is_warning: true, reason: "ForceDeleted", message };
                    turn.send(Action::Note(note), |_| String::new());
                }
                let version = target.version.clone();
                // How a pod ended is on record for its Job to count, and stays as it is.
                let unfinished = self.tracked.item.pod().filter(|pod| !pod.is_finished());
                let mark_disrupted = unfinished
                    .filter(|_| each.mark_disrupted)
                    .map(|pod| Disruption::of(pod, "DeletionByBailiff", &reason.message));
                let removal = Removal {
                    mark_failed: each.mark_failed && unfinished.is_some(),
                    mark_disrupted,
                    ..Removal::new(target, Some(0), terms.clone())
                };
                turn.send(Action::Delete(removal), |_| version.clone());
                self.sent = Some((reason, terms.clone()));
                (State::Deleting, None)
            }
            Decision::Remove => turn
                .write(&ticket)
                .hindrance()
                .map_or((State::Queued, None), |why| (State::Waiting, Some(why))),
        }
    }
}

fn removed(reason: &Reason, terms: &Terms) -> (State, Option<Reason>) {
    (if *terms == Terms::Forced { State::Removed } else { State::Deleted }, Some(reason.clone()))
}
