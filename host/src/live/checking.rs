//! Checks of a live cluster. They only read.

use std::time::SystemTime;

use super::Cluster;
use super::task::off_thread;
use crate::check::{Audit, Check};
use crate::view::Kind;
use crate::{Error, Job, Manifests, Policies};

/// A handover is tried as a remedy, and these may forbid one.
static FOR_HANDOVERS: [Kind; 3] = [Kind::SERVICE, Kind::NETWORK_POLICY, Kind::QUOTA];

impl Cluster {
    /// Reads the cluster and says whether each node could be drained now, as [`Policies::check_drains`] does. It
    /// writes nothing: manifests are only laid over what it has read.
    pub async fn check(
        &self,
        job: Check,
        policies: &Policies,
        manifests: Option<Manifests>,
    ) -> Result<Audit, Error> {
        job.validate()?;
        let snapshot = self.read_for(&job.manner(), |job| Job::Drain(job), policies, &FOR_HANDOVERS).await?;
        let policies = policies.clone();
        off_thread(move || {
            policies.check_drains(&job, Some(&snapshot), manifests.as_ref(), SystemTime::now())
        })
        .await
    }
}
