//! Pods that move, arrive or come back while a drain runs.

use super::*;

#[tokio::test]
async fn a_namesake_on_another_node_is_left_alone() {
    let lab = Lab::bare().await;
    lab.add_nodes(["elsewhere"]).await;
    tokio::join!(
        a_pod_that_has_moved_is_not_chased(&lab),
        a_removal_that_comes_too_late_misses(&lab, "evicted-0", ""),
        a_removal_that_comes_too_late_misses(&lab, "deleted-0", "--disable-eviction"),
    );
}

#[tokio::test]
async fn a_drain_keeps_up_with_a_node_that_changes() {
    let lab = Lab::bare().await;
    late_pods_meet_the_same_policy(&lab).await;
    a_terminating_namespace_is_named_and_waited_for(&lab).await;
    a_bind_in_flight_gets_time_to_land(&lab).await;
}

#[tokio::test]
async fn a_pod_that_comes_straight_back_ends_the_drain() {
    let lab = Lab::start().await;
    // Slow to stop, so that each replacement has landed before the pod that it replaces is gone.
    let returning = |name: &str| deployment(name, 1).stop_delay(secs(4));
    let (tolerant, _) = tokio::join!(
        returns_are_capped(&lab, "tolerant", returning("tolerant").tolerating("")),
        returns_are_capped(&lab, "pinned", returning("pinned").pinned_to("pinned-node")),
    );
    tolerant.assert_reason(WARNING, "tolerates-cordon", &["default/tolerant-"]);
}

/// kubernetes/kubernetes#138229: kubectl went on evicting a StatefulSet pod by name after it had moved.
async fn a_pod_that_has_moved_is_not_chased(lab: &Lab) {
    let original = place(lab, "web-0").await;
    guard(lab, "web-0").await;
    lab.deploy(pod("straggler").on("web-0-node").never_stops()).await;
    let mut run = drain(lab, "web-0-node --force").spawn();
    told(&mut run, "web-0", "budget-never-opens", &[]).await;
    wait_for_refusals(lab, "web-0", 1).await;
    assert!(writes_to(lab, "web-0").await.iter().any(|write| write.code == Some(429)));

    lab.force_delete(Kind::POD, "web-0").await;
    wait_until("the drain has seen it go", async || run.output().entered("web-0", "gone").is_some()).await;
    let attempts = writes_to(lab, "web-0").await.len();
    let namesake = lab.deploy(pod("web-0").on("elsewhere")).await.remove(0);
    lab.set_budget_status("web-0", 2, 1).await;
    lab.force_delete(Kind::POD, "straggler").await;

    run.wait().await.assert_success();
    assert!(lab.is_untouched(&namesake).await);
    let writes = writes_to(lab, "web-0").await;
    assert_eq!(writes.len(), attempts);
    assert!(writes.iter().all(|write| write.body["deleteOptions"]["preconditions"]["uid"] == original.uid()));
}

/// kubernetes/kubernetes#64923: an eviction hit whichever pod had the name.
async fn a_removal_that_comes_too_late_misses(lab: &Lab, name: &str, flags: &str) {
    place(lab, name).await;
    // Silent watches keep the view stale, and throttling holds the removal back until the pod is replaced.
    let rule = |removal: Fault| {
        move |request: &ProxiedRequest| {
            if request.is_watch() {
                Fault::Stall
            } else if request.is_write() && request.path.contains("/pods/") {
                removal
            } else {
                Fault::Pass
            }
        }
    };
    let proxy = lab.proxy(rule(Fault::Throttle(1))).await;
    let mut run = drain(lab, &format!("{name}-node --force {flags}")).through(&proxy).spawn();
    told(&mut run, name, "throttled", &[]).await;

    lab.force_delete(Kind::POD, name).await;
    let namesake = lab.deploy(pod(name).on("elsewhere")).await.remove(0);
    proxy.set_rule(rule(Fault::Pass));

    run.wait().await.assert_success().assert_state(name, "gone");
    assert!(lab.is_untouched(&namesake).await);
    let codes: Vec<_> = writes_to(lab, name).await.iter().map(|write| write.code).collect();
    assert_eq!(codes, [Some(409)]);
}

