//! One real cluster, read in every way that `plan` can read it.

use std::path::Path;

use super::answer::mentions;
use super::*;

const SECRET: &str = "hunter2";
/// What someone would ask kubectl for.
const KINDS: &str = "nodes,namespaces,pods,pdb,deployments,replicasets,statefulsets,daemonsets,pvc,pv";
/// All that a plan reads, but for budgets.
const RESOURCES_BUT_BUDGETS: &str = "nodes namespaces pods replicasets replicationcontrollers deployments \
    statefulsets daemonsets jobs horizontalpodautoscalers persistentvolumeclaims persistentvolumes \
    volumeattachments csinodes configmaps validatingwebhookconfigurations mutatingwebhookconfigurations \
    validatingadmissionpolicies mutatingadmissionpolicies";

#[tokio::test]
async fn a_plan_is_the_same_from_the_cluster_a_snapshot_and_kubectls_files() {
    let lab = Lab::start().await;
    open_shop(&lab).await;
    let args = format!("a --ignore-daemonsets --delete-emptydir-data --at {}", jiff::Timestamp::now());
    let live = plan_in(&lab, &args).await;
    live.assert_verdict(FINISHES).assert_loss("local-data", "cache");
    assert_eq!(live.steps("evict", "").len(), 6, "{live}");

    from_a_snapshot(&lab, &args).await.assert_same_as(&live, "a snapshot");
    from_yaml(&lab, &args).await.assert_same_as(&live, "kubectl's YAML");
    from_standard_input(&lab, &args).await.assert_same_as(&live, "kubectl's JSON");
    from_a_dump_and_what_it_lacks(&lab, &args).await.assert_same_as(&live, "a dump");

    budgets_that_may_not_be_listed_are_an_unknown(&lab, &args).await;
    pods_that_may_not_be_listed_are_an_error(&lab, &args).await;
    a_snapshot_is_ordinary_objects_one_a_line(&lab).await;
    a_snapshot_holds_no_secret(&lab).await;
}

async fn open_shop(lab: &Lab) {
    lab.create_all([node("a").zone("east"), node("b").zone("east"), node("c").zone("west")]).await;
    lab.create_all(bound_volume("default", "data", ZONE, &["east"])).await;
    lab.deploy(daemon_set("agent")).await;
    lab.deploy(deployment("web", 3).on("a").requesting("cpu", "250m").grace(20)).await;
    lab.deploy(stateful_set("db", 2).on("a").claiming("data").grace(60)).await;
    lab.deploy(deployment("cache", 1).on("a").empty_dir()).await;
    lab.protect(budget("web").max_unavailable("30%")).await;
    lab.protect(budget("db").min_available(1)).await;
}

/// Runs a command that must succeed, and keeps what it prints in the lab's folder.
async fn save(lab: &Lab, file: &str, command: Invocation<'_>) {
    let output = command.await;
    lab.write_file(file, &output.assert_success().stdout);
}

async fn from_a_snapshot(lab: &Lab, args: &str) -> Plan {
    save(lab, "snapshot.json", lab.bailiff("snapshot")).await;
    plan_in(lab, &format!("{args} -f snapshot.json")).await
}

async fn from_yaml(lab: &Lab, args: &str) -> Plan {
    save(lab, "all.yaml", lab.kubectl(&format!("get {KINDS} -A -o yaml"))).await;
    plan_in(lab, &format!("{args} -f all.yaml")).await
}

