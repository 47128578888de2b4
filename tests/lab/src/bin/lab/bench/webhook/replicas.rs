//! The same load across two replicas, and then reviews of which each makes a new claim.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bailiff_lab::{Lab, Object, User, json, millis, node, pod};
use tokio::time;

use super::super::SETTLE;
use super::super::stand_alone::{Findings, StandAlone};
use super::super::targets::verdict;
use super::{
    Crowd, MINUTE, Outcome, PODS, REVIEW_INTERVAL, Review, configuration, connect, count, offer_load, rank,
    show,
};

pub const BENCHMARK: StandAlone = StandAlone {
    name: "webhook-replicas",
    title: "500 reviews a second across two replicas for a minute, and then 20 a second that each make a claim",
    target: "Two replicas answer 500 reviews a second with a p99 under 10 ms, and drop none",
    run: |_| Box::pin(run()),
};

const MAX_P99: Duration = millis(10);

/// Few enough for the ledger to hold them all.
const CLAIMS: usize = 600;
const CLAIM_INTERVAL: Duration = millis(50);

async fn run() -> Result<Findings> {
    let lab = Lab::bare().await;
    eprintln!("webhook-replicas: creating {PODS} pods");
    let crowd = Crowd::gather(&lab).await;
    let claiming = pods_that_claim(&lab).await;
    let mut configuration = configuration();
    let zones = json!({"policy": "zones", "settings": {"groupLabel": "group", "readStatefulSets": false}});
    configuration["policies"].as_array_mut().context("there are no policies")?.push(zones);
    lab.write_file("bailiff.yaml", configuration.to_string());
    let mut first = lab.serve_webhook("--config bailiff.yaml").ready().await;
    let mut second = lab.serve_webhook("--config bailiff.yaml").ready().await;
    let replicas = [first.webhook().await, second.webhook().await];
    time::sleep(SETTLE).await;

    let (before, connections) = (ledger_writes(&lab).await, connect(&replicas).await?);
    let start = Instant::now();
    let load = offer_load(connections, crowd.picks(), REVIEW_INTERVAL, start..start + MINUTE);
    let (plain, _) = tokio::join!(load, crowd.churn(&lab, start + MINUTE));
    let mut plain = plain?;

    let (between, connections) = (ledger_writes(&lab).await, connect(&replicas).await?);
    let start = Instant::now();
    let mut claims =
        offer_load(connections, claiming.into_iter(), CLAIM_INTERVAL, start..start + MINUTE).await?;
    let after = ledger_writes(&lab).await;
    ensure!(after > between, "no claim was entered in the ledger, so that was not measured");

    plain.sort_by_key(|review| review.latency);
    claims.sort_by_key(|review| review.latency);
    let table = [
        "| Reviews | Count | p50 | p99 | Slowest | Dropped | Writes |".to_owned(),
        "|---|--:|--:|--:|--:|--:|--:|".to_owned(),
        row("With no claim", &plain, between - before),
        row("With a new claim", &claims, after - between),
    ];
    let (dropped, p99) = (count(&plain, Outcome::Dropped), plain[rank(plain.len(), 99)].latency);
    let verdicts = vec![
        verdict(dropped == 0, &format!("{dropped} of {} reviews dropped", plain.len())),
        verdict(p99 < MAX_P99, &format!("a p99 of {} against {}", show(p99), show(MAX_P99))),
    ];
    Ok(Findings { table: table.join("\n"), verdicts })
}

/// Each is a group of its own, so that its claim is new and fits. Returns their keys.
async fn pods_that_claim(lab: &Lab) -> Vec<String> {
    lab.create(node("zoned").zone("east")).await;
    let names = (0..CLAIMS).map(|number| format!("member-{number}"));
    lab.create_all(names.map(|name| pod(&name).label("app", "member").label("group", &name).on("zoned")))
        .await;
    lab.wait_for_ready("app=member", CLAIMS).await.iter().map(Object::key).collect()
}

async fn ledger_writes(lab: &Lab) -> usize {
    lab.writes(User::Bailiff).await.iter().filter(|write| write.name == "bailiff-claims").count()
}

/// `reviews` are in order of latency.
fn row(title: &str, reviews: &[Review], writes: usize) -> String {
    let [p50, p99, slowest] =
        [50, 99, 100].map(|percent| show(reviews[rank(reviews.len(), percent)].latency));
    let (all, dropped) = (reviews.len(), count(reviews, Outcome::Dropped));
    format!("| {title} | {all} | {p50} | {p99} | {slowest} | {dropped} | {writes} |")
}
