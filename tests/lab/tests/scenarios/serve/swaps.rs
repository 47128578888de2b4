//! Policies that change while the server runs.

use std::cell::Cell;
use std::fs;

use super::*;

const SWAPS: usize = 100;
/// A component that holds none of these pods.
const LENIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../host/policies/annotations.wasm");

#[tokio::test]
async fn a_good_set_takes_over_and_a_bad_one_does_not() {
    let lab = Lab::bare().await;
    configure(&lab, &[holding()]);
    let mut server = lab.serve_webhook(&format!("{CONFIG} --force")).ready().await;

    a_drain_under_way_follows_each_swap(&lab, &mut server).await;
    a_bad_set_is_reported_and_the_old_one_stays(&lab, &mut server).await;
    a_policy_file_is_watched_as_the_configuration_is(&lab, &mut server).await;
}

async fn a_drain_under_way_follows_each_swap(lab: &Lab, server: &mut Serving<'_>) {
    let held = drain_half_way(lab, "midway").await;

    // Only the new set stands between the pod and its eviction, so a moment with neither would show.
    swap(lab, server, &[freeze("launch", "midway")]).await;
    reaches(lab, "midway", "Draining", "under freeze launch").await;
    assert_untouched(lab, &held).await;

    swap(lab, server, &[]).await;
    drained(lab, "midway").await;
    let writes = lab.writes(User::Bailiff).await;
    let stored = writes.iter().filter(|write| write.name == "midway" && write.succeeded());
    let cordons: Vec<_> = stored.filter_map(|write| write.body.pointer("/spec/unschedulable")).collect();
    assert_eq!(cordons, [&json!(true)], "the drain began again");
}

async fn a_bad_set_is_reported_and_the_old_one_stays(lab: &Lab, server: &mut Serving<'_>) {
    place(lab, "kept", pod("kept")).await;
    swap(lab, server, &[freeze("old", "kept")]).await;
    let sets = server.events("policies").len();
    // The first policy of a set is good, and must not take over alone.
    let with = |bad: Value| configuration(&[freeze("half", "kept"), bad]);
    let mistakes = [
        ("version: [1".to_owned(), "bailiff.yaml"),
        (with(json!({"policy": "pace", "settings": {"speed": 1}})), "speed"),
        (with(json!({"policy": "missing.wasm"})), "missing.wasm"),
    ];

    for (text, culprit) in &mistakes {
        lab.volume("config").publish(&[("bailiff.yaml", text)]);
        server.wait_for_event("error", |event| event.to_string().contains(culprit)).await;
        server.review("kept").await.assert_refused(429, "under freeze old");
    }

    assert_eq!(server.events("policies").len(), sets);
    assert_eq!(server.get("/readyz").await.code, 200);
    swap(lab, server, &[freeze("new", "kept")]).await;
    server.review("kept").await.assert_refused(429, "under freeze new");
    let failures = server.metric("bailiff_reloads_total", &[("result", "failure")]).await;
    assert_eq!(failures, mistakes.len() as f64);
}

async fn a_policy_file_is_watched_as_the_configuration_is(lab: &Lab, server: &mut Serving<'_>) {
    place(lab, "filed", pod("filed").label("hold", "true")).await;
    let sets = server.events("policies").len();
    let file = lab.write_file("mine.wasm", fs::read(guest("hold")).unwrap());
    configure(lab, &[json!({"policy": file})]);
    let before = server.wait_for_events("policies", sets + 1).await;
    server.review("filed").await.assert_refused(429, HELD);

    fs::copy(LENIENT, &file).unwrap();

    let after = server.wait_for_events("policies", sets + 2).await;
    server.review("filed").await.assert_allowed();
    for (event, name, in_use) in [(before, "hold", 0.0), (after, "annotations", 1.0)] {
        let policy = event["policies"].as_array().into_iter().flatten().find(|policy| policy["name"] == name);
        let digest = policy.and_then(|policy| policy["digest"].as_str()).expect("the log has its digest");
        let labels = [("policy", name), ("digest", digest)];
        assert_eq!(server.metric("bailiff_policy_info", &labels).await, in_use, "{name}");
    }
}

#[tokio::test]
async fn a_new_set_knows_what_happened_before_it_and_while_it_loaded() {
    let lab = Lab::start().await;
    its_claims_count_an_eviction_that_is_under_way(&lab).await;
    it_does_not_judge_by_pods_that_are_being_listed_again(&lab).await;
}

