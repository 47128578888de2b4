//! Random rolls, what goes wrong with their machines, and who else wants the same nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use super::cluster::Cluster;
use super::command::{Command, Task, whole_pool};
use super::manifests::action_pod;
use crate::engine::tasks::Abilities;
use crate::simulator::dice::Dice;
use crate::{AbortRoll, Drain, Maintenance, Pick, Proof, Roll};

/// What goes wrong with a node's first action. Its next one goes well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    None,
    /// The action fails, and has no effect.
    Fails,
    /// It never ends, and has no effect.
    Hangs,
    /// The machine goes down under it, so that it fails.
    CutOff,
    /// The machine goes down under it, and it never notices.
    Lingers,
    /// The machine stays away for longer than the job waits.
    StaysDown,
    /// The node returns, and for a while its DaemonSet pods do not.
    SickDaemons,
    /// The node returns, and for a while fails the user's check.
    FailsCheck,
    /// The node returns, and soon goes down once more.
    Crashes,
}

impl Mishap {
    const ALL: [Self; 8] = [
        Self::Fails,
        Self::Hangs,
        Self::CutOff,
        Self::Lingers,
        Self::StaysDown,
        Self::SickDaemons,
        Self::FailsCheck,
        Self::Crashes,
    ];

    /// By the node's name.
    pub(super) fn draw(dice: &mut Dice, cluster: &Cluster) -> BTreeMap<&'static str, Self> {
        let percent = dice.pick(&[0, 25, 25, 60]);
        let mishap = |node: &&'static str| dice.chance(percent).then(|| (*node, dice.pick(&Self::ALL)));
        cluster.pool.iter().filter_map(mishap).collect()
    }
}

/// Its `return_timeout` is enough for any node that has no mishap, once the faults have stopped.
pub(super) fn draw_maintenance(dice: &mut Dice, until: Proof, has_pod: bool) -> Maintenance {
    Maintenance {
        pod: has_pod.then(action_pod),
        until,
        return_timeout: Duration::from_secs(dice.pick(&[25, 30])),
        soak: Duration::from_secs(dice.pick(&[0, 0, 0, 2, 6])),
        max_failures: dice.pick(&[0, 0, 1, 2]),
    }
}

pub(super) fn draw(dice: &mut Dice, cluster: &Cluster, drain: Drain) -> Task {
    let until = dice.pick(&[Proof::Rebooted, Proof::Rebooted, Proof::Replaced, Proof::Exit]);
    let has_pod = dice.chance(40);
    let nodes = if dice.chance(75) { whole_pool() } else { Pick::names(cluster.pool.iter().copied()) };
    let max_nodes = dice.chance(75).then(|| dice.pick(&["1", "2", "2", "3", "30%", "67%", "100%"]));
    let job = Roll {
        drain: Drain { nodes, uncordon_on_failure: dice.chance(15), ..drain },
        name: dice.chance(80).then(|| "kernel".to_owned()),
        max_nodes: max_nodes.map(|count| count.parse().unwrap()),
        maintenance: draw_maintenance(dice, until, has_pod),
    };
    Task::Roll(job, Abilities { has_action: !has_pod, has_check: dice.chance(30) })
}

/// The same roll again, the same under another name, or an abort.
pub(super) fn draw_rival(dice: &mut Dice, command: &Command) -> Command {
    let mut rival = command.clone();
    match (dice.number(0..=2), &mut rival.task) {
        (0, _) => return abort(None),
        (1, Task::Roll(job, _)) => job.name = Some("firmware".to_owned()),
        _ => {}
    }
    rival
}

/// None aborts any roll.
pub(super) fn abort(name: Option<String>) -> Command {
    Command::plain(Task::Abort(AbortRoll { name, ..AbortRoll::new(whole_pool()) }))
}
