//! The order and the pace of a drain, under budgets, controllers, policies and time limits.
//!
//! In a sketch a pod takes 20 s to start and 30 s to stop.

use super::answer::name_of;
use super::sketch::plan_on;
use super::*;

fn three_on_a(workload: Workload) -> Sketch {
    Sketch::of_nodes(&["a", "b"]).running(workload, &["a"; 3])
}

/// Keeps the drain of `a` going, so that its timeline shows every replacement.
fn prolonged(sketch: Sketch) -> Sketch {
    sketch.running(deployment("slow", 1).grace(300), &["a"])
}

#[tokio::test]
async fn a_plan_shows_the_budget_that_sets_the_pace() {
    let sketch = three_on_a(deployment("web", 3))
        .protected(budget("web").max_unavailable(1))
        .running(deployment("api", 2), &["a", "a"])
        .protected(budget("api").max_unavailable(2));
    let plan = sketch.plan("a").await;

    plan.assert_verdict(FINISHES).assert_takes(70);
    plan.assert_times("cordon", "a", &[0]).assert_times("drained", "a", &[70]);
    plan.assert_times("evict", "api", &[0, 0]).assert_times("evict", "web", &[0, 20, 40]);
    plan.assert_times("ready", "web", &[20, 40, 60]).assert_times("gone", "web", &[30, 50, 70]);
    assert!(!plan.steps("budget", "web").is_empty(), "expected the budget's updates in {plan}");
    assert!(plan.list("timeline").iter().map(|step| step["seconds"].as_f64()).is_sorted(), "{plan}");
    assert_eq!(name_of(&plan["pace"]["budget"]), "web", "{plan}");
    assert_eq!(plan["nodes"][0]["state"], "drained", "{plan}");
    assert_eq!(plan["version"], 1);
}

#[tokio::test]
async fn a_plan_drains_as_many_nodes_at_once_as_it_may() {
    let sketch = Sketch::of_nodes(&["a", "b", "c", "spare"]).running(deployment("web", 3), &["a", "b", "c"]);
    sketch.plan("a b c").await.assert_times("cordon", "", &[0, 0, 0]).assert_times(
        "drained",
        "",
        &[30, 60, 90],
    );
    sketch.plan("a b c --max-nodes 2").await.assert_times("drained", "", &[30, 30, 60]);
}

#[tokio::test]
async fn a_plan_brings_a_stateful_sets_namesakes_back_in_order() {
    let ordered = prolonged(three_on_a(stateful_set("db", 3))).plan("a").await;
    ordered.assert_times("gone", "db", &[30, 30, 30]);
    for (name, time) in [("db-0", 30), ("db-1", 50), ("db-2", 70)] {
        ordered.assert_times("schedule", name, &[time]);
    }
    prolonged(three_on_a(parallel_set("db", 3))).plan("a").await.assert_times(
        "schedule",
        "db",
        &[30, 30, 30],
    );
}

#[tokio::test]
async fn a_plan_sees_a_broken_pod_hold_up_the_later_ones_of_its_stateful_set() {
    let with_broken_first = |set: Workload| {
        Sketch::of_nodes(&["a", "b"])
            .running(set, &["b", "a", "a"])
            .reporting("db-0", crashing_status)
            .protected(budget("db").max_unavailable(2))
    };
    let ordered = with_broken_first(stateful_set("db", 3)).plan("a").await;
    ordered.assert_verdict(STICKS).assert_mentions("blockers", "db-0");
    with_broken_first(parallel_set("db", 3)).plan("a").await.assert_verdict(FINISHES);
}

#[tokio::test]
async fn a_plan_has_a_job_back_off_before_it_replaces_its_pod() {
    let sketch = prolonged(Sketch::of_nodes(&["a", "b"]).running(job("report", 1), &["a"]));
    sketch.plan("a").await.assert_times("gone", "report", &[30]).assert_times("schedule", "report", &[40]);
}

