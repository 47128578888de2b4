//! What is drained.

use std::time::Duration;

use bailiff_lab::{Lab, Object, Value, budget, deployment, json, namespace, node, pod, secs};
use clap::ValueEnum;

const CROWD_NODES: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Workload {
    /// One node, 110 pods, no budgets
    Plain,
    /// 8 replicas that go one at a time
    Serial,
    /// 10 budgets, and pods that are slow to start
    Slow,
    /// 10 nodes at once
    Fleet,
    /// Like plain, with 10,000 pods on other nodes
    Crowded,
    /// An empty node
    Empty,
    /// An empty node, with empty caches
    Cold,
}

impl Workload {
    pub fn name(self) -> String {
        self.to_possible_value().expect("every workload can be chosen").get_name().to_owned()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Plain => "one node, 110 pods of 11 Deployments, no budgets",
            Self::Serial => "8 replicas on one node, `maxUnavailable: 1`",
            Self::Slow => "one node, 10 Deployments of 3, each `maxUnavailable: 1`; start 7 s, stop 2 s",
            Self::Fleet => "10 nodes, 20 Deployments of 10, each `maxUnavailable: 20%`; `--max-nodes 10`",
            Self::Crowded => "as `plain`, with 10,000 pods of another namespace on 100 other nodes",
            Self::Empty => "an empty node, start-up included",
            Self::Cold => "an empty node, with no discovery cache and no compile cache",
        }
    }

    pub fn shape(self) -> Shape {
        let empty = Shape {
            nodes: 1,
            deployments: 0,
            replicas: 0,
            max_unavailable: None,
            start: secs(1),
            stop: secs(1),
            crowd: 0,
        };
        match self {
            Self::Plain => Shape { deployments: 11, replicas: 10, ..empty },
            Self::Serial => Shape { deployments: 1, replicas: 8, max_unavailable: Some(json!(1)), ..empty },
            Self::Slow => {
                Shape { deployments: 10, replicas: 3, start: secs(7), stop: secs(2), ..Self::Serial.shape() }
            }
            Self::Fleet => Shape {
                nodes: 10,
                deployments: 20,
                replicas: 10,
                max_unavailable: Some(json!("20%")),
                ..empty
            },
            Self::Crowded => Shape { crowd: 10_000, ..Self::Plain.shape() },
            Self::Empty | Self::Cold => empty,
        }
    }
}

pub struct Shape {
    /// How many are drained. As many again take the replacements.
    pub nodes: usize,
    deployments: usize,
    /// Of each Deployment.
    pub replicas: u32,
    /// Of each Deployment's own budget.
    max_unavailable: Option<Value>,
    start: Duration,
    stop: Duration,
    /// Pods that have nothing to do with the drain.
    crowd: usize,
}

/// A cluster that is ready to be drained.
pub struct Stage {
    pub lab: Lab,
    pub nodes: Vec<String>,
    /// Each is in `default`, and covers the pods labelled `app=ITS-NAME`.
    pub budgets: Vec<Object>,
}

impl Shape {
    /// How many have to go.
    pub fn pods(&self) -> usize {
        self.deployments * self.replicas as usize
    }

    pub async fn set_up(&self) -> Stage {
        let lab = Lab::builder().start_delay(self.start).stop_delay(self.stop).start().await;
        let (nodes, apps) = (names("node", self.nodes), names("app", self.deployments));
        // With no other nodes yet, the scheduler spreads the pods over these by its ordinary rules.
        lab.add_nodes(&nodes).await;
        lab.create_all(apps.iter().map(|app| deployment(app, self.replicas))).await;
        lab.wait_for_ready("", self.pods()).await;
        lab.add_nodes(names("spare", self.nodes)).await;

        let mut budgets = Vec::new();
        if let Some(limit) = &self.max_unavailable {
            for app in &apps {
                budgets.push(lab.protect(budget(app).max_unavailable(limit.clone())).await);
            }
        }
        if self.crowd > 0 {
            add_crowd(&lab, self.crowd).await;
        }
        Stage { lab, nodes, budgets }
    }
}

/// Its nodes are cordoned and its namespace is its own, so that the scheduler and the controllers have the
/// same work to do as without it.
async fn add_crowd(lab: &Lab, size: usize) {
    let nodes = names("other", CROWD_NODES);
    lab.create_all(nodes.iter().map(|name| node(name).cordoned())).await;
    lab.create(namespace("crowd")).await;
    let places = names("crowd", size).into_iter().zip(nodes.iter().cycle());
    lab.create_all(places.map(|(name, node)| pod(&name).namespace("crowd").on(node).ignored_by_kubelet()))
        .await;
}

pub fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}-{number}")).collect()
}
