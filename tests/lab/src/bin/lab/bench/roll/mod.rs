//! A roll by Bailiff, by a loop around kubectl, and by the floor. Each run gets a control plane of its own.

mod floor;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bailiff_lab::{
    Datacenter, History, Kind, Lab, NodeSighting, Object, User, bailiff_path, budget, daemon_set, deployment,
    kubectl_path, secs,
};

use self::floor::Floor;
use super::contender::Contender;
use super::report::{Measure, Spread};
use super::stand_alone::{Findings, StandAlone};
use super::workload::names;
use super::{SETTLE, process, targets, warm_up};

pub const BENCHMARK: StandAlone = StandAlone {
    name: "roll",
    title: "9 nodes, 9 Deployments of 3, each `maxUnavailable: 1`, and a DaemonSet; a reboot of 2 s, three at a time",
    target: "A roll is within 1.15 times its floor plus 0.5 s, and moves a pod at most 1.25 times",
    run: |options| Box::pin(run(options.runs.into())),
};

const NODES: usize = 9;
const APPS: usize = 9;
const REPLICAS: u32 = 3;
const PODS: usize = APPS * REPLICAS as usize;
/// The DaemonSet, which `node.sh` names too.
const AGENT: &str = "agent";
const REBOOT: Duration = secs(2);
const WIDTH: usize = 3;
const MOST_MOVES: f64 = 1.25;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Roller {
    KubectlLoop,
    Bailiff,
    Floor,
}

impl Roller {
    const ALL: [Self; 3] = [Self::KubectlLoop, Self::Bailiff, Self::Floor];

    fn title(self) -> &'static str {
        match self {
            Self::KubectlLoop => "a loop around kubectl",
            Self::Bailiff => "Bailiff",
            Self::Floor => "floor, with a canary and taints",
        }
    }

    /// Rolls the nodes, and returns how long that took.
    async fn roll(self, lab: &Lab, nodes: &[String], datacenter: &Datacenter) -> Result<Duration> {
        let command = match self {
            Self::KubectlLoop => {
                lab.write_file("node.sh", include_str!("node.sh"));
                lab.write_file("nodes", nodes.join("\n"));
                lab.program(Path::new("/usr/bin/xargs"), &format!("-a nodes -n 1 -P {WIDTH} sh node.sh"))
                    .user(User::Kubectl)
                    .env("PATH", format!("{}:/usr/bin:/bin", kubectl_path().with_file_name("").display()))
                    .env("REBOOT", datacenter.command())
            }
            Self::Bailiff => lab
                .bailiff(&format!("roll --until rebooted --max-nodes {WIDTH} --ignore-daemonsets --run"))
                .arg(datacenter.command())
                .args(nodes),
            Self::Floor => {
                // As Bailiff's user, so that the server spends as much on auditing it as on the others.
                let (floor, watches) = Floor::connect(lab.client(User::Bailiff), datacenter).await?;
                let clock = Instant::now();
                let rolled = tokio::time::timeout(process::TIMEOUT, floor.roll(nodes, watches)).await;
                rolled.context("the floor hangs")??;
                return Ok(clock.elapsed());
            }
        };
        Ok(process::run_together(vec![command]).await?.0)
    }
}

/// One roll.
struct Sample {
    seconds: f64,
    /// How often a Deployment's pod was evicted, on average.
    moves: f64,
    /// Of any one Deployment.
    fewest_ready: usize,
}

async fn run(runs: usize) -> Result<Findings> {
    let mut samples = BTreeMap::<Roller, Vec<Sample>>::new();
    for round in 0..runs {
        let mut line_up = Roller::ALL;
        line_up.rotate_left(round % Roller::ALL.len());
        for roller in line_up {
            let what = format!("roll, run {}, {}", round + 1, roller.title());
            let sample = measure(roller).await.with_context(|| what.clone())?;
            eprintln!("{what}: {:.2} s, {:.2} moves a pod", sample.seconds, sample.moves);
            samples.entry(roller).or_default().push(sample);
        }
    }
    Ok(findings(&samples))
}