async fn its_claims_count_an_eviction_that_is_under_way(lab: &Lab) {
    let pods = lab.deploy_in_pool("pair", deployment("pair", 2)).await;
    lab.patch(Kind::POD, &pods[0].key(), json!({"metadata": {"labels": {"hold": "true"}}})).await;
    let proxy = lab.proxy(|request| if request.is_eviction() { Fault::Stall } else { Fault::Pass }).await;
    let evictions = || proxy.requests().iter().filter(|(request, _)| request.is_eviction()).count();
    configure(lab, &[holding()]);
    let mut server = lab.serve(&format!("{CONFIG} --request-timeout 10m")).through(&proxy).ready().await;
    request_drain(lab, "pair-node").await;
    wait_until("one eviction is under way", async || evictions() == 1).await;

    swap(lab, &mut server, &[shipped("pace")]).await;

    let is_paced = |event: &Value| event["reason"]["code"] == "one-at-a-time";
    wait_until("the other pod has been judged again", async || {
        evictions() > 1 || server.events("object").iter().any(is_paced)
    })
    .await;
    assert_eq!(evictions(), 1);
    server.stop().await.assert_success();
    call_off(lab, "pair-node").await;
}

/// A set that reads pods' JSON needs a new list, and the old watch ends when that begins.
async fn it_does_not_judge_by_pods_that_are_being_listed_again(lab: &Lab) {
    let pods = lab.deploy_in_pool("web", deployment("web", 2)).await;
    let proxy = lab.proxy(|_| Fault::Pass).await;
    configure(lab, &[shipped("pace")]);
    let mut server = lab.serve_webhook(CONFIG).through(&proxy).ready().await;
    proxy.set_rule(|request| if request.path == "/api/v1/pods" { Fault::Stall } else { Fault::Pass });
    let rule = json!({"name": "never", "when": "pod.metadata.name == ''", "action": "hold"});
    swap(lab, &mut server, &[shipped("pace"), json!({"policy": "cel", "settings": {"rules": [rule]}})]).await;
    wait_until("it lists the pods again", async || proxy.has_stalled()).await;

    lab.delete(Kind::POD, &pods[0].key()).await;

    // Either the review or the stalled list runs out of time first.
    server.review(&pods[1].key()).await.assert_refused(429, " within ");
}

#[tokio::test]
async fn a_hundred_swaps_under_steady_load_drop_no_request() {
    let lab = Lab::bare().await;
    place(&lab, "a", pod("frozen")).await;
    lab.deploy(pod("free").on("a")).await;
    configure(&lab, &[freeze("0", "frozen")]);
    let mut server = lab.serve_webhook(CONFIG).ready().await;
    let webhook = server.webhook().await;
    // Each set's freeze is named by its number, so a refusal tells which set gave it.
    let in_force = Cell::new(0);

    let swaps = async {
        for number in 1..=SWAPS {
            configure(&lab, &[freeze(&number.to_string(), "frozen")]);
            wait_until(&format!("set {number} answers"), async || in_force.get() == number).await;
        }
    };
    let held = keep_asking(&webhook, "frozen", |answer| {
        let number = freeze_number(answer.assert_refused(429, "under freeze"));
        assert!(number >= in_force.replace(number), "set {number} answered after a later one");
    });
    let allowed = keep_asking(&webhook, "free", |answer| assert!(answer.allowed, "{answer:?}"));
    tokio::select! {
        () = swaps => {}
        _ = futures::future::join(held, allowed) => unreachable!("the load has no end"),
    }

    server.wait_for_events("policies", SWAPS + 1).await;
    for (result, count) in [("success", SWAPS), ("failure", 0)] {
        let counted = server.metric("bailiff_reloads_total", &[("result", result)]).await;
        assert_eq!(counted, count as f64, "{result}");
    }
}

/// Has one pod reviewed over and over, on a connection that must last.
async fn keep_asking(webhook: &Endpoint, key: &str, check: impl Fn(&Answer)) {
    let mut connection = webhook.connect().await.expect("cannot connect");
    loop {
        check(&connection.review(key).await.expect("a request was dropped"));
        tokio::time::sleep(millis(10)).await;
    }
}

fn freeze_number(answer: &Answer) -> usize {
    let name = answer.message.split_once("under freeze ").and_then(|(_, rest)| rest.split(',').next());
    name.and_then(|name| name.parse().ok()).unwrap_or_else(|| panic!("no numbered freeze in {answer:?}"))
}
