//! `bailiff evict`, by both routes.

use bailiff_lab::*;

const ROUTES: [&str; 2] = ["api", "direct"];

/// A lab in which the scenario counts the budgets, with a namespace named after each route.
async fn start() -> Lab {
    let lab = Lab::bare().await;
    lab.add_nodes(["a"]).await;
    lab.create_all(ROUTES.map(namespace)).await;
    lab
}

/// Puts the pods labelled `app=web` under a budget with this much room.
async fn protect_web(lab: &Lab, home: &str, room: u32) {
    let key = lab.create(budget("web").namespace(home).min_available(1)).await.key();
    lab.set_budget_status(&key, 1 + room, 1).await;
}

/// Bailiff's writes in a namespace, other than Events.
async fn writes_in(lab: &Lab, home: &str) -> Vec<AuditEntry> {
    let mut writes = lab.writes(User::Bailiff).await;
    writes.retain(|write| write.namespace == home && write.resource != "events");
    writes
}

#[tokio::test]
async fn pods_are_evicted_by_name_or_selector_and_by_either_route() {
    let lab = start().await;
    for via in ROUTES {
        let evict = |args: &str| lab.bailiff(&format!("evict -n {via} --via {via} {args}"));
        let mut pods = Vec::new();
        for name in ["web-1", "web-2", "web-3"] {
            pods.extend(lab.deploy(pod(name).namespace(via).label("app", "web").on("a").grace(45)).await);
        }
        for name in ["first", "second", "bystander"] {
            lab.deploy(pod(name).namespace(via).on("a")).await;
        }
        protect_web(&lab, via, 3).await;
        let witness = lab.witness().await;

        evict("web-1").await.assert_success().assert_stdout("pod/web-1 evicted");

        assert!(lab.find(Kind::POD, &pods[0].key()).await.is_none());
        let writes = writes_in(&lab, via).await;
        let steps: Vec<_> =
            writes.iter().map(|write| (write.resource.as_str(), write.subresource.as_str())).collect();
        if via == "api" {
            assert_eq!(steps, [("pods", "eviction")]);
            assert_eq!(writes[0].body["deleteOptions"]["preconditions"]["uid"], pods[0].uid());
        } else {
            assert_eq!(steps, [("poddisruptionbudgets", "status"), ("pods", "status"), ("pods", "")]);
            assert!(writes[0].body["metadata"]["resourceVersion"].is_string());
            assert_eq!(writes[1].body["metadata"]["uid"], pods[0].uid());
            assert_eq!(writes[2].body["preconditions"]["uid"], pods[0].uid());
        }

        evict("-l app=web --grace-period 7").await.assert_success().assert_stdout("pod/web-3 evicted");
        evict("first pod/second first").await.assert_success();
        evict("-l app=nothing").await.assert_success().assert_stderr("Warning");

        let history = witness.history().await;
        let mut graces: Vec<_> =
            history.terminations().iter().map(|seen| (seen.name.as_str(), seen.grace)).collect();
        graces.sort();
        let expected = [("first", 30), ("second", 30), ("web-1", 45), ("web-2", 7), ("web-3", 7)];
        assert_eq!(graces, expected.map(|(name, grace)| (name, Some(grace))));
        assert_eq!(history.removals().len(), 5);
        assert_eq!(lab.get(Kind::BUDGET, &format!("{via}/web")).await["status"]["disruptionsAllowed"], 0);
    }
}

#[tokio::test]
async fn an_eviction_waits_for_the_budget_and_then_for_that_very_pod() {
    let lab = start().await;
    for via in ROUTES {
        let key = format!("{via}/web");
        let web = pod("web").namespace(via).on("a").never_stops();
        lab.deploy(web.clone()).await;
        protect_web(&lab, via, 0).await;
        let command = format!("evict web -n {via} --via {via}");

        lab.bailiff(&command).arg("--timeout=2s").await.assert_code(4).assert_never_says("pod/web evicted");
        let mut interrupted = lab.bailiff(&command).spawn();
        interrupted.wait_for_line("waiting").await;
        interrupted.interrupt();
        interrupted.wait().await.assert_code(130);

        let mut evict = lab.bailiff(&command).spawn();
        let line = evict.wait_for_line(&format!("pod {key} waiting")).await;
        assert!(line.contains(&format!("budget {key}")), "{line}");
        assert!(!lab.get(Kind::POD, &key).await.is_terminating());

        lab.set_budget_status(&key, 2, 1).await;
        evict.wait_for_line(&format!("pod {key} terminating")).await;
        assert!(lab.get(Kind::POD, &key).await.is_terminating());
        // Being accepted is not being gone.
        lab.bailiff(&command).arg("--timeout=2s").await.assert_code(4);
        assert!(evict.is_running());

        lab.force_delete(Kind::POD, &key).await;
        lab.create(web).await;
        evict.wait().await.assert_success().assert_stdout("pod/web evicted");
        assert!(!lab.get(Kind::POD, &key).await.is_terminating());
    }
}

