//! `bailiff sweep`. The lab runs no pod garbage collector of its own.

use bailiff_lab::*;
use jiff::Timestamp;

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
const FINALIZER: &str = "example.com/hold";

async fn pod_names(lab: &Lab) -> Vec<String> {
    let mut names: Vec<_> = lab.list(Kind::POD, "").await.iter().map(|each| each.name().to_owned()).collect();
    names.sort();
    names
}

/// Creates a pod in a phase that stays as it is.
async fn create_in(lab: &Lab, phase: &str, manifest: Workload) -> Object {
    let key = lab.create(manifest.ignored_by_kubelet()).await.key();
    lab.patch_status(Kind::POD, &key, json!({"phase": phase})).await
}

/// Creates a running pod, and deletes it with no kubelet to finish that.
async fn create_terminating(lab: &Lab, manifest: Workload) -> Object {
    let key = create_in(lab, "Running", manifest).await.key();
    lab.delete(Kind::POD, &key).await;
    lab.get(Kind::POD, &key).await
}

fn time(object: &Object, field: &str) -> Timestamp {
    object["metadata"][field].as_str().expect("the time is set").parse().unwrap()
}

/// Bailiff's one delete of a pod, which must have been pinned and without grace.
async fn delete_of(lab: &Lab, removed: &Object) -> AuditEntry {
    let mut deletes = lab.writes(User::Bailiff).await;
    deletes.retain(|write| write.verb == "delete" && write.name == removed.name() && !write.is_dry_run());
    assert_eq!(deletes.len(), 1, "{deletes:?}");
    assert_eq!(deletes[0].body["preconditions"]["uid"], removed.uid());
    assert_eq!(deletes[0].body["gracePeriodSeconds"], 0);
    deletes.remove(0)
}

fn with_quarantine(lab: &Lab, seconds: u32) -> Invocation<'_> {
    let config =
        format!("version: 1\nbase: {{policy: standard, settings: {{quarantineSeconds: {seconds}}}}}\n");
    lab.bailiff("sweep --config").arg(lab.write_file(&format!("quarantine-{seconds}.yaml"), config))
}

#[tokio::test]
async fn finished_pods_above_the_threshold_go_in_upstreams_order() {
    let lab = Lab::bare().await;
    lab.add_nodes(["a"]).await;
    lab.create(namespace("east")).await;
    for phase in ["Pending", "Running", "Unknown"] {
        create_in(&lab, phase, pod(&phase.to_lowercase()).on("a")).await;
    }
    let oldest = create_in(&lab, "Succeeded", pod("z-oldest").namespace("east").on("a")).await;
    let second = time(&oldest, "creationTimestamp").as_second();
    wait_until("the next pods will be younger", async || Timestamp::now().as_second() > second).await;
    // Most likely within one second, which leaves it to their names.
    let mut younger = Vec::new();
    for (name, phase) in [("c", "Failed"), ("b", "Succeeded"), ("a", "Failed")] {
        younger.push(create_in(&lab, phase, pod(name).on("a")).await);
    }
    younger.sort_by_key(|each| (time(each, "creationTimestamp"), each.key()));
    create_in(&lab, "Failed", pod("y-evicted").on("a")).await;
    lab.patch_status(Kind::POD, "y-evicted", json!({"reason": "Evicted"})).await;
    let witness = lab.witness().await;
    let sweep = |args: &str| lab.bailiff(&format!("sweep --terminated-threshold {args}"));

    lab.bailiff("sweep").await.assert_success();
    for args in ["0", "-1", "5", "1 -n east"] {
        sweep(args).await.assert_success();
    }
    sweep("4 --dry-run=client").await.assert_success().assert_stdout("pod/y-evicted deleted");
    assert!(lab.writes(User::Bailiff).await.is_empty());
    sweep("4 --dry-run=server").await.assert_success().assert_stdout("pod/y-evicted deleted");
    assert!(witness.history().await.changes().is_empty());

    for threshold in ["4", "3", "2", "1"] {
        sweep(threshold).await.assert_success();
    }

    let history = witness.history().await;
    let order: Vec<_> = history.removals().into_iter().map(|seen| seen.name.as_str()).collect();
    assert_eq!(order, ["y-evicted", "z-oldest", younger[0].name(), younger[1].name()]);
    assert_eq!(pod_names(&lab).await, [younger[2].name(), "pending", "running", "unknown"]);
    delete_of(&lab, &oldest).await;
    // A pod that has finished keeps the phase that it ended in.
    assert!(lab.writes(User::Bailiff).await.iter().all(|write| write.verb == "delete"));
}

