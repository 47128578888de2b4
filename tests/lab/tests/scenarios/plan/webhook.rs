//! Bailiff's own webhook is played with the configuration that it is installed with.

use super::*;

const NAME: &str = "app.kubernetes.io/name";
const ANNOTATIONS: &str = "version: 1\npolicies: [{policy: annotations}]";

fn metadata() -> Value {
    json!({"namespace": "default", "name": "bailiff", "labels": {NAME: "bailiff"}})
}

fn server(flag: &str) -> Workload {
    let args = ["serve", "--config=/etc/bailiff/bailiff.yaml", "--webhook=[::]:8443", flag];
    let mount = json!({"name": "config", "mountPath": "/etc/bailiff"});
    deployment("bailiff", 1)
        .label(NAME, "bailiff")
        .merge_container(json!({"args": args, "volumeMounts": [mount]}))
        .merge_pod(json!({"spec": {"volumes": [{"name": "config", "configMap": {"name": "bailiff"}}]}}))
        .merge(json!({"metadata": metadata()}))
}

/// Its Service does not exist, and a plan never calls it.
fn registration() -> Value {
    let rule = json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"]});
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "bailiff", "labels": {NAME: "bailiff"}},
        "webhooks": [{
            "name": "evictions.bailiff.svc",
            "clientConfig": {"service": {"namespace": "default", "name": "bailiff"}},
            "rules": [rule],
            "sideEffects": "NoneOnDryRun",
            "admissionReviewVersions": ["v1"],
        }],
    })
}

fn config_map(config: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(), "data": {"bailiff.yaml": config}})
}

/// Two pods of `web` on `a`, and the webhook on `b`.
pub fn installed(web: Workload, config: &str, flag: &str) -> Sketch {
    let sketch = Sketch::of_nodes(&["a", "b"]).running(web, &["a", "a"]).running(server(flag), &["b"]);
    sketch.with(registration()).with(config_map(config))
}

fn web() -> Workload {
    deployment("web", 2)
}

fn held() -> Workload {
    web().annotation("karpenter.sh/do-not-disrupt", "true")
}

#[tokio::test]
async fn a_plan_meets_the_holds_of_the_installed_policies() {
    let free = installed(web(), ANNOTATIONS, "--sweep").plan("a").await;
    free.assert_verdict(FINISHES).assert_no("unknowns").assert_mentions("assumptions", "own-webhook");

    for (config, flag) in [(ANNOTATIONS, "--sweep"), ("version: 1", "--policy=annotations")] {
        let plan = installed(held(), config, flag).plan("a").await;
        assert_eq!(
            plan.assert_verdict(STICKS).entry("blockers", "webhook")["reason"]["policy"],
            "annotations"
        );
    }
    installed(held(), ANNOTATIONS, "--report-only").plan("a").await.assert_verdict(FINISHES);
    installed(held(), ANNOTATIONS, "--sweep").plan("a --disable-eviction").await.assert_verdict(FINISHES);
}

#[tokio::test]
async fn a_plan_asks_again_when_the_cluster_or_the_time_has_changed() {
    let paced = installed(web(), "version: 1", "--policy=pace").plan("a").await;
    paced.assert_verdict(FINISHES).assert_no("losses");

    let at_one =
        "version: 1\npolicies: [{policy: windows, settings: {windows: [{start: '13:00', end: '14:00'}]}}]";
    let waiting = installed(web(), at_one, "--sweep").plan("a").await;
    waiting.assert_verdict(FINISHES).assert_times("evict", "web", &[3600, 3600]);
}

#[tokio::test]
async fn a_plan_says_why_it_cannot_play_the_webhook() {
    let sound = installed(web(), ANNOTATIONS, "--sweep");
    let narrow =
        |it: &mut Value| it["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"tier": "gold"}});
    for (sketch, why) in [
        (installed(web(), ANNOTATIONS, "--policy=/etc/own.wasm"), "/etc/own.wasm is not a shipped one"),
        (installed(web(), "version: 2", "--sweep"), "no configuration that this release reads"),
        (sound.clone().without("ConfigMap", "bailiff"), "ConfigMap default/bailiff is not among"),
        (sound.clone().reporting("bailiff-0", unready_status), "no replica of it is Ready"),
        (sound.changing("ValidatingWebhookConfiguration", "bailiff", narrow), "object selector"),
    ] {
        sketch.plan("a").await.assert_hangs_on("eviction-webhook").assert_mentions("unknowns", why);
    }
}

#[tokio::test]
async fn a_live_plan_and_a_snapshot_read_the_installed_configuration() {
    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    lab.create(config_map(ANNOTATIONS)).await;
    lab.deploy(server("--token=hunter2").on("b")).await;
    lab.deploy(held().on("a")).await;
    lab.create(registration()).await;

    let snapshot = lab.bailiff("snapshot").await;
    lab.write_file("snapshot.json", &snapshot.assert_success().assert_never_says("hunter2").stdout);
    for args in ["a", "a -f snapshot.json"] {
        let plan = plan_in(&lab, args).await;
        assert_eq!(
            plan.assert_verdict(STICKS).entry("blockers", "webhook")["reason"]["policy"],
            "annotations"
        );
    }
}
