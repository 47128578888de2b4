//! What others do to the cluster while Bailiff works.

use std::time::Duration;

use super::cluster::{Cluster, LATE_NODE, Limit};
use super::command::{Added, Command, Task};
use crate::simulator::dice::Dice;
use crate::simulator::history::STALEST_LIST;

/// Where a pod is not named, it is chosen when the time comes.
#[derive(Clone, Copy, Debug)]
pub enum Disturbance {
    DeletePod,
    /// As kubectl would, through the Eviction API.
    EvictPod,
    /// A pod is not Ready for a while.
    FailProbes,
    /// As kubectl would, which leaves Bailiff's marks.
    Uncordon(&'static str),
    DeleteNode(&'static str),
    /// The pods of a node that is gone are deleted.
    CollectPods(&'static str),
    /// A new node takes this name, if it is free.
    JoinNode(&'static str),
    /// GitOps puts every Deployment's size back.
    ResetReplicas,
    /// This app gets a second budget like its first.
    DoubleBudget(&'static str),
    /// This app loses its first budget.
    DeleteBudget(&'static str),
    Request(&'static str),
    CallOff(&'static str),
    /// A server's policies are loaded anew.
    Reload,
}

impl Disturbance {
    /// Each with its time. Most come within a few seconds of the start, when a job is at its busiest.
    pub(super) fn roll(dice: &mut Dice, cluster: &Cluster, command: &Command) -> Vec<(Duration, Self)> {
        let soon = |dice: &mut Dice| {
            let spread = dice.pick(&[300, 3000, 8000]);
            STALEST_LIST + dice.millis(0..=spread)
        };
        let mut all = Vec::new();
        // Its replacement is on its way to a node as the cordon is written.
        if dice.chance(35) {
            all.push((STALEST_LIST - dice.millis(0..=400), Self::DeletePod));
        }
        for _ in 0..dice.number(0..=3) {
            all.push((soon(dice), dice.pick(&[Self::DeletePod, Self::EvictPod, Self::FailProbes])));
        }
        if dice.chance(12) {
            all.push((soon(dice), Self::Uncordon(dice.pick(&cluster.pool))));
        }
        if dice.chance(6) {
            let (at, node) = (soon(dice), dice.pick(&cluster.pool));
            all.extend([
                (at, Self::DeleteNode(node)),
                (at + Duration::from_secs(2), Self::CollectPods(node)),
            ]);
            all.extend(dice.chance(50).then(|| (at + dice.millis(1..=4000), Self::JoinNode(node))));
        }
        if dice.chance(6) {
            all.push((soon(dice), Self::JoinNode(LATE_NODE)));
        }
        if command.added.contains(&Added::Surge) && dice.chance(25) {
            all.push((soon(dice), Self::ResetReplicas));
        }
        for app in &cluster.apps {
            if app.budget == Some(Limit::MaxUnavailable(0)) {
                all.push((soon(dice), Self::DeleteBudget(app.name)));
            } else if app.budget.is_some() && dice.chance(8) {
                let at = soon(dice);
                all.push((at, Self::DoubleBudget(app.name)));
                all.push((at + dice.millis(1..=600), Self::DeleteBudget(app.name)));
            }
        }
        if matches!(command.task, Task::Serve(_)) {
            for (place, &node) in cluster.pool.iter().enumerate() {
                if place > 0 && dice.chance(40) {
                    continue;
                }
                let asked = if dice.chance(50) { Duration::ZERO } else { soon(dice) };
                all.push((asked, Self::Request(node)));
                if dice.chance(35) {
                    let at = asked.max(STALEST_LIST) + dice.millis(1..=4000);
                    all.push((at, Self::CallOff(node)));
                    all.extend(dice.chance(50).then(|| (at + dice.millis(1..=2000), Self::Request(node))));
                }
            }
            all.extend(dice.chance(25).then(|| (soon(dice), Self::Reload)));
        }
        all.sort_by_key(|(at, _)| *at);
        all
    }
}
