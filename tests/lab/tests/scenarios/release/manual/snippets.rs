//! The manual's Rust blocks that quote no other file, with what each takes for granted.

#![allow(dead_code, reason = "these are only compiled: one would drain a node of the ambient cluster")]

use std::error::Error;
use std::time::{Duration, SystemTime};

use bailiff_host::Evaluation;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

type Outcome<T> = Result<T, Box<dyn Error>>;

async fn running_a_job() -> Outcome<bool> {
    use bailiff_host::{Cluster, Conclusion, Connection, Drain, Pick, Policies};

    let cluster = Cluster::connect(&Connection::default())?;
    let mut drain = Drain::new(Pick::names(["node-1"]));
    drain.ignore_daemonsets = true;

    let mut run = cluster.drain(drain, &Policies::standard()?);
    while let Some(event) = run.next_event().await {
        println!("{:?}", event.change);
    }
    let is_drained = run.report().await?.conclusion == Conclusion::Done;
    Ok(is_drained)
}

fn connecting() -> Outcome<bailiff_host::Evict> {
    use bailiff_host::{Cluster, Connection, Evict, Pick};

    let mut connection = Connection::default();
    connection.context = Some("staging".to_owned());
    let cluster = Cluster::connect(&connection)?;
    let job = Evict::new(cluster.namespace(), Pick::names(["web"]));
    Ok(job)
}

fn verdicts_with_no_cluster(objects: Vec<Value>) -> Outcome<Evaluation> {
    use bailiff_host::{Evict, Grant, Job, Pick, Policies, Sandbox, Snapshot};

    let sandbox = Sandbox::default();
    let pace = sandbox.load("pace")?.with_settings(&json!({"minReadySeconds": 10}))?;
    let policies = Policies::new(sandbox.load("standard")?).with(pace).allow(Grant::ShortenGrace);

    let job = Evict::new("default", Pick::names(["web"]));
    let evaluation = policies.evaluate(Job::Evict(&job), &Snapshot::new(objects)?, SystemTime::now())?;
    Ok(evaluation)
}

async fn waiting(pods: kube::Api<Pod>, uid: &str, token: CancellationToken) -> Outcome<()> {
    use bailiff_host::wait::{self, Limits};

    let limits = Limits::new(Duration::from_secs(60)).cancelled_by(token.cancelled_owned());
    wait::until(pods, "web-0", Some(uid), |pod| pod.is_none(), &limits).await?;
    Ok(())
}

fn claiming() -> Option<bailiff_guest::eviction::Verdict> {
    use bailiff_guest::Reason;
    use bailiff_guest::eviction::{Claim, Verdict};

    let full = Reason::new("two-at-a-time", "two database pods are already going");
    let turn = Claim::units("databases", 2, full);
    Some(Verdict::allow(Reason::new("database", "it is a database pod")).claiming(turn))
}

mod choosing_nodes {
    use bailiff_guest::selection::{Claim, NodeCandidate, Verdict};
    use bailiff_guest::{Policy, Reason, Selection};

    #[derive(serde::Deserialize)]
    struct Racks {}

    impl Policy for Racks {
        const NAME: &str = "racks";
    }

    impl Selection for Racks {
        fn pick(&self, node: NodeCandidate<'_>, _base: Option<&Verdict>) -> Option<Verdict> {
            let rack = node.meta.label("rack").filter(|_| node.is_waiting() || node.stage().is_out())?;
            let full = Reason::new("rack-busy", format!("another node of rack {rack} is out of service"));
            let start = Verdict::start(Reason::new("rack", format!("{node} is in rack {rack}")));
            Some(start.claiming(Claim::units(format!("racks/{rack}"), 1, full)))
        }
    }
}

async fn a_scenario() {
    use bailiff_lab::{Lab, budget, deployment};

    let lab = Lab::start().await;
    lab.add_nodes(["a", "b"]).await;
    lab.deploy(deployment("web", 3).on("a")).await;
    lab.protect(budget("web").max_unavailable(1)).await;
    let witness = lab.witness().await;

    lab.bailiff("drain a").await.assert_success();

    assert!(lab.pods_on("a").await.is_empty());
    assert_eq!(witness.history().await.min_ready("app=web"), 2);
}
