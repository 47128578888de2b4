//! `--fail-on` and `--assume`, for a plan, a drain and a roll.

use super::*;

#[tokio::test]
async fn a_plan_fails_on_the_harms_that_are_named_and_on_no_others() {
    let brief = Sketch::of_nodes(&["a", "b"]).running(deployment("web", 1), &["a"]);
    let stranded = brief.clone().without("Node", "b");
    let bare = Sketch::of_nodes(&["a"]).running(pod("lone").empty_dir(), &["a"]);
    for (sketch, harms, code) in [
        (&brief, "stays-pending,not-replaced,local-data,sticks", 0),
        (&brief, "downtime", 3),
        (&stranded, "stays-pending", 3),
        (&bare, "stays-pending,downtime", 0),
        (&bare, "not-replaced", 3),
        (&bare, "local-data", 3),
        (&brief, "outage", 2),
    ] {
        let ran = sketch.plan_as_text(&format!("a --force --delete-emptydir-data --fail-on {harms}")).await;
        ran.assert_code(code);
        assert_eq!(ran.stdout.contains(&format!("fails on {harms}.")), code == 3, "{}", ran.stdout);
    }
    brief.plan_as_text("a --assume luck").await.assert_code(2).assert_says("eviction-webhook");
}

#[tokio::test]
async fn a_pod_does_not_stay_pending_where_an_autoscaler_is_assumed() {
    let sketch = Sketch::of_nodes(&[]).with(node("a").label("karpenter.sh/nodepool", "default"));
    let sketch = sketch.running(deployment("web", 1), &["a"]);
    sketch.plan_as_text("a --fail-on stays-pending").await.assert_code(3).assert_says("autoscaler");
    sketch.plan_as_text("a --fail-on stays-pending --assume autoscaler").await.assert_code(0);
}

#[tokio::test]
async fn a_drain_and_a_roll_are_refused_before_the_cordon() {
    let lab = Lab::start().await;
    lab.add_nodes(["a"]).await;
    lab.deploy(deployment("web", 1)).await;

    let drain = lab.bailiff("drain a --fail-on stays-pending").await;
    drain.assert_code(3).assert_stdout("fails on stays-pending, so nothing was touched");
    let roll = lab.bailiff("roll a --run true --fail-on downtime -o json").await;
    let plan: Value = serde_json::from_str(&roll.assert_code(3).stdout).expect("a refusal is one plan");
    assert_eq!(plan["failure"]["code"], "fail-on");

    lab.add_nodes(["b"]).await;
    let _webhook = lab.eviction_webhook("guard.example.com", |_| Admission::Allow).await;
    let doubtful = lab.bailiff("drain a --fail-on stays-pending").await;
    doubtful.assert_code(5).assert_stdout("With --assume eviction-webhook, it finishes");
    let writes = lab.writes(User::Bailiff).await;
    assert!(writes.is_empty(), "expected no write: {writes:#?}");

    lab.bailiff("drain a --fail-on stays-pending --assume eviction-webhook").await.assert_success();
    assert!(lab.pods_on("a").await.is_empty());
}
