//! Waves, pods to leave or wait for, and grace.

use super::*;

#[tokio::test]
async fn order_gives_pods_their_wave_and_their_grace() {
    let lab = Lab::start().await;
    a_shorter_grace_needs_the_grant(&lab).await;
    each_wave_starts_when_the_lower_ones_are_gone(&lab).await;
}

fn app(name: &str) -> Value {
    json!({"podSelector": {"matchLabels": {"app": name}}})
}

async fn a_shorter_grace_needs_the_grant(lab: &Lab) {
    let slow = place(lab, "a", pod("slow").grace(300)).await;
    configure(lab, "hurry.yaml", "order", json!({"rules": [{"name": "hurry", "graceSeconds": 5}]}));
    let witness = lab.witness().await;

    let refused = drain(lab, "a --force --config hurry.yaml").await;
    let event = reason_in(refused.assert_code(3), "order", "needs-grant");
    assert_about(&event, "slow", "blocked", &["--allow shorten-grace"]);
    assert_untouched(lab, &slow).await;

    drain(lab, "a --force --config hurry.yaml --allow shorten-grace").await.assert_success();
    assert_eq!(witness.history().await.terminations()[0].grace, Some(5));
}

async fn each_wave_starts_when_the_lower_ones_are_gone(lab: &Lab) {
    let agent = place(lab, "b", pod("agent")).await;
    lab.create(namespace("jobs")).await;
    let batch = lab.deploy(pod("batch").namespace("jobs").on("b")).await.remove(0);
    // Slow to stop, so that a wave that starts too soon shows.
    lab.deploy(pod("first").on("b").stop_delay(millis(500))).await;
    lab.deploy(pod("plain").on("b").stop_delay(millis(500))).await;
    let storage = lab.deploy(pod("storage").on("b").stop_delay(millis(500))).await.remove(0);
    let only_b = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "b"}}});
    let logs = lab.deploy(daemon_set("logs").merge_pod(only_b)).await.remove(0);

    let in_jobs = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "jobs"}}});
    let rules = json!([
        {"name": "agents", "action": "leave", "match": app("agent")},
        {"name": "jobs", "action": "wait", "match": in_jobs},
        {"name": "early", "wave": -1, "match": app("first")},
        {"name": "late", "wave": 50, "graceSeconds": 600, "match": app("storage")},
        {"name": "shadowed", "action": "leave", "match": app("storage")},
        {"name": "daemons", "daemonSets": true},
    ]);
    configure(lab, "waves.yaml", "order", json!({"rules": rules}));
    let witness = lab.witness().await;

    let mut run = drain(lab, "b --force --config waves.yaml").spawn();
    assert_about(&told(&mut run, "order", "rule-waits").await, "batch", "waiting", &["rule jobs"]);
    wait_until_gone(lab, "plain").await;
    for pod in [&batch, &storage, &logs] {
        assert_untouched(lab, pod).await;
    }
    finish(lab, "jobs/batch").await;
    let output = run.wait().await;
    assert_about(&reason_in(output.assert_success(), "order", "rule-leaves"), "agent", "left", &[]);
    assert_untouched(lab, &agent).await;

    let history = witness.history().await;
    let (starts, ends) = (history.terminations(), history.removals());
    let of = |sightings: &[&Sighting], name: &str| -> Sighting {
        let found = sightings.iter().copied().find(|pod| pod.name == name);
        found.unwrap_or_else(|| panic!("{name} did not go in {output}")).clone()
    };
    for (earlier, later) in [("first", "plain"), ("plain", "storage"), ("storage", logs.name())] {
        assert!(of(&ends, earlier).revision < of(&starts, later).revision, "{later} left before {earlier}");
    }
    assert_eq!(of(&starts, "storage").grace, Some(600));
    assert_eq!(of(&starts, "plain").grace, Some(30));
    let daemons = starts.iter().filter(|pod| pod.matches("app=logs")).count();
    assert_eq!(daemons, 1, "the DaemonSet's replacement was evicted too: {output}");
}
