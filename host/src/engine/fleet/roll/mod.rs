//! The source for `roll`: the nodes that were picked at its start, each taken through its maintenance. All that it
//! must remember is on the nodes, so the same command goes on after a kill.

mod abort;
mod course;
mod members;
mod progress;
mod release;
mod tenure;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use course::Course;
use jiff::Timestamp;
use members::{Members, Scope};
use release::{Fate, Release, Terms};
use tenure::{Refusal, Tenure};

use super::changes::NodeChanges;
use super::queue::{Lineup, Next, Queue};
use super::{Cordons, Fleet};
use crate::engine::command::Command;
use crate::engine::cordon::Signature;
use crate::engine::node::{DrainSpec, Visit};
use crate::engine::tasks::Abilities;
use crate::engine::{Engine, TIDY_TIME, Tick, Work};
use crate::policy::JobPolicies;
use crate::view::marks::{RollStep, Rolling};
use crate::view::{Items, Query, Update};
use crate::{Conclusion, Error, Job, Maintenance, NodeState, Policies, Proof, Reason, Roll};

/// How much longer the end may take for each node whose taint has to come off.
const TIDY_TIME_FOR_EACH: Duration = Duration::from_millis(50);

/// What every node of a roll goes through after its drain.
struct Routine {
    maintenance: Arc<Maintenance>,
    abilities: Abilities,
}

impl Routine {
    fn visit(&self, mark: Rolling) -> Visit {
        Visit::new(Rolling { challenger: None, ..mark }, &self.maintenance, self.abilities)
    }
}

struct Rollout {
    job: Roll,
    scope: Scope,
    routine: Routine,
    fleet: Fleet,
    /// Where all nodes are followed.
    home: Query,
    changes: NodeChanges,
    /// The mark of a waiting node, if the roll has not been run before.
    blank: Rolling,
    /// None until the nodes have been read.
    claim: Option<(Members, Tenure)>,
    /// None until they are all this process's.
    course: Option<Course>,
    queue: Queue,
    /// The nodes whose marks are to be brought up to date, though no step is being taken on them.
    untidy: BTreeSet<String>,
    teller: progress::Teller,
    release: Release,
}