async fn from_standard_input(lab: &Lab, args: &str) -> Plan {
    let pipeline = format!(r#""$0" get {KINDS} -A -o json | "$1" plan {args} -f - -o json"#);
    let shell = lab.program(Path::new("/bin/sh"), "-c").arg(pipeline);
    Plan::of(&shell.args([kubectl_path(), bailiff_path()]).await)
}

async fn from_a_dump_and_what_it_lacks(lab: &Lab, args: &str) -> Plan {
    lab.kubectl("cluster-info dump --all-namespaces --output-directory dump").await.assert_success();
    plan_in(lab, &format!("{args} -f dump")).await.assert_hangs_on("no-budgets");

    save(lab, "rest.yaml", lab.kubectl("get namespaces,pdb,statefulsets,pvc,pv -A -o yaml")).await;
    plan_in(lab, &format!("{args} -f dump -f rest.yaml")).await
}

async fn budgets_that_may_not_be_listed_are_an_unknown(lab: &Lab, args: &str) {
    lab.grant(User::Alice, &[("get list", RESOURCES_BUT_BUDGETS)]).await;
    let live = Plan::of(&lab.bailiff(&format!("plan {args} -o json")).user(User::Alice).await);
    live.assert_verdict(CANNOT_TELL).assert_mentions("unknowns", "budget");

    // Her snapshot must not pass for that of a cluster without budgets.
    save(lab, "alice.json", lab.bailiff("snapshot").user(User::Alice)).await;
    let saved = plan_in(lab, &format!("{args} -f alice.json")).await;
    saved.assert_verdict(CANNOT_TELL).assert_mentions("unknowns", "budget");
}

async fn pods_that_may_not_be_listed_are_an_error(lab: &Lab, args: &str) {
    lab.grant(User::Bob, &[("get list", "nodes")]).await;
    lab.bailiff(&format!("plan {args}")).user(User::Bob).await.assert_code(1).assert_stderr("pods");
}

async fn a_snapshot_is_ordinary_objects_one_a_line(lab: &Lab) {
    let metadata = json!({"namespace": "default", "name": "robot"});
    lab.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})).await;
    lab.bailiff("snapshot").await.assert_success().assert_never_says("robot");

    let output = lab.bailiff("snapshot --kind v1/ServiceAccount").await;
    output.assert_success().assert_stdout("robot");
    let list: Value = serde_json::from_str(&output.stdout).expect("a snapshot is JSON");
    let items = list["items"].as_array().expect("a snapshot has items");
    assert_eq!(list["kind"], "List");
    let marker = items.last().expect("a snapshot has a marker");
    assert_eq!(marker["metadata"]["name"], "bailiff-snapshot");
    assert_eq!(marker["data"]["version"], "1");
    assert!(items.iter().all(|item| item["apiVersion"].is_string() && item["kind"].is_string()), "{output}");
    assert_eq!(output.stdout.lines().filter(|line| line.contains(r#""name""#)).count(), items.len());
}

async fn a_snapshot_holds_no_secret(lab: &Lab) {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": SECRET, "team": "payments"});
    let header = json!({"name": "Authorization", "value": SECRET});
    let container = json!({
        "command": ["login", SECRET],
        "args": [format!("--password={SECRET}")],
        "env": [{"name": "PASSWORD", "value": SECRET}],
        "livenessProbe": {"httpGet": {"port": 80, "httpHeaders": [header]}},
    });
    let vault = deployment("vault", 1).merge(json!({"metadata": {"annotations": annotations}}));
    let pods = lab.deploy(vault.merge_container(container)).await;
    assert!(mentions(&pods[0], SECRET), "the pod should have a secret to leak");
    lab.create(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": "default", "name": "keys", "annotations": {"hint": SECRET}},
        "stringData": {"password": SECRET},
    }))
    .await;
    let _webhook = lab.eviction_webhook("guard.example.com", |_| Admission::Allow).await;

    let snapshot = lab.bailiff("snapshot").await;
    snapshot.assert_success().assert_stdout("payments").assert_stdout("guard.example.com");
    snapshot.assert_never_says(SECRET).assert_never_says("127.0.0.1");

    lab.bailiff("snapshot --kind v1/Secret").await.assert_never_says(SECRET);
    let mut requests = lab.requests(User::Bailiff).await;
    requests.retain(|request| request.resource == "secrets");
    assert!(requests.is_empty(), "expected no Secret to be read, even when asked for: {requests:#?}");
}
