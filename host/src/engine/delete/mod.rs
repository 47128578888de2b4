//! Deletes objects of any kind, each by the steps that the deletion policies prescribe.

mod doomed;
mod namespace;

use doomed::Doomed;
use jiff::Timestamp;

use super::tracked::{self, Confirmation, Presence};
use super::{Engine, Turn, Work};
use crate::event::{Conclusion, Subject};
use crate::policy::{Inquiry, Nodes};
use crate::view::{Item, Kind, Query};
use crate::{Delete, DryRun, Error, Policies, guard, wit};

/// What the server's discovery says about a delete's types.
pub struct Resolved {
    /// Each kind, with its place among the job's `objects` and whether it has namespaces.
    pub kinds: Vec<(usize, Kind, bool)>,
    /// Every kind that could hold a namespace up.
    pub namespaced_kinds: Vec<Kind>,
}

struct DeleteJob {
    job: Delete,
    inquiry: Inquiry,
    queries: Vec<Query>,
    namespaced_kinds: Vec<Kind>,
    /// The objects that are not done with. None until they are known.
    objects: Option<Vec<Doomed>>,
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
        if job.force && job.grace_seconds.is_some_and(|grace| grace > 0) {
            return Err(Error::Invalid(
                "a forced delete gives no grace, so it cannot go with a grace period".to_owned(),
            ));
        }
        let inquiry = Inquiry::new(policies, job.request())?;
        let queries = resolved.kinds.into_iter().flat_map(|(place, kind, has_namespaces)| {
            let objects = &job.objects[place];
            let namespace = objects.namespace.as_deref().filter(|_| has_namespaces).unwrap_or_default();
            inquiry.subjects(kind).in_namespace(namespace).picking(&objects.pick)
        });
        let (queries, timeout) = (queries.collect(), job.timeout);
        let delete = DeleteJob {
            job,
            inquiry,
            queries,
            namespaced_kinds: resolved.namespaced_kinds,
            objects: None,
            confirmation: Confirmation::default(),
            conclusion: Conclusion::Done,
        };
        Ok(Self::new(delete, start, timeout))
    }
}

/// Puts the objects that have no ruling to the policies, and checks every ruling before any is acted on.
fn prescribe(turn: &Turn<'_>, inquiry: &Inquiry, objects: &mut [Doomed]) -> Result<(), Error> {
    let undecided = objects.iter_mut().filter(|object| object.needs_ruling());
    let (mut pods, others): (Vec<_>, Vec<_>) = undecided.partition(|object| object.item().pod().is_some());
    if pods.is_empty() && others.is_empty() {
        return Ok(());
    }
    pods.sort_by_cached_key(|pod| (pod.item().meta().namespace.clone(), pod.item().meta().name.clone()));
    let shown = pods.iter().filter_map(|pod| pod.item().pod().cloned()).collect();
    let nodes = (Nodes::ByName { follow: false }, false);
    let Some(dossier) = inquiry.gather(&turn.view, shown, nodes, |_| wit::History::default()) else {
        return Ok(());
    };
    let batch = wit::Batch { now: turn.now.as_millisecond(), ..dossier.batch };
    let records: Vec<_> = others.iter().map(|other| Item::record(other.item())).collect();

    let rulings = inquiry.policies.prescribe(&batch, &records)?;
    for (place, (object, ruling)) in pods.into_iter().chain(others).zip(rulings).enumerate() {
        let terms = guard::check_deletion(&batch, place, object.item(), &ruling)?;
        object.decide(ruling, terms);
    }
    Ok(())
}

impl Work for DeleteJob {
    fn step(&mut self, turn: &mut Turn<'_>) -> Result<Option<Conclusion>, Error> {
        if self.objects.is_none() {
            let Some(picked) = tracked::pick(turn, &self.queries, self.job.ignore_not_found)? else {
                return Ok(None);
            };
            if picked.any_missing {
                self.conclusion = Conclusion::Failed;
            }
            self.objects = Some(picked.found.into_iter().map(Doomed::new).collect());
        }
        let objects = self.objects.get_or_insert_default();
        objects.iter_mut().try_for_each(|object| object.refresh(turn))?;
        prescribe(turn, &self.inquiry, objects)?;
        if objects.iter().any(Doomed::awaits_first_ruling) {
            return Ok(None);
        }

        let waits = self.job.wait && self.job.dry_run == DryRun::None;
        let mut unfinished = Vec::new();
        for mut object in std::mem::take(objects) {
            let (state, reason) = object.advance(turn, &self.job, waits, &self.namespaced_kinds)?;
            turn.report(Subject::of_item(object.item()), state, reason);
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
        Ok((objects.is_empty() && self.confirmation.is_complete(turn)?).then_some(self.conclusion))
    }
}
