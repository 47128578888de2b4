//! `--timeout`, `--deadline` and Ctrl-C.

use super::*;

/// Longer than the lab waits for a command, so that only cancelling a request can end a drain in time.
const PATIENT: &str = "--request-timeout 10m";

#[tokio::test]
async fn time_limits_are_kept_and_are_never_success() {
    let lab = Lab::bare().await;
    tokio::join!(each_node_gets_its_own_timeout(&lab), a_deadline_alone_breaks_no_budget(&lab));
    tokio::join!(a_slow_server_does_not_stretch_a_limit(&lab), the_grant_alone_breaks_no_budget(&lab));
}

#[tokio::test]
async fn with_the_grant_held_pods_get_their_grace_before_the_deadline() {
    let lab = Lab::bare().await;
    a_held_pod_is_deleted_at_the_last_call(&lab).await;
    a_node_that_waits_for_its_turn_meets_the_deadline_too(&lab).await;
}

#[tokio::test]
async fn ctrl_c_says_where_things_stand_and_the_same_command_finishes() {
    let lab = Lab::bare().await;
    let held = place(&lab, "held").await;
    lab.deploy(pod("hanging").on("held-node")).await;
    guard(&lab, "held").await;
    let is_hanging = |request: &ProxiedRequest| request.path.ends_with("/hanging/eviction");
    let proxy = lab.proxy(move |request| if is_hanging(request) { Fault::Stall } else { Fault::Pass }).await;
    let command = format!("drain held-node --force {PATIENT}");
    let mut run = lab.bailiff(&command).through(&proxy).spawn();
    run.wait_for_line("pod default/held waiting:").await;
    wait_until("an eviction hangs", async || proxy.requests().iter().any(|(request, _)| is_hanging(request)))
        .await;

    run.interrupt();

    let output = run.wait().await;
    output.assert_code(130).assert_never_says("node/held-node drained");
    output.assert_stderr("held-node").assert_stderr("budget default/held").assert_stderr("default/hanging");
    assert!(lab.is_untouched(&held).await);
    assert!(is_cordoned(&lab, "held-node").await);

    lab.set_budget_status("held", 2, 1).await;
    lab.bailiff(&command).await.assert_success().assert_stdout("node/held-node already cordoned");
    assert!(lab.pods_on("held-node").await.is_empty());
}

#[track_caller]
fn time_of(output: &Output, subject: &str, state: &str) -> Timestamp {
    let Some(event) = output.entered(subject, state) else {
        panic!("{subject} was never {state} in {output}")
    };
    event["time"].as_str().and_then(|time| time.parse().ok()).expect("an event has a time")
}

/// As in kubectl, the clock starts anew for each node, and a node that fails does not stop the next.
async fn each_node_gets_its_own_timeout(lab: &Lab) {
    for name in ["first", "second"] {
        place(lab, name).await;
        guard(lab, name).await;
    }
    place(lab, "third").await;

    let output = drain(lab, "first-node second-node third-node --force --timeout 6s").await;

    output.assert_code(4).assert_state("first-node", "timed-out").assert_state("third-node", "drained");
    let began = time_of(&output, "second-node", "draining");
    assert!(began >= time_of(&output, "first-node", "timed-out"), "{output}");
    // kubectl looks at the clock only between retries, and would take 10 s.
    let given = seconds_between(began, time_of(&output, "second-node", "timed-out"));
    assert!((5.99..8.0).contains(&given), "the node got {given} s in {output}");
    assert!(lab.pods_on("third-node").await.is_empty());
}

/// kubernetes-sigs/karpenter#2350, without the opt-in. The deadline is for all nodes together.
async fn a_deadline_alone_breaks_no_budget(lab: &Lab) {
    let held = place_as(lab, "kept", |pod| pod.grace(1)).await;
    guard(lab, "kept").await;
    let unreached = place(lab, "unreached").await;

    let output = drain(lab, "kept-node unreached-node --force --deadline 6s --timeout 1h").await;

    output.assert_code(4).assert_state("kept-node", "timed-out").assert_state("unreached-node", "timed-out");
    assert!(output.elapsed >= secs(6));
    assert!(lab.is_untouched(&held).await && lab.is_untouched(&unreached).await);
}

