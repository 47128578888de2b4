//! One node's life in a drain. The fleet says when a node may take its next step, and [`NodeDrain::step`] takes it.

mod check;
mod draining;
mod followed;
mod roster;
mod survey;
mod tally;

use std::task::Poll;

use draining::Draining;
use followed::Followed;
use jiff::Timestamp;
use survey::Surveyor;

use super::command::Command;
use super::cordon::{CordonWriter, Signature};
use super::eviction::Entry;
use super::progress::{Mode, Progress};
use super::write::{Note, Severity};
use super::{Tick, after};
use crate::event::{Conclusion, NodeState, Reason};
use crate::policy::JobPolicies;
use crate::{Drain, DryRun, Error};

/// How every node of a job is drained.
pub struct DrainSpec {
    pub job: Drain,
    pub policies: JobPolicies,
    pub signature: Signature,
}

/// `start_by` is when the node must have a place at the latest, as the policies said in its check.
pub enum Life {
    Queued,
    /// The policies are asked whether anything blocks it, before it is touched.
    Checking(Box<Surveyor>),
    Cordoning {
        writer: CordonWriter,
        start_by: Option<Timestamp>,
    },
    /// It waits for a place, unless it has had one since its check.
    Cordoned {
        at: Timestamp,
        start_by: Option<Timestamp>,
    },
    Draining(Box<Draining>),
    Ended(Conclusion),
}

/// What cuts a step short.
enum Stop {
    Ended(Conclusion, Option<Reason>),
    Error(Error),
}

