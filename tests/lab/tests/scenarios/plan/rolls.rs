//! `bailiff roll --dry-run`. A case is a function with a pool of its own, and they share a lab.

use super::answer::{mentions, name_of};
use super::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

#[tokio::test]
async fn a_rolls_dry_run_says_how_it_would_end_and_does_nothing() {
    let lab = Lab::start().await;
    pods_land_on_nodes_that_are_done(&lab).await;
    each_proof_is_played(&lab).await;
    a_closed_budget_stops_it_at_its_node(&lab).await;
    a_sick_daemon_stops_it_at_the_canary(&lab).await;
    a_displaced_pod_that_fits_nowhere_stops_it(&lab).await;
    it_goes_on_from_the_marks(&lab).await;

    let writes = lab.writes(User::Bailiff).await;
    assert!(writes.is_empty(), "expected no write, not even a dry run: {writes:#?}");
    assert!(!lab.folder().join("acted").exists(), "the action was run");
}

fn dry_run<'a>(lab: &'a Lab, args: &str) -> Invocation<'a> {
    let action = format!("touch '{}'", lab.folder().join("acted").display());
    lab.bailiff(&format!("roll {args} --dry-run --ignore-daemonsets")).args(["--run", action.as_str()])
}

async fn forecast(lab: &Lab, args: &str) -> Plan {
    Plan::of(&dry_run(lab, &format!("{args} -o json")).await)
}

fn states(plan: &Plan) -> Vec<&str> {
    plan.list("nodes").iter().filter_map(|node| node["state"].as_str()).collect()
}

async fn pods_land_on_nodes_that_are_done(lab: &Lab) {
    for name in ["fit-1", "fit-2", "fit-3"] {
        lab.add_to_pool("fit", name).await;
        lab.deploy(deployment(&format!("on-{name}"), 1).in_pool("fit").on(name)).await;
    }
    lab.deploy(daemon_set("agent").in_pool("fit")).await;
    let args = "-l pool=fit --until rebooted --max-nodes 2";

    let plan = forecast(lab, args).await;

    plan.assert_verdict(FINISHES).assert_mentions("assumptions", "reboot");
    assert_eq!(states(&plan), ["rolled"; 3], "{plan}");
    let time = |place: usize, field: &str| plan["nodes"][place][field].as_f64().unwrap();
    assert!(time(0, "toSeconds") >= 120.0, "expected the reboot to take its time in {plan}");
    assert!(time(0, "toSeconds") <= time(1, "fromSeconds"), "expected the canary to go alone in {plan}");
    assert!(time(2, "fromSeconds") < time(1, "toSeconds"), "expected the others to go together in {plan}");
    // Only the canary's pod has no finished node to go to, and so is moved twice.
    assert_eq!(plan["moves"], json!({"evictions": 4, "pods": 3}), "{plan}");
    for action in ["cordon", "drained", "act", "proven", "uncordon", "rolled"] {
        assert_eq!(plan.steps(action, "fit-").len(), 3, "expected one {action} for each node in {plan}");
    }
    assert_eq!(plan.steps("ready", "agent").len(), 3, "expected the daemons to start again in {plan}");

    let text = dry_run(lab, args).await;
    text.assert_success().assert_stdout("having rolled 3 nodes").assert_stdout("1.33 moves a pod");
}

async fn each_proof_is_played(lab: &Lab) {
    let plan = forecast(lab, "-l pool=fit --until replaced").await;
    plan.assert_verdict(FINISHES);
    assert_eq!(states(&plan), ["replaced"; 3], "{plan}");
    assert_eq!(plan.steps("ready", "agent").len(), 3, "expected a daemon on each new node in {plan}");

    let plan = forecast(lab, "-l pool=fit --until exit").await;
    assert_eq!(
        plan.steps("proven", "fit-").len(),
        3,
        "expected a proof of nodes that are well at once in {plan}"
    );

    let template = lab.write_file("patch.json", Value::from(pod("patch")).to_string());
    let roll = "roll -l pool=fit --until exit --dry-run --ignore-daemonsets -o json --run-pod";
    let plan = Plan::of(&lab.bailiff(roll).arg(template).await);
    plan.assert_verdict(FINISHES);
    assert_eq!(states(&plan), ["rolled"; 3], "{plan}");
    assert_eq!(plan["moves"]["pods"], 3, "expected the action's pods not to count in {plan}");
}