/// What ends a tick early.
enum Halt {
    Refused(Refusal),
    Error(Error),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Engine {
    /// `by` names the user in the marks, and `runner` this process alone.
    pub fn roll(
        job: Roll,
        policies: &Policies,
        abilities: Abilities,
        by: String,
        runner: String,
        start: Timestamp,
    ) -> Result<Self, Error> {
        let policies = JobPolicies::new(policies, Job::Roll(&job), start)?;
        let Maintenance { pod, until, .. } = &job.maintenance;
        match (abilities.has_action, pod.is_some(), until) {
            (true, true, _) => {
                return Err(Error::Invalid("a roll has one action, and not a pod too".to_owned()));
            }
            (false, false, Proof::Exit) => {
                return Err(Error::Invalid(
                    "a roll with no action cannot wait for that to succeed".to_owned(),
                ));
            }
            _ => {}
        }
        let unnamed = || format!("{}{}-{runner:.4}", Rolling::UNNAMED, start.strftime("%Y%m%d-%H%M%S"));
        let blank = Rolling::waiting(&job.name.clone().unwrap_or_else(unnamed), &by, &runner, *until, start);
        let (home, deadline) = (policies.nodes(), job.drain.deadline);
        let signature = Signature { command: Command::Roll, by, selector: None };
        let rollout = Rollout {
            scope: Scope::new(&job.drain.nodes),
            routine: Routine { maintenance: Arc::new(job.maintenance.clone()), abilities },
            fleet: Fleet::new(DrainSpec { job: job.drain.clone(), policies, signature }, Cordons::InTurn),
            job,
            home,
            changes: NodeChanges::default(),
            blank,
            claim: None,
            course: None,
            queue: Queue::default(),
            untidy: BTreeSet::new(),
            teller: progress::Teller::default(),
            release: Release::default(),
        };
        Ok(Self::new(rollout, start, deadline))
    }
}

impl Rollout {
    fn go_on(&mut self, tick: &mut Tick<'_>, nodes: &Items) -> Result<Option<Conclusion>, Halt> {
        if self.claim.is_none() {
            let members = Members::find(&self.job, &self.scope, nodes, self.blank.clone())?;
            if members.nodes.is_empty() && members.newcomers.is_empty() {
                tick.board.warn(&Reason::new("nothing-selected", "no node matches the selector"));
            }
            let tenure = Tenure::new(members.blank.clone(), self.home.clone(), &members.nodes)?;
            self.claim = Some((members, tenure));
        }
        self.take_in_changes(tick, nodes)?;
        let Some((members, tenure)) = &mut self.claim else { return Ok(None) };
        let spec = &self.fleet.spec;
        let course = match &mut self.course {
            Some(course) => course,
            None if !tenure.claim(tick, nodes)? => return Ok(None),
            None => {
                let mut course = Course::new(tick, members, nodes, tenure, &self.routine, spec);
                for node in nodes.nodes() {
                    let has_left =
                        course.notice(tick, &node.meta.name, Some(node), &self.scope, &tenure.blank);
                    self.untidy.extend(has_left.then(|| node.meta.name.clone()));
                }
                self.course.insert(course)
            }
        };
        course.fill_vacancies(tick, nodes, spec);
        let standstill = self.start_nodes(tick, nodes)?;

        let (Some(course), Some((_, tenure))) = (&mut self.course, &self.claim) else { return Ok(None) };
        let mut drains: Vec<_> = course.active.iter_mut().map(|each| &mut each.drain).collect();
        let owns =
            |scope: &str| Command::Roll.node_of(scope).is_some_and(|name| tenure.held.contains_key(name));
        self.fleet.advance(tick, &mut drains, owns)?;
        let was_idle = drains.is_empty();
        self.untidy.extend(course.collect(tick));
        let width = Course::width(&self.job, tenure.blank.size as usize);
        self.teller.tell(tick, &tenure.blank.name, course, width);
        if !was_idle || (standstill.is_none() && !course.waiting.is_empty()) {
            return Ok(None);
        }
        if let Some(reason) = standstill {
            let message = format!(
                "the roll has stopped with {} of its nodes to go: {}",
                course.waiting.len(),
                reason.message
            );
            tick.board.warn(&Reason { message, ..reason });
        }
        Ok(Some(course.failed.values().map(|failed| failed.conclusion).max().unwrap_or(Conclusion::Done)))
    }

    fn take_in_changes(&mut self, tick: &mut Tick<'_>, nodes: &Items) -> Result<(), Refusal> {
        let Some((_, tenure)) = &mut self.claim else { return Ok(()) };
        for name in self.changes.take() {
            let node = nodes.node(&name);
            tenure.inspect(&name, node)?;
            let mark = node.and_then(|node| Some((node, tenure.own_mark(node)?)));
            if let Some((node, _)) = mark.as_ref().filter(|_| self.course.is_some()) {
                // A node that stands in for another is marked by its visit.
                tenure.held.insert(name.clone(), node.meta.uid.clone());
            }
            let has_left = self
                .course
                .as_mut()
                .is_some_and(|it| it.notice(tick, &name, node, &self.scope, &tenure.blank));
            if has_left || mark.is_some_and(|(_, mark)| mark.challenger.is_some()) {
                self.untidy.insert(name);
            }
        }
        self.untidy.retain(|name| {
            let Some(node) = nodes.node(name) else { return false };
            let Some(course) = self.course.as_ref().filter(|course| !course.is_ahead_of(name)) else {
                return !tenure.answer(tick, node);
            };
            let terms = match course.failed.get(name) {
                Some(failed) => {
                    let uncordons = self.job.drain.uncordon_on_failure;
                    Terms { failure: failed.cause.as_ref(), uncordons, roll: Fate::GoesOn }
                }
                None => {
                    tenure.held.remove(name);
                    let is_waiting = tenure.own_mark(node).is_some_and(|mark| mark.step == RollStep::Waiting);
                    if !is_waiting {
                        return false;
                    }
                    Terms { failure: None, uncordons: false, roll: Fate::NeverBegan }
                }
            };
            !release::leave(tick, tenure, &self.home, node, terms)
        });
        Ok(())
    }

