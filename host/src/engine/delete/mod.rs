//! Deletes objects of any kind, each by the steps that the deletion policies prescribe.

mod deletion;
mod namespace;

use deletion::Deletion;
use jiff::Timestamp;

use super::tracked::{self, Confirmation, Presence};
use super::{Engine, Tick, Work};
use crate::event::{Conclusion, Reason, State, Subject};
use crate::policy::JobPolicies;
use crate::view::{Kind, Query, Target};
use crate::{Delete, DryRun, Error, Job, Objects, Policies, guard};

/// What the server's discovery says about a delete's types.
#[derive(Default)]
pub struct Resolved {
    /// The job's objects by kind, with no namespace where the kind has none.
    pub objects: Vec<(Kind, Objects)>,
    /// Every kind that could hold a namespace up.
    pub namespaced_kinds: Vec<Kind>,
    /// The objects that were named but cannot be looked for. They do not save the others.
    pub failures: Vec<(Target, Reason)>,
    pub warnings: Vec<Reason>,
}

struct DeleteJob {
    job: Delete,
    policies: JobPolicies,
    queries: Vec<Query>,
    namespaced_kinds: Vec<Kind>,
    /// Until they have been reported.
    failures: Vec<(Target, Reason)>,
    /// The objects that are not done with. None until they are known.
    objects: Option<Vec<Deletion>>,
    confirmation: Confirmation,
    conclusion: Conclusion,
}

impl Engine {
    pub fn delete(
        job: Delete,
        resolved: Resolved,
        policies: &Policies,
        start: Timestamp,
    ) -> Result<Self, Error> {
        let policies = JobPolicies::new(policies, Job::Delete(&job), start)?;
        let each = resolved.objects.into_iter();
        let queries = each.flat_map(|(kind, objects)| policies.subjects(kind).choosing(&objects)).collect();
        let timeout = job.timeout;
        let delete = DeleteJob {
            job,
            policies,
            queries,
            namespaced_kinds: resolved.namespaced_kinds,
            failures: resolved.failures,
            objects: None,
            confirmation: Confirmation::default(),
            conclusion: Conclusion::Done,
        };
        let mut engine = Self::new(delete, start, timeout);
        engine.board.warn_all(resolved.warnings);
        Ok(engine)
    }
}

/// Puts the objects that have no ruling to the policies, and checks every ruling before any is acted on.
fn prescribe(tick: &Tick<'_>, policies: &JobPolicies, objects: &mut [Deletion]) -> Result<(), Error> {
    let undecided = objects.iter_mut().filter(|object| object.needs_ruling());
    let (mut pods, others): (Vec<_>, Vec<_>) = undecided.partition(|object| object.item().pod().is_some());
    if pods.is_empty() && others.is_empty() {
        return Ok(());
    }
    pods.sort_by_cached_key(|pod| (pod.item().meta().namespace.clone(), pod.item().meta().name.clone()));
    let items: Vec<_> = pods.iter().chain(&others).map(|object| object.item().clone()).collect();
    let Some((batch, records)) = policies.gather_objects(&tick.view, &items) else { return Ok(()) };

    let rulings = policies.set.prescribe(&batch, &records)?;
    for (place, (object, ruling)) in pods.into_iter().chain(others).zip(rulings).enumerate() {
        let terms = guard::check_deletion(&batch, place, object.item(), &ruling)?;
        object.decide(ruling, terms);
    }
    Ok(())
}

impl Work for DeleteJob {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        tick.board.warn_all(self.policies.warnings.drain(..));
        for (target, reason) in self.failures.drain(..) {
            tick.report(Subject::of(target), State::Failed, Some(reason));
            self.conclusion = Conclusion::Failed;
        }
        if self.objects.is_none() {
            let picked = tracked::pick(tick, &self.queries, self.job.ignore_not_found, &mut self.conclusion)?;
            self.objects = picked.map(|picked| picked.into_iter().map(Deletion::new).collect());
        }
        let Some(objects) = &mut self.objects else { return Ok(None) };
        objects.iter_mut().try_for_each(|object| object.refresh(tick))?;
        prescribe(tick, &self.policies, objects)?;
        if objects.iter().any(Deletion::awaits_first_ruling) {
            return Ok(None);
        }

        let waits = self.job.wait && self.job.dry_run == DryRun::None;
        let mut unfinished = Vec::new();
        for mut object in std::mem::take(objects) {
            let (state, reason) = object.advance(tick, &self.job, waits, &self.namespaced_kinds)?;
            tick.report(Subject::of_item(object.item()), state, reason);
            match state.conclusion() {
                None => unfinished.push(object),
                Some(conclusion) => {
                    self.conclusion = self.conclusion.max(conclusion);
                    if object.presence == Presence::Gone && waits {
                        self.confirmation.add(&object.tracked);
                    }
                }
            }
        }
        *objects = unfinished;
        Ok((objects.is_empty() && self.confirmation.is_complete(tick)?).then_some(self.conclusion))
    }
}
