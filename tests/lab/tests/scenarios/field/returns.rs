//! Pods that something puts back on the node.

use super::*;

#[tokio::test]
async fn pods_that_come_back_are_left_or_named() {
    let lab = Lab::start().await;
    tokio::join!(
        a_foreign_daemon_sets_pod_is_left_on_request(&lab),
        a_foreign_daemon_sets_pod_is_otherwise_evicted_once(&lab),
        a_failing_daemon_sets_pods_are_left(&lab),
        a_bare_pod_that_keeps_coming_back_is_named(&lab, "eager", Comeback::WhileTerminating),
        a_bare_pod_that_keeps_coming_back_is_named(&lab, "patient", Comeback::OnceGone),
        a_bare_pod_that_keeps_coming_back_is_named(&lab, "namesake", Comeback::AsNamesake),
        a_pod_that_comes_back_under_a_new_controller_is_named(&lab),
    );
}

/// Runs the pod `agent` on the node of a new site, under a DaemonSet of another API group.
async fn foreign_agent(lab: &Lab, site: &str) -> StandIn {
    add_site(lab, site).await;
    let agent = at(site, pod("agent").on(&format!("{site}-node")).stop_delay(secs(2)));
    lab.custom_controller("DaemonSet", agent, Comeback::WhileTerminating).await
}

/// openkruise/kruise#1831: no node that ran an Advanced DaemonSet's pod could be drained.
async fn a_foreign_daemon_sets_pod_is_left_on_request(lab: &Lab) {
    let _controller = foreign_agent(lab, "kruise").await;
    let agent = lab.get(Kind::POD, "kruise/agent").await;
    lab.deploy(at("kruise", deployment("web", 1))).await;

    drain(lab, "kruise-node --ignore-daemonsets").await.assert_success();

    assert_eq!(lab.pod_names_on("kruise-node").await, ["agent"]);
    assert!(lab.is_untouched(&agent).await);
}

/// kubectl needs no flag for such a pod, so a script that works with kubectl may have none.
async fn a_foreign_daemon_sets_pod_is_otherwise_evicted_once(lab: &Lab) {
    let _controller = foreign_agent(lab, "flagless").await;

    let output = drain(lab, "flagless-node").await;

    output.assert_success();
    assert_eq!(evicted_in(lab, "flagless").await, ["agent"]);
    assert_eq!(lab.pod_names_on("flagless-node").await, ["agent-1"]);
    assert!(warns_of(&output, "agent"), "{output}");
}

/// kubernetes-sigs/cluster-api#12640: under disk pressure, a DaemonSet's pod failed each time that it was
/// made.
async fn a_failing_daemon_sets_pods_are_left(lab: &Lab) {
    add_site(lab, "pressed").await;
    lab.deploy(at("pressed", daemon_set("logger"))).await;
    let slow = lab.deploy(at("pressed", deployment("slow", 1).never_stops().grace(300))).await.remove(0);
    let _pressure = lab.disk_pressure("pressed", "logger");
    let run = drain(lab, "pressed-node --ignore-daemonsets").spawn();
    wait_until_terminating(lab, &slow.key()).await;

    for _ in 0..2 {
        let failed = wait_for("the DaemonSet's pod has failed", async || {
            lab.pods_on("pressed-node").await.into_iter().find(|pod| pod.phase() == "Failed")
        })
        .await;
        wait_until("it has been cleared away", async || lab.find(Kind::POD, &failed.key()).await.is_none())
            .await;
    }
    lab.force_delete(Kind::POD, &slow.key()).await;

    run.wait().await.assert_success();
    assert_eq!(evicted_in(lab, "pressed").await, [slow.name()]);
}

/// operator-framework/operator-lifecycle-manager#1677: a catalog's pod has no controller and tolerates the
/// cordon, and its operator makes it again.
async fn a_bare_pod_that_keeps_coming_back_is_named(lab: &Lab, site: &str, comeback: Comeback) {
    let home = format!("{site}-node");
    add_site(lab, site).await;
    let _operator = lab.recreator(at(site, pod("catalog").tolerating("")), comeback).await;
    // It keeps the drain from ending between one catalog and the next.
    lab.deploy(at(site, pod("slow").stop_delay(secs(10)))).await;

    let output = drain(lab, &format!("{home} --force")).await;

    output.assert_code(3);
    let evictions = evicted_in(lab, site).await.iter().filter(|name| name.starts_with("catalog")).count();
    assert!((1..=3).contains(&evictions), "{evictions} evictions in {output}");
    let pods = lab.pods_on(&home).await;
    let last = pods.iter().find(|pod| !pod.is_terminating()).expect("the catalog has a pod");
    output.assert_reason(last.name(), "comes-back", &[]);
}

/// An operator that makes a Job for each attempt.
async fn a_pod_that_comes_back_under_a_new_controller_is_named(lab: &Lab) {
    add_site(lab, "renamed").await;
    lab.deploy(at("renamed", pod("anchor").never_stops())).await;
    let attempt = async |number: u32| {
        let name = format!("attempt-{number}");
        // Of a kind that is not served, which the garbage collector leaves alone.
        let owner = controlled_by("example.com/v1", "Attempt", &name, &name);
        lab.create(at("renamed", pod(&name).on("renamed-node").never_stops().merge(owner))).await.key()
    };
    let first = attempt(0).await;
    let mut run = drain(lab, "renamed-node --force").spawn();
    wait_until_terminating(lab, &first).await;
    wait_until_terminating(lab, &attempt(1).await).await;

    attempt(2).await;

    told(&mut run, "attempt-2", "comes-back", &[]).await;
}
