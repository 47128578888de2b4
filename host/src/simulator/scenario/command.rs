//! Random commands: a job, its flags and its policies.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::manifests::{GROUP, NAMESPACE};
use super::triggers::Triggers;
use super::{Theme, rolls, triggers};
use crate::engine::tasks::Abilities;
use crate::simulator::dice::Dice;
use crate::{
    AbortRoll, Drain, Evict, Grant, Job, Maintenance, OnRequest, Pick, Policies, Policy, Roll, Sandbox, Via,
};

/// Every node but the spare one.
pub fn whole_pool() -> Pick {
    Pick::Selector("pool=main".to_owned())
}

/// The base and each policy that may be added, compiled once for all cases.
static SHIPPED: LazyLock<(Policy, BTreeMap<Added, Policy>)> = LazyLock::new(|| {
    let sandbox = Sandbox::default();
    let load = |added: Added| {
        let (name, settings, _) = added.setup();
        (added, sandbox.load(name).unwrap().with_settings(&settings).unwrap())
    };
    (sandbox.load("standard").unwrap(), Added::ALL.map(load).into())
});

#[derive(Clone)]
pub struct Command {
    pub task: Task,
    pub added: Vec<Added>,
    /// The settings of one more policy, for a server.
    pub triggers: Option<Triggers>,
}

#[derive(Clone)]
pub enum Task {
    Drain(Drain),
    Evict(Evict),
    Serve(OnRequest),
    Roll(Roll, Abilities),
    Abort(AbortRoll),
}

/// A shipped policy, with its settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Added {
    Pace,
    Zones,
    Order,
    Annotations,
    Surge,
    Handover,
    HandoverAll,
}

impl Added {
    const ALL: [Self; 7] = [
        Self::Pace,
        Self::Zones,
        Self::Order,
        Self::Annotations,
        Self::Surge,
        Self::Handover,
        Self::HandoverAll,
    ];

    pub(super) fn draw(dice: &mut Dice) -> Vec<Self> {
        // Two preparations for one pod would fail the run.
        let preparation = dice.pick(&[Self::Surge, Self::Surge, Self::Handover, Self::HandoverAll]);
        let odds = [
            (Self::Pace, 25),
            (Self::Zones, 15),
            (Self::Order, 10),
            (Self::Annotations, 7),
            (preparation, 40),
        ];
        odds.into_iter().filter(|(_, percent)| dice.chance(*percent)).map(|(policy, _)| policy).collect()
    }

    /// Whether it opens a budget that needs every replica of a Deployment.
    pub(super) fn adds_replicas(self) -> bool {
        self == Self::Surge || self.hands_over()
    }

    pub(super) fn hands_over(self) -> bool {
        matches!(self, Self::Handover | Self::HandoverAll)
    }

    /// Its name, its settings and the grant that it needs.
    fn setup(self) -> (&'static str, Value, Option<Grant>) {
        let role = |role: &str| json!({"podSelector": {"matchLabels": {"role": role}}});
        match self {
            Self::Pace => ("pace", json!({}), None),
            Self::Zones => {
                ("zones", json!({"groupLabel": GROUP}), Some(Grant::Read("StatefulSet".to_owned())))
            }
            Self::Order => {
                let stays = json!({"name": "stays", "match": role("stays"), "action": "leave"});
                let last = json!({"name": "last", "match": role("last"), "wave": 10});
                ("order", json!({"rules": [stays, last]}), None)
            }
            Self::Annotations => ("annotations", json!({}), None),
            Self::Surge => ("surge", json!({}), Some(Grant::Scale)),
            Self::Handover => ("handover", json!({"pace": "maxSurge"}), Some(Grant::Release)),
            Self::HandoverAll => ("handover", json!({"pace": "all"}), Some(Grant::Release)),
        }
    }
}

pub(super) fn draw_via(dice: &mut Dice, added: &[Added]) -> Via {
    let needs_budgets = added.iter().any(|policy| policy.adds_replicas());
    if !needs_budgets && dice.chance(6) { Via::Delete } else { dice.pick(&[Via::Api, Via::Direct]) }
}

impl Task {
    /// How its nodes are drained, if any are.
    pub fn drain(&self) -> Option<&Drain> {
        match self {
            Self::Drain(job) => Some(job),
            Self::Serve(job) => Some(&job.drain),
            Self::Roll(job, _) => Some(&job.drain),
            Self::Evict(_) | Self::Abort(_) => None,
        }
    }

    /// What follows each drain, if anything does.
    pub fn maintenance(&self) -> Option<&Maintenance> {
        match self {
            Self::Serve(job) => job.maintenance.as_ref(),
            Self::Roll(job, _) => Some(&job.maintenance),
            Self::Drain(_) | Self::Evict(_) | Self::Abort(_) => None,
        }
    }

    /// None if no policy has a say in it.
    pub fn job(&self) -> Option<Job<'_>> {
        match self {
            Self::Drain(job) => Some(Job::Drain(job)),
            Self::Evict(job) => Some(Job::Evict(job)),
            Self::Serve(job) => Some(Job::OnRequest(job)),
            Self::Roll(job, _) => Some(Job::Roll(job)),
            Self::Abort(_) => None,
        }
    }
}

