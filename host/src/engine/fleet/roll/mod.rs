//! The source for `roll`: the nodes that were picked at its start, each taken through its maintenance. All that it
//! must remember is on the nodes, so the same command goes on after a kill.

mod abort;
mod course;
mod members;
mod progress;
mod release;
mod tenure;
mod turns;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use course::Course;
use jiff::Timestamp;
use members::{Members, Scope};
use release::{Fate, Release};
use tenure::Tenure;
use turns::{Setting, Turns};

use super::changes::NodeChanges;
use super::{Cordons, Fleet};
use crate::engine::command::Command;
use crate::engine::cordon::Signature;
use crate::engine::node::{DrainSpec, Visit};
use crate::engine::tasks::Abilities;
use crate::engine::{Engine, TIDY_TIME, Tick, Work};
use crate::policy::JobPolicies;
use crate::view::marks::{RollStep, Rolling};
use crate::view::{Items, Query, Update};
use crate::{Conclusion, Error, Job, Maintenance, Policies, Proof, Reason, Roll};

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

enum Phase {
    /// The nodes have not been read yet.
    Reading,
    /// They are not all this process's yet.
    Claiming {
        tenure: Tenure,
        members: Box<Members>,
    },
    Underway {
        tenure: Tenure,
        course: Box<Course>,
    },
}

impl Phase {
    /// None until the nodes have been read.
    fn parts(&mut self) -> Option<(&mut Tenure, Option<&mut Course>)> {
        match self {
            Self::Reading => None,
            Self::Claiming { tenure, .. } => Some((tenure, None)),
            Self::Underway { tenure, course } => Some((tenure, Some(&mut **course))),
        }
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
    phase: Phase,
    turns: Turns,
    /// The nodes whose marks are to be brought up to date, though no step is being taken on them.
    untidy: BTreeSet<String>,
    teller: progress::Teller,
    release: Release,
}

/// What ends a tick early.
enum Halt {
    /// The whole roll may not go on.
    Refused(Conclusion, Reason),
    Error(Error),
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
        let (name, scope) = (job.name.clone().unwrap_or_else(unnamed), Scope::new(&job.drain.nodes));
        let blank =
            Rolling { selection: Some(scope.key()), ..Rolling::waiting(&name, &by, &runner, *until, start) };
        let (home, deadline) = (policies.nodes(), job.drain.deadline);
        let signature = Signature { command: Command::Roll, by, selector: None };
        let rollout = Rollout {
            scope,
            routine: Routine { maintenance: Arc::new(job.maintenance.clone()), abilities },
            fleet: Fleet::new(DrainSpec { job: job.drain.clone(), policies, signature }, Cordons::InTurn),
            job,
            home,
            changes: NodeChanges::default(),
            blank,
            phase: Phase::Reading,
            turns: Turns::default(),
            untidy: BTreeSet::new(),
            teller: progress::Teller::default(),
            release: Release::default(),
        };
        Ok(Self::new(rollout, start, deadline))
    }
}

impl Rollout {
    fn go_on(&mut self, tick: &mut Tick<'_>, nodes: &Items) -> Result<Option<Conclusion>, Halt> {
        if let Phase::Reading = self.phase {
            let members = Members::find(&self.job, &self.scope, nodes, self.blank.clone())?;
            if members.nodes.is_empty() && members.newcomers.is_empty() {
                tick.board.warn(&Reason::new("nothing-selected", "no node matches the selector"));
            }
            let tenure = Tenure::new(members.blank.clone(), self.home.clone(), &members.nodes)?;
            self.phase = Phase::Claiming { tenure, members: members.into() };
        }
        self.take_in_changes(tick, nodes)?;
        if let Phase::Claiming { tenure, members } = &mut self.phase
            && tenure.claim(tick, nodes)?
        {
            // Until it lost its nodes, another process may have had some replaced. The marks that are held tell how many.
            if tenure.blank.until == Proof::Replaced && tenure.has_predecessor && !tenure.held.is_empty() {
                **members = Members::find(&self.job, &self.scope, nodes, tenure.blank.clone())?;
                if tenure.widen(&members.nodes) {
                    tick.again();
                    return Ok(None);
                }
            }
            self.set_course(tick, nodes);
        }
        Ok(self.advance(tick, nodes)?)
    }

    /// The nodes have all become this process's.
    fn set_course(&mut self, tick: &mut Tick<'_>, nodes: &Items) {
        self.phase = match std::mem::replace(&mut self.phase, Phase::Reading) {
            Phase::Claiming { tenure, members } => {
                let mut course = Course::new(tick, &members, nodes, &tenure, &self.routine, &self.fleet.spec);
                for node in nodes.nodes() {
                    let has_left =
                        course.notice(tick, &node.meta.name, Some(node), &self.scope, &tenure.blank);
                    self.untidy.extend(has_left.then(|| node.meta.name.clone()));
                }
                Phase::Underway { tenure, course: course.into() }
            }
            other => other,
        };
    }