async fn measure(roller: Roller) -> Result<Sample> {
    let (nodes, apps) = (names("node", NODES), names("app", APPS));
    let lab = set_up(&nodes, &apps).await?;
    let datacenter = lab.datacenter(REBOOT);
    let (pod_witness, node_witness) = (lab.witness().await, lab.node_witness().await);
    tokio::time::sleep(SETTLE).await;

    let time = roller.roll(&lab, &nodes, &datacenter).await?;

    // A time counts only if the job was done, and done within the budgets.
    let pods = pod_witness.history().await;
    check(&nodes, &node_witness.history().await, &pods)?;
    let fewest_ready = apps.iter().map(|app| pods.min_ready(&format!("app={app}"))).min().unwrap_or(0);
    ensure!(fewest_ready + 1 >= REPLICAS as usize, "a Deployment fell to {fewest_ready} Ready pods");
    let moves = pods.terminations().len() as f64 / PODS as f64;
    Ok(Sample { seconds: time.as_secs_f64(), moves, fewest_ready })
}

async fn set_up(nodes: &[String], apps: &[String]) -> Result<Lab> {
    let lab = Lab::builder().start_delay(secs(1)).stop_delay(secs(1)).start().await;
    for contender in [Contender::Kubectl, Contender::Api] {
        warm_up(&lab, contender, &bailiff_path()).await?;
    }
    for node in lab.list(Kind::NODE, "").await {
        lab.remove_node(node.name()).await;
    }

    lab.add_nodes(nodes).await;
    lab.create(daemon_set(AGENT)).await;
    lab.create_all(apps.iter().map(|app| deployment(app, REPLICAS))).await;
    lab.wait_for_ready("", PODS + NODES).await;
    for app in apps {
        lab.protect(budget(app).max_unavailable(1)).await;
    }
    Ok(lab)
}

/// Holds every contender to the same width and the same proof.
fn check(names: &[String], nodes: &History<NodeSighting>, pods: &History) -> Result<()> {
    let most = nodes.most(Object::is_cordoned);
    ensure!(most <= WIDTH, "{most} nodes were cordoned at once");
    let (boots, uncordons) = (nodes.boots(), nodes.uncordons());
    ensure!(boots.len() == names.len(), "there were {} reboots", boots.len());
    for name in names {
        let [boot, uncordon] =
            [&boots, &uncordons].map(|moments| moments.iter().find(|seen| seen.node.name() == name));
        let (boot, uncordon) = boot.zip(uncordon).with_context(|| format!("{name} was not rolled"))?;
        let agent = format!("app={AGENT}");
        let has_agent = pods
            .at(uncordon.revision)
            .iter()
            .any(|pod| pod.node == *name && pod.matches(&agent) && pod.ready);
        let is_proven = boot.revision < uncordon.revision && uncordon.node.is_ready() && has_agent;
        ensure!(is_proven, "{name} was uncordoned before it was back");
    }
    Ok(())
}

fn findings(samples: &BTreeMap<Roller, Vec<Sample>>) -> Findings {
    let spread = |roller: Roller, of: fn(&Sample) -> f64| {
        Spread::of(samples[&roller].iter().map(of)).expect("there is at least one run")
    };
    let time = |roller| spread(roller, |sample| sample.seconds);
    let moves = |roller| spread(roller, |sample| sample.moves);
    let floor = time(Roller::Floor).median;

    let mut lines = vec![
        "| Contender | Runs | Time | Against the floor | Moves a pod | Fewest Ready |".to_owned(),
        "|---|--:|--:|--:|--:|--:|".to_owned(),
    ];
    for roller in Roller::ALL {
        let cells = [
            roller.title().to_owned(),
            samples[&roller].len().to_string(),
            time(roller).show(Measure::Seconds),
            format!("{:.2}×", time(roller).median / floor),
            moves(roller).show_as(|moves| format!("{moves:.2}")),
            spread(roller, |sample| sample.fewest_ready as f64).show(Measure::FewestReady),
        ];
        lines.push(format!("| {} |", cells.join(" | ")));
    }

    let (is_near, times) = targets::near(floor, time(Roller::Bailiff).median);
    let moved = moves(Roller::Bailiff).median;
    let verdicts = vec![
        targets::verdict(is_near, &times),
        targets::verdict(moved <= MOST_MOVES, &format!("{moved:.2} moves a pod against {MOST_MOVES}")),
    ];
    Findings { table: lines.join("\n"), verdicts }
}
