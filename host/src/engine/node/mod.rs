//! One node's life in a drain or a roll. The fleet says when a node may take its next step, and [`NodeDrain::step`] takes it.

mod check;
mod draining;
mod ending;
mod followed;
mod maintenance;
mod replacements;
mod roots;
mod roster;
mod survey;
mod tally;
mod visiting;

use std::sync::Arc;
use std::task::Poll;

use draining::Draining;
use ending::Stop;
use followed::Followed;
use jiff::Timestamp;
use maintenance::{Acting, Marking, Recovering, Settling, displaced};
pub use maintenance::{PodFate, Turn, Visit, ailment, remove_pod};
use replacements::Replacements;
use survey::Surveyor;

use super::Tick;
use super::cordon::{CordonWriter, Goal, Signature};
use super::eviction::Entry;
use super::progress::{Mode, Progress};
use super::write::Severity;
use crate::event::{Conclusion, NodeState};
use crate::policy::JobPolicies;
use crate::view::Node;
use crate::view::marks::Displaced;
use crate::wit::selection::Stage;
use crate::{Drain, DryRun, Error};

/// How every node of a job is drained.
pub struct DrainSpec {
    pub job: Drain,
    pub policies: JobPolicies,
    pub signature: Signature,
}

impl DrainSpec {
    fn waits_for_replacements(&self) -> bool {
        self.job.wait_ready && self.job.dry_run == DryRun::None
    }
}

/// `start_by` is when the node must have a place at the latest, as the policies said in its check.
pub enum Life {
    Queued,
    /// The policies are asked whether anything blocks it, before it is touched.
    Checking(Box<Surveyor>),
    /// With a visit: what it will displace is counted, and marked on it.
    Marking(Box<Marking>),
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
    /// With `wait_ready` and no visit: it is empty, and keeps its place until its pods' replacements are Ready.
    Emptied(Box<Replacements>),
    /// With a visit: it is drained, and its action is not proven yet.
    Acting(Box<Acting>),
    /// It is not back in service yet.
    Recovering(Box<Recovering>),
    /// The pods that it displaced are not all Ready yet.
    Settling(Box<Settling>),
    Ended(Conclusion),
}

impl Life {
    fn cordoning(spec: &DrainSpec, start_by: Option<Timestamp>, displaced: Vec<Displaced>) -> Self {
        let leave_load_balancers = spec.job.load_balancer_hold.is_some();
        let goal = Goal::Drain { signature: spec.signature.clone(), leave_load_balancers, displaced };
        Self::Cordoning { writer: CordonWriter::new(goal, spec.job.dry_run), start_by }
    }
}

pub struct NodeDrain {
    pub life: Life,
    /// What the marks of its preparations say.
    pub scope: String,
    /// What follows its drain, if anything does.
    pub visit: Option<Box<Visit>>,
    /// That of its own request.
    pub deadline: Option<i64>,
    /// With `wait_ready` and no visit: what its check and earlier runs have counted, until it has ended with none of
    /// them short.
    displaced: Vec<Displaced>,
    followed: Followed,
    /// Whether it is watched from the outset, and its time runs on while it waits.
    is_first: bool,
    /// When its time began to run. None while it does not.
    started: Option<Timestamp>,
}

impl NodeDrain {
    pub fn new(name: String, spec: &DrainSpec, started: Option<Timestamp>, is_first: bool) -> Self {
        Self {
            life: Life::Queued,
            scope: spec.signature.command.scope(&name),
            visit: None,
            deadline: None,
            displaced: Vec::new(),
            followed: Followed::new(name, spec, is_first),
            is_first,
            started,
        }
    }

    /// Does the work of its state. Returns whether it has gone on to another.
    pub fn step(&mut self, tick: &mut Tick<'_>, spec: &DrainSpec, mode: &Mode) -> Result<bool, Error> {
        let next = self.next_life(tick, spec, mode);
        let has_gone_on = matches!(next, Ok(Some(_)));
        let result = next.map(|next| next.into_iter().for_each(|it| self.life = it));
        self.keep_time(tick, spec);
        self.end_if_stopped(tick, result).map(|()| has_gone_on)
    }

