//! The lab itself: every other scenario takes these things on trust.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bailiff_lab::*;

#[tokio::test]
async fn kubectl_drains_a_node_within_a_budget() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    let web = lab.deploy(deployment("web", 2).on("a")).await;
    lab.deploy(stateful_set("db", 1).on("a")).await;
    lab.deploy(replica_set("cache", 1).on("a")).await;
    lab.deploy(job("report", 1).on("a")).await;
    lab.deploy(daemon_set("agent")).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    assert_eq!(lab.pods_on("a").await.len(), 6);
    let witness = lab.witness().await;

    lab.kubectl("drain a --ignore-daemonsets").await.assert_success().assert_stdout("node/a drained");

    let history = witness.history().await;
    assert_eq!(history.min_ready("app=web"), 1);
    assert_eq!(history.removals().len(), 5);
    assert!(web.iter().all(|pod| history.removed_uids().contains(pod.uid())));
    assert!(lab.wait_for_ready("app=web", 2).await.iter().all(|pod| pod.node() == "b"));
    let writes = lab.writes(User::Kubectl).await;
    assert_eq!(writes[0].body["spec"]["unschedulable"], true);
    assert_eq!(writes.iter().filter(|write| write.is_eviction() && write.succeeded()).count(), 5);
    assert!(lab.requests(User::Bailiff).await.is_empty());
}

#[tokio::test]
async fn the_kubelet_does_what_each_pod_asks() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.create_all([node("a"), node("down").not_ready()]).await;
    lab.create_all([pod("ignored").on("a").ignored_by_kubelet(), pod("stranded").on("down")]).await;
    assert!(!lab.deploy(pod("sick").on("a").never_ready()).await[0].is_ready());
    lab.deploy(pod("stuck").on("a").never_stops()).await;
    lab.deploy(pod("held").on("a").finalizer("example.com/hold")).await;
    lab.deploy(pod("slow").on("a").stop_delay(secs(600)).grace(1)).await;

    for name in ["stuck", "held", "slow"] {
        lab.delete(Kind::POD, name).await;
    }
    wait_until("the slow pod's grace has run out", async || lab.find(Kind::POD, "slow").await.is_none())
        .await;

    assert_eq!(lab.pod_names_on("a").await, ["held", "ignored", "sick", "stuck"]);
    assert_eq!(lab.get(Kind::POD, "held").await.phase(), "Failed");
    assert_eq!(lab.get(Kind::POD, "ignored").await.phase(), "Pending");
    assert_eq!(lab.get(Kind::POD, "stranded").await.phase(), "Pending");
    lab.set_node_ready("down", true).await;
    lab.wait_for_ready("app=stranded", 1).await;
}

#[tokio::test]
async fn the_kubelet_and_the_witness_outlast_the_api_server() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.add_nodes(["a"]).await;
    lab.deploy(pod("first").on("a")).await;
    let witness = lab.witness().await;
    // A write that the witness does not watch leaves its place behind the restarted server's.
    lab.add_nodes(["b"]).await;

    lab.restart_api_server().await;
    lab.deploy(pod("second").on("a")).await;
    for name in ["second", "first"] {
        lab.delete(Kind::POD, name).await;
    }
    wait_until("both pods have gone", async || lab.pods_on("a").await.is_empty()).await;

    let history = witness.history().await;
    let order: Vec<_> = history.terminations().into_iter().map(|pod| pod.name.as_str()).collect();
    assert_eq!(order, ["second", "first"]);
    assert_eq!(history.removals().len(), 2);
}

#[tokio::test]
async fn rights_webhooks_and_hand_set_budgets_apply() {
    let lab = Lab::builder().without_controllers().start().await;
    lab.add_nodes(["a"]).await;
    lab.deploy(pod("web").on("a")).await;

    lab.kubectl("get pods").user(User::Alice).await.assert_code(1).assert_stderr("Forbidden");
    lab.grant(User::Alice, &[("get list", "pods")]).await;
    lab.kubectl("get pods").user(User::Alice).await.assert_success().assert_stdout("web");

    lab.create(budget("web").min_available(1)).await;
    lab.set_budget_status("web", 1, 1).await;
    let mut drain = lab.kubectl("drain a --force").spawn();
    drain.wait_for_line("disruption budget").await;
    drain.interrupt();
    assert!(!drain.wait().await.succeeded());

    let webhook = lab.eviction_webhook("guard.example.com", |_| Admission::deny(403, "not today")).await;
    lab.kubectl("drain a --force").await.assert_code(1).assert_stderr("not today");
    assert_eq!(webhook.requests()[0]["name"], "web");
}

