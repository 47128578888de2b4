//! Evicts chosen pods.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::evictor::case::{self, Docket};
use super::evictor::{Departures, Entry, Evictor, Progress};
use super::tracked::{self, Confirmation, Presence, Tracked};
use super::{Engine, Turn, Work};
use crate::event::{Conclusion, Reason, State, Subject};
use crate::policy::{Inquiry, Nodes, Sources};
use crate::view::{Kind, Pod, Query, Update};
use crate::{DryRun, Error, Evict, Job, Policies};

/// A job that does not wait must end even if the server never answers.
const ONE_ATTEMPT_TIME: Duration = Duration::from_secs(60);

struct EvictJob {
    inquiry: Inquiry,
    queries: Vec<Query>,
    /// Tells this command's scale-ups from others'.
    scope: String,
    waits: bool,
    evictor: Evictor,
    docket: Docket,
    /// The pods that are not gone yet. None until they are known.
    pods: Option<Vec<Tracked>>,
    departures: Departures,
    confirmation: Confirmation,
    conclusion: Conclusion,
    ended: Option<Timestamp>,
}

impl Engine {
    pub fn evict(job: &Evict, policies: &Policies, start: Timestamp) -> Result<Self, Error> {
        let inquiry = Inquiry::new(policies, Job::Evict(job), start)?;
        let queries = inquiry.subjects(Kind::POD).in_namespace(&job.namespace).picking(&job.pods);
        let picks: Vec<_> =
            queries.iter().flat_map(|query| query.name.as_deref().or(query.labels.as_deref())).collect();
        let waits = job.wait && job.dry_run == DryRun::None;
        let evict = EvictJob {
            scope: format!("{}/pods/{}", job.namespace, picks.join(",")),
            evictor: Evictor::new(&inquiry, job.dry_run).with_one_attempt(!waits),
            inquiry,
            queries,
            waits,
            docket: Docket::default(),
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
    fn refresh(&mut self, turn: &mut Turn<'_>) -> Result<bool, Error> {
        if self.pods.is_none() {
            let Some(picked) = tracked::pick(turn, &self.queries, false)? else { return Ok(false) };
            if picked.any_missing {
                self.conclusion = Conclusion::Failed;
            }
            self.pods = Some(picked.found);
        }
        let pods = self.pods.get_or_insert_default();
        let presence = pods.iter_mut().map(|pod| pod.refresh(turn)).collect::<Result<Vec<_>, _>>()?;
        let mut each = presence.iter();
        for gone in pods.extract_if(.., |_| each.next() == Some(&Presence::Gone)) {
            self.confirmation.add(&gone);
            gone.item.pod().into_iter().for_each(|pod| self.departures.add(pod.clone()));
        }
        self.departures.report(turn, &self.evictor);
        Ok(!presence.contains(&Presence::Unsure))
    }
}

impl Work for EvictJob {
    fn step(&mut self, turn: &mut Turn<'_>) -> Result<Option<Conclusion>, Error> {
        if !self.refresh(turn)? {
            return Ok(None);
        }
        let tracked: HashMap<_, _> =
            self.pods.iter().flatten().map(|each| (each.item.meta().uid.as_str(), each)).collect();
        let mut pods: Vec<_> = tracked.values().filter_map(|each| each.item.pod().cloned()).collect();
        pods.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
        let sources = Sources { nodes: Nodes::ByName { follow: false }, follow: true };
        let Some(dossier) = self.inquiry.gather(&turn.view, pods, sources, |pod| case::history(turn, pod))
        else {
            return Ok(None);
        };
        let home = |pod: &Pod| tracked[pod.meta.uid.as_str()].home.clone();
        let Some(cases) = case::open(turn, &self.inquiry, &mut self.docket, &dossier, home)? else {
            return Ok(None);
        };
        let entries: Vec<_> =
            cases.iter().map(|case| Entry { case, is_due: true, scope: &self.scope }).collect();
        let progress = self.evictor.admit(turn, &entries);
        self.evictor.restore(turn, |mark| {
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
            turn.report(Subject::of_pod(&case.pod), state, reason);
        }
        Ok(if conclusion.is_some() && self.confirmation.is_complete(turn)? { conclusion } else { None })
    }

    fn warnings(&self) -> &[Reason] {
        &self.inquiry.warnings
    }

    fn observe(&mut self, update: &Update) {
        self.evictor.observe(update);
    }

    fn tidy(&mut self, turn: &mut Turn<'_>) -> bool {
        let ended = *self.ended.get_or_insert(turn.now);
        self.evictor.restore_all(turn, ended, |mark| mark.scope == self.scope)
    }
}
