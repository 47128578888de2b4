//! Who drains, and what one drain costs.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bailiff_lab::{Invocation, Kind, Lab, User};
use clap::ValueEnum;
use jiff::Timestamp;
use tempfile::TempDir;

use super::floor::{Floor, Order, Pace};
use super::process;
use super::workload::Workload;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contender {
    /// One kubectl drain
    Kubectl,
    /// One kubectl drain for each node, all at once
    KubectlPerNode,
    /// Bailiff with --via api
    Api,
    #[value(skip)]
    OtherApi,
    /// Bailiff with --via direct
    Direct,
    #[value(skip)]
    OtherDirect,
    /// A bare loop that is already connected
    Floor,
    #[value(skip)]
    PatientFloor,
    /// Bailiff with --handover=all
    Handover,
    /// A bare loop that releases, waits and evicts
    HandoverFloor,
    #[value(skip)]
    PatientHandoverFloor,
}

/// Whether a program finds what its earlier runs have stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caches {
    Warm,
    Cold,
}

/// One drain.
pub struct Sample {
    pub time: Duration,
    /// All that the API server received while the clock ran, writes included.
    pub requests: usize,
    pub writes: usize,
    /// Of all its processes together. The floor has none of its own.
    pub peak_kib: Option<u64>,
    /// Of any one Deployment. Only workloads with budgets are watched.
    pub fewest_ready: Option<usize>,
}

impl Contender {
    pub const ALL: [Self; 11] = [
        Self::Kubectl,
        Self::KubectlPerNode,
        Self::Api,
        Self::OtherApi,
        Self::Direct,
        Self::OtherDirect,
        Self::Floor,
        Self::PatientFloor,
        Self::Handover,
        Self::HandoverFloor,
        Self::PatientHandoverFloor,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Kubectl => "kubectl",
            Self::KubectlPerNode => "kubectl, one per node",
            Self::Api => "Bailiff `--via api`",
            Self::OtherApi => "the other binary, `--via api`",
            Self::Direct => "Bailiff `--via direct`",
            Self::OtherDirect => "the other binary, `--via direct`",
            Self::Floor => "floor",
            Self::PatientFloor => "floor, avoiding conflicts",
            Self::Handover => "Bailiff `--handover=all`",
            Self::HandoverFloor => "handover's floor",
            Self::PatientHandoverFloor => "handover's floor, avoiding conflicts",
        }
    }

    /// Whether it runs the binary of `--beside`.
    pub fn is_other(self) -> bool {
        matches!(self, Self::OtherApi | Self::OtherDirect)
    }

    /// The floor is the faster of its two paces, so neither can be chosen without the other. A route is chosen for
    /// both binaries.
    pub fn chosen_as(self) -> Self {
        match self {
            Self::OtherApi => Self::Api,
            Self::OtherDirect => Self::Direct,
            Self::PatientFloor => Self::Floor,
            Self::PatientHandoverFloor => Self::HandoverFloor,
            _ => self,
        }
    }

    /// The two paces of the floor that it is compared with.
    pub fn floors(self) -> [Self; 2] {
        match self.chosen_as() {
            Self::Handover | Self::HandoverFloor => [Self::HandoverFloor, Self::PatientHandoverFloor],
            _ => [Self::Floor, Self::PatientFloor],
        }
    }

    pub fn takes_part_in(self, workload: Workload) -> bool {
        match self {
            // Only there are there several nodes, and budgets with room for several pods.
            Self::KubectlPerNode | Self::PatientFloor => workload == Workload::Fleet,
            Self::Floor => workload != Workload::Cold,
            Self::Kubectl | Self::Api | Self::OtherApi | Self::Direct | Self::OtherDirect => true,
            Self::Handover | Self::HandoverFloor | Self::PatientHandoverFloor => {
                matches!(workload, Workload::Serial | Workload::Slow | Workload::Fleet)
            }
        }
    }

    /// `binary` is the Bailiff that it runs, if it runs one.
    pub async fn drain(self, lab: &Lab, binary: &Path, nodes: &[String], caches: Caches) -> Result<Sample> {
        let drain = format!("drain {}", nodes.join(" "));
        let bailiff =
            |flags: &str| vec![lab.program(binary, &format!("{drain} {flags} --max-nodes {}", nodes.len()))];
        let sample = match self {
            Self::Kubectl => run_commands(lab, User::Kubectl, vec![lab.kubectl(&drain)], caches).await,
            Self::KubectlPerNode => {
                let commands = nodes.iter().map(|node| lab.kubectl("drain").arg(node)).collect();
                run_commands(lab, User::Kubectl, commands, caches).await
            }
            Self::Api | Self::OtherApi => {
                run_commands(lab, User::Bailiff, bailiff("--via api"), caches).await
            }
            Self::Direct | Self::OtherDirect => {
                run_commands(lab, User::Bailiff, bailiff("--via direct"), caches).await
            }
            Self::Floor => run_floor(lab, nodes, Pace::Eager, Order::EvictionFirst).await,
            Self::PatientFloor => run_floor(lab, nodes, Pace::Patient, Order::EvictionFirst).await,
            Self::Handover => run_commands(lab, User::Bailiff, bailiff("--handover=all"), caches).await,
            Self::HandoverFloor => run_floor(lab, nodes, Pace::Eager, Order::ReplacementFirst).await,
            Self::PatientHandoverFloor => run_floor(lab, nodes, Pace::Patient, Order::ReplacementFirst).await,
        }?;
        for node in nodes {
            ensure!(lab.get(Kind::NODE, node).await.is_cordoned(), "{} did not cordon {node}", self.title());
        }
        Ok(sample)
    }
}

async fn run_commands(
    lab: &Lab,
    user: User,
    mut commands: Vec<Invocation<'_>>,
    caches: Caches,
) -> Result<Sample> {
    let new_home = TempDir::new_in(lab.folder()).context("cannot create a home folder")?;
    if caches == Caches::Cold {
        let (home, cache) = (new_home.path(), new_home.path().join("bailiff"));
        commands = commands
            .into_iter()
            .map(|command| command.env("HOME", home).env("BAILIFF_CACHE_DIR", &cache))
            .collect();
    }
    let began = Timestamp::now();
    let (time, peak_kib) = process::run_together(commands).await?;
    let (requests, writes) = requests_since(lab, user, began).await;
    Ok(Sample { time, requests, writes, peak_kib, fewest_ready: None })
}

/// As Bailiff's user, so that the server spends as much on auditing it as on the others.
async fn run_floor(lab: &Lab, nodes: &[String], pace: Pace, order: Order) -> Result<Sample> {
    let floor = Floor::connect(lab.client(User::Bailiff), nodes, pace, order).await?;
    let (began, clock) = (Timestamp::now(), Instant::now());
    tokio::time::timeout(process::TIMEOUT, floor.drain()).await.context("the floor hangs")??;
    let time = clock.elapsed();
    let (requests, writes) = requests_since(lab, User::Bailiff, began).await;
    Ok(Sample { time, requests, writes, peak_kib: None, fewest_ready: None })
}

/// How many requests there were, and how many of them were writes, refused or not.
async fn requests_since(lab: &Lab, user: User, began: Timestamp) -> (usize, usize) {
    let mut requests = lab.requests(user).await;
    requests.retain(|request| request.time >= began);
    (requests.len(), requests.iter().filter(|request| request.is_write()).count())
}
