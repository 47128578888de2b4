//! The webhook under a steady load of reviews, in a large cluster whose pods come and go.
//!
//! The load is an open loop: a review is due at its time whether or not earlier ones have been answered, and
//! its latency counts from then. So a stall shows in every review that it holds up.

pub mod replicas;

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io, mem, thread};

use anyhow::{Context, Result, ensure};
use bailiff_lab::{Connection, Endpoint, Kind, Lab, Value, budget, json, millis, namespace, pod, secs};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::{self, JoinSet};
use tokio::time;

use super::SETTLE;
use super::report::Measure;
use super::stand_alone::{Findings, StandAlone};
use super::targets::verdict;

pub const BENCHMARK: StandAlone = StandAlone {
    name: "webhook",
    title: "500 reviews a second by `standard` and `windows`, among 10,000 pods that come and go",
    target: "The webhook answers 500 reviews a second with a p99 under 5 ms, in under 150 MB that stay flat",
    run: |_| Box::pin(run(MINUTES)),
};

const MINUTES: u32 = 10;
const MAX_P99: Duration = millis(5);
const MAX_MEBIBYTES: f64 = 150e6 / (1024.0 * 1024.0);
/// From the end of the first minute, by when approvals expire as fast as they are given.
const MAX_GROWTH: f64 = 0.1;

const REVIEW_INTERVAL: Duration = millis(2);
const CONNECTIONS: usize = 16;
/// The `timeoutSeconds` of the manifests, after which the API server gives up.
const TIMEOUT: Duration = secs(5);
const CHURN_INTERVAL: Duration = millis(100);
const MINUTE: Duration = secs(60);

const PODS: usize = 10_000;
const APPS: usize = 500;
const NODES: usize = 200;
const NAMESPACES: usize = 50;
const CONCURRENT_STARTS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Allowed,
    Frozen,
    /// No answer in time, or a refusal that is not the freeze's.
    Dropped,
}

struct Review {
    due: Instant,
    latency: Duration,
    outcome: Outcome,
}

/// What happened beside the reviews in one minute.
struct Minute {
    pods_replaced: usize,
    /// The server's, at the end.
    resident_mebibytes: f64,
}

pub async fn run(minutes: u32) -> Result<Findings> {
    let lab = Lab::bare().await;
    eprintln!("webhook: creating {PODS} pods");
    let crowd = Crowd::gather(&lab).await;
    lab.write_file("bailiff.yaml", configuration().to_string());
    let mut server = lab.serve_webhook("--config bailiff.yaml").ready().await;
    let process = server.id().context("the server has ended")?;
    let webhook = server.webhook().await;
    time::sleep(SETTLE).await;
    let connections = connect(&[webhook]).await?;

    let start = Instant::now();
    let churn = async {
        let mut log = Vec::new();
        for number in 1..=minutes {
            let pods_replaced = crowd.churn(&lab, start + MINUTE * number).await;
            let resident_mebibytes = mebibytes(process, "VmRSS:")?;
            eprintln!("webhook, minute {number}: {}", Measure::Mebibytes.show(resident_mebibytes));
            log.push(Minute { pods_replaced, resident_mebibytes });
        }
        anyhow::Ok(log)
    };
    let load = offer_load(connections, crowd.picks(), REVIEW_INTERVAL, start..start + MINUTE * minutes);
    let (mut reviews, log) = tokio::try_join!(load, churn).with_context(|| server.output())?;
    let peak = mebibytes(process, "VmHWM:")?;

    ensure!(count(&reviews, Outcome::Frozen) > 0, "`windows` held nothing, so it was not measured");
    reviews.sort_by_key(|review| review.latency);
    Ok(Findings { table: table(&reviews, &log, start), verdicts: verdicts(&reviews, &log, peak) })
}

/// A window that is always open, so that every review works a schedule out, and one frozen namespace.
fn configuration() -> Value {
    let frozen = json!({"namespaces": [team(0)]});
    let settings = json!({
        "timeZone": "Europe/Berlin",
        "windows": [{"start": "00:00", "end": "00:00"}],
        "freezes": [{"name": "launch", "start": "2000-01-01", "end": "2200-01-01", "match": frozen}],
    });
    json!({"version": 1, "policies": [{"policy": "windows", "settings": settings}]})
}

/// Opens connections to the replicas in turn.
async fn connect(replicas: &[Endpoint]) -> Result<Vec<(Endpoint, Connection)>> {
    let mut connections = Vec::new();
    for webhook in replicas.iter().cycle().take(CONNECTIONS) {
        connections.push((webhook.clone(), webhook.connect().await.context("cannot reach the webhook")?));
    }
    Ok(connections)
}

