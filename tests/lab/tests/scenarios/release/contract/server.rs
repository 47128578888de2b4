//! A server that takes over from a release's, and what it must do and show.

use std::collections::BTreeMap;

use bailiff_lab::*;
use serde::Deserialize;

use super::sample::{Sample, keeps};
use super::{create_cluster, get, read_yaml, released};

/// `serve.yaml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    config: Option<Value>,
    /// For `--run-pod`.
    pod: Option<Value>,
    run: Sample,
    nodes: BTreeMap<String, Value>,
    /// By the arguments of `kubectl get`.
    #[serde(default)]
    pub objects: BTreeMap<String, Value>,
    #[serde(default)]
    reviews: Vec<Review>,
    #[serde(default)]
    routes: Vec<String>,
    #[serde(default)]
    metrics: BTreeMap<String, Value>,
}

/// What the webhook must say of a pod.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Review {
    pod: String,
    allowed: bool,
    code: Option<u64>,
}

#[tokio::test]
async fn a_killed_servers_reboots_and_claims_are_taken_over_and_its_metrics_still_shown() {
    for folder in released("takeover") {
        let lab = Lab::bare().await;
        create_cluster(&lab, &folder).await;

        read_yaml::<Server>(&folder.join("serve.yaml")).takes_over(&lab).await;
    }
}

impl Server {
    pub async fn takes_over(self, lab: &Lab) {
        let Self { config, pod, run, nodes, objects, reviews, routes, metrics } = self;
        for (file, contents) in [("bailiff.yaml", config), ("pod.yaml", pod)] {
            if let Some(contents) = contents {
                lab.write_file(file, contents.to_string());
            }
        }

        let mut server = lab.bailiff("").args(run.arguments()).ready().await;

        let nodes = nodes.into_iter().map(|(name, promised)| (format!("node/{name}"), promised));
        for (name, promised) in nodes.chain(objects) {
            let is_kept = async || keeps(&get(lab, &name).await, &promised);
            wait_until(&format!("{name} has {promised}"), is_kept).await;
        }
        for Review { pod, allowed, code } in reviews {
            let answer = server.review(&pod).await;
            assert_eq!((answer.allowed, answer.code), (allowed, code), "{pod} got {answer:?}");
        }
        for route in routes {
            assert_eq!(server.get(&route).await.code, 200, "{route}");
        }
        for (name, promised) in metrics {
            wait_until(&format!("{name} is shown as {promised}"), async || {
                let page = server.get("/metrics").await.body;
                keeps(&metric(&page, &name), &promised)
            })
            .await;
        }
        run.assert_printed(&server.stop().await.assert_code(run.exit).json_lines());
    }
}

/// The type that a page of metrics declares above the samples of this name, and the labels of each.
fn metric(page: &str, name: &str) -> Value {
    let is_sample = |line: &str| line.split(['{', ' ']).next() == Some(name);
    let above = page.lines().take_while(|line| !is_sample(line));
    let declared = above.filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').nth(1)).last();
    let series: Vec<_> = page.lines().filter(|line| is_sample(line)).map(labels).collect();
    json!({"type": declared, "series": series})
}

fn labels(sample: &str) -> BTreeMap<&str, &str> {
    let pairs = sample.split(['{', ',', '}']).filter_map(|part| part.split_once('='));
    pairs.map(|(label, value)| (label, value.trim_matches('"'))).collect()
}

#[test]
fn a_metric_has_only_its_own_type_and_series() {
    let page = "# TYPE a gauge\na 1\n# TYPE a_b counter\na_b_total{c=\"d\",e=\"\"} 2\n# EOF\n";

    assert_eq!(metric(page, "a"), json!({"type": "gauge", "series": [{}]}));
    assert_eq!(metric(page, "a_b_total"), json!({"type": "counter", "series": [{"c": "d", "e": ""}]}));
    assert_eq!(metric(page, "a_b")["series"], json!([]));
}
