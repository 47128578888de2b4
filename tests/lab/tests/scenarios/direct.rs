//! The direct route: reserve in each budget, mark the pod, delete it.

use bailiff_lab::*;

use crate::budgets::{guarded_node, writes_to};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn reserves(write: &AuditEntry, pod: &Object) -> bool {
    write.succeeded() && write.body["status"]["disruptedPods"][pod.name()].is_string()
}

/// The reason code of the first pod that a run with `-o json` did not finish with.
#[track_caller]
fn obstacle(output: &Output) -> Value {
    output.json_lines().pop().expect("there is a report")["remaining"][0]["reason"]["code"].clone()
}

#[tokio::test]
async fn direct_reserves_once_for_a_batch_then_marks_then_deletes_and_every_write_is_pinned() {
    let lab = Lab::builder().without_controllers().start().await;
    let pods = guarded_node(&lab, "direct", 3, 3).await;
    let before = lab.get(Kind::BUDGET, "direct").await;

    lab.bailiff("drain direct --force --via direct").await.assert_success();

    let writes = writes_to(&lab, "direct").await;
    let (reservation, rest) = writes.split_first().unwrap();
    assert_eq!(
        (reservation.resource.as_str(), reservation.subresource.as_str()),
        ("poddisruptionbudgets", "status")
    );
    assert_eq!(reservation.body["metadata"]["resourceVersion"], before["metadata"]["resourceVersion"]);
    assert_eq!(rest.len(), 2 * pods.len(), "{writes:#?}");
    for pod in &pods {
        assert!(reserves(reservation, pod), "{reservation:#?}");
        let own: Vec<_> = rest.iter().filter(|write| write.name == pod.name()).collect();
        let [mark, delete] = own.as_slice() else { panic!("{own:#?}") };
        assert_eq!((mark.subresource.as_str(), delete.verb.as_str()), ("status", "delete"));
        assert_eq!(mark.body["metadata"]["uid"], pod.uid());
        assert_eq!(mark.body["status"]["conditions"][0]["type"], "DisruptionTarget");
        assert_eq!(mark.body["status"]["conditions"][0]["status"], "True");
        assert_eq!(delete.body["preconditions"]["uid"], pod.uid());
    }
    let after = lab.get(Kind::BUDGET, "direct").await;
    assert_eq!(after["status"]["disruptionsAllowed"], 0);
    assert_eq!(after.condition("DisruptionAllowed").unwrap()["reason"], "InsufficientPods");
    for count in ["currentHealthy", "desiredHealthy", "expectedPods", "observedGeneration"] {
        assert_eq!(after["status"][count], before["status"][count], "{count} is the controller's to write");
    }

    let pod = guarded_node(&lab, "api", 1, 1).await.remove(0);
    lab.bailiff("drain api --force").await.assert_success();
    let writes = writes_to(&lab, "api").await;
    assert!(writes.len() == 1 && writes[0].is_eviction(), "{writes:#?}");
    assert_eq!(writes[0].body["deleteOptions"]["preconditions"]["uid"], pod.uid());
}

#[tokio::test]
async fn direct_decides_again_when_someone_else_takes_the_last_unit() {
    let lab = Lab::builder().without_controllers().start().await;
    guarded_node(&lab, "web", 1, 1).await;
    let spent = json!({"status": {"disruptionsAllowed": 0, "currentHealthy": 1}});
    let rival = lab.kubectl("patch pdb web --subresource=status --type=merge --patch").arg(spent.to_string());
    // Run inside the rule, the rival always gets in between the decision and the write.
    let mut rival = Some(rival.into_command());
    let proxy = lab
        .proxy(move |request| {
            if let Some(mut rival) =
                rival.take_if(|_| request.path.ends_with("/poddisruptionbudgets/web/status"))
            {
                assert!(rival.output().unwrap().status.success());
            }
            Fault::Pass
        })
        .await;

    let mut drain = lab.bailiff("drain web --force --via direct").through(&proxy).spawn();

    let is_conflict = |write: &AuditEntry| write.code == Some(409);
    wait_until("the reservation has conflicted", async || {
        writes_to(&lab, "web").await.iter().any(is_conflict)
    })
    .await;
    drain.wait_for_line("needs 1 healthy pod and has 1").await;
    let writes = writes_to(&lab, "web").await;
    assert!(writes.iter().all(is_conflict), "{writes:#?}");

    lab.set_budget_status("web", 2, 1).await;

    drain.wait().await.assert_success();
    assert!(lab.pods_on("web").await.is_empty());
    assert_eq!(lab.get(Kind::BUDGET, "web").await["status"]["disruptionsAllowed"], 0);
}

