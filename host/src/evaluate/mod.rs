//! Verdicts with no cluster.

mod stages;

use std::collections::HashSet;
use std::time::SystemTime;

use jiff::Timestamp;
use stages::{Stages, has_pods_to_move};

use crate::engine::Permission;
use crate::engine::sweep::{is_sweepable, swept_pods};
use crate::policy::{
    Frame, JobPolicies, Judge, PickNodes, PlanNode, PodBatch, Prescribe, Rule, Select, SelectionRuling,
    Sources,
};
use crate::view::{Item, Kind, Query, Reader, View, urgency};
use crate::wit::{self, drain, selection, sweep};
use crate::{Drain, Error, Evaluation, Job, Policies, Snapshot, guard};

impl Policies {
    /// Checks all that can be checked before a job starts: that it is sound, that the base has the interfaces
    /// for it, that the settings are valid, and that what the policies ask to read is granted.
    pub fn check(&self, job: Job<'_>) -> Result<(), Error> {
        JobPolicies::new(self, job, Timestamp::now()).map(drop)
    }

    /// Puts a job to the policies once, as it would be at its start at the time `now`, and checks the
    /// verdicts as the job would. It blocks while they run.
    ///
    /// For a roll or drains on request, each node's marks say where it stands. `selection` is asked about all the
    /// nodes at once, and then the drain of each that is waiting or draining is put to the policies too.
    pub fn evaluate(&self, job: Job<'_>, snapshot: &Snapshot, now: SystemTime) -> Result<Evaluation, Error> {
        let now = Timestamp::try_from(now).map_err(|error| Error::Invalid(error.to_string()))?;
        let policies = JobPolicies::new(self, job, now)?;
        let mut evaluator = Evaluator {
            policies: &policies,
            snapshot,
            now,
            view: View::default(),
            evaluation: Evaluation::default(),
        };
        match job {
            Job::Drain(job) => {
                for node in
                    evaluator.pick(&policies.nodes().picking(&job.nodes))?.iter().filter_map(Item::node)
                {
                    evaluator.drain(job, node.record.clone(), policies.request.deadline)?;
                }
            }
            Job::Roll(roll) => {
                evaluator.select(Stages { job, shows_idle_nodes: false }, &roll.drain, true)?;
            }
            Job::OnRequest(requests) => {
                let stages = Stages { job, shows_idle_nodes: policies.sees_idle_nodes() };
                evaluator.select(stages, &requests.drain, requests.maintenance.is_some())?;
            }
            Job::Evict(job) => {
                let pods = evaluator
                    .pick(&policies.subjects(Kind::POD).in_namespace(&job.namespace).picking(&job.pods))?;
                let gathered = evaluator.gather(&pods);
                evaluator.evict(gathered, |_| true)?;
            }
            Job::Review(job) => {
                let pod = evaluator
                    .pick(&[policies.subjects(Kind::POD).in_namespace(&job.namespace).named(&job.name)])?;
                let batch = evaluator.gather(&pod).batch;
                evaluator.ask(&Judge { batch: &batch })?;
            }
            Job::Delete(job) => {
                for objects in &job.objects {
                    let kind = snapshot
                        .kind(&objects.r#type)
                        .ok_or_else(|| Error::UnknownKind(objects.r#type.clone()))?;
                    evaluator.delete(&evaluator.pick(&policies.subjects(kind).choosing(objects))?)?;
                }
            }
            Job::Sweep(job) => {
                evaluator.sweep(&evaluator.pick(&[swept_pods(&policies, job)])?)?;
            }
        }
        Ok(evaluator.evaluation)
    }
}

struct Evaluator<'a> {
    policies: &'a JobPolicies,
    snapshot: &'a Snapshot,
    now: Timestamp,
    view: View,
    evaluation: Evaluation,
}

impl Evaluator<'_> {
    fn pick(&self, queries: &[Query]) -> Result<Vec<Item>, Error> {
        let mut picked = Vec::new();
        for query in queries {
            let items = self
                .snapshot
                .store
                .answer(query)
                .map_err(|why| Error::Unreadable { what: query.to_string(), why: why.message })?;
            if items.is_empty() && query.name.is_some() {
                return Err(Error::NotFound(query.to_string()));
            }
            picked.extend(items);
        }
        picked.sort_by_cached_key(|item| (item.meta().namespace.clone(), item.meta().name.clone()));
        picked.dedup_by(|a, b| a.meta().uid == b.meta().uid);
        Ok(picked)
    }

    fn read<T>(&mut self, read: impl Fn(&Reader<'_>) -> Option<T>) -> T {
        let answer = |query: &Query| Some(self.snapshot.store.answer(query));
        self.view.read_through(self.now, answer, read).expect("a snapshot answers at once")
    }

    fn gather(&mut self, items: &[Item]) -> PodBatch {
        let policies = self.policies;
        let pods: Vec<_> = items.iter().filter_map(Item::pod).cloned().collect();
        self.read(|view| policies.gather(view, pods.clone(), Sources::ONCE, |_| wit::History::default()))
    }

    fn ask<Q: Rule>(&mut self, question: &Q) -> Result<Q::Rulings, Error> {
        let rulings = question.rule(self.policies.set.ask(question, &mut self.evaluation.costs)?)?;
        self.evaluation.verdicts.extend(question.publish(&rulings));
        Ok(rulings)
    }

    fn select(&mut self, stages: Stages<'_>, job: &Drain, acts: bool) -> Result<(), Error> {
        let policies = self.policies;
        let (all, selected) =
            (self.pick(&[policies.nodes()])?, self.pick(&policies.nodes().picking(&job.nodes))?);
        let selected: HashSet<_> = selected.iter().map(|node| &node.meta().uid).collect();
        let extent =
            if stages.shows_idle_nodes { selection::Extent::All } else { selection::Extent::Waiting };
        let fleet = self.read(|view| {
            let nodes = all.iter().filter_map(Item::node);
            let shown = nodes.filter_map(|node| stages.show(node, selected.contains(&node.meta.uid)));
            policies.fleet(view, shown.collect(), Frame { acts, size: selected.len(), extent })
        });
        let rulings = self.ask(&PickNodes { fleet: &fleet })?;
        self.evaluation.order = order(&fleet, &rulings);
        for candidate in fleet.nodes.into_iter().filter(|candidate| has_pods_to_move(&candidate.stage)) {
            let deadline = candidate.drain_request.and_then(|request| request.deadline);
            self.drain(job, candidate.node, deadline.or(policies.request.deadline))?;
        }
        Ok(())
    }

    fn drain(&mut self, job: &Drain, node: wit::Node, deadline: Option<i64>) -> Result<(), Error> {
        let policies = self.policies;
        let on_node =
            policies.subjects(Kind::POD).on_node(&node.meta.name).labelled(job.pod_selector.clone());
        let pods = self.pick(&[on_node])?;
        let mut gathered = self.gather(&pods);
        gathered.batch.request.deadline = deadline;
        let attachments = self.read(|view| policies.attachments(view, &node.meta.name));
        let site = drain::Site {
            node,
            cordoned: Some(gathered.batch.now),
            last_departure: None,
            attachments,
            other: Vec::new(),
        };
        let plan = self.ask(&PlanNode { batch: &gathered.batch, site: &site })?;
        guard::check_start(&gathered.batch.request, &site.node.meta, &plan.node)?;
        self.evict(gathered, |place| *plan.pods[place].ruling.decision == drain::Decision::Evict)
    }

    /// `is_evicted` is given a pod's place in the batch.
    fn evict(&mut self, mut gathered: PodBatch, is_evicted: impl Fn(usize) -> bool) -> Result<(), Error> {
        let evictions = gathered.with_only(&is_evicted, |batch| self.ask(&Judge { batch }))?;
        let deletions =
            gathered.with_only(&is_evicted, |batch| self.ask(&Prescribe { batch, others: &[] }))?;
        let places = (0..gathered.pods.len()).filter(|place| is_evicted(*place));
        for (place, (eviction, deletion)) in places.zip(evictions.iter().zip(&deletions)) {
            Permission::of(&gathered, place, eviction, deletion)?;
        }
        Ok(())
    }

    /// The items are of one kind.
    fn delete(&mut self, items: &[Item]) -> Result<(), Error> {
        let policies = self.policies;
        let (batch, others) = self.read(|view| policies.gather_objects(view, items));
        let rulings = self.ask(&Prescribe { batch: &batch, others: &others })?;
        for (place, (item, ruling)) in items.iter().zip(&rulings).enumerate() {
            guard::check_deletion(&batch, place, item, ruling)?;
        }
        Ok(())
    }

    fn sweep(&mut self, pods: &[Item]) -> Result<(), Error> {
        let mut batch = self.gather(pods).batch;
        for candidate in &mut batch.pods {
            let is_orphan = candidate.pod.node_name.is_some() && candidate.node == wit::Lookup::Absent;
            candidate.history.node_missing_since = is_orphan.then_some(batch.now);
        }
        batch.pods.retain(|each| is_sweepable(&each.pod, &each.history));
        for (candidate, each) in batch.pods.iter().zip(self.ask(&Select { batch: &batch })?) {
            if *each.ruling.decision == sweep::Decision::Remove {
                guard::grace::check(&batch, candidate, Some(0), &each.ruling.decision.by)?;
            }
        }
        Ok(())
    }
}

/// The nodes that may start: by their requests' priority and deadline, then by rank, then by name.
fn order(fleet: &selection::Fleet, rulings: &[SelectionRuling]) -> Vec<String> {
    let mut line: Vec<_> = fleet.nodes.iter().zip(rulings).collect();
    line.retain(|(candidate, each)| {
        candidate.stage == selection::Stage::Waiting && *each.ruling.decision == selection::Decision::Start
    });
    line.sort_by_key(|(candidate, each)| (urgency(candidate.drain_request.as_ref()), each.rank));
    line.into_iter().map(|(candidate, _)| candidate.node.meta.name.clone()).collect()
}