impl Command {
    pub(super) fn draw(
        dice: &mut Dice,
        theme: Theme,
        cluster: &Cluster,
        added: Vec<Added>,
        via: Via,
    ) -> Self {
        // At a deadline, a released pod does not wait for its replacement.
        let may_hurry = !added.iter().any(|policy| policy.hands_over());
        let drain = draw_drain(dice, cluster, via);
        let task = match (theme, dice.number(0..=9)) {
            (Theme::Roll, _) => rolls::draw(dice, cluster, drain),
            (Theme::Triggers, _) => Task::Serve(triggers::draw_server(dice, drain)),
            (Theme::Removal, 0 | 1) => Task::Evict(draw_evict(dice, cluster, via)),
            (Theme::Removal, 2 | 3) => Task::Serve(OnRequest::new(Drain { nodes: whole_pool(), ..drain })),
            (Theme::Removal, _) => Task::Drain(Drain {
                deadline: (may_hurry && dice.chance(10)).then(|| dice.millis(5000..=15_000)),
                uncordon_on_failure: dice.chance(20),
                ..drain
            }),
        };
        Self { task, added, triggers: (theme == Theme::Triggers).then(|| Triggers::draw(dice)) }
    }

    /// With no policy but the base.
    pub(super) fn plain(task: Task) -> Self {
        Self { task, added: Vec::new(), triggers: None }
    }

    /// It lacks the policies that may be needed to open a budget, so it has a timeout.
    pub(super) fn rival_drain(dice: &mut Dice, cluster: &Cluster) -> Self {
        let via = dice.pick(&[Via::Api, Via::Direct]);
        let job = Drain { timeout: Some(Duration::from_secs(15)), ..draw_drain(dice, cluster, via) };
        Self::plain(Task::Drain(job))
    }

    /// The same with all the time that it needs.
    pub(super) fn unhurried(&self) -> Self {
        let mut command = self.clone();
        match &mut command.task {
            Task::Drain(job) | Task::Roll(Roll { drain: job, .. }, _) => {
                job.timeout = None;
                job.deadline = None;
            }
            Task::Evict(job) => job.timeout = None,
            Task::Serve(_) | Task::Abort(_) => {}
        }
        command
    }

    /// A deadline comes with the grant to go past budgets.
    pub fn has_deadline(&self) -> bool {
        self.task.drain().is_some_and(|job| job.deadline.is_some())
    }

    pub fn policies(&self) -> Policies {
        let (standard, others) = &*SHIPPED;
        let added = self.added.iter().map(|added| others[added].clone());
        let added = added.chain(self.triggers.map(Triggers::policy));
        let policies = added.fold(Policies::new(standard.clone()), Policies::with);
        let grants = self.added.iter().filter_map(|added| added.setup().2);
        grants.chain(self.has_deadline().then_some(Grant::BypassBudget)).fold(policies, Policies::allow)
    }
}

fn draw_drain(dice: &mut Dice, cluster: &Cluster, via: Via) -> Drain {
    let nodes = match dice.number(0..=3) {
        0 => whole_pool(),
        1 => Pick::names(cluster.pool.iter().rev().copied()),
        _ => Pick::names([dice.pick(&cluster.pool)]),
    };
    Drain {
        // A pod that loses its labels must not thereby join the selection.
        pod_selector: dice.chance(10).then(|| "app,app!=db".to_owned()),
        via,
        force: dice.chance(90),
        ignore_daemonsets: dice.chance(90),
        delete_emptydir_data: dice.chance(80),
        grace_seconds: dice.chance(15).then(|| dice.pick(&[0, 1, 3])),
        timeout: dice.chance(20).then(|| dice.millis(1000..=10_000)),
        max_nodes: NonZeroUsize::MIN.saturating_add(dice.pick(&[0, 1, 2])),
        load_balancer_hold: dice.chance(8).then_some(Duration::from_secs(2)),
        ..Drain::new(nodes)
    }
}

fn draw_evict(dice: &mut Dice, cluster: &Cluster, via: Via) -> Evict {
    let app = &cluster.apps[dice.number(0..=cluster.apps.len() as u32 - 1) as usize];
    let pods = if dice.chance(50) {
        Pick::Selector(format!("app={}", app.name))
    } else {
        Pick::names((0..dice.number(1..=app.replicas())).map(|place| format!("{}-{place}", app.name)))
    };
    Evict {
        via,
        grace_seconds: dice.chance(15).then(|| dice.pick(&[1, 3])),
        wait: dice.chance(65),
        timeout: dice.chance(20).then(|| dice.millis(1000..=10_000)),
        ..Evict::new(NAMESPACE, pods)
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.task {
            Task::Drain(job) => write!(f, "{job:?}"),
            Task::Evict(job) => write!(f, "{job:?}"),
            Task::Serve(job) => write!(f, "{job:?}"),
            Task::Roll(job, abilities) => write!(f, "{job:?}, {abilities:?}"),
            Task::Abort(job) => return write!(f, "{job:?}"),
        }?;
        write!(f, " with standard and {:?}", self.added)?;
        self.triggers.iter().try_for_each(|triggers| write!(f, " and {triggers:?}"))
    }
}
