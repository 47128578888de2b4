//! How a node's life ends, and what is told of that.

use super::{DrainSpec, Life, NodeDrain};
use crate::Error;
use crate::engine::write::Severity;
use crate::engine::{Tick, after};
use crate::event::{Conclusion, NodeState, Reason};
use crate::wit::selection::Stage;

/// What cuts a step short.
pub(super) enum Stop {
    Ended(Conclusion, Option<Reason>),
    Error(Error),
}

impl Stop {
    pub(super) fn because(conclusion: Conclusion, code: &str, message: impl Into<String>) -> Self {
        Self::Ended(conclusion, Some(Reason::new(code, message)))
    }

    pub(super) fn uncordoned() -> Self {
        Self::because(Conclusion::Blocked, "uncordoned", "someone uncordoned it, so the drain stopped")
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl NodeDrain {
    pub(super) fn end_if_stopped(
        &mut self,
        tick: &mut Tick<'_>,
        result: Result<(), Stop>,
    ) -> Result<(), Error> {
        match result {
            Ok(()) => {}
            Err(Stop::Ended(conclusion, reason)) => self.end(tick, conclusion, reason),
            Err(Stop::Error(error)) => return Err(error),
        }
        Ok(())
    }

    /// Ends the node if the time for its drain is up.
    pub fn keep_time(&mut self, tick: &mut Tick<'_>, spec: &DrainSpec) {
        if let (Some(started), Some(timeout)) = (self.started, spec.job.timeout)
            && self.conclusion().is_none()
            && self.stage() == Stage::Draining
            && tick.reached(after(started, timeout))
        {
            let reason = self.with_shortfall("timeout", &format!("its timeout of {timeout:?} ran out"));
            self.end(tick, Conclusion::TimedOut, Some(reason));
        }
    }

    pub fn end(&mut self, tick: &mut Tick<'_>, conclusion: Conclusion, reason: Option<Reason>) {
        match (&self.life, &reason) {
            (Life::Ended(_), _) => return,
            (Life::Draining(_), Some(Reason { message, .. })) => {
                let message = format!("Bailiff did not drain the node: {message}");
                self.followed.note(tick, Severity::Warning, "DrainFailed", &message);
            }
            (Life::Acting(_) | Life::Recovering(_) | Life::Settling(_), Some(Reason { message, .. })) => {
                let message = format!("The node did not finish its roll: {message}");
                self.followed.note(tick, Severity::Warning, "RollFailed", &message);
            }
            _ => {}
        }
        if reason.is_some() {
            tick.board.flush();
        }
        if conclusion == Conclusion::Done || !self.has_place_in_drain() {
            self.displaced.clear();
        }
        let state = match (&mut self.visit, conclusion) {
            (Some(_), Conclusion::Done) if self.followed.is_deleted => NodeState::Gone,
            (Some(_), Conclusion::Done) => NodeState::Rolled,
            _ => conclusion.of_node(),
        };
        self.visit.iter_mut().for_each(|visit| visit.stop_tasks(tick));
        tick.report_node(self.name(), state, reason);
        self.life = Life::Ended(conclusion);
    }

    /// Ends a drain that a rehearsal has found never to end.
    pub fn give_up(&mut self, tick: &mut Tick<'_>) {
        if self.has_place_in_drain() {
            let reason = self.with_shortfall("stuck", "it would wait for ever");
            self.end(tick, Conclusion::Blocked, Some(reason));
        }
    }

    pub fn with_shortfall(&self, code: &str, message: &str) -> Reason {
        match &self.life {
            Life::Emptied(it) if let Some(lack) = &it.shortfall => {
                Reason::new(code, format!("{message}: {}", lack.message))
            }
            _ => Reason::new(code, message),
        }
    }

    /// Whether it has ended without the replacements that it was to wait for.
    pub fn has_left_workloads_short(&self) -> bool {
        self.conclusion().is_some() && !self.displaced.is_empty()
    }
}
