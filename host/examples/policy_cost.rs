//! Times calls of the `standard` policy, each in a fresh instance. `cargo xtask bench` runs it.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::SystemTime;

use bailiff_host::{Drain, Job, Pick, Policies, Sandbox, Snapshot};
use serde_json::{Value, json};

const CALLS: usize = 301;

/// One node's pods: ten to a ReplicaSet and its budget, each with 8 labels and 4 annotations.
fn cluster(pods: usize) -> Vec<Value> {
    let pairs = |prefix, count| {
        (0..count).map(move |index| (format!("example.com/{prefix}-{index}"), json!("a-value")))
    };
    let mut objects = vec![json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1"}})];
    for index in 0..pods {
        let app = format!("app-{}", index / 10);
        if index % 10 == 0 {
            objects.push(json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": app}, "spec": {"replicas": 10}}));
            objects.push(json!({
                "apiVersion": "policy/v1",
                "kind": "PodDisruptionBudget",
                "metadata": {"name": app},
                "spec": {"selector": {"matchLabels": {"app": app}}},
                "status": {"disruptionsAllowed": 1, "currentHealthy": 10, "desiredHealthy": 9, "expectedPods": 10},
            }));
        }
        let labels: serde_json::Map<_, _> =
            pairs("label", 7).chain([("app".to_owned(), json!(app))]).collect();
        let annotations: serde_json::Map<_, _> = pairs("annotation", 4).collect();
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "controller": true});
        objects.push(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": format!("{app}-{index}"), "labels": labels, "annotations": annotations, "ownerReferences": [owner]},
            "spec": {"nodeName": "node-1"},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        }));
    }
    objects
}

fn main() -> Result<(), Box<dyn Error>> {
    let policies = Policies::new(Sandbox::with_cache(None).load("standard")?);
    let drain = Drain::new(Pick::names(["node-1"]));
    let mut targets = Vec::new();
    println!("| Pods | drain | eviction | deletion |\n|---|---|---|---|");
    for (pods, target) in [(1, Some(0.15)), (110, Some(1.5)), (1100, None)] {
        let snapshot = Snapshot::new(cluster(pods))?;
        let mut times = BTreeMap::<_, Vec<_>>::new();
        for _ in 0..CALLS {
            for cost in policies.evaluate(Job::Drain(&drain), &snapshot, SystemTime::now())?.costs {
                times.entry(cost.interface).or_default().push(cost.time);
            }
        }
        let median = |times: &mut Vec<std::time::Duration>| {
            times.select_nth_unstable(CALLS / 2).1.as_secs_f64() * 1000.0
        };
        let medians: Vec<_> = times.values_mut().map(median).collect();
        println!(
            "| {pods} |{}",
            medians.iter().map(|median| format!(" {median:.2} ms |")).collect::<String>()
        );
        targets.extend(target.map(|target| (pods, target, medians.into_iter().fold(0.0, f64::max))));
    }
    for (pods, target, slowest) in targets {
        let result = if slowest <= target { "met" } else { "**MISSED**" };
        println!(
            "- {result}: the slowest call for a batch of {pods} took {slowest:.2} ms, against {target} ms"
        );
    }
    Ok(())
}
