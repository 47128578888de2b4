//! What becomes of dependents: the garbage collector's three ways, and reaping.

use bailiff_lab::*;

use super::{SERVICE, deletes, service};

const REPLICATION_CONTROLLER: Kind = Kind::namespaced("v1", "replicationcontrollers");

async fn start() -> Lab {
    let lab = Lab::builder().without_disruption_controller().start().await;
    lab.add_nodes(["a"]).await;
    lab
}

/// The same as a ReplicaSet, but for its selector.
fn replication_controller(replica_set: Workload) -> Value {
    let mut manifest = Value::from(replica_set);
    manifest["apiVersion"] = json!("v1");
    manifest["kind"] = json!("ReplicationController");
    manifest["spec"]["selector"] = manifest["spec"]["selector"]["matchLabels"].take();
    manifest
}

/// Ends the pods that never stop by themselves as they start to terminate, until none is left.
async fn stop_pods(lab: &Lab, selector: &str) {
    wait_until(&format!("the pods with {selector} have gone"), async || {
        let pods = lab.list(Kind::POD, selector).await;
        for each in pods.iter().filter(|each| each.is_terminating()) {
            lab.force_delete(Kind::POD, &each.key()).await;
        }
        pods.is_empty()
    })
    .await;
}

#[tokio::test]
async fn dependents_go_afterwards_go_first_or_stay() {
    let lab = start().await;

    // Left to itself, the server would orphan a Job's pods.
    lab.deploy(job("report", 1).never_stops()).await;
    lab.bailiff("delete job report").await.assert_success().assert_stdout("job.batch/report deleted");
    assert!(lab.find(Kind::JOB, "report").await.is_none());
    wait_until("the Job's pod is terminating", async || {
        lab.list(Kind::POD, "app=report").await.iter().all(Object::is_terminating)
    })
    .await;

    lab.deploy(replica_set("first", 2).never_stops()).await;
    let mut foreground = lab.bailiff("delete rs first --cascade=foreground").spawn();
    foreground.wait_for_line("foregroundDeletion").await;
    assert_eq!(lab.list(Kind::POD, "app=first").await.len(), 2);
    stop_pods(&lab, "app=first").await;
    foreground.wait().await.assert_success();
    assert!(lab.find(Kind::REPLICA_SET, "first").await.is_none());

    lab.deploy(replica_set("stay", 2)).await;
    lab.bailiff("delete rs stay --cascade=orphan").await.assert_success();
    assert!(lab.find(Kind::REPLICA_SET, "stay").await.is_none());
    let orphans = lab.list(Kind::POD, "app=stay").await;
    assert_eq!(orphans.len(), 2);
    assert!(
        orphans.iter().all(|each| !each.is_terminating() && each["metadata"]["ownerReferences"].is_null())
    );
}