/// Deals reviews of these pods out to the connections in turn, each as it falls due.
async fn offer_load(
    connections: Vec<(Endpoint, Connection)>,
    pods: impl Iterator<Item = String> + Send + 'static,
    interval: Duration,
    Range { start, end }: Range<Instant>,
) -> Result<Vec<Review>> {
    let (mut queues, mut clients) = (Vec::new(), JoinSet::new());
    for (webhook, connection) in connections {
        let (sender, receiver) = mpsc::unbounded_channel();
        queues.push(sender);
        clients.spawn(ask(webhook, connection, receiver));
    }
    // On a thread, because tokio's timers can be a millisecond late, which would count as latency.
    let deal = move || {
        let times = (0_u32..).map(|number| start + interval * number).take_while(|&due| due < end);
        times.zip(pods).zip(queues.iter().cycle()).try_for_each(|((due, key), queue)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            queue.send((due, key))
        })
    };
    task::spawn_blocking(deal).await?.context("a client has ended early")?;
    Ok(clients.join_all().await.into_iter().flatten().collect())
}

/// Has each pod in the queue reviewed. A connection that fails is replaced.
async fn ask(
    webhook: Endpoint,
    connection: Connection,
    mut queue: UnboundedReceiver<(Instant, String)>,
) -> Vec<Review> {
    let (mut kept, mut reviews) = (Some(connection), Vec::new());
    while let Some((due, key)) = queue.recv().await {
        let exchange = async {
            let mut connection = match kept.take() {
                Some(connection) => connection,
                None => webhook.connect().await?,
            };
            let answer = connection.review(&key).await?;
            kept = Some(connection);
            io::Result::Ok(answer)
        };
        let outcome = match time::timeout_at((due + TIMEOUT).into(), exchange).await {
            Ok(Ok(answer)) if answer.allowed => Outcome::Allowed,
            Ok(Ok(answer)) if answer.message.contains("under freeze launch") => Outcome::Frozen,
            _ => Outcome::Dropped,
        };
        reviews.push(Review { due, latency: due.elapsed(), outcome });
    }
    reviews
}

/// The keys of the pods that exist. A pod's place decides its app and its node, and passes to its successor.
struct Crowd(Arc<Mutex<Vec<String>>>);

impl Crowd {
    /// Each app has a budget with room in it.
    async fn gather(lab: &Lab) -> Self {
        lab.add_nodes((0..NODES).map(|number| format!("node-{number}"))).await;
        lab.create_all((0..NAMESPACES).map(|number| namespace(&team(number)))).await;
        let replicas = (PODS / APPS) as u32;
        let budgets =
            (0..APPS).map(|number| budget(&app(number)).namespace(&team(number)).max_unavailable(2));
        for created in lab.create_all(budgets).await {
            lab.set_budget_status(&created.key(), replicas, replicas - 2).await;
        }
        let starts = stream::iter(0..PODS).map(|place| start_pod(lab, place));
        let keys = starts.buffered(CONCURRENT_STARTS).collect::<Vec<_>>().await;
        Self(Arc::new(Mutex::new(keys)))
    }

    /// Random pods, without end.
    fn picks(&self) -> impl Iterator<Item = String> + Send + use<> {
        let keys = Arc::clone(&self.0);
        std::iter::repeat_with(move || keys.lock().unwrap()[fastrand::usize(..PODS)].clone())
    }

    /// Replaces random pods as a rollout would, and returns how many.
    async fn churn(&self, lab: &Lab, until: Instant) -> usize {
        let (mut ticks, mut replaced) = (time::interval(CHURN_INTERVAL), 0);
        while Instant::now() < until {
            let place = fastrand::usize(..PODS);
            let new = start_pod(lab, place).await;
            let old = mem::replace(&mut self.0.lock().unwrap()[place], new);
            lab.delete(Kind::POD, &old).await;
            lab.force_delete(Kind::POD, &old).await;
            replaced += 1;
            ticks.tick().await;
        }
        replaced
    }
}

fn app(number: usize) -> String {
    format!("service-{}", number % APPS)
}

fn team(number: usize) -> String {
    format!("team-{}", number % NAMESPACES)
}

