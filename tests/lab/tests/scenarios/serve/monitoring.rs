//! The component `monitoring`, held to what a real server shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::maintenance::write_overlay;
use super::triggers::{fall_sick, on_fault};
use super::*;

const COMPONENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../host/deploy/components/monitoring");

/// The words of Prometheus and of Grafana that the queries and their templates use.
const KEYWORDS: [&str; 13] = [
    "absent",
    "by",
    "histogram_quantile",
    "humanizeDuration",
    "label_values",
    "max",
    "min",
    "or",
    "present_over_time",
    "rate",
    "sum",
    "time",
    "topk",
];

/// What Prometheus adds to each series of a ServiceMonitor.
const TARGET_LABELS: [&str; 2] = ["job", "namespace"];

#[tokio::test]
async fn the_alerts_and_the_dashboard_name_only_what_a_server_shows() {
    let lab = Lab::bare().await;
    let mut server = busy_server(&lab).await;

    let scrape = Scrape::of(&server.get("/metrics").await.body);

    for rule in all(&rules()["groups"][0]["rules"]) {
        scrape.assert_answers(&rule["expr"], &rule["annotations"]);
    }
    let dashboard: Value = serde_json::from_str(&read("dashboard.json")).unwrap();
    for target in all(&dashboard["panels"]).iter().flat_map(|panel| all(&panel["targets"])) {
        scrape.assert_answers(&target["expr"], &target["legendFormat"]);
    }
    for variable in all(&dashboard["templating"]["list"]).iter().filter(|it| it["type"] == "query") {
        scrape.assert_answers(&variable["query"], &Value::Null);
    }
    a_node_is_shown_for_as_long_as_its_request_stands(&lab, &mut server).await;
    nothing_waits_on_a_node_that_was_deleted(&lab, &mut server).await;
    a_failed_reload_is_shown_until_one_succeeds(&lab, &mut server).await;
    the_monitor_leads_to_the_metrics(&lab, &mut server).await;
}

