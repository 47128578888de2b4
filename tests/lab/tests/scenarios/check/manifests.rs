//! Manifests alone. There is no cluster, and no kubeconfig.

use std::fs;
use std::path::Path;

use super::checked::assert_fix;
use super::*;
use crate::policies::desk::{run, shared_cache};

/// Its Deployment begins on line 2, and its budget on line 20.
const CHECKOUT: &str = include_str!("../../../../../host/examples/checkout.yaml");

async fn check_objects(objects: &[Value], flags: &str) -> Checked {
    let desk = Desk::new();
    desk.write("app.yaml", documents(objects));
    check_at(&desk, &format!("-f app.yaml {flags}")).await
}

#[tokio::test]
async fn one_replica_under_a_minimum_of_one_fails_until_either_fix_is_made() {
    let desk = Desk::new();
    desk.write("app.yaml", CHECKOUT);

    let checked = check_at(&desk, "-f app.yaml").await;

    let finding = checked.only(FAILS, NEVER_OPENS);
    assert_eq!(checked.0["madeUp"], true);
    assert_eq!(finding["nodes"], json!([]));
    assert_fix(finding, "2 replicas");
    assert_fix(finding, "maxUnavailable: 1");

    desk.write("app.yaml", CHECKOUT.replace("replicas: 1", "replicas: 2"));
    check_at(&desk, "-f app.yaml").await.assert_is(PASSES, &[]);
    desk.write("app.yaml", CHECKOUT.replace("minAvailable", "maxUnavailable"));
    check_at(&desk, "-f app.yaml").await.assert_is(PASSES, &["downtime"]);
}

#[tokio::test]
async fn a_finding_cites_its_file_and_line_however_the_file_was_saved() {
    let desk = Desk::new();
    fs::create_dir_all(desk.path("apps/shop")).unwrap();
    let stray =
        CHECKOUT.strip_suffix("checkout}\n").expect("it ends with a selector").to_owned() + "misspelt}\n";

    for (mark, newline) in [("", "\n"), ("\u{feff}", "\n"), ("", "\r\n"), ("\u{feff}", "\r\n")] {
        for (text, code, line) in [(CHECKOUT, NEVER_OPENS, 2), (stray.as_str(), "budget-selects-nothing", 20)]
        {
            desk.write("apps/shop/app.yaml", format!("{mark}{}", text.replace('\n', newline)));

            let checked = check_at(&desk, "-f apps").await;

            let finding = checked.findings().iter().find(|finding| finding["code"] == code);
            let origin = json!({"file": "apps/shop/app.yaml", "line": line});
            assert_eq!(finding.map(|finding| &finding["origin"]), Some(&origin), "{mark:?} and {newline:?}");
        }
    }
}

#[tokio::test]
async fn a_rendered_chart_is_read_from_standard_input() {
    let desk = Desk::new();
    let rendered = CHECKOUT.replace("  namespace: shop\n", "");
    desk.write("rendered", format!("---\n# Source: shop/templates/empty.yaml\n---\n{rendered}"));
    let mut shell = desk.program(Path::new("/bin/sh"));
    shell.args(["-c", r#""$0" check -f - -n staging -o json < rendered"#]).arg(bailiff_path());

    let checked = Checked::of_desk(&run(shell.env("BAILIFF_CACHE_DIR", shared_cache())).await);

    let finding = checked.only(FAILS, NEVER_OPENS);
    assert_eq!(finding["namespace"], "staging");
    assert_eq!(finding["origin"]["line"], 5);
}

#[tokio::test]
async fn a_workload_is_taken_at_its_autoscalers_minimum() {
    let scaled = async |replicas: u32, minimum: u32| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let autoscaler = json!({
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"namespace": "default", "name": "web"},
            "spec": {"scaleTargetRef": target, "minReplicas": minimum, "maxReplicas": 10},
        });
        let objects = [deployment("web", replicas).into(), budget("web").min_available(1).into(), autoscaler];
        check_objects(&objects, "").await
    };

    let checked = scaled(3, 1).await;

    assert_fix(checked.only(FAILS, NEVER_OPENS), "minReplicas: 2 in autoscaler default/web");
    scaled(1, 2).await.assert_is(PASSES, &[]);
}

#[tokio::test]
async fn a_manifest_accepts_a_finding_on_its_workload_or_its_template() {
    let (web, reason) = (deployment("web", 1), "downtime: an internal tool");
    check_objects(&[web.clone().into()], "--fail-on downtime").await.assert_is(FAILS, &["downtime"]);

    for accepted in [accepting(web.clone(), reason), web.annotation(ACCEPT, reason)] {
        let checked = check_objects(&[accepted.into()], "--fail-on downtime").await;
        assert_eq!(checked.only(PASSES, "downtime")["accepted"], "an internal tool");
    }
}

/// A step of CI whose input has gone missing must not pass.
#[tokio::test]
async fn input_that_cannot_be_checked_is_an_error() {
    let desk = Desk::new();
    desk.write("template.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: [\n");
    desk.write("chart.yaml", CHECKOUT.replace("replicas: 1", "replicas: {{ .Values.replicas }}"));
    desk.write("nameless.yaml", CHECKOUT.replacen("  name: checkout\n", "", 1));
    fs::create_dir(desk.path("empty")).unwrap();

    for (path, complaint) in [
        ("missing.yaml", "missing.yaml"),
        ("template.yaml", "template.yaml"),
        ("chart.yaml", "render it first"),
        ("nameless.yaml", "no metadata.name"),
        ("empty", "no"),
        ("-", "no objects in standard input"),
    ] {
        desk.bailiff(&format!("check -f {path}")).await.assert_code(1).assert_says(complaint);
    }
}

#[tokio::test]
async fn a_mistake_in_the_flags_is_named_before_anything_is_read() {
    let desk = Desk::new();
    for (command, complaint) in [
        ("check --fail-on downtim", "downtime"),
        ("check --group-by team", "label:KEY"),
        ("check --live --snapshot cluster.json", "choose one"),
        ("check node-1 -f app.yaml", "add --live or --snapshot"),
        ("check -f - --snapshot -", "only once"),
        ("plan node-1 -o sarif", "only check prints"),
        ("serve --check-every 10ms", "at least 1s"),
    ] {
        desk.bailiff(command).await.assert_code(2).assert_says(complaint);
    }
}