#[tokio::test]
async fn pods_of_a_missing_node_go_after_a_quarantine() {
    let lab = Lab::bare().await;
    create_in(&lab, "Running", pod("lucky").on("returning")).await;

    let by_default = lab.bailiff("sweep --dry-run=client -o json").await;
    assert_eq!(by_default.assert_success().standing("lucky"), "left quarantine");
    with_quarantine(&lab, 600).arg("--timeout=2s").await.assert_code(4);
    let mut patient = with_quarantine(&lab, 600).spawn();
    patient.wait_for_line("pod default/lucky waiting").await;
    lab.add_nodes(["returning"]).await;
    patient.wait().await.assert_success().assert_stdout("pod default/lucky left");
    assert!(lab.writes(User::Bailiff).await.is_empty());

    let orphan = create_in(&lab, "Running", pod("orphan").on("gone")).await;
    create_in(&lab, "Running", pod("held").on("gone").finalizer(FINALIZER)).await;
    let done = create_in(&lab, "Succeeded", pod("done").on("gone").finalizer(FINALIZER)).await;
    let started = Timestamp::now();
    let swept = with_quarantine(&lab, 2).args(["-o", "json"]).await;

    assert_eq!(swept.assert_code(3).standing("orphan"), "deleted node-gone");
    assert_eq!(swept.standing("held"), "blocked finalizers");
    assert_eq!(pod_names(&lab).await, ["done", "held", "lucky"]);
    assert!(delete_of(&lab, &orphan).await.time >= started + secs(2));
    let held = lab.get(Kind::POD, "held").await;
    assert_eq!(held.phase(), "Failed");
    assert_eq!(held.condition("DisruptionTarget").expect("it is marked")["status"], "True");
    // A Job has yet to count this one, and would take a mark for a failure.
    let swept_done = lab.get(Kind::POD, "done").await;
    assert!(swept_done.is_terminating(), "{swept}");
    assert_eq!(swept_done["status"], done["status"]);
}

#[tokio::test]
async fn a_node_that_only_the_watch_has_missed_keeps_its_pods() {
    const LIVE_READ: &str = "/api/v1/nodes/late";
    let lab = Lab::bare().await;
    create_in(&lab, "Running", pod("web").on("late")).await;
    let rule = |live_read: Fault| {
        move |request: &ProxiedRequest| match request.path.as_str() {
            "/api/v1/nodes" if request.is_watch() => Fault::Stall,
            LIVE_READ => live_read,
            _ => Fault::Pass,
        }
    };
    // Until the node is there, the live read fails, which must not count as its absence either.
    let proxy = lab.proxy(rule(Fault::Cut)).await;
    let live_reads = |fault: Fault| {
        proxy.requests().iter().filter(|(request, met)| request.path == LIVE_READ && *met == fault).count()
    };
    let mut sweep = with_quarantine(&lab, 1).through(&proxy).spawn();
    wait_until("the node is read live", async || live_reads(Fault::Cut) > 0 || !sweep.is_running()).await;

    lab.add_nodes(["late"]).await;
    proxy.set_rule(rule(Fault::Pass));
    wait_until("a live read has been acted on", async || live_reads(Fault::Pass) > 1 || !sweep.is_running())
        .await;
    proxy.set_rule(|_| Fault::Pass);
    proxy.cut_connections();

    let output = sweep.wait().await;
    assert!(lab.writes(User::Bailiff).await.is_empty(), "{output}");
    output.assert_success().assert_stdout("pod default/web left");
}

#[tokio::test]
async fn terminating_pods_go_only_where_nothing_can_be_running() {
    let lab = Lab::bare().await;
    lab.create_all([
        node("up"),
        node("unreachable").not_ready(),
        node("off").not_ready().taint(OUT_OF_SERVICE, "NoSchedule"),
        node("back").taint(OUT_OF_SERVICE, "NoExecute"),
    ])
    .await;
    for name in ["up", "unreachable", "back"] {
        // However late it is.
        create_terminating(&lab, pod(&format!("on-{name}")).on(name).grace(1)).await;
    }
    // However early it is.
    let off = create_terminating(&lab, pod("on-off").on("off").grace(3600)).await;
    create_in(&lab, "Running", pod("not-deleted").on("off")).await;
    lab.create(pod("not-scheduled")).await;

    lab.bailiff("sweep --node up").await.assert_success();
    lab.bailiff("sweep -n kube-system").await.assert_success();
    lab.bailiff("sweep --node nowhere").await.assert_code(1).assert_stderr("nowhere");
    assert!(lab.writes(User::Bailiff).await.is_empty());
    let alice = || lab.bailiff("sweep").user(User::Alice);
    lab.grant(User::Alice, &[("get list watch", "pods")]).await;
    // Nodes that cannot be read are not missing.
    alice().await.assert_code(1).assert_stderr("forbidden").assert_stderr("nodes");
    lab.grant(User::Alice, &[("get list watch", "nodes")]).await;
    alice().await.assert_code(1).assert_stderr("forbidden").assert_stderr("on-off");

    let swept = lab.bailiff("sweep -o json").await;

    assert_eq!(swept.assert_success().standing("on-off"), "deleted out-of-service");
    delete_of(&lab, &off).await;
    assert_eq!(pod_names(&lab).await, ["not-deleted", "not-scheduled", "on-back", "on-unreachable", "on-up"]);

    // Only a finalizer can keep such a pod, and a Job's is waiting for the pod to have failed.
    lab.create(pod("tracked").finalizer(FINALIZER)).await;
    lab.delete(Kind::POD, "tracked").await;
    lab.bailiff("sweep").await.assert_code(3).assert_stderr(FINALIZER);
    let tracked = lab.get(Kind::POD, "tracked").await;
    assert_eq!(tracked.phase(), "Failed");
    assert_eq!(tracked["metadata"]["finalizers"], json!([FINALIZER]));
    assert!(tracked.condition("DisruptionTarget").is_none());
}

