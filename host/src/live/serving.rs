//! The work that has no end, of which `bailiff serve` is made.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::claims::{Claims, LedgerLease};
use super::swaps::Swaps;
use super::task::off_thread;
use super::{Cluster, Reviewer, Run};
use crate::engine::Engine;
use crate::{Drain, Error, OnRequest, Policies, Reason, Sweep};

/// A request to the ledger that hangs holds up all claims behind it.
const LEDGER_TIMEOUT: Duration = Duration::from_secs(5);

impl Cluster {
    /// Starts to drain each of the job's nodes that the annotation `bailiff/drain` or a policy asks for, until it is
    /// cancelled.
    ///
    /// Once new policies have been sent, no eviction or delete begins on the word of the old ones.
    /// [`Policies::check`] them first, since ones that fail end the run. Several such runs may act on a cluster
    /// at once, but only if no node is picked by two of them.
    pub fn keep_draining(&self, job: OnRequest, policies: watch::Receiver<Policies>) -> Run {
        let (first, swaps) = Swaps::begin(policies);
        let by = self.user.clone();
        self.start(job.drain.dry_run, Some(swaps), move |_, start| {
            off_thread(move || Engine::drain_on_request(job, &first, by, start))
        })
    }

    /// [`Self::keep_draining`], for drains that end with the node cordoned.
    pub fn drain_on_request(&self, job: Drain, policies: watch::Receiver<Policies>) -> Run {
        self.keep_draining(OnRequest::new(job), policies)
    }

    /// Starts to clear pods away as they become left over, until it is cancelled. It takes its policies as
    /// [`Self::keep_draining`] does.
    pub fn keep_sweeping(&self, job: Sweep, policies: watch::Receiver<Policies>) -> Run {
        let (first, swaps) = Swaps::begin(policies);
        self.start(job.dry_run, Some(swaps), move |_, start| {
            off_thread(move || Engine::keep_sweeping(&job, &first, start))
        })
    }

    /// Starts to watch what reviews need. New policies judge every review that begins after they were sent,
    /// unless they fail [`Policies::check`]. Bailiff's own pods in the namespace `home` are always allowed to go.
    pub async fn reviewer(&self, policies: watch::Receiver<Policies>, home: &str) -> Result<Reviewer, Error> {
        let claims = self.claims.clone().unwrap_or_else(Claims::in_memory);
        Reviewer::start(self.api(), self.page_size, policies, home.to_owned(), claims).await
    }

    /// Has this cluster's reviewers and jobs share their claims with each other, and with every process that names
    /// the same Lease. The Lease is made at once, and their clocks must agree to within 2 s.
    ///
    /// `warn` is told, once for each, of rights that are missing. Without those to the Lease, claims are shared
    /// within this process only.
    #[must_use]
    pub fn sharing_claims(
        self,
        namespace: &str,
        lease: &str,
        warn: impl Fn(&Reason) + Send + Sync + 'static,
    ) -> Self {
        let api = self.clone().request_timeout(LEDGER_TIMEOUT).api();
        let lease = LedgerLease { api, namespace: namespace.to_owned(), name: lease.to_owned() };
        Self { claims: Some(Claims::start(Some(lease), Arc::new(warn))), ..self }
    }
}
