//! Clears leftover pods away.

mod leftover;
mod released;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use leftover::Leftover;

use super::memo::wake_time;
use super::preparation::{Handovers, Need};
use super::tracked::{Confirmation, Tracked};
use super::{Engine, Tick, Work};
use crate::event::{Conclusion, Reason, Status, Subject};
use crate::guard::grace::{self, Terms};
use crate::policy::{JobPolicies, Nodes, PodBatch, Sources};
use crate::view::{Items, Kind, Pod, Query};
use crate::wit::sweep::Decision;
use crate::{Error, Job, Policies, Sweep, wit};

/// The batch can be tens of thousands of pods, too many to put to the policies at each change.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// The same, for a sweep that never ends. Kubernetes' own looks every 20 s.
const ENDLESS_LOOK_INTERVAL: Duration = Duration::from_secs(5);

/// How long such a sweep lets a pod be whose delete failed or was not enough.
const RETRY_PAUSE: Duration = Duration::from_secs(60);

struct SweepJob {
    policies: JobPolicies,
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
    handovers: Handovers,
    confirmation: Confirmation,
    conclusion: Conclusion,
}

impl Engine {
    pub fn sweep(job: &Sweep, policies: &Policies, start: Timestamp) -> Result<Self, Error> {
        Ok(Self::new(SweepJob::new(job, policies, start)?, start, job.timeout))
    }

    pub fn keep_sweeping(job: &Sweep, policies: &Policies, start: Timestamp) -> Result<Self, Error> {
        let sweep = SweepJob { is_endless: true, ..SweepJob::new(job, policies, start)? };
        Ok(Self::new(sweep, start, job.timeout))
    }
}

/// The pods in a sweep's scope.
pub fn swept_pods(policies: &JobPolicies, job: &Sweep) -> Query {
    Query { namespace: job.namespace.clone(), node: job.node.clone(), ..policies.subjects(Kind::POD) }
}

/// Whether the contract lets policies sweep the pod.
pub fn is_sweepable(pod: &wit::Pod, history: &wit::History) -> bool {
    !pod.is_active() || history.node_missing_since.is_some()
}

impl SweepJob {
    fn new(job: &Sweep, policies: &Policies, start: Timestamp) -> Result<Self, Error> {
        let policies = JobPolicies::new(policies, Job::Sweep(job), start)?;
        Ok(Self {
            query: swept_pods(&policies, job),
            job: job.clone(),
            policies,
            is_endless: false,
            leftovers: None,
            missing_nodes: HashMap::new(),
            start,
            next_look: start,
            handovers: Handovers::default(),
            confirmation: Confirmation::default(),
            conclusion: Conclusion::Done,
        })
    }

    /// Asks the policies, unless something that they need is still being read.
    fn look(&mut self, tick: &Tick<'_>, pods: &Items, nodes: &Items) -> Result<(), Error> {
        let named = pods
            .pods()
            .filter_map(|pod| pod.node_name.as_ref())
            .filter(|name| nodes.named("", name).is_none());
        self.missing_nodes = named
            .map(|name| (name.clone(), self.missing_nodes.get(name).copied().unwrap_or(tick.now)))
            .collect();
        let missing_since =
            |pod: &Pod| self.missing_nodes.get(pod.node_name.as_ref()?).map(|since| since.as_millisecond());
        let history =
            |pod: &Pod| wit::History { node_missing_since: missing_since(pod), ..wit::History::default() };
        let sweepable = pods.pods().filter(|pod| is_sweepable(pod, &history(pod))).cloned().collect();
        let nodes = if self.job.node.is_some() { Nodes::ByName { follow: true } } else { Nodes::All };
        let sources = Sources { nodes, follow: true };
        let Some(PodBatch { batch, .. }) = self.policies.gather(&tick.view, sweepable, sources, history)
        else {
            return Ok(());
        };
        let rulings = self.policies.set.select(&batch)?;
        let until = wake_time(tick.now, rulings.iter().map(|each| each.ruling.until));
        let interval = if self.is_endless { ENDLESS_LOOK_INTERVAL } else { LOOK_INTERVAL };
        self.next_look = until.into_iter().fold(tick.now + interval, Timestamp::min);

        let takes_more = self.leftovers.is_none() || self.is_endless;
        let leftovers = self.leftovers.get_or_insert_default();
        for leftover in leftovers.values_mut() {
            leftover.ruling = None;
        }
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
                leftovers.entry(meta.uid.clone()).or_insert(Leftover::new(tracked));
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
}

impl Work for SweepJob {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        tick.board.warn_all(self.policies.warnings.drain(..));
        let nodes = Query { name: self.job.node.clone(), ..self.policies.nodes() };
        let (Some(pods), Some(nodes)) = (tick.require_since(&self.query, self.start)?, tick.require(&nodes)?)
        else {
            return Ok(None);
        };
        let is_unknown = self.leftovers.is_none() && nodes.first().or(pods.first()).is_none();
        if let Some(node) = self.job.node.as_ref().filter(|_| is_unknown) {
            return Err(Error::NotFound(format!("Node {node}")));
        }
        if tick.now >= self.next_look {
            self.look(tick, pods, nodes)?;
            self.handovers.adopt(released::forgotten(tick, pods, nodes, self.job.dry_run).into_iter());
            if self.is_endless {
                let long_ago = tick.now - RETRY_PAUSE;
                tick.log.forget(|_, answered| answered < long_ago);
                tick.board.forget_objects(|Status { object, .. }| {
                    let pod = pods.named(object.namespace.as_deref().unwrap_or_default(), &object.name);
                    pod.is_none_or(|pod| pod.meta().uid != object.uid)
                });
            }
        }
        self.tidy(tick, tick.now);
        // Until the look is complete, the rulings are too old to act on.
        let (false, Some(leftovers)) = (tick.reached(self.next_look), &mut self.leftovers) else {
            return Ok(None);
        };

        for (uid, mut leftover) in std::mem::take(leftovers) {
            let presence = leftover.tracked.refresh(tick)?;
            let (state, reason) = leftover.advance(tick, presence, self.job.dry_run);
            tick.report(Subject::of_item(&leftover.tracked.item), state, reason);
            if let Some(conclusion) = state.conclusion() {
                self.conclusion = self.conclusion.max(conclusion);
                self.confirmation.add(&leftover.tracked);
            } else {
                leftovers.insert(uid, leftover);
            }
        }
        let is_over = !self.is_endless && leftovers.is_empty() && self.confirmation.is_complete(tick)?;
        Ok(is_over.then_some(self.conclusion))
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, _ended: Timestamp) -> bool {
        self.handovers.undo(tick, &|_, _| Need::Spare)
    }

    fn swap(&mut self, policies: &Policies) -> Result<(), Error> {
        self.policies = JobPolicies::new(policies, Job::Sweep(&self.job), self.start)?;
        self.query = swept_pods(&self.policies, &self.job);
        self.next_look = self.start;
        Ok(())
    }
}