#[tokio::test]
async fn a_plan_with_surge_scales_up_evicts_and_scales_back() {
    let sketch = Sketch::of_nodes(&["a", "b"])
        .running(deployment("solo", 1), &["a"])
        .protected(budget("solo").min_available(1));
    sketch.plan("a").await.assert_verdict(STICKS).entry("blockers", "budget-never-opens");

    let ungranted = sketch.plan("a --policy surge").await;
    assert_eq!(
        ungranted.assert_verdict(STICKS).entry("blockers", "needs-grant")["reason"]["policy"],
        "surge"
    );

    let plan = sketch.plan("a --policy surge --allow scale").await;
    plan.assert_verdict(FINISHES).assert_no("losses").assert_times("evict", "solo", &[20]);
    assert_eq!(plan.steps("scale", "solo").len(), 2, "{plan}");

    let cramped = sketch.without("Node", "b").plan("a --policy surge --allow scale").await;
    cramped.assert_verdict(STICKS).assert_times("evict", "solo", &[]);
}

#[tokio::test]
async fn a_plan_with_pace_moves_one_replica_at_a_time() {
    let sketch = three_on_a(deployment("web", 3));
    sketch.plan("a").await.assert_times("evict", "web", &[0, 0, 0]);

    let plan = sketch.plan("a --policy pace").await;
    plan.assert_verdict(FINISHES).assert_no("losses").assert_times("evict", "web", &[0, 30, 60]);
    assert_eq!(plan["pace"]["policy"], "pace", "{plan}");
}

#[tokio::test]
async fn a_plan_with_windows_waits_from_the_time_that_it_is_given() {
    let desk = Sketch::guarded(|web| web).on_desk();
    let settings = json!({"windows": [{"days": ["Sat"], "start": "02:00", "end": "04:00"}]});
    let config = json!({"version": 1, "policies": [{"policy": "windows", "settings": settings}]});
    desk.write("windows.yaml", config.to_string());
    let on_saturday = |rest: &str| format!("a -f cluster.json --config windows.yaml --at 2027-01-09T{rest}");

    let inside = plan_on(&desk, &on_saturday("02:30:00Z")).await;
    inside.assert_times("evict", "web", &[0, 20]).assert_mentions("start", "2027-01-09T02:30:00");

    let early = plan_on(&desk, &on_saturday("01:00:00Z")).await;
    early.assert_verdict(FINISHES).assert_times("evict", "web", &[3600, 3620]);
    assert_eq!(early["pace"]["policy"], "windows", "{early}");

    // The window closes between the two pods, and the second waits a week.
    let late = plan_on(&desk, &on_saturday("03:59:50Z")).await;
    late.assert_verdict(FINISHES).assert_times("evict", "web", &[0, (7 * 24 - 2) * 3600 + 10]);

    let hurried = plan_on(&desk, &on_saturday("01:00:00Z --deadline 10m")).await;
    hurried.assert_verdict(STICKS).entry("blockers", "outside-window");
}

#[tokio::test]
async fn a_plan_sticks_where_a_timeout_runs_out() {
    let slow = Sketch::of_nodes(&["a", "b"])
        .running(deployment("web", 30), &["a"; 30])
        .protected(budget("web").max_unavailable(1));
    let plan = slow.plan("a --timeout 10s").await;
    plan.assert_verdict(STICKS).assert_takes(10).assert_times("evict", "web", &[0]);
    assert_eq!(plan["nodes"][0]["state"], "timed-out", "{plan}");
}

#[tokio::test]
async fn a_plan_goes_on_past_a_stuck_node_to_list_the_others() {
    let sketch = Sketch::of_nodes(&["a", "b", "c", "d", "spare"])
        .running(deployment("closed", 1), &["a"])
        .protected(budget("closed").min_available(1))
        .running(deployment("homeless", 2).selecting_nodes(HOST, "b"), &["b", "b"])
        .protected(budget("homeless").max_unavailable(1))
        .running(pod("lone"), &["c"])
        .running(deployment("single", 1), &["d"]);
    let plan = sketch.plan("a b c d").await;

    plan.assert_verdict(STICKS)
        .assert_loss("stays-pending", "homeless")
        .assert_loss("loses-every-replica", "single");
    assert_eq!(plan.blocked_pods().len(), 3, "{plan}");
    for code in ["budget-never-opens", "budget-exhausted", "no-controller"] {
        plan.entry("blockers", code);
    }
    assert_eq!(plan.list("nodes").len(), 4, "{plan}");
    // The real drain would never get past the first node.
    plan.assert_times("evict", "", &[]);

    sketch.plan_as_text("a b c d").await.assert_says("closed").assert_says("homeless").assert_says("lone");
}