#[tokio::test]
async fn pods_are_forced_out_after_the_lesser_of_their_grace_and_the_maximum() {
    let lab = Lab::bare().await;
    lab.create_all([node("down").not_ready(), node("other").not_ready(), node("up")]).await;
    create_in(&lab, "Running", pod("not-deleted").on("down")).await;
    create_terminating(&lab, pod("elsewhere").on("other").grace(1)).await;
    create_terminating(&lab, pod("healthy").on("up").grace(1)).await;
    let long = create_terminating(&lab, pod("long").on("down").grace(7200)).await;
    let force = |args: &str| lab.bailiff(&format!("sweep --allow force-delete {args}"));

    force("--max-grace 1s").await.assert_code(2);
    let ready = force("--node up --max-grace 1s -o json").await;
    assert_eq!(ready.assert_code(3).standing("healthy"), "blocked node-ready");
    lab.bailiff("sweep --node down --max-grace 1s")
        .await
        .assert_code(3)
        .assert_stderr("--allow force-delete");
    force("--node down").await.assert_success();
    force("--node down --max-grace 0s --dry-run=client")
        .await
        .assert_success()
        .assert_stdout("pod/long removed");
    assert!(lab.writes(User::Bailiff).await.is_empty());

    // A sweep that slept until the latest deadline would leave this one for an hour.
    let short = create_terminating(&lab, pod("short").on("down").grace(4)).await;
    let mut sweep = force("--node down --max-grace 1h").spawn();
    sweep.wait_for_line("pod/short removed, but not confirmed stopped").await;
    assert!(delete_of(&lab, &short).await.time >= time(&short, "deletionTimestamp"));
    sweep.wait_for_line("pod default/long waiting").await;
    sweep.interrupt();
    sweep.wait().await.assert_code(130);

    let impatient = force("--node down --max-grace 2s -o json").await;

    assert_eq!(impatient.assert_success().standing("long"), "removed overstayed");
    delete_of(&lab, &long).await;
    assert_eq!(pod_names(&lab).await, ["elsewhere", "healthy", "not-deleted"]);
    for forced in [&short, &long] {
        wait_until(&format!("an Event records that {forced:?} was forced"), async || {
            let events = lab.list(Kind::EVENT, "").await;
            events.iter().any(|event| {
                event["reason"] == "ForceDeleted" && event["involvedObject"]["uid"] == forced.uid()
            })
        })
        .await;
    }
}

#[tokio::test]
async fn time_alone_never_forces_a_pod_that_a_second_copy_could_harm() {
    let lab = Lab::bare().await;
    lab.create(node("down").not_ready()).await;
    for (name, mode) in
        [("once", "ReadWriteOnce"), ("once-pod", "ReadWriteOncePod"), ("many", "ReadWriteMany")]
    {
        lab.create(json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "namespace": "default"},
            "spec": {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}},
        }))
        .await;
    }
    for name in ["once", "once-pod", "many", "no-such-claim"] {
        let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": name}});
        create_terminating(&lab, pod(name).on("down").merge(json!({"spec": {"volumes": [volume]}}))).await;
    }
    let set = lab.create(stateful_set("db", 1)).await;
    let owner = json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "name": "db",
        "uid": set.uid(),
        "controller": true,
    });
    create_terminating(&lab, pod("db-0").on("down").merge(json!({"metadata": {"ownerReferences": [owner]}})))
        .await;
    let command = "sweep --node down --max-grace 1s --allow force-delete -o json";
    let protected = ["db-0", "no-such-claim", "once", "once-pod"];

    lab.grant(User::Alice, &[("get list watch delete", "pods nodes"), ("create", "events")]).await;
    let blind = lab.bailiff(command).user(User::Alice).await;
    assert_eq!(blind.assert_code(3).standing("many"), "blocked single-writer");
    assert!(lab.writes(User::Alice).await.is_empty());

    let swept = lab.bailiff(command).await;
    assert_eq!(swept.assert_code(3).standing("many"), "removed overstayed");
    for name in protected {
        assert_eq!(swept.standing(name), "blocked single-writer", "{name}");
    }
    assert_eq!(pod_names(&lab).await, protected);

    // A person's word that the machine is off does release them.
    let taint = json!({"key": OUT_OF_SERVICE, "value": "nodeshutdown", "effect": "NoExecute"});
    lab.patch(Kind::NODE, "down", json!({"spec": {"taints": [taint]}})).await;
    lab.bailiff(command).await.assert_success();
    assert!(pod_names(&lab).await.is_empty());
}
