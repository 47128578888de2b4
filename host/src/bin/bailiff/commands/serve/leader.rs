//! Drains, sweeps and checks, for as long as this process holds the Lease.

use std::time::{Duration, Instant};

use anyhow::Result;
use bailiff_host::{Change, Cluster, Error, Lease, Policies, Run};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Watchers;
use super::log::Log;
use super::reload::Duties;

/// How long work that has failed rests before it starts again.
const RESTART_PAUSE: Duration = Duration::from_secs(5);

const LONGEST_RESTART_PAUSE: Duration = Duration::from_secs(120);

/// The pause after the Lease could not be read or written.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Waits for a server that does not answer. One that refuses is an error.
pub async fn reach(lease: &mut Lease, log: &Log) -> Result<()> {
    loop {
        match lease.check().await {
            Err(error @ Error::Unreachable { .. }) => log.error(&error.into()),
            checked => return Ok(checked?),
        }
        tokio::time::sleep(RESTART_PAUSE).await;
    }
}

pub struct Leader {
    pub cluster: Cluster,
    pub duties: Duties,
    pub policies: watch::Receiver<Policies>,
    pub watchers: Watchers,
}

impl Leader {
    pub async fn run(&self, mut lease: Lease, stop: &CancellationToken) {
        let log = &self.watchers.log;
        while stop.run_until_cancelled(self.win(&mut lease)).await.is_some() {
            if let Err(error) = self.serve_a_term(&mut lease, stop).await {
                log.error(&error.context(format!("the Lease {lease} could not be renewed in time")));
            }
        }
        if let Err(error) = lease.release().await {
            log.error(&error.into());
        }
    }

    /// Waits for the Lease. An error is logged once for as long as it stays the same.
    async fn win(&self, lease: &mut Lease) {
        let name = lease.to_string();
        let mut won = std::pin::pin!(async {
            let mut last = String::new();
            while let Err(error) = lease.acquire().await {
                if std::mem::replace(&mut last, error.to_string()) != last {
                    self.watchers.log.error(&error.into());
                }
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        });
        tokio::select! {
            () = &mut won => {}
            () = self.stand_by(&name) => won.await,
        }
    }

    /// Works until the Lease is lost, or it is told to stop.
    async fn serve_a_term(&self, lease: &mut Lease, stop: &CancellationToken) -> Result<()> {
        let Watchers { log, metrics } = &self.watchers;
        log.info(&format!("holding the Lease {lease}"), json!({"event": "leading"}));
        metrics.leader.set(1);
        let lost = CancellationToken::new();
        let drain = || {
            // Work that starts again tells of each request anew.
            metrics.end_all_waits();
            self.cluster.keep_draining(self.duties.drain.clone(), self.policies.clone())
        };
        let drains = self.keep((stop, &lost), drain, |change| metrics.follow(change));
        let sweeps = async {
            if let Some(job) = &self.duties.sweep {
                self.keep(
                    (stop, &lost),
                    || self.cluster.keep_sweeping(job.clone(), self.policies.clone()),
                    |_| (),
                )
                .await;
            }
        };
        let checks = async {
            if let Some(checks) = &self.duties.checks {
                let checking = checks.keep(&self.cluster, &self.policies, &self.watchers);
                stop.run_until_cancelled(lost.run_until_cancelled(checking)).await;
            }
        };
        // The Lease is renewed while the work winds down.
        let mut work = std::pin::pin!(futures::future::join3(drains, sweeps, checks));
        let ended = tokio::select! {
            _ = &mut work => Ok(()),
            ended = lease.keep() => {
                lost.cancel();
                work.await;
                ended
            }
        };
        metrics.leader.set(0);
        metrics.findings.forget();
        metrics.end_all_waits();
        Ok(ended?)
    }

    /// Says so if the Lease is not won at once.
    async fn stand_by(&self, lease: &str) {
        tokio::time::sleep(RETRY_PAUSE).await;
        self.watchers.log.info(&format!("waiting for the Lease {lease}"), json!({"event": "standing-by"}));
    }

    /// Runs endless work until it is told to stop or the Lease is lost, and starts it again when it fails.
    async fn keep(
        &self,
        (stop, lost): (&CancellationToken, &CancellationToken),
        start: impl Fn() -> Run,
        follow: impl Fn(&Change),
    ) {
        let mut pause = RESTART_PAUSE;
        loop {
            let mut run = start();
            let started = Instant::now();
            let mut is_stopping = false;
            loop {
                tokio::select! {
                    event = run.next_event() => {
                        let Some(event) = event else { break };
                        follow(&event.change);
                        self.watchers.log.event(&event);
                    }
                    () = stop.cancelled(), if !is_stopping => {
                        is_stopping = true;
                        run.cancel();
                    }
                    // To undo a scale-up now might be to undo the next leader's.
                    () = lost.cancelled() => return run.abandon(),
                }
            }
            if let Err(error) = run.report().await {
                self.watchers.log.error(&error.into());
            }
            // Each start lists all that the work watches.
            pause = if started.elapsed() > LONGEST_RESTART_PAUSE { RESTART_PAUSE } else { pause };
            tokio::select! {
                () = tokio::time::sleep(pause) => pause = (pause * 2).min(LONGEST_RESTART_PAUSE),
                () = stop.cancelled() => return,
                () = lost.cancelled() => return,
            }
        }
    }
}
