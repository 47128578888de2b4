//! Evicts chosen pods.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::evictor::case::{self, RulingCache};
use super::evictor::{Departures, Entry, Evictor, Progress};
use super::tracked::{self, Confirmation, Presence, Tracked};
use super::{Engine, Tick, Work};
use crate::event::{Conclusion, Reason, State, Subject};
use crate::policy::{JobPolicies, Nodes, Sources};
use crate::view::{Kind, Pod, Query, Update};
use crate::{DryRun, Error, Evict, Job, Policies};

/// A job that does not wait must end even if the server never answers.
const ONE_ATTEMPT_TIME: Duration = Duration::from_secs(60);

struct EvictJob {
    policies: JobPolicies,
    queries: Vec<Query>,
    /// Tells this command's scale-ups from others'.
    scope: String,
    waits: bool,
    evictor: Evictor,
    cache: RulingCache,
    /// The pods that are not gone yet. None until they are known.
    pods: Option<Vec<Tracked>>,
    departures: Departures,
    confirmation: Confirmation,
    conclusion: Conclusion,
    ended: Option<Timestamp>,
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
            evictor: Evictor::new(&policies, job.dry_run).with_one_attempt(!waits),
            policies,
            queries,
            waits,
            cache: RulingCache::default(),
            pods: None,
            departures: Departures::default(),
            confirmation: Confirmation::default(),
            conclusion: Conclusion::Done,
            ended: None,
        };
        Ok(Self::new(evict, start, job.timeout.or((!waits).then_some(ONE_ATTEMPT_TIME))))
    }
}

impl EvictJob {
    /// Drops the pods that are gone. Returns false while it is unsure of any.
    fn refresh(&mut self, tick: &mut Tick<'_>) -> Result<bool, Error> {
        if self.pods.is_none() {
            let Some(picked) = tracked::pick(tick, &self.queries, false)? else { return Ok(false) };
            if picked.any_missing {
                self.conclusion = Conclusion::Failed;
            }
            self.pods = Some(picked.found);
        }
        let pods = self.pods.get_or_insert_default();
        let presence = pods.iter_mut().map(|pod| pod.refresh(tick)).collect::<Result<Vec<_>, _>>()?;
        let mut each = presence.iter();
        for gone in pods.extract_if(.., |_| each.next() == Some(&Presence::Gone)) {
            self.confirmation.add(&gone);
            gone.item.pod().into_iter().for_each(|pod| self.departures.add(pod.clone()));
        }
        self.departures.report(tick, &self.evictor);
        Ok(!presence.contains(&Presence::Unsure))
    }
}

impl Work for EvictJob {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        if !self.refresh(tick)? {
            return Ok(None);
        }
        let tracked: HashMap<_, _> =
            self.pods.iter().flatten().map(|each| (each.item.meta().uid.as_str(), each)).collect();
        let mut pods: Vec<_> = tracked.values().filter_map(|each| each.item.pod().cloned()).collect();
        pods.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
        let sources = Sources { nodes: Nodes::ByName { follow: false }, follow: true };
        let Some(gathered) = self.policies.gather(&tick.view, pods, sources, |pod| case::history(tick, pod))
        else {
            return Ok(None);
        };
        let home = |pod: &Pod| tracked[pod.meta.uid.as_str()].home.clone();
        let Some(cases) = case::open(tick, &self.policies, &mut self.cache, &gathered, home)? else {
            return Ok(None);
        };
        let entries: Vec<_> =
            cases.iter().map(|case| Entry { case, is_due: true, scope: &self.scope }).collect();
        let progress = self.evictor.admit(tick, &entries);
        self.evictor.restore(tick, |mark| {
            (mark.scope == self.scope).then(|| !tracked.contains_key(mark.pod.as_str()))
        });

        let is_busy =
            progress.iter().any(|progress| matches!(progress, Progress::Queued | Progress::Trying(_)));
        let mut conclusion = Some(self.conclusion).filter(|_| !is_busy && self.departures.is_empty());
        for (case, progress) in cases.iter().zip(progress) {
            let (state, reason) = match progress {
                Progress::Going if !self.waits => (self.evictor.removed(), None),
                Progress::Going if !case.pod.is_terminating() => {
                    self.evictor.describe(Progress::Trying(None))
                }
                Progress::Going => {
                    (State::Terminating, tracked::lingering(&tracked[case.pod.meta.uid.as_str()].item))
                }
                Progress::Waiting(reason) if !self.waits && !is_busy => (State::Blocked, Some(reason)),
                progress => self.evictor.describe(progress),
            };
            conclusion = conclusion.zip(state.conclusion()).map(|(so_far, this)| so_far.max(this));
            tick.report(Subject::of_pod(&case.pod), state, reason);
        }
        Ok(if conclusion.is_some() && self.confirmation.is_complete(tick)? { conclusion } else { None })
    }

    fn warnings(&self) -> &[Reason] {
        &self.policies.warnings
    }

    fn observe(&mut self, update: &Update) {
        self.evictor.observe(update);
    }

    fn tidy(&mut self, tick: &mut Tick<'_>) -> bool {
        let ended = *self.ended.get_or_insert(tick.now);
        self.evictor.restore_all(tick, ended, |mark| mark.scope == self.scope)
    }
}
