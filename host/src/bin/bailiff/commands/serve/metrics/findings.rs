//! What the last check found. It is replaced as a whole, so no scrape sees a part of it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use bailiff_host::check::Audit;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Labels, Series, encode_gauge, labels};

const MAX_NAMESPACES: usize = 200;

/// It stands for the namespaces beyond those, and cannot be the name of one.
const OTHER_NAMESPACES: &str = "_other";

#[derive(Default)]
pub struct Findings {
    checks: Family<Labels, Counter>,
    has_failed: Gauge,
    last: Arc<Last>,
}

/// None until a check has succeeded in this term as the leader.
#[derive(Debug, Default)]
struct Last(Mutex<Option<Checked>>);

#[derive(Debug)]
struct Checked {
    findings: Series,
    nodes: Series,
    /// In seconds since the epoch.
    time: u64,
}

impl Findings {
    pub fn register(&self, registry: &mut Registry) {
        registry.register("checks", "Checks of whether every node can be drained", self.checks.clone());
        registry.register("last_check_failed", "Whether the last check failed", self.has_failed.clone());
        registry.register_collector(Box::new(Arc::clone(&self.last)));
        for result in ["success", "failure"] {
            self.checks.get_or_create_owned(&labels([("result", result)]));
        }
    }

    pub fn show(&self, audit: &Audit) {
        let (mut findings, mut namespaces) = (Series::new(), BTreeSet::new());
        // Blockers come first, so theirs are the namespaces that keep their names.
        for finding in &audit.findings {
            let namespace = finding.namespace.as_deref().unwrap_or_default();
            let is_named = namespaces.contains(namespace)
                || (namespaces.len() < MAX_NAMESPACES && namespaces.insert(namespace));
            let labels = labels([
                ("code", finding.code),
                ("severity", &finding.severity.to_string()),
                // Prometheus gives each series the label `namespace`, for that of its target.
                ("workload_namespace", if is_named { namespace } else { OTHER_NAMESPACES }),
                ("accepted", &finding.accepted.is_some().to_string()),
            ]);
            *findings.entry(labels).or_default() += 1;
        }
        let counts = audit.nodes;
        let nodes =
            [("drainable", counts.drainable), ("blocked", counts.blocked), ("unknown", counts.unknown)]
                .map(|(outcome, number)| (labels([("outcome", outcome)]), number as u64));
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        *self.last.checked() = Some(Checked { findings, nodes: nodes.into(), time });
        self.has_failed.set(0);
        self.checks.get_or_create_owned(&labels([("result", "success")])).inc();
    }

    /// The findings stay: that they cannot be read again does not mend them.
    pub fn count_failure(&self) {
        self.has_failed.set(1);
        self.checks.get_or_create_owned(&labels([("result", "failure")])).inc();
    }

    /// For when another replica takes the checks over.
    pub fn forget(&self) {
        *self.last.checked() = None;
        self.has_failed.set(0);
    }
}

impl Last {
    fn checked(&self) -> MutexGuard<'_, Option<Checked>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Collector for Last {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let checked = self.checked();
        let Some(Checked { findings, nodes, time }) = checked.as_ref() else { return Ok(()) };
        encode_gauge(&mut encoder, "findings", "What the last check found.", findings)?;
        encode_gauge(&mut encoder, "checked_nodes", "Nodes, by whether they can be drained.", nodes)?;
        let (name, help) = ("last_check_timestamp_seconds", "When a check last succeeded.");
        encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(time)
    }
}
