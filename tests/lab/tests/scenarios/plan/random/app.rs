//! One random workload, with its volumes and its budget.

use bailiff_lab::*;
use fastrand::Rng;

use super::case::{DISK, Layout, TAINT};
use crate::plan::{HOST, ZONE, bound_volume, parallel_set};

/// The same for every workload that has one, so that they clash with each other too.
const HOST_PORT: u16 = 8080;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Deployment,
    OrderedSet,
    ParallelSet,
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Good,
    /// One pod has begun to crash. Its replacement would not.
    OneCrashes,
    AllCrash,
}

pub struct App {
    pub workload: Workload,
    /// Volumes and their claims.
    pub storage: Vec<Value>,
    pub budget: Option<Budget>,
    pub replicas: u32,
    pub millicores: u32,
    pub mebibytes: u32,
    name: String,
    shape: Shape,
    health: Health,
}

impl App {
    /// The first two apps are labelled `tier=shared`, for a budget that spans them.
    pub fn new(dice: &mut Rng, layout: &Layout, index: u32) -> Self {
        let name = format!("app{index}");
        let shape = if dice.u32(1..=5) <= 3 {
            Shape::Deployment
        } else {
            dice.pick(&[Shape::OrderedSet, Shape::ParallelSet])
        };
        let replicas = if shape == Shape::Deployment { dice.u32(2..=4) } else { dice.u32(1..=3) };
        let health =
            if dice.one_in(12) { dice.pick(&[Health::OneCrashes, Health::AllCrash]) } else { Health::Good };
        let (millicores, mebibytes) = (dice.pick(&[100, 250, 500, 1000]), dice.pick(&[128, 256, 512, 1024]));
        // The model takes the grace for the stop time, and reads the start time from the pods.
        let (start, stop) = (dice.u32(2..=3), dice.u32(1..=3));

        let workload = match shape {
            Shape::Deployment => deployment(&name, replicas),
            Shape::OrderedSet => stateful_set(&name, replicas),
            Shape::ParallelSet => parallel_set(&name, replicas),
        };
        let mut workload = workload
            .namespace(&layout.namespace)
            .in_pool(&layout.namespace)
            .label("tier", if index < 2 { "shared" } else { "own" })
            .requesting("cpu", &format!("{millicores}m"))
            .requesting("memory", &format!("{mebibytes}Mi"))
            .start_delay(secs(start.into()))
            .stop_delay(secs(stop.into()))
            .grace(stop);
        // So that most drains have pods to move.
        if index == 0 || dice.one_in(2) {
            workload = workload.on(&layout.nodes[0]);
        }
        if dice.one_in(2) {
            workload = workload.tolerating(TAINT);
        }
        if dice.one_in(10) {
            workload = workload.empty_dir();
        }
        if health == Health::AllCrash {
            workload = workload.never_ready();
        }
        let mut storage = Vec::new();
        if shape != Shape::Deployment && dice.one_in(3) {
            workload = with_claim_template(workload);
            storage.extend((0..replicas).flat_map(|ordinal| volume(dice, layout, &name, ordinal)));
        }
        let neighbour = format!("app{}", index.saturating_sub(1));
        let workload = constrain(dice, layout, workload, &name, &neighbour);
        let budget = guard(dice, budget(&name).namespace(&layout.namespace), replicas);
        Self { workload, storage, budget, replicas, millicores, mebibytes, name, shape, health }
    }

    /// Whether its controller has made every pod that it is going to.
    pub fn is_complete(&self, pods: &[Object]) -> bool {
        let own = self.own(pods);
        own.len() == self.replicas as usize
            || (self.shape == Shape::OrderedSet && own.iter().any(|pod| !pod.is_ready()))
    }

    /// The pods that are to report a crash loop.
    pub fn crashing<'a>(&self, pods: &'a [Object]) -> Vec<&'a Object> {
        let count = match self.health {
            Health::Good => 0,
            Health::OneCrashes => 1,
            Health::AllCrash => usize::MAX,
        };
        self.own(pods).into_iter().filter(|pod| pod.phase() == "Running").take(count).collect()
    }

    fn own<'a>(&self, pods: &'a [Object]) -> Vec<&'a Object> {
        pods.iter().filter(|pod| pod.label("app") == Some(self.name.as_str())).collect()
    }
}

/// The first app is its own neighbour.
fn constrain(dice: &mut Rng, layout: &Layout, workload: Workload, name: &str, neighbour: &str) -> Workload {
    match dice.u32(1..=10) {
        1 => workload.selecting_nodes(DISK, "ssd"),
        2 => workload.requiring_nodes(ZONE, "NotIn", &[layout.zones[1]]),
        3 => workload.near(neighbour, dice.pick(&[ZONE, ZONE, HOST])),
        4 => workload.away_from(name, HOST),
        5 => workload.away_from(neighbour, dice.pick(&[ZONE, HOST, HOST])),
        6 => workload.spreading(name, ZONE),
        7 => workload.spreading(name, HOST),
        8 => workload.host_port(HOST_PORT),
        _ => workload,
    }
}

fn guard(dice: &mut Rng, budget: Budget, replicas: u32) -> Option<Budget> {
    let budget = if dice.one_in(4) { budget.always_allow_unhealthy() } else { budget };
    if dice.one_in(40) {
        return Some(if dice.one_in(2) { budget.max_unavailable(0) } else { budget.min_available("100%") });
    }
    match dice.u32(1..=8) {
        1 | 2 => Some(budget.min_available(replicas - 1)),
        3 => Some(budget.min_available(dice.pick(&["25%", "50%"]))),
        4..=6 => Some(budget.max_unavailable(dice.pick(&[1, 1, 2]))),
        7 => Some(budget.max_unavailable(dice.pick(&["1%", "34%", "50%"]))),
        _ => None,
    }
}

fn with_claim_template(set: Workload) -> Workload {
    let spec = json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}});
    set.merge(json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}}))
}

/// A zonal disk or a local one, under the name that the StatefulSet would give its claim.
fn volume(dice: &mut Rng, layout: &Layout, set: &str, ordinal: u32) -> [Value; 2] {
    let (label, value) = if dice.one_in(4) {
        (HOST, dice.pick(&layout.nodes))
    } else {
        (ZONE, dice.pick(&layout.zones).to_owned())
    };
    bound_volume(&layout.namespace, &format!("data-{set}-{ordinal}"), label, &[value.as_str()])
}
