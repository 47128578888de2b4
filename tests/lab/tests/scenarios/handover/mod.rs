//! `--handover`: the replacement starts first, and no replica is lost.
//!
//! A case is a function with a pool of its own. Until it adds the pool's spare node, replacements stay Pending.

mod declines;
mod endings;
mod moves;

use std::collections::HashSet;

use bailiff_lab::*;

use crate::policies::{assert_empty, configure, drain, interrupt, reason_in, told};

const MARK: &str = "bailiff/released";
const HASH: &str = "pod-template-hash";

fn hand_over<'a>(lab: &'a Lab, name: &str) -> Invocation<'a> {
    drain(lab, &format!("{name}-node --handover"))
}

/// The same, with settings for the policy.
fn hand_over_with<'a>(lab: &'a Lab, name: &str, settings: Value) -> Invocation<'a> {
    let file = format!("{name}.yaml");
    configure(lab, &file, "handover", settings);
    hand_over(lab, name).args(["--config", file.as_str()])
}

fn surging_by(workload: Workload, max_surge: u32) -> Workload {
    workload
        .merge(json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": max_surge, "maxUnavailable": 1}}}}))
}

/// Runs a Deployment whose budget needs its only pod.
async fn deploy_single(lab: &Lab, name: &str) -> Object {
    let only = lab.deploy_in_pool(name, deployment(name, 1)).await.remove(0);
    lab.protect(budget(name).min_available(1)).await;
    only
}

/// Waits until this many pods of the app are released, and have a replacement each.
async fn wait_for_released(lab: &Lab, name: &str, count: usize) {
    wait_until(&format!("{count} pods of {name} are released and replaced"), async || {
        let pods = lab.list(Kind::POD, &format!("app={name}")).await;
        pods.iter().filter(|pod| pod.label(MARK).is_some()).count() == count
            && pods.iter().filter(|pod| pod.node().is_empty()).count() == count
    })
    .await;
}

/// Starts a drain, and returns it with its only pod while the replacement has nowhere to run.
async fn release_single(lab: &Lab, name: &str) -> (Running, Object) {
    let only = deploy_single(lab, name).await;
    let run = hand_over(lab, name).spawn();
    wait_for_released(lab, name, 1).await;
    (run, only)
}

async fn kill(run: Running) {
    run.kill();
    assert_eq!(run.wait().await.code(), None);
}

/// The most pods of the app that were ever released and still serving at once.
fn most_released(history: &History, name: &str) -> usize {
    let (mut released, mut most) = (HashSet::new(), 0);
    for pod in history.changes().iter().filter(|pod| pod.matches(&format!("app={name}"))) {
        if pod.labels.contains_key(MARK) && !pod.is_leaving() {
            released.insert(&pod.uid);
        } else {
            released.remove(&pod.uid);
        }
        most = most.max(released.len());
    }
    most
}

/// Asserts that the app has left its node, and has had all its replicas throughout.
async fn assert_moved(lab: &Lab, witness: &Witness, name: &str, replicas: usize) {
    let selector = format!("app={name}");
    assert_empty(lab, &format!("{name}-node")).await;
    lab.wait_for_ready(&selector, replicas).await;
    assert_eq!(witness.history().await.min_ready(&selector), replicas, "the fewest Ready pods of {name}");
}

/// Asserts that the pod is its ReplicaSet's again, and that its replacement is the one that went.
async fn assert_given_back(lab: &Lab, pod: &Object) {
    let selector = format!("app={}", pod.label("app").unwrap());
    wait_until("the replacement is gone", async || lab.list(Kind::POD, &selector).await.len() == 1).await;
    assert!(lab.is_untouched(pod).await, "{pod:?} has gone");
    let now = lab.get(Kind::POD, &pod.key()).await;
    assert_eq!((now.label(HASH), now.label(MARK), now.annotation(MARK)), (pod.label(HASH), None, None));
    let mut owners = pod["metadata"]["ownerReferences"].clone();
    owners[0].as_object_mut().unwrap().remove("blockOwnerDeletion");
    assert_eq!(now["metadata"]["ownerReferences"], owners);
}