async fn a_closed_budget_stops_it_at_its_node(lab: &Lab) {
    let pods = lab.deploy_in_pool("held", deployment("ledger", 1)).await;
    lab.protect(budget("ledger").min_available(1)).await;
    lab.add_spare("held").await;
    let args = "-l pool=held --until rebooted";

    let plan = forecast(lab, args).await;

    plan.assert_verdict(STICKS);
    assert!(plan.blocked_pods().into_iter().eq([pods[0].name()]), "expected {pods:?} to be held in {plan}");
    dry_run(lab, args).await.assert_code(3).assert_stdout("Sticks at node held-node").assert_stdout("ledger");
}

async fn a_sick_daemon_stops_it_at_the_canary(lab: &Lab) {
    lab.add_to_pool("sick", "sick-1").await;
    lab.add_to_pool("sick", "sick-2").await;
    for pod in lab.deploy(daemon_set("driver").in_pool("sick").never_ready()).await {
        lab.patch_status(Kind::POD, &pod.key(), crashing_status(&pod)).await;
    }

    let plan = forecast(lab, "-l pool=sick --until rebooted").await;

    plan.assert_verdict(STICKS);
    assert_eq!(states(&plan), ["timed-out", "queued"], "{plan}");
    let [blocker] = plan.list("blockers") else { panic!("expected only the canary's blocker in {plan}") };
    assert_eq!(blocker["reason"]["code"], "unhealthy", "{plan}");
    assert_eq!(plan["nodes"][0]["node"], name_of(&blocker["objects"][0]), "{plan}");
    assert!(mentions(&blocker["causes"], "driver"), "expected the daemon as the cause in {plan}");
}

async fn a_displaced_pod_that_fits_nowhere_stops_it(lab: &Lab) {
    lab.deploy_in_pool("shrunk", deployment("large", 1).requesting("cpu", "2")).await;
    lab.patch_status(Kind::NODE, "shrunk-node", json!({"allocatable": {"cpu": "1"}})).await;

    let plan = forecast(lab, "shrunk-node --until rebooted").await;

    let causes = &plan.assert_verdict(STICKS).entry("blockers", "not-settled")["causes"];
    assert!(mentions(causes, "short of cpu"), "expected the lack of room as the cause in {plan}");
}

async fn it_goes_on_from_the_marks(lab: &Lab) {
    let rolled = json!({"version": 1, "rolls": [{"name": "kernel", "began": LONG_AGO, "at": LONG_AGO}]});
    let rolling = json!({
        "version": 1, "name": "kernel", "by": "alice", "began": LONG_AGO, "size": 2, "until": "rebooted",
        "runner": "another-process", "step": "waiting", "at": LONG_AGO,
    });
    lab.create(node("done").label("pool", "half").annotation("bailiff/rolled", &rolled.to_string())).await;
    lab.create(node("next").label("pool", "half").annotation("bailiff/rolling", &rolling.to_string())).await;

    let resumed = forecast(lab, "-l pool=half --until rebooted --name kernel").await;
    resumed.assert_verdict(FINISHES);
    assert_eq!(states(&resumed), ["already-rolled", "rolled"], "{resumed}");

    let finished = forecast(lab, "done --until rebooted --name kernel").await;
    finished.assert_verdict(FINISHES).assert_takes(0).assert_no("timeline");

    let refused = forecast(lab, "-l pool=half --until rebooted --name other").await;
    assert!(mentions(refused.assert_verdict(STICKS).entry("blockers", "other-roll"), "kernel"), "{refused}");
}
