//! A random cluster and the command that drains it, as plain data from which twins are built.

use std::fmt;

use bailiff_lab::*;
use fastrand::Rng;

use super::app::{App, Quirk, Sort};

pub struct Case {
    pub seed: u64,
    pub nodes: usize,
    /// How many of the nodes are drained, counted from the first.
    pub drained: usize,
    /// Whether `-l` picks them. It also matches the nodes that the autoscaler adds.
    pub by_label: bool,
    pub autoscales: bool,
    pub flags: Flags,
    pub apps: Vec<App>,
}

pub struct Flags {
    force: bool,
    ignore_daemonsets: bool,
    delete_emptydir_data: bool,
    only_front: bool,
    pub disable_eviction: bool,
    pub skip_wait: bool,
    pub grace: Option<u32>,
}

/// What a drain is to do with a pod.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Goes,
    Stays,
    /// It needs a flag that was not given, so it stays and the drain fails.
    Blocks,
    /// It may go or stay.
    Open,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let dice = &mut Rng::with_seed(seed);
        let nodes = dice.usize(2..=4);
        let autoscales = dice.one_in(4);
        let leaves_no_spare = dice.one_in(if autoscales { 2 } else { 12 });
        let drained = if leaves_no_spare { nodes } else { dice.usize(1..nodes) };
        let count = dice.usize(3..=6);
        let apps: Vec<_> = (0..count).map(|index| App::new(dice, index, nodes, drained)).collect();
        // Without the flag, kubectl would finish or not by the phase in which it happens to find such a pod.
        let has_failing_daemon = apps.iter().any(|app| app.sort == Sort::FailingDaemonSet);
        let flags = Flags {
            force: !dice.one_in(8),
            ignore_daemonsets: !dice.one_in(6) || has_failing_daemon,
            delete_emptydir_data: !dice.one_in(8),
            only_front: dice.one_in(8),
            disable_eviction: dice.one_in(10),
            skip_wait: dice.one_in(8),
            grace: dice.one_in(4).then(|| dice.pick(&[0, 2, 5])),
        };
        Self { seed, nodes, drained, by_label: dice.bool(), autoscales, flags, apps }
    }

    /// The app that a pod belongs to. It goes by the name, since a pod may lose its labels.
    pub fn app_of(&self, pod: &str) -> &App {
        let app = self.apps.iter().find(|app| pod.starts_with(&app.name));
        app.unwrap_or_else(|| panic!("{pod} is of no app of seed {}", self.seed))
    }

    /// The fate of an app's pods on the nodes that are drained.
    pub fn fate(&self, app: &App) -> Fate {
        let flags = &self.flags;
        match app.sort {
            Sort::FailingDaemonSet => Fate::Open,
            _ if flags.only_front && app.has(Quirk::BackTier) => Fate::Stays,
            Sort::Mirror => Fate::Stays,
            Sort::DaemonSet if flags.ignore_daemonsets => Fate::Stays,
            Sort::DaemonSet => Fate::Blocks,
            Sort::ForeignDaemonSet(_) if flags.ignore_daemonsets => Fate::Open,
            Sort::Finished => Fate::Goes,
            Sort::Bare | Sort::Recreated(_) if !flags.force => Fate::Blocks,
            _ if app.has(Quirk::EmptyDir) && !flags.delete_emptydir_data => Fate::Blocks,
            _ => Fate::Goes,
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nodes, drained, autoscales, flags, .. } = self;
        let autoscaler = if *autoscales { "an" } else { "no" };
        writeln!(formatter, "{drained} of {nodes} nodes, with {autoscaler} autoscaler:{flags}")?;
        self.apps.iter().try_for_each(|app| writeln!(formatter, "{app:?}"))
    }
}

/// As arguments, each after a space.
impl fmt::Display for Flags {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let switches = [
            (self.force, "--force"),
            (self.ignore_daemonsets, "--ignore-daemonsets"),
            (self.delete_emptydir_data, "--delete-emptydir-data"),
            (self.only_front, "--pod-selector=tier=front"),
            (self.disable_eviction, "--disable-eviction"),
            (self.skip_wait, "--skip-wait-for-delete-timeout=1"),
        ];
        for (_, flag) in switches.into_iter().filter(|(is_given, _)| *is_given) {
            write!(formatter, " {flag}")?;
        }
        self.grace.map_or(Ok(()), |seconds| write!(formatter, " --grace-period={seconds}"))
    }
}
