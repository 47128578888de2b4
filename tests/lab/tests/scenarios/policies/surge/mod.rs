//! One more replica for a Deployment that cannot spare a pod, and taking it back.

mod rivals;

use super::*;

const MARK: &str = "bailiff/scaled";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

#[tokio::test]
async fn surge_adds_a_replica_only_where_that_helps() {
    let lab = Lab::start().await;
    it_keeps_the_budget_and_restores_the_size(&lab, "solo", 1).await;
    // Here the scale-down for one pod can meet the eviction of the next.
    it_keeps_the_budget_and_restores_the_size(&lab, "trio", 3).await;
    siblings_wait_while_the_owner_is_resized(&lab).await;
    it_declines_and_says_why(&lab).await;
    a_missing_grant_is_told_at_the_start(&lab).await;
    a_failed_sibling_does_not_turn_it_off(&lab).await;
    // Last, because its webhook refuses every eviction.
    scaling_back_spares_a_protected_sibling(&lab).await;
}

#[tokio::test]
async fn a_surge_is_undone_however_the_run_ends() {
    let lab = Lab::start().await;
    by_a_rerun_after_a_kill(&lab).await;
    by_a_rerun_that_finds_the_pod_gone(&lab).await;
    by_a_rerun_whose_node_is_gone(&lab).await;
    on_ctrl_c(&lab).await;
    but_not_over_someone_elses_change(&lab).await;
}

