//! One random workload, with its budgets.

use std::time::Duration;

use bailiff_lab::*;
use fastrand::Rng;

#[derive(Debug)]
pub struct App {
    /// What the name of each of its pods begins with.
    pub name: String,
    pub sort: Sort,
    /// The first is on a node that is drained.
    pub shares: Vec<Share>,
    pub quirks: Vec<Quirk>,
    /// One for each of its budgets.
    pub limits: Vec<Limit>,
    pub grace: u32,
    pub stop_delay: Duration,
}

/// The pods of an app on one node. Each share is a workload that prefers its node, so twins are alike.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub node: usize,
    pub replicas: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    Deployment,
    StatefulSet,
    Job,
    DaemonSet,
    /// Its pods fail as fast as they are made.
    FailingDaemonSet,
    Bare,
    Mirror,
    Finished,
    /// A webhook refuses its eviction, and migrates it.
    Machine {
        adds_budget: bool,
    },
    /// A webhook makes its eviction a dry run, and deletes it later.
    Relabelled,
    /// Its budget is lifted once a critical pod beside it has gone.
    Storage,
    /// Its budget is swapped for a closed one while a pod is down.
    Swapped,
    /// A bare pod that an operator makes again.
    Recreated(Comeback),
    /// The pod of a custom resource.
    Custom(Comeback),
    /// The pod of a DaemonSet of another API group.
    ForeignDaemonSet(Comeback),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    /// `--pod-selector` leaves it out.
    BackTier,
    Critical,
    EmptyDir,
    ToleratesCordon,
    /// The pods of its first share never become Ready.
    Unready,
    /// Its budgets let such pods go.
    AlwaysAllowsUnhealthy,
    /// It has a finalizer that an operator removes.
    Finalized,
    /// It has one that nothing removes.
    Held,
}

#[derive(Clone, Debug)]
pub enum Limit {
    MinAvailable(Value),
    MaxUnavailable(Value),
}

impl App {
    pub fn new(dice: &mut Rng, index: usize, nodes: usize, drained: usize) -> Self {
        let sort = Sort::new(dice);
        let most = if matches!(sort, Sort::Deployment | Sort::StatefulSet | Sort::Job | Sort::Swapped) {
            2
        } else {
            1
        };
        let first = Share { node: dice.usize(..drained), replicas: dice.u32(1..=most) };
        let mut shares = vec![first];
        if matches!(sort, Sort::Deployment | Sort::Swapped | Sort::Bare) {
            for node in 0..nodes {
                if node != first.node && dice.bool() {
                    shares.push(Share { node, replicas: dice.u32(1..=most) });
                }
            }
        }
        let replicas: u32 = shares.iter().map(|share| share.replicas).sum();
        let budgets = if dice.one_in(15) { 2 } else { dice.pick(&[0, 1, 1]) };
        Self {
            name: format!("app{index}"),
            sort,
            shares,
            quirks: sort
                .odds()
                .into_iter()
                .filter(|&(_, times)| dice.one_in(times))
                .map(|(quirk, _)| quirk)
                .collect(),
            limits: (0..budgets).filter_map(|_| Limit::new(dice, sort, replicas)).collect(),
            grace: dice.pick(&[10, 30]),
            stop_delay: millis(dice.pick(&[100, 100, 500, 2000])),
        }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// Whether something replaces its pods, and the replacements ignore the cordon.
    pub fn comes_back(&self) -> bool {
        self.has(Quirk::ToleratesCordon) && self.sort != Sort::Bare
    }

    pub fn replicas(&self) -> usize {
        self.shares.iter().map(|share| share.replicas as usize).sum()
    }
}

impl Sort {
    fn new(dice: &mut Rng) -> Self {
        let comeback = dice.pick(&[Comeback::WhileTerminating, Comeback::OnceGone, Comeback::AsNamesake]);
        match dice.u32(..24) {
            0..=5 => Self::Deployment,
            6..=8 => Self::StatefulSet,
            9 => Self::Job,
            10 | 11 => Self::DaemonSet,
            12 => Self::FailingDaemonSet,
            13 => Self::Bare,
            14 => Self::Mirror,
            15 => Self::Finished,
            16 | 17 => Self::Machine { adds_budget: dice.bool() },
            18 => Self::Relabelled,
            19 => Self::Storage,
            20 => Self::Swapped,
            21 => Self::Recreated(comeback),
            22 => Self::Custom(comeback),
            _ => Self::ForeignDaemonSet(comeback),
        }
    }

    /// The quirks that make sense for it, each of which it has once in so many times.
    fn odds(self) -> Vec<(Quirk, u32)> {
        let own: &[(Quirk, u32)] = match self {
            Self::Deployment | Self::StatefulSet | Self::Bare => &[
                (Quirk::ToleratesCordon, 12),
                (Quirk::Unready, 8),
                (Quirk::AlwaysAllowsUnhealthy, 3),
                (Quirk::Finalized, 8),
                (Quirk::Held, 30),
            ],
            Self::Recreated(_) | Self::Custom(_) => &[(Quirk::ToleratesCordon, 3)],
            _ => &[],
        };
        [(Quirk::BackTier, 3), (Quirk::Critical, 6), (Quirk::EmptyDir, 6)]
            .iter()
            .chain(own)
            .copied()
            .collect()
    }
}

impl Limit {
    /// None for a sort that has no use for a budget, or whose operator makes its own.
    fn new(dice: &mut Rng, sort: Sort, replicas: u32) -> Option<Self> {
        let kinds = match sort {
            Sort::Deployment | Sort::StatefulSet => 16,
            // The disruption controller needs a scale for anything but a plain `minAvailable`.
            Sort::Job | Sort::Bare | Sort::Recreated(_) | Sort::Custom(_) => 5,
            _ => return None,
        };
        Some(match dice.u32(..kinds) {
            0 => Self::MinAvailable(json!(replicas)),
            1..=4 => Self::MinAvailable(json!(replicas - 1)),
            5 | 6 => Self::MinAvailable(json!(dice.pick(&["25%", "50%"]))),
            7..=12 => Self::MaxUnavailable(json!(dice.pick(&[1, 1, 2]))),
            13 | 14 => Self::MaxUnavailable(json!(dice.pick(&["1%", "34%", "50%"]))),
            _ => Self::MaxUnavailable(json!(0)),
        })
    }
}
