//! Checks of a live cluster. They only read.

use std::time::SystemTime;

use jiff::Timestamp;

use super::task::off_thread;
use super::{Cluster, export};
use crate::check::{Audit, Check};
use crate::policy::JobPolicies;
use crate::view::Kind;
use crate::{Error, Job, Manifests, Policies, Snapshot};

/// A handover is tried as a remedy, and these may forbid one.
const FOR_HANDOVERS: [Kind; 3] = [Kind::SERVICE, Kind::NETWORK_POLICY, Kind::QUOTA];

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
        let (manner, asked) = (job.manner(), policies.clone());
        let (kinds, mut snapshot) = off_thread(move || {
            let needs = JobPolicies::new(&asked, Job::Drain(&manner), Timestamp::now())?;
            let kinds: Vec<_> = needs.extra_kinds().chain(FOR_HANDOVERS).collect();
            Ok::<_, Error>((kinds, Snapshot::only_for(Job::Drain(&manner), &asked)?))
        })
        .await?;
        export::export(&self.api(), self.page_size, kinds, |object| snapshot.add(object)).await?;
        let policies = policies.clone();
        off_thread(move || {
            policies.check_drains(&job, Some(&snapshot), manifests.as_ref(), SystemTime::now())
        })
        .await
    }
}
