//! How pods stop: grace, `preStop` and deadlines.

use super::*;

const IGNORES_SIGTERM: &str = "trap '' TERM; sleep inf";

/// The exit code of a process that SIGKILL has ended.
const KILLED: i32 = 137;

#[tokio::test]
async fn a_pod_gets_its_grace_and_no_more() {
    let lab = Lab::start().await;
    let _machine = lab.boot("node-1").await;

    the_played_kubelet_reports_an_end_as_the_real_one_does(&lab).await;
    a_pod_that_ignores_sigterm_lasts_its_grace(&lab).await;
    pre_stop_runs_first_and_spends_the_grace(&lab).await;
    a_held_pod_that_ignores_sigterm_has_gone_by_the_deadline(&lab).await;
}

/// Runs a bare pod on the real node.
async fn run(lab: &Lab, pod: Workload) -> Object {
    lab.deploy(pod.on("node-1")).await.remove(0)
}

/// Drains the real node, which must succeed, and returns it to service for the next case.
async fn drain(lab: &Lab, flags: &str) {
    lab.bailiff(&format!("drain node-1 --force {flags}")).timeout(DRAIN_TIMEOUT).await.assert_success();
    assert!(lab.pods_on("node-1").await.is_empty());
    lab.bailiff("uncordon node-1").await.assert_success();
}

/// Asserts that the only pod to leave was given this grace, and was there for all of it.
#[track_caller]
fn assert_lasted(history: &History, grace: i64) {
    let (began, went) = (history.terminations()[0], history.removals()[0]);
    assert_eq!(began.grace, Some(grace));
    let lasted = went.time.duration_since(began.time);
    assert!(lasted.as_secs() >= grace, "{} lasted {lasted:#}", began.name);
}

/// The other scenarios take this on trust.
async fn the_played_kubelet_reports_an_end_as_the_real_one_does(lab: &Lab) {
    lab.add_nodes(["played"]).await;
    let played = lab.deploy(pod("played").on("played")).await.remove(0);
    let real = run(lab, pod("real").running(&on_sigterm("exit 143"))).await;

    lab.bailiff("delete pod played real").await.assert_success();

    let report = |pod: &Object| {
        json!({
            "phase": pod.phase(),
            "ready": [pod.is_ready(), container(pod)["ready"]],
            "started": container(pod)["started"],
            "end": [end_of(pod)["exitCode"], end_of(pod)["reason"]],
            "grace": pod["metadata"]["deletionGracePeriodSeconds"],
        })
    };
    assert_eq!(report(&played), report(&real));
    assert_eq!(report(&last_state(lab, &played).await), report(&last_state(lab, &real).await));
}

async fn a_pod_that_ignores_sigterm_lasts_its_grace(lab: &Lab) {
    let deaf = run(lab, pod("deaf").running(IGNORES_SIGTERM).grace(15)).await;
    let witness = lab.witness().await;

    drain(lab, "").await;

    assert_lasted(&witness.history().await, 15);
    assert_eq!(end_of(&last_state(lab, &deaf).await)["exitCode"], KILLED);
}

/// Both pods need half their grace after SIGTERM. A hook that overruns leaves its pod two seconds.
async fn pre_stop_runs_first_and_spends_the_grace(lab: &Lab) {
    let note = |word: &str| format!("echo {word} >>/dev/termination-log");
    let script = on_sigterm(&format!("sleep 15; {}; exit 0", note("stopped")));
    let slow = |name: &str| pod(name).running(&script).grace(30);
    let brief = run(lab, slow("brief").pre_stop(&note("preStop"))).await;
    let endless = run(lab, slow("endless").pre_stop(&format!("{}; sleep inf", note("preStop")))).await;

    drain(lab, "").await;

    for (pod, code, notes) in [(brief, 0, "preStop\nstopped\n"), (endless, KILLED, "preStop\n")] {
        let last = last_state(lab, &pod).await;
        assert_eq!(end_of(&last)["exitCode"], code, "{pod:?}");
        assert_eq!(end_of(&last)["message"], notes, "{pod:?}");
    }
}

/// The margin of the last call has to cover all that the kubelet does once the grace has run out.
async fn a_held_pod_that_ignores_sigterm_has_gone_by_the_deadline(lab: &Lab) {
    let held = run(lab, pod("held").running(IGNORES_SIGTERM).grace(5)).await;
    lab.protect(budget("held").min_available(1)).await;
    let witness = lab.witness().await;

    drain(lab, "--deadline=25s --allow bypass-budget").await;

    assert_lasted(&witness.history().await, 5);
    assert_eq!(end_of(&last_state(lab, &held).await)["exitCode"], KILLED);
}