#[tokio::test]
async fn the_proxy_injects_faults() {
    let lab = Lab::builder().without_controllers().start().await;
    let proxy = lab.proxy(|request| if request.is_write() { Fault::Cut } else { Fault::Pass }).await;
    let kubectl = |args: &str| lab.kubectl(args).through(&proxy);

    kubectl("create namespace cut").await.assert_code(1);
    assert!(lab.find(Kind::NAMESPACE, "cut").await.is_none());

    proxy.set_rule(|request| if request.is_write() { Fault::LoseReply } else { Fault::Pass });
    kubectl("create namespace lost").await.assert_code(1);
    assert!(lab.find(Kind::NAMESPACE, "lost").await.is_some());

    let mut faults = [Fault::Throttle(1)].into_iter();
    proxy.set_rule(move |_| faults.next().unwrap_or(Fault::Pass));
    assert!(kubectl("get --raw /readyz").await.assert_success().elapsed >= secs(1));

    let to_1970 = -jiff::Timestamp::now().as_second();
    proxy.set_rule(move |_| Fault::ShiftDate(to_1970));
    kubectl("get --raw /readyz -v=8").await.assert_stderr("01 Jan 1970");

    let watch = "get --raw /api/v1/namespaces?watch=true";
    proxy.set_rule(|_| Fault::ExpireWatch);
    assert_eq!(kubectl(watch).await.json_lines()[0]["object"]["code"], 410);

    proxy.set_rule(|_| Fault::Pass);
    let mut watcher = kubectl(watch).spawn();
    lab.create(namespace("streamed")).await;
    watcher.wait_for_line("streamed").await;
    proxy.stall_connections();
    lab.create(namespace("withheld")).await;
    kubectl("get namespace withheld").await.assert_success();
    assert!(watcher.is_running());
    proxy.cut_connections();
    watcher.wait().await.assert_never_says("withheld");
}

#[tokio::test]
async fn nothing_is_left_when_a_lab_is_dropped() {
    let lab = Lab::start().await;
    let folder = lab.folder().canonicalize().unwrap();
    assert_eq!(processes_in(&folder), 4);

    drop(lab);

    assert_eq!(processes_in(&folder), 0);
    assert!(!folder.exists());
}

/// Runs itself as a second process, which starts a lab and is then killed.
#[tokio::test]
async fn nothing_is_left_when_a_test_is_killed() {
    const VICTIM: &str = "BAILIFF_LAB_VICTIM";
    const ANNOUNCEMENT: &str = "the lab is in ";

    let lab = Lab::builder().without_controllers().start().await;
    if env::var_os(VICTIM).is_some() {
        println!("{ANNOUNCEMENT}{}", lab.folder().canonicalize().unwrap().display());
        return std::future::pending().await;
    }
    let mut victim = lab
        .program(
            &env::current_exe().unwrap(),
            "--exact lab::nothing_is_left_when_a_test_is_killed --nocapture",
        )
        .env("BAILIFF_LAB_TOOLS", kubectl_path().parent().unwrap())
        .env(VICTIM, "true")
        .spawn();
    let line = victim.wait_for_line(ANNOUNCEMENT).await;
    let folder = PathBuf::from(line.split_once(ANNOUNCEMENT).unwrap().1);
    assert_eq!(processes_in(&folder), 2);

    victim.kill();

    wait_until("the victim's lab has gone", async || processes_in(&folder) == 0 && !folder.exists()).await;
}

/// How many processes work in `folder`, even if it has been removed since.
fn processes_in(folder: &Path) -> usize {
    let folder = folder.to_str().unwrap();
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let working_folders = processes.filter_map(|process| fs::read_link(process.path().join("cwd")).ok());
    working_folders.filter(|path| path.to_string_lossy().starts_with(folder)).count()
}