impl Stop {
    fn because(conclusion: Conclusion, code: &str, message: impl Into<String>) -> Self {
        Self::Ended(conclusion, Some(Reason::new(code, message)))
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub struct NodeDrain {
    pub life: Life,
    /// What the marks of its preparations say.
    pub scope: String,
    followed: Followed,
    /// Whether it is watched from the outset, and its time runs on while it waits.
    is_first: bool,
    /// When its time began to run. None while it does not.
    started: Option<Timestamp>,
    /// Whether it records Events. A drain on request has its own, which span its retries.
    takes_notes: bool,
}

impl NodeDrain {
    pub fn new(name: String, spec: &DrainSpec, started: Option<Timestamp>, is_first: bool) -> Self {
        let command = spec.signature.command;
        Self {
            life: Life::Queued,
            scope: command.scope(&name),
            followed: Followed::new(name, spec, is_first),
            is_first,
            started,
            takes_notes: command == Command::Drain && spec.job.dry_run == DryRun::None,
        }
    }

    /// Does the work of its state, and goes on to the next if that is done.
    pub fn step(&mut self, tick: &mut Tick<'_>, spec: &DrainSpec, mode: &Mode) -> Result<(), Error> {
        let result =
            self.next_life(tick, spec, mode).map(|next| next.into_iter().for_each(|it| self.life = it));
        self.keep_time(tick, spec);
        self.end_if_stopped(tick, result)
    }

    fn next_life(
        &mut self,
        tick: &mut Tick<'_>,
        spec: &DrainSpec,
        mode: &Mode,
    ) -> Result<Option<Life>, Stop> {
        let followed = &mut self.followed;
        Ok(match &mut self.life {
            Life::Queued => Some(Life::Checking(Surveyor::new(&spec.job).into())),
            Life::Checking(surveyor) => {
                check::check(tick, spec, followed, surveyor, *self.started.get_or_insert(tick.now))?
            }
            Life::Cordoning { writer, start_by } => {
                let is_cordoned = cordon(tick, followed, writer)?;
                self.started.take_if(|_| is_cordoned && !self.is_first);
                is_cordoned.then_some(Life::Cordoned { at: tick.now, start_by: *start_by })
            }
            Life::Cordoned { at, .. } => {
                let draining = Draining::new(&spec.job, *at, tick.now);
                followed.read_for(spec, true);
                self.started.get_or_insert(tick.now);
                tick.report_node(self.name(), NodeState::Draining, None);
                self.note(tick, Severity::Normal, "DrainStarted", "Bailiff is draining the node".to_owned());
                Some(Life::Draining(draining.into()))
            }
            Life::Draining(draining) => draining.look(tick, spec, mode, followed).map(|()| None)?,
            Life::Ended(_) => None,
        })
    }

    /// The pods that are to be evicted.
    pub fn entries(&self, spec: &DrainSpec) -> Vec<Entry<'_>> {
        self.draining().map(|draining| draining.entries(&self.scope, spec.job.dry_run)).unwrap_or_default()
    }

    /// Reports where each pod stands, and ends the node if that is the end. `progress` is that of `entries`.
    pub fn conclude(
        &mut self,
        tick: &mut Tick<'_>,
        mode: &Mode,
        progress: Vec<Progress>,
    ) -> Result<(), Error> {
        let Life::Draining(draining) = &mut self.life else { return Ok(()) };
        let result = draining.conclude(tick, mode, &self.followed, progress);
        self.end_if_stopped(tick, result)
    }

    fn end_if_stopped(&mut self, tick: &mut Tick<'_>, result: Result<(), Stop>) -> Result<(), Error> {
        match result {
            Ok(()) => {}
            Err(Stop::Ended(conclusion, reason)) => self.end(tick, conclusion, reason),
            Err(Stop::Error(error)) => return Err(error),
        }
        Ok(())
    }

    /// Ends the node if its time is up.
    pub fn keep_time(&mut self, tick: &mut Tick<'_>, spec: &DrainSpec) {
        if let (Some(started), Some(timeout)) = (self.started, spec.job.timeout)
            && self.conclusion().is_none()
            && tick.reached(after(started, timeout))
        {
            let reason = Reason::new("timeout", format!("its timeout of {timeout:?} ran out"));
            self.end(tick, Conclusion::TimedOut, Some(reason));
        }
    }

    pub fn end(&mut self, tick: &mut Tick<'_>, conclusion: Conclusion, reason: Option<Reason>) {
        match (&self.life, &reason) {
            (Life::Ended(_), _) => return,
            (Life::Draining(_), None) => {
                self.note(tick, Severity::Normal, "Drained", "Bailiff has drained the node".to_owned());
            }
            (Life::Draining(_), Some(Reason { message, .. })) => {
                let message = format!("Bailiff did not drain the node: {message}");
                self.note(tick, Severity::Warning, "DrainFailed", message);
            }
            _ => {}
        }
        if reason.is_some() {
            tick.board.flush();
        }
        tick.report_node(self.name(), conclusion.of_node(), reason);
        self.life = Life::Ended(conclusion);
    }

    fn note(&self, tick: &mut Tick<'_>, severity: Severity, reason: &'static str, message: String) {
        if let Some(node) = self.followed.node.as_ref().filter(|_| self.takes_notes) {
            tick.note(Note { target: node.target(), severity, reason, message });
        }
    }

    /// Keeps the feeds of a node that is about to be drained from being dropped while it waits for others.
    pub fn stand_by(&self, tick: &Tick<'_>) {
        if self.is_first && self.conclusion().is_none() {
            tick.view.read(&self.followed.node_query);
            tick.view.read(&self.followed.pods_query);
        }
    }

    /// Drops what earlier policies have said, and reads what these need.
    pub fn ask_anew(&mut self, spec: &DrainSpec) {
        self.followed.read_for(spec, self.followed.node_query.follow);
        match &mut self.life {
            Life::Checking(surveyor) => surveyor.forget_rulings(),
            Life::Draining(draining) => draining.surveyor.forget_rulings(),
            _ => {}
        }
    }

    pub fn name(&self) -> &str {
        &self.followed.name
    }

    /// None until the node has been read.
    pub fn uid(&self) -> Option<&str> {
        self.followed.node.as_ref().map(|node| node.meta.uid.as_str())
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        if let Life::Ended(conclusion) = self.life { Some(conclusion) } else { None }
    }

    pub fn draining(&self) -> Option<&Draining> {
        if let Life::Draining(draining) = &self.life { Some(draining) } else { None }
    }

    /// Whether the pod may be among the next to leave. A preparation for one that waits for a place could hold up
    /// the node that has it.
    pub fn awaits(&self, pod: &str) -> bool {
        match &self.life {
            Life::Queued | Life::Ended(_) => false,
            Life::Checking(_) | Life::Cordoning { .. } => true,
            Life::Cordoned { .. } => self.is_first,
            Life::Draining(draining) => draining.awaits(pod),
        }
    }
}

/// Returns whether the node is cordoned, or gone.
fn cordon(tick: &mut Tick<'_>, followed: &mut Followed, writer: &mut CordonWriter) -> Result<bool, Stop> {
    let Some(node) = followed.current(tick)?.filter(|_| !followed.is_deleted) else {
        return Ok(followed.is_deleted);
    };
    let Poll::Ready(result) = writer.poll(tick, &followed.node_query, &node) else { return Ok(false) };
    let state = result.map_err(|reason| Stop::Ended(Conclusion::Failed, Some(reason)))?;
    tick.report_node(&followed.name, state, None);
    Ok(true)
}