#[tokio::test]
async fn reaping_deletes_a_workload_only_once_its_pods_are_gone() {
    let lab = start().await;
    let slow = |workload: Workload| workload.label("reaped", "true").never_stops();
    lab.deploy(slow(deployment("web", 2))).await;
    lab.deploy(slow(replica_set("cache", 2))).await;
    lab.deploy(slow(stateful_set("db", 2))).await;
    lab.create(replication_controller(slow(replica_set("legacy", 2)))).await;
    lab.wait_for_ready("app=legacy", 2).await;
    // The Deployment selects it, but does not own it.
    lab.deploy(pod("lookalike").label("workload", "web").on("a")).await;
    let workloads = [
        (Kind::DEPLOYMENT, "web"),
        (Kind::REPLICA_SET, "cache"),
        (Kind::STATEFUL_SET, "db"),
        (REPLICATION_CONTROLLER, "legacy"),
    ];
    let command = "delete deploy/web rs/cache sts/db rc/legacy --cascade=reap";

    // Killed half way, it is finished by the same command.
    let mut killed = lab.bailiff(command).spawn();
    killed.wait_for_line("default/web waiting").await;
    killed.kill();
    killed.wait().await;
    let mut reap = lab.bailiff(command).spawn();
    for (kind, name) in workloads {
        let line = reap.wait_for_line(&format!("default/{name} waiting: its pods")).await;
        assert!(line.contains(&format!("{name}-")), "{line}");
        assert_eq!(lab.get(kind, name).await["spec"]["replicas"], 0);
    }
    assert!(deletes(&lab, User::Bailiff).await.is_empty());

    stop_pods(&lab, "reaped=true").await;

    reap.wait().await.assert_success().assert_stdout("deployment.apps/web deleted");
    for (kind, name) in workloads {
        assert!(lab.find(kind, name).await.is_none(), "{name} is still there");
    }
    assert!(!lab.get(Kind::POD, "lookalike").await.is_terminating());

    lab.create(service("web")).await;
    lab.deploy(daemon_set("agent")).await;
    let before = lab.writes(User::Bailiff).await.len();
    lab.bailiff("delete pod/lookalike svc/web ds/agent --cascade=reap").await.assert_success();
    let writes = lab.writes(User::Bailiff).await.split_off(before);
    assert_eq!(writes.iter().map(|write| write.verb.as_str()).collect::<Vec<_>>(), ["delete"; 3]);
    assert!(lab.find(SERVICE, "web").await.is_none());
}

#[tokio::test]
async fn reaping_decides_again_on_a_conflict_and_deletes_nothing_if_it_cannot_scale() {
    let lab = start().await;
    lab.deploy(deployment("web", 2)).await;
    let retention = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}});
    lab.deploy(stateful_set("db", 1).merge(retention)).await;
    let witness = lab.witness().await;

    lab.grant(User::Alice, &[("get list watch delete", "deployments replicasets pods")]).await;
    let forbidden = lab.bailiff("delete deploy web --cascade=reap").user(User::Alice).await;
    forbidden.assert_code(1).assert_stderr("not deleted").assert_stderr("forbidden");
    assert!(deletes(&lab, User::Alice).await.is_empty());

    // Its Deployment would only scale it up again.
    let owned = lab.list(Kind::REPLICA_SET, "app=web").await.remove(0);
    let refused = lab.bailiff("delete --cascade=reap -o json rs").arg(owned.name()).await;
    assert_eq!(refused.assert_code(3).standing(owned.name()), "blocked controlled");
    // Scaling it would delete the claims that deleting it keeps.
    let refused = lab.bailiff("delete sts/db --cascade=reap -o json").await;
    assert_eq!(refused.assert_code(3).standing("db"), "blocked would-lose-claims");
    assert!(lab.writes(User::Bailiff).await.is_empty());
    assert!(witness.history().await.terminations().is_empty());

    let mut faults = [Fault::Delay(secs(4))].into_iter();
    let first_write_is_slow = move |request: &ProxiedRequest| {
        if request.is_write() { faults.next().unwrap_or(Fault::Pass) } else { Fault::Pass }
    };
    let proxy = lab.proxy(first_write_is_slow).await;
    let reap = lab.bailiff("delete deploy web --cascade=reap").through(&proxy).spawn();
    wait_until("the scaling is on its way", async || {
        proxy.requests().iter().any(|(request, _)| request.is_write())
    })
    .await;
    lab.patch(Kind::DEPLOYMENT, "web", json!({"spec": {"replicas": 3}})).await;

    reap.wait().await.assert_success();
    assert!(lab.list(Kind::POD, "app=web").await.is_empty());
    assert!(lab.find(Kind::DEPLOYMENT, "web").await.is_none());
    let writes = lab.writes(User::Bailiff).await;
    assert_eq!(writes[0].code, Some(409));
    let stored: Vec<_> =
        writes.iter().filter(|write| write.succeeded()).map(|write| write.verb.as_str()).collect();
    assert_eq!(stored, ["patch", "delete"]);
}