/// The controller counts only one of a pod's budgets when the pod changes, so this stalls after the first
/// pod unless the other is counted again.
#[tokio::test]
async fn direct_drains_pods_under_several_budgets_within_all_of_them() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    let pods = lab.deploy(deployment("web", 6).on("a").label("tier", "front")).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    lab.protect(budget("front").selecting("tier", "front").max_unavailable(2)).await;
    let witness = lab.witness().await;

    let refused = lab.bailiff("drain a -o json").await;
    assert_eq!(obstacle(refused.assert_code(3)), "several-budgets");
    refused.assert_says("--via direct");

    lab.bailiff("drain a --via direct --timeout=90s").await.assert_success();

    assert!(lab.pods_on("a").await.is_empty());
    assert_eq!(witness.history().await.min_ready("app=web"), 5);
    let writes = writes_to(&lab, "").await;
    for pod in &pods {
        let reserved_in =
            |name: &str| writes.iter().position(|write| write.name == name && reserves(write, pod));
        let deleted = writes.iter().position(|write| write.verb == "delete" && write.name == pod.name());
        let order = [reserved_in("front"), reserved_in("web"), deleted];
        assert!(order[0].is_some() && order.is_sorted(), "the writes for {pod:?} came at {order:?}");
    }
}

#[tokio::test]
async fn direct_does_not_spend_room_that_a_stale_count_shows() {
    let lab = Lab::builder().without_controllers().start().await;
    let only = guarded_node(&lab, "web", 1, 1).await.remove(0);
    lab.create(budget("web-too").selecting("app", "web").min_available(0)).await;
    lab.set_budget_status("web-too", 1, 0).await;

    let mut drain = lab.bailiff("drain web --force --via direct -o json").spawn();

    let line = drain.wait_for_line("budget-miscounted").await;
    assert!(line.contains("budget default/web counts 2"), "{line}");
    assert!(
        !writes_to(&lab, "web").await.iter().any(|write| write.name == only.name() || reserves(write, &only))
    );

    // A second pod makes the count true.
    lab.add_nodes(["spare"]).await;
    lab.deploy(pod("elsewhere").on("spare").label("app", "web")).await;

    drain.wait().await.assert_success();
    assert!(lab.pods_on("web").await.is_empty());
}

#[tokio::test]
async fn direct_slips_past_no_webhook_or_admission_policy_unless_granted() {
    let lab = Lab::builder().without_controllers().start().await;
    let refused_until_granted = async |node: &str, user: User, code: &str, guard: &str| {
        guarded_node(&lab, node, 1, 1).await;
        let drain = |args: &str| lab.bailiff(&format!("drain {node} --force --via direct {args}")).user(user);
        let earlier = lab.writes(user).await.len();

        let output = drain("-o json").await;
        output.assert_code(3).assert_says(guard).assert_says("--allow bypass-admission");
        assert_eq!(obstacle(&output), code);
        assert_eq!(lab.writes(user).await.len(), earlier, "{output}");

        drain("--allow bypass-admission").await.assert_success();
        assert!(lab.pods_on(node).await.is_empty());
    };

    let rights = [
        ("get list watch", "nodes pods poddisruptionbudgets"),
        ("patch", "nodes pods/status poddisruptionbudgets/status"),
        ("delete", "pods"),
    ];
    lab.grant(User::Alice, &rights).await;
    refused_until_granted("unreadable", User::Alice, "admission-unreadable", "cannot tell").await;

    let webhook = lab.eviction_webhook("guard.example.com", |_| Admission::deny(403, "not today")).await;
    refused_until_granted("webhook", User::Bailiff, "admission", "guard.example.com").await;
    assert!(webhook.requests().is_empty());
    lab.delete(Kind::cluster_scoped(ADMISSION, "validatingwebhookconfigurations"), "guard.example.com").await;

    lab.forbid("freeze", "CREATE", "pods/eviction").await;
    refused_until_granted("policy", User::Bailiff, "admission", "freeze").await;
}

