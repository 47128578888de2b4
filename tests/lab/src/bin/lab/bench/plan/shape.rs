//! The ways in which a cluster or a job can be large.

use clap::ValueEnum;

use super::fleet::{DRAINED_POOL, Fleet};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Shape {
    /// One node in fifty of a varied cluster
    Cluster,
    /// One node in ten, which all run one Deployment under one budget
    Replicas,
    /// One node in ten, with a budget for each pair of pods, all in one namespace
    Budgets,
    /// Half of the nodes, all at once, with no budgets
    MaxNodes,
    /// The same, with each pod under a budget that four other drained nodes need
    Contended,
    /// One node in ten, which all run one Deployment with no budget, under the policy pace
    Pace,
    /// A check of every node of the varied cluster
    Check,
}

impl Shape {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// The larger size, and what it is a number of.
    pub fn size(self) -> (usize, &'static str) {
        match self {
            Self::Cluster | Self::Check => (5000, "nodes"),
            Self::Replicas => (10_000, "replicas"),
            Self::Budgets => (3000, "budgets"),
            Self::MaxNodes | Self::Contended => (200, "nodes at once"),
            Self::Pace => (1000, "replicas"),
        }
    }

    /// The pods that have to go grow with the size.
    pub fn fleet(self, size: usize) -> Fleet {
        match self {
            Self::Cluster | Self::Check => Fleet::new(size),
            Self::Replicas => Fleet::even(size / 50, size / 500, 1, size),
            Self::Budgets => Fleet::even(size / 15, size / 150, size, 2),
            Self::MaxNodes => Self::Contended.fleet(size).without_budgets(),
            Self::Contended => Fleet::even(size * 2, size, size * 6, 10),
            Self::Pace => Fleet::even(size / 10, size / 100, 1, size).without_budgets(),
        }
    }

    pub fn file(self, size: usize) -> String {
        format!("{}-{size}.json", if self == Self::Check { Self::Cluster } else { self }.name())
    }

    pub fn arguments(self, size: usize) -> String {
        let file = self.file(size);
        let plan = format!(
            "plan -l pool={DRAINED_POOL} --ignore-daemonsets --delete-emptydir-data -f {file} -o json"
        );
        match self {
            Self::Cluster | Self::Replicas | Self::Budgets => plan,
            Self::MaxNodes | Self::Contended => format!("{plan} --max-nodes {size}"),
            Self::Pace => format!("{plan} --policy pace"),
            Self::Check => format!("check --snapshot {file} -o json"),
        }
    }
}