/// Creates a Ready pod with about as much in it as one of a Deployment has, and returns its key.
async fn start_pod(lab: &Lab, place: usize) -> String {
    let (app, hash) = (app(place), format!("{:010x}", place % APPS));
    let owner = json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": format!("{app}-{hash}"),
        "uid": format!("00000000-0000-4000-8000-00{hash}"),
        "controller": true,
    });
    let token =
        json!({"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}});
    let mut manifest: Value = pod(&format!("{app}-{hash}-{:010x}", fastrand::u64(..1 << 40)))
        .namespace(&team(place))
        .on(&format!("node-{}", place / (PODS / NODES)))
        .label("app", &app)
        .label("app.kubernetes.io/managed-by", "Helm")
        .label("app.kubernetes.io/version", "1.4.2")
        .label("pod-template-hash", &hash)
        .annotation("checksum/config", &hash.repeat(6))
        .annotation("prometheus.io/scrape", "true")
        .tolerating("node.kubernetes.io/not-ready")
        .tolerating("node.kubernetes.io/unreachable")
        .merge(json!({"metadata": {"ownerReferences": [owner]}}))
        .merge(json!({"spec": {"serviceAccountName": app, "volumes": [token]}}))
        .ignored_by_kubelet()
        .into();
    let containers = [(app.as_str(), 8080), ("proxy", 9901)];
    manifest["spec"]["containers"] = json!(containers.map(|(name, port)| container(name, port)));
    let key = lab.create(manifest).await.key();
    lab.patch_status(Kind::POD, &key, running(&containers.map(|(name, _)| name))).await;
    key
}

fn image(name: &str) -> String {
    format!("registry.example.com/{name}:1.4.2")
}

fn container(name: &str, port: u16) -> Value {
    let variables = ["LOG_LEVEL", "OTEL_SERVICE_NAME", "DATABASE_URL", "CACHE_URL"];
    json!({
        "name": name,
        "image": image(name),
        "env": variables.map(|variable| json!({"name": variable, "value": format!("{name}.example.com")})),
        "ports": [{"containerPort": port}],
        "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "512Mi"}},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": port}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": port}},
        "volumeMounts": [{"name": "token", "mountPath": "/var/run/secrets/token", "readOnly": true}],
    })
}

fn running(containers: &[&str]) -> Value {
    let now = Timestamp::now();
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
    let status = |name: &str| {
        json!({
            "name": name,
            "image": image(name),
            "imageID": format!("{}@sha256:{:064x}", image(name), fastrand::u128(..)),
            "containerID": format!("containerd://{:064x}", fastrand::u128(..)),
            "ready": true,
            "started": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": now}},
        })
    };
    let statuses: Vec<_> = containers.iter().copied().map(status).collect();
    json!({"phase": "Running", "startTime": now, "conditions": conditions, "containerStatuses": statuses})
}

/// A field of the kernel's account of a process's memory.
fn mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(kib.context("the server has ended")?.parse::<f64>()? / 1024.0)
}

fn count<'a>(reviews: impl IntoIterator<Item = &'a Review>, outcome: Outcome) -> usize {
    reviews.into_iter().filter(|review| review.outcome == outcome).count()
}

/// The place of a percentile among so many sorted values.
fn rank(values: usize, percent: usize) -> usize {
    (values * percent).div_ceil(100) - 1
}

fn show(latency: Duration) -> String {
    format!("{:.2} ms", latency.as_secs_f64() * 1000.0)
}

/// `reviews` are in order of latency.
fn table(reviews: &[Review], log: &[Minute], start: Instant) -> String {
    let mut lines = vec![
        "| Minute | Answers a second | p50 | p99 | Slowest | Dropped | Pods replaced | Memory |".to_owned(),
        "|--:|--:|--:|--:|--:|--:|--:|--:|".to_owned(),
    ];
    for (number, minute) in (1_u32..).zip(log) {
        let span = start + MINUTE * (number - 1)..start + MINUTE * number;
        let own: Vec<_> = reviews.iter().filter(|review| span.contains(&review.due)).collect();
        let dropped = count(own.iter().copied(), Outcome::Dropped);
        let [p50, p99, slowest] = [50, 99, 100].map(|percent| show(own[rank(own.len(), percent)].latency));
        let cells = [
            number.to_string(),
            format!("{:.1}", (own.len() - dropped) as f64 / MINUTE.as_secs_f64()),
            p50,
            p99,
            slowest,
            dropped.to_string(),
            minute.pods_replaced.to_string(),
            Measure::Mebibytes.show(minute.resident_mebibytes),
        ];
        lines.push(format!("| {} |", cells.join(" | ")));
    }
    lines.join("\n")
}

/// `reviews` are in order of latency.
fn verdicts(reviews: &[Review], log: &[Minute], peak: f64) -> Vec<String> {
    let dropped = count(reviews, Outcome::Dropped);
    let p99 = reviews[rank(reviews.len(), 99)].latency;
    let (first, last) = (log[0].resident_mebibytes, log[log.len() - 1].resident_mebibytes);
    let growth = last / first - 1.0;
    let [peak_size, limit, first_size, last_size] =
        [peak, MAX_MEBIBYTES, first, last].map(|size| Measure::Mebibytes.show(size));
    let course = format!(
        "from {first_size} after the first minute to {last_size} after the last: {:+.1}% against {:.0}%",
        growth * 100.0,
        MAX_GROWTH * 100.0
    );
    vec![
        verdict(dropped == 0, &format!("{dropped} of {} reviews dropped", reviews.len())),
        verdict(p99 < MAX_P99, &format!("a p99 of {} against {}", show(p99), show(MAX_P99))),
        verdict(peak < MAX_MEBIBYTES, &format!("a peak of {peak_size} against {limit}")),
        verdict(growth < MAX_GROWTH, &course),
    ]
}
