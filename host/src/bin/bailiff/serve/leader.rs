//! Drains and sweeps, for as long as this process holds the Lease.

use std::time::{Duration, Instant};

use anyhow::Result;
use bailiff_host::{Change, Cluster, Policies, Run};
use kube_lease_manager::LeaseManager;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Watchers;
use super::election::Election;
use super::reload::Duties;

/// How long work that has failed rests before it starts again.
const RESTART_PAUSE: Duration = Duration::from_secs(5);

const LONGEST_RESTART_PAUSE: Duration = Duration::from_secs(120);

const REJOIN_PAUSE: Duration = Duration::from_secs(1);

pub struct Leader {
    pub election: Election,
    pub cluster: Cluster,
    pub duties: Duties,
    pub policies: watch::Receiver<Policies>,
    pub watchers: Watchers,
}

impl Leader {
    pub async fn run(&self, mut lease: LeaseManager, stop: &CancellationToken) {
        loop {
            match self.serve_a_term(&lease, stop).await {
                Ok(()) if !stop.is_cancelled() => continue,
                Ok(()) => break,
                Err(error) => self.watchers.log.error(&self.election.explain(&error)),
            }
            // After a failure the manager still takes itself for the holder, so a new one asks the server.
            let rejoin = async {
                loop {
                    tokio::time::sleep(REJOIN_PAUSE).await;
                    if let Ok(lease) = self.election.join().await {
                        return lease;
                    }
                }
            };
            let Some(next) = stop.run_until_cancelled(rejoin).await else { return };
            lease = next;
        }
        if let Err(error) = lease.release().await {
            self.watchers.log.error(&self.election.explain(&error.into()));
        }
    }

    /// Waits for the Lease, and works until it is lost. The manager's own `watch` is of no use here, as it
    /// goes on reporting a leader whose renewals fail.
    async fn serve_a_term(&self, lease: &LeaseManager, stop: &CancellationToken) -> Result<()> {
        let Watchers { log, metrics } = &self.watchers;
        let lease_name = self.election.lease();
        let mut won = std::pin::pin!(stop.run_until_cancelled(lease.changed()));
        let won = tokio::select! {
            won = &mut won => won,
            () = self.stand_by(&lease_name) => won.await,
        };
        if won.transpose()? != Some(true) {
            return Ok(());
        }
        log.info(&format!("holding the Lease {lease_name}"), json!({"event": "leading"}));
        metrics.leader.set(1);
        let lost = CancellationToken::new();
        let drain = || self.cluster.drain_on_request(self.duties.drain.clone(), self.policies.clone());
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
        // The Lease is renewed while the work winds down.
        let mut work = std::pin::pin!(futures::future::join(drains, sweeps));
        let ended = tokio::select! {
            _ = &mut work => Ok(false),
            ended = lease.changed() => {
                lost.cancel();
                work.await;
                ended
            }
        };
        metrics.leader.set(0);
        metrics.end_all_waits();
        Ok(ended.map(drop)?)
    }

    /// Says so if the Lease is not won at once, and warns if it stays another's.
    async fn stand_by(&self, lease: &str) {
        tokio::time::sleep(REJOIN_PAUSE).await;
        self.watchers.log.info(&format!("waiting for the Lease {lease}"), json!({"event": "standing-by"}));
        // By then a holder that had died would have been replaced.
        tokio::time::sleep(Duration::from_secs(self.election.seconds) + REJOIN_PAUSE).await;
        if self.duties.reviews {
            let message = "several replicas are running, and each counts only the claims of the reviews that it answers";
            self.watchers.log.warn("several-webhooks", message);
        }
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