/// A timeout is a reason to give up, and only a deadline is one to go past a budget.
async fn the_grant_alone_breaks_no_budget(lab: &Lab) {
    let held = place_as(lab, "spared", |pod| pod.grace(1)).await;
    guard(lab, "spared").await;

    drain(lab, "spared-node --force --timeout 6s --allow bypass-budget").await.assert_code(4);

    assert!(lab.is_untouched(&held).await);
}

/// gardener/machine-controller-manager#785: a two-hour drain ran for eleven, as each call was slow.
async fn a_slow_server_does_not_stretch_a_limit(lab: &Lab) {
    let held = place(lab, "slow").await;
    let evictions = lab.proxy(|request| if request.is_eviction() { Fault::Stall } else { Fault::Pass }).await;
    let everything = lab.proxy(|_| Fault::Stall).await;

    for (proxy, limit) in
        [(&evictions, "--timeout 12s"), (&everything, "--timeout 1s"), (&everything, "--deadline 1s")]
    {
        drain(lab, &format!("slow-node --force {limit} {PATIENT}")).through(proxy).await.assert_code(4);
    }

    assert!(evictions.has_stalled());
    assert!(lab.is_untouched(&held).await);
}

/// When the pod's delete reached the server, in seconds after its node's cordon.
async fn deleted_after(lab: &Lab, name: &str) -> f64 {
    let cordon = writes_to(lab, &format!("{name}-node")).await.remove(0);
    let writes = writes_to(lab, name).await;
    let Some(delete) = writes.iter().find(|write| write.verb == "delete" && write.succeeded()) else {
        panic!("{name} was never deleted: {writes:?}");
    };
    seconds_between(cordon.time, delete.time)
}

/// kubernetes-sigs/karpenter#2350: on a spot notice, held pods died with the node and got no SIGTERM.
async fn a_held_pod_is_deleted_at_the_last_call(lab: &Lab) {
    place_as(lab, "spot", |pod| pod.grace(5)).await;
    guard(lab, "spot").await;
    lab.deploy(pod("free").on("spot-node").grace(5)).await;
    let witness = lab.witness().await;

    let output = drain(lab, "spot-node --force --deadline 25s --allow bypass-budget").await;

    output.assert_success().assert_reason(WARNING, "deadline", &["default/spot"]);
    let after = deleted_after(lab, "spot").await;
    assert!((5.0..13.0).contains(&after), "it was deleted {after} s after the cordon");
    let writes = writes_to(lab, "spot").await;
    assert!(writes[0].is_eviction(), "the budget gets its chance first");
    assert!(writes.iter().any(|write| write.body["status"]["conditions"][0]["type"] == "DisruptionTarget"));
    assert!(writes_to(lab, "free").await.iter().all(AuditEntry::is_eviction));
    let graces: Vec<_> = witness.history().await.terminations().iter().map(|pod| pod.grace).collect();
    assert_eq!(graces, [Some(5), Some(5)]);
}

/// The second node's pod needs more grace, so its last call comes while the first node is still held.
async fn a_node_that_waits_for_its_turn_meets_the_deadline_too(lab: &Lab) {
    for (name, grace) in [("brief", 5), ("lengthy", 12)] {
        place_as(lab, name, |pod| pod.grace(grace)).await;
        guard(lab, name).await;
    }

    drain(lab, "brief-node lengthy-node --force --deadline 31s --allow bypass-budget").await.assert_success();

    let after = deleted_after(lab, "lengthy").await;
    assert!(after < 12.0, "it was deleted {after} s after the cordon, too late for its 12 s of grace");
}
