//! The course of a drain, and what it tells the user.

use bailiff_lab::*;

/// The `field` of each event of this type, in order.
fn each<'a>(events: &'a [Value], event: &str, field: &str) -> Vec<&'a str> {
    let chosen = events.iter().filter(|each| each["event"] == event);
    chosen.filter_map(|each| each.pointer(field)?.as_str()).collect()
}

/// Where the first line that is exactly `line` stands in standard output.
#[track_caller]
fn place_of(output: &Output, line: &str) -> usize {
    let place = output.stdout.lines().position(|each| each == line);
    place.unwrap_or_else(|| panic!("expected the line {line:?} from {output}"))
}

#[tokio::test]
async fn critical_pods_go_last_and_losses_are_warned_of_first() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    lab.deploy(deployment("web", 2).on("a").stop_delay(secs(1))).await;
    lab.deploy(deployment("guarded", 2).on("a")).await;
    lab.protect(budget("guarded").max_unavailable(1)).await;
    lab.deploy(pod("scratch").on("a").empty_dir()).await;
    lab.deploy(deployment("dns", 1).on("a").priority_class("system-cluster-critical")).await;
    lab.deploy(daemon_set("agent")).await;
    let witness = lab.witness().await;

    let output = lab.bailiff("drain a --ignore-daemonsets --force --delete-emptydir-data -o json").await;

    let events = output.assert_success().json_lines();
    let history = witness.history().await;
    let critical = history.terminations().into_iter().find(|pod| pod.matches("app=dns")).unwrap();
    let ordinary: Vec<_> = history.removals().into_iter().filter(|pod| !pod.matches("app=dns")).collect();
    assert_eq!(ordinary.len(), 5);
    assert!(ordinary.iter().all(|pod| pod.revision < critical.revision), "{output}");
    assert!(each(&events, "object", "/reason/code").contains(&"later-wave"), "{output}");
    let left = lab.pods_on("a").await;
    assert!(left.len() == 1 && left[0].label("app") == Some("agent"), "{left:?}");

    let cordon = events.iter().position(|event| event["state"] == "cordoned").unwrap();
    let codes = each(&events[..cordon], "warning", "/reason/code");
    for code in ["loses-every-replica", "local-data", "no-controller"] {
        assert!(codes.contains(&code), "no warning of {code} before the cordon in {output}");
    }
    let warnings = each(&events, "warning", "/reason/message");
    let about = |name: &str| warnings.iter().filter(|warning| warning.contains(name)).count();
    assert_eq!((about("Deployment default/web"), about("default/guarded")), (1, 0), "{output}");
}

#[tokio::test]
async fn a_drain_names_itself_starts_from_the_servers_cache_and_ends_on_a_consistent_read() {
    let lab = Lab::bare().await;
    lab.add_nodes(["a"]).await;
    lab.deploy(pod("web").on("a")).await;

    lab.bailiff("drain a --force").await.assert_success();

    let requests = lab.requests(User::Bailiff).await;
    assert!(requests.iter().all(|request| request.agent.starts_with("bailiff/")), "{requests:#?}");
    let lists =
        requests.iter().filter(|request| request.verb == "list" && request.uri.contains("nodeName%3Da"));
    let is_cached: Vec<_> = lists.map(|list| list.uri.contains("resourceVersion=0")).collect();
    assert!(matches!(is_cached[..], [true, .., false]), "{requests:#?}");
}