/// aws/karpenter-provider-aws#4310: a pod landed after the last check, and went down with the node.
async fn late_pods_meet_the_same_policy(lab: &Lab) {
    place_as(lab, "early", Workload::never_stops).await;
    let mut run = drain(lab, "early-node --force").spawn();
    wait_until_terminating(lab, "early").await;

    lab.create(pod("late").on("early-node")).await;
    let precious = lab.create(pod("precious").on("early-node").empty_dir()).await;
    told(&mut run, "precious", "local-data", &[]).await;
    lab.force_delete(Kind::POD, "early").await;

    run.wait().await.assert_code(3).assert_state("late", "evicted").assert_state("early-node", "blocked");
    assert_eq!(lab.pod_names_on("early-node").await, ["precious"]);
    assert!(lab.is_untouched(&precious).await);
}

/// aws/karpenter-provider-aws#4310: the scheduler may have chosen the node just before the cordon.
async fn a_bind_in_flight_gets_time_to_land(lab: &Lab) {
    lab.add_nodes(["quiet"]).await;
    lab.create(pod("unbound")).await;

    drain(lab, "quiet").await.assert_success();

    let cordon = writes_to(lab, "quiet").await.remove(0);
    let requests = lab.requests(User::Bailiff).await;
    let last_look = requests
        .iter()
        .rfind(|request| {
            request.verb == "list" && request.resource == "pods" && request.uri.contains("quiet")
        })
        .expect("the node's pods were never listed");
    assert!(seconds_between(cordon.time, last_look.time) >= 0.5, "there was no quiet period");
}

/// kubernetes-sigs/cluster-api#6894: a ReplicaSet put its pod back on the node, and the drain never ended.
async fn returns_are_capped(lab: &Lab, name: &str, workload: Workload) -> Output {
    let home = format!("{name}-node");
    lab.add_to_pool(name, &home).await;
    lab.deploy(workload.in_pool(name)).await;

    let output = drain(lab, &home).await;

    output.assert_code(3);
    let remaining = lab.pods_on(&home).await;
    assert_eq!(remaining.len(), 1, "{output}");
    output.assert_reason(remaining[0].name(), "comes-back", &["--pod-selector"]);
    let report = output.events().pop().expect("there is a report");
    assert_eq!(report["remaining"][0]["object"]["uid"], remaining[0].uid());
    let writes = lab.writes(User::Bailiff).await;
    let evicted = writes.iter().filter(|write| write.is_eviction() && write.succeeded());
    assert!(evicted.filter(|write| write.name.starts_with(name)).count() <= 3, "{output}");
    output
}

/// kubernetes/kops#5988: evictions are forbidden in a namespace that is being deleted.
async fn a_terminating_namespace_is_named_and_waited_for(lab: &Lab) {
    lab.create(namespace("closing")).await;
    place_as(lab, "tenant", |pod| pod.namespace("closing")).await;
    lab.delete(Kind::NAMESPACE, "closing").await;
    let path = format!("{}/eviction?dryRun=All", Kind::POD.path("closing/tenant"));
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "tenant"}});
    wait_until("admission knows that the namespace is terminating", async || {
        lab.request(Method::POST, &path, Some(eviction.clone())).await.is_err()
    })
    .await;
    let mut run = drain(lab, "tenant-node --force").spawn();

    told(&mut run, "tenant", "namespace-terminating", &["closing"]).await;
    // As the namespace controller would.
    lab.delete(Kind::POD, "closing/tenant").await;

    run.wait().await.assert_success().assert_state("tenant", "gone");
    assert!(lab.pods_on("tenant-node").await.is_empty());
}
