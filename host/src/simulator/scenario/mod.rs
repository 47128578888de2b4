//! What a case is made of, all decided before it is played.
//!
//! Whatever holds a pod lets go of it in the end, and one node is never drained, so every job can end.

mod cluster;
mod command;
mod disturbances;
mod manifests;
mod rolls;
mod triggers;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

pub use cluster::{App, AppKind, Cluster, LATE_NODE, Quirk};
pub use command::{Added, Command, Task, whole_pool};
pub use disturbances::Disturbance;
use jiff::Timestamp;
pub use manifests::{CONTROL_PLANE, GROUP, NAMESPACE, PROTECTION, ZONE, fleet};
pub use rolls::Mishap;
pub use triggers::{Symptom, Triggers, Urgency};

use super::dice::Dice;
use super::history::STALEST_LIST;
use crate::plan::model::Lags;
use crate::{Pick, Proof};

/// When every case begins: the start of 2026.
pub const EPOCH: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// What a case is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Theme {
    /// How pods are removed: by a drain, an evict, or a server that has only annotations to go by.
    Removal,
    Roll,
    /// Which nodes a server takes, and when.
    Triggers,
}

/// Its times count from [`EPOCH`].
pub struct Scenario {
    pub cluster: Cluster,
    pub command: Command,
    /// A second drainer, a second roll or an abort, and when it starts.
    pub rival: Option<(Duration, Command)>,
    /// What is run, one after another, once the faults have stopped.
    pub closing: Vec<Command>,
    /// One for each run of the command, for as long as they last.
    pub interruptions: Vec<Interruption>,
    pub disturbances: Vec<(Duration, Disturbance)>,
    /// By the node's name.
    pub mishaps: BTreeMap<&'static str, Mishap>,
    pub lags: Lags,
    pub weather: Weather,
}

/// What ends a run after this many ticks.
#[derive(Clone, Copy, Debug)]
pub enum Interruption {
    Kill(u32),
    Cancel(u32),
}

/// How the network and the client behave.
#[derive(Clone, Copy, Debug)]
pub struct Weather {
    /// When the faults stop.
    pub calm: Duration,
    /// Percent of requests.
    pub faulty_requests: u32,
    /// Percent of watches and lists.
    pub slow_feeds: u32,
    /// Percent of a watch's events.
    pub broken_watches: u32,
    pub request_timeout: Duration,
    /// How long the driver gathers news after a tick.
    pub rest: Duration,
}

impl Scenario {
    pub fn draw(dice: &mut Dice) -> Self {
        let theme = match dice.number(0..=5) {
            0 | 1 => Theme::Roll,
            2 => Theme::Triggers,
            _ => Theme::Removal,
        };
        let added = Added::draw(dice);
        let via = command::draw_via(dice, &added);
        let cluster = Cluster::draw(dice, theme, &added, via);
        let command = Command::draw(dice, theme, &cluster, added, via);
        let rival = match theme {
            Theme::Removal if dice.chance(15) => {
                Some((STALEST_LIST + dice.millis(0..=2000), Command::rival_drain(dice, &cluster)))
            }
            Theme::Roll if dice.chance(27) => {
                let latest = dice.pick(&[50, 8000, 25_000]);
                Some((STALEST_LIST + dice.millis(0..=latest), rolls::draw_rival(dice, &command)))
            }
            _ => None,
        };
        // The other cases take several times as many ticks and seconds, and are to be struck at every step.
        let is_short = theme == Theme::Removal;
        let interruptions = (0..dice.pick(if is_short { &[0, 0, 1, 1, 2] } else { &[0, 1, 1, 2, 3] }))
            .map(|_| {
                let latest = if is_short { 30 } else { dice.pick(&[30, 60, 150]) };
                let ticks = dice.number(1..=latest);
                if dice.chance(75) { Interruption::Kill(ticks) } else { Interruption::Cancel(ticks) }
            })
            .collect();
        let disturbances = Disturbance::draw(dice, theme, &cluster, &command);
        let mishaps = command.task.maintenance().map(|_| Mishap::draw(dice, &cluster)).unwrap_or_default();
        // A drain waits one second for a late pod, so the last two together stay below that.
        let lags = Lags {
            budgets: Duration::from_millis(dice.pick(&[0, 20, 200, 1500])),
            replacements: Duration::from_millis(dice.pick(&[0, 20, 150])),
            bindings: Duration::from_millis(dice.pick(&[0, 20, 400, 800])),
        };
        let weather = Weather {
            calm: Duration::from_secs(dice.pick(if is_short { &[12, 20, 45] } else { &[20, 45, 70] })),
            faulty_requests: dice.pick(&[5, 15, 30, 50]),
            slow_feeds: dice.pick(&[0, 30, 60]),
            broken_watches: dice.pick(&[0, 3, 15]),
            request_timeout: Duration::from_secs(dice.pick(&[5, 40])),
            rest: Duration::from_millis(dice.pick(&[1, 30, 30])),
        };
        let closing = Vec::new();
        let scenario =
            Self { cluster, command, rival, closing, interruptions, disturbances, mishaps, lags, weather };
        Self { closing: scenario.draw_closing(dice), ..scenario }
    }

