//! Checks, again and again, that every node can be drained.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bailiff_host::check::{Audit, Check};
use bailiff_host::{Cluster, Drain, Policies};
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Watchers;
use crate::policies::Loader;

#[derive(Clone)]
pub struct Checks {
    job: Check,
    /// From the end of one check to the start of the next, so that slow ones never pile up.
    pause: Duration,
}

impl Checks {
    /// Of the nodes that this drain may take, by its route.
    pub fn new(drain: &Drain, pause: Duration) -> Self {
        let mut job = Check::new(drain.nodes.clone());
        job.drain.via = drain.via;
        job.drain.pod_selector.clone_from(&drain.pod_selector);
        job.sandbox = Some(Loader::new().sandbox);
        Self { job, pause }
    }

    /// It goes on until it is dropped.
    pub async fn keep(&self, cluster: &Cluster, policies: &watch::Receiver<Policies>, watchers: &Watchers) {
        let Watchers { log, metrics } = watchers;
        loop {
            // What is only played must not be counted among the verdicts of real drains.
            let unobserved = policies.borrow().clone().observed_by(|_| ());
            let started = Instant::now();
            match self.once(cluster.clone(), unobserved).await {
                Ok(audit) => {
                    metrics.findings.show(&audit);
                    let (nodes, findings) = (audit.nodes, audit.findings.len());
                    let seconds = started.elapsed().as_secs_f64();
                    log.info(
                        &format!("{} of {} nodes can be drained", nodes.drainable, nodes.played),
                        json!({"event": "checked", "nodes": nodes, "findings": findings, "seconds": seconds}),
                    );
                }
                Err(error) => {
                    metrics.findings.count_failure();
                    log.error(&error.context("cannot check whether the nodes can be drained"));
                }
            }
            tokio::time::sleep(self.pause).await;
        }
    }

    /// Merely to parse a large cluster takes seconds, so it has a thread apart from drains, reviews and the Lease.
    async fn once(&self, cluster: Cluster, policies: Policies) -> Result<Audit> {
        let (job, abandoned) = (self.job.clone(), CancellationToken::new());
        let _abandons_if_dropped = abandoned.clone().drop_guard();
        let checking = tokio::task::spawn_blocking(move || {
            Handle::current().block_on(abandoned.run_until_cancelled(cluster.check(job, &policies, None)))
        });
        Ok(checking.await?.context("it was abandoned")??)
    }
}
