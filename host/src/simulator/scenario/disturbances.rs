//! What others do to the cluster while Bailiff works.

use std::time::Duration;

use super::Theme;
use super::cluster::{Cluster, LATE_NODE, Limit};
use super::command::{Added, Command, Task};
use super::triggers::{Symptom, Urgency};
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
    /// As kubectl would, unless the node is cordoned already.
    Cordon(&'static str),
    /// Whoever did that takes their cordon off again, and leaves any other.
    LiftCordon(&'static str),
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
    Request(&'static str, Urgency),
    CallOff(&'static str),
    Sicken(&'static str, Symptom),
    Heal(&'static str, Symptom),
    /// A server's policies are loaded anew.
    Reload,
}

impl Disturbance {
    /// Each with its time. Most come within a few seconds of the start, when a job is at its busiest.
    pub(super) fn draw(
        dice: &mut Dice,
        theme: Theme,
        cluster: &Cluster,
        command: &Command,
    ) -> Vec<(Duration, Self)> {
        let soon = |dice: &mut Dice| {
            let spread =
                dice.pick(if theme == Theme::Roll { &[300, 8000, 25_000] } else { &[300, 3000, 8000] });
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
        if theme != Theme::Triggers && dice.chance(12) {
            all.push((soon(dice), Self::Uncordon(dice.pick(&cluster.pool))));
        }
        // It comes off in the end, since policies may rightly have other nodes wait for it.
        if theme == Theme::Roll && dice.chance(20) {
            let node = dice.pick(&cluster.pool);
            let at = if dice.chance(60) { Duration::ZERO } else { soon(dice) };
            all.extend([(at, Self::Cordon(node)), (at + dice.millis(5000..=90_000), Self::LiftCordon(node))]);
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
                if theme == Theme::Triggers && dice.chance(55) {
                    let symptom = dice.pick(&[Symptom::Condition, Symptom::Condition, Symptom::Taint]);
                    let at = if dice.chance(30) { Duration::ZERO } else { soon(dice) };
                    all.extend(Self::illness(dice, at, node, symptom));
                }
                if (place > 0 && dice.chance(40)) || (theme == Theme::Triggers && dice.chance(30)) {
                    continue;
                }
                let urgency = if theme == Theme::Triggers { Urgency::draw(dice) } else { Urgency::default() };
                let asked = if dice.chance(50) { Duration::ZERO } else { soon(dice) };
                all.push((asked, Self::Request(node, urgency)));
                if dice.chance(35) {
                    let at = asked.max(STALEST_LIST) + dice.millis(1..=4000);
                    all.push((at, Self::CallOff(node)));
                    all.extend(
                        dice.chance(50).then(|| (at + dice.millis(1..=2000), Self::Request(node, urgency))),
                    );
                }
            }
            all.extend(dice.chance(25).then(|| (soon(dice), Self::Reload)));
        }
        all.sort_by_key(|(at, _)| *at);
        all
    }

    /// One that stays, one that passes at about the time that a trigger allows it, or one that clears later.
    /// One that has gone may come back.
    fn illness(dice: &mut Dice, at: Duration, node: &'static str, symptom: Symptom) -> Vec<(Duration, Self)> {
        let mut course = vec![(at, Self::Sicken(node, symptom))];
        if let Some(longest) = dice.pick(&[None, Some(6000), Some(25_000)]) {
            let healed = at + dice.millis(1..=longest);
            course.push((healed, Self::Heal(node, symptom)));
            course.extend(
                dice.chance(25).then(|| (healed + dice.millis(1..=3000), Self::Sicken(node, symptom))),
            );
        }
        course
    }
}
