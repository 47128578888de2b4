//! Many pods, and many nodes.

use super::*;

/// How many writes the manual says may be in flight.
const MAX_WRITES: usize = 32;

#[tokio::test]
async fn many_pods_and_many_nodes_do_not_make_a_drain_crawl() {
    let lab = Lab::bare().await;
    a_hundred_pods_are_watched_and_not_polled(&lab).await;
    nodes_go_one_at_a_time_unless_told_otherwise(&lab).await;
    the_direct_route_keeps_to_the_limit_on_writes(&lab).await;
}

#[tokio::test]
async fn nodes_share_one_budget_and_it_goes_to_the_one_that_finishes_soonest() {
    let lab = Lab::start().await;
    lab.add_nodes(["big", "middling", "small"]).await;
    for (name, replicas) in [("big", 3), ("middling", 2), ("small", 1)] {
        lab.deploy(deployment(name, replicas).label("app", "web").on(name)).await;
        // A node whose watch is slow to show its cordon would join too late for the first unit.
        lab.set_cordoned(name, true).await;
    }
    lab.add_nodes(["spare"]).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    wait_until("the budget has room", async || {
        lab.get(Kind::BUDGET, "web").await["status"]["disruptionsAllowed"] == 1
    })
    .await;
    let witness = lab.witness().await;

    drain(&lab, "big middling small --max-nodes 3").await.assert_success();

    let history = witness.history().await;
    assert_eq!(history.min_ready("app=web"), 5);
    let order: Vec<_> = history.terminations().into_iter().map(|pod| pod.node.as_str()).collect();
    assert_eq!(order, ["small", "middling", "middling", "big", "big", "big"]);
    // Separate drains would each try for the same unit, and all but one be refused.
    let writes = lab.writes(User::Bailiff).await;
    let codes: Vec<_> = writes.iter().filter(|write| write.is_eviction()).map(|write| write.code).collect();
    assert_eq!(codes, [Some(201); 6]);
}

/// DataDog/draino#221: polling each pod used up the drainer's own rate limit.
async fn a_hundred_pods_are_watched_and_not_polled(lab: &Lab) {
    lab.add_nodes(["full"]).await;
    lab.create_all(
        (0..100).map(|index| pod(&format!("p{index}")).label("app", "many").on("full").stop_delay(secs(3))),
    )
    .await;
    lab.wait_for_ready("app=many", 100).await;

    let proxy = lab.proxy(|request| if request.is_eviction() { Fault::Stall } else { Fault::Pass }).await;
    drain(lab, "full --force --timeout 15s").through(&proxy).await.assert_code(4);
    let at_once = proxy.requests().iter().filter(|(request, _)| request.is_eviction()).count();
    assert!((2..=MAX_WRITES).contains(&at_once), "{at_once} evictions were in flight at once");

    let earlier = lab.requests(User::Bailiff).await.len();
    drain(lab, "full --force").await.assert_success();

    assert!(lab.pods_on("full").await.is_empty());
    let requests = lab.requests(User::Bailiff).await.split_off(earlier);
    assert_eq!(requests.iter().filter(|request| request.is_eviction()).count(), 100);
    let reads: Vec<_> = requests.iter().filter(|request| !request.is_write()).collect();
    assert!(reads.len() < 50, "{reads:#?}");
    assert!(
        reads.iter().all(|read| read.resource != "pods" || read.uri.contains("spec.nodeName")),
        "{reads:#?}"
    );
    for resource in ["pods", "poddisruptionbudgets"] {
        assert!(reads.iter().any(|read| read.verb == "watch" && read.resource == resource), "{reads:#?}");
    }
}

/// grafana/rollout-operator#194: recycling nodes crawled although a whole zone could go at once.
async fn nodes_go_one_at_a_time_unless_told_otherwise(lab: &Lab) {
    let mut ingesters = Vec::new();
    for (name, zone) in [("east-0", "east"), ("east-1", "east"), ("east-2", "east"), ("west-0", "west")] {
        let home = format!("{name}-node");
        lab.create(node(&home).zone(zone)).await;
        ingesters.extend(lab.deploy(pod(name).on(&home).never_stops()).await);
    }
    let east = "-l topology.kubernetes.io/zone=east --force";

    let mut run = drain(lab, east).spawn();
    told(&mut run, "east-0", "terminating", &[]).await;
    run.interrupt();
    run.wait().await.assert_code(130);
    assert!(lab.is_untouched(&ingesters[1]).await);
    assert!(is_cordoned(lab, "east-2-node").await, "a replacement could land on a node that is yet to go");

    let mut run = drain(lab, &format!("{east} --max-nodes 2")).spawn();
    told(&mut run, "east-1", "terminating", &[]).await;
    assert!(lab.is_untouched(&ingesters[2]).await);
    lab.force_delete(Kind::POD, "east-1").await;
    told(&mut run, "east-2", "terminating", &[]).await;
    for name in ["east-0", "east-2"] {
        lab.force_delete(Kind::POD, name).await;
    }

    run.wait().await.assert_success();
    assert!(lab.is_untouched(&ingesters[3]).await);
    assert!(!is_cordoned(lab, "west-0-node").await);
}

/// Each pod has a budget of its own, and so a batch of its own.
async fn the_direct_route_keeps_to_the_limit_on_writes(lab: &Lab) {
    lab.add_nodes(["wide"]).await;
    let names: Vec<_> = (0..2 * MAX_WRITES).map(|index| format!("wide-{index}")).collect();
    lab.create_all(names.iter().map(|name| pod(name).label("width", "wide").on("wide"))).await;
    lab.create_all(names.iter().map(|name| budget(name).min_available(0))).await;
    for name in &names {
        lab.set_budget_status(name, 1, 0).await;
    }
    lab.wait_for_ready("width=wide", names.len()).await;
    let is_reservation = |request: &ProxiedRequest| request.is_write() && request.path.contains("budgets/");
    let proxy =
        lab.proxy(move |request| if is_reservation(request) { Fault::Stall } else { Fault::Pass }).await;

    drain(lab, "wide --force --via direct --timeout 15s").through(&proxy).await.assert_code(4);

    assert_eq!(proxy.requests().iter().filter(|(request, _)| is_reservation(request)).count(), MAX_WRITES);
}