#[tokio::test]
async fn a_surge_for_a_pod_that_turns_out_to_stay_does_not_hold_up_its_sibling() {
    let lab = Lab::start().await;
    let denied = json!({"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}});
    the_sibling_goes_though_the_first_pod_stays(&lab, "denied", denied, 3).await;
    the_sibling_goes_though_the_first_pod_stays(
        &lab,
        "left",
        json!({"labels": {"cluster.x-k8s.io/drain": "skip"}}),
        0,
    )
    .await;
}

async fn the_sibling_goes_though_the_first_pod_stays(lab: &Lab, name: &str, metadata: Value, exit: i32) {
    let mut pods = deploy_tight(lab, name, 2).await;
    let mut run = surging_drain(lab, name).args(["--policy", "annotations", "--timeout", "90s"]).spawn();
    let event = run.wait_for_event("a pod to wait", |event| event["reason"]["code"] == "resizing").await;
    pods.sort_by_key(|pod| event["object"]["name"] == pod.name());
    let first = &pods[0];

    lab.patch(Kind::POD, &first.key(), json!({"metadata": metadata})).await;
    run.wait_for_line(r#""state":"restored""#).await;
    // Were the first extra replica to start now, the ReplicaSet might remove another pod in its place.
    wait_until("the owner is scaled up for the sibling", async || {
        sizes_written(lab, name).await == [3, 2, 3]
    })
    .await;
    lab.add_spare(name).await;

    run.wait().await.assert_code(exit);
    assert_eq!(lab.pod_names_on(&format!("{name}-node")).await, [first.name()]);
    assert_stays(lab, first).await;
    assert_unmarked_at(lab, name, 2).await;
}

#[tokio::test]
async fn a_pods_eviction_and_the_undoing_of_its_surge_never_overlap() {
    let lab = Lab::start().await;
    the_extra_replica_stays_while_the_eviction_is_under_way(&lab).await;
    the_pod_stays_while_the_undoing_is_under_way(&lab).await;
}

async fn set_skipped(lab: &Lab, pod: &Object, is_skipped: bool) {
    let labels = json!({"cluster.x-k8s.io/drain": is_skipped.then_some("skip")});
    lab.patch(Kind::POD, &pod.key(), json!({"metadata": {"labels": labels}})).await;
}

/// Adds a pod to the node that the `annotations` policy holds.
async fn add_anchor(lab: &Lab, name: &str) {
    let anchor = pod(&format!("{name}-anchor")).annotation(DO_NOT_DISRUPT, "true");
    lab.deploy(anchor.on(&format!("{name}-node"))).await;
}

/// Waits until the drain has decided again, by having it tell of a change to its anchor.
async fn wait_until_reconsidered(lab: &Lab, run: &mut Running, name: &str) {
    let change = json!({"metadata": {"annotations": {DO_NOT_DISRUPT: "24h"}}});
    lab.patch(Kind::POD, &format!("{name}-anchor"), change).await;
    run.wait_for_line(&format!("{DO_NOT_DISRUPT}=24h")).await;
}

async fn wait_for_room(lab: &Lab, name: &str) {
    wait_until("the budget has room", async || {
        lab.get(Kind::BUDGET, name).await["status"]["disruptionsAllowed"] == 1
    })
    .await;
}

/// Drains a Deployment's only pod, beside one that keeps the drain from ending.
async fn endless_drain(lab: &Lab, name: &str, proxy: &Proxy) -> (Running, Object) {
    let only = deploy_tight(lab, name, 1).await.remove(0);
    add_anchor(lab, name).await;
    let flags = ["--policy", "annotations", "--force", "--request-timeout", "10m"];
    let mut run = surging_drain(lab, name).args(flags).through(proxy).spawn();
    run.wait_for_line(r#""state":"scaled""#).await;
    (run, only)
}

async fn the_extra_replica_stays_while_the_eviction_is_under_way(lab: &Lab) {
    let proxy = lab.proxy(|request| if request.is_eviction() { Fault::Stall } else { Fault::Pass }).await;
    let (mut run, only) = endless_drain(lab, "leaving", &proxy).await;
    lab.add_spare("leaving").await;
    wait_until("its eviction is under way", async || proxy.has_stalled()).await;

    set_skipped(lab, &only, true).await;

    told(&mut run, "annotations", "drain-skip").await;
    wait_until_reconsidered(lab, &mut run, "leaving").await;
    assert_eq!(sizes_written(lab, "leaving").await, [2]);
    interrupt(run).await;
}

async fn the_pod_stays_while_the_undoing_is_under_way(lab: &Lab) {
    let proxy = lab.proxy(|_| Fault::Pass).await;
    let (mut run, only) = endless_drain(lab, "wavering", &proxy).await;
    let is_scaling = |request: &ProxiedRequest| request.is_write() && request.path.contains("/deployments/");
    proxy.set_rule(move |request| if is_scaling(request) { Fault::Stall } else { Fault::Pass });
    set_skipped(lab, &only, true).await;
    wait_until("the undoing is under way", async || proxy.has_stalled()).await;

    set_skipped(lab, &only, false).await;

    run.wait_for_event("it to wait", |event| event["reason"]["code"] == "resizing").await;
    lab.add_spare("wavering").await;
    wait_for_room(lab, "wavering").await;
    wait_until_reconsidered(lab, &mut run, "wavering").await;
    assert_stays(lab, &only).await;
}

fn surging_drain<'a>(lab: &'a Lab, name: &str) -> Invocation<'a> {
    drain(lab, &format!("{name}-node --policy surge --allow scale"))
}

/// A Deployment whose budget needs all its pods.
async fn deploy_tight(lab: &Lab, name: &str, replicas: u32) -> Vec<Object> {
    let pods = lab.deploy_in_pool(name, deployment(name, replicas)).await;
    lab.protect(budget(name).min_available(replicas)).await;
    pods
}

/// Starts a drain, and returns it with its only pod while the extra replica has nowhere to run.
async fn surge_half_way(lab: &Lab, name: &str) -> (Running, Object) {
    let pod = deploy_tight(lab, name, 1).await.remove(0);
    let mut run = surging_drain(lab, name).spawn();
    run.wait_for_line(r#""state":"scaled""#).await;
    let scaled = lab.get(Kind::DEPLOYMENT, name).await;
    assert_eq!(scaled["spec"]["replicas"], 2);
    assert!(scaled.annotation(MARK).is_some(), "nothing would tell a later run to undo it");
    (run, pod)
}

/// Each size that Bailiff has given a Deployment.
async fn sizes_written(lab: &Lab, name: &str) -> Vec<u64> {
    let writes = writes_to(lab, "deployments", name).await;
    let stored = writes.iter().filter(|write| write.succeeded());
    stored.filter_map(|write| write.body["spec"]["replicas"].as_u64()).collect()
}

async fn assert_unmarked_at(lab: &Lab, name: &str, replicas: u32) {
    let now = lab.get(Kind::DEPLOYMENT, name).await;
    assert_eq!(now["spec"]["replicas"], replicas, "the size of {name}");
    assert_eq!((now.annotation(MARK), now.label(MARK)), (None, None), "the marks of {name}");
}

async fn it_keeps_the_budget_and_restores_the_size(lab: &Lab, name: &str, replicas: u32) {
    deploy_tight(lab, name, replicas).await;
    lab.add_spare(name).await;
    let witness = lab.witness().await;

    let output = surging_drain(lab, name).await;
    output.assert_success().assert_stdout(r#""state":"restored""#);
    assert_empty(lab, &format!("{name}-node")).await;
    assert_unmarked_at(lab, name, replicas).await;
    assert_eq!(sizes_written(lab, name).await.into_iter().max(), Some(u64::from(replicas) + 1));

    let (selector, wanted) = (format!("app={name}"), replicas as usize);
    // The scale-down counts too, so it has to be over first.
    wait_until("the extra replica is gone", async || lab.list(Kind::POD, &selector).await.len() == wanted)
        .await;
    assert_eq!(witness.history().await.min_ready(&selector), wanted, "{output}");
}

/// Scaling back deletes a pod without asking the budget, so the room that the budget shows is not there.
async fn siblings_wait_while_the_owner_is_resized(lab: &Lab) {
    let mut pods = lab.deploy_in_pool("pair", deployment("pair", 2).never_stops()).await;
    lab.protect(budget("pair").min_available(2)).await;
    add_anchor(lab, "pair").await;
    let mut run = surging_drain(lab, "pair").args(["--policy", "annotations", "--force"]).spawn();
    let event = run.wait_for_event("a pod to wait", |event| event["reason"]["code"] == "resizing").await;
    pods.sort_by_key(|pod| event["object"]["name"] == pod.name());
    let (first, sibling) = (&pods[0], &pods[1]);
    assert_about(&event, sibling.name(), "waiting", &["default/pair", "extra replica"]);

    // The first pod never stops, so its replacement opens the budget while the extra replica is still there.
    lab.add_spare("pair").await;
    wait_until("the first pod is leaving", async || !lab.is_untouched(first).await).await;
    wait_for_room(lab, "pair").await;
    wait_until_reconsidered(lab, &mut run, "pair").await;

    assert_stays(lab, sibling).await;
    interrupt(run).await;
    assert_unmarked_at(lab, "pair", 2).await;
}

async fn it_declines_and_says_why(lab: &Lab) {
    let automatic = deploy_tight(lab, "automatic", 1).await;
    lab.create(json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "sizer", "namespace": "default"},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "automatic"},
            "maxReplicas": 5,
        },
    }))
    .await;
    let futile = lab.deploy_in_pool("futile", deployment("futile", 1)).await;
    lab.protect(budget("futile").max_unavailable(0)).await;

    let recreating = deployment("recreating", 1).merge(json!({"spec": {"strategy": {"type": "Recreate"}}}));
    let recreating = lab.deploy_in_pool("recreating", recreating).await;
    lab.protect(budget("recreating").min_available(1)).await;

    for (name, pods, code, fragment) in [
        ("recreating", recreating, "recreate", "Recreate"),
        ("automatic", automatic, "autoscaled", "sizer"),
        ("futile", futile, "surge-futile", "budget default/futile"),
    ] {
        let mut run = surging_drain(lab, name).spawn();
        assert_about(&told(&mut run, "surge", code).await, pods[0].name(), "waiting", &[fragment]);
        interrupt(run).await;
        assert!(writes_to(lab, "deployments", name).await.is_empty(), "{name} was written to");
        assert_stays(lab, &pods[0]).await;
    }
}