    /// Gives places to as many nodes as may start. Returns why none ever will unless an active one ends, if that is so.
    fn start_nodes(&mut self, tick: &mut Tick<'_>, nodes: &Items) -> Result<Option<Reason>, Error> {
        let (Some(course), Some((_, tenure))) = (&mut self.course, &self.claim) else { return Ok(None) };
        let (spec, size) = (&self.fleet.spec, tenure.blank.size as usize);
        while !course.waiting.is_empty() {
            if let Some(hindrance) = course.hindrance(&self.job, size) {
                return Ok(Some(hindrance));
            }
            let (waiting, out, aside) = (&course.waiting, course.out(nodes), &self.changes.aside);
            let lineup = Lineup { policies: &spec.policies, nodes, waiting, out, aside, acts: true, size };
            let name = match self.queue.next(tick, &lineup)? {
                Next::Node(name) => name,
                Next::Reading => break,
                Next::Nobody { .. } if !course.active.is_empty() => break,
                Next::Nobody { reasons, is_timed } => {
                    // What holds the others up may be a node that has failed, and that will not change by itself.
                    let standstill = reasons.first().filter(|_| !is_timed && !course.failed.is_empty());
                    let standstill = standstill.map(|(_, reason)| reason.clone());
                    reasons
                        .into_iter()
                        .for_each(|(name, why)| tick.report_node(&name, NodeState::Queued, Some(why)));
                    return Ok(standstill);
                }
            };
            let Some((node, mark)) =
                nodes.node(&name).and_then(|it| Some((it.clone(), tenure.own_mark(it)?)))
            else {
                break;
            };
            course.start(name, node, mark, &self.routine, spec, tick.now);
        }
        Ok(None)
    }
}

impl Work for Rollout {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        tick.board.warn_all(self.fleet.spec.policies.warnings.drain(..));
        let Some(nodes) = tick.require(&self.home)? else { return Ok(None) };
        match self.go_on(tick, nodes) {
            Ok(conclusion) => Ok(conclusion),
            Err(Halt::Error(error)) => Err(error),
            Err(Halt::Refused(Refusal(conclusion, reason))) => {
                tick.board.warn(&reason);
                self.stop(tick, conclusion);
                Ok(Some(conclusion))
            }
        }
    }

    fn observe(&mut self, query: &Query, update: &Update) {
        self.fleet.evictor.claims.observe(update);
        self.changes.observe(&self.home, query, update);
    }

    fn give_up(&mut self, tick: &mut Tick<'_>) {
        let drains = self.course.iter_mut().flat_map(|course| &mut course.active).map(|each| &mut each.drain);
        drains.for_each(|drain| drain.give_up(tick));
    }

    fn stop(&mut self, tick: &mut Tick<'_>, why: Conclusion) {
        let Some(course) = &mut self.course else { return };
        course.collect(tick);
        course.active.iter_mut().for_each(|each| each.drain.end(tick, why, Some(progress::cut_short(why))));
        course.collect(tick);
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, ended: Timestamp) -> bool {
        let Some((_, tenure)) = &self.claim else { return true };
        let failed = |name: &str| self.course.as_ref()?.failed.get(name);
        let terms = |name: &str, roll| Terms {
            failure: failed(name).and_then(|failed| failed.cause.as_ref()),
            uncordons: self.job.drain.uncordon_on_failure && failed(name).is_some(),
            roll,
        };
        let has_acted = self.course.as_ref().is_some_and(Course::has_begun);
        let owns = |scope: &str| {
            Command::Roll
                .node_of(scope)
                .is_some_and(|name| self.course.is_some() && tenure.held.contains_key(name))
        };
        self.release.poll(tick, tenure, &self.home, has_acted, terms)
            & self.fleet.evictor.undo_all(tick, ended, owns)
    }

    fn tidy_time(&self) -> Duration {
        TIDY_TIME + TIDY_TIME_FOR_EACH * self.claim.as_ref().map_or(0, |(_, tenure)| tenure.blank.size)
    }
}