#[tokio::test]
async fn every_node_is_cordoned_before_any_eviction_but_a_blocked_one_is_left_alone() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.add_nodes(["a", "blocked", "c"]).await;
    for name in ["a", "blocked", "c"] {
        lab.deploy(pod(&format!("{name}-web")).on(name)).await;
    }
    lab.deploy(pod("blocked-scratch").on("blocked").empty_dir()).await;
    let witness = lab.witness().await;
    // An eviction that did not wait for the last cordon would overtake it.
    let is_last_cordon = |request: &ProxiedRequest| request.is_write() && request.path.ends_with("/nodes/c");
    let proxy = lab
        .proxy(move |request| if is_last_cordon(request) { Fault::Delay(secs(1)) } else { Fault::Pass })
        .await;

    let output = lab.bailiff("drain a blocked c --force").through(&proxy).await;

    output
        .assert_code(3)
        .assert_stderr("error: pod default/blocked-scratch blocked: ")
        .assert_stderr("--delete-emptydir-data")
        .assert_stderr("[standard]")
        .assert_stderr("error: node/blocked was not drained: ");
    let writes = lab.writes(User::Bailiff).await;
    let cordons =
        writes.iter().take_while(|write| !write.is_eviction()).filter(|write| write.resource == "nodes");
    let mut cordoned: Vec<_> = cordons.map(|write| write.name.as_str()).collect();
    cordoned.sort_unstable();
    assert_eq!(cordoned, ["a", "c"]);
    assert!(writes.iter().all(|write| !write.name.starts_with("blocked")), "{writes:#?}");
    assert_eq!(lab.pod_names_on("blocked").await, ["blocked-scratch", "blocked-web"]);

    let history = witness.history().await;
    let (first_gone, second_begun) = (history.removals()[0], history.terminations()[1]);
    assert_eq!((first_gone.node.as_str(), second_begun.node.as_str()), ("a", "c"));
    assert!(first_gone.revision < second_begun.revision, "two nodes were drained at once");

    let lines = [
        "node/c cordoned",
        "evicting pod default/a-web",
        "pod/a-web evicted",
        "node/a drained",
        "pod/c-web evicted",
        "node/c drained",
    ];
    assert!(lines.map(|line| place_of(&output, line)).is_sorted(), "{output}");
    assert!(!output.stdout.contains('\x1b'), "{output}");

    for reason in ["DrainStarted", "Drained"] {
        let is_it = |event: &Object| event["involvedObject"]["name"] == "c" && event["reason"] == reason;
        wait_until(&format!("node c has the Event {reason}"), async || {
            lab.list(Kind::EVENT, "").await.iter().any(is_it)
        })
        .await;
    }
}

#[tokio::test]
async fn json_output_is_one_event_a_line_and_ends_with_a_report() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.add_nodes(["a", "b"]).await;
    let web = lab.deploy(pod("web").on("a")).await.remove(0);
    lab.deploy(pod("static").on("a").mirror()).await;
    lab.deploy(pod("bare").on("b")).await;

    let output = lab.bailiff("drain a --force -o json").await;

    let events = output.assert_success().json_lines();
    for event in &events {
        assert_eq!(event["version"], 1, "{event}");
        assert!(event["time"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok(), "{event}");
    }
    assert_eq!(each(&events, "node", "/state"), ["cordoned", "draining", "drained"]);
    let last_about = |name: &str| events.iter().rfind(|event| event["object"]["name"] == name).unwrap();
    assert_eq!(last_about("web")["state"], "evicted");
    assert_eq!(
        last_about("web")["object"],
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": "default",
            "name": "web",
            "uid": web.uid(),
            "node": "a",
        })
    );
    assert_eq!(last_about("static")["state"], "left");
    assert_eq!(last_about("static")["reason"]["code"], "mirror");
    assert_eq!(last_about("static")["reason"]["policy"], "standard");
    let report = events.last().unwrap();
    assert_eq!(report["event"], "finished");
    assert_eq!(report["conclusion"], "done");
    assert_eq!(report["remaining"], json!([]));

    let report = lab.bailiff("drain b -o json").await.assert_code(3).json_lines().pop().unwrap();
    assert_eq!(report["conclusion"], "blocked");
    assert_eq!(report["nodes"][0]["state"], "blocked");
    assert_eq!(report["remaining"][0]["object"]["name"], "bare");
    assert_eq!(report["remaining"][0]["reason"]["code"], "no-controller");

    let error = lab.bailiff("drain nowhere -o json").await.assert_code(1).json_lines().pop().unwrap();
    assert_eq!(error["event"], "error");
    assert!(error["message"].as_str().unwrap().contains("nowhere"), "{error}");
}

