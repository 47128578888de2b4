//! Twenty processes that know nothing of each other, one budget, and the real disruption controller.

use bailiff_lab::*;
use futures::future::join_all;

const PROCESSES: usize = 20;

/// Starts a process for each pod, taking turns at the routes.
async fn evict_each(lab: &Lab, pods: &[Object], routes: &[&str], flags: &str) -> Vec<Running> {
    // So that the policy is compiled once, and not twenty times at once.
    lab.bailiff("evict -l app=nothing").await.assert_success();
    let start = |(each, via): (&Object, &&str)| {
        lab.bailiff(&format!("evict {} --via {via} {flags}", each.name())).timeout(secs(300)).spawn()
    };
    pods.iter().zip(routes.iter().cycle()).map(start).collect()
}

#[tokio::test]
async fn twenty_processes_that_wait_for_one_budget_never_overspend_it() {
    let lab = Lab::start().await;
    lab.add_nodes(["a"]).await;

    for (name, routes) in [("mixed", &["api", "direct"][..]), ("direct", &["direct"][..])] {
        let pods = lab.deploy(deployment(name, PROCESSES as u32).start_delay(millis(300))).await;
        // Closed until all are waiting, so that they really do start at once.
        lab.protect(budget(name).max_unavailable(0)).await;
        let witness = lab.witness().await;
        let mut processes = evict_each(&lab, &pods, routes, "").await;
        for process in &mut processes {
            process.wait_for_line("waiting").await;
        }

        lab.patch(Kind::BUDGET, name, json!({"spec": {"maxUnavailable": 3}})).await;

        for output in join_all(processes.into_iter().map(Running::wait)).await {
            output.assert_success();
        }
        let history = witness.history().await;
        let fewest = history.min_ready(&format!("app={name}"));
        assert!(fewest >= PROCESSES - 3, "{name}: only {fewest} pods were Ready");
        assert_eq!(history.removed_uids(), pods.iter().map(Object::uid).collect());
    }

    let mut writes = lab.writes(User::Bailiff).await;
    writes.retain(AuditEntry::succeeded);
    assert_eq!(writes.iter().filter(|write| write.is_eviction()).count(), PROCESSES / 2);
    assert_eq!(writes.iter().filter(|write| write.verb == "delete").count(), PROCESSES / 2 + PROCESSES);
}

#[tokio::test]
async fn of_twenty_single_attempts_only_as_many_succeed_as_the_budget_allows() {
    let lab = Lab::start().await;
    lab.add_nodes(["a"]).await;
    // Nothing replaces bare pods, so a unit that is spent stays spent.
    let manifests = (0..PROCESSES).map(|number| pod(&format!("web-{number}")).label("app", "web").on("a"));
    let pods = lab.create_all(manifests).await;
    lab.wait_for_ready("app=web", PROCESSES).await;
    lab.protect(budget("web").min_available(PROCESSES - 5)).await;
    wait_until("the budget has counted every pod", async || {
        lab.get(Kind::BUDGET, "web").await["status"]["disruptionsAllowed"] == 5
    })
    .await;
    let witness = lab.witness().await;

    let processes = evict_each(&lab, &pods, &["direct", "api"], "--wait=false").await;
    let outputs = join_all(processes.into_iter().map(Running::wait)).await;

    let history = witness.history().await;
    assert_eq!(history.min_ready("app=web"), PROCESSES - 5);
    for (each, output) in pods.iter().zip(outputs) {
        let has_left = history.terminations().iter().any(|seen| seen.uid == each.uid());
        output.assert_code(if has_left { 0 } else { 3 });
    }
}
