//! Plays a roll's actions, which a forecast never runs. Each succeeds, and gives its proof in an assumed time.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::model::Model;
use crate::engine::Engine;
use crate::engine::tasks::TaskId;
use crate::job::after;
use crate::view::marks::{Mark, RollStep, Rolling};
use crate::{Maintenance, Proof, Reason, Roll};

/// By then the engine has read the nodes, and so sees what becomes of an action that was under way.
const FIRST_LOOK: Duration = Duration::from_millis(500);

struct Act {
    /// None for a pod, and for the command of an earlier run.
    task: Option<TaskId>,
    /// From its beginning to its proof.
    takes: Duration,
}

pub struct Actor<'a> {
    job: &'a Roll,
    /// By when each ends, and its node.
    acts: BTreeMap<(Timestamp, String), Act>,
}

/// A user who allows a node little time knows that it needs less, so no roll sticks by this guess alone.
fn assumed_time(until: Proof, allowed: Duration) -> Duration {
    let usual = match until {
        Proof::Rebooted => 120,
        Proof::Replaced => 300,
        Proof::Exit => 60,
    };
    Duration::from_secs(usual).min(allowed / 2)
}

pub fn assumption(Maintenance { until, return_timeout, .. }: &Maintenance) -> Reason {
    let course = match until {
        Proof::Rebooted => "each node is back from its reboot",
        Proof::Replaced => "each node is replaced by a like one",
        Proof::Exit => "each node's action succeeds",
    };
    let time = SignedDuration::try_from(assumed_time(*until, *return_timeout)).unwrap_or_default();
    Reason::new("action", format!("nothing is run: {course} after {time:#}, and any health check passes"))
}

impl<'a> Actor<'a> {
    /// It takes up the actions that an earlier run has begun, and that still have time.
    pub fn new(job: &'a Roll, model: &Model<'_>) -> Self {
        let mut actor = Self { job, acts: BTreeMap::new() };
        let is_own = |mark: &Rolling| match &job.name {
            Some(name) => mark.name == *name,
            None => mark.name.starts_with(Rolling::UNNAMED),
        };
        for node in model.selected_nodes() {
            let Some(mark) = Rolling::on(&node.meta).filter(is_own) else { continue };
            let has_rebooted = job.maintenance.until == Proof::Rebooted && node.boot_id != mark.boot_id;
            let is_under_way = mark.step == RollStep::Acting && mark.failure.is_none() && !has_rebooted;
            let left = after(mark.at, job.maintenance.return_timeout).duration_since(model.now);
            if is_under_way && left.is_positive() {
                actor.enter(&node.meta.name, None, model.now + FIRST_LOOK, left.unsigned_abs());
            }
        }
        actor
    }

    /// With no task, the action is the pod on the node.
    pub fn begin(&mut self, node: &str, task: Option<TaskId>, now: Timestamp) {
        self.enter(node, task, now, self.job.maintenance.return_timeout);
    }

    fn enter(&mut self, node: &str, task: Option<TaskId>, now: Timestamp, allowed: Duration) {
        let until = self.job.maintenance.until;
        let takes = assumed_time(until, allowed);
        // Otherwise the action only sets the machine going.
        let end = if until == Proof::Exit { now + takes } else { now };
        self.acts.insert((end, node.to_owned()), Act { task, takes });
    }

    pub fn next_end(&self) -> Option<Timestamp> {
        self.acts.keys().next().map(|(end, _)| *end)
    }

    /// Ends the actions that are due. Returns whether there were any.
    pub fn play(&mut self, engine: &mut Engine, model: &mut Model<'_>) -> bool {
        let mut has_played = false;
        while let Some(entry) = self.acts.first_entry().filter(|entry| entry.key().0 <= model.now) {
            let ((_, node), Act { task, takes }) = entry.remove_entry();
            if let Some(task) = task {
                engine.record_task(task, Ok(()));
            }
            if let Some(pod) = model.action_on(&node) {
                model.end_pod(&pod, true);
            }
            match self.job.maintenance.until {
                Proof::Rebooted => model.reboot(&node, takes),
                Proof::Replaced => model.replace_node(&node, takes),
                Proof::Exit => {}
            }
            has_played = true;
        }
        has_played
    }
}
