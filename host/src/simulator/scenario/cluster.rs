//! Small random clusters.

use super::Theme;
use super::command::Added;
use crate::Via;
use crate::simulator::dice::Dice;

/// The node that is never drained or deleted.
pub const SPARE_NODE: &str = "spare";

/// A node of the pool that is not there at the start.
pub const LATE_NODE: &str = "node-late";

const POOL: [&str; 4] = ["node-0", "node-1", "node-2", "node-3"];

const APPS: [&str; 3] = ["api", "db", "web"];

pub struct Cluster {
    /// The nodes that may be drained.
    pub pool: Vec<&'static str>,
    /// Those of them that run the control plane.
    pub control_plane: Vec<&'static str>,
    pub apps: Vec<App>,
    pub has_daemons: bool,
    /// Whether the first node has a pod that has finished.
    pub has_leftover: bool,
    /// The `maxUnavailable` of a second budget, over several apps.
    pub shared_budget: Option<u32>,
}

#[derive(Debug)]
pub struct App {
    pub name: &'static str,
    pub kind: AppKind,
    /// The node of each replica.
    pub nodes: Vec<&'static str>,
    pub grace_seconds: u32,
    pub start_seconds: u32,
    /// For a Deployment. None means the strategy `Recreate`.
    pub max_surge: Option<u32>,
    pub min_ready_seconds: u32,
    pub budget: Option<Limit>,
    pub quirk: Quirk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppKind {
    Deployment,
    StatefulSet,
    /// An operator makes each pod again, under its name.
    Bare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// At 0, an operator lifts the budget after a while.
    MaxUnavailable(u32),
    MinAvailable(u32),
    Half,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    None,
    /// A rule of `order` leaves its pods.
    Stays,
    /// A rule of `order` gives them a later wave.
    GoesLast,
    /// Karpenter's annotation protects them for a while.
    Protected,
    ToleratesCordon,
    LocalData,
    /// A webhook refuses each eviction, and moves the pod itself.
    Migrated,
    /// A webhook accepts each eviction, but only strips the pod of its labels, and deletes it later.
    Relabelled,
}

impl Cluster {
    pub(super) fn draw(dice: &mut Dice, theme: Theme, added: &[Added], via: Via) -> Self {
        // After a roll's canary, it takes three more nodes for a limit of two to bind.
        let sizes = if theme == Theme::Removal { [1, 2, 2, 3] } else { [2, 3, 4, 4] };
        let pool = POOL[..dice.pick(&sizes)].to_vec();
        let control_plane_size = if theme == Theme::Roll { dice.pick(&[0, 0, 0, 2, 3]) } else { 0 };
        let control_plane = pool.iter().rev().take(control_plane_size).copied().collect();
        let apps =
            APPS[..dice.pick(&[1, 2, 2, 3])].iter().map(|name| App::draw(dice, name, &pool, added, via));
        let apps = apps.collect();
        let may_overlap = via == Via::Direct && !added.iter().any(|policy| policy.adds_replicas());
        Self {
            pool,
            control_plane,
            apps,
            has_daemons: dice.chance(if theme == Theme::Removal { 15 } else { 60 }),
            has_leftover: dice.chance(10),
            shared_budget: (may_overlap && dice.chance(35)).then(|| dice.number(1..=2)),
        }
    }
}

impl App {
    fn draw(dice: &mut Dice, name: &'static str, pool: &[&'static str], added: &[Added], via: Via) -> Self {
        use AppKind::{Bare, Deployment, StatefulSet};
        let kind =
            dice.pick(&[Deployment, Deployment, Deployment, Deployment, StatefulSet, StatefulSet, Bare]);
        let replicas = dice.pick(&[1, 2, 2, 3, 3]);
        let nodes =
            (0..replicas).map(|_| if dice.chance(15) { SPARE_NODE } else { dice.pick(pool) }).collect();

        let max_surge = (!dice.chance(8)).then(|| dice.pick(&[0, 1, 1, 1, 1, 1, 2, 2]));
        let hands_over = added.iter().any(|policy| policy.hands_over());

        let mut quirks = vec![Quirk::None; 10];
        for (applies, some) in [
            (true, &[Quirk::LocalData][..]),
            (kind != Bare, &[Quirk::ToleratesCordon][..]),
            (via == Via::Api, &[Quirk::Migrated][..]),
            (via == Via::Api && kind == Deployment && !hands_over, &[Quirk::Relabelled][..]),
            (added.contains(&Added::Order), &[Quirk::Stays; 3][..]),
            (added.contains(&Added::Order), &[Quirk::GoesLast; 7][..]),
            (added.contains(&Added::Annotations), &[Quirk::Protected; 8][..]),
        ] {
            quirks.extend(some.iter().filter(|_| applies));
        }
        let quirk = dice.pick(&quirks);

        let is_unguarded = kind == Bare
            || matches!(quirk, Quirk::ToleratesCordon | Quirk::Relabelled)
            || dice.chance(if added.contains(&Added::Pace) { 75 } else { 25 });
        let can_grow =
            kind == Deployment && max_surge > Some(0) && added.iter().any(|policy| policy.adds_replicas());
        let budget = if is_unguarded {
            None
        } else if can_grow && dice.chance(75) {
            Some(Limit::MinAvailable(replicas))
        } else if dice.chance(8) {
            Some(Limit::MaxUnavailable(0))
        } else {
            let half = if replicas > 1 { Limit::Half } else { Limit::MaxUnavailable(1) };
            let all_but_one = Limit::MinAvailable(replicas - 1);
            Some(dice.pick(&[Limit::MaxUnavailable(1), Limit::MaxUnavailable(2), all_but_one, half]))
        };
        let (grace_seconds, start_seconds) = (dice.pick(&[0, 0, 1, 2, 5]), dice.number(1..=3));
        let min_ready_seconds = dice.pick(&[0, 0, 2]);
        Self { name, kind, nodes, grace_seconds, start_seconds, max_surge, min_ready_seconds, budget, quirk }
    }

    pub fn replicas(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Whether a pod of this name is one of its own.
    pub fn has_pod(&self, name: &str) -> bool {
        name.split('-').next() == Some(self.name)
    }
}