async fn a_missing_grant_is_told_at_the_start(lab: &Lab) {
    let only = deploy_tight(lab, "ungranted", 1).await.remove(0);

    let output = drain(lab, "ungranted-node --policy surge").await;

    assert_eq!(output.events()[0]["reason"]["code"], "needs-grant", "{output}");
    assert_eq!(
        output.assert_code(3).assert_says("--allow scale").standing(only.name()),
        "blocked needs-grant"
    );
    assert!(!lab.get(Kind::NODE, "ungranted-node").await.is_cordoned());
}

async fn a_failed_sibling_does_not_turn_it_off(lab: &Lab) {
    lab.add_spare("bereaved").await;
    let failed = lab.deploy(deployment("bereaved", 1).in_pool("bereaved")).await.remove(0);
    lab.set_cordoned("bereaved-spare", true).await;
    lab.add_to_pool("bereaved", "bereaved-node").await;
    lab.patch_status(Kind::POD, &failed.key(), json!({"phase": "Failed", "conditions": null})).await;
    lab.wait_for_ready("app=bereaved", 1).await;
    lab.set_cordoned("bereaved-spare", false).await;
    let budget = lab.protect(budget("bereaved").min_available(1)).await;
    assert_eq!(budget["status"]["expectedPods"], 2);

    surging_drain(lab, "bereaved").await.assert_success();

    assert_eq!(sizes_written(lab, "bereaved").await, [2, 1]);
}