#[tokio::test]
async fn without_waiting_each_pod_gets_one_attempt() {
    let lab = start().await;
    for via in ROUTES {
        let evict =
            |args: &str| lab.bailiff(&format!("evict -n {via} --via {via} --wait=false -o json {args}"));
        for name in ["web-1", "web-2", "web-3"] {
            lab.deploy(pod(name).namespace(via).label("app", "web").on("a").never_stops()).await;
        }
        protect_web(&lab, via, 0).await;
        let witness = lab.witness().await;

        let refused = evict("web-1").await;
        assert!(refused.assert_code(3).standing("web-1").starts_with("blocked budget-"), "{refused}");
        // The server is offered the pod all the same, since some operators act only on an eviction.
        assert_eq!(writes_in(&lab, via).await.len(), usize::from(via == "api"));

        lab.set_budget_status(&format!("{via}/web"), 3, 1).await;
        assert_eq!(evict("web-1").await.assert_success().standing("web-1"), "evicted");
        assert!(lab.get(Kind::POD, &format!("{via}/web-1")).await.is_terminating());

        let partly = evict("web-2 web-3").await;
        assert_eq!(partly.assert_code(3).standing("web-2"), "evicted");
        assert_eq!(partly.standing("web-3"), "blocked budget-exhausted");
        assert_eq!(witness.history().await.terminations().len(), 2);
    }
}

#[tokio::test]
async fn a_dry_run_changes_nothing_and_no_grace_needs_a_grant() {
    let lab = start().await;
    for via in ROUTES {
        let evict = |args: &str| lab.bailiff(&format!("evict web -n {via} --via {via} {args}"));
        let key = format!("{via}/web");
        let web = lab.deploy(pod("web").namespace(via).on("a").never_stops()).await.remove(0);
        protect_web(&lab, via, 1).await;
        let untouched = lab.get(Kind::BUDGET, &key).await;

        evict("--dry-run=client").await.assert_success().assert_stdout("pod/web evicted (dry run)");
        let ungranted = evict("--grace-period=0 -o json").await;
        assert_eq!(ungranted.assert_code(3).standing("web"), "blocked needs-force-delete");
        assert!(writes_in(&lab, via).await.is_empty());

        evict("--dry-run=server").await.assert_success().assert_stdout("pod/web evicted (server dry run)");
        let writes = writes_in(&lab, via).await;
        assert!(!writes.is_empty() && writes.iter().all(AuditEntry::is_dry_run), "{writes:?}");
        assert_eq!(*lab.get(Kind::POD, &key).await, *web);
        assert_eq!(*lab.get(Kind::BUDGET, &key).await, *untouched);

        lab.set_budget_status(&key, 1, 1).await;
        evict("--dry-run=client").await.assert_code(3);
        evict("--dry-run=server").await.assert_code(3);

        lab.set_budget_status(&key, 2, 1).await;
        evict("--grace-period=0 --allow force-delete").await.assert_success();
        assert!(lab.find(Kind::POD, &key).await.is_none());
    }
}

#[tokio::test]
async fn an_eviction_that_cannot_be_made_names_the_cause() {
    let lab = start().await;
    for name in ["web", "other"] {
        lab.deploy(pod(name).on("a")).await;
    }
    protect_web(&lab, "default", 1).await;

    for usage in ["evict", "evict web -l app=web", "evict web --via sideways", "evict deployment/web"] {
        lab.bailiff(usage).await.assert_code(2);
    }
    lab.bailiff("evict web -n nowhere").await.assert_code(1).assert_stderr("nowhere");
    let missing = lab.bailiff("evict ghost other -o json").await;
    assert_eq!(missing.assert_code(1).standing("ghost"), "failed not-found");
    assert_eq!(missing.standing("other"), "evicted");

    let alice = |args: &str| lab.bailiff(args).user(User::Alice);
    alice("evict web").await.assert_code(1).assert_stderr("forbidden").assert_stderr("alice");
    lab.grant(User::Alice, &[("get list watch", "pods")]).await;
    alice("evict web").await.assert_code(1).assert_stderr("pods/eviction");
    alice("evict web --via direct").await.assert_code(3).assert_stderr("poddisruptionbudgets");
    lab.grant(User::Bob, &[("get list watch", "*"), ("delete", "pods"), ("patch", "pods/status")]).await;
    let unreserved = lab.bailiff("evict web --via direct").user(User::Bob).await;
    unreserved.assert_code(1).assert_stderr("poddisruptionbudgets/status");

    let web = lab.get(Kind::POD, "web").await;
    assert!(!web.is_terminating() && web.condition("DisruptionTarget").is_none());
    // The server's route needs no right to budgets.
    lab.grant(User::Alice, &[("create", "pods/eviction")]).await;
    alice("evict web").await.assert_success();
    assert!(lab.find(Kind::POD, "web").await.is_none());
}

#[tokio::test]
async fn a_delete_that_admission_refuses_is_not_tried_again() {
    let lab = start().await;
    let web = lab.deploy(pod("web").on("a")).await.remove(0);
    lab.forbid("keep-pods", "DELETE", "pods").await;
    let trial = format!("{}?dryRun=All", Kind::POD.path("web"));
    wait_until("the policy is enforced", async || lab.request(Method::DELETE, &trial, None).await.is_err())
        .await;

    for command in ["drain a --force --disable-eviction", "evict web --via direct"] {
        let earlier = writes_in(&lab, "default").await.len();

        let output = lab.bailiff(&format!("{command} --timeout=60s -o json")).await;

        assert_eq!(output.assert_code(3).assert_stdout("keep-pods").standing("web"), "blocked webhook");
        let writes = writes_in(&lab, "default").await.split_off(earlier);
        assert_eq!(writes.iter().filter(|write| write.verb == "delete").count(), 1, "{writes:#?}");
        assert!(lab.is_untouched(&web).await);
    }
}