    fn next_life(
        &mut self,
        tick: &mut Tick<'_>,
        spec: &DrainSpec,
        mode: &Mode,
    ) -> Result<Option<Life>, Stop> {
        let (followed, visit) = (&mut self.followed, self.visit.as_deref_mut());
        if matches!(self.life, Life::Acting(_)) && followed.is_called_off(tick) {
            return Ok(None);
        }
        Ok(match (&mut self.life, visit) {
            (Life::Queued, Some(visit)) if visit.turn != Turn::Given => {
                visit.await_turn(tick, followed).map(|()| None)?
            }
            (Life::Queued, _) => Some(Life::Checking(Surveyor::new(&spec.job).into())),
            (Life::Checking(surveyor), visit) => {
                surveyor.deadline = self.deadline;
                let started = *self.started.get_or_insert(tick.now);
                let Some(cleared) = check::check(tick, spec, followed, surveyor, started)? else {
                    return Ok(None);
                };
                if visit.is_some() {
                    return Ok(Some(Life::Marking(Marking::new(cleared.leaving, tick.now).into())));
                }
                if spec.waits_for_replacements() {
                    let Some(found) = displaced::count(tick, &cleared.leaving, started)? else {
                        return Ok(None);
                    };
                    self.displaced = found;
                }
                Some(Life::cordoning(spec, cleared.start_by, self.displaced.clone()))
            }
            (Life::Marking(marking), Some(visit)) => marking.poll(tick, spec, visit, followed)?,
            (Life::Cordoning { writer, start_by }, visit) => {
                let is_cordoned = cordon(tick, followed, writer, visit.as_deref())?;
                self.started.take_if(|_| is_cordoned && !self.is_first);
                is_cordoned.then_some(Life::Cordoned { at: tick.now, start_by: *start_by })
            }
            (Life::Cordoned { at, .. }, visit) => {
                if visit.is_none() && spec.waits_for_replacements() {
                    let mark = followed.node.as_ref().and_then(|node| node.cordon_mark());
                    Displaced::merge(&mut self.displaced, mark.into_iter().flat_map(|mark| mark.displaced));
                }
                let draining = Draining::new(&spec.job, *at, tick.now);
                followed.read_for(spec, true);
                self.started.get_or_insert(tick.now);
                tick.report_node(&followed.name, NodeState::Draining, None);
                followed.note(tick, Severity::Normal, "DrainStarted", "Bailiff is draining the node");
                Some(Life::Draining(draining.into()))
            }
            (Life::Draining(draining), _) => {
                draining.surveyor.deadline = self.deadline;
                draining.look(tick, spec, mode, followed).map(|()| None)?
            }
            (Life::Emptied(replacements), _) => replacements.conclude_drain(tick, followed).map(|()| None)?,
            (Life::Acting(acting), Some(visit)) => acting.poll(tick, visit, followed)?,
            (Life::Recovering(recovering), Some(visit)) => recovering.poll(tick, spec, visit, followed)?,
            (Life::Settling(settling), Some(visit)) => settling.poll(tick, visit, followed)?,
            (Life::Ended(_), _) | (_, None) => None,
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
        let result =
            result.and_then(|is_drained| if is_drained { self.go_on_from_drain(tick) } else { Ok(()) });
        self.end_if_stopped(tick, result)
    }

    fn go_on_from_drain(&mut self, tick: &mut Tick<'_>) -> Result<(), Stop> {
        self.followed.note(tick, Severity::Normal, "Drained", "Bailiff has drained the node");
        if self.visit.is_none() && self.displaced.is_empty() {
            return Err(Stop::Ended(Conclusion::Done, None));
        }
        tick.again();
        if self.visit.is_none() {
            self.life = Life::Emptied(Replacements::new(self.displaced.clone(), tick.now).into());
            return Ok(());
        }
        tick.board.forget_objects(|status| status.object.node.as_deref() == Some(self.name()));
        tick.report_node(self.name(), NodeState::Drained, None);
        self.life = Life::Acting(Acting::due(tick.now).into());
        Ok(())
    }

    /// Whether it is one of the nodes that a drain's `max_nodes` counts.
    pub fn has_place_in_drain(&self) -> bool {
        matches!(self.life, Life::Draining(_) | Life::Emptied(_))
    }

    pub fn is_deleted(&self) -> bool {
        self.followed.is_deleted
    }

    /// What policies are told of it, until it has ended.
    pub fn stage(&self) -> Stage {
        match self.life {
            Life::Acting(_) => Stage::Acting,
            Life::Recovering(_) | Life::Settling(_) => Stage::Recovering,
            _ => Stage::Draining,
        }
    }

    /// As last seen.
    pub fn node(&self) -> Option<&Arc<Node>> {
        self.followed.node.as_ref()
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
            Life::Queued | Life::Emptied(_) | Life::Ended(_) => false,
            Life::Acting(_) | Life::Recovering(_) | Life::Settling(_) => false,
            Life::Checking(_) | Life::Marking(_) | Life::Cordoning { .. } => true,
            Life::Cordoned { .. } => self.is_first,
            Life::Draining(draining) => draining.awaits(pod),
        }
    }
}

/// Returns whether the node is cordoned, or gone.
fn cordon(
    tick: &mut Tick<'_>,
    followed: &mut Followed,
    writer: &mut CordonWriter,
    visit: Option<&Visit>,
) -> Result<bool, Stop> {
    let Some(node) = followed.current(tick)?.filter(|_| !followed.is_deleted) else {
        return Ok(followed.is_deleted);
    };
    // An abort would never see a cordon that came after it.
    if visit.is_some_and(|visit| !visit.holds(&node)) {
        return Ok(false);
    }
    let Poll::Ready(result) = writer.poll(tick, &followed.node_query, &node) else { return Ok(false) };
    let state = result.map_err(|reason| Stop::Ended(Conclusion::Failed, Some(reason)))?;
    tick.report_node(&followed.name, state, None);
    Ok(true)
}
