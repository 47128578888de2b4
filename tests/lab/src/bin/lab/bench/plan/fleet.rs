//! What runs where, drawn from a fixed seed. Every pod is Ready, and every replacement has room.

use fastrand::Rng;

pub const DRAINED_POOL: &str = "old";
pub const ZONES: [&str; 3] = ["eu-west-1a", "eu-west-1b", "eu-west-1c"];
/// A pod asks for 2 MiB with each millicore and a node has 4, so memory never runs out first.
pub const NODE_CORES: u32 = 32;

const SEED: u64 = 1;
const PODS_PER_NODE: usize = 30;
/// A prime, so that a walk in such steps reaches every node before it comes to any again.
const STRIDE: usize = 7919;
const DAEMON_SETS: [&str; 2] = ["log-agent", "node-exporter"];
const MAX_REPLICAS: usize = 400;
/// A larger workload is spread over zones instead, as it could run out of nodes.
const MAX_REPLICAS_APART: usize = 40;
/// How full a node is at most, beside its DaemonSets.
const MAX_LOAD: Load = Load { pods: 60, millicores: NODE_CORES * 800 };
const SIDECAR_MILLICORES: u32 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Controller {
    Deployment,
    StatefulSet,
    DaemonSet,
}

/// What a workload requires of the scheduler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Constraint {
    OnePerNode,
    EvenOverZones,
}

pub struct App {
    /// No other has it, in any namespace.
    pub name: String,
    pub namespace: String,
    pub controller: Controller,
    pub constraint: Option<Constraint>,
    pub has_budget: bool,
    pub has_empty_dir: bool,
    pub millicores: u32,
    pub sidecar_millicores: Option<u32>,
    pub grace_seconds: u32,
    pub start_seconds: i64,
    pub age_seconds: i64,
    /// The current one. A Deployment keeps a ReplicaSet for each.
    pub revision: u32,
    /// Each replica's node.
    pub homes: Vec<usize>,
}

pub struct Fleet {
    pub nodes: usize,
    /// So many of the first nodes are in [`DRAINED_POOL`].
    pub drained_nodes: usize,
    pub namespaces: Vec<String>,
    /// By namespace.
    pub apps: Vec<App>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    pods: usize,
    millicores: u32,
}

pub fn zone(node: usize) -> &'static str {
    ZONES[node % ZONES.len()]
}

impl Fleet {
    /// A varied one, with one node in fifty to drain.
    pub fn new(nodes: usize) -> Self {
        let mut rng = Rng::with_seed(SEED);
        let mut namespaces: Vec<_> = (0..nodes * 3 / 50).map(|number| format!("team-{number:03}")).collect();
        let mut apps = Vec::from(DAEMON_SETS.map(|name| App::daemon_set(name, nodes)));
        let mut loads = vec![Load::default(); nodes];
        let mut left = nodes * (PODS_PER_NODE - DAEMON_SETS.len());
        while left > 0 {
            let namespace = &namespaces[rng.usize(..namespaces.len())];
            let (mut app, replicas) = App::random(&mut rng, format!("service-{:05}", apps.len()), namespace);
            app.place(&mut rng, replicas.min(left), &mut loads);
            left -= app.homes.len();
            apps.push(app);
        }
        apps.sort_by(|a, b| a.namespace.cmp(&b.namespace));
        namespaces.extend(["default", "kube-system"].map(str::to_owned));
        Self { nodes, drained_nodes: nodes / 50, namespaces, apps }
    }

    /// Deployments of one size in one namespace, each with a budget, that fill the nodes evenly.
    pub fn even(nodes: usize, drained_nodes: usize, apps: usize, replicas: usize) -> Self {
        let (mut rng, namespace) = (Rng::with_seed(SEED), "default");
        let app = |number: usize| App {
            controller: Controller::Deployment,
            constraint: None,
            has_budget: true,
            millicores: 100,
            homes: (0..replicas).map(|replica| (number * replicas + replica) * STRIDE % nodes).collect(),
            ..App::random(&mut rng, format!("service-{number:05}"), namespace).0
        };
        Self {
            nodes,
            drained_nodes,
            namespaces: vec![namespace.to_owned()],
            apps: (0..apps).map(app).collect(),
        }
    }

    pub fn without_budgets(mut self) -> Self {
        self.apps.iter_mut().for_each(|app| app.has_budget = false);
        self
    }

    pub fn pods_to_evict(&self) -> usize {
        let movable = self.apps.iter().filter(|app| app.controller != Controller::DaemonSet);
        movable.flat_map(|app| &app.homes).filter(|&&node| node < self.drained_nodes).count()
    }

    pub fn apps_of(&self, controller: Controller) -> impl Iterator<Item = &App> {
        self.apps.iter().filter(move |app| app.controller == controller)
    }
}

impl App {
    fn daemon_set(name: &str, nodes: usize) -> Self {
        Self {
            name: name.to_owned(),
            namespace: "kube-system".to_owned(),
            controller: Controller::DaemonSet,
            constraint: None,
            has_budget: false,
            has_empty_dir: false,
            millicores: 100,
            sidecar_millicores: None,
            grace_seconds: 30,
            start_seconds: 5,
            age_seconds: 40 * 86_400,
            revision: 1,
            homes: (0..nodes).collect(),
        }
    }

    /// An app with no pods yet, and how many it wants.
    fn random(rng: &mut Rng, name: String, namespace: &str) -> (Self, usize) {
        let (controller, replicas) = if rng.u8(..10) == 0 {
            (Controller::StatefulSet, pick(rng, &[1, 3, 3, 5, 9]))
        } else {
            // A power law: half have one replica, and a few have hundreds.
            (Controller::Deployment, (rng.f64().powf(-1.1) as usize).min(MAX_REPLICAS))
        };
        let constraint = if replicas <= MAX_REPLICAS_APART && rng.bool() {
            Constraint::OnePerNode
        } else {
            Constraint::EvenOverZones
        };
        let app = Self {
            name,
            namespace: namespace.to_owned(),
            controller,
            constraint: (rng.u8(..4) == 0).then_some(constraint),
            has_budget: rng.bool(),
            has_empty_dir: rng.u8(..5) == 0,
            millicores: pick(rng, &[100, 250, 250, 500, 1000]),
            sidecar_millicores: (rng.u8(..5) == 0).then_some(SIDECAR_MILLICORES),
            grace_seconds: pick(rng, &[10, 30, 30, 30, 60, 120]),
            start_seconds: rng.i64(5..=40),
            age_seconds: rng.i64(3600..30 * 86_400),
            revision: rng.u32(1..=3),
            homes: Vec::new(),
        };
        (app, replicas)
    }

    /// Takes the zones in turn, which keeps any spread even.
    fn place(&mut self, rng: &mut Rng, replicas: usize, loads: &mut [Load]) {
        let millicores = self.millicores + self.sidecar_millicores.unwrap_or(0);
        let first_zone = rng.usize(..ZONES.len());
        while self.homes.len() < replicas {
            let node = rng.usize(..loads.len());
            let load = Load { pods: loads[node].pods + 1, millicores: loads[node].millicores + millicores };
            let fits = load.pods <= MAX_LOAD.pods && load.millicores <= MAX_LOAD.millicores;
            let is_taken = self.constraint == Some(Constraint::OnePerNode) && self.homes.contains(&node);
            if fits && !is_taken && zone(node) == zone(first_zone + self.homes.len()) {
                loads[node] = load;
                self.homes.push(node);
            }
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
