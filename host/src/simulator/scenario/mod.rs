//! What a case is made of, all decided before it is played.
//!
//! Whatever holds a pod lets go of it in the end, and one node is never drained, so every job can end.

mod cluster;
mod command;
mod disturbances;
mod manifests;

use std::fmt;
use std::time::Duration;

pub use cluster::{App, AppKind, Cluster, LATE_NODE, Quirk};
pub use command::{Added, Command, Task};
pub use disturbances::Disturbance;
use jiff::Timestamp;
pub use manifests::{GROUP, NAMESPACE, PROTECTION, ZONE};

use super::dice::Dice;
use super::history::STALEST_LIST;
use crate::plan::model::Lags;

/// When every case begins: the start of 2026.
pub const EPOCH: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// Its times count from [`EPOCH`].
pub struct Scenario {
    pub cluster: Cluster,
    pub command: Command,
    /// A second drainer, and when it starts.
    pub rival: Option<(Duration, Command)>,
    /// One for each run of the command, for as long as they last.
    pub interruptions: Vec<Interruption>,
    pub disturbances: Vec<(Duration, Disturbance)>,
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
    pub fn roll(dice: &mut Dice) -> Self {
        let added = Added::roll(dice);
        let via = command::roll_via(dice, &added);
        let cluster = Cluster::roll(dice, &added, via);
        let command = Command::roll(dice, &cluster, added, via);
        let rival =
            dice.chance(15).then(|| (STALEST_LIST + dice.millis(0..=2000), Command::rival(dice, &cluster)));
        let interruptions = (0..dice.pick(&[0, 0, 1, 1, 2]))
            .map(|_| {
                let ticks = dice.number(1..=30);
                if dice.chance(75) { Interruption::Kill(ticks) } else { Interruption::Cancel(ticks) }
            })
            .collect();
        let disturbances = Disturbance::roll(dice, &cluster, &command);
        // A drain waits one second for a late pod, so the last two together stay below that.
        let lags = Lags {
            budgets: Duration::from_millis(dice.pick(&[0, 20, 200, 1500])),
            replacements: Duration::from_millis(dice.pick(&[0, 20, 150])),
            bindings: Duration::from_millis(dice.pick(&[0, 20, 400, 800])),
        };
        let weather = Weather {
            calm: Duration::from_secs(dice.pick(&[12, 20, 45])),
            faulty_requests: dice.pick(&[5, 15, 30, 50]),
            slow_feeds: dice.pick(&[0, 30, 60]),
            broken_watches: dice.pick(&[0, 3, 15]),
            request_timeout: Duration::from_secs(dice.pick(&[5, 40])),
            rest: Duration::from_millis(dice.pick(&[1, 30, 30])),
        };
        Self { cluster, command, rival, interruptions, disturbances, lags, weather }
    }

    /// Whether the command is a drain that nothing refuses for good.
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
        self.disturbances.iter().try_for_each(|(at, disturbance)| writeln!(f, "at {at:?}: {disturbance:?}"))
    }
}
