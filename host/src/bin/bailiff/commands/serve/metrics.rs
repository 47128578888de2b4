//! What the server counts, for Prometheus.

mod findings;
mod requests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bailiff_host::{Change, Evaluation, NodeState, Policies, Reason, RequestState, RequestStatus, State};
use findings::Findings;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use requests::{Requests, Standing};

/// Policies choose their own codes, and one could make up a new one each time.
const MAX_CODES: usize = 200;
const MAX_LABEL_LENGTH: usize = 100;

type Labels = Vec<(&'static str, String)>;

/// The values of one gauge.
type Series = BTreeMap<Labels, u64>;

/// Something that is waiting, since it was last counted.
struct Wait {
    node: String,
    labels: Labels,
    since: Instant,
}

pub struct Metrics {
    registry: Registry,
    verdicts: Family<Labels, Counter>,
    calls: Family<Labels, Histogram, fn() -> Histogram>,
    blocked: Family<Labels, Counter<f64, AtomicU64>>,
    reviews: Family<Labels, Counter>,
    reloads: Family<Labels, Counter>,
    policies: Family<Labels, Gauge>,
    reload_failed: Gauge,
    pub leader: Gauge,
    /// In seconds since the epoch, or 0 with no webhook.
    pub certificate_expiry: Gauge,
    pub findings: Findings,
    requests: Arc<Requests>,
    /// By a pod's UID, or a blocked node's name.
    waits: Mutex<HashMap<String, Wait>>,
    codes: Mutex<HashSet<String>>,
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.into_iter().map(|(key, value)| (key, format!("{value:.MAX_LABEL_LENGTH$}"))).collect()
}

fn encode_gauge(encoder: &mut DescriptorEncoder<'_>, name: &str, help: &str, series: &Series) -> fmt::Result {
    let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    for (labels, value) in series {
        gauge.encode_family(labels)?.encode_gauge(value)?;
    }
    Ok(())
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("bailiff"),
            verdicts: Family::default(),
            calls: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_05, 3.0, 12))),
            blocked: Family::default(),
            reviews: Family::default(),
            reloads: Family::default(),
            policies: Family::default(),
            reload_failed: Gauge::default(),
            leader: Gauge::default(),
            certificate_expiry: Gauge::default(),
            findings: Findings::default(),
            requests: Arc::default(),
            waits: Mutex::default(),
            codes: Mutex::default(),
        };
        let Self {
            registry,
            verdicts,
            calls,
            blocked,
            reviews,
            reloads,
            policies,
            reload_failed,
            leader,
            certificate_expiry,
            findings,
            requests,
            ..
        } = &mut metrics;
        registry.register("verdicts", "Combined verdicts, by the policy that decided", verdicts.clone());
        registry.register("policy_call_seconds", "The time that each call of a policy took", calls.clone());
        registry.register("blocked_seconds", "How long pods and blocked nodes have waited", blocked.clone());
        registry.register("reviews", "Admission reviews, by what the policies said", reviews.clone());
        registry.register("reloads", "Attempts to load changed policies", reloads.clone());
        registry.register("policy_info", "The policies in use", policies.clone());
        registry.register("leader", "Whether this process holds the Lease", leader.clone());
        registry.register(
            "last_reload_failed",
            "Whether the policies in use are older than their files",
            reload_failed.clone(),
        );
        registry.register(
            "certificate_expiry_timestamp_seconds",
            "When the webhook's certificate ends, or 0 with no webhook",
            certificate_expiry.clone(),
        );
        findings.register(registry);
        registry.register_collector(Box::new(Arc::clone(requests)));
        // An alert on a rate needs its series to exist before the first failure.
        for result in ["success", "failure"] {
            reloads.get_or_create_owned(&labels([("result", result)]));
        }
        metrics
    }

    pub fn encode(&self) -> String {
        for wait in self.waits().values_mut() {
            self.count_wait(wait);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a String takes any text");
        text
    }

    pub fn count_call(&self, evaluation: &Evaluation) {
        for cost in &evaluation.costs {
            let labels = labels([("policy", &cost.policy), ("interface", &cost.interface.to_string())]);
            self.calls.get_or_create_owned(&labels).observe(cost.time.as_secs_f64());
        }
        for verdict in &evaluation.verdicts {
            let labels = labels([
                ("policy", verdict.reason.policy.as_deref().unwrap_or_default()),
                ("interface", &verdict.interface.to_string()),
                ("decision", &verdict.decision.to_string()),
                ("reason", self.known(&verdict.reason.code)),
            ]);
            self.verdicts.get_or_create_owned(&labels).inc();
        }
    }

    pub fn count_review(&self, answer: &str) {
        self.reviews.get_or_create_owned(&labels([("answer", answer)])).inc();
    }

    pub fn count_reload(&self, has_succeeded: bool) {
        self.reload_failed.set(i64::from(!has_succeeded));
        self.reloads
            .get_or_create_owned(&labels([("result", if has_succeeded { "success" } else { "failure" })]))
            .inc();
    }

    pub fn show_policies(&self, policies: &Policies) {
        self.requests.show_policies(policies.iter().map(|policy| policy.name().to_owned()).collect());
        self.policies.clear();
        for policy in policies.iter() {
            let labels = labels([
                ("policy", policy.name()),
                ("version", policy.version()),
                ("digest", policy.digest()),
            ]);
            self.policies.get_or_create_owned(&labels).set(1);
        }
    }

    /// Keeps track of where each drain stands, and what it waits for.
    pub fn follow(&self, change: &Change) {
        let (key, node, reason) = match change {
            Change::Object(pod) => {
                let reason =
                    pod.reason.as_ref().filter(|_| matches!(pod.state, State::Waiting | State::Blocked));
                (&pod.object.uid, pod.object.node.clone().unwrap_or_default(), reason)
            }
            Change::Node(node) => {
                if !matches!(node.state, NodeState::Draining | NodeState::Waiting) {
                    self.end_waits(|_, wait| wait.node == node.node);
                }
                let reason = node
                    .reason
                    .as_ref()
                    .filter(|_| matches!(node.state, NodeState::Waiting | NodeState::Blocked));
                (&node.node, node.node.clone(), reason)
            }
            Change::Request(request) => return self.follow_request(request),
            _ => return,
        };
        self.end_waits(|other, _| other == key);
        if let Some(Reason { policy, code, .. }) = reason {
            let labels =
                labels([("policy", policy.as_deref().unwrap_or_default()), ("reason", self.known(code))]);
            self.waits().insert(key.clone(), Wait { node, labels, since: Instant::now() });
        }
    }

    fn follow_request(&self, RequestStatus { node, state, since, reason, .. }: &RequestStatus) {
        // Of a node that was deleted, and of its pods, nothing else tells that they wait no more.
        if *state == RequestState::Ended {
            self.end_waits(|_, wait| wait.node == *node);
        }
        let (policy, code) = (reason.policy.clone(), self.known(&reason.code).to_owned());
        self.requests.follow(node, Standing { state: *state, since: *since, policy, code });
    }

    /// For when the drains have stopped. Whoever goes on with them is told anew where each stands.
    pub fn end_all_waits(&self) {
        self.requests.forget_all();
        self.end_waits(|_, _| true);
    }

    fn end_waits(&self, is_over: impl Fn(&String, &Wait) -> bool) {
        for (_, mut wait) in self.waits().extract_if(|key, wait| is_over(key, wait)) {
            self.count_wait(&mut wait);
        }
    }

    fn count_wait(&self, wait: &mut Wait) {
        let since = std::mem::replace(&mut wait.since, Instant::now());
        self.blocked.get_or_create_owned(&wait.labels).inc_by((wait.since - since).as_secs_f64());
    }

    /// The code or, once there are too many, one that stands for all others.
    fn known<'a>(&self, code: &'a str) -> &'a str {
        let mut codes = self.codes.lock().unwrap_or_else(PoisonError::into_inner);
        if codes.contains(code) || (codes.len() < MAX_CODES && codes.insert(code.to_owned())) {
            code
        } else {
            "other"
        }
    }

    fn waits(&self) -> MutexGuard<'_, HashMap<String, Wait>> {
        self.waits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