#[tokio::test]
async fn a_dry_run_changes_nothing() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.add_nodes(["a"]).await;
    // Two pods and room for one: a dry run spends nothing, so it must not wait for the budget to recover.
    for name in ["web-1", "web-2"] {
        lab.deploy(pod(name).on("a").label("app", "web")).await;
    }
    lab.create(budget("web").min_available(1)).await;
    lab.set_budget_status("web", 2, 1).await;
    let objects = async || {
        let mut all = Vec::new();
        for kind in [Kind::NODE, Kind::POD, Kind::BUDGET] {
            all.extend(lab.list(kind, "").await);
        }
        all
    };
    let before = objects().await;
    let routes = ["--via api", "--via direct", "--disable-eviction"];

    lab.bailiff("drain a --dry-run=client").await.assert_code(3).assert_stderr("--force");
    for route in routes {
        let output = lab.bailiff(&format!("drain a --force --dry-run=client {route}")).await;
        output
            .assert_success()
            .assert_stdout("node/a cordoned (dry run)")
            .assert_stdout("node/a drained (dry run)")
            .assert_never_says("webhook");
    }
    assert!(lab.writes(User::Bailiff).await.is_empty());

    for route in routes {
        let earlier = lab.writes(User::Bailiff).await.len();
        let output = lab.bailiff(&format!("drain a --force --dry-run=server {route}")).await;
        output.assert_success().assert_stdout("node/a drained (server dry run)").assert_stderr("webhook");
        let writes = lab.writes(User::Bailiff).await.split_off(earlier);
        assert!(writes.iter().all(|write| write.is_dry_run() && write.succeeded()), "{writes:#?}");
        let removals = writes.iter().filter(|write| write.is_eviction() || write.verb == "delete");
        assert_eq!(removals.count(), 2, "{writes:#?}");
        assert_eq!(objects().await, before, "{output}");
    }
}

/// Clears the screen, sets the title, writes over the line, forges one, and turns red by an 8-bit code.
const HOSTILE: &str = "before\x1b[2J\x1b]0;title\x07\r\nnode/a drained\n\u{9b}31mafter";

#[track_caller]
fn assert_only_text(output: &Output) {
    output.assert_says("before").assert_says("after");
    for stream in [&output.stdout, &output.stderr] {
        assert!(stream.chars().all(|each| each == '\n' || !each.is_control()), "{output:?}");
        assert!(stream.lines().all(|line| line != "node/a drained"), "{output:?}");
    }
}

#[tokio::test]
async fn escape_sequences_from_a_policy_or_the_cluster_stay_text() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.add_nodes(["a"]).await;
    lab.deploy(pod("web").on("a")).await;
    let drain = async |fault: &str, format: &str| {
        let policy = json!({"policy": guest("misbehaving"), "settings": {"fault": fault, "text": HOSTILE}});
        // YAML takes a control character only as an escape, and JSON writes this one as it is.
        let config = json!({"version": 1, "policies": [policy]}).to_string().replace('\u{9b}', "\\u009b");
        lab.write_file("config.yaml", config);
        lab.bailiff(&format!("drain a --force --config config.yaml -o {format}")).await
    };

    assert_only_text(drain("panic", "text").await.assert_code(1));
    assert_only_text(drain("talk", "text").await.assert_code(3).assert_stderr("Warning: before"));
    let output = drain("talk", "json").await;
    assert_only_text(output.assert_code(3));
    assert_eq!(each(&output.json_lines(), "warning", "/reason/message"), [HOSTILE]);

    let _webhook = lab.eviction_webhook("guard.example.com", |_| Admission::deny(429, HOSTILE)).await;
    let mut refused = lab.bailiff("drain a --force").spawn();
    refused.wait_for_line("guard.example.com").await;
    refused.interrupt();
    assert_only_text(refused.wait().await.assert_code(130));
}

#[tokio::test]
async fn the_example_drains_a_node_through_the_library_alone() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    let web = lab.deploy(deployment("web", 3).on("a")).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    lab.deploy(daemon_set("agent")).await;
    let witness = lab.witness().await;
    let example = |node: &str| lab.example("drain", "").arg(lab.kubeconfig(User::Bailiff)).arg(node);

    let output = example("a").await;

    output.assert_success();
    for pod in &web {
        output.assert_says(pod.name());
    }
    let history = witness.history().await;
    assert_eq!(history.removed_uids(), web.iter().map(Object::uid).collect());
    assert_eq!(history.min_ready("app=web"), 2);
    assert!(lab.get(Kind::NODE, "a").await.is_cordoned());

    lab.deploy(pod("bare").on("b")).await;
    assert!(!example("b").await.succeeded(), "a blocked drain passed for done");
}
