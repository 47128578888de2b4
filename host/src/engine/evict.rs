//! Evicts chosen pods.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::eviction::{Departures, Entry, Evictor};
use super::memo::Memo;
use super::preparation::Need;
use super::progress::Progress;
use super::ruled::{self, Rulings};
use super::tracked::{self, Confirmation, Presence, Tracked};
use super::{Engine, Tick, Work};
use crate::event::{Conclusion, State, Subject};
use crate::policy::{JobPolicies, Nodes, PodBatch, Sources};
use crate::view::{Kind, Pod, Query, Update};
use crate::{DryRun, Error, Evict, Job, Policies};

/// A job that does not wait must end even if the server never answers.
const ONE_ATTEMPT_TIME: Duration = Duration::from_secs(60);

struct EvictJob {
    policies: JobPolicies,
    queries: Vec<Query>,
    /// Tells this command's preparations from others'.
    scope: String,
    waits: bool,
    evictor: Evictor,
    rulings: Memo<PodBatch, (), Vec<Rulings>>,
    /// The pods that are not gone yet. None until they are known.
    pods: Option<Vec<Tracked>>,
    departures: Departures,
    confirmation: Confirmation,
    conclusion: Conclusion,
}

impl Engine {
    pub fn evict(job: &Evict, policies: &Policies, start: Timestamp) -> Result<Self, Error> {
        let policies = JobPolicies::new(policies, Job::Evict(job), start)?;
        let queries = policies.subjects(Kind::POD).in_namespace(&job.namespace).picking(&job.pods);
        let picks: Vec<_> =
            queries.iter().flat_map(|query| query.name.as_deref().or(query.labels.as_deref())).collect();
        let waits = job.wait && job.dry_run == DryRun::None;
        let evict = EvictJob {
            scope: format!("{}/pods/{}", job.namespace, picks.join(",")),
            evictor: Evictor::new(&policies.request, job.dry_run, waits),
            policies,
            queries,
            waits,
            rulings: Memo::default(),
            pods: None,
            departures: Departures::default(),
            confirmation: Confirmation::default(),
            conclusion: Conclusion::Done,
        };
        Ok(Self::new(evict, start, job.timeout.or((!waits).then_some(ONE_ATTEMPT_TIME))))
    }
}

impl EvictJob {
    /// Drops the pods that are gone. Returns false while it is unsure of any.
    fn refresh(&mut self, tick: &mut Tick<'_>) -> Result<bool, Error> {
        if self.pods.is_none() {
            self.pods = tracked::pick(tick, &self.queries, false, &mut self.conclusion)?;
        }
        let Some(pods) = &mut self.pods else { return Ok(false) };
        let presence = pods.iter_mut().map(|pod| pod.refresh(tick)).collect::<Result<Vec<_>, _>>()?;
        let mut each = presence.iter();
        for gone in pods.extract_if(.., |_| each.next() == Some(&Presence::Gone)) {
            self.confirmation.add(&gone);
            gone.item.pod().into_iter().for_each(|pod| self.departures.add(pod.clone()));
        }
        self.departures.report(tick, &self.evictor.mode);
        Ok(!presence.contains(&Presence::Unsure))
    }
}

impl Work for EvictJob {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        tick.board.warn_all(self.policies.warnings.drain(..));
        if !self.refresh(tick)? {
            return Ok(None);
        }
        let tracked: HashMap<_, _> =
            self.pods.iter().flatten().map(|each| (each.item.meta().uid.as_str(), each)).collect();
        let mut pods: Vec<_> = tracked.values().filter_map(|each| each.item.pod().cloned()).collect();
        pods.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
        let sources = Sources { nodes: Nodes::ByName { follow: false }, follow: true };
        let Some(gathered) = self.policies.gather(&tick.view, pods, sources, |pod| ruled::history(tick, pod))
        else {
            return Ok(None);
        };
        let home = |pod: &Pod| tracked[pod.meta.uid.as_str()].home.clone();
        let (gathered, rulings) =
            self.rulings.get(tick, gathered, (), |it, ()| ruled::ask(&self.policies, &it.batch, tick.now))?;
        let Some(ruled_pods) = ruled::check(tick, gathered, rulings.iter().enumerate(), home)? else {
            return Ok(None);
        };
        tick.board.warn_all(ruled_pods.iter().flat_map(|ruled| ruled.ruling().warnings.clone()));
        let entries: Vec<_> =
            ruled_pods.iter().map(|ruled| Entry { ruled, is_due: true, scope: &self.scope }).collect();
        let progress = self.evictor.evict(tick, &entries);
        self.evictor.undo_spare(tick, |scope, pod| Need::of(scope == self.scope, tracked.contains_key(pod)));

        let is_busy =
            progress.iter().any(|progress| matches!(progress, Progress::Queued | Progress::Trying(_)));
        let mut conclusion = Some(self.conclusion).filter(|_| !is_busy && self.departures.is_empty());
        for (ruled, progress) in ruled_pods.iter().zip(progress) {
            let (state, reason) = match progress {
                Progress::Going if !self.waits => (self.evictor.mode.removed(), None),
                Progress::Going if !ruled.pod.is_terminating() => {
                    self.evictor.mode.describe(Progress::Trying(None))
                }
                Progress::Going => {
                    (State::Terminating, tracked::lingering(&tracked[ruled.pod.meta.uid.as_str()].item))
                }
                Progress::Waiting(reason) if !self.waits && !is_busy => (State::Blocked, Some(reason)),
                progress => self.evictor.mode.describe(progress),
            };
            conclusion = conclusion.zip(state.conclusion()).map(|(so_far, this)| so_far.max(this));
            tick.report(Subject::of_pod(&ruled.pod), state, reason);
        }
        Ok(if conclusion.is_some() && self.confirmation.is_complete(tick)? { conclusion } else { None })
    }

    fn observe(&mut self, _query: &Query, update: &Update) {
        self.evictor.claims.observe(update);
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, ended: Timestamp) -> bool {
        self.evictor.undo_all(tick, ended, |scope| scope == self.scope)
    }
}