/// Left to itself, a ReplicaSet deletes one of the pods that share a node.
async fn scaling_back_spares_a_protected_sibling(lab: &Lab) {
    let pods = deploy_tight(lab, "spared", 2).await;
    let protection = json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}});
    lab.patch(Kind::POD, &pods[0].key(), json!({"metadata": protection})).await;
    lab.add_spare("spared").await;
    let _webhook = lab.eviction_webhook("guard.example.com", |_| Admission::deny(429, "not now")).await;
    let run = surging_drain(lab, "spared").args(["--policy", "annotations"]).spawn();
    lab.wait_for_ready("app=spared", 3).await;

    interrupt(run).await;

    wait_until("one pod has gone", async || lab.list(Kind::POD, "app=spared").await.len() == 2).await;
    for pod in &pods {
        assert_stays(lab, pod).await;
    }
}

async fn by_a_rerun_after_a_kill(lab: &Lab) {
    let (run, _) = surge_half_way(lab, "killed").await;
    let witness = lab.witness().await;
    run.kill();
    assert_eq!(run.wait().await.code(), None);

    lab.add_spare("killed").await;
    surging_drain(lab, "killed").await.assert_success();
    assert_empty(lab, "killed-node").await;
    assert_unmarked_at(lab, "killed", 1).await;
    assert_eq!(sizes_written(lab, "killed").await, [2, 1]);
    assert_eq!(witness.history().await.min_ready("app=killed"), 1);
}

/// No pod on the node leads to the Deployment any more.
async fn by_a_rerun_that_finds_the_pod_gone(lab: &Lab) {
    let (run, pod) = surge_half_way(lab, "orphaned").await;
    run.kill();
    assert_eq!(run.wait().await.code(), None);
    lab.force_delete(Kind::POD, &pod.key()).await;

    // The drain of another node must not take it for its own.
    lab.add_nodes(["bystander-node"]).await;
    surging_drain(lab, "bystander").await.assert_success();
    assert_eq!(sizes_written(lab, "orphaned").await, [2]);

    surging_drain(lab, "orphaned").await.assert_success();
    assert_unmarked_at(lab, "orphaned", 1).await;
}

async fn by_a_rerun_whose_node_is_gone(lab: &Lab) {
    let (run, pod) = surge_half_way(lab, "vanished").await;
    run.kill();
    assert_eq!(run.wait().await.code(), None);
    lab.delete(Kind::NODE, "vanished-node").await;
    lab.force_delete(Kind::POD, &pod.key()).await;

    drain(lab, "-l pool=vanished --policy surge --allow scale").await.assert_success();

    assert_unmarked_at(lab, "vanished", 1).await;
}

async fn on_ctrl_c(lab: &Lab) {
    let (run, pod) = surge_half_way(lab, "stopped").await;
    interrupt(run).await.assert_stdout(r#""state":"restored""#);
    assert_unmarked_at(lab, "stopped", 1).await;
    assert_stays(lab, &pod).await;
}

async fn but_not_over_someone_elses_change(lab: &Lab) {
    let (run, _) = surge_half_way(lab, "resized").await;
    lab.patch(Kind::DEPLOYMENT, "resized", json!({"spec": {"replicas": 4}})).await;
    lab.add_spare("resized").await;
    run.wait().await.assert_success();
    assert_unmarked_at(lab, "resized", 4).await;
    let sizes = sizes_written(lab, "resized").await;
    assert!(sizes[1..].iter().all(|&size| size == 4), "it was given the sizes {sizes:?}");
}