async fn a_node_is_shown_for_as_long_as_its_request_stands(lab: &Lab, server: &mut Serving<'_>) {
    let (node, draining) = (("node", "held"), ("state", "draining"));
    assert_eq!(server.metric("bailiff_nodes", &[draining]).await, 1.0);
    let age = server.metric("bailiff_node_state_seconds", &[node, draining]).await;
    wait_until("its age has grown", async || {
        server.metric("bailiff_node_state_seconds", &[node, draining]).await > age
    })
    .await;

    call_off(lab, "held").await;

    wait_until("its series has gone, and that of its state stays", async || {
        let page = server.get("/metrics").await.body;
        !page.contains(r#"node="held""#) && page.contains(r#"bailiff_nodes{state="draining"} 0"#)
    })
    .await;
}

async fn nothing_waits_on_a_node_that_was_deleted(lab: &Lab, server: &mut Serving<'_>) {
    let (waited, held) = ("bailiff_blocked_seconds_total", [("reason", "held")]);
    let before = server.metric(waited, &held).await;
    drain_half_way(lab, "deleted").await;
    wait_until("its pod's wait is counted", async || server.metric(waited, &held).await > before).await;

    lab.delete(Kind::NODE, "deleted").await;

    wait_until("its request has ended", async || {
        !server.get("/metrics").await.body.contains(r#"node="deleted""#)
    })
    .await;
    let total = server.metric(waited, &held).await;
    assert_eq!(server.metric(waited, &held).await, total);
}

async fn a_failed_reload_is_shown_until_one_succeeds(lab: &Lab, server: &mut Serving<'_>) {
    assert_eq!(server.metric("bailiff_last_reload_failed", &[]).await, 0.0);

    configure(lab, &[shipped("misspelt")]);
    server.wait_for_event("error", |event| event.to_string().contains("misspelt")).await;
    assert_eq!(server.metric("bailiff_last_reload_failed", &[]).await, 1.0);

    swap(lab, server, &[holding()]).await;
    assert_eq!(server.metric("bailiff_last_reload_failed", &[]).await, 0.0);
}

/// The lab has no Prometheus Operator, so the manifests are only rendered.
async fn the_monitor_leads_to_the_metrics(lab: &Lab, server: &mut Serving<'_>) {
    write_overlay(lab, "monitoring");
    let output = lab.kubectl("kustomize overlay").await;
    let documents = output.assert_success().stdout.split("\n---\n");
    let objects: Vec<Value> = documents.map(|text| serde_saphyr::from_str(text).unwrap()).collect();
    let [monitor, service, deployment] = ["ServiceMonitor", "Service", "Deployment"]
        .map(|kind| objects.iter().find(|object| object["kind"] == kind).expect("it is rendered"));
    let (endpoint, port) = (&monitor["spec"]["endpoints"][0], &service["spec"]["ports"][0]);
    let template = &deployment["spec"]["template"];

    assert_eq!(monitor["spec"]["selector"]["matchLabels"], service["metadata"]["labels"]);
    assert_eq!(service["spec"]["selector"], template["metadata"]["labels"]);
    assert_eq!(endpoint["port"], port["name"]);
    assert_eq!(port["targetPort"], template["spec"]["containers"][0]["livenessProbe"]["httpGet"]["port"]);
    assert!(server.get(endpoint["path"].as_str().unwrap()).await.body.contains("bailiff_leader 1"));
}

/// A server that has had cause for every metric. It is draining the node `held`.
async fn busy_server(lab: &Lab) -> Serving<'_> {
    configure(lab, &[holding(), on_fault("stay")]);
    // For the check that the server begins with.
    place(lab, "checked", pod("checked").label("hold", "true")).await;
    let mut server = lab.serve_webhook(&format!("{CONFIG} --force --check-every 1h")).ready().await;
    server.wait_for_events("checked", 1).await;
    drain_half_way(lab, "held").await;
    server.review("held").await.assert_refused(429, HELD);
    lab.add_nodes(["sick"]).await;
    fall_sick(lab, "sick").await;
    wait_until("both nodes are counted", async || server.metric("bailiff_nodes", &[]).await == 2.0).await;
    server
}

fn read(file: &str) -> String {
    fs::read_to_string(format!("{COMPONENT}/{file}")).unwrap()
}

/// The PrometheusRule as a rule file.
fn rules() -> Value {
    serde_saphyr::from_str::<Value>(&read("alerts.yaml")).unwrap()["spec"].take()
}

#[track_caller]
fn all(list: &Value) -> &[Value] {
    list.as_array().filter(|list| !list.is_empty()).expect("it is a list of something")
}

/// The labels of each metric that has a sample, and the values of all labels.
#[derive(Default)]
struct Scrape {
    metrics: BTreeMap<String, BTreeSet<String>>,
    values: BTreeSet<String>,
}

impl Scrape {
    fn of(page: &str) -> Self {
        let mut scrape = Self::default();
        for sample in page.lines().filter(|line| !line.starts_with('#')) {
            let mut parts = sample.split(['{', ',', '}', ' ']);
            let labels = scrape.metrics.entry(parts.next().unwrap().to_owned()).or_default();
            for (label, value) in parts.filter_map(|part| part.split_once('=')) {
                labels.insert(label.to_owned());
                scrape.values.insert(value.trim_matches('"').to_owned());
            }
        }
        scrape
    }

    /// Asserts that every name in a query is known, and that the templates in `caption` use only its labels.
    fn assert_answers(&self, query: &Value, caption: &Value) {
        let query = query.as_str().expect("a query is text");
        let used: Vec<_> = query.split('"').step_by(2).flat_map(names).collect();
        let metrics: Vec<_> = used.iter().filter_map(|&name| self.metrics.get(name)).collect();
        assert!(!metrics.is_empty(), "no metric of `{query}` exists");
        for &name in &used {
            let is_label =
                TARGET_LABELS.contains(&name) || metrics.iter().all(|labels| labels.contains(name));
            assert!(
                is_label || KEYWORDS.contains(&name) || self.metrics.contains_key(name),
                "{name} in `{query}`"
            );
        }
        let values = query.split('"').skip(1).step_by(2).flat_map(|pattern| pattern.split('|'));
        for value in values.filter(|value| !value.starts_with('$')) {
            assert!(self.values.contains(value), "no label has the value {value} of `{query}`");
        }
        let caption = caption.to_string();
        let templates = caption.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
        for name in templates.flat_map(names) {
            assert!(used.contains(&name) || KEYWORDS.contains(&name), "`{query}` gives {caption} no {name}");
        }
    }
}

/// The words of a text, but for numbers, durations and `$variables`.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|each: char| !each.is_alphanumeric() && !matches!(each, '_' | '$'));
    words.filter(|word| word.starts_with(char::is_alphabetic))
}

/// These need promtool, so `cargo xtask interop` runs them.
mod interop {
    use std::fs::File;
    use std::process::Command;

    use bailiff_lab::Lab;

    use super::{busy_server, rules};
    use crate::policies::desk::Desk;

    #[test]
    fn each_alert_fires_when_it_should_and_only_then() {
        let desk = Desk::new();
        desk.write("rules.json", rules().to_string());
        desk.write("tests.yaml", include_str!("alerts.test.yaml"));

        assert_succeeds(promtool(&desk).args(["check", "rules", "rules.json"]));
        assert_succeeds(promtool(&desk).args(["test", "rules", "tests.yaml"]));
    }

    #[tokio::test]
    async fn the_metrics_keep_to_the_conventions() {
        let (lab, desk) = (Lab::bare().await, Desk::new());
        let page = busy_server(&lab).await.get("/metrics").await.body;
        let file = desk.write("metrics", in_the_older_format(&page));

        assert_succeeds(promtool(&desk).args(["check", "metrics"]).stdin(File::open(file).unwrap()));
    }

    /// promtool does not read OpenMetrics, which describes a counter under its name without `_total`.
    fn in_the_older_format(page: &str) -> String {
        let counters = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
        counters.fold(page.to_owned(), |page, name| {
            page.replace(&format!(" {name} "), &format!(" {name}_total "))
        })
    }

    fn promtool(desk: &Desk) -> Command {
        let mut command = Command::new("promtool");
        command.current_dir(desk.path(""));
        command
    }

    #[track_caller]
    fn assert_succeeds(command: &mut Command) {
        let output = command.output().expect("promtool is not on PATH; Debian's package prometheus has it");
        let said = [output.stdout, output.stderr].concat();
        assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&said));
    }
}