    /// A user runs the command again. Of a roll, they first abort any other that may be in its way, and they abort
    /// the roll itself if they have had enough of it or it cannot finish.
    fn draw_closing(&self, dice: &mut Dice) -> Vec<Command> {
        let job = match &self.command.task {
            Task::Serve(_) => return Vec::new(),
            Task::Roll(job, _) => job,
            _ => return vec![self.command.unhurried()],
        };
        if dice.chance(15) {
            return vec![rolls::abort(None)];
        }
        let mut closing = Vec::new();
        if let Some((_, Command { task: Task::Roll(other, _), .. })) = &self.rival
            && (other.name != job.name || other.name.is_none())
        {
            closing.push(rolls::abort(other.name.clone()));
        }
        closing.push(self.command.unhurried());
        closing.extend((!self.can_finish(&self.command)).then(|| rolls::abort(None)));
        closing
    }

    /// Whether nothing keeps this closing command from succeeding.
    pub fn can_finish(&self, command: &Command) -> bool {
        match &command.task {
            Task::Abort(_) => true,
            // The nodes that it names are gone.
            Task::Roll(job, _)
                if job.maintenance.until == Proof::Replaced && matches!(job.drain.nodes, Pick::Names(_)) =>
            {
                false
            }
            _ => self.is_drainable(),
        }
    }

    /// Whether the command drains nodes, and nothing refuses that for good.
    pub fn is_drainable(&self) -> bool {
        let Some(job) = self.command.task.drain() else { return false };
        let blocks = |app: &App| match app.quirk {
            _ if app.kind == AppKind::Bare && !job.force => true,
            Quirk::LocalData => !job.delete_emptydir_data,
            Quirk::ToleratesCordon => true,
            _ => false,
        };
        let loses_node = self.disturbances.iter().any(|(_, it)| matches!(it, Disturbance::DeleteNode(_)));
        let is_blocked_by_daemons = self.cluster.has_daemons && !job.ignore_daemonsets;
        !(self.cluster.apps.iter().any(blocks) || loses_node || is_blocked_by_daemons)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cluster.apps.iter().try_for_each(|app| writeln!(f, "{app:?}"))?;
        writeln!(f, "{:?}\n{:?}\ninterruptions: {:?}", self.lags, self.weather, self.interruptions)?;
        self.mishaps.iter().try_for_each(|(node, mishap)| writeln!(f, "action on {node}: {mishap:?}"))?;
        self.disturbances.iter().try_for_each(|(at, disturbance)| writeln!(f, "at {at:?}: {disturbance:?}"))
    }
}