    fn advance(&mut self, tick: &mut Tick<'_>, nodes: &Items) -> Result<Option<Conclusion>, Error> {
        let Phase::Underway { tenure, course } = &mut self.phase else { return Ok(None) };
        let (job, spec, routine, tenure) = (&self.job, &self.fleet.spec, &self.routine, &*tenure);
        course.fill_vacancies(tick, nodes, spec);
        let setting = Setting { job, spec, routine, tenure, nodes, aside: &self.changes.aside };
        let standstill = self.turns.give(tick, course, &setting)?;

        let was_busy = course.is_busy();
        let mut drains: Vec<_> = course.active.iter_mut().map(|each| &mut each.drain).collect();
        self.fleet.advance(tick, &mut drains, |scope| tenure.owns_scope(Some(nodes), scope))?;
        self.untidy.extend(course.collect(tick));
        self.teller.tell(tick, &tenure.blank.name, course, turns::width(job, tenure.blank.size as usize));

        let to_go = course.waiting.len() + course.active.len();
        // The mark of a failure may yet show that its node holds no place.
        let standstill = standstill.filter(|_| self.untidy.is_empty());
        if was_busy || course.is_busy() || (to_go > 0 && standstill.is_none()) {
            return Ok(None);
        }
        let worst = course.failed.values().map(|failed| failed.conclusion).max();
        let Some(reason) = standstill else { return Ok(Some(worst.unwrap_or(Conclusion::Done))) };
        let message = format!("the roll has stopped with {to_go} of its nodes to go: {}", reason.message);
        tick.board.warn(&Reason { message, ..reason });
        Ok(Some(worst.unwrap_or(Conclusion::TimedOut)))
    }

    fn take_in_changes(&mut self, tick: &mut Tick<'_>, nodes: &Items) -> Result<(), Halt> {
        let Some((tenure, mut course)) = self.phase.parts() else { return Ok(()) };
        for name in self.changes.take() {
            let node = nodes.node(&name);
            tenure.inspect(&name, node)?;
            let mark = node.and_then(|node| Some((node, tenure.own_mark(node)?)));
            if let Some((node, _)) = mark.as_ref().filter(|_| course.is_some()) {
                // A node that stands in for another is marked by its visit.
                tenure.held.insert(name.clone(), node.meta.uid.clone());
            }
            let has_left =
                course.as_mut().is_some_and(|it| it.notice(tick, &name, node, &self.scope, &tenure.blank));
            if has_left || mark.is_some_and(|(_, mark)| mark.challenger.is_some()) {
                self.untidy.insert(name);
            }
        }
        self.untidy.retain(|name| {
            let Some(node) = nodes.node(name) else { return false };
            let Some(course) = course.as_ref().filter(|course| !course.is_ahead_of(name)) else {
                return !tenure.answer(tick, node);
            };
            if let Some(failed) = course.failed.get(name) {
                return !release::leave(tick, &self.job, tenure, node, Some(failed), Fate::GoesOn);
            }
            tenure.held.remove(name);
            tenure.own_mark(node).is_some_and(|mark| mark.step == RollStep::Waiting)
                && !release::leave(tick, &self.job, tenure, node, None, Fate::NeverBegan)
        });
        Ok(())
    }
}

impl Work for Rollout {
    fn tick(&mut self, tick: &mut Tick<'_>) -> Result<Option<Conclusion>, Error> {
        tick.board.warn_all(self.fleet.spec.policies.warnings.drain(..));
        let Some(nodes) = tick.require(&self.home)? else { return Ok(None) };
        match self.go_on(tick, nodes) {
            Ok(conclusion) => Ok(conclusion),
            Err(Halt::Error(error)) => Err(error),
            Err(Halt::Refused(conclusion, reason)) => {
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
        let Phase::Underway { course, .. } = &mut self.phase else { return };
        course.active.iter_mut().for_each(|each| each.drain.give_up(tick));
    }

    fn stop(&mut self, tick: &mut Tick<'_>, why: Conclusion) {
        let Phase::Underway { course, .. } = &mut self.phase else { return };
        course.collect(tick);
        course.active.iter_mut().for_each(|each| each.drain.end(tick, why, Some(progress::cut_short(why))));
        course.collect(tick);
    }

    fn tidy(&mut self, tick: &mut Tick<'_>, ended: Timestamp) -> bool {
        let Some((tenure, course)) = self.phase.parts() else { return true };
        let (tenure, course) = (&*tenure, course.as_deref());
        let nodes = tick.view.read(&self.home).and_then(Result::ok);
        let owns = |scope: &str| course.is_some() && tenure.owns_scope(nodes, scope);
        self.release.poll(tick, &self.job, tenure, course) & self.fleet.evictor.undo_all(tick, ended, owns)
    }

    fn tidy_time(&self) -> Duration {
        match &self.phase {
            Phase::Reading => TIDY_TIME,
            Phase::Claiming { tenure, .. } | Phase::Underway { tenure, .. } => {
                TIDY_TIME + TIDY_TIME_FOR_EACH * tenure.blank.size
            }
        }
    }
}