#[tokio::test]
async fn direct_needs_a_clock_that_agrees_with_the_servers() {
    let lab = Lab::builder().without_controllers().start().await;
    let proxy = lab.proxy(|_| Fault::Pass).await;

    for (node, skew, via, is_refused) in [
        ("slow", 90, "direct", true),
        ("fast", -90, "direct", true),
        ("near", 10, "direct", false),
        ("api", 90, "api", false),
    ] {
        guarded_node(&lab, node, 1, 1).await;
        proxy.set_rule(move |_| Fault::ShiftDate(skew));

        let output = lab.bailiff(&format!("drain {node} --force --via {via} -o json")).through(&proxy).await;

        if is_refused {
            assert_eq!(obstacle(output.assert_code(1)), "clock-skew");
            assert!(writes_to(&lab, node).await.is_empty(), "{output}");
        } else {
            output.assert_success();
            assert!(lab.pods_on(node).await.is_empty());
        }
    }
}

#[tokio::test]
async fn direct_finishes_after_being_killed_between_the_reservation_and_the_delete() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    lab.deploy(deployment("web", 3).on("a")).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    let witness = lab.witness().await;
    let proxy =
        lab.proxy(|request| if request.method == Method::DELETE { Fault::Stall } else { Fault::Pass }).await;
    // Shorter than the two minutes after which the reservation would lapse and free the budget anyway.
    let drain = || lab.bailiff("drain a --via direct --timeout=80s");

    let first = drain().through(&proxy).spawn();
    wait_until("a delete is on its way", async || {
        proxy.requests().iter().any(|(_, fault)| *fault == Fault::Stall)
    })
    .await;
    first.kill();
    first.wait().await;

    let reserved = lab.get(Kind::BUDGET, "web").await;
    assert_eq!(reserved["status"]["disruptionsAllowed"], 0);
    assert_eq!(reserved["status"]["disruptedPods"].as_object().unwrap().len(), 1);
    assert!(witness.history().await.terminations().is_empty());

    drain().await.assert_success();

    assert!(lab.pods_on("a").await.is_empty());
    assert_eq!(witness.history().await.min_ready("app=web"), 2);
}

#[tokio::test]
async fn direct_reserves_again_rather_than_delete_on_a_reservation_over_a_minute_old() {
    let lab = Lab::bare().await;
    let only = guarded_node(&lab, "web", 1, 1).await.remove(0);
    // The mark comes between the reservation and the delete. Only the first is held up.
    let mut delay = Some(Fault::Delay(secs(61)));
    let proxy = lab
        .proxy(move |request| {
            delay.take_if(|_| request.path.ends_with("/pods/web-0/status")).unwrap_or(Fault::Pass)
        })
        .await;

    // A mark that timed out would lead to a second reservation too.
    let drain = lab.bailiff("drain web --force --via direct --request-timeout 10m");
    drain.through(&proxy).timeout(secs(180)).await.assert_success();

    assert!(lab.pods_on("web").await.is_empty());
    let mut writes = writes_to(&lab, "web").await;
    writes.retain(AuditEntry::succeeded);
    let [first, late_mark, .., delete] = writes.as_slice() else { panic!("{writes:#?}") };
    assert!(reserves(first, &only) && late_mark.time > first.time + secs(60), "{writes:#?}");
    assert_eq!(delete.verb, "delete");
    let mut before_delete = writes.iter().take_while(|write| write.verb != "delete");
    assert!(before_delete.any(|write| reserves(write, &only) && write.time > late_mark.time), "{writes:#?}");
}

/// A budget lists a pod by name, and the pod's events have only one of its budgets counted again. An entry that
/// outlived the pod would count against its namesake for two minutes.
#[tokio::test]
async fn no_overlapping_budget_goes_on_listing_a_stateful_pod_that_has_gone() {
    let lab = Lab::start().await;
    lab.deploy_in_pool("db", stateful_set("db", 2).stop_delay(secs(3))).await;
    lab.add_spare("db").await;
    for number in 0..8 {
        lab.protect(budget(&format!("db-{number}")).selecting("app", "db").max_unavailable(1)).await;
    }
    let witness = lab.witness().await;

    lab.bailiff("drain db-node --via direct --timeout 60s").await.assert_success();

    assert_eq!(witness.history().await.min_ready("app=db"), 1);
    for budget in lab.list(Kind::BUDGET, "").await {
        assert!(budget["status"]["disruptedPods"].is_null(), "{budget:?} still lists a pod");
    }
}
